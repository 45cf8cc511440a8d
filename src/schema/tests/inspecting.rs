use super::*;

#[test]
fn root_types_are_found_through_references_and_combinators() {
    for (schema, types) in [
        (json!({"properties": {}}), None),
        (json!({"$ref": "#"}), None),
        (json!({"anyOf": [{"type": "array"}, {}]}), None),
        (json!({"type": "integer"}), Some(vec!["number"])),
        (json!({"enum": [1, 2]}), Some(vec!["number"])),
        (
            json!({"$ref": "#/$defs/a", "$defs": {"a": {"type": ["null", "array"]}}}),
            Some(vec!["array", "null"]),
        ),
        (
            json!({"oneOf": [{"const": true}, {"enum": ["a", "b", {}]}, {"type": "string"}, false]}),
            Some(vec!["object", "string", "boolean"]),
        ),
        (
            json!({"type": ["array", "null"], "allOf": [{"type": ["array", "string"]}]}),
            Some(vec!["array"]),
        ),
        (
            json!({"$schema": DRAFT_07, "type": "null", "$ref": "#/a", "a": {"type": "array"}}),
            Some(vec!["array"]),
        ),
    ] {
        assert_eq!(root_types(&schema), types, "{schema}");
    }
}

#[test]
fn header_annotations_follow_the_rules() {
    let marked = |kind: Value, name: Value| json!({"type": kind, "x-mcp-header": name});
    let good = marked(json!("string"), json!("Region-1"));
    let optional = json!({"anyOf": [{"type": "integer"}, {"type": "null"}], "x-mcp-header": "N"});
    assert_eq!(
        header_problems(&json!({"properties": {"a": {"properties": {"b": good}}, "n": optional}})),
        [""; 0]
    );
    for (property, why) in [
        (marked(json!("string"), json!("")), "not a header name"),
        (marked(json!("string"), json!("a b")), "not a header name"),
        (marked(json!("string"), json!(1)), "not a header name"),
        (marked(json!("string"), json!("REGION-1")), "twice"),
        (marked(json!("number"), json!("B")), "not a string"),
        (json!({"x-mcp-header": "B"}), "not a string"),
        (
            json!({"items": {"properties": {"c": marked(json!("string"), json!("B"))}}}),
            "`properties` alone",
        ),
    ] {
        let problems = header_problems(&json!({"properties": {"a": good, "b": property}}));
        assert!(
            problems.len() == 1
                && problems[0].starts_with("$.properties.b")
                && problems[0].contains(why),
            "{problems:?}"
        );
    }
}
