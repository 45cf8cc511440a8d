//! The four example clients, in chats with a scripted model.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::{BINARY, Project, Run, mcp_smoke, outside_ci, repo, run, turn};

const KEY: &str = "synthetic-key-0123456789";

/// Runs `test` on the command of each client, as `smoke` builds it.
fn for_each_client(test: impl Fn(&str, &Project, Command)) {
    let _turn = turn();
    for name in [
        "client-python",
        "client-typescript",
        "client-rust",
        "client-go",
    ] {
        run(mcp_smoke(&["smoke", "--build-only", name]).current_dir(repo(""))).assert_succeeded();
        let builds = repo(".mcp-smoke/builds").read_dir().unwrap().flatten();
        let records = builds.filter(|it| it.file_name().to_string_lossy().starts_with(name));
        let records = records.map(|it| it.path().join("record.json"));
        let newest = records.max_by_key(|it| it.metadata().and_then(|it| it.modified()).ok());
        let record: Value =
            serde_json::from_slice(&std::fs::read(newest.unwrap()).unwrap()).unwrap();
        let made = &record["made"];
        let words = match name {
            "client-python" => json!([
                format!("{}/python", made["path"][0].as_str().unwrap()),
                repo("examples/client-python/client.py")
            ]),
            "client-typescript" => {
                json!(["node", repo("examples/client-typescript/build/index.js")])
            }
            _ => made["programs"][name].clone(),
        };
        let words: Vec<String> = serde_json::from_value(words).unwrap();
        let (project, mut command) = (Project::new(), outside_ci(&words[0]));
        command.args(&words[1..]).current_dir(project.path(""));
        // No request may leave the machine, whatever a test sets.
        command
            .env("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
            .env_remove("ANTHROPIC_API_KEY");
        test(name, &project, command);
    }
}

/// The client's run on `queries`, and the `messages` of each request that it sent to the model.
fn chat(
    project: &Project,
    mut client: Command,
    queries: &str,
    replies: &[(&str, Value)],
) -> (Run, Vec<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    let replies: Vec<_> = replies
        .iter()
        .map(|(reason, content)| {
            json!({
        "id": "msg_synthetic", "type": "message", "role": "assistant", "model": "synthetic",
        "content": content, "stop_reason": reason, "usage": {"input_tokens": 1, "output_tokens": 1},
    }).to_string()
        })
        .collect();
    let (note, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for reply in replies {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head = (&mut stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|it| !it.is_empty());
            let lengths = head.filter_map(|it| {
                it.to_lowercase()
                    .strip_prefix("content-length: ")?
                    .parse::<usize>()
                    .ok()
            });
            let mut body = vec![0; lengths.sum()];
            stream.read_exact(&mut body).unwrap();
            note.send(serde_json::from_slice::<Value>(&body).unwrap()["messages"].take())
                .unwrap();
            let fields = format!(
                "content-type: application/json\r\nconnection: close\r\ncontent-length: {}",
                reply.len()
            );
            write!(
                stream.get_mut(),
                "HTTP/1.1 200 OK\r\n{fields}\r\n\r\n{reply}"
            )
            .unwrap();
        }
    });
    project.write("queries", queries);
    client
        .args(["python3", "-B"])
        .arg(repo("tests/subjects/paired_servers.py"))
        .arg("fails-with-no-text");
    client
        .env("ANTHROPIC_BASE_URL", base)
        .env("ANTHROPIC_API_KEY", KEY)
        .env("NO_PROXY", "127.0.0.1");
    let finished = run(client.stdin(std::fs::File::open(project.path("queries")).unwrap()));
    finished.assert_succeeded();
    (finished, requests.try_iter().collect())
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool_use() -> Value {
    json!({"type": "tool_use", "id": "toolu_synthetic", "name": "get_alerts", "input": {"state": "CA"}})
}

#[test]
fn a_chat_keeps_its_turns_and_never_sends_an_empty_error() {
    for_each_client(|name, project, client| {
        let replies = [
            ("tool_use", json!([tool_use()])),
            ("end_turn", json!([text("None.")])),
            ("end_turn", json!([])),
        ];
        let (_, requests) = chat(project, client, "one\ntwo\n", &replies);
        let error = json!({"type": "tool_result", "tool_use_id": "toolu_synthetic", "content": "(no text)", "is_error": true});
        let turns = json!([
            {"role": "user", "content": "one"},
            {"role": "assistant", "content": [tool_use()]},
            {"role": "user", "content": [error]},
            {"role": "assistant", "content": "None."},
            {"role": "user", "content": "two"},
        ]);
        assert_eq!(requests[2], turns, "{name}");
    });
}

#[test]
fn a_reply_that_stops_early_is_reported_and_its_call_is_not_made() {
    for_each_client(|name, project, client| {
        let replies = [
            ("max_tokens", json!([text("Let me"), tool_use()])),
            ("refusal", json!([])),
            ("end_turn", json!([])),
            ("end_turn", json!([])),
        ];
        let (finished, requests) = chat(project, client, "one\ntwo\nthree\nfour\n", &replies);
        let said = |text| finished.stdout.contains(text);
        assert!(
            said("early: max_tokens") && said("early: refusal") && !said("Calling"),
            "{name}: {finished:?}"
        );
        let turns = json!([
            {"role": "user", "content": "one"},
            {"role": "assistant", "content": "Let me"},
            {"role": "user", "content": "three"},
            {"role": "user", "content": "four"},
        ]);
        assert_eq!(requests[3], turns, "{name}");
    });
}

#[test]
fn the_server_gets_no_secret() {
    for_each_client(|name, project, mut client| {
        project.write(
            ".env",
            format!("ANTHROPIC_API_KEY={KEY}\nFROM_FILE={KEY}\n"),
        );
        client.args(["sh", "-c", r#"env > seen; exec "$0" mock"#, BINARY]);
        run(client
            .env("OTHER_TOKEN", KEY)
            .stdin(std::process::Stdio::null()))
        .assert_succeeded();
        let seen = project.read("seen");
        assert!(seen.contains("PATH=") && !seen.contains(KEY), "{name}");
    });
}

#[test]
fn a_broken_env_file_is_not_quoted() {
    for_each_client(|name, project, mut client| {
        project.write(".env", format!("ANTHROPIC_API_KEY=\"{KEY}\n"));
        let finished = run(client
            .args([BINARY, "mock"])
            .stdin(std::process::Stdio::null()));
        let printed = finished.stdout + &finished.stderr;
        assert!(!printed.contains(KEY), "{name}: {printed}");
        assert!(
            printed.contains("get_note") || printed.contains("reading .env"),
            "{name}: {printed}"
        );
    });
}
