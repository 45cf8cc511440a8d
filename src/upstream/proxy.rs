//! The loopback proxy that reaches servers whose upstream URL is hard-coded.

mod undeclared;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode};
use hyper::service::service_fn;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::{CancellationToken, DropGuard};
use tower_service::Service as _;
use url::Url;

use super::authority::{HTTP_2, Signer};
use super::log::{Entry, Matching};
use super::relay::{Events, Relay, Relayed};
use super::reply::Reply;
use super::service::{self, REFUSED, Service, Shared};
use super::{Exchange, Mode, Outcome, Upstreams};
use crate::net;
use crate::process::sandbox::ROUTE_PATH;

pub struct Proxy {
    pub address: SocketAddr,
    /// By `host:port`, a port that speaks as that origin does, for clients that know no proxy.
    /// A declared origin that is left alone has none.
    pub direct_ports: BTreeMap<String, Option<u16>>,
    pub refuses_others: bool,
    /// Speaks as any undeclared host, where replies are guessed.
    pub guess_port: Option<u16>,
    _server: net::Server,
    _stop: DropGuard,
}

struct Router {
    services: Vec<Arc<Service>>,
    /// By `host:port`, the listeners that `env` leads to, which a sealed subject may ask us for.
    listeners: Vec<String>,
    shared: Arc<Shared>,
    limit: Duration,
    sealed: bool,
    /// None where nothing is declared.
    acceptor: Option<TlsAcceptor>,
    /// These two are there where replies are guessed.
    signer: Option<Signer>,
    guess_port: OnceLock<u16>,
    stopped: CancellationToken,
    direct_ports: OnceLock<BTreeMap<String, Option<u16>>>,
}

enum Route {
    Serve(Arc<Service>),
    Pass,
    Refuse,
}

impl Proxy {
    pub async fn start(
        upstreams: &Upstreams,
        acceptor: Option<TlsAcceptor>,
        signer: Option<Signer>,
        limit: Duration,
        sealed: bool,
    ) -> io::Result<Self> {
        let services = &upstreams.services;
        let listeners = upstreams.listeners.iter();
        let router = Arc::new(Router {
            services: services.clone(),
            listeners: listeners.map(|it| it.server.address.to_string()).collect(),
            shared: upstreams.shared.clone(),
            limit,
            sealed,
            acceptor,
            signer,
            guess_port: OnceLock::new(),
            stopped: CancellationToken::new(),
            direct_ports: OnceLock::new(),
        });
        let stop = router.stopped.clone().drop_guard();
        let mut direct_ports = BTreeMap::new();
        for url in services.iter().map(|it| &it.upstream.url) {
            let port = match router.route(url) {
                Route::Serve(service) => Some(router.clone().listen_as(service).await?),
                Route::Pass | Route::Refuse => None,
            };
            direct_ports.insert(authority(url), port);
        }
        router.direct_ports.get_or_init(|| direct_ports.clone());
        let guess_port = router.clone().listen_as_any_host().await?;
        let refuses_others = router.refuses_others();
        let handler = move |request| router.clone().answer(request);
        let server = net::Server::bind(net::ANY_LOOPBACK_PORT, handler).await?;
        Ok(Self {
            address: server.address,
            direct_ports,
            refuses_others,
            guess_port,
            _server: server,
            _stop: stop,
        })
    }

    pub fn ports(&self) -> impl Iterator<Item = u16> {
        self.direct_ports
            .values()
            .flatten()
            .copied()
            .chain([self.address.port()])
            .chain(self.guess_port)
    }
}

impl Router {
    /// The first upstream that needs the proxy, in whose name other hosts are refused.
    fn owner(&self) -> Option<&Arc<Service>> {
        self.services.iter().find(|it| it.needs_proxy())
    }

    fn refuses_others(&self) -> bool {
        self.sealed || self.owner().is_some_and(|it| it.mode != Mode::Record)
    }

    fn at(&self, url: &Url) -> impl DoubleEndedIterator<Item = &Arc<Service>> + Clone {
        let wanted = authority(url);
        let services = self.services.iter();
        services.filter(move |it| authority(&it.upstream.url) == wanted)
    }

    fn route(&self, url: &Url) -> Route {
        match self.at(url).find(|it| self.sealed || it.mode != Mode::Live) {
            Some(service) => Route::Serve(service.clone()),
            None if self.sealed && !self.listeners.contains(&authority(url)) => Route::Refuse,
            None if self.at(url).next().is_some() || net::is_loopback(url) => Route::Pass,
            None if self.refuses_others() => Route::Refuse,
            None => Route::Pass,
        }
    }

    /// Of the upstreams that share an origin with `first`, the one with the nearest base path.
    fn nearest(&self, first: &Arc<Service>, path: &str) -> Arc<Service> {
        let under = self.at(&first.upstream.url).filter(|it| {
            let rest = path.strip_prefix(it.upstream.url.path().trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        });
        let nearest = under.rev().max_by_key(|it| it.upstream.url.path().len());
        nearest.unwrap_or(first).clone()
    }

    fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        let stopped = self.stopped.clone();
        tokio::spawn(async move { stopped.run_until_cancelled(work).await.map(drop) });
    }

    async fn answer(self: Arc<Self>, request: net::Request) -> io::Result<net::Response> {
        let is_tunnel = request.method() == Method::CONNECT;
        let target = request.uri().to_string();
        if let Some(origin) = target.strip_prefix(ROUTE_PATH) {
            return Ok(self.tell_route(origin));
        }
        let Ok(url) = Url::parse(&if is_tunnel {
            format!("https://{target}")
        } else {
            target
        }) else {
            let message = "this is the proxy of mcp-smoke, and takes absolute URLs";
            return Ok(Reply::error(StatusCode::BAD_REQUEST, message).into_response());
        };
        match self.route(&url) {
            Route::Refuse if !is_tunnel && self.guesses_for(&url) => self.guess(request, url).await,
            Route::Refuse if self.guesses_for(&url) => {
                self.clone().spawn(async move {
                    if let Ok(stream) = hyper::upgrade::on(request).await {
                        self.speak_as_any_host(TokioIo::new(stream), Some(url))
                            .await;
                    }
                });
                Ok(net::Response::new(net::body("")))
            }
            Route::Refuse => self.refuse(request.method(), &url),
            Route::Serve(service) if !is_tunnel => {
                self.nearest(&service, url.path()).answer(request).await
            }
            Route::Pass if !is_tunnel => self.pass_on(request, &url).await,
            Route::Serve(service) => {
                self.clone().spawn(async move {
                    if let Ok(stream) = hyper::upgrade::on(request).await {
                        self.speak_as(service, TokioIo::new(stream)).await;
                    }
                });
                Ok(net::Response::new(net::body("")))
            }
            Route::Pass => {
                let mut outward = connect(&url).await?;
                self.spawn(async move {
                    if let Ok(stream) = hyper::upgrade::on(request).await {
                        let mut stream = TokioIo::new(stream);
                        let _ = tokio::io::copy_bidirectional(&mut stream, &mut outward).await;
                    }
                });
                Ok(net::Response::new(net::body("")))
            }
        }
    }

    /// Answers the sandbox, which holds a connection that the subject makes to `host:port`.
    fn tell_route(&self, origin: &str) -> net::Response {
        let port = self
            .direct_ports
            .get()
            .and_then(|ports| *ports.get(origin)?);
        let (status, body) = match (port, Url::parse(&format!("https://{origin}"))) {
            (Some(port), _) => (StatusCode::OK, port.to_string()),
            // On any other port it may as well be a database, which no upstream stands in for.
            (None, Ok(url)) if matches!(url.port(), None | Some(80)) && !net::is_loopback(&url) => {
                match self.guess_port.get().filter(|_| self.guesses_for(&url)) {
                    Some(port) => (StatusCode::OK, port.to_string()),
                    None => {
                        let _ = self.refuse(&Method::CONNECT, &url);
                        (StatusCode::FORBIDDEN, String::new())
                    }
                }
            }
            _ => (StatusCode::NOT_FOUND, String::new()),
        };
        net::response(status, http::HeaderMap::new(), net::body(body))
    }

    /// One for an `https` URL is logged as a `CONNECT`, also where the client asked for no tunnel.
    fn log_refusal(&self, method: &Method, url: &Url) -> Entry {
        let method = match url.scheme() {
            "https" => &Method::CONNECT,
            _ => method,
        };
        self.shared.log.add(Exchange {
            upstream: self
                .owner()
                .map(|it| it.upstream.name.clone())
                .unwrap_or_default(),
            mode: self.owner().map_or(Mode::StandIn, |it| it.mode),
            request: format!("{method} {}", authority(url)),
            body: Bytes::new(),
            outcome: Outcome::UndeclaredHost(host_of(url)),
            matching: Matching::default(),
        })
    }

    fn refuse(&self, method: &Method, url: &Url) -> io::Result<net::Response> {
        let host = host_of(url);
        let message = format!("mcp-smoke refuses {host}, which is not a declared upstream");
        self.log_refusal(method, url);
        match self.sealed {
            // Node's undici dials again at once, and for ever, if a tunnel just closes.
            true if method == Method::CONNECT => {
                Ok(Reply::error(StatusCode::BAD_GATEWAY, &message).into_response())
            }
            // A server would take any status for its API's answer.
            true => Err(io::ErrorKind::ConnectionRefused.into()),
            false => Ok(Reply::error(StatusCode::FORBIDDEN, &message).into_response()),
        }
    }

    async fn pass_on(&self, request: net::Request, url: &Url) -> io::Result<net::Response> {
        let request = match service::read(request).await? {
            Ok(request) => request,
            Err(refusal) => return Ok(refusal.into_response()),
        };
        let relay = Relay::new(url.clone(), self.limit);
        Ok(
            match relay
                .send(request, Events::PassOn)
                .await
                .map_err(io::Error::other)?
            {
                Relayed::Whole(reply) => reply.into_response(),
                Relayed::Streamed(status, headers, body) => net::response(status, headers, body),
            },
        )
    }

    async fn listen_as(self: Arc<Self>, service: Arc<Service>) -> io::Result<u16> {
        let listener = TcpListener::bind(net::ANY_LOOPBACK_PORT).await?;
        let port = listener.local_addr()?.port();
        self.clone().spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                self.spawn(self.clone().speak_as(service.clone(), stream));
            }
        });
        Ok(port)
    }

    /// Serves a connection that the subject believes to lead to the origin of `service`.
    async fn speak_as(
        self: Arc<Self>,
        service: Arc<Service>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) {
        let (router, first) = (self.clone(), service.clone());
        let handler = move |request: net::Request| {
            router.nearest(&first, request.uri().path()).answer(request)
        };
        if service.upstream.url.scheme() == "http" {
            return net::serve_connection(stream, handler).await;
        }
        let request = format!("CONNECT {}", authority(&service.upstream.url));
        if service.mode == Mode::Down {
            service.seen.store(true, Ordering::Relaxed);
            service.log(request, Bytes::new(), Outcome::Unreachable(REFUSED.into()));
            return;
        }
        // Logged beforehand, since the subject's error may reach us before its TLS alert does.
        let entry = service.log(request, Bytes::new(), Outcome::CertificateRefused);
        if let Some(acceptor) = &self.acceptor
            && let Ok(stream) = acceptor.accept(stream).await
        {
            service.shared.log.withdraw(entry);
            serve_tls(stream, handler).await;
        }
    }
}

async fn serve_tls<F>(
    stream: TlsStream<impl AsyncRead + AsyncWrite + Unpin + Send + 'static>,
    handler: impl Fn(net::Request) -> F + Send + 'static,
) where
    F: Future<Output = io::Result<net::Response>> + Send + 'static,
{
    if stream.get_ref().1.alpn_protocol() == Some(HTTP_2) {
        let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        let _ = server
            .serve_connection(TokioIo::new(stream), service_fn(handler))
            .await;
    } else {
        net::serve_connection(stream, handler).await;
    }
}

/// With its port, unless that is a usual one.
fn host_of(url: &Url) -> String {
    match url.port() {
        Some(80 | 443) | None => url.host_str().unwrap_or_default().to_owned(),
        Some(_) => authority(url),
    }
}

fn authority(url: &Url) -> String {
    let port = url.port_or_known_default().unwrap_or_default();
    format!("{}:{port}", url.host_str().unwrap_or_default())
}

/// A connection to the host of `url`, through the machine's own proxy if it has one.
async fn connect(url: &Url) -> io::Result<TcpStream> {
    let target = authority(url);
    let uri: http::Uri = format!("https://{target}")
        .parse()
        .map_err(io::Error::other)?;
    let Some(proxy) = Matcher::from_env()
        .intercept(&uri)
        .filter(|_| !net::is_loopback(url))
    else {
        return TcpStream::connect(target).await;
    };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    let stream = tunnel.call(uri).await.map_err(io::Error::other)?;
    Ok(stream.into_inner())
}
