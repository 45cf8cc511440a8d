//! Requests passed on to a real service.

use std::io::{self, Read};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{self, HeaderValue};
use http::{HeaderMap, Method, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::sync::OnceCell;
use url::Url;

use super::reply::{BODY_LIMIT, Reply, has_type, is_outage, strip_hop_headers};
use crate::process::blocking;
use crate::{net, text};

const PROBE_LIMIT: Duration = Duration::from_secs(10);

/// A request whose body has been read.
pub struct Outgoing {
    pub method: Method,
    pub path: String,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub enum Relayed {
    Whole(Reply),
    /// Too long, or too open-ended, to hold.
    Streamed(StatusCode, HeaderMap, net::Body),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Events {
    PassOn,
    Collect,
}

pub struct Relay {
    url: Url,
    limit: Duration,
    client: OnceCell<reqwest::Client>,
}

impl Relay {
    pub fn new(url: Url, limit: Duration) -> Self {
        Self {
            url,
            limit,
            client: OnceCell::new(),
        }
    }

    async fn client(&self) -> Result<&reqwest::Client, String> {
        // A kept connection that the service has closed meanwhile would look like an outage.
        let builder = || net::client_for(&self.url).pool_max_idle_per_host(0);
        let client = self.client.get_or_try_init(|| {
            let builder = builder();
            blocking(move || builder.build())
        });
        client.await.map_err(describe)
    }

    /// An error says why the service could not be reached.
    pub async fn send(&self, request: Outgoing, events: Events) -> Result<Relayed, String> {
        within(self.limit, self.exchange(request, events)).await
    }

    async fn exchange(&self, request: Outgoing, events: Events) -> Result<Relayed, String> {
        let mut url = self.url.clone();
        url.set_path(&request.path);
        url.set_query(request.query.as_deref());
        let mut headers = request.headers;
        strip_hop_headers(&mut headers);
        headers.remove(header::HOST);
        headers.remove(header::EXPECT);
        headers.insert(
            header::ACCEPT_ENCODING,
            HeaderValue::from_static("identity"),
        );
        // Our own name would hide that the server sends none, which some services refuse.
        headers
            .entry(header::USER_AGENT)
            .or_insert(HeaderValue::from_static(""));
        let is_head = request.method == Method::HEAD;
        let sending = self.client().await?.request(request.method, url);
        let sending = sending.headers(headers).body(request.body);
        let mut response = sending.send().await.map_err(describe)?;

        let (status, mut headers) = (response.status(), response.headers().clone());
        strip_hop_headers(&mut headers);
        if !is_head {
            headers.remove(header::CONTENT_LENGTH);
        }
        let open_ended = events == Events::PassOn && has_type(&headers, "text/event-stream");
        let mut body = Vec::new();
        while !open_ended && body.len() <= BODY_LIMIT {
            let Some(chunk) = response.chunk().await.map_err(describe)? else {
                let body = gunzip(&mut headers, body).await.into();
                return Ok(Relayed::Whole(Reply {
                    status,
                    headers,
                    body,
                }));
            };
            body.extend_from_slice(&chunk);
        }
        let rest = net::chunks_of(response).map_err(|error| io::Error::other(describe(error)));
        let chunks = stream::iter([Ok(Bytes::from(body))]).chain(rest);
        let body = StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync();
        Ok(Relayed::Streamed(status, headers, body))
    }

    /// The evidence that the service is down, if it is.
    pub async fn probe(&self, health: &str) -> Option<String> {
        let url = self.url.join(health).ok()?;
        let shown = format!("GET {}{}", url.origin().ascii_serialization(), url.path());
        let asking = async { self.client().await?.get(url).send().await.map_err(describe) };
        match within(self.limit.min(PROBE_LIMIT), asking).await {
            Ok(response) if is_outage(response.status(), response.headers()) => {
                Some(format!("{shown}: {}", response.status()))
            }
            Ok(_) => None,
            Err(reason) => Some(format!("{shown}: {reason}")),
        }
    }
}

/// Some services compress although asked not to. What does not unpack is left as it is.
async fn gunzip(headers: &mut HeaderMap, body: Vec<u8>) -> Vec<u8> {
    if headers
        .get(header::CONTENT_ENCODING)
        .is_none_or(|it| it != "gzip")
    {
        return body;
    }
    let unpacked = blocking(move || {
        let mut plain = Vec::new();
        let mut reader = flate2::read::MultiGzDecoder::new(&body[..]).take(BODY_LIMIT as u64 + 1);
        match reader.read_to_end(&mut plain) {
            Ok(..=BODY_LIMIT) => Ok(plain),
            _ => Err(body),
        }
    });
    let unpacked = unpacked
        .await
        .inspect(|_| drop(headers.remove(header::CONTENT_ENCODING)));
    unpacked.unwrap_or_else(|packed| packed)
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let late = |_| format!("timed out after {}", humantime::format_duration(limit));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// Without the URL, which may hold credentials.
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = text::error_chain(&error);
    let cause = chain.trim_start_matches("error sending request: ");
    cause
        .trim_start_matches("client error (Connect): ")
        .to_owned()
}
