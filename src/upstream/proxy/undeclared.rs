//! Speaks as a host that nobody declared, so that its replies can be guessed.

use std::io;
use std::sync::Arc;

use http::Method;
use http::header::{HOST, UPGRADE};
use rustls::server::Acceptor;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::LazyConfigAcceptor;
use url::Url;

use super::{Router, host_of, serve_tls};
use crate::net;
use crate::secrets::secrets_of_request;
use crate::upstream::key::Key;
use crate::upstream::log::Matching;
use crate::upstream::{Exchange, Mode, Outcome, service};

const TLS_HANDSHAKE: u8 = 0x16;

impl Router {
    pub(super) fn guesses_for(&self, url: &Url) -> bool {
        let guesser = self.shared.guesser.as_ref();
        !net::is_loopback(url) && guesser.is_some_and(|guesser| guesser.answers(&host_of(url)))
    }

    pub(super) async fn listen_as_any_host(self: Arc<Self>) -> io::Result<Option<u16>> {
        if self.signer.is_none() {
            return Ok(None);
        }
        let listener = TcpListener::bind(net::ANY_LOOPBACK_PORT).await?;
        let port = listener.local_addr()?.port();
        self.guess_port.get_or_init(|| port);
        self.clone().spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                self.spawn(self.clone().speak_as_any_host(stream, None));
            }
        });
        Ok(Some(port))
    }

    /// Serves HTTP or HTTPS. Where it is not known whom the subject `meant`, its greeting tells.
    pub(super) async fn speak_as_any_host(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        meant: Option<Url>,
    ) -> Option<()> {
        let mut stream = BufReader::new(stream);
        let is_tls = *stream.fill_buf().await.ok()?.first()? == TLS_HANDSHAKE;
        let router = self.clone();
        let handler = move |request: net::Request| {
            let (router, origin) = (router.clone(), origin_of(&request, is_tls));
            async move {
                let origin = origin.ok_or(io::ErrorKind::InvalidInput)?;
                router.guess(request, origin).await
            }
        };
        if !is_tls {
            net::serve_connection(stream, handler).await;
            return Some(());
        }
        let greeted = LazyConfigAcceptor::new(Acceptor::default(), stream)
            .await
            .ok()?;
        let named = greeted
            .client_hello()
            .server_name()
            .map(|name| format!("https://{name}"));
        let url = meant.or_else(|| Url::parse(&named?).ok())?;
        // Logged beforehand, since the subject's error may reach us before its TLS alert does.
        let entry = self.log_refusal(&Method::CONNECT, &url);
        let config = self.signer.as_ref()?.config_for(&[url.host()?]).ok()?;
        let stream = greeted.into_stream(config).await.ok()?;
        self.shared.log.withdraw(entry);
        serve_tls(stream, handler).await;
        Some(())
    }

    /// A connection may outlast the call that it was made in, so each request is decided anew.
    pub(super) async fn guess(&self, request: net::Request, url: Url) -> io::Result<net::Response> {
        let may_guess = self.guesses_for(&url) && !request.headers().contains_key(UPGRADE);
        let Some(guesser) = self.shared.guesser.as_ref().filter(|_| may_guess) else {
            self.log_refusal(request.method(), &url);
            return Err(io::ErrorKind::ConnectionRefused.into());
        };
        let request = match service::read(request).await? {
            Ok(request) => request,
            Err(refusal) => return Ok(refusal.into_response()),
        };
        let (redactor, query) = (&self.shared.redactor, request.query.as_deref());
        redactor.learn(secrets_of_request(
            &request.headers,
            query.unwrap_or_default(),
            &request.body,
        ));
        let mut key = Key::parse(request.method.as_str(), &request.path, query).masked(redactor);
        key.path.insert_str(0, &url.origin().ascii_serialization());
        let reply = guesser.reply(&key.to_string());
        self.shared.log.add(Exchange {
            upstream: String::new(),
            mode: Mode::StandIn,
            request: key.to_string(),
            body: request.body,
            outcome: Outcome::Answered(reply.status.as_u16()),
            matching: Matching {
                is_guessed: true,
                ..Matching::default()
            },
        });
        Ok(reply.into_response())
    }
}

fn origin_of(request: &net::Request, is_tls: bool) -> Option<Url> {
    let host = match request.uri().authority() {
        Some(authority) => authority.as_str(),
        None => request.headers().get(HOST)?.to_str().ok()?,
    };
    Url::parse(&format!(
        "{}://{host}",
        if is_tls { "https" } else { "http" }
    ))
    .ok()
}
