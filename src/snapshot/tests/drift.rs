use super::*;
use crate::schema::compare::{Change, Rules};
use crate::snapshot::drift::{self, Side};

const OLDEST: Revision = Revision::V2024_11_05;
const NONE: [&str; 0] = [];

fn at(revision: Revision, value: &Value) -> Side<'_> {
    Side { revision, value }
}

fn brief(changes: Vec<Change>) -> Vec<String> {
    let line = |it: &Change| format!("{:?} {}", it.weight, it.path);
    changes.iter().map(line).collect()
}

#[test]
fn an_opening_keeps_what_it_affirmed() {
    let before = json!({"capabilities": {"tools": {"listChanged": false}, "experimental": {},
        "logging": {}, "extensions": {"x": {}}, "prompts": {"listChanged": true}}, "_meta": {"a": 1}});
    let against = |after: &Value| brief(drift::opening(at(LEGACY, &before), at(LEGACY, after)));
    assert_eq!(against(&before), NONE);
    assert_eq!(
        against(&json!({"capabilities": {"tools": {}, "prompts": {}}, "instructions": "i"})),
        [
            "Break $.capabilities.extensions",
            "Break $.capabilities.logging",
            "Break $.capabilities.prompts.listChanged",
            "Harmless $.instructions"
        ]
    );
}

#[test]
fn openings_of_two_revisions_share_only_capabilities_and_instructions() {
    let legacy = json!({"protocolVersion": "x", "serverInfo": {}, "instructions": "i",
        "capabilities": {"tools": {"listChanged": true}, "logging": {}, "completions": {}}});
    let against =
        |revision, after| brief(drift::opening(at(LEGACY, &legacy), at(revision, &after)));
    let modern = json!({"supportedVersions": [], "instructions": "j",
        "capabilities": {"tools": {}, "completions": {}}});
    assert_eq!(against(MODERN, modern), NONE);
    assert_eq!(
        against(MODERN, json!({"capabilities": {"tools": {}}})),
        ["Break $.instructions", "Break $.capabilities.completions"]
    );
    let oldest = json!({"capabilities": {}, "instructions": ""});
    assert_eq!(against(OLDEST, oldest), ["Break $.capabilities.tools"]);
}

fn outputs(before: (Revision, &Value), after: (Revision, &Value)) -> Vec<String> {
    let [old, new] = [before.1, after.1].map(|schema| match schema {
        Value::Null => tool("t"),
        _ => json!({"inputSchema": {"type": "object"}, "outputSchema": schema}),
    });
    brief(drift::tool(
        at(before.0, &old),
        at(after.0, &new),
        Rules::Release,
    ))
}

#[test]
fn a_wrapped_schema_matches_a_bare_one_only_across_eras() {
    let bare = json!({"type": "array", "items": {"type": "string"}});
    let wrapped = json!({"type": "object", "properties": {"result": bare}});
    assert_eq!(outputs((MODERN, &bare), (LEGACY, &wrapped)), NONE);
    assert_eq!(outputs((LEGACY, &wrapped), (MODERN, &bare)), NONE);
    assert_eq!(outputs((LEGACY, &wrapped), (MODERN, &wrapped)), NONE);
    assert_eq!(outputs((MODERN, &wrapped), (LEGACY, &wrapped)), NONE);
    assert_eq!(
        outputs((MODERN, &bare), (MODERN, &wrapped)),
        ["Break output $"]
    );
    assert_eq!(
        outputs((MODERN, &wrapped), (MODERN, &bare)),
        ["Break output $"]
    );
    let wider = json!({"type": "object", "properties": {"result": bare, "total": {}}});
    assert_eq!(
        outputs((LEGACY, &wider), (MODERN, &bare)),
        ["Break output $"]
    );
}

#[test]
fn structured_output_may_be_missing_only_where_the_revision_has_no_place_for_it() {
    let first = Revision::V2025_06_18;
    for (before, value, after, weight) in [
        (MODERN, json!([]), LEGACY, "Harmless"),
        (MODERN, json!({}), LEGACY, "Break"),
        (MODERN, json!([]), MODERN, "Break"),
        (first, json!({}), OLDEST, "Harmless"),
        (LEGACY, json!({}), first, "Break"),
        (OLDEST, json!({}), OLDEST, "Break"),
    ] {
        let schema = json!({"type": crate::schema::json_type(&value)});
        let found = outputs((before, &schema), (after, &Value::Null));
        assert_eq!(found, [format!("{weight} output $")]);
        let (old, new) = (json!({"structuredContent": value}), json!({}));
        let found = brief(drift::result(at(before, &old), at(after, &new), None));
        assert_eq!(found, [format!("{weight} structuredContent $")]);
        let found = brief(drift::result(at(after, &new), at(before, &old), None));
        assert_eq!(found, ["Harmless structuredContent $"]);
        assert_eq!(
            outputs((after, &Value::Null), (before, &schema)),
            ["Harmless output $"]
        );
    }
}

#[test]
fn a_wrapped_result_matches_a_bare_one_only_across_eras() {
    let bare = json!({"structuredContent": [1]});
    let wrapped = json!({"structuredContent": {"result": [1]}});
    let found = |before, after| brief(drift::result(before, after, None));
    assert_eq!(found(at(MODERN, &bare), at(LEGACY, &wrapped)), NONE);
    assert_eq!(found(at(LEGACY, &wrapped), at(MODERN, &bare)), NONE);
    assert_eq!(found(at(LEGACY, &wrapped), at(MODERN, &wrapped)), NONE);
    let root = ["Break structuredContent $"];
    assert_eq!(found(at(MODERN, &bare), at(MODERN, &wrapped)), root);

    let null = json!({"structuredContent": {"result": [null]}});
    let schema = json!({"properties": {"result": {"items": {"type": ["number", "null"]}}}});
    assert_eq!(
        drift::result(at(MODERN, &bare), at(LEGACY, &null), Some(&schema)),
        []
    );
    assert_eq!(
        found(at(MODERN, &bare), at(LEGACY, &null)),
        ["Break structuredContent $[]"]
    );
}

#[test]
fn content_blocks_are_compared_within_their_type() {
    let text = json!({"type": "text", "text": "t", "_meta": {}});
    let link = json!({"type": "resource_link", "uri": "u", "size": 1});
    let found = |before: Value, after: Value| {
        let old = json!({"content": before, "isError": false, "_meta": {"a": 1}});
        brief(drift::result(
            at(MODERN, &old),
            at(MODERN, &json!({"content": after})),
            None,
        ))
    };
    let other = json!({"type": "text", "text": "other"});
    assert_eq!(
        found(json!([text, link]), json!([link, other, other])),
        NONE
    );
    assert_eq!(found(json!([text]), json!([])), NONE);
    assert_eq!(found(json!([]), json!([text])), ["Filled text content"]);
    assert_eq!(
        found(json!([link]), json!([text])),
        ["Break resource_link content", "Harmless text content"]
    );
    assert_eq!(
        found(
            json!([link]),
            json!([{"type": "resource_link", "uri": "u"}])
        ),
        ["Break resource_link content $[].size"]
    );
    let extra = drift::result(at(MODERN, &json!({"x": 1})), at(MODERN, &json!({})), None);
    assert_eq!(brief(extra), ["Break result $.x"]);
}

#[test]
fn the_arguments_of_a_prompt_are_a_contract() {
    let before = json!({"arguments": [{"name": "a"}, {"name": "b", "required": false}]});
    let after = json!({"arguments": [{"name": "c"}, {"name": "b", "required": true}]});
    assert_eq!(
        brief(drift::prompt(&before, &after)),
        [
            "Break arguments $.a",
            "Break arguments $.b",
            "Harmless arguments $.c"
        ]
    );
}

#[test]
fn a_notification_can_only_raise_a_doubt() {
    let before = json!({"logger": "l", "data": 1, "progressToken": 1});
    let after = json!({"level": "info", "data": "d", "progressToken": "t"});
    assert_eq!(
        brief(drift::notification(&before, &after)),
        ["Doubt params $.logger", "Harmless params $.level"]
    );
}
