use http::HeaderMap;
use serde_json::{Value, json};

use super::super::messages_api::refusal;

fn sound() -> Value {
    let using = |id| json!({"type": "tool_use", "id": id, "name": "t", "input": {}});
    let result =
        |id, content| json!({"type": "tool_result", "tool_use_id": id, "content": content});
    json!({
        "model": "m",
        "max_tokens": 1,
        "tools": [
            {"name": "t", "input_schema": {"type": "object"}},
            {"name": "u", "input_schema": {"type": "object"}},
            {"type": "web_search_20250305", "name": "web_search"},
        ],
        "messages": [
            {"role": "user", "content": "Hello"},
            {"role": "assistant", "content": [{"type": "thinking"}, using("a")]},
            {"role": "assistant", "content": [using("b")]},
            {"role": "user", "content": [result("b", json!(""))]},
            {"role": "user", "content": [result("a", json!([{"type": "text", "text": "x"}])), {"type": "text", "text": "More"}]},
            {"role": "assistant", "content": ""},
        ],
    })
}

fn reason(path: &str, headers: &[&'static str], request: &Value) -> Option<String> {
    let headers = headers
        .iter()
        .map(|name| (name.parse().unwrap(), "x".parse().unwrap()));
    let refusal = refusal(
        path,
        &HeaderMap::from_iter(headers),
        request.to_string().as_bytes(),
    )?;
    Some(format!("{} {}", refusal.status.as_u16(), refusal.body()))
}

#[test]
fn a_request_needs_a_key_and_a_version() {
    let with = |headers| reason("/v1/messages", headers, &sound());
    assert_eq!(with(&["x-api-key", "anthropic-version"]), None);
    assert_eq!(with(&["authorization", "anthropic-version"]), None);
    assert!(with(&["anthropic-version"]).unwrap().starts_with("401"));
    assert!(with(&["x-api-key"]).unwrap().contains("anthropic-version"));
    assert_eq!(reason("/v1/models", &[], &Value::Null), None);
}

#[test]
fn each_rule_names_its_field() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let inner = "/messages/4/content/0/content";
    for (pointer, value, cause) in [
        ("", json!([]), "`body`"),
        ("/model", json!(""), "`model`"),
        ("/max_tokens", json!("9"), "`max_tokens`"),
        (
            "/tools/0/name",
            json!("notes.get"),
            "`tools.0` needs a `name`",
        ),
        ("/tools/1/name", json!("t"), "an earlier tool"),
        ("/tools/0/input_schema", Value::Null, "`input_schema`"),
        (
            "/tools/0/input_schema",
            json!({"type": "object", "anyOf": []}),
            "at the root",
        ),
        (
            "/tools/0",
            json!({"name": "t", "input_schema": {"type": "object"}, "outputSchema": {}}),
            "`tools.0` has MCP's field `outputSchema`",
        ),
        (
            "/messages/3/content/0",
            json!({"type": "tool_result", "tool_use_id": "b", "isError": false}),
            "`isError`",
        ),
        ("/messages", json!([]), "at least one"),
        ("/messages/0/role", json!("tool"), "unknown `role`"),
        (
            "/messages/0/content",
            json!(" "),
            "`messages.0` has no content",
        ),
        (
            "/messages/0/content",
            json!([]),
            "`messages.0` has no content",
        ),
        (
            "/messages/0/content",
            json!([text("\n")]),
            "empty text block",
        ),
        (
            "/messages/2/content/0/input",
            json!("{}"),
            "an object as `input`",
        ),
        (
            "/messages/2/content/0/id",
            json!("a"),
            "an earlier `tool_use`",
        ),
        (
            "/messages/1/role",
            json!("user"),
            "outside an `assistant` turn",
        ),
        ("/messages/3/content", json!("Wait"), "no `tool_result`"),
        ("/messages/3/content/0", text("Wait"), "no `tool_result`"),
        (
            "/messages/4",
            json!({"role": "assistant", "content": "Well"}),
            "no `tool_result`",
        ),
        (
            "/messages/5/content",
            json!([{"type": "tool_use", "id": "c", "name": "t", "input": {}}]),
            "no `tool_result`",
        ),
        (
            "/messages/4/content/0/tool_use_id",
            json!("b"),
            "answers no open",
        ),
        (
            "/messages/3/content/0",
            json!({"type": "tool_result", "tool_use_id": "b", "is_error": true}),
            "`is_error` and no content",
        ),
        (inner, json!({"a": 1}), "a string or a list"),
        (
            inner,
            json!([text("")]),
            "`messages.4.content.0.content.0` is an empty",
        ),
        (
            inner,
            json!([{"type": "resource_link"}]),
            "not one of the API's",
        ),
        (inner, json!([{"type": "image", "data": ""}]), "no `source`"),
        (
            inner,
            json!([{"type": "text", "text": "x", "annotations": null}]),
            "`annotations`",
        ),
    ] {
        let mut request = sound();
        *request.pointer_mut(pointer).unwrap() = value;
        let found = reason(
            "/v1/messages",
            &["x-api-key", "anthropic-version"],
            &request,
        );
        assert!(
            found
                .as_ref()
                .is_some_and(|it| it.starts_with("400") && it.contains(cause)),
            "{pointer}: {found:?}"
        );
    }
}
