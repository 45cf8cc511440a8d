use serde_json::{Value, json};

use super::shape::{JUL_2026, JUN_2025, MAR_2025, NOV_2025};
use super::*;

fn reply(revision: Revision, method: &str, result: Value) -> Vec<String> {
    let message = json!({"jsonrpc": "2.0", "id": 1, "result": result});
    let flaws = check_reply(revision, method, &message);
    flaws.iter().map(Flaw::to_string).collect()
}

fn call(revision: Revision, sender: Sender, mut message: Value) -> Vec<String> {
    message["jsonrpc"] = json!("2.0");
    let flaws = check_call(revision, sender, &message);
    flaws.iter().map(Flaw::to_string).collect()
}

#[track_caller]
fn assert_one(flaws: &[String], start: &str) {
    assert!(
        matches!(flaws, [only] if only.starts_with(start)),
        "{flaws:#?}"
    );
}

#[test]
fn a_flaw_names_its_path_its_tool_and_its_usual_cause() {
    let tools = json!({"tools": [{"name": "a", "inputSchema": {"type": "object"}, "title": null}]});
    assert_eq!(
        reply(NOV_2025, "tools/list", tools.clone()),
        [
            "result.tools[0].title: expected a string, got null (in `a`); leave an unset field out rather than sending null"
        ]
    );
    assert!(reply(MAR_2025, "tools/list", tools).is_empty());
}

#[test]
fn only_the_modern_era_has_array_roots_and_result_types() {
    let mut result = json!({"content": [], "structuredContent": []});
    assert_one(
        &reply(JUN_2025, "tools/call", result.clone()),
        "result.structuredContent: expected an object",
    );
    assert_one(
        &reply(JUL_2026, "tools/call", result.clone()),
        "result.resultType: missing",
    );
    result["resultType"] = json!("complete");
    assert!(reply(JUL_2026, "tools/call", result).is_empty());
}

#[test]
fn input_may_be_required_by_some_methods_only() {
    let asking = json!({"resultType": "input_required", "requestState": "s"});
    assert!(reply(JUL_2026, "tools/call", asking.clone()).is_empty());
    assert_one(
        &reply(JUL_2026, "tools/list", asking),
        "result.resultType: `tools/list` may not",
    );
    let empty = json!({"resultType": "input_required"});
    assert_one(
        &reply(JUL_2026, "tools/call", empty),
        "result: an `input_required`",
    );
}

#[test]
fn the_alternative_that_was_meant_is_the_one_reported() {
    let read = |blob| json!({"contents": [{"uri": "a:b", "blob": blob}]});
    assert!(reply(NOV_2025, "resources/read", read("aGk=\n")).is_empty());
    let prefixed = reply(
        NOV_2025,
        "resources/read",
        read("data:image/png;base64,aGk="),
    );
    assert_one(
        &prefixed,
        "result.contents[0].blob: expected standard base64",
    );
}

#[test]
fn a_reply_has_a_result_or_an_error() {
    let flaws = |message| check_reply(NOV_2025, "ping", &message);
    assert!(flaws(json!({"jsonrpc": "2.0", "error": {"code": 1, "message": ""}})).is_empty());
    assert!(
        flaws(json!({"jsonrpc": "2.0", "result": {}, "error": null}))[0]
            .message
            .contains("both")
    );
    assert!(
        flaws(json!({"jsonrpc": "2.0"}))[0]
            .message
            .contains("neither")
    );
    assert_eq!(flaws(json!({"result": {}}))[0].path, "jsonrpc");
    assert_eq!(
        flaws(json!([]))[0].to_string(),
        "expected an object, got an array"
    );
}

#[test]
fn a_method_belongs_to_a_sender_and_to_revisions() {
    let ping = json!({"id": 1, "method": "ping"});
    assert!(call(NOV_2025, Sender::Server, ping.clone()).is_empty());
    assert_one(
        &call(JUL_2026, Sender::Server, ping),
        "method: `ping` does not exist in 2026-07-28",
    );
    let list = json!({"id": 1, "method": "tools/list"});
    assert_one(
        &call(NOV_2025, Sender::Server, list.clone()),
        "method: a server may not",
    );
    assert_one(&call(JUL_2026, Sender::Client, list), "params: missing");
    assert!(
        call(
            JUL_2026,
            Sender::Client,
            json!({"id": 1, "method": "acme/frob"})
        )
        .is_empty()
    );
    assert_one(
        &call(
            JUL_2026,
            Sender::Client,
            json!({"id": null, "method": "acme/frob"}),
        ),
        "id:",
    );
}

#[test]
fn requests_have_ids_and_notifications_have_none() {
    assert_one(
        &call(NOV_2025, Sender::Client, json!({"method": "tools/list"})),
        "id: missing",
    );
    let confirmed = json!({"id": 2, "method": "notifications/initialized"});
    assert_one(
        &call(NOV_2025, Sender::Client, confirmed),
        "id: `notifications/initialized` is a notification",
    );
}

#[test]
fn flaws_are_limited() {
    assert_eq!(
        reply(NOV_2025, "tools/list", json!({"tools": vec![1; 500]})).len(),
        20
    );
}
