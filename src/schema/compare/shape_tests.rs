use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn lines(before: &Value, after: &Value, schema: Option<&Value>) -> Vec<String> {
    let changes = shapes(before, after, schema.map(Root::from));
    let line = |change: &Change| format!("{:?} {change}", change.weight);
    changes.iter().map(line).collect()
}

#[track_caller]
fn gives(before: Value, after: Value, expected: &[&str]) {
    assert_eq!(lines(&before, &after, None), expected);
}

#[track_caller]
fn under_schema(schema: &Value, before: Value, after: Value, expected: &[&str]) {
    assert_eq!(lines(&before, &after, Some(schema)), expected);
}

const REMOVED: &str = "Break $.a was removed (before: number; after: absent)";
const GONE: &str = "Doubt $.a is optional, and no longer appears (before: number; after: absent)";

#[test]
fn values_order_and_number_are_data() {
    gives(
        json!({"a": 1, "b": ["x", 2], "c": true, "d": null}),
        json!({"d": null, "c": false, "b": [2.5, "y", "z"], "a": 0.5}),
        &[],
    );
    gives(json!([1, "x"]), json!([1]), &[]);
    gives(json!([{"a": 1}]), json!([]), &[]);
}

#[test]
fn a_missing_property_or_another_type_breaks() {
    let added = "Harmless $.b was added (before: absent; after: string)";
    gives(json!({"a": 1}), json!({"b": "x"}), &[REMOVED, added]);
    let nested = "Break $.p[][] changed type (before: number; after: string or number)";
    gives(json!({"p": [[1]]}), json!({"p": [[1], ["1"]]}), &[nested]);
    let root = "Break $ changed type (before: array; after: object)";
    gives(json!([]), json!({"a": 1}), &[root]);
    let root = "Break $ changed type (before: object; after: array)";
    gives(json!({"a": 1}), json!([1]), &[root]);
}

#[test]
fn what_was_empty_can_be_filled_with_anything() {
    let filled = "Filled $[] was filled (before: nothing; after: object)";
    gives(json!([]), json!([{"a": 1}]), &[filled]);
    let filled = "Filled $ was filled (before: null; after: string)";
    gives(json!(null), json!("x"), &[filled]);
}

#[test]
fn a_null_needs_the_word_of_the_schema() {
    let broken = ["Break $.a changed type (before: number; after: null)"];
    let case = |property: Value, expected| {
        let schema = json!({"type": "object", "properties": property});
        under_schema(&schema, json!({"a": 1}), json!({"a": null}), expected);
    };
    gives(json!({"a": 1}), json!({"a": null}), &broken);
    case(json!({}), &broken);
    case(json!({"a": {"type": "number"}}), &broken);
    case(json!({"a": {"type": ["integer", "null"]}}), &[]);
    case(
        json!({"a": {"anyOf": [{"type": "number"}, {"type": "null"}]}}),
        &[],
    );
    case(json!({"a": {}}), &[]);
    gives(json!([1, null]), json!([null]), &[]);
    let root = "Break $ changed type (before: number; after: null)";
    gives(json!(1), json!(null), &[root]);
    let items = "Break $[] changed type (before: number; after: null)";
    under_schema(
        &json!({"type": "array"}),
        json!([1]),
        json!([null]),
        &[items],
    );
    let tuple = json!({"type": "array", "prefixItems": [{"type": ["number", "null"]}]});
    under_schema(&tuple, json!([1]), json!([null]), &[]);
}

#[test]
fn only_a_declared_union_makes_a_type_data() {
    let changed = ["Break $ changed type (before: number; after: string)"];
    let case = |schema, expected| under_schema(&schema, json!(1), json!("x"), expected);
    case(json!({"type": ["integer", "string"]}), &[]);
    case(json!({"type": "string"}), &changed);
    case(json!({}), &changed);
    let union = json!({"items": {"type": ["number", "string"]}});
    under_schema(&union, json!([1, null]), json!(["x"]), &[]);
}

#[test]
fn an_optional_field_that_vanishes_is_a_doubt() {
    let case = |a: Value, required: &[&str], expected| {
        let schema = json!({"properties": {"a": a, "b": {}}, "required": required});
        under_schema(&schema, json!({"a": 1, "b": 2}), json!({"b": 2}), expected);
    };
    case(json!({"type": "number"}), &["b"], &[GONE]);
    case(json!({"type": ["number", "null"]}), &[], &[GONE]);
    case(json!({"type": "number"}), &[], &[REMOVED]);
    case(json!({"type": "number"}), &["a", "b"], &[REMOVED]);
    let undeclared = json!({"properties": {"b": {}}, "required": ["b"]});
    under_schema(
        &undeclared,
        json!({"a": 1, "b": 2}),
        json!({"b": 2}),
        &[REMOVED],
    );
    let rows = json!({"items": {"properties": {"a": {}, "b": {}}, "required": ["b"]}});
    let (full, bare) = (json!({"a": 1, "b": 2}), json!({"b": 2}));
    under_schema(&rows, json!([full]), json!([bare, full]), &[]);
}

#[test]
fn each_element_needs_the_keys_of_some_old_one() {
    let some = "Break $[].b is missing from some elements (before: number; after: absent)";
    let (full, bare) = (json!({"a": 1, "b": 2}), json!({"a": 1}));
    gives(json!([full, full]), json!([full, bare]), &[some]);
    gives(json!([full, bare]), json!([bare, bare, full]), &[]);
    let gone = "Doubt $[].b is optional, and no longer appears (before: number; after: absent)";
    gives(json!([full, bare]), json!([bare]), &[gone]);

    let text = json!({"type": "text", "text": "t"});
    let image = json!({"type": "image", "data": "d", "mimeType": "m"});
    gives(json!([text, image]), json!([text]), &[]);
    let cut = json!({"type": "image", "data": "d", "size": 1});
    let found = lines(&json!([image, {"x": 1, "y": 2}]), &json!([cut]), None);
    assert_eq!(
        found[0],
        "Break $[].mimeType was removed (before: string; after: absent)"
    );
    assert_eq!(found.len(), 2);
}

#[test]
fn the_variants_of_a_union_come_and_go() {
    let variant = |key: &str| json!({"type": "object", "properties": {key: {}}, "required": [key]});
    let schema = json!({"oneOf": [variant("a"), variant("b"), {"type": "null"}]});
    let added = "Harmless $.b was added (before: absent; after: number)";
    under_schema(&schema, json!({"a": 1}), json!({"b": 1}), &[added]);
    let unknown = json!({"oneOf": [variant("b"), variant("c")]});
    under_schema(
        &unknown,
        json!({"a": 1}),
        json!({"b": 1}),
        &[REMOVED, added],
    );
}

#[test]
fn the_keys_of_a_map_are_data_and_its_values_are_not() {
    let map = json!({"properties": {"a": {}}, "additionalProperties": {"type": "object"}});
    let before = || json!({"a": 1, "ca": {"n": 1}});
    under_schema(&map, before(), json!({"a": 1, "ny": {"n": 2}}), &[]);
    under_schema(&map, before(), json!({"a": 1}), &[]);
    let inner = "Break $.*.n was removed (before: number; after: absent)";
    under_schema(&map, before(), json!({"a": 1, "ny": {}}), &[inner]);
    under_schema(&map, before(), json!({"ca": {"n": 1}}), &[GONE]);
    for open in [json!(true), json!({})] {
        let schema = json!({"type": "object", "additionalProperties": open});
        under_schema(&schema, json!({"a": 1}), json!({}), &[REMOVED]);
    }
}

#[test]
fn among_very_many_layouts_only_the_common_keys_are_expected() {
    let rows = |n: usize| {
        (0..n)
            .map(|n| json!({"id": 1, format!("k{n}"): 1}))
            .collect()
    };
    let gravest = |before: Value, after| shapes(&before, &after, None).remove(0);
    assert_eq!(gravest(rows(64), json!([{"id": 1}])).weight, Weight::Break);
    assert_eq!(gravest(rows(65), json!([{"id": 1}])).weight, Weight::Doubt);
    let lost = gravest(rows(65), json!([{"k1": 1}]));
    assert_eq!((lost.weight, &*lost.path), (Weight::Break, "$[].id"));
}

#[test]
fn a_schema_that_cannot_be_read_is_unknown() {
    let found = lines(&json!(1), &json!(1), Some(&json!({"$ref": "#/no"})));
    assert!(
        found[0].starts_with("Unknown $ was not compared"),
        "{found:?}"
    );
}

/// Few keys, so that elements overlap in every way.
fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i8>().prop_map(Value::from),
        Just(json!(0.5)),
        Just(json!("text")),
    ];
    leaf.prop_recursive(4, 48, 5, |inner| {
        let key = prop::sample::select(&["a", "b", "c", "d"][..]);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

/// With other data, arrays reversed and repeated, and `extra` put in objects as `coins` fall.
fn extended(value: &Value, extra: &Value, coins: &mut u64) -> Value {
    *coins = coins.rotate_left(1);
    match value {
        Value::Array(items) => {
            let twice = items.iter().rev().chain(items.first());
            twice.map(|it| extended(it, extra, coins)).collect()
        }
        Value::Object(fields) => {
            let added = (*coins & 1 == 1).then(|| ("extra".to_owned(), extra.clone()));
            let fields = fields
                .iter()
                .map(|(key, it)| (key.clone(), extended(it, extra, coins)));
            fields.chain(added).collect()
        }
        Value::Number(_) => json!(*coins as f64 / 3.0),
        Value::String(_) => json!("other"),
        other => other.clone(),
    }
}

/// The steps to each property, where `None` is every element of an array.
fn properties(value: &Value) -> Vec<Vec<Option<&str>>> {
    let items = value.as_array().into_iter().flatten().map(|it| (None, it));
    let fields = value.as_object().into_iter().flatten();
    let mut paths = Vec::new();
    for (step, inner) in items.chain(fields.map(|(key, it)| (Some(key.as_str()), it))) {
        paths.extend(step.map(|_| vec![step]));
        paths.extend(
            properties(inner)
                .into_iter()
                .map(|rest| [vec![step], rest].concat()),
        );
    }
    paths
}

fn delete(value: &mut Value, path: &[Option<&str>]) {
    match (value, path) {
        (Value::Object(fields), [Some(key)]) => drop(fields.remove(*key)),
        (Value::Object(fields), [Some(key), rest @ ..]) => {
            fields
                .get_mut(*key)
                .into_iter()
                .for_each(|it| delete(it, rest));
        }
        (Value::Array(items), [None, rest @ ..]) => {
            items.iter_mut().for_each(|it| delete(it, rest));
        }
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_value_matches_itself(value in any_value()) {
        prop_assert_eq!(shapes(&value, &value, None), []);
    }

    #[test]
    fn a_value_matches_any_extension(value in any_value(), extra in any_value(), mut coins: u64) {
        for change in shapes(&value, &extended(&value, &extra, &mut coins), None) {
            prop_assert_eq!(change.weight, Weight::Harmless);
            prop_assert!(change.path.ends_with(".extra"));
        }
    }

    #[test]
    fn no_deletion_goes_unseen(value in any_value()) {
        for path in properties(&value) {
            let mut cut = value.clone();
            delete(&mut cut, &path);
            let steps = path.iter().map(|step| step.map_or("[]".to_owned(), |key| format!(".{key}")));
            let spelled = format!("${}", steps.collect::<String>());
            // Only within an array can other elements show that a property is optional.
            let mildest = if path.contains(&None) { Weight::Doubt } else { Weight::Break };
            let changes = shapes(&value, &cut, None);
            let seen = changes.iter().any(|it| it.path == spelled && it.weight <= mildest);
            prop_assert!(seen, "{spelled} in {changes:?}");
        }
    }

    #[test]
    fn a_deletion_from_one_of_like_elements_breaks(row in any_value(), at in 0..3_usize) {
        for path in properties(&row).into_iter().filter(|path| !path.contains(&None)) {
            let rows = json!([row, row, row]);
            let mut cut = rows.clone();
            delete(&mut cut[at], &path);
            prop_assert_eq!(shapes(&rows, &cut, None)[0].weight, Weight::Break);
        }
    }
}
