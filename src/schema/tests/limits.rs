use super::*;

fn nested(depth: usize, core: Value, wrap: impl Fn(Value) -> Value) -> Value {
    (0..depth).fold(core, |inner, _| wrap(inner))
}

fn in_array(inner: Value) -> Value {
    Value::Array(vec![inner])
}

/// Definitions 0 to `length`, each made by `link` from a reference to the next.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let next = |n: usize| json!({"$ref": format!("#/$defs/{}", n + 1)});
    let mut defs: Value = (0..length)
        .map(|n| (n.to_string(), link(next(n))))
        .collect();
    defs[length.to_string()] = json!({"type": "string"});
    json!({"$ref": "#/$defs/0", "$defs": defs})
}

#[track_caller]
fn too_costly<T>(outcome: Result<T, SchemaError>, part: &str) {
    let outcome = outcome.map(drop);
    assert!(
        matches!(&outcome, Err(SchemaError::TooCostly(m)) if m.contains(part)),
        "{outcome:?}"
    );
}

#[test]
fn exponential_and_endless_references_are_refused() {
    let doubling = |length| chain(length, |next| json!({"allOf": [next, next]}));
    too_costly(Schema::compile(&doubling(60)), "expand to more than");
    separates(doubling(8), json!("a"), json!(1));
    too_costly(Schema::compile(&chain(5_000, |next| next)), "chained");
    separates(chain(250, |next| next), json!("a"), json!(1));
}

#[test]
fn reading_a_long_string_many_times_is_charged() {
    let schema = json!({"allOf": vec![json!({"minLength": 1}); 1_000]});
    assert_eq!(said(&schema, &json!("a")), [""; 0]);
    too_costly(
        compiled(&schema).violations(&json!("a".repeat(100_000))),
        "too many steps",
    );
}

#[test]
fn a_long_chain_through_properties_is_fine() {
    let schema = chain(
        1_000,
        |next| json!({"type": "object", "properties": {"a": next}}),
    );
    separates(schema, json!({"a": {}}), json!({"a": 1}));
}

#[test]
fn depth_is_accepted_up_to_the_limit() {
    let tree = json!({"anyOf": [{"type": "array", "items": {"$ref": "#"}}, {"type": "null"}]});
    separates(
        tree.clone(),
        nested(128, json!(null), in_array),
        nested(128, json!(1), in_array),
    );
    too_costly(
        compiled(&tree).violations(&nested(129, json!(1), in_array)),
        "128",
    );
    let deep = |depth| {
        nested(depth, json!({"type": "null"}), |inner| {
            Value::from_iter([("items", inner)])
        })
    };
    separates(
        deep(127),
        nested(127, json!(null), in_array),
        nested(127, json!(1), in_array),
    );
    too_costly(Schema::compile(&deep(128)), "128");
}

#[test]
fn deep_references_on_a_deep_value_do_not_overflow() {
    let mut schema = chain(250, |next| next);
    schema["$defs"]["250"] = json!({"items": {"$ref": "#/$defs/0"}});
    let outcome = compiled(&schema).violations(&nested(128, json!(1), in_array));
    assert!(matches!(
        outcome.as_deref(),
        Ok([]) | Err(SchemaError::TooCostly(_))
    ));
}

#[test]
fn cost_that_doubles_with_the_value_never_passes_a_bad_one() {
    let items = json!({"type": "array", "items": {"$ref": "#"}, "unevaluatedItems": false});
    for union in ["allOf", "anyOf", "oneOf"] {
        let outcome =
            compiled(&json!({union: [items, items]})).violations(&nested(100, json!(1), in_array));
        assert!(matches!(
            outcome.as_deref(),
            Ok([_, ..]) | Err(SchemaError::TooCostly(_))
        ));
    }
}

#[test]
fn runaway_patterns_end() {
    let runaway = r"^(?=a)(a+)+\1b$";
    let text = "a".repeat(60);
    too_costly(
        compiled(&json!({"items": {"pattern": runaway}})).violations(&json!(vec![&text; 1000])),
        "too long to match",
    );
    too_costly(
        compiled(&json!({"patternProperties": {runaway: {}}})).violations(&json!({&text: 1})),
        "too long to match",
    );
    too_costly(
        compiled(&json!({"pattern": "((a{999}){999}){999}b"})).violations(&json!("a")),
        "too large",
    );
    too_costly(
        Schema::compile(&json!({"pattern": "a".repeat(20_001)})),
        "longer than",
    );
    separates(
        json!({"pattern": "^(a+)+$"}),
        json!("a".repeat(5_000)),
        json!("a".repeat(5_000) + "!"),
    );
}

#[test]
fn matching_drains_a_shared_clock() {
    let mut clock = std::time::Duration::ZERO;
    let slow = |_| pattern::matches(r"^(?=c)(c+)+\1b$", &"c".repeat(12), &mut clock).is_err();
    assert!((0..100_000).any(slow));
}

#[test]
fn giant_enums_are_bounded() {
    let numbers: Vec<_> = (0..20_000).collect();
    let schema = compiled(&json!({"items": {"enum": numbers}}));
    assert_eq!(schema.violations(&json!([19_999])), Ok(vec![]));
    too_costly(schema.violations(&json!(vec![0; 1_000])), "too many steps");
    let names: Vec<_> = numbers.iter().map(ToString::to_string).collect();
    separates(
        json!({"items": {"enum": names}}),
        json!(names),
        json!(["x"]),
    );
    too_costly(
        Schema::compile(&json!({"enum": vec![0; 500_000]})),
        "500000 values",
    );
    too_costly(
        Schema::compile(&json!({"anyOf": vec![true; 50_000]})),
        "50000 subschemas",
    );
}

#[test]
fn a_huge_bad_value_still_gets_its_verdict() {
    let (list, value) = (
        json!({"items": {"type": "string"}}),
        json!(vec![0; 250_000]),
    );
    assert_eq!(
        said(&list, &value),
        ["$[0]: expected a string, got the number 0"]
    );
    assert!(said(&json!({"anyOf": [list, false]}), &value)[0].contains("too large"));
}

#[test]
fn huge_arguments_are_not_built() {
    let list = |items| json!({"type": "array", "minItems": 1000, "items": items});
    let doubling = chain(
        40,
        |next| json!({"type": "object", "properties": {"a": next, "b": next}, "required": ["a", "b"]}),
    );
    for (schema, why) in [
        (
            requiring("a", json!({"type": "array", "minItems": 1e18})),
            "$.a: it needs more than 2000 items",
        ),
        (
            requiring("a", json!({"type": "string", "minLength": 1_000_000_000})),
            "100000 characters",
        ),
        (
            requiring(
                "a",
                json!({"type": "object", "minProperties": 1_000_000_000}),
            ),
            "2000 properties",
        ),
        (
            requiring("a", list(list(list(json!({}))))),
            "values to be tried",
        ),
        (doubling, "values to be tried"),
    ] {
        let error = arguments(&schema, &compiled(&schema), &hints("t", true)).unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}
