//! HTTP clients and servers, set up the same way everywhere.

mod port;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;

use bytes::Bytes;
use futures_util::{Stream, TryFutureExt};
use http::{HeaderMap, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, ToSocketAddrs};
use tokio::task::JoinSet;
use url::{Host, Url};

pub use port::FreePort;

pub type Request = http::Request<Incoming>;
pub type Body = UnsyncBoxBody<Bytes, io::Error>;
pub type Response = http::Response<Body>;

pub const ANY_LOOPBACK_PORT: &str = "127.0.0.1:0";

/// Stands for a free port, in a URL and in the command of its server.
pub const PORT: &str = "{port}";

/// A URL that may still hold [`PORT`], for everything but its port.
pub fn parse_unfilled(url: &str) -> Result<Url, url::ParseError> {
    Url::parse(&url.replace(PORT, "1"))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A client for `url` that follows no redirect and uses no proxy for loopback.
pub fn client_for(url: &Url) -> reqwest::ClientBuilder {
    use_ring();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("mcp-smoke/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none());
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // Loading the system's roots takes longer than a whole local check.
        builder = builder.tls_certs_only([]);
    }
    builder
}

/// Sends a request and traces it. Only the origin is shown, since a path may hold a secret.
pub async fn send(request: reqwest::RequestBuilder) -> reqwest::Result<reqwest::Response> {
    let (client, request) = request.build_split();
    let request = request?;
    let origin = request.url().origin().ascii_serialization();
    let asked = format!("{} {origin}", request.method());
    let response = client.execute(request).await;
    match &response {
        Ok(response) => log::debug!("{asked}: {}", response.status()),
        Err(_) => log::debug!("{asked}: no response"),
    }
    response
}

/// Whether a 403 is a rate limit, as some APIs give in place of 429.
pub fn is_rate_limit(status: StatusCode, headers: &HeaderMap) -> bool {
    let says_so = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
        let name = name.as_str().replace('-', "");
        name == "retryafter" || name.contains("ratelimitremaining") && value == "0"
    };
    status == StatusCode::FORBIDDEN && headers.iter().any(says_so)
}

pub fn body(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into())
        .map_err(|never: Infallible| match never {})
        .boxed_unsync()
}

/// An HTTP/1 server that stops, with its connections, on drop.
pub struct Server {
    pub address: SocketAddr,
    _accepting: JoinSet<()>,
}

impl Server {
    /// An `Err` from `handler` drops the connection without a reply.
    pub async fn bind<H, F>(address: impl ToSocketAddrs, handler: H) -> io::Result<Self>
    where
        H: Fn(Request) -> F + Clone + Send + 'static,
        F: Future<Output = io::Result<Response>> + Send + 'static,
    {
        let listener = TcpListener::bind(address).await?;
        let address = listener.local_addr()?;
        log::debug!("listening at {address}");
        let mut _accepting = JoinSet::new();
        _accepting.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                if let Ok((stream, _)) = listener.accept().await {
                    let _ = stream.set_nodelay(true);
                    connections.spawn(serve_connection(stream, handler.clone()));
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self {
            address,
            _accepting,
        })
    }
}

pub async fn serve_connection<H, F>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handler: H,
) where
    H: Fn(Request) -> F + Send + 'static,
    F: Future<Output = io::Result<Response>> + Send + 'static,
{
    let handler = move |request: Request| {
        let method = request.method().clone();
        handler(request).inspect_ok(move |it| log::debug!("answered a {method}: {}", it.status()))
    };
    // A peer that hangs up is no fault of ours.
    let _ = hyper::server::conn::http1::Builder::new()
        .serve_connection(
            hyper_util::rt::TokioIo::new(stream),
            hyper::service::service_fn(handler),
        )
        .with_upgrades()
        .await;
}

/// Call before building any TLS configuration.
#[expect(
    deprecated,
    reason = "aws-lc, the alternative, adds minutes to a first build"
)]
pub fn use_ring() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn response(status: StatusCode, headers: HeaderMap, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}

/// The body of a response as it arrives.
pub fn chunks_of(response: reqwest::Response) -> impl Stream<Item = reqwest::Result<Bytes>> {
    reqwest::Body::from(response).into_data_stream()
}
