//! Verdicts on journals that are written by hand, so that no process is needed.

mod chat;
mod messages_api;
mod pair;
mod reader;
mod scenario;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use serde_json::{Value, json};

use super::conversation::Conversation;
use super::record::RunRecord;
use crate::mcp::definitions::Sender::{self, Client, Server};
use crate::mcp::meta;
use crate::mock::journal::Event;
use crate::outcome::Finding;

const MODERN: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";
const DISCOVER: &str = "server/discover";
const INITIALIZED: &str = "notifications/initialized";
const LIST: &str = "tools/list";

/// A journal in the making. Requests get new ids, and a reply answers the latest.
#[derive(Default)]
struct Talk {
    entries: Vec<(Duration, Event)>,
    millis: u64,
    id: u64,
}

fn talk() -> Talk {
    Talk::default()
}

impl Talk {
    fn event(mut self, event: Event) -> Self {
        self.entries
            .push((Duration::from_millis(self.millis), event));
        self
    }

    fn at(self, millis: u64) -> Self {
        Self { millis, ..self }
    }

    fn next_id(self, id: u64) -> Self {
        Self { id: id - 1, ..self }
    }

    fn line(self, from: Sender, text: impl ToString) -> Self {
        let text = text.to_string();
        self.event(Event::Text(from, text))
    }

    fn says(self, from: Sender, mut message: Value) -> Self {
        message["jsonrpc"] = "2.0".into();
        self.line(from, message)
    }

    fn ask_with(mut self, method: &str, params: Value) -> Self {
        self.id += 1;
        let request = json!({"id": self.id, "method": method, "params": params});
        self.says(Client, request)
    }

    fn ask(self, method: &str) -> Self {
        self.ask_with(method, json!({}))
    }

    fn ask_in(self, version: &str, method: &str) -> Self {
        let meta = json!({meta::PROTOCOL_VERSION: version, meta::CLIENT_CAPABILITIES: {}});
        self.ask_with(method, json!({"_meta": meta}))
    }

    fn notify(self, method: &str) -> Self {
        self.says(Client, json!({"method": method}))
    }

    fn result(self, result: Value) -> Self {
        let reply = json!({"id": self.id, "result": result});
        self.says(Server, reply)
    }

    fn modern_result(self, mut result: Value) -> Self {
        result["resultType"] = "complete".into();
        result["ttlMs"] = 0.into();
        result["cacheScope"] = "public".into();
        self.result(result)
    }

    fn error(self, code: i64) -> Self {
        let data = json!({"supported": [MODERN], "requested": "x"});
        let reply =
            json!({"id": self.id, "error": {"code": code, "message": "no\nmore", "data": data}});
        self.says(Server, reply)
    }

    fn initialize(self, version: &str) -> Self {
        let info = json!({"name": "c", "version": "1"});
        let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": info});
        self.ask_with("initialize", params)
    }

    fn agree_with(self, version: &str, capabilities: Value) -> Self {
        let info = json!({"name": "s", "version": "1"});
        self.result(
            json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": info}),
        )
    }

    fn agree(self, version: &str) -> Self {
        self.agree_with(version, json!({"tools": {}}))
    }

    fn open(self) -> Self {
        self.initialize(LEGACY).agree(LEGACY).notify(INITIALIZED)
    }

    fn discover(self, offered: &str) -> Self {
        let result = json!({"supportedVersions": [offered], "capabilities": {"tools": {}}});
        self.ask_in(MODERN, DISCOVER).modern_result(result)
    }

    fn list(self) -> Self {
        self.ask(LIST).result(json!({"tools": []}))
    }

    fn server_notifies(self) -> Self {
        self.says(
            Server,
            json!({"method": "notifications/tools/list_changed"}),
        )
    }

    fn close(self) -> Self {
        self.event(Event::ClientClosed)
    }

    fn read(self) -> Conversation {
        super::reader::read(self.entries)
    }

    fn exits(self, code: i32) -> RunRecord {
        run([self], Some(code))
    }

    fn hangs(self) -> RunRecord {
        run([self], None)
    }
}

fn run(talks: impl IntoIterator<Item = Talk>, code: Option<i32>) -> RunRecord {
    RunRecord {
        status: code.map(|code| ExitStatus::from_raw(code << 8)),
        timeout: Duration::from_secs(9),
        stdout: String::new(),
        stderr: String::new(),
        left_its_server: false,
        conversations: talks.into_iter().map(Talk::read).collect(),
    }
}

/// One finding for each pattern, as `status id subject: message` with its detail below.
/// In a pattern, `…` stands for any text.
#[track_caller]
fn assert_found(findings: &[Finding], patterns: &[&str]) {
    let line = |it: &Finding| {
        let Finding {
            id,
            subject,
            message,
            detail,
            ..
        } = it;
        format!("{} {id} {subject}: {message}\n{detail}", it.status.as_str())
    };
    let lines: Vec<_> = findings.iter().map(line).collect();
    assert_eq!(lines.len(), patterns.len(), "{lines:#?}");
    for (line, pattern) in lines.iter().zip(patterns) {
        let mut rest = line.as_str();
        for piece in pattern.split('…') {
            let found = rest.split_once(piece);
            rest = found
                .unwrap_or_else(|| panic!("no {pattern:?} in {lines:#?}"))
                .1;
        }
    }
}
