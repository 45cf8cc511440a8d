//! What passed between a client and one server process, or in one HTTP session.

use std::time::Duration;

use serde_json::Value;

use crate::mcp::Revision;
use crate::mcp::definitions::Sender;
use crate::mock::journal::Login;
use crate::outcome::Finding;
use crate::text::excerpt;

/// A request of the client's.
pub struct Call {
    /// As JSON text.
    pub id: String,
    pub method: String,
    pub params: Value,
    pub revision: Revision,
    pub asked_at: Duration,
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

    /// Its error, as in `-32602 (Invalid cursor)`.
    pub fn refusal(&self) -> Option<String> {
        let error = self.error()?;
        let message = error["message"].as_str().and_then(|it| it.lines().next());
        let message = excerpt(message.unwrap_or_default(), 160);
        Some(format!("{} ({message})", error["code"]))
    }
}

#[derive(Default)]
pub struct Conversation {
    pub calls: Vec<Call>,
    /// The client's answer to each request of the server's.
    pub answers: Vec<Option<Value>>,
    pub login: Vec<Login>,
    pub faults: Vec<(Sender, Finding)>,
    pub transcript: Vec<String>,
    /// Of the first request that got a result.
    pub protocol: Option<Revision>,
    pub client_spoke: bool,
    /// The client sent more than a cancellation after the result of `initialize`.
    pub accepted_handshake: bool,
    pub closed_at: Option<Duration>,
    pub is_stuck_on_stderr: bool,
    pub other_request: Option<String>,
    pub server_stderr: String,
    /// How the server ended while the client still had its stdin open, and whether it exited 0.
    pub early_end: Option<(String, bool)>,
}
