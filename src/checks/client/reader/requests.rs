//! The rules for a client's requests and notifications: their order, their era and their ids.

use serde_json::Value;

use super::{Handshake, Reader, shown};
use crate::checks::client::conversation::Call;
use crate::mcp::definitions::{Sender, check_call};
use crate::mcp::{Era, Revision, meta};
use crate::outcome::catalogue::client;

impl Reader {
    pub(super) fn client_request(&mut self, method: &str, message: &Value) {
        let params = &message["params"];
        let version = &params["_meta"][meta::PROTOCOL_VERSION];
        let revision = if method == "initialize" {
            self.initialize(params)
        } else if *version == Revision::MODERN.as_str() || method == "server/discover" {
            Revision::MODERN
        } else if self.handshake != Handshake::None {
            self.after_initialize(method);
            self.revision()
        } else if !version.is_null() || self.revision().era() == Era::Modern {
            Revision::MODERN
        } else {
            if method != "ping" {
                let key = meta::PROTOCOL_VERSION;
                let text = format!(
                    "the client sent `{method}` with neither a successful `initialize` before it nor `{key}` in `params._meta`"
                );
                self.blame_client(client::ORDER.fail(text).detail(shown(message)));
            }
            Revision::NEWEST_LEGACY
        };
        let flaws = check_call(revision, Sender::Client, message);
        self.validate(Sender::Client, &format!("`{method}`"), message, flaws);

        let id = message["id"].to_string();
        let was_used = revision.era() == Era::Legacy && !self.session_ids.insert(id.clone());
        if let Some(other) = self.client_waits.insert(id.clone(), self.seen.calls.len()) {
            let other = &self.seen.calls[other].method;
            let text = format!(
                "the client gave `{method}` the id {id}, which its unanswered `{other}` already has"
            );
            self.blame_client(client::ID.fail(text));
            self.is_out_of_step = true;
        } else if was_used {
            let text = format!(
                "the client used the id {id} twice in one session, which {revision} forbids"
            );
            self.blame_client(client::ID.warn(text));
        }
        self.seen.calls.push(Call {
            method: method.to_owned(),
            params: params.clone(),
            revision,
            asked_at: self.now,
            reply: None,
            reply_was_lost: false,
            left_on_a_notification: false,
        });
    }

    fn initialize(&mut self, params: &Value) -> Revision {
        if self.handshake != Handshake::None {
            self.blame_client(
                client::ORDER.fail("the client sent `initialize` twice on one connection"),
            );
        }
        let revision = Revision::of_handshake(params).unwrap_or(Revision::NEWEST_LEGACY);
        self.handshake = Handshake::Asked(revision);
        revision
    }

    fn after_initialize(&mut self, method: &str) {
        if method == "ping" {
            return;
        }
        self.seen.accepted_handshake = true;
        if matches!(self.handshake, Handshake::Asked(_)) {
            self.blame_client(
                client::ORDER
                    .warn("the client went on without waiting for the reply to `initialize`"),
            );
        }
        if method == "notifications/initialized" {
            self.confirmed = true;
        } else if !self.confirmed {
            self.premature.get_or_insert_with(|| method.to_owned());
        }
    }

    pub(super) fn client_notification(&mut self, method: &str, message: &Value) {
        let flaws = check_call(self.revision(), Sender::Client, message);
        if method == "notifications/initialized" && self.handshake != Handshake::None {
            self.after_initialize(method);
        } else if method == "notifications/initialized" && flaws.is_empty() {
            let text = "the client sent `notifications/initialized` with no successful `initialize` before it";
            self.blame_client(client::ORDER.fail(text));
        }
        self.validate(Sender::Client, &format!("`{method}`"), message, flaws);
    }
}
