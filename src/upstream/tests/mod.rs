//! The upstreams as a subject meets them, over real sockets.

mod conditions;
mod described;
mod intercept;
mod live;
mod record;
mod sealed;
#[cfg(target_os = "linux")]
mod stacks;
mod stand_in;

use std::path::Path;

use http_body_util::BodyExt;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

const LIMIT: Duration = Duration::from_secs(30);

fn declare(url: &str, folder: &Path) -> Upstream {
    Upstream {
        name: "api".into(),
        url: url.parse().unwrap(),
        env: Some("API_BASE".into()),
        fixtures: Some(folder.into()),
        openapi: None,
        health: "/".into(),
    }
}

fn hard_coded(url: &str, folder: &Path) -> Upstream {
    Upstream {
        env: None,
        ..declare(url, folder)
    }
}

fn folder_of(fixtures: &[Value]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (index, fixture) in fixtures.iter().enumerate() {
        let path = folder.path().join(format!("{index}.json"));
        std::fs::write(path, fixture.to_string()).unwrap();
    }
    folder
}

fn fixture(path: &str, text: &str) -> Value {
    json!({"request": {"method": "GET", "path": path}, "responses": [{"text": text}]})
}

async fn start(upstream: Upstream, mode: Mode) -> Upstreams {
    let declared = [upstream];
    Upstreams::start(&declared, Some(mode), LIMIT, &Redactor::default(), false)
        .await
        .unwrap()
}

impl Upstreams {
    fn base(&self) -> String {
        self.apply(CommandSpec::default()).var("API_BASE").unwrap()
    }

    fn request(&self, method: http::Method, target: &str) -> reqwest::RequestBuilder {
        let url = format!("{}{target}", self.base()).parse().unwrap();
        net::client_for(&url).build().unwrap().request(method, url)
    }

    async fn get(&self, target: &str) -> reqwest::Result<reqwest::Response> {
        self.request(http::Method::GET, target).send().await
    }

    async fn text(&self, target: &str) -> String {
        self.get(target).await.unwrap().text().await.unwrap()
    }

    fn outcomes(&self) -> Vec<Outcome> {
        self.since(0).into_iter().map(|it| it.outcome).collect()
    }
}

/// A real service on loopback. `None` from its handler drops the connection.
struct Origin {
    url: String,
    _server: net::Server,
}

type Heard = http::Request<bytes::Bytes>;
type Answer = Option<http::Response<Vec<u8>>>;

async fn origin(handler: impl Fn(Heard) -> Answer + Send + Sync + 'static) -> Origin {
    let handler = Arc::new(handler);
    let server = net::Server::bind(net::ANY_LOOPBACK_PORT, move |request: net::Request| {
        let handler = handler.clone();
        async move {
            let (head, body) = request.into_parts();
            let request = Heard::from_parts(head, body.collect().await.unwrap().to_bytes());
            let response = handler(request).ok_or(io::ErrorKind::ConnectionAborted)?;
            Ok(response.map(net::body))
        }
    });
    let server = server.await.unwrap();
    Origin {
        url: format!("http://{}", server.address),
        _server: server,
    }
}

fn answer(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Answer {
    let mut response = http::Response::builder().status(status);
    for (name, value) in headers {
        response = response.header(*name, *value);
    }
    Some(response.body(body.into()).unwrap())
}

/// An address that refuses connections for as long as the socket is held.
fn closed_port() -> (String, tokio::net::TcpSocket) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket
        .bind(net::ANY_LOOPBACK_PORT.parse().unwrap())
        .unwrap();
    (format!("http://{}", socket.local_addr().unwrap()), socket)
}
