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
    Failing,
    Unauthorized,
    NotFound,
    Lean(Lean),
}

/// What a description allows a success to lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Leeway {
    Null,
    Absent,
    Empty,
    NoContent,
}

/// The usual reply, with the leeway taken at each place whose number is in `from..to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Lean {
    pub(super) leeway: Leeway,
    /// Whether the inner of two such places is edited, which an edit of the outer would hide.
    pub(super) is_innermost: bool,
    pub(super) from: usize,
    pub(super) to: usize,
}

impl Lean {
    pub fn all() -> impl Iterator<Item = Self> {
        let nested = [Leeway::Null, Leeway::Absent, Leeway::Empty].into_iter();
        let kinds = nested.flat_map(|leeway| [(leeway, true), (leeway, false)]);
        kinds
            .chain([(Leeway::NoContent, false)])
            .map(|(leeway, is_innermost)| Self {
                leeway,
                is_innermost,
                from: 0,
                to: usize::MAX,
            })
    }

    /// Each half of the `edits` that it made.
    pub fn halves(self, edits: usize) -> Option<[Self; 2]> {
        let (middle, to) = (self.from + edits / 2, self.from + edits);
        (edits > 1).then_some([
            Self { to: middle, ..self },
            Self {
                from: middle,
                to,
                ..self
            },
        ])
    }

    pub fn empties_lists(self) -> bool {
        self.leeway == Leeway::Empty
    }
}

impl Fault {
    pub const ALL: [Self; 4] = [
        Self::Unavailable,
        Self::RateLimited,
        Self::Dropped,
        Self::NotJson,
    ];

    /// A server may act on these, as by deleting its stored token.
    pub const IN_SANDBOX: [Self; 3] = [Self::Failing, Self::NotFound, Self::Unauthorized];

    /// `None` drops the connection.
    pub(super) fn reply(self) -> Option<Reply> {
        let mut reply = match self {
            Self::Unavailable => Reply::error(StatusCode::SERVICE_UNAVAILABLE, "Try again later"),
            Self::RateLimited => Reply::error(StatusCode::TOO_MANY_REQUESTS, "Too many requests"),
            Self::Failing => Reply::error(StatusCode::INTERNAL_SERVER_ERROR, "Internal error"),
            Self::Unauthorized => Reply::error(StatusCode::UNAUTHORIZED, "Bad credentials"),
            Self::NotFound => Reply::error(StatusCode::NOT_FOUND, "Not found"),
            Self::Dropped | Self::Lean(_) => return None,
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
            Self::Failing => "a 500",
            Self::Unauthorized => "a 401",
            Self::NotFound => "a 404",
            Self::Lean(_) => "a reply that the description allows",
        })
    }
}
