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

fn chat_problems(client: &str) -> Vec<String> {
    let problems = chat(client, BOTH).problems().into_iter();
    problems
        .filter(|it| it.split(' ').nth(2).unwrap().starts_with("chat"))
        .collect()
}

#[track_caller]
fn chat_finds(problems: &[String], pattern: &str) {
    let pattern = regex::Regex::new(pattern).unwrap();
    assert!(
        problems.iter().any(|it| pattern.is_match(it)),
        "{problems:#?}"
    );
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
fn the_stand_in_refuses_what_the_api_does() {
    for (client, cause) in [
        ("no-max-tokens", "`max_tokens` is required"),
        (
            "adds-empty-text",
            "`messages.1.content.0` is an empty text block",
        ),
        (
            "text-before-results",
            "toolu_synthetic_01.* has no `tool_result` at the start",
        ),
    ] {
        let found = chat_problems(client);
        assert_eq!(found.len(), 1, "{found:#?}");
        chat_finds(
            &found,
            &format!("^fail chat.request chat: .*{cause}.*\n(?s:.*)HTTP Error 400"),
        );
    }
}

#[test]
fn a_chat_meets_the_scenarios_that_need_a_call() {
    assert_eq!(chat_problems("healthy"), [""; 0]);
    for (client, cause) in [
        (
            "wants-structured-content",
            "^fail client.tool-error chat, error-result: .*KeyError",
        ),
        (
            "hides-errors",
            "^warn chat.result chat, error-result: .*not the text",
        ),
    ] {
        chat_finds(&chat_problems(client), cause);
    }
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
