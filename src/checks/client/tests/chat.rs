use super::super::chat::{expectations, judge};
use super::super::model::ToolUse;
use super::*;
use crate::config::{Chat, Upstream};
use crate::mock::notes::marker;
use crate::upstream::{Exchange, Mode, Outcome};

fn config(expect_calls: &[&str]) -> Chat {
    Chat {
        stdin: String::new(),
        env: Default::default(),
        upstream: Upstream {
            name: "model".into(),
            url: "https://model.test".parse().unwrap(),
            env: Some("MODEL_URL".into()),
            fixtures: None,
            openapi: None,
            health: "/".into(),
        },
        expect_calls: expect_calls.iter().map(ToString::to_string).collect(),
    }
}

fn uses(names: &[&str]) -> Vec<ToolUse> {
    let asked = |name: &&str| ToolUse {
        id: "use-1".into(),
        name: name.to_string(),
        input: json!({"topic": "tides", "prefix": "c"}),
    };
    names.iter().map(asked).collect()
}

fn takes() -> Value {
    json!({"type": "object", "properties": {"topic": {"type": "string"}}, "required": ["topic"]})
}

fn listed() -> Talk {
    let tools = json!({"tools": [{"name": "get_note", "inputSchema": takes()}]});
    talk().open().ask(LIST).result(tools)
}

fn called(name: &str, topic: &str) -> Talk {
    let arguments = json!({"topic": topic, "prefix": "c"});
    listed().ask_with("tools/call", json!({"name": name, "arguments": arguments}))
}

/// The last request of a sound loop.
fn request() -> Value {
    let result = json!({"type": "tool_result", "tool_use_id": "use-1", "content": marker("get_note", "tides")});
    json!({
        "tools": [{"name": "mock__get_note", "input_schema": takes()}],
        "messages": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "use-1"}]},
            {"role": "user", "content": "Here it comes."},
            {"role": "user", "content": [result]},
        ],
    })
}

fn exchange(body: &Value, outcome: Outcome) -> Exchange {
    Exchange {
        upstream: "model".into(),
        mode: Mode::StandIn,
        request: "POST /v1/messages".into(),
        body: body.to_string().into(),
        outcome,
        matching: Default::default(),
    }
}

fn verdicts(run: RunRecord, request: &Value) -> Vec<Finding> {
    let chat = config(&[]);
    let expected = expectations(&chat, uses(&["get_note"])).unwrap();
    judge(
        &run,
        &chat,
        &expected,
        &[exchange(request, Outcome::Answered(200))],
    )
}

fn changed(pointer: &str, value: Value) -> Vec<Finding> {
    let mut request = request();
    *request.pointer_mut(pointer).unwrap() = value;
    verdicts(called("get_note", "tides").exits(0), &request)
}

#[test]
fn the_fixtures_must_ask_for_what_is_expected() {
    let count = |wanted, asked| expectations(&config(wanted), uses(asked)).map(|it| it.len());
    assert_eq!(count(&[], &["get_note", "other", "list_tags"]), Ok(2));
    assert_eq!(count(&["list_tags"], &["get_note", "list_tags"]), Ok(1));
    assert!(
        count(&["list_tags"], &["get_note"])
            .unwrap_err()
            .message
            .contains("`list_tags`, but")
    );
}

#[test]
fn a_sound_loop_passes_each_step_and_must_still_exit_0() {
    let steps = ["pass chat.offer", "pass chat.call", "pass chat.result"];
    let after = |code| verdicts(called("get_note", "tides").exits(code), &request());
    assert_found(&after(0), &steps);
    assert!(after(0).iter().all(|it| it.detail.is_empty()));
    assert_found(&after(1), &[&["fail client.exit"], &steps[..]].concat());
    let blocks = json!([{"type": "text", "text": marker("get_note", "tides")}]);
    assert_found(&changed("/messages/2/content/0/content", blocks), &steps);
}

#[test]
fn a_chat_that_never_began_says_why() {
    for request in [request(), json!({})] {
        assert_found(
            &verdicts(talk().open().exits(0), &request),
            &["fail client.tools-list"],
        );
    }
    assert_found(
        &verdicts(talk().list().exits(0), &request()),
        &["fail client.order"],
    );
    assert_found(
        &verdicts(listed().exits(1), &json!({})),
        &["fail chat.offer …`MODEL_URL`…\nthe client exited with status 1"],
    );
    let (mut chat, run) = (config(&[]), listed().exits(1));
    let unmatched = [exchange(&request(), Outcome::NoFixture)];
    assert_found(
        &judge(&run, &chat, &[], &unmatched),
        &["fail upstream.fixture …POST"],
    );
    chat.upstream.env = None;
    assert_found(&judge(&run, &chat, &[], &[]), &["skip upstream.intercept"]);
}

#[test]
fn tools_are_offered_with_their_schemas() {
    for (pointer, cause) in [
        ("/name", "did not offer `get_note`"),
        ("/input_schema/type", "`input_schema.type`"),
        (
            "/input_schema/properties",
            "`input_schema.properties.topic.type`",
        ),
        ("/input_schema/required", "`input_schema.required`"),
    ] {
        let found = changed(&format!("/tools/0{pointer}"), "x".into());
        assert_found(
            &found,
            &[&format!("fail chat.offer …{cause}"), "pass", "pass"],
        );
    }
}

#[test]
fn the_call_is_the_one_that_the_model_asked_for() {
    for (name, topic, cause) in [
        ("get_note", "x", "the model gave"),
        ("list_tags", "tides", "never called"),
    ] {
        let found = verdicts(called(name, topic).exits(0), &request());
        assert_found(&found, &["pass", &format!("fail chat.call …{cause}")]);
    }
}

#[test]
fn the_result_goes_back_in_its_place() {
    let marker = marker("get_note", "tides");
    let marked =
        json!({"type": "tool_result", "tool_use_id": "use-1", "content": marker, "is_error": true});
    for (pointer, value, cause) in [
        ("/2/content", json!([]), "never sent"),
        ("/2/content/0/type", json!("text"), "not as a `tool_result`"),
        (
            "/2/content/0/tool_use_id",
            json!("x"),
            "not as a `tool_result`",
        ),
        ("/2/content/0/content", json!("x"), "does not hold"),
        ("/2/content/0/content", json!({"note": marker}), "raw JSON"),
        ("/2/content/0/content", json!([marker]), "raw JSON"),
        ("/2/content/0", marked, "`is_error`"),
        ("/2/role", json!("assistant"), "not in a user turn"),
        ("/1/role", json!("system"), "not in a user turn"),
        ("/0/content/0/id", json!("x"), "not in a user turn"),
        ("/0/content/0/type", json!("text"), "not in a user turn"),
    ] {
        let found = changed(&format!("/messages{pointer}"), value);
        assert_found(
            &found,
            &["pass", "pass", &format!("fail chat.result …{cause}")],
        );
    }
}
