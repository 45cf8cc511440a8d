use super::*;
use crate::mcp::meta;
use crate::snapshot::capture::Capture;

fn exchange(
    capture: &mut Capture,
    method: &str,
    params: Value,
    result: Value,
) -> Option<Observation> {
    capture.client_sent(json!({"id": 1, "method": method, "params": params}));
    // The server's own request may reuse the id, and so may the client's answer.
    assert_eq!(
        capture.server_sent(json!({"id": 1, "method": "ping"})),
        None
    );
    capture.client_sent(json!({"id": 1, "result": {}}));
    capture.server_sent(json!({"id": 1, "result": result}))
}

fn opened() -> Capture {
    let mut capture = Capture::default();
    let (asked, agreed) = (
        json!({"protocolVersion": "2025-06-18"}),
        json!({"protocolVersion": "2025-11-25"}),
    );
    let seen = exchange(&mut capture, "initialize", asked, agreed.clone()).unwrap();
    assert_eq!((seen.revision, seen.opening), (LEGACY, agreed));
    capture
}

#[test]
fn a_list_is_kept_only_when_whole() {
    let mut capture = opened();
    let mut page = |cursor: Value, name, next: Value| {
        let result = json!({"tools": [tool(name)], "nextCursor": next});
        let seen = exchange(
            &mut capture,
            "tools/list",
            json!({"cursor": cursor}),
            result,
        )?;
        Some(seen.lists["tools/list"].clone())
    };
    assert_eq!(page(json!("stray"), "x", Value::Null), None);
    assert_eq!(page(Value::Null, "abandoned", json!("2")), None);
    assert_eq!(page(Value::Null, "a", json!("")), None);
    assert_eq!(
        page(json!(""), "b", Value::Null),
        Some(vec![tool("a"), tool("b")])
    );
    assert_eq!(page(json!(""), "c", Value::Null), Some(vec![tool("c")]));
}

#[test]
fn only_new_and_repeatable_successes_are_kept() {
    let mut capture = opened();
    let mut call = |params, result| exchange(&mut capture, "tools/call", params, result);
    let (named, fine) = (|| json!({"name": "t"}), || json!({"content": []}));
    assert_eq!(call(named(), json!({"content": [], "isError": true})), None);
    assert_eq!(call(named(), json!({"resultType": "input_required"})), None);
    assert_eq!(
        call(json!({"name": "t", "inputResponses": {}}), fine()),
        None
    );
    assert_eq!(call(named(), fine()).unwrap().calls[0].arguments, json!({}));
    assert_eq!(call(named(), fine()), None);
    let varied = (0..30).filter_map(|n| call(json!({"name": "t", "arguments": {"n": n}}), fine()));
    assert_eq!(varied.count(), 19);

    capture.client_sent(json!({"id": "c", "method": "tools/call", "params": {"name": "u"}}));
    capture.client_sent(json!({"method": "notifications/cancelled", "params": {"requestId": "c"}}));
    assert_eq!(
        capture.server_sent(json!({"id": "c", "result": fine()})),
        None
    );
    assert_eq!(exchange(&mut capture, "ping", json!({}), json!({})), None);
}

#[test]
fn the_first_notification_of_each_method_is_kept() {
    let (mut capture, message) = (opened(), json!({"method": "notifications/message"}));
    let seen = capture.server_sent(message.clone()).unwrap();
    assert_eq!(seen.notifications, std::slice::from_ref(&message));
    assert_eq!(capture.server_sent(message), None);
}

#[test]
fn a_modern_session_needs_no_opening() {
    let mut capture = Capture::default();
    let params = || json!({"_meta": {meta::PROTOCOL_VERSION: "2026-07-28"}});
    let list = || json!({"tools": [], "_meta": {meta::SERVER_INFO: {"name": "s"}}});
    assert_eq!(
        exchange(&mut capture, "tools/list", json!({}), list()),
        None
    );
    let seen = exchange(&mut capture, "tools/list", params(), list()).unwrap();
    assert_eq!(
        (seen.revision, seen.opening),
        (MODERN, json!({"serverInfo": {"name": "s"}}))
    );
    exchange(
        &mut capture,
        "server/discover",
        params(),
        json!({"capabilities": {}}),
    );
    let seen = exchange(&mut capture, "tools/list", params(), list()).unwrap();
    assert_eq!(seen.opening, json!({"capabilities": {}}));
}
