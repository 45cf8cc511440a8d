//! Turns a document into a validator.
//!
//! Each target of a reference moves to a numbered definition, so that the validator follows
//! references as [`Document`] has resolved them, and so that any subschema can be applied alone.

use std::collections::HashMap;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::{Map, Value, json};

use super::document::{Document, Id, ROOT};
use super::json::{address, show};
use super::pattern::LazyPattern;
use super::{SchemaError, dialect, pattern, violation};
use crate::json::entries;

const PATTERN: &str = "x-mcp-smoke-pattern";

/// A validator for the document.
pub fn whole(document: &Document) -> Result<Validator, SchemaError> {
    let mut moved = vec![false; document.nodes.len()];
    for &target in document.nodes.iter().flat_map(|node| &node.targets) {
        moved[target] = true;
    }
    let lowering = Lowering { document, moved };
    lowering.build(json!({ "allOf": [lowering.placed(ROOT)] }))
}

/// A validator for objects like `{"7": value}`, which applies node 7 to the value.
pub fn parts(document: &Document) -> Result<Validator, SchemaError> {
    let ids = 0..document.nodes.len();
    let lowering = Lowering {
        document,
        moved: vec![true; ids.len()],
    };
    let entry = |id: Id| (id.to_string(), reference(id));
    lowering.build(json!({ "properties": ids.map(entry).collect::<Map<_, _>>() }))
}

fn reference(id: Id) -> Value {
    json!({ "$ref": format!("#/definitions/{id}") })
}

struct Lowering<'a> {
    document: &'a Document<'a>,
    moved: Vec<bool>,
}

impl Lowering<'_> {
    fn build(&self, mut root: Value) -> Result<Validator, SchemaError> {
        let moved = (0..self.moved.len()).filter(|&id| self.moved[id]);
        root["definitions"] = moved.map(|id| (id.to_string(), self.lowered(id))).collect();
        self.compile(root).map_err(|error| self.locate(&error))
    }

    fn compile(&self, mut schema: Value) -> Result<Validator, ValidationError<'static>> {
        schema["$schema"] = dialect::uri(self.document.draft).into();
        dialect::options(self.document.draft)
            // At its limit, a key of `patternProperties` would silently count as no match.
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(usize::MAX))
            .with_keyword(PATTERN, |_, source, _| {
                Ok(Box::new(LazyPattern(
                    source.as_str().unwrap_or_default().to_owned(),
                )))
            })
            .build(&schema)
    }

    /// The error has a path in the lowered schema, so find the author's subschema that is at fault.
    fn locate(&self, error: &ValidationError) -> SchemaError {
        if let ValidationErrorKind::Referencing(cause) = error.kind() {
            return SchemaError::UnresolvedRef(format!("$: {cause}").replace('\n', " "));
        }
        let fault = (0..self.document.nodes.len()).find_map(|id| self.fault_in(id));
        SchemaError::Invalid(fault.unwrap_or_else(|| format!("$: {}", error.masked())))
    }

    fn fault_in(&self, id: Id) -> Option<String> {
        let original = self.document.nodes[id].value;
        let path = || self.document.path(original);
        if !original.is_object() {
            let (got, is_schema) = (show(original), original.is_boolean());
            return (!is_schema).then(|| format!("{}: expected a schema, got {got}", path()));
        }
        let alone = self.keywords(id, &|child| match self.document.nodes[child].value {
            Value::Bool(allowed) => Value::Bool(*allowed),
            _ => json!({}),
        });
        let error = self.compile(alone).err()?;
        let found = violation::explain(original, [error]).into_iter().next()?;
        let advice = match found.path.as_str() {
            "$.items" if original["items"].is_array() => "; since 2020-12 a tuple is `prefixItems`",
            "$.required" => "; list the required names on the enclosing object",
            "$.exclusiveMinimum" | "$.exclusiveMaximum" => "; only draft-04 has it as a boolean",
            _ => "",
        };
        let message = found.message.split("; ").next().unwrap_or_default();
        Some(format!("{}{}: {message}{advice}", path(), &found.path[1..]))
    }

    /// What stands where the node stood.
    fn placed(&self, id: Id) -> Value {
        match self.document.nodes[id].value {
            Value::Object(_) if self.moved[id] => reference(id),
            Value::Object(_) => self.lowered(id),
            other => other.clone(),
        }
    }

    fn lowered(&self, id: Id) -> Value {
        let node = &self.document.nodes[id];
        match node.value {
            Value::Object(_) => {}
            // Draft-04 has no boolean schemas where these end up.
            Value::Bool(true) => return json!({}),
            Value::Bool(false) => return json!({ "not": {} }),
            other => return other.clone(),
        }
        let mut body = self.keywords(id, &|child| self.placed(child));
        let mut references: Vec<_> = node.targets.iter().copied().map(reference).collect();
        references.extend(node.meta_reference.iter().map(|uri| json!({ "$ref": uri })));
        if self.document.is_bare_reference(id) {
            // The hidden keywords stay where the meta-schema still checks them.
            body = Value::from_iter([("definitions", Value::from_iter([("hidden", body)]))]);
        }
        // References go inside, where `unevaluatedProperties` sees what they evaluate.
        for reference in references {
            match &mut body["allOf"] {
                Value::Array(conjuncts) => conjuncts.push(reference),
                absent @ Value::Null => *absent = json!([reference]),
                _ => {}
            }
        }
        body
    }

    /// The node without its references and identifiers, and with `child` for each subschema.
    fn keywords(&self, id: Id, child: &dyn Fn(Id) -> Value) -> Value {
        let nodes = &self.document.nodes;
        let placed = |&(_, child): &(&str, Id)| (address(nodes[child].value), child);
        let children: HashMap<_, _> = nodes[id].children.iter().map(placed).collect();
        let node = |value: &Value| children.get(&address(value)).copied();
        let or_child = |value: &Value| node(value).map_or_else(|| value.clone(), child);
        let fields = entries(nodes[id].value);
        let lowered = fields.filter_map(|(keyword, held)| {
            let lowered = match (keyword.as_str(), held) {
                ("$ref" | "$dynamicRef" | "$recursiveRef" | "$id" | "id" | "$schema", _)
                | ("$anchor" | "$dynamicAnchor" | "$recursiveAnchor" | "$vocabulary", _)
                | ("default" | PATTERN, _) => return None,
                // These only annotate, but the validator would assert them before 2019-09.
                ("contentEncoding" | "contentMediaType", Value::String(_)) => return None,
                ("pattern", _) => return Some((PATTERN, held.clone())),
                ("patternProperties", Value::Object(map)) => (map.iter())
                    .map(|(source, schema)| (pattern::portable(source), or_child(schema)))
                    .collect(),
                _ if node(held).is_some() => or_child(held),
                (_, Value::Array(items)) => items.iter().map(or_child).collect(),
                (_, Value::Object(map)) => map
                    .iter()
                    .map(|(key, schema)| (key, or_child(schema)))
                    .collect(),
                _ => held.clone(),
            };
            Some((keyword.as_str(), lowered))
        });
        lowered.collect()
    }
}
