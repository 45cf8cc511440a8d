//! Agreement with the specification where a reference depends on the route to it.

use super::*;

const DIALECTS: [(&str, &str); 5] = [
    (
        "draft2020-12",
        "https://json-schema.org/draft/2020-12/schema",
    ),
    (
        "draft2019-09",
        "https://json-schema.org/draft/2019-09/schema",
    ),
    ("draft7", DRAFT_07),
    ("draft6", "http://json-schema.org/draft-06/schema#"),
    ("draft4", "http://json-schema.org/draft-04/schema#"),
];

fn anchored(kind: &str) -> Value {
    json!({"$dynamicAnchor": "cell", "type": kind})
}

/// A resource whose items are whatever the outermost `cell` is.
fn row() -> Value {
    json!({"$id": "row", "items": {"$dynamicRef": "#cell"}, "$defs": {"any": {"$dynamicAnchor": "cell"}}})
}

fn row_of(kind: &str) -> Value {
    json!({"$id": kind, "$ref": "row", "$defs": {"cell": anchored(kind)}})
}

#[test]
fn each_route_to_a_dynamic_reference_has_its_own_target() {
    let schema = json!({
        "properties": {"a": {"$ref": "string"}, "b": {"$ref": "number"}},
        "$defs": {"row": row(), "a": row_of("string"), "b": row_of("number")},
    });
    separates(schema.clone(), json!({"a": ["x"]}), json!({"a": [1]}));
    separates(schema, json!({"b": [1]}), json!({"b": ["x"]}));
}

#[test]
fn the_outermost_anchor_wins_although_the_root_has_none() {
    let outer = json!({"$id": "outer", "$ref": "number", "$defs": {"cell": anchored("string")}});
    let schema = json!({"$ref": "outer", "$defs": {"o": outer, "n": row_of("number"), "r": row()}});
    separates(schema, json!(["x"]), json!([1]));
}

#[test]
fn a_resource_that_was_left_is_out_of_scope() {
    let left = json!({"$id": "left", "$defs": {"cell": anchored("number")}});
    let schema = json!({"if": left, "then": row_of("string"), "$defs": {"row": row()}});
    separates(schema, json!(["x"]), json!([1]));
}

#[test]
fn a_resource_that_a_pointer_only_passes_is_out_of_scope() {
    let passed =
        json!({"$id": "passed", "$defs": {"cell": anchored("number"), "in": row_of("string")}});
    let schema = json!({"$ref": "passed#/$defs/in", "$defs": {"p": passed, "row": row()}});
    separates(schema, json!(["x"]), json!([1]));
}

#[test]
fn a_recursive_reference_follows_its_route_too() {
    let tree = json!({"$id": "tree", "$recursiveAnchor": true, "items": {"$recursiveRef": "#"}});
    let thin = json!({"$id": "thin", "$recursiveAnchor": true, "$ref": "tree", "maxItems": 1});
    let schema = json!({
        "$schema": DIALECTS[1].1,
        "properties": {"thin": {"$ref": "thin"}, "any": {"$ref": "tree"}},
        "$defs": {"tree": tree, "thin": thin},
    });
    separates(schema, json!({"any": [[1, 2]]}), json!({"thin": [[1, 2]]}));
}

#[test]
fn routes_that_multiply_are_refused() {
    let all: Vec<_> = (0..12).map(|n| json!({"$ref": format!("r{n}")})).collect();
    let resource =
        |n| json!({"$id": format!("r{n}"), "prefixItems": all, "items": {"$dynamicRef": "#"}});
    let defs: Value = (0..12).map(|n| (n.to_string(), resource(n))).collect();
    too_costly(Schema::compile(&json!({"$defs": defs})), "subschemas");
}

#[test]
fn odd_identifiers_and_spellings_leave_pointers_working() {
    let text = json!({"type": "string"});
    for odd in [
        json!({"$id": "Page<User> list"}),
        json!({"$id": "Page"}),
        json!({"$id": "urn:example:page"}),
        json!({"$id": "#page"}),
        json!({"$id": ""}),
        json!({"$schema": "HTTP://json-schema.org/draft/7/schema/"}),
        json!({"properties": {"a": {"$id": "Twice"}, "b": {"$id": "Twice"}}}),
    ] {
        let mut schema = odd;
        schema["items"] = json!({"$ref": "#/$defs/100% text"});
        schema["$defs"] = json!({"100% text": text});
        separates(schema, json!(["x"]), json!([1]));
    }
}

/// `JSON_SCHEMA_TEST_SUITE` is a checkout of json-schema-org/JSON-Schema-Test-Suite.
#[test]
#[ignore = "needs the official test suite"]
fn the_official_suite_agrees() {
    let Some(suite) = std::env::var_os("JSON_SCHEMA_TEST_SUITE") else {
        return;
    };
    let (mut agreed, mut wrong) = (0, Vec::new());
    for (folder, dialect) in DIALECTS {
        for file in Path::new(&suite)
            .join("tests")
            .join(folder)
            .read_dir()
            .unwrap()
        {
            let file = file.unwrap().path();
            // Formats are asserted here, and the suite has them as annotations.
            if file.is_dir() || file.ends_with("format.json") {
                continue;
            }
            let groups: Vec<Value> =
                serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
            for mut group in groups {
                if let Some(schema) = group["schema"].as_object_mut() {
                    schema.entry("$schema").or_insert(dialect.into());
                }
                let schema = Schema::compile(&group["schema"]);
                let served = group["schema"].to_string().contains("//localhost:1234/");
                let remote = |why: &String| {
                    served && (why.contains("never fetched") || why.contains("dialect"))
                };
                if schema.as_ref().is_err_and(|why| remote(&why.to_string())) {
                    continue;
                }
                for test in crate::json::items(&group["tests"]) {
                    let found = schema.as_ref().map(|it| it.violations(&test["data"]));
                    match &found {
                        Ok(Ok(found)) if test["valid"] == found.is_empty() => agreed += 1,
                        _ => wrong.push(format!(
                            "{folder}: {}: {}: {found:?}",
                            group["description"], test["description"]
                        )),
                    }
                }
            }
        }
        println!("up to {folder}: {agreed} agree");
    }
    assert!(wrong.is_empty() && agreed >= 1_869, "{agreed}; {wrong:#?}");
}
