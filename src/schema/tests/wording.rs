use super::*;

#[test]
fn each_keyword_says_what_was_expected_and_what_came() {
    for (schema, value, sentence) in [
        (
            json!({"type": "number"}),
            json!("1"),
            r#"expected a number, got the string "1"; the number was sent as a string"#,
        ),
        (json!({"type": "integer"}), json!("1"), "sent as a string"),
        (
            json!({"type": "array"}),
            json!("[]"),
            "encoded as JSON twice",
        ),
        (json!({"type": "array"}), json!(null), "nil slice"),
        (
            json!({"type": "string"}),
            json!(null),
            "expected a string, got null; usually a null passed through from upstream",
        ),
        (
            json!({"type": ["string", "null"]}),
            json!(true),
            "expected a string or null, got the boolean true",
        ),
        (
            json!({"enum": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}),
            json!(0),
            "7 or 8 or …, got the number 0",
        ),
        (
            json!({"const": "a"}),
            json!({}),
            r#"expected "a", got the object {}"#,
        ),
        (json!(false), json!(1), "expected no value here, got 1"),
        (
            json!({"required": ["a"]}),
            json!({"b": 1}),
            r#"property "a" is missing from {"b":1}"#,
        ),
        (
            json!({"required": ["a_b"]}),
            json!({"aB": 1}),
            r#"it was sent as "aB""#,
        ),
        (
            json!({"properties": {"a": {}}, "additionalProperties": false}),
            json!({"b": 1}),
            r#"undeclared "b", which `additionalProperties`"#,
        ),
        (
            json!({"unevaluatedProperties": false}),
            json!({"b": 1}),
            "`unevaluatedProperties` forbids",
        ),
        (
            json!({"format": "date-time"}),
            json!("2025-01-15T12:00:00"),
            "no UTC offset",
        ),
        (
            json!({"format": "date-time"}),
            json!("2025-01-15"),
            "like 2025-01-15T12",
        ),
        (
            json!({"format": "date"}),
            json!("1/2/25"),
            "like 2025-01-15",
        ),
        (json!({"format": "uri"}), json!("/a"), "uri-reference"),
        (json!({"format": "uri"}), json!(""), "leave the field out"),
        (
            json!({"pattern": "^a"}),
            json!("b"),
            r#"expected a string that matches "^a", got "b""#,
        ),
        (json!({"minimum": 2}), json!(1), "at least 2, got 1"),
        (json!({"maximum": 0}), json!(1), "at most 0, got 1"),
        (json!({"exclusiveMinimum": 1}), json!(1), "more than 1"),
        (json!({"exclusiveMaximum": 1}), json!(1), "less than 1"),
        (json!({"multipleOf": 2}), json!(1), "a multiple of 2"),
        (
            json!({"minLength": 2}),
            json!("é"),
            "at least 2 characters, got 1",
        ),
        (
            json!({"maxLength": 1}),
            json!("ab"),
            "at most 1 character, got 2",
        ),
        (json!({"minItems": 1}), json!([]), "at least 1 item, got 0"),
        (json!({"maxItems": 0}), json!([1]), "at most 0 items, got 1"),
        (
            json!({"$schema": DRAFT_07, "items": [{}], "additionalItems": false}),
            json!([1, 2]),
            "at most 1 item, got 2",
        ),
        (json!({"minProperties": 1}), json!({}), "at least 1 key"),
        (
            json!({"maxProperties": 0}),
            json!({"a": 1}),
            "at most 0 keys",
        ),
        (json!({"uniqueItems": true}), json!([1, 1]), "all differ"),
        (
            json!({"contains": {"const": 1}}),
            json!([2]),
            "matches `contains`",
        ),
        (
            json!({"contains": {}, "minContains": 2}),
            json!([2]),
            "at least 2 to match",
        ),
        (
            json!({"contains": {}, "maxContains": 1}),
            json!([2, 2]),
            "at most 1 to match",
        ),
        (
            json!({"unevaluatedItems": false}),
            json!([1]),
            "no items beyond",
        ),
        (json!({"not": {"const": 1}}), json!(1), "`not`"),
        (json!({"not": {}}), json!(1), "expected no value here"),
        (
            json!({"propertyNames": {"maxLength": 1}}),
            json!({"ab": 1}),
            "name is not allowed: expected at most 1 character, got 2",
        ),
        (json!({"oneOf": [{}, {}]}), json!(1), "several match"),
        (
            json!({"anyOf": [{"type": "string"}, {"oneOf": [{"type": "null"}, {"type": "string"}]}]}),
            json!(1),
            "expected a string or null, got the number 1",
        ),
    ] {
        let said = said(&schema, &value);
        assert!(
            said.len() == 1 && said[0].starts_with("$: ") && said[0].contains(sentence),
            "{schema}: {said:?}"
        );
    }
}

#[test]
fn no_cause_is_guessed_without_its_sign() {
    for text in ["1", "[]"] {
        assert_eq!(
            said(&json!({"type": "boolean"}), &json!(text)),
            [format!("$: expected a boolean, got the string \"{text}\"")]
        );
    }
}

#[test]
fn paths_tell_indexes_from_keys() {
    let schema =
        json!({"additionalProperties": {"items": {"additionalProperties": {"maximum": 0}}}});
    let said = said(&schema, &json!({"a/b": [{}, {"0": 1}]}));
    assert_eq!(said, [r#"$["a/b"][1].0: expected at most 0, got 1"#]);
}

#[test]
fn a_union_is_explained_by_the_intended_branch() {
    let tagged = |tag: Value, field: &str| json!({"type": "object", "properties": {"kind": tag, field: {"type": "string"}}, "required": [field]});
    let schema = json!({"oneOf": [{"type": "null"}, tagged(json!({"const": "a"}), "x"), tagged(json!({"enum": ["b"]}), "y"), tagged(json!({"const": "c"}), "z")]});
    assert_eq!(
        said(&schema, &json!({"kind": "b", "x": "", "y": 1})),
        ["$.y: expected a string, got the number 1"]
    );
    assert!(said(&schema, &json!({"kind": "c", "x": "", "y": ""}))[0].contains("\"z\" is missing"));
    let untagged = json!({"anyOf": [tagged(json!({}), "x"), tagged(json!({}), "y")]});
    assert!(said(&untagged, &json!({"y": 1}))[0].starts_with("$.y: "));
}

#[test]
fn violations_are_few_and_short() {
    let said = said(
        &json!({"items": {"type": "null"}}),
        &json!(vec!["é\n".repeat(500); 30]),
    );
    assert_eq!(said.len(), 10);
    assert!(said[9].ends_with('…') && said[9].len() < 200 && !said[9].contains('\n'));
}

#[test]
fn a_sentence_says_no_more_than_is_known() {
    for (schema, value, sentence) in [
        (
            json!({"type": "integer"}),
            json!(0.5),
            "$: expected an integer, got the number 0.5",
        ),
        (
            json!({"multipleOf": 2}),
            json!(1),
            "$: expected a multiple of 2, got 1",
        ),
        (
            json!({"items": false}),
            json!([1]),
            "$[0]: expected no value here, got 1",
        ),
        (
            json!({"format": "uri"}),
            json!("a: b"),
            r#"$: expected the format uri, got "a: b""#,
        ),
    ] {
        assert_eq!(said(&schema, &value), [sentence]);
    }
}

#[test]
fn a_pattern_is_quoted_at_greater_length_than_a_value() {
    let (pattern, value) = ("a".repeat(100), "b".repeat(100));
    let said = said(&json!({"pattern": pattern}), &json!(value));
    assert!(
        said[0].contains(&pattern) && !said[0].contains(&value),
        "{said:?}"
    );
}

#[test]
fn a_value_in_wide_characters_is_cut_as_late_as_any() {
    let shown = json::show(&json!("🌧".repeat(100)));
    assert_eq!(shown, format!("\"{}…", "🌧".repeat(59)));
}
