//! Random schemas, each made together with a value that proves it satisfiable.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

const CASES: usize = 300;

fn satisfiable() -> impl Strategy<Value = (Value, Value)> {
    let leaf = prop_oneof![
        (-500..500_i64, 1..9_i64, 0..20_i64).prop_map(|(n, step, slack)| {
            let n = n * step;
            (json!({"type": "integer", "multipleOf": step, "minimum": n - slack, "exclusiveMaximum": n + 1}), json!(n))
        }),
        (-9.0..9.0_f64, 0.001..2.0_f64).prop_map(|(n, slack)| (json!({"type": "number", "exclusiveMinimum": n - slack, "exclusiveMaximum": n + slack}), json!(n))),
        (0..30_usize).prop_map(|n| (json!({"type": "string", "minLength": n, "maxLength": n + 1}), json!("q".repeat(n)))),
        (1..9_usize).prop_map(|n| (json!({"type": "string", "pattern": r"^[A-F]+-\d{2}$", "minLength": n + 3, "maxLength": n + 3}), json!("B".repeat(n) + "-42"))),
        "[a-z]{1,5}".prop_map(|word| (json!({"enum": [0, word], "type": "string"}), json!(word))),
        Just((json!({"type": "string", "format": "date-time"}), json!("2001-02-03T04:05:06Z"))),
        Just((json!({"type": "boolean", "not": {"const": false}}), json!(true))),
    ];
    leaf.prop_recursive(4, 20, 3, |inner| {
        (inner.clone(), inner, 0..8, 0..3_usize).prop_map(|((a, x), (b, y), kind, n)| match kind {
            0 => (json!({"type": "object", "properties": {"a": a, "b": b}, "required": ["a", "b"]}), json!({"a": x, "b": y})),
            1 => (json!({"type": "array", "items": a, "minItems": n}), json!(vec![x; n])),
            2 => (json!({"type": "array", "prefixItems": [a, b], "minItems": 2, "uniqueItems": x != y}), json!([x, y])),
            3 => (json!({"anyOf": [{"allOf": [b, false]}, a]}), x),
            4 => (json!({"oneOf": [requiring("a", a), requiring("b", b)]}), json!({"a": x})),
            5 => (json!({"allOf": [requiring("a", a), requiring("b", b)]}), json!({"a": x, "b": y})),
            6 => (json!({"type": "object", "additionalProperties": a, "minProperties": n}), json!({"p": x, "q": x})),
            _ => (json!({"allOf": [requiring("a", a)], "if": {"required": ["a"]}, "then": requiring("b", b)}), json!({"a": x, "b": y})),
        })
    })
}

#[test]
fn generated_arguments_validate_and_nearly_always_exist() {
    let (mut runner, strategy, mut failures) =
        (TestRunner::deterministic(), satisfiable(), Vec::new());
    for _ in 0..CASES {
        let (inner, proof) = strategy.new_tree(&mut runner).unwrap().current();
        let mut schema = requiring("v", json!({"$ref": "#/$defs/v"}));
        schema["$defs"] = json!({"v": inner});
        // The unmetered validator is a witness that lowering changed no verdict.
        let plain = jsonschema::options()
            .should_validate_formats(true)
            .build(&schema)
            .unwrap();
        let ours = compiled(&schema);
        for value in [
            json!({"v": proof}),
            json!({"v": [proof]}),
            json!({"v": {"a": proof}}),
        ] {
            assert_eq!(
                ours.violations(&value).unwrap().is_empty(),
                plain.is_valid(&value),
                "{schema}"
            );
        }
        match arguments(&schema, &ours, &hints("t", false)) {
            Ok(built) => {
                assert!(plain.is_valid(&built), "{schema}: {built}");
                assert!(!plain.is_valid(&invalid_arguments(&schema, &ours, &built).unwrap()));
            }
            Err(why) => failures.push(format!("{why}: {schema}")),
        }
    }
    assert!(failures.len() <= CASES / 100, "{failures:#?}");
}
