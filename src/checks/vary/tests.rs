use serde_json::{Value, json};

use super::*;
use crate::checks::tool::policy::Source;
use crate::checks::trace::Link;

fn plain(arguments: Value) -> Step {
    Step {
        id: 0,
        tool: "get_tide".into(),
        arguments,
        source: Source::Configured,
        links: Vec::new(),
        new_paths: Vec::new(),
        fault: None,
        guesses: Default::default(),
    }
}

fn varied(schema: Value, plain: &Step) -> Vec<Step> {
    steps(
        &Tool::new(json!({"name": "get_tide", "inputSchema": schema})),
        plain,
        true,
    )
    .collect()
}

fn values_of(schema: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"x": schema}});
    let steps = varied(schema, &plain(json!({})));
    steps
        .iter()
        .map(|step| step.arguments["x"].clone())
        .collect()
}

#[test]
fn each_type_gets_its_edges_where_the_schema_allows_them() {
    for (schema, expected) in [
        (json!({"type": "boolean"}), json!([true, false])),
        (
            json!({"type": "integer", "minimum": 2, "maximum": 9, "default": 5}),
            json!([5, 2, 9]),
        ),
        (
            json!({"type": "integer", "maximum": 9_007_199_254_740_991_u64}),
            json!([1, 0]),
        ),
        (
            json!({"anyOf": [{"const": "a"}, {"enum": ["b", null]}]}),
            json!(["a", "b"]),
        ),
        (
            json!({"type": "array", "items": {"enum": ["a", "b"]}}),
            json!([["a"], ["a"], ["b"], []]),
        ),
        (
            json!({"type": "string", "description": "An SQL query."}),
            json!(["SELECT 1", ""]),
        ),
    ] {
        assert_eq!(values_of(schema.clone()), expected, "{schema}");
    }
}

#[test]
fn a_variation_is_not_vouched_for_and_keeps_the_other_links() {
    let mut step = plain(json!({"id": 7, "days": 1}));
    step.links.push(Link {
        argument: "/id".into(),
        origin: None,
    });
    let number = json!({"type": "integer"});
    let schema = json!({"type": "object", "properties": {"id": number, "days": number}});
    let [zero_id, zero_days] = &varied(schema, &step)[..] else {
        panic!("each has one variation");
    };
    assert_eq!(
        (&zero_id.arguments, zero_id.links.len()),
        (&json!({"id": 0, "days": 1}), 0)
    );
    assert_eq!(
        (&zero_days.links, zero_days.is_vouched()),
        (&step.links, false)
    );
}

#[test]
fn the_number_of_calls_is_linear_in_the_arguments() {
    let calls = |arguments| {
        let properties = (0..arguments).map(|n| (format!("x{n}"), json!({"type": "boolean"})));
        let schema = json!({"type": "object", "properties": Value::from_iter(properties)});
        varied(schema, &plain(json!({}))).len()
    };
    assert_eq!([3, 30, 120].map(calls), [6, 60, 240]);
}
