//! `mock` by itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{BINARY, Background, mcp_smoke, run};

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn modern(id: u32, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    request(id, method, params)
}

fn hello(version: &str) -> Value {
    let client = json!({"name": "test", "version": "1"});
    request(
        0,
        "initialize",
        json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client}),
    )
}

/// The exit status, and what was written.
fn on_stdio(flags: &[&str], messages: &[Value]) -> (i32, Vec<Value>) {
    let mut command = mcp_smoke(&[&["mock"], flags].concat());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut mock = command.spawn().unwrap();
    let lines: String = messages
        .iter()
        .map(|message| format!("{message}\n"))
        .collect();
    mock.stdin
        .take()
        .unwrap()
        .write_all(lines.as_bytes())
        .unwrap();
    let output = mock.wait_with_output().unwrap();
    let written = output
        .stdout
        .lines()
        .map(|line| serde_json::from_str(&line.unwrap()).unwrap());
    (output.status.code().unwrap(), written.collect())
}

#[test]
fn it_fails_unless_its_tools_were_listed() {
    assert_eq!(on_stdio(&[], &[hello("2025-11-25")]).0, 1);
    assert_eq!(on_stdio(&[], &[modern(1, "tools/list", json!({}))]).0, 0);
}

#[test]
fn the_array_root_is_wrapped_for_legacy_clients_only() {
    let call = json!({"name": "list_tags", "arguments": {"prefix": "coast"}});
    let messages = [
        modern(1, "tools/call", call.clone()),
        hello("2025-06-18"),
        request(2, "tools/call", call),
    ];
    let (_, replies) = on_stdio(&[], &messages);
    let tags = &replies[0]["result"]["structuredContent"];
    assert_eq!(tags[0]["tag"], "coast-guide");
    assert_eq!(
        replies[2]["result"]["structuredContent"],
        json!({"result": tags})
    );
}

#[test]
fn the_one_revision_with_batches_has_them_answered() {
    let batch = json!([
        request(1, "ping", json!({})),
        request(2, "tools/list", json!({}))
    ]);
    assert_eq!(
        on_stdio(&[], &[hello("2025-03-26"), batch.clone()]).1[1][1]["id"],
        2
    );
    assert_eq!(
        on_stdio(&[], &[hello("2025-06-18"), batch]).1[1]["error"]["code"],
        -32600
    );
}

#[test]
fn changes_are_pushed_to_a_subscription() {
    let listen = modern(
        5,
        "subscriptions/listen",
        json!({"notifications": {"toolsListChanged": true}}),
    );
    let (_, pushed) = on_stdio(&["--scenario", "notifications"], &[listen]);
    let methods: Vec<_> = pushed.iter().map(|message| &message["method"]).collect();
    assert_eq!(
        methods,
        [
            "notifications/subscriptions/acknowledged",
            "notifications/tools/list_changed"
        ]
    );
    assert_eq!(
        pushed[1]["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        5
    );
}

struct Listening {
    _process: Background,
    url: String,
}

impl Listening {
    fn start(flags: &[&str]) -> Self {
        let (_process, url) = Background::announced(&mut mcp_smoke(&[&["mock"], flags].concat()));
        Self { _process, url }
    }

    fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    fn send(&self, method: &str, header: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        let fixed = format!(
            "host: localhost\r\nconnection: close\r\ncontent-length: {}",
            body.len()
        );
        write!(
            stream,
            "{method} /mcp HTTP/1.1\r\n{fixed}\r\n{header}\r\n\r\n{body}"
        )
        .unwrap();
        stream
    }

    fn ask(&self, method: &str, header: &str, body: &Value) -> String {
        let mut response = String::new();
        self.send(method, header, &body.to_string())
            .read_to_string(&mut response)
            .unwrap();
        response
    }
}

#[test]
fn it_listens_on_loopback_and_refuses_foreign_pages() {
    let mock = Listening::start(&["--http", "0"]);
    assert!(mock.url.starts_with("http://127.0.0.1:"), "{}", mock.url);
    for (origin, status) in [
        ("http://localhost:3000", "200"),
        ("https://pages.test", "403"),
        ("null", "403"),
    ] {
        let response = mock.ask("POST", &format!("origin: {origin}"), &hello("2025-11-25"));
        assert_eq!(&response[9..12], status, "{response}");
    }
    let taken = run(&mut mcp_smoke(&["mock", "--http", mock.address()]));
    assert_eq!(taken.code, 2);
    assert!(taken.stderr.contains("cannot listen on"), "{taken:?}");
}

#[test]
fn a_session_has_a_stream_until_it_is_ended() {
    let mock = Listening::start(&["--http", "--scenario", "notifications"]);
    let opening = mock.ask("POST", "accept: */*", &hello("2025-11-25"));
    let session = opening
        .lines()
        .find(|line| line.starts_with("mcp-session-id"))
        .unwrap();
    let mut stream = BufReader::new(mock.send("GET", session, ""))
        .lines()
        .map(Result::unwrap);
    assert!(stream.any(|line| line.contains("notifications/tools/list_changed")));
    assert!(
        mock.ask("DELETE", session, &Value::Null)
            .starts_with("HTTP/1.1 200")
    );
    assert!(stream.all(|line| !line.starts_with("data:")));
    let late = mock.ask("POST", session, &request(1, "tools/list", json!({})));
    assert!(late.starts_with("HTTP/1.1 404"), "{late}");
}

#[test]
fn the_server_checks_find_nothing_wrong_with_it() {
    let mock = Listening::start(&["--http"]);
    // With a journal, a process that is not asked for its tools still exits 0.
    let on_stdio = ["--", BINARY, "mock", "--journal", "{tmp}"];
    for subject in [&["--url", &mock.url][..], &on_stdio] {
        let checked = run(&mut mcp_smoke(
            &[&["check", "--deep", "--json", "-"], subject].concat(),
        ));
        checked.assert_clean().assert_verified(2);
    }
}
