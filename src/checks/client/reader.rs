//! One channel of a journal into the calls that were made and the rules that either side broke.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde_json::Value;

use super::conversation::{Call, Conversation};
use crate::json::shortened;
use crate::mcp::definitions::Sender::{self, Client, Server};
use crate::mcp::definitions::{Flaw, check_call, check_reply};
use crate::mcp::framing;
use crate::mcp::{Era, Revision, RpcError, code, meta};
use crate::mock::journal::{EVENT_LIMIT, Event};
use crate::outcome::catalogue::{client, wire};
use crate::outcome::{Finding, Status};
use crate::text::excerpt;

const INITIALIZED: &str = "notifications/initialized";
const LINE_WIDTH: usize = 300;

#[derive(Clone, Copy, Default, PartialEq)]
enum Handshake {
    #[default]
    None,
    Asked(Revision),
    Answered(Revision),
}

#[derive(Default)]
struct Reader {
    seen: Conversation,
    now: Duration,
    handshake: Handshake,
    confirmed: bool,
    /// The first request that came between `initialize` and `notifications/initialized`.
    premature: Option<String>,
    /// By the JSON text of their ids: positions in `calls`, and the server's methods with their
    /// positions in `answers`.
    client_waits: HashMap<String, usize>,
    server_waits: HashMap<String, (String, usize)>,
    session_ids: HashSet<String>,
    last_reply: Option<usize>,
    /// How many calls had been made when the server last sent a notification.
    notified_after: usize,
    unfinished: Vec<(Sender, String)>,
    /// After garbage, whatever else is wrong is its consequence.
    is_out_of_step: bool,
    is_http: bool,
}

pub fn read(events: Vec<(Duration, Event)>) -> Conversation {
    let mut reader = Reader::default();
    for (at, event) in events {
        reader.now = at;
        reader.event(event);
    }
    for (from, sample) in std::mem::take(&mut reader.unfinished) {
        reader.garbage(from, "text with no newline after it", &sample);
    }
    if let Some(method) = reader.premature.take() {
        let when = if reader.confirmed {
            "before"
        } else {
            "and never sent"
        };
        let text = format!(
            "the client sent `{method}` {when} `{INITIALIZED}`, which completes the handshake"
        );
        reader.blame(Client, client::ORDER.fail(text));
    }
    reader.seen
}

/// Of two values, the one for `side`.
fn either<T>(side: Sender, for_client: T, for_server: T) -> T {
    match side {
        Client => for_client,
        Server => for_server,
    }
}

fn shown(message: &Value) -> String {
    shortened(message, 2 * LINE_WIDTH)
}

impl Reader {
    fn event(&mut self, event: Event) {
        let seen = &mut self.seen;
        match event {
            Event::Text(from, text) => self.text(from, &text),
            Event::Unreadable(from, problem, sample) => self.garbage(from, &problem, &sample),
            Event::Unfinished(from, sample) => self.unfinished.push((from, sample)),
            Event::Undelivered => {
                if let Some(index) = self.last_reply.take() {
                    seen.calls[index].reply_was_lost = true;
                }
            }
            Event::ClientClosed => {
                seen.closed_at = Some(self.now);
                for call in &mut seen.calls[..self.notified_after] {
                    call.left_on_a_notification = call.reply.is_none();
                }
                let line = "the client closed the server's stdin";
                seen.transcript.extend((!self.is_http).then(|| line.into()));
            }
            Event::FloodBegan => seen.is_stuck_on_stderr = true,
            Event::FloodEnded => seen.is_stuck_on_stderr = false,
            Event::HeaderFault(fault) => {
                seen.client_spoke = true;
                seen.transcript.push(format!("the client {fault}"));
                self.blame(Client, client::HEADERS.fail(format!("the client {fault}")));
            }
            Event::HeaderWarning(fault) => {
                self.blame(Client, client::HEADERS.warn(format!("the client {fault}")));
            }
            Event::OtherRequest(request) => seen.other_request = Some(request),
            Event::HttpError(id, status, body) => {
                let message = format!("HTTP {status} {}", excerpt(&body, LINE_WIDTH));
                seen.transcript.push(format!("← {message}"));
                let code = if status < 500 {
                    code::INVALID_REQUEST
                } else {
                    code::INTERNAL_ERROR
                };
                self.reply(
                    Server,
                    RpcError::new(code, message.trim_end()).reply_to(&id),
                );
            }
            Event::OverHttp => self.is_http = true,
            Event::Login(step) => seen.login.push(step),
            Event::ServerStderr(text) => seen.server_stderr += &text,
            Event::ServerEnded(how, cleanly) => {
                seen.transcript.push(format!("the server {how}"));
                seen.early_end = seen.closed_at.is_none().then_some((how, cleanly));
            }
            Event::Full => {
                let message = format!(
                    "the client and the server exchanged more than the limit of {EVENT_LIMIT} messages or 128 MiB; one of them may be in a loop"
                );
                self.blame(Client, wire::LIMIT.fail(message));
            }
        }
    }

    fn blame(&mut self, side: Sender, finding: Finding) {
        if !self.is_out_of_step {
            self.seen.faults.push((side, finding));
        }
    }

    fn garbage(&mut self, from: Sender, problem: &str, sample: &str) {
        self.seen.client_spoke |= from == Client;
        let start = excerpt(sample.trim(), 60);
        let cause = match start.as_str() {
            _ if start.to_lowercase().starts_with("content-length") => {
                "; MCP has no `Content-Length` header, only one message a line"
            }
            _ if start.starts_with('\u{feff}') => "; it starts with a byte order mark",
            "{" => "; a message must not be spread over lines",
            _ => "",
        };
        let output = if self.is_http {
            "sent the client"
        } else {
            "wrote to stdout"
        };
        let place = either(from, "sent the server", output);
        let message = format!("the {from} {place} {problem}: {start:?}{cause}");
        let check = either(from, client::FRAMING, wire::FRAMING);
        self.blame(from, check.fail(message).detail(sample));
        self.is_out_of_step = true;
    }

    fn text(&mut self, from: Sender, text: &str) {
        self.unfinished.retain(|(writer, _)| *writer != from);
        let (arrow, line) = (either(from, "→", "←"), excerpt(text.trim_end(), LINE_WIDTH));
        self.seen.transcript.push(format!("{arrow} {line}"));
        match framing::parse(text.as_bytes()) {
            Ok(Value::Array(batch)) if self.revision() == Revision::V2025_03_26 => {
                batch.into_iter().for_each(|it| self.message(from, it));
            }
            Ok(message) => self.message(from, message),
            Err(_) if line.is_empty() => self.garbage(from, "an empty line", ""),
            Err(garbage) => self.garbage(from, &garbage.to_string(), &line),
        }
    }

    /// For a message that names none itself.
    fn revision(&self) -> Revision {
        match self.handshake {
            Handshake::Asked(revision) | Handshake::Answered(revision) => revision,
            Handshake::None => self.seen.protocol.unwrap_or(Revision::NEWEST_LEGACY),
        }
    }

    fn message(&mut self, from: Sender, message: Value) {
        match from {
            Client => self.seen.client_spoke = true,
            Server => self.last_reply = None,
        }
        let Some(method) = message["method"].as_str() else {
            let problem = match message.get("result").or(message.get("error")) {
                Some(_) => return self.reply(from, message),
                None if message.is_array() => "a batch, which only 2025-03-26 has",
                None => "JSON with no `method`, `result` or `error`",
            };
            return self.garbage(from, problem, &shown(&message));
        };
        let id = message.get("id").map(Value::to_string);
        let revision = match (from, &id) {
            (Client, Some(_)) => self.request_revision(method, &message),
            _ => self.revision(),
        };
        let flaws = check_call(revision, from, &message);
        self.validate(from, &format!("`{method}`"), &message, &flaws);
        match (from, id) {
            (Client, Some(id)) => self.open_call(id, method, &message["params"], revision),
            (Client, None) if method != INITIALIZED => {}
            (Client, None) if self.handshake != Handshake::None => self.after_initialize(method),
            (Client, None) if flaws.is_empty() => {
                let text =
                    format!("the client sent `{method}` with no successful `initialize` before it");
                self.blame(Client, client::ORDER.fail(text));
            }
            (Client, None) => {}
            (Server, Some(id)) => {
                let waiting = (method.to_owned(), self.seen.answers.len());
                self.server_waits.insert(id, waiting);
                self.seen.answers.push(None);
            }
            (Server, None) => self.notified_after = self.seen.calls.len(),
        }
    }

    fn validate(&mut self, from: Sender, what: &str, message: &Value, flaws: &[Flaw]) {
        if let Some((first, others)) = flaws.split_first() {
            let check = either(from, client::MESSAGE, wire::MESSAGE);
            let finding = check.fail(format!("the {from}'s {what} is invalid: {first}"));
            let details = others.iter().map(Flaw::to_string).chain([shown(message)]);
            self.blame(from, details.fold(finding, Finding::detail));
        }
    }

    /// The revision that a request of the client's is in, which its place in the handshake decides.
    fn request_revision(&mut self, method: &str, message: &Value) -> Revision {
        let (params, key) = (&message["params"], meta::PROTOCOL_VERSION);
        let version = &params["_meta"][key];
        if method == "initialize" {
            if self.handshake != Handshake::None {
                let text = "the client sent `initialize` twice on one connection";
                self.blame(Client, client::ORDER.fail(text));
            }
            let asked = Revision::of_handshake(params).unwrap_or(Revision::NEWEST_LEGACY);
            self.handshake = Handshake::Asked(asked);
        } else if *version == Revision::MODERN.as_str() || method == "server/discover" {
            return Revision::MODERN;
        } else if self.handshake != Handshake::None {
            self.after_initialize(method);
        } else if !version.is_null() || self.revision().era() == Era::Modern {
            return Revision::MODERN;
        } else if method != "ping" {
            let text = format!(
                "the client sent `{method}` with neither a successful `initialize` before it nor `{key}` in `params._meta`"
            );
            self.blame(Client, client::ORDER.fail(text).detail(shown(message)));
        }
        self.revision()
    }

    fn after_initialize(&mut self, method: &str) {
        if method == "ping" {
            return;
        }
        self.seen.accepted_handshake = true;
        if matches!(self.handshake, Handshake::Asked(_)) {
            let text = "the client went on without waiting for the reply to `initialize`";
            self.blame(Client, client::ORDER.warn(text));
        }
        self.confirmed |= method == INITIALIZED;
        if !self.confirmed {
            self.premature.get_or_insert_with(|| method.to_owned());
        }
    }

    fn open_call(&mut self, id: String, method: &str, params: &Value, revision: Revision) {
        let was_used = revision.era() == Era::Legacy && !self.session_ids.insert(id.clone());
        if let Some(other) = self.client_waits.insert(id.clone(), self.seen.calls.len()) {
            let other = &self.seen.calls[other].method;
            let text = format!(
                "the client gave `{method}` the id {id}, which its unanswered `{other}` already has"
            );
            self.blame(Client, client::ID.fail(text));
            self.is_out_of_step = true;
        } else if was_used {
            let text = format!(
                "the client used the id {id} twice in one session, which {revision} forbids"
            );
            self.blame(Client, client::ID.warn(text));
        }
        self.seen.calls.push(Call {
            id,
            method: method.to_owned(),
            params: params.clone(),
            revision,
            asked_at: self.now,
            reply: None,
            reply_was_lost: false,
            left_on_a_notification: false,
        });
    }

    fn reply(&mut self, from: Sender, message: Value) {
        let id = message["id"].to_string();
        let (method, revision, index) = if from == Client
            && let Some((method, index)) = self.server_waits.remove(&id)
        {
            self.seen.answers[index] = Some(message.clone());
            (method, self.revision(), None)
        } else if from == Server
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
        self.validate(from, &format!("reply to `{method}`"), &message, &flaws);
        if let Some(index) = index {
            self.seen.calls[index].reply = Some(message);
            self.last_reply = Some(index);
        }
    }

    fn unawaited(&mut self, from: Sender, message: &Value) {
        let mut faults = self.seen.faults.iter();
        let client_failed = faults.any(|(side, it)| *side == Client && it.status == Status::Fail);
        let what = match &message["id"] {
            // That is how a message that made no sense is refused.
            Value::Null if from == Server && client_failed => return,
            Value::Null => "no id; it may be answering a notification, which gets no reply",
            id => &format!(
                "the id {id}, which no request awaits; an id keeps its JSON type and is answered once"
            ),
        };
        let check = either(from, client::ID, wire::ID);
        let finding = check.fail(format!("the {from} sent a reply with {what}"));
        self.blame(from, finding.detail(shown(message)));
    }
}
