//! A whole HTTP response, from a fixture or from the real service.

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, HeaderValue};
use http::{HeaderMap, StatusCode};

use crate::net;

/// The most of one body that is held in memory.
pub const BODY_LIMIT: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn new(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        Self {
            status,
            headers: HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]),
            body: body.into(),
        }
    }

    pub fn error(status: StatusCode, message: &str) -> Self {
        let body = serde_json::json!({ "error": { "message": message } });
        Self::new(status, "application/json", body.to_string())
    }

    pub fn into_response(self) -> net::Response {
        net::response(self.status, self.headers, net::body(self.body))
    }
}

pub fn is_outage(status: StatusCode, headers: &HeaderMap) -> bool {
    status.is_server_error()
        || status == StatusCode::TOO_MANY_REQUESTS
        || net::is_rate_limit(status, headers)
}

/// Whether the content type holds `word`, which is in lower case.
pub fn has_type(headers: &HeaderMap, word: &str) -> bool {
    let value = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    value.is_some_and(|it| it.to_ascii_lowercase().contains(word))
}

/// Removes the headers that describe one connection rather than the message.
pub fn strip_hop_headers(headers: &mut HeaderMap) {
    let listed = headers.get_all(CONNECTION).iter();
    let listed: Vec<String> = listed
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','))
        .map(|name| name.trim().to_owned())
        .collect();
    let standard = [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ];
    for name in listed.iter().map(String::as_str).chain(standard) {
        headers.remove(name);
    }
}
