use serde_json::{Map, Value, json};

use super::Role::{Input, Output};
use super::Rules::{Port, Release};
use super::*;

fn lines(before: &Value, after: &Value, role: Role, rules: Rules) -> Vec<String> {
    let changes = contracts(before.into(), after.into(), role, rules);
    let line = |change: &Change| format!("{:?} {change}", change.weight);
    changes.iter().map(line).collect()
}

#[track_caller]
fn gives(role: Role, before: Value, after: Value, expected: &[&str]) {
    assert_eq!(lines(&before, &after, role, Release), expected);
}

#[track_caller]
fn same(one: Value, other: Value) {
    for role in [Input, Output] {
        gives(role, one.clone(), other.clone(), &[]);
        gives(role, other.clone(), one.clone(), &[]);
    }
}

fn of(types: impl serde::Serialize) -> Value {
    json!({"type": types})
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn array(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

#[test]
fn spelling_is_no_change() {
    let point = object(json!({"x": of("number"), "y": of("number")}), &["x", "y"]);
    same(
        array(point.clone()),
        json!({"type": "array", "items": {"$ref": "#/$defs/P"}, "$defs": {"P": point}}),
    );
    same(
        point.clone(),
        json!({"allOf": [
            object(json!({"y": of("number")}), &["y"]),
            {"properties": {"x": of("number")}, "required": ["x"]},
        ]}),
    );
    same(
        point.clone(),
        json!({"title": "P", "description": "d", "additionalProperties": false, "type": "object",
            "$schema": "http://json-schema.org/draft-07/schema#", "required": ["y", "x"],
            "properties": {"y": {"type": "number", "format": "double"}, "x": of("number")}}),
    );
    same(
        of(["string", "null"]),
        json!({"anyOf": [of("null"), of("string")]}),
    );
    same(
        json!({"enum": ["a", "b", 1, null]}),
        json!({"oneOf": [{"const": 1.0}, {"const": "b", "title": "B"}, {"const": "a"}, of("null")]}),
    );
    same(json!({"enum": [true, false]}), of("boolean"));
    same(
        json!({"type": "integer", "enum": [1, 1.5]}),
        json!({"const": 1}),
    );
    same(
        json!({"type": "string", "enum": ["a", 1]}),
        json!({"allOf": [{"enum": ["a", "b"]}, {"enum": ["a", "c"]}]}),
    );
    same(json!({"anyOf": [of("string"), false]}), of("string"));
    same(json!({"items": of("string")}), array(of("string")));
    same(
        json!({"properties": {"a": true}}),
        object(json!({"a": {}}), &[]),
    );
    same(
        json!({"type": "integer", "minimum": -9007199254740991_i64, "maximum": 2147483647}),
        of("integer"),
    );
    same(json!({"type": "string", "minLength": 0}), of("string"));
}

#[test]
fn a_stated_type_outweighs_the_keywords_beside_it() {
    let string = json!({"type": "string", "properties": {"a": {}}, "items": {}});
    same(string, of("string"));
}

#[test]
fn an_input_may_only_widen_and_an_output_only_narrow() {
    let (integer, number) = (|| of("integer"), || of("number"));
    let narrowed = "Break $ changed type (before: number; after: integer)";
    gives(Input, number(), integer(), &[narrowed]);
    let fewer = "Harmless $ has fewer types (before: number; after: integer)";
    gives(Output, number(), integer(), &[fewer]);
    let more = "Harmless $ accepts more types (before: integer; after: number)";
    gives(Input, integer(), number(), &[more]);
    let anything = "Break $ changed type (before: integer; after: any type)";
    gives(Output, integer(), json!({}), &[anything]);
    let nullable = "Break $ changed type (before: integer; after: integer or null)";
    gives(Output, integer(), of(["null", "integer"]), &[nullable]);
    let nothing = "Break $ changed type (before: integer; after: nothing)";
    gives(Input, integer(), json!(false), &[nothing]);
}

#[test]
fn a_rename_is_a_removal_and_an_addition_with_their_paths() {
    let rows = |name: &str| array(object(json!({name: of("string")}), &[]));
    let expected = [
        "Break $[].old was removed (before: string; after: absent)",
        "Harmless $[][\"a new\"] was added (before: absent; after: string)",
    ];
    gives(Output, rows("old"), rows("a new"), &expected);
    gives(Input, rows("old"), rows("a new"), &expected);
}

#[test]
fn what_is_required_matters_by_role() {
    let with = |required| object(json!({"a": of("string")}), required);
    let demanded = "Break $.a is newly required (before: optional; after: required)";
    gives(Input, with(&[]), with(&["a"]), &[demanded]);
    gives(Output, with(&[]), with(&["a"]), &[]);
    let fresh = "Break $.a is newly required (before: absent; after: required)";
    gives(Input, of("object"), with(&["a"]), &[fresh]);
    let undeclared = || object(json!({}), &["a"]);
    gives(Input, of("object"), undeclared(), &[fresh]);
    gives(Output, of("object"), undeclared(), &[]);
    let loosened =
        |weight| format!("{weight} $.a became optional (before: required; after: optional)");
    gives(Input, with(&["a"]), with(&[]), &[&loosened("Harmless")]);
    gives(Output, with(&["a"]), with(&[]), &[&loosened("Break")]);
    let nullable = |required| object(json!({"a": of(["string", "null"])}), required);
    gives(
        Output,
        nullable(&["a"]),
        nullable(&[]),
        &[&loosened("Harmless")],
    );
}

#[test]
fn an_input_enum_may_only_grow() {
    let one_of = |values: &[&str]| json!({"enum": values});
    let fewer = r#"Break $ allows fewer values (before: "c", "a"; after: "b", "a")"#;
    gives(Input, one_of(&["a", "c"]), one_of(&["a", "b"]), &[fewer]);
    let closed = r#"Break $ allows fewer values (before: any string; after: "a")"#;
    gives(Input, of("string"), one_of(&["a"]), &[closed]);
    gives(Output, of("string"), one_of(&["a"]), &[]);
    let opened = r#"Harmless $ allows more values (before: "a"; after: any string)"#;
    gives(Input, one_of(&["a"]), of("string"), &[opened]);
    gives(Output, one_of(&["a"]), of("string"), &[opened]);
    let flag = "Break $ allows fewer values (before: any boolean; after: true)";
    gives(Input, of("boolean"), json!({"const": true}), &[flag]);
    let fraction = "Break $ allows fewer values (before: 1.5, 2.5; after: 2.5)";
    gives(
        Input,
        json!({"enum": [1.5, 2.5]}),
        json!({"const": 2.5}),
        &[fraction],
    );
    let retyped = "Break $ changed type (before: string or integer; after: string)";
    gives(
        Input,
        json!({"enum": ["a", "b", 1]}),
        one_of(&["a"]),
        &[retyped],
    );
    same(
        json!({"type": "integer", "enum": [1, 2]}),
        json!({"enum": [2, 1]}),
    );
}

#[test]
fn a_tighter_input_constraint_is_a_doubt() {
    let with = |keyword: &str, value: Value| json!({"type": ["string", "null"], keyword: value});
    for (keyword, loose, tight) in [
        ("minimum", json!(-5), json!(-1)),
        ("minItems", json!(1), json!(2)),
        ("maxLength", json!(9), json!(3)),
    ] {
        let doubt = |before: String| {
            let what = "Doubt $ may refuse values that it accepted";
            format!("{what} (before: {before}; after: {keyword} {tight})")
        };
        let (wide, narrow) = (with(keyword, loose.clone()), with(keyword, tight.clone()));
        let (moved, new) = (
            doubt(format!("{keyword} {loose}")),
            doubt(format!("no {keyword}")),
        );
        gives(Input, wide.clone(), narrow.clone(), &[&moved]);
        gives(Input, of(["string", "null"]), narrow.clone(), &[&new]);
        gives(Input, narrow.clone(), wide.clone(), &[]);
        assert!(lines(&wide, &narrow, Input, Port).is_empty());
        gives(Output, wide, narrow.clone(), &[]);
        let respelled = json!({"anyOf": [{"type": "string", keyword: tight}, of("null")]});
        same(narrow, respelled);
    }
    let pattern = |source| with("pattern", json!(source));
    assert_eq!(lines(&pattern("a"), &pattern("b"), Input, Release).len(), 1);
    same(pattern("a"), json!({"allOf": [pattern("a")]}));
    let nullable = |least| json!({"anyOf": [{"type": "number", "minimum": least}, of("null")]});
    assert_eq!(lines(&nullable(1), &nullable(2), Input, Release).len(), 1);
}

#[test]
fn maps_and_tuples_are_compared_by_their_values() {
    let map = |values| json!({"type": "object", "additionalProperties": of(values)});
    let changed = |path| format!("Break {path} changed type (before: string; after: number)");
    gives(Input, map("string"), map("number"), &[&changed("$.*")]);
    gives(Input, map("string"), of("object"), &[]);
    gives(Output, of("object"), map("string"), &[]);
    let untyped = "Break $.* changed type (before: string; after: any type)";
    gives(Output, map("string"), of("object"), &[untyped]);
    let patterned = |patterns| json!({"type": "object", "patternProperties": patterns});
    same(map("string"), patterned(json!({"^.*$": of("string")})));
    same(
        of("object"),
        patterned(json!({"^a": of("string"), "^b": of("number")})),
    );

    let pair = |second| json!({"type": "array", "prefixItems": [of("string"), of(second)]});
    gives(Output, pair("string"), pair("number"), &[&changed("$[1]")]);
    same(
        pair("number"),
        json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "array",
            "items": [of("string"), of("number")]}),
    );
    same(pair("string"), array(of("string")));
    let rest = |items| json!({"type": "array", "prefixItems": [{}], "items": of(items)});
    gives(Output, rest("string"), rest("number"), &[&changed("$[]")]);
    let loose = "Break $[] changed type (before: string; after: any type)";
    gives(Output, array(of("string")), of("array"), &[loose]);
}

#[test]
fn variants_are_matched_by_tag_and_then_by_fit() {
    let variant =
        |tag: &str, field: &str| object(json!({"kind": {"const": tag}, field: of("string")}), &[]);
    let union = |variants: &[Value]| json!({"oneOf": variants});
    let (a, b) = (variant("a", "x"), variant("b", "y"));
    let both = union(&[a.clone(), b.clone()]);
    same(both.clone(), union(&[b.clone(), a.clone()]));
    let swapped = union(&[variant("a", "y"), variant("b", "x")]);
    assert_eq!(
        lines(&both, &swapped, Output, Release)[..2],
        [
            "Break $.x was removed (before: string; after: absent)",
            "Break $.y was removed (before: string; after: absent)"
        ]
    );
    let grown = "Harmless $ has new variants (before: 1; after: 2)";
    gives(Input, a.clone(), both.clone(), &[grown]);
    assert_eq!(
        lines(&both, &a, Input, Release)[0],
        r#"Break $.kind allows fewer values (before: "b"; after: "a")"#
    );
    let plain = |field: &str| object(json!({field: of("string")}), &[]);
    same(
        union(&[plain("x"), plain("y")]),
        union(&[plain("y"), plain("x")]),
    );
    let wide = object(json!({"x": of("string"), "p": {}, "q": {}, "r": {}}), &[]);
    let found = lines(&plain("x"), &union(&[plain("y"), wide]), Output, Release);
    assert!(
        found.iter().all(|it| it.starts_with("Harmless")),
        "{found:?}"
    );
    let listed = |values| object(json!({"kind": {"enum": values}}), &[]);
    let found = lines(
        &listed(["b", "c"]),
        &union(&[listed(["a", "b"]), plain("y")]),
        Input,
        Release,
    );
    assert!(
        found[0].starts_with("Break $.kind allows fewer"),
        "{found:?}"
    );
}

#[test]
fn ports_may_differ_in_nulls_and_in_output_integers() {
    let strict = object(json!({"a": of("integer")}), &["a"]);
    let lax = object(json!({"a": of(["number", "null"])}), &[]);
    assert_eq!(
        lines(&strict, &lax, Output, Port),
        ["Harmless $.a became optional (before: required; after: optional)"]
    );
    assert!(lines(&of(["array", "null"]), &of("array"), Input, Port).is_empty());
    assert_eq!(
        lines(&of("number"), &of("integer"), Input, Port),
        ["Break $ changed type (before: number; after: integer)"]
    );
}

#[test]
fn a_recursive_schema_is_compared_once_round() {
    let tree = |leaf| {
        object(
            json!({"leaf": of(leaf), "kids": array(json!({"$ref": "#"}))}),
            &[],
        )
    };
    let mut unrolled = tree("string");
    unrolled["properties"]["kids"]["items"] = tree("string");
    same(tree("string"), unrolled);
    let changed = |path| format!("Break {path} changed type (before: string; after: number)");
    let expected = [changed("$.kids[].leaf"), changed("$.leaf")];
    assert_eq!(
        lines(&tree("string"), &tree("number"), Output, Release),
        expected
    );
}

#[test]
fn a_discarded_pairing_vouches_for_nothing() {
    let to = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let holder = |name| object(json!({"inner": to(name)}), &[]);
    let node = |field: &str, next| object(json!({"link": to(next), field: of("string")}), &[]);
    let schema = |first: Value, defs: Value| {
        let mut root = object(json!({"a": first, "b": to("Link")}), &[]);
        root["$defs"] = defs;
        root
    };
    // Entered at `Entry`, the cycle closes inside `Link`, which so seems to be unchanged.
    let before = schema(
        to("Entry"),
        json!({"Entry": holder("Node"), "Node": node("x", "Link"), "Link": holder("Entry")}),
    );
    let after = schema(
        json!({"anyOf": [to("Entry"), to("Good")]}),
        json!({"Entry": holder("Node"), "Node": node("y", "Link"), "Link": holder("Entry"),
            "Good": holder("Kept"), "Kept": node("x", "Fine"), "Fine": holder("Good")}),
    );
    assert_eq!(
        lines(&before, &after, Output, Release)[0],
        "Break $.b.inner.inner.x was removed (before: string; after: absent)"
    );
}

/// Each level refers twice to the next.
fn doubling(levels: usize, leaf: &str, level: fn(Value) -> Value) -> Value {
    let to = |n: usize| json!({"$ref": format!("#/$defs/{n}")});
    let mut defs: Map<_, _> = (0..levels)
        .map(|n| (n.to_string(), level(to(n + 1))))
        .collect();
    defs.insert(levels.to_string(), of(leaf));
    json!({"$ref": "#/$defs/0", "$defs": defs})
}

#[test]
fn shared_parts_are_compared_once() {
    let fields: fn(Value) -> Value = |next| object(json!({"l": next, "r": next}), &[]);
    let either: fn(Value) -> Value = |next| json!({"anyOf": [next, next]});
    let both: fn(Value) -> Value = |next| json!({"allOf": [next, next]});
    for (level, expected) in [(fields, MOST_CHANGES), (either, 1), (both, 1)] {
        let (before, after) = (doubling(60, "string", level), doubling(60, "number", level));
        let found = lines(&before, &after, Output, Release);
        assert_eq!(found.len(), expected);
        assert!(found[0].ends_with("changed type (before: string; after: number)"));
    }
}

#[test]
fn unchanged_variants_that_share_parts_are_compared_once() {
    let variants: fn(Value) -> Value = |next| json!({"anyOf": [object(json!({"a": next}), &[]), object(json!({"a": next}), &["a"])]});
    let before = doubling(40, "string", variants);
    let mut after = before.clone();
    after["title"] = "Reworded".into();
    gives(Output, before, after, &[]);
}

#[test]
fn the_limit_grows_with_the_schema() {
    let union = |variants: usize| {
        let tagged = |tag| object(json!({"kind": {"const": tag}}), &[]);
        json!({"anyOf": (0..variants).map(tagged).collect::<Value>()})
    };
    let added = "Harmless $ has new variants (before: 250; after: 251)";
    gives(Input, union(250), union(251), &[added]);
}

#[test]
fn a_long_list_of_constants_is_within_the_limit() {
    let constants: Vec<_> = (0..5000).map(|n| json!({"const": n})).collect();
    let numbers: Vec<_> = (0..5000).collect();
    gives(
        Input,
        json!({"oneOf": constants}),
        json!({"enum": numbers}),
        &[],
    );
}

#[test]
fn what_cannot_be_compared_is_unknown_and_not_a_pass() {
    let choice = |n: usize| json!({"anyOf": [{"required": [format!("a{n}")]}, {"minimum": n}]});
    let product = json!({"allOf": (0..40).map(choice).collect::<Vec<_>>()});
    let chain = |leaf| doubling(1000, leaf, array);
    for (before, after, why) in [
        (product, of("object"), "past the limit"),
        (json!({"$ref": "#"}), of("object"), "past the limit"),
        (chain("string"), chain("number"), "past the limit"),
        (of("Object"), of("object"), "\"Object\" is not a type"),
        (of("object"), json!({"$ref": "#/no"}), "points at nothing"),
    ] {
        let found = lines(&before, &after, Input, Release);
        assert_eq!(found.len(), 1);
        assert!(found[0].starts_with("Unknown $ was not compared") && found[0].contains(why));
        gives(Input, after.clone(), after, &[]);
    }
}

#[test]
fn a_root_can_lie_inside_a_wrapper() {
    let mut wrapped = object(json!({"result": {"$ref": "#/$defs/L"}}), &["result"]);
    wrapped["$defs"] = json!({"L": array(of("string"))});
    let inside = Root {
        schema: &wrapped,
        inside: Some("result"),
    };
    let against = |bare: Value| contracts(inside, (&bare).into(), Output, Release);
    assert_eq!(against(array(of("string"))), []);
    assert_eq!(against(array(of("number")))[0].path, "$[]");
}
