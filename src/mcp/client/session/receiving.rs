//! What a session does with each thing that arrives.

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Link, Session};
use crate::mcp::client::ledger::Sent;
use crate::mcp::client::{Anomaly, Failure, HttpFailure, Incoming, Reply, Ticket, brief};
use crate::mcp::definitions::{self, Flaw, Sender};
use crate::mcp::framing::Garbage;
use crate::mcp::{Era, Revision, RpcError, code};
use crate::process::describe_exit;

const KEPT_NOTIFICATIONS: usize = 100;

impl Session {
    pub(super) fn absorb(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Message { message, post } => {
                self.log.note(|| format!("<- {}", brief(&message)));
                if matches!(&self.link, Link::Stdio(link) if link.ended_mid_line) {
                    self.log.flag(Anomaly::Unterminated(brief(&message)));
                }
                match message {
                    Value::Array(batch)
                        if self.revision == Revision::V2025_03_26 && !batch.is_empty() =>
                    {
                        batch
                            .into_iter()
                            .for_each(|message| self.absorb_message(message, post));
                    }
                    message => self.absorb_message(message, post),
                }
            }
            Incoming::Garbage(garbage) => self.absorb_garbage(garbage),
            Incoming::Done { ticket, outcome } => self.absorb_http_end(ticket, outcome),
            Incoming::Exited(status) => {
                self.log
                    .note(|| status.map_or_else(|| "closed its stdout".into(), describe_exit));
                self.ended = Some(Failure::Exited(status));
            }
        }
    }

    fn suspect_spoiled_reply(&mut self) {
        self.spoiled_at.get_or_insert_with(Instant::now);
    }

    fn absorb_garbage(&mut self, garbage: Garbage) {
        match &garbage {
            Garbage::NotJson { text, .. } | Garbage::NotUtf8 { text } => {
                self.log.note(|| format!("<- {text}"));
                let is_length_header = text.to_ascii_lowercase().starts_with("content-length:");
                if is_length_header
                    || text.starts_with('{')
                    || text.contains("jsonrpc")
                    || self.http().is_some()
                {
                    self.suspect_spoiled_reply();
                }
            }
            Garbage::TooLarge | Garbage::TooDeep => self.ended = Some(Failure::Spoiled),
        }
        self.log.flag(Anomaly::Garbage(garbage));
    }

    fn absorb_http_end(&mut self, ticket: Ticket, outcome: Result<(), HttpFailure>) {
        let sent = self.ledger.close(ticket);
        let broke_down = match &outcome {
            Ok(()) => true,
            Err(HttpFailure::Status { status, .. }) => status.is_server_error(),
            Err(_) => false,
        };
        // Behind a web framework, a server can crash and leave its process answering 500 for ever.
        self.gave_up |= broke_down
            && matches!(sent, Some(Sent::Request { .. }))
            && self.unjudged.is_none()
            && self.child().is_some();
        let reply = match (sent, outcome) {
            (None | Some(Sent::Answer), _) => return,
            (_, Err(failure)) => {
                self.log.note(|| failure.to_string());
                if let HttpFailure::Status { status, .. } = &failure {
                    self.last_status = Some(status.as_u16());
                }
                Err(Failure::Http(failure))
            }
            (Some(Sent::Notification { .. }), Ok(())) => Ok(Value::Null),
            (_, Ok(())) if self.spoiled_at.take().is_some() => Err(Failure::Spoiled),
            (_, Ok(())) => Err(Failure::Http(HttpFailure::NoReply)),
        };
        self.replies.insert(ticket, reply);
    }

    fn absorb_message(&mut self, message: Value, post: Option<(Ticket, u16)>) {
        let has = |key| message.get(key).is_some();
        // A structured log line may well have an `error` or a `method`.
        let is_rpc = has("jsonrpc") || has("id");
        if is_rpc && has("method") {
            self.absorb_call(message);
        } else if has("id") && has("jsonrpc") || is_rpc && (has("result") || has("error")) {
            self.absorb_reply(message, post);
        } else {
            if message.is_array() || post.is_some() {
                self.suspect_spoiled_reply();
            }
            self.log.flag(Anomaly::NotJsonRpc(brief(&message)));
        }
    }

    fn absorb_call(&mut self, message: Value) {
        match &mut self.unjudged {
            Some(early) if early.len() < KEPT_NOTIFICATIONS => early.push(message.clone()),
            Some(_) => {}
            None => self.validate_call(&message),
        }
        let method = &message["method"];
        let Some(id) = message.get("id") else {
            let is_new = self
                .notifications
                .iter()
                .all(|seen| seen["method"] != *method);
            if is_new && self.notifications.len() < KEPT_NOTIFICATIONS {
                self.notifications.push(message);
            }
            return;
        };
        let answer = if method == "ping" {
            json!({"jsonrpc": "2.0", "id": id, "result": {}})
        } else {
            self.asked_of_us = method.as_str().map(str::to_owned);
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code::METHOD_NOT_FOUND, "message": "Method not found"}})
        };
        if self.revision.era() == Era::Legacy || self.unjudged.is_some() {
            self.transmit(Sent::Answer, &answer, None);
        } else {
            self.suspect_spoiled_reply();
        }
    }

    pub(super) fn validate_call(&self, message: &Value) {
        let flaws = definitions::check_call(self.revision, Sender::Server, message);
        self.flag_flaws(
            message["method"].as_str().unwrap_or_default(),
            self.revision,
            flaws,
        );
    }

    fn flag_flaws(&self, method: &str, revision: Revision, flaws: Vec<Flaw>) {
        if !flaws.is_empty() {
            self.log.flag(Anomaly::Invalid {
                method: method.to_owned(),
                revision,
                flaws,
            });
        }
    }

    fn absorb_reply(&mut self, message: Value, post: Option<(Ticket, u16)>) {
        let attribution = self.ledger.attribute(&message, post);
        if !matches!(attribution.answers, Some((_, Sent::Request { .. })))
            && attribution.anomaly.is_some()
        {
            self.suspect_spoiled_reply();
        }
        attribution
            .anomaly
            .into_iter()
            .for_each(|anomaly| self.log.flag(anomaly));
        let Some((ticket, sent)) = attribution.answers else {
            return;
        };
        if let Sent::Request { method, .. } = &sent {
            self.spoiled_at = None;
            let revision = match method.as_str() {
                "initialize" => {
                    Revision::of_handshake(&message["result"]).unwrap_or(Revision::NEWEST_LEGACY)
                }
                "server/discover" if is_discovery(&message["result"]) => Revision::MODERN,
                // The era is in doubt, and the legacy one asks least of a result.
                "server/discover" | "" => Revision::NEWEST_LEGACY,
                _ => self.revision,
            };
            self.flag_flaws(
                method,
                revision,
                definitions::check_reply(revision, method, &message),
            );
        }
        self.last_status = post.map(|(_, status)| status);
        self.replies.insert(ticket, into_reply(message));
    }
}

/// Some legacy servers answer every unknown method with an empty result.
pub fn is_discovery(result: &Value) -> bool {
    ["supportedVersions", "resultType", "capabilities"]
        .iter()
        .any(|key| result.get(key).is_some())
}

fn into_reply(mut message: Value) -> Reply {
    let error = message["error"].take();
    if !error.is_null() {
        return Err(Failure::Error(RpcError {
            code: error["code"].as_i64().unwrap_or_default(),
            message: error["message"]
                .as_str()
                .map_or_else(|| brief(&error), str::to_owned),
            data: error["data"].clone(),
        }));
    }
    Some(message["result"].take())
        .filter(Value::is_object)
        .ok_or(Failure::Spoiled)
}
