//! What each probe saw.

use serde_json::Value;

use super::attempt::{Attempt, FailedStart, Outcome, Unanswered};
use crate::mcp::Revision;
use crate::mcp::client::{Failure, HttpFailure, OpenError};

pub const FUTURE_REVISION: &str = "2099-01-01";
pub const OLDEST_REVISION: Revision = Revision::ALL[0];
pub const FOREIGN_ORIGIN: &str = "https://elsewhere.example";
pub const RAW_UTF8: &str = "Zürich 東京 🌊";

/// A `next` is the outcome of a harmless request, which shows whether the server is past the probe.
pub enum Probe {
    UnknownMethod(Outcome),
    UnknownTool(Outcome),
    BadArguments(Attempt),
    Ids {
        request: &'static str,
        outcome: Outcome<()>,
    },
    Ping(Outcome),
    /// A request without this key of its params or their `_meta`.
    Without {
        key: &'static str,
        outcome: Outcome,
    },
    Subscription {
        id: Value,
        outcome: Outcome,
    },
    UnknownNotification {
        next: Outcome<()>,
    },
    Malformed {
        what: &'static str,
        served: Option<Value>,
        next: Outcome<()>,
    },
    FutureRevision(Result<Outcome, Box<FailedStart>>),
    OldestRevision(Result<Agreed, Box<FailedStart>>),
    /// One more request, which showed a crash that followed the last reply.
    Last {
        method: &'static str,
        death: Box<Unanswered>,
    },
    Cancelled {
        tool: String,
        next: Outcome<()>,
    },
    Logs(Attempt),
    Origin(Outcome<ForeignOrigin>),
    /// The status and the media type of the answer to GET.
    Get(u16, String),
    /// Requests whose headers disagree with their body.
    Headers(Vec<Edited>),
    /// For each error that came as it should: what was asked, the right status and the real one.
    Statuses(Vec<(&'static str, u16, Option<u16>)>),
    Clients {
        trouble: Option<ClientTrouble>,
        stderr: String,
    },
    /// The status for a request in a session that has ended.
    EndedSession(Option<u16>),
    Tokens(Tokens),
}

/// The revision that an opening came to, and a method that failed only there.
pub type Agreed = (Revision, Option<(&'static str, Failure)>);

/// A request with a header changed.
pub struct Edited {
    pub what: String,
    pub outcome: Outcome,
    pub status: Option<u16>,
}

impl Edited {
    pub fn is_served(&self) -> bool {
        self.outcome
            .as_ref()
            .is_ok_and(|result| result["isError"] != true)
    }
}

pub struct ForeignOrigin {
    pub is_served: bool,
    pub status: Option<u16>,
    pub way_in: Option<WayIn>,
}

/// How a page of another site could reach the server.
#[derive(Clone, Copy, PartialEq)]
pub enum WayIn {
    /// The ways of a remote server are not tried.
    Untried,
    Cors,
    Rebinding,
    PlainText,
}

/// `who` reads as in "for a second client".
pub enum ClientTrouble {
    Unopened {
        who: &'static str,
        error: OpenError,
    },
    Unserved {
        who: &'static str,
        method: &'static str,
        failure: Failure,
    },
    /// Two clients' calls had one id. `got` is the other's answer; without it, there was none.
    MixedUp {
        own: String,
        other: String,
        got: Option<Value>,
    },
}

#[derive(Default)]
pub struct Tokens {
    /// For the first request of each method to need a token: no token, and each bad one.
    pub guarded: Vec<(&'static str, Vec<Edited>)>,
    /// The requests that were served with no token, each with the list that names what it uses.
    pub open: Vec<(String, Option<&'static str>)>,
    /// The first method that the server asked a token for.
    pub first_guarded: Option<String>,
    /// Whether tools are listed, but no call showed if a token is needed.
    pub are_calls_unknown: bool,
}

impl Tokens {
    pub fn guards(&self, method: &str) -> bool {
        self.guarded.iter().any(|(guarded, _)| *guarded == method)
    }
}

/// Whether a failure says nothing of the request that it is to.
pub fn is_no_verdict(failure: &Failure) -> bool {
    use HttpFailure::{Denied, Throttled};
    matches!(
        failure,
        Failure::Exited(_) | Failure::TimedOut | Failure::Http(Throttled { .. } | Denied { .. })
    )
}
