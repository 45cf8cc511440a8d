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

#[test]
fn exponential_and_endless_references_are_refused() {
    let doubling = |length| chain(length, |next| json!({"allOf": [next, next]}));
    too_costly(Schema::compile(&doubling(60)), "expand to more than");
    separates(doubling(8), json!("a"), json!(1));
    too_costly(Schema::compile(&chain(5_000, |next| next)), "chained");
    separates(chain(250, |next| next), json!("a"), json!(1));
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
    let outcome = violations(
        &json!({"anyOf": [items, items]}),
        &nested(100, json!(1), in_array),
    );
    assert!(matches!(
        outcome.as_deref(),
        Ok([_, ..]) | Err(SchemaError::TooCostly(_))
    ));
}

#[test]
fn runaway_patterns_end() {
    let runaway = r"^(?=a)(a+)+\1b$";
    let text = "a".repeat(60);
    too_costly(
        compiled(&json!({"items": {"pattern": runaway}})).violations(&json!([&text])),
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
fn giant_enums_are_checked() {
    let numbers: Vec<_> = (0..20_000).collect();
    let names: Vec<_> = numbers.iter().map(ToString::to_string).collect();
    separates(json!({"enum": numbers}), json!(19_999), json!(20_000));
    separates(
        json!({"items": {"enum": names}}),
        json!(names),
        json!(["x"]),
    );
}

#[test]
fn a_huge_bad_value_still_gets_its_verdict() {
    let (list, value) = (
        json!({"items": {"type": "string"}}),
        json!(vec![0; 250_000]),
    );
    assert_eq!(
        said(&list, &value)[0],
        "$[0]: expected a string, got the number 0"
    );
    assert!(!said(&json!({"anyOf": [list, false]}), &value).is_empty());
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

#[test]
fn a_schema_is_accepted_up_to_each_limit() {
    let read = |schema: Value| Document::read(&schema).map(drop);
    let values = |count: usize| json!({"default": vec![0; count - 2]});
    assert_eq!(read(values(500_000)), Ok(()));
    too_costly(read(values(500_001)), "500000 values");
    let subschemas = |count: usize| json!({"anyOf": vec![true; count - 1]});
    assert_eq!(read(subschemas(50_000)), Ok(()));
    too_costly(read(subschemas(50_001)), "50000 subschemas");
    assert!(pattern::check(&"a".repeat(20_000), String::new).is_ok());
}

#[test]
fn references_are_accepted_up_to_each_limit() {
    let expand = |schema: &Value| expansion::check(&Document::read(schema).unwrap());
    // The root and the last definition are links too.
    let forwards = |links: usize| chain(links - 2, |next| next);
    // Here each definition is met after the one that it refers to.
    let backwards = |links: usize| {
        let defs = forwards(links + 1)["$defs"].as_object().cloned().unwrap();
        json!({"$defs": defs.into_iter().rev().collect::<Value>()})
    };
    assert_eq!(expand(&forwards(256)), Ok(()));
    assert_eq!(expand(&backwards(256)), Ok(()));
    too_costly(expand(&backwards(257)), "chained");
    too_costly(expand(&forwards(1_000)), "$.$defs.255: references");

    // The root, and 369 times a reference, its target and the 269 parts of that.
    let mut wide = json!({
        "allOf": vec![json!({"$ref": "#/$defs/a"}); 369],
        "$defs": {"a": {"allOf": vec![true; 269]}},
    });
    assert_eq!(expand(&wide), Ok(()));
    wide["not"] = json!(false);
    too_costly(expand(&wide), "more than 100000");
}

#[test]
fn a_deep_schema_compiles_on_a_small_stack() {
    let deep = nested(120, json!({}), |inner| Value::from_iter([("items", inner)]));
    for schema in [deep, chain(250, |next| next)] {
        let thread = std::thread::Builder::new().stack_size(512 * 1024);
        let compiling = thread.spawn(move || Schema::compile(&schema).map(drop));
        assert_eq!(compiling.unwrap().join().unwrap(), Ok(()));
    }
}
