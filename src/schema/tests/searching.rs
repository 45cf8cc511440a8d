//! Arguments for schemas that the first guess does not satisfy.

use super::*;

#[test]
fn numbers_are_sought_below_between_and_far_beyond() {
    for (property, expected) in [
        (json!({"maximum": 0, "not": {"enum": [0, -1]}}), json!(-2)),
        (
            json!({"exclusiveMinimum": 2.25, "exclusiveMaximum": 2.75}),
            json!(2.5),
        ),
        (
            json!({"minimum": 0.25, "maximum": 0.39, "multipleOf": 0.1}),
            json!(0.3),
        ),
        (json!({"exclusiveMinimum": 1e300}), json!(2e300)),
        (json!({"exclusiveMaximum": -1e300}), json!(-2e300)),
    ] {
        gives("a", property, expected);
    }
}

#[test]
fn another_type_is_tried_when_the_likeliest_fails() {
    let not_text = json!({"type": "string"});
    gives("a", json!({"not": not_text}), json!(1));
    gives(
        "a",
        json!({"type": ["string", "boolean"], "not": not_text}),
        json!(false),
    );
    gives(
        "a",
        json!({"allOf": [{"type": "number"}, {"type": "integer"}]}),
        json!(1),
    );
}

#[test]
fn members_are_varied_and_added_until_the_whole_fits() {
    let choice = json!({"enum": [1, 2, 3, 4]});
    let pair = json!({"x": choice, "y": choice});
    for (property, expected) in [
        (
            json!({"properties": pair, "not": {"maxProperties": 0}}),
            json!({"x": 1}),
        ),
        (
            json!({"properties": pair, "required": ["x"], "not": {"properties": {"x": {"maximum": 3}}}}),
            json!({"x": 4}),
        ),
        (
            json!({"properties": pair, "required": ["x", "y"], "not": {"const": {"x": 1, "y": 1}}}),
            json!({"x": 2, "y": 1}),
        ),
        (
            json!({"items": choice, "not": {"items": {"maximum": 3}}}),
            json!([4]),
        ),
        (json!({"prefixItems": [choice, choice]}), json!([1, 1])),
        (
            json!({"prefixItems": [choice, choice], "uniqueItems": true}),
            json!([1, 2]),
        ),
    ] {
        gives("a", property, expected);
    }
}

#[test]
fn a_tuple_of_the_older_dialects_is_filled() {
    let tuple = json!({"items": [{"const": 1}], "additionalItems": {"const": 2}, "minItems": 2});
    let mut schema = requiring("a", tuple);
    schema["$schema"] = DRAFT_07.into();
    let built = arguments(&schema, &compiled(&schema), &hints("t", true));
    assert_eq!(built, Ok(json!({"a": [1, 2]})));
}

#[test]
fn the_example_of_a_whole_call_is_passed_over_for_its_optional_properties() {
    let mut schema = requiring("a", json!({"const": 1}));
    schema["examples"] = json!([{"a": 1, "force": true}]);
    let built = arguments(&schema, &compiled(&schema), &hints("t", true));
    assert_eq!(built, Ok(json!({"a": 1})));
}

#[test]
fn an_impossible_member_is_named() {
    let clash = json!({"allOf": [{"type": "string"}, {"type": "number"}]});
    let list = json!({"type": "array", "prefixItems": [{}], "items": clash, "minItems": 2});
    assert_eq!(
        build("a", list, &hints("t", true)).unwrap_err(),
        "$.a[1]: no value was found that meets its schema"
    );
}

#[test]
fn unique_strings_count_up() {
    let three = |item| json!({"items": item, "minItems": 3, "uniqueItems": true});
    gives(
        "a",
        three(json!({"maxLength": 4})),
        json!(["test", "tes2", "tes3"]),
    );
    gives(
        "a",
        three(json!({"format": "email"})),
        json!([
            "user1@example.com",
            "user2@example.com",
            "user3@example.com"
        ]),
    );
}

#[test]
fn many_choices_are_not_all_combined() {
    let either = json!({"anyOf": [{"minimum": 2}, {"minimum": 3}]});
    gives("a", json!({"allOf": vec![either; 40]}), json!(2));
}

#[test]
fn the_largest_members_allowed_are_built() {
    let built = |property| build("a", property, &hints("t", true));
    let text = built(json!({"type": "string", "minLength": 100_000})).unwrap();
    assert_eq!(text.as_str().map(str::len), Some(100_000));
    assert_eq!(
        built(json!({"items": {"const": 0}, "minItems": 2_000})),
        Ok(json!(vec![0; 2_000]))
    );
    // The first property is impossible, which ends the search once their number is accepted.
    let refusal = |count: usize| {
        let names: Vec<_> = (0..count).map(|n| n.to_string()).collect();
        built(json!({"type": "object", "required": names, "properties": {"0": false}})).unwrap_err()
    };
    assert!(refusal(2_000).starts_with("$.a.0: no value"));
    assert_eq!(refusal(2_001), "$.a: it needs more than 2000 properties");
}
