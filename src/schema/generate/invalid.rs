//! Arguments that even a server which coerces types must refuse.

use serde_json::{Value, json};

use super::shape::Shape;
use crate::schema::Schema;
use crate::schema::document::{Document, ROOT};
use crate::schema::inspect::allowed_types;

const MAX_TRIED: usize = 16;

/// `valid` without a required property or, failing that, with an object where none belongs.
pub fn invalid_arguments(input_schema: &Value, compiled: &Schema, valid: &Value) -> Option<Value> {
    let valid = valid.as_object()?;
    let document = Document::read(input_schema).ok()?;
    let shape = Shape::alternatives(&document, &[ROOT]).into_iter().next()?;
    let declared = shape
        .all("properties")
        .filter_map(Value::as_object)
        .flatten();
    let declared: Vec<_> = declared.collect();
    // A server may fill in a default although its schema calls the property required.
    let has_default = |name: &String| {
        declared
            .iter()
            .any(|(key, schema)| *key == name && schema.get("default").is_some())
    };
    let dropped = valid
        .keys()
        .filter(|name| !has_default(name))
        .take(MAX_TRIED)
        .map(|name| {
            let mut arguments = valid.clone();
            arguments.shift_remove(name);
            arguments
        });
    let mistyped = declared
        .iter()
        .take(MAX_TRIED)
        .filter_map(|(name, schema)| {
            let types = allowed_types(&document, document.id(schema)?);
            let mut arguments = valid.clone();
            arguments.insert((*name).clone(), json!({ "unexpected": "object" }));
            (!types.contains(&"object")).then_some(arguments)
        });
    let mut candidates = dropped.chain(mistyped).map(Value::Object);
    candidates.find(|arguments| {
        compiled
            .violations(arguments)
            .is_ok_and(|found| !found.is_empty())
    })
}
