//! The ways in which a stand-in misbehaves on request.

use std::fmt;

use http::StatusCode;
use http::header::{HeaderValue, RETRY_AFTER};

use super::reply::Reply;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Fault {
    Unavailable,
    RateLimited,
    Dropped,
    NotJson,
}

impl Fault {
    pub const ALL: [Self; 4] = [
        Self::Unavailable,
        Self::RateLimited,
        Self::Dropped,
        Self::NotJson,
    ];

    /// `None` drops the connection.
    pub(super) fn reply(self) -> Option<Reply> {
        let mut reply = match self {
            Self::Unavailable => Reply::error(StatusCode::SERVICE_UNAVAILABLE, "Try again later"),
            Self::RateLimited => Reply::error(StatusCode::TOO_MANY_REQUESTS, "Too many requests"),
            Self::Dropped => return None,
            Self::NotJson => {
                let page = "<html><body><h1>Down for maintenance</h1></body></html>";
                return Some(Reply::new(StatusCode::OK, "text/html", page));
            }
        };
        // A server that waits as it is told should not look hung.
        reply.headers.insert(RETRY_AFTER, HeaderValue::from(0));
        Some(reply)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unavailable => "a 503",
            Self::RateLimited => "a 429",
            Self::Dropped => "a dropped connection",
            Self::NotJson => "a body that is not JSON",
        })
    }
}
