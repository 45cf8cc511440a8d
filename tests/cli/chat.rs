//! The chat loop against a stand-in model, with one step broken at a time.

use serde_json::json;

use crate::support::{Project, Run, repo};

const BOTH: &str = "['get_note', 'list_tags']";

fn chat(client: &str, expect_calls: &str) -> Run {
    let fixtures = json!(repo("helpers/upstream/anthropic"));
    // Failing without a key spares each case the scenarios, which are tested elsewhere.
    let script = r#"test -n "$MODEL_KEY" && exec python3 -B "$0" "$@""#;
    let run = json!([
        "sh",
        "-c",
        script,
        repo("tests/subjects/faulty_chats.py"),
        client,
        "{server}"
    ]);
    let config = format!(
        "[upstream.model]
        url = 'https://model.test'
        env = 'MODEL_URL'
        fixtures = {fixtures}
        [[client]]
        name = 'c'
        run = {run}
        [client.chat]
        upstream = 'model'
        stdin = 'What of tides?'
        env.MODEL_KEY = 'dummy'
        expect_calls = {expect_calls}"
    );
    Project::new()
        .write("smoke.toml", config)
        .smoke(&["--deep"])
}

#[test]
fn a_whole_loop_is_proved_in_both_eras() {
    for client in ["healthy", "legacy"] {
        let target = chat(client, BOTH).target("c");
        let checks = target["checks"].as_array().unwrap().iter();
        let checks = checks.filter(|check| check["status"] == "pass");
        let proved: Vec<_> = checks
            .filter(|check| check["subject"] == "chat")
            .map(|check| &check["id"])
            .collect();
        assert_eq!(
            proved,
            [
                "chat.offer",
                "chat.call",
                "chat.result",
                "chat.call",
                "chat.result"
            ]
        );
    }
}

#[test]
fn a_fault_before_the_call_is_named() {
    for (client, cause) in [
        (
            "never-asks",
            "chat.offer chat: the client never asked the model at `MODEL_URL`",
        ),
        ("wrong-path", "upstream.fixture chat: .*POST /messages"),
        (
            "offers-one-tool",
            "chat.offer chat: the client did not offer `list_tags`",
        ),
        (
            "drops-schemas",
            "chat.offer chat: .*input_schema.properties.topic.type",
        ),
        (
            "first-use-only",
            "chat.call chat: the client never called `list_tags`",
        ),
        (
            "own-arguments",
            r#"chat.call chat: .*"x".*the model gave.*"tides""#,
        ),
    ] {
        chat(client, BOTH).assert_finds(&format!("^fail {cause}"));
    }
    chat("healthy", "['get_weather']")
        .assert_finds("^fail upstream.fixture chat: `expect_calls` has `get_weather`");
}

#[test]
fn a_fault_after_the_call_is_named() {
    for (client, cause) in [
        ("raw-results", "chat.result chat: .*`list_tags` as raw JSON"),
        (
            "loses-results",
            "chat.result chat: .*does not hold the result",
        ),
        (
            "wrong-id",
            "chat.result chat: .*`tool_use_id` toolu_synthetic_01",
        ),
        ("marks-errors", "chat.result chat: .*is_error"),
        (
            "forgets-the-models-turn",
            "chat.result chat: .*after the model's turn",
        ),
        (
            "sends-nothing-back",
            "chat.result chat: the client never sent",
        ),
        ("fails-at-the-end", "client.exit chat: .*status 3"),
    ] {
        chat(client, BOTH).assert_finds(&format!("^fail {cause}"));
    }
}
