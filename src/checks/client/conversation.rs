//! What passed between a client and one server process, or in one HTTP session.

use serde_json::Value;

use crate::mcp::Revision;
use crate::mcp::definitions::Sender;
use crate::outcome::Finding;

/// A request of the client's.
pub struct Call {
    pub method: String,
    pub params: Value,
    pub revision: Revision,
    pub asked_at: u64,
    pub reply: Option<Value>,
    /// The client had gone, or stopped reading, when the reply was written.
    pub reply_was_lost: bool,
    /// The client was sent a notification while it waited, and then closed the server's stdin.
    pub left_on_a_notification: bool,
}

impl Call {
    pub fn result(&self) -> Option<&Value> {
        self.reply.as_ref()?.get("result")
    }

    pub fn error(&self) -> Option<&Value> {
        self.reply.as_ref()?.get("error")
    }
}

pub struct ServerEnd {
    pub how: String,
    pub cleanly: bool,
    /// While the client still had its stdin open.
    pub unasked: bool,
}

#[derive(Default)]
pub struct Conversation {
    pub calls: Vec<Call>,
    pub faults: Vec<(Sender, Finding)>,
    pub transcript: Vec<String>,
    /// Of the first request that got a result.
    pub protocol: Option<Revision>,
    pub client_spoke: bool,
    /// The client sent more than a cancellation after the result of `initialize`.
    pub accepted_handshake: bool,
    pub closed_at: Option<u64>,
    pub is_stuck_on_stderr: bool,
    pub stray: Option<String>,
    pub server_stderr: String,
    pub server_end: Option<ServerEnd>,
}
