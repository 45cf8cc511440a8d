//! Matches either side's replies to requests, and follows what they settle.

use serde_json::Value;

use super::{Handshake, Reader, either, shown};
use crate::mcp::definitions::{Sender, check_reply};
use crate::mcp::{Era, Revision, code};
use crate::outcome::catalogue::{client, wire};
use crate::outcome::{Finding, Status};

impl Reader {
    pub(super) fn reply(&mut self, from: Sender, message: Value) {
        let id = message["id"].to_string();
        let (method, revision, index) = if from == Sender::Client
            && let Some(method) = self.server_waits.remove(&id)
        {
            (method, self.revision(), None)
        } else if from == Sender::Server
            && let Some(index) = self.client_waits.remove(&id)
        {
            let call = &self.seen.calls[index];
            (call.method.clone(), call.revision, Some(index))
        } else {
            return self.unawaited(from, &message);
        };
        let revision = match message.get("result") {
            Some(result) if method == "initialize" => {
                let agreed = Revision::of_handshake(result);
                self.seen.protocol = self.seen.protocol.or(agreed);
                self.handshake = Handshake::Answered(agreed.unwrap_or(revision));
                self.revision()
            }
            Some(_) if revision.era() == Era::Modern => {
                self.seen.protocol.get_or_insert(revision);
                revision
            }
            None if method == "initialize" => {
                self.handshake = Handshake::None;
                self.session_ids.clear();
                revision
            }
            // A legacy server refuses a modern request in its own terms.
            None if message["error"]["code"] != code::UNSUPPORTED_VERSION => self.revision(),
            _ => revision,
        };
        let flaws = check_reply(revision, &method, &message);
        self.validate(from, &format!("reply to `{method}`"), &message, flaws);
        if let Some(index) = index {
            self.seen.calls[index].reply = Some(message);
            self.last_reply = Some(index);
        }
    }

    fn unawaited(&mut self, from: Sender, message: &Value) {
        let other_side_failed =
            |(side, fault): &(Sender, Finding)| *side != from && fault.status == Status::Fail;
        let text = match &message["id"] {
            // That is how a message that made no sense is refused.
            Value::Null
                if from == Sender::Server && self.seen.faults.iter().any(other_side_failed) =>
            {
                return;
            }
            Value::Null => format!(
                "the {from} sent a reply with no id; it may be answering a notification, which gets no reply"
            ),
            id => format!(
                "the {from} sent a reply with the id {id}, which no request awaits; an id keeps its JSON type and is answered once"
            ),
        };
        self.blame(
            from,
            either(from, client::ID, wire::ID)
                .fail(text)
                .detail(shown(message)),
        );
    }
}
