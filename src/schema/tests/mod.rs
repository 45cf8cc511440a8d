//! The module is tested through its interface, one topic a file.

mod compiling;
mod conformance;
mod describing;
mod generating;
mod inspecting;
mod limits;
mod random;
mod searching;
mod wording;

use std::path::Path;

use serde_json::{Value, json};

use super::document::Document;
use super::*;

const DRAFT_07: &str = "http://json-schema.org/draft-07/schema#";

fn compiled(schema: &Value) -> Schema {
    Schema::compile(schema).unwrap_or_else(|error| panic!("{error}"))
}

fn said(schema: &Value, value: &Value) -> Vec<String> {
    let violations = compiled(schema).violations(value).unwrap();
    violations.iter().map(ToString::to_string).collect()
}

#[track_caller]
fn separates(schema: Value, good: Value, bad: Value) {
    assert_eq!(said(&schema, &good), [""; 0], "{schema}");
    assert!(!said(&schema, &bad).is_empty(), "{schema} accepts {bad}");
}

fn hints(tool_name: &str, read_only: bool) -> Hints<'_> {
    Hints {
        tool_name,
        description: "",
        read_only,
        scratch: Path::new("/scratch"),
    }
}

fn requiring(name: &str, property: Value) -> Value {
    json!({"type": "object", "properties": {name: property}, "required": [name]})
}

fn build(name: &str, property: Value, hints: &Hints) -> Result<Value, String> {
    let schema = requiring(name, property);
    arguments(&schema, &compiled(&schema), hints).map(|built| built[name].clone())
}

#[track_caller]
fn gives(name: &str, property: Value, expected: Value) {
    assert_eq!(
        build(name, property.clone(), &hints("t", true)),
        Ok(expected),
        "{name}: {property}"
    );
}

#[track_caller]
fn too_costly<T>(outcome: Result<T, SchemaError>, part: &str) {
    let outcome = outcome.map(drop);
    assert!(
        matches!(&outcome, Err(SchemaError::TooCostly(m)) if m.contains(part)),
        "{outcome:?}"
    );
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}
