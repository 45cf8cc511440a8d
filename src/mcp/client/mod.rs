//! The test client: reaches a server, negotiates, and notes everything odd that it is sent.

mod authorizer;
mod challenge;
mod endpoint;
mod http;
mod ledger;
mod negotiate;
mod notices;
mod response;
mod session;
pub mod sse;
mod stdio;
mod transcript;

use std::process::ExitStatus;

pub use self::http::Edit;
pub use authorizer::{Authorizer, Denial, Refusal};
pub use challenge::Challenge;
pub use endpoint::{Endpoint, HttpEndpoint, StartError};
pub use http::{HttpLink, Reached};
pub use ledger::Ticket;
pub use negotiate::{OpenError, ProbeTrouble, Wanted, open};
pub use notices::Breach;
pub use response::HttpFailure;
use serde_json::Value;
pub use session::{Session, Shutdown};
pub use transcript::{Log, brief};

use super::definitions::Flaw;
use super::framing::Garbage;
use super::{Revision, RpcError};

/// Why a request has no result.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Error(RpcError),
    TimedOut,
    /// Without a status, it closed its stdout and ran on.
    Exited(Option<ExitStatus>),
    Http(HttpFailure),
    /// An [`Anomaly`] took the reply's place.
    Spoiled,
}

pub type Reply = Result<Value, Failure>;

/// Something that a sound server would not have sent.
#[derive(Clone, Debug, PartialEq)]
pub enum Anomaly {
    Garbage(Garbage),
    NotJsonRpc(String),
    /// A line that never got its newline.
    Unterminated(String),
    WrongId {
        sent: Value,
        got: Option<Value>,
    },
    AnsweredNotification {
        method: String,
        reply: String,
    },
    StrayReply(String),
    Invalid {
        method: String,
        revision: Revision,
        flaws: Vec<Flaw>,
    },
    NotificationRefused {
        method: String,
        failure: HttpFailure,
    },
    /// A notification was accepted with this status, which is not 202.
    NotificationStatus(u16),
    BadSessionId,
    /// A 401 with no challenge, from a server with no OAuth metadata.
    NoLogin,
    /// OAuth metadata that is named but absent, or that clients reject.
    BadLogin {
        flaw: String,
        evidence: String,
    },
    /// With the notification's params.
    Notice(Breach, String),
}

/// What a transport delivers.
#[derive(Debug)]
enum Incoming {
    /// `post` is the HTTP request in whose response it came, and that response's status.
    Message {
        message: Value,
        post: Option<(Ticket, u16)>,
    },
    Garbage(Garbage),
    /// The response to an HTTP request has ended.
    Done {
        ticket: Ticket,
        outcome: Result<(), HttpFailure>,
        /// Its status and headers, if it got that far.
        head: Option<(u16, ::http::HeaderMap)>,
    },
    Exited(Option<ExitStatus>),
}

impl Incoming {
    fn new(parsed: Result<Value, Garbage>, post: Option<(Ticket, u16)>) -> Self {
        parsed.map_or_else(Self::Garbage, |message| Self::Message { message, post })
    }
}
