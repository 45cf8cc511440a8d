//! One channel of a journal into the calls that were made and the rules that either side broke.

mod replies;
mod requests;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::conversation::{Conversation, ServerEnd};
use crate::json::shortened;
use crate::mcp::Revision;
use crate::mcp::definitions::{Flaw, Sender, check_call};
use crate::mcp::framing::{self, Garbage};
use crate::mock::journal::{EVENT_LIMIT, Entry, Event};
use crate::outcome::Finding;
use crate::outcome::catalogue::{Check, client, wire};
use crate::text::excerpt;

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
    now: u64,
    handshake: Handshake,
    confirmed: bool,
    /// The first request that came between `initialize` and `notifications/initialized`.
    premature: Option<String>,
    /// By the JSON text of their ids: positions in `calls`, and the server's methods.
    client_waits: HashMap<String, usize>,
    server_waits: HashMap<String, String>,
    session_ids: HashSet<String>,
    last_reply: Option<usize>,
    /// How many calls had been made when the server last sent a notification.
    notified_after: usize,
    unfinished: Vec<(Sender, String)>,
    /// After garbage, whatever else is wrong is its consequence.
    is_out_of_step: bool,
}

pub fn read(entries: Vec<Entry>) -> Conversation {
    let mut reader = Reader::default();
    for entry in entries {
        reader.now = entry.millis;
        reader.event(entry.event);
    }
    reader.finish()
}

/// The client's own check, or the one that servers are held to everywhere.
fn either(from: Sender, for_client: Check, for_server: Check) -> Check {
    match from {
        Sender::Client => for_client,
        Sender::Server => for_server,
    }
}

fn shown(message: &Value) -> String {
    shortened(message, 2 * LINE_WIDTH)
}

impl Reader {
    fn event(&mut self, event: Event) {
        match event {
            Event::Text { from, text } => self.text(from, &text),
            Event::Unreadable {
                from,
                problem,
                sample,
            } => self.garbage(from, &problem, &sample),
            Event::Unfinished { from, sample } => self.unfinished.push((from, sample)),
            Event::Undelivered => {
                if let Some(index) = self.last_reply.take() {
                    self.seen.calls[index].reply_was_lost = true;
                }
            }
            Event::ClientClosed => {
                self.seen.closed_at = Some(self.now);
                for call in &mut self.seen.calls[..self.notified_after] {
                    call.left_on_a_notification = call.reply.is_none();
                }
                self.seen
                    .transcript
                    .push("the client closed the server's stdin".to_owned());
            }
            Event::FloodBegan => self.seen.is_stuck_on_stderr = true,
            Event::FloodEnded => self.seen.is_stuck_on_stderr = false,
            Event::HttpBreach(breach) => {
                self.seen.client_spoke = true;
                self.seen.transcript.push(format!("the client {breach}"));
                self.blame_client(client::HEADERS.fail(format!("the client {breach}")));
            }
            Event::HttpLapse(lapse) => {
                self.blame_client(client::HEADERS.warn(format!("the client {lapse}")))
            }
            Event::HttpStray(request) => self.seen.stray = Some(request),
            Event::ServerStderr(text) => self.seen.server_stderr += &text,
            Event::ServerEnded { how, cleanly } => {
                self.seen.transcript.push(format!("the server {how}"));
                let unasked = self.seen.closed_at.is_none();
                self.seen.server_end = Some(ServerEnd {
                    how,
                    cleanly,
                    unasked,
                });
            }
            Event::Full => {
                let message = format!(
                    "the client and the server exchanged more than the limit of {EVENT_LIMIT} messages or 128 MiB; one of them may be in a loop"
                );
                self.blame_client(wire::LIMIT.fail(message));
            }
        }
    }

    fn finish(mut self) -> Conversation {
        for (from, sample) in std::mem::take(&mut self.unfinished) {
            self.garbage(from, "text with no newline after it", &sample);
        }
        if let Some(method) = self.premature.take() {
            let when = if self.confirmed {
                "before"
            } else {
                "and never sent"
            };
            let message = format!(
                "the client sent `{method}` {when} `notifications/initialized`, which completes the handshake"
            );
            self.blame_client(client::ORDER.fail(message));
        }
        self.seen
    }

    fn blame(&mut self, from: Sender, finding: Finding) {
        if !self.is_out_of_step {
            self.seen.faults.push((from, finding));
        }
    }

    fn blame_client(&mut self, finding: Finding) {
        self.blame(Sender::Client, finding);
    }

    fn garbage(&mut self, from: Sender, problem: &str, sample: &str) {
        self.seen.client_spoke |= from == Sender::Client;
        let start = sample.trim();
        let cause = match start {
            _ if start.to_lowercase().starts_with("content-length") => {
                "; MCP has no `Content-Length` header, only one message a line"
            }
            _ if start.starts_with('\u{feff}') => "; it starts with a byte order mark",
            "{" => "; a message must not be spread over lines",
            _ => "",
        };
        let place = match from {
            Sender::Client => "sent the server",
            Sender::Server => "wrote to stdout",
        };
        let message = format!(
            "the {from} {place} {problem}: {:?}{cause}",
            excerpt(start, 60)
        );
        self.blame(
            from,
            either(from, client::FRAMING, wire::FRAMING)
                .fail(message)
                .detail(sample),
        );
        self.is_out_of_step = true;
    }

    fn text(&mut self, from: Sender, text: &str) {
        self.unfinished.retain(|(writer, _)| *writer != from);
        let arrow = match from {
            Sender::Client => "→",
            Sender::Server => "←",
        };
        let line = excerpt(text.trim_end(), LINE_WIDTH);
        self.seen.transcript.push(format!("{arrow} {line}"));
        match framing::parse(text.as_bytes()) {
            Ok(Value::Array(batch)) if self.revision() == Revision::V2025_03_26 => {
                for message in batch {
                    self.message(from, message);
                }
            }
            Ok(message) => self.message(from, message),
            Err(Garbage::NotJson { .. }) if line.is_empty() => {
                self.garbage(from, "an empty line", "")
            }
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
        self.seen.client_spoke |= from == Sender::Client;
        if from == Sender::Server {
            self.last_reply = None;
        }
        let has = |key| message.get(key).is_some();
        match (message["method"].as_str(), from) {
            (Some(method), Sender::Client) if has("id") => self.client_request(method, &message),
            (Some(method), Sender::Client) => self.client_notification(method, &message),
            (Some(method), Sender::Server) => {
                if let Some(id) = message.get("id") {
                    self.server_waits.insert(id.to_string(), method.to_owned());
                } else {
                    self.notified_after = self.seen.calls.len();
                }
                self.validate(
                    from,
                    &format!("`{method}`"),
                    &message,
                    check_call(self.revision(), from, &message),
                );
            }
            (None, _) if has("result") || has("error") => self.reply(from, message),
            (None, _) if message.is_array() => {
                self.garbage(from, "a batch, which only 2025-03-26 has", &shown(&message))
            }
            (None, _) => self.garbage(
                from,
                "JSON with no `method`, `result` or `error`",
                &shown(&message),
            ),
        }
    }

    fn validate(&mut self, from: Sender, what: &str, message: &Value, flaws: Vec<Flaw>) {
        let Some((first, others)) = flaws.split_first() else {
            return;
        };
        let check = either(from, client::MESSAGE, wire::MESSAGE);
        let finding = check.fail(format!("the {from}'s {what} is invalid: {first}"));
        let finding = others
            .iter()
            .fold(finding, |finding, flaw| finding.detail(flaw.to_string()));
        self.blame(from, finding.detail(shown(message)));
    }
}
