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

/// How many of the server's own messages are held on to.
const KEPT: usize = 100;

impl Session {
    pub(super) fn absorb(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Message { message, post } => {
                self.log.note(|| format!("<- {}", brief(&message)));
                if matches!(&self.link, Link::Stdio(link) if link.ended_mid_line) {
                    self.log.flag(Anomaly::Unterminated(brief(&message)));
                }
                let may_batch = self.revision == Revision::V2025_03_26;
                let messages = match message {
                    Value::Array(batch) if may_batch && !batch.is_empty() => batch,
                    single => vec![single],
                };
                for message in messages {
                    log::debug!("<- {}", definitions::outline(&message));
                    self.absorb_message(message, post);
                }
            }
            Incoming::Garbage(garbage) => self.absorb_garbage(garbage),
            Incoming::Done {
                ticket,
                outcome,
                head,
            } => self.absorb_http_end(ticket, outcome, head.map(|it| it.0)),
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
        log::debug!("<- {garbage}");
        match &garbage {
            Garbage::NotJson { text, .. } | Garbage::NotUtf8 { text } => {
                self.log.note(|| format!("<- {text}"));
                let is_length_header = text.to_ascii_lowercase().starts_with("content-length:");
                let is_like_json = text.starts_with('{') || text.contains("jsonrpc");
                if is_length_header || is_like_json || self.http().is_some() {
                    self.suspect_spoiled_reply();
                }
            }
            Garbage::TooLarge | Garbage::TooDeep => self.ended = Some(Failure::Spoiled),
        }
        self.log.flag(Anomaly::Garbage(garbage));
    }

    fn absorb_http_end(
        &mut self,
        ticket: Ticket,
        outcome: Result<(), HttpFailure>,
        status: Option<u16>,
    ) {
        let sent = self.ledger.close(ticket);
        let broke_down = match &outcome {
            Ok(()) | Err(HttpFailure::Dropped) => true,
            Err(HttpFailure::Status { status, .. }) => status.is_server_error(),
            Err(_) => false,
        };
        // Behind a web framework, a server can crash and leave its process answering 500 for ever.
        self.gave_up |= broke_down
            && matches!(sent, Some(Sent::Request { .. }))
            && self.unjudged.is_none()
            && self.child().is_some();
        // The session is gone, and the next request needs a new one.
        self.gave_up |= matches!(outcome, Err(HttpFailure::Denied { .. })) && status == Some(404);
        let reply = match (sent, outcome) {
            (None | Some(Sent::Answer), _) => return,
            (
                Some(Sent::Notification { .. }),
                Ok(()) | Err(HttpFailure::ContentType(_) | HttpFailure::Dropped),
            ) => {
                // A body that is not JSON-RPC has been flagged.
                if let Some(status) = status.filter(|it| *it != 202 && self.spoiled_at.is_none()) {
                    self.log.flag(Anomaly::NotificationStatus(status));
                }
                Ok(Value::Null)
            }
            (_, Err(failure)) => {
                self.log.note(|| failure.to_string());
                Err(Failure::Http(failure))
            }
            (_, Ok(())) if self.spoiled_at.take().is_some() => Err(Failure::Spoiled),
            (_, Ok(())) => Err(Failure::Http(HttpFailure::NoReply)),
        };
        self.last_status = status;
        self.replies.insert(ticket, reply);
    }

    fn absorb_message(&mut self, message: Value, post: Option<(Ticket, u16)>) {
        let has = |key| message.get(key).is_some();
        // A structured log line may well have an `error` or a `method`.
        let is_rpc = has("jsonrpc") || has("id");
        if is_rpc && has("method") {
            self.absorb_call(message, post.map(|(ticket, _)| ticket));
        } else if has("id") && has("jsonrpc") || is_rpc && (has("result") || has("error")) {
            self.absorb_reply(message, post);
        } else {
            if message.is_array() || post.is_some() {
                self.suspect_spoiled_reply();
            }
            self.log.flag(Anomaly::NotJsonRpc(brief(&message)));
        }
    }

    fn absorb_call(&mut self, message: Value, stream: Option<Ticket>) {
        match &mut self.unjudged {
            Some(early) if early.len() < KEPT => early.push(message.clone()),
            Some(_) => {}
            None => {
                self.validate_call(&message);
                // Another stream may have been overtaken by the reply's.
                let is_one_pipe = self.http().is_none();
                let is_over = |it| !self.ledger.is_open(it) && (is_one_pipe || stream == Some(it));
                if let Some(anomaly) = self.notices.judge(self.revision.era(), &message, is_over) {
                    self.log.flag(anomaly);
                }
            }
        }
        let method = &message["method"];
        let Some(id) = message.get("id") else {
            if self.notification_of(method).is_none() && self.notifications.len() < KEPT {
                self.notifications.push(message);
            }
            return;
        };
        let answer = if method == "ping" {
            json!({"jsonrpc": "2.0", "id": id, "result": {}})
        } else if let Some(result) = self.fill_form(&message) {
            json!({"jsonrpc": "2.0", "id": id, "result": result})
        } else {
            self.asked_of_us = method.as_str().map(str::to_owned);
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code::METHOD_NOT_FOUND, "message": "Method not found"}})
        };
        if self.revision.era() == Era::Legacy || self.unjudged.is_some() {
            self.transmit(Sent::Answer, &answer, None, &[]);
        } else {
            self.suspect_spoiled_reply();
        }
    }

    pub(super) fn validate_call(&self, message: &Value) {
        let flaws = definitions::check_call(self.revision, Sender::Server, message);
        let method = message["method"].as_str().unwrap_or_default();
        self.flag_flaws(method, self.revision, flaws);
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
        if let Some(anomaly) = attribution.anomaly {
            self.suspect_spoiled_reply();
            self.log.flag(anomaly);
        }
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
            let flaws = definitions::check_reply(revision, method, &message);
            self.flag_flaws(method, revision, flaws);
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
        let text = error["message"].as_str().map(str::to_owned);
        return Err(Failure::Error(RpcError {
            code: error["code"].as_i64().unwrap_or_default(),
            message: text.unwrap_or_else(|| brief(&error)),
            data: error["data"].clone(),
        }));
    }
    let result = message["result"].take();
    result.is_object().then_some(result).ok_or(Failure::Spoiled)
}
