//! The requests of a login, and where they may go.

use std::path::PathBuf;
use std::time::Duration;

use http::header::{ACCEPT, LOCATION};
use http::{Method, StatusCode};
use oauth2::{HttpRequest, HttpResponse};
use serde_json::Value;
use url::Url;

use crate::mcp::client::{Denial, Log, Refusal};
use crate::mcp::headers::JSON;
use crate::net;
use crate::text::error_chain;

const BODY_LIMIT: usize = 1 << 20;
pub const MOST_REDIRECTS: usize = 10;

/// No answer, or one that says to come back later.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outage(String);

impl From<http::Error> for Outage {
    fn from(error: http::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<Outage> for Denial {
    fn from(outage: Outage) -> Self {
        Self::Obstacle(format!(
            "its login cannot be reached ({outage}); run again when it is up"
        ))
    }
}

pub struct Web {
    pub server: Url,
    pub log: Log,
    unix_socket: Option<PathBuf>,
    limit: Duration,
}

/// Whether a secret may go to `url`. Only a server on this machine can send us to this machine.
pub fn is_safe(url: &Url, server: &Url) -> bool {
    match url.scheme() {
        "http" | "https" if net::is_loopback(url) => net::is_loopback(server),
        scheme => scheme == "https",
    }
}

/// Without the parts that may be secret.
pub fn plain(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

pub fn asking(url: &Url) -> http::request::Builder {
    http::Request::get(url.as_str()).header(ACCEPT, format!("{JSON}, */*"))
}

pub fn redirect_of(url: &Url, response: &HttpResponse) -> Option<Url> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    url.join(location)
        .ok()
        .filter(|_| response.status().is_redirection())
}

impl Web {
    pub fn new(refusal: &Refusal, limit: Duration) -> Self {
        Self {
            server: refusal.url.clone(),
            log: refusal.log.clone(),
            unix_socket: refusal.unix_socket.map(PathBuf::from),
            limit,
        }
    }

    pub fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.server.origin()
    }

    /// Metadata holds no secret, so the server's own may come as the server's replies do.
    pub fn may_read(&self, url: &Url) -> bool {
        self.is_own(url) || is_safe(url, &self.server)
    }

    /// Follows no redirect. A 5xx from the server's own origin is an answer, not an outage.
    pub async fn send(&self, request: HttpRequest) -> Result<HttpResponse, Outage> {
        let unreachable = |error: reqwest::Error| error_chain(&error.without_url());
        let request = reqwest::Request::try_from(request).map_err(|it| Outage(unreachable(it)))?;
        let (url, method) = (request.url().clone(), request.method().clone());
        let asked = format!("{method} {}", plain(&url));
        let failed = |error| Outage(format!("{asked}: {}", unreachable(error)));
        let builder = net::client_for(&url).timeout(self.limit);
        let builder = match self.unix_socket.clone().filter(|_| self.is_own(&url)) {
            Some(socket) => builder.unix_socket(socket),
            None => builder,
        };
        let request =
            reqwest::RequestBuilder::from_parts(builder.build().map_err(failed)?, request);
        let mut response = net::send(request).await.map_err(failed)?;
        let status = response.status();
        self.log.note(|| format!("{asked}: {status}"));
        if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() && !self.is_own(&url)
        {
            return Err(Outage(format!("{asked}: {status}")));
        }
        let mut whole = HttpResponse::default();
        (*whole.status_mut(), *whole.headers_mut()) = (status, response.headers().clone());
        // What is cut off is no valid JSON, and is reported as that.
        while whole.body().len() <= BODY_LIMIT
            && let Some(chunk) = response.chunk().await.map_err(failed)?
        {
            whole.body_mut().extend(chunk);
        }
        Ok(whole)
    }

    pub async fn ask(&self, url: &Url, body: Option<&Value>) -> Result<HttpResponse, Outage> {
        let request = asking(url);
        let request = match body {
            Some(body) => request
                .method(Method::POST)
                .header(http::header::CONTENT_TYPE, JSON)
                .body(body.to_string().into()),
            None => request.body(Vec::new()),
        };
        self.send(request?).await
    }

    /// The JSON object at `url`, or else what is there.
    pub async fn document(&self, url: &Url) -> Result<Result<Value, String>, Outage> {
        let mut url = url.clone();
        for _ in 0..MOST_REDIRECTS {
            if !self.may_read(&url) {
                return Ok(Err("an address that is not a public https one".into()));
            }
            let response = self.ask(&url, None).await?;
            match (redirect_of(&url, &response), response.status()) {
                (Some(next), _) => url = next,
                (None, StatusCode::OK) => {
                    let document = serde_json::from_slice(response.body())
                        .ok()
                        .filter(Value::is_object);
                    return Ok(document.ok_or_else(|| "a page that is not a JSON object".into()));
                }
                (None, status) => return Ok(Err(format!("HTTP {status}"))),
            }
        }
        Ok(Err("endless redirects".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_travel_by_https_unless_all_is_on_loopback() {
        let (local, remote) = ("http://127.0.0.1:1/mcp", "https://mcp.example.com/mcp");
        for (url, server, expected) in [
            ("https://login.example.com/token", remote, true),
            ("https://login.example.com/token", local, true),
            ("http://localhost:2/token", local, true),
            ("http://login.example.com/token", local, false),
            (
                "http://mcp.example.com/token",
                "http://mcp.example.com/mcp",
                false,
            ),
            ("http://localhost:2/token", remote, false),
            ("https://127.0.0.1/token", remote, false),
            ("ftp://localhost/token", local, false),
        ] {
            let found = is_safe(&url.parse().unwrap(), &server.parse().unwrap());
            assert_eq!(found, expected, "{url} for {server}");
        }
    }
}
