//! What a schema says about itself: the type of its root, its parts, and its headers.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::document::{Document, Id, ROOT};
use super::expansion;
use super::json::{members, show};
use super::types::Types;

const MAX_PROBLEMS: usize = 10;
const HEADER: &str = "x-mcp-header";
const TYPES: [&str; 6] = ["object", "array", "string", "number", "boolean", "null"];

/// The types that the root allows, as [`super::json_type`] names them, or `None` if it allows any.
pub fn root_types(schema: &Value) -> Option<Vec<&'static str>> {
    let document = Document::read(schema).ok()?;
    expansion::check(&document).ok()?;
    let types = allowed_types(&document, ROOT);
    (types.len() < TYPES.len()).then_some(types)
}

/// The document must have passed [`expansion::check`].
pub(super) fn allowed_types(document: &Document, id: Id) -> Vec<&'static str> {
    fn narrowed(document: &Document, id: Id, known: &mut HashMap<Id, Types>) -> Types {
        if let Some(&types) = known.get(&id) {
            return types;
        }
        let node = &document.nodes[id];
        let mut of = |id: Id| narrowed(document, id, known);
        let mut types = node
            .targets
            .iter()
            .map(|&target| of(target))
            .fold(Types::ANY, Types::and);
        if !document.is_bare_reference(id) {
            types = types.and(own_types(node.value));
            types = document
                .under(id, "allOf")
                .map(&mut of)
                .fold(types, Types::and);
            for union in ["anyOf", "oneOf"] {
                let branches = document.under(id, union).map(&mut of);
                types = types.and(branches.reduce(Types::or).unwrap_or(Types::ANY));
            }
        }
        known.insert(id, types);
        types
    }
    let types = narrowed(document, id, &mut HashMap::new());
    TYPES
        .into_iter()
        .filter(|name| types.meets(Types::named(name)))
        .collect()
}

fn own_types(schema: &Value) -> Types {
    let limits = [
        schema
            .get("type")
            .map(|_| declared_types(schema).map(Types::named).collect()),
        schema.get("const").map(Types::of),
        schema
            .get("enum")
            .map(|options| members(options).map(Types::of).collect()),
        (schema == false).then_some(Types::NONE),
    ];
    limits.into_iter().flatten().fold(Types::ANY, Types::and)
}

/// The names under `type`, whether it holds one or a list.
pub(super) fn declared_types(schema: &Value) -> impl Iterator<Item = &str> {
    let declared = &schema["type"];
    declared
        .as_str()
        .into_iter()
        .chain(members(declared).filter_map(Value::as_str))
}

/// The schema and all of its subschemas, or none if it cannot be read.
pub fn subschemas(schema: &Value) -> Vec<&Value> {
    let nodes = Document::read(schema).map(|document| document.nodes);
    nodes.into_iter().flatten().map(|node| node.value).collect()
}

/// Breaches of the rules for `x-mcp-header`, for which HTTP clients must drop the tool.
pub fn header_problems(input_schema: &Value) -> Vec<String> {
    let Ok(document) = Document::read(input_schema) else {
        return Vec::new();
    };
    let mut reachable = HashSet::new();
    let mut pending = vec![ROOT];
    while let Some(id) = pending.pop() {
        pending.extend(
            document
                .under(id, "properties")
                .filter(|&child| reachable.insert(child)),
        );
    }
    let mut taken = HashSet::new();
    let problems = document.nodes.iter().enumerate().filter_map(|(id, node)| {
        let header = node.value.get(HEADER)?;
        let name = header.as_str().unwrap_or_default();
        let problem = if !is_token(name) {
            "is not a header name: use letters, digits and hyphens"
        } else if !reachable.contains(&id) {
            "is not on a property that is reached from the root through `properties` alone"
        } else if !taken.insert(name.to_ascii_lowercase()) {
            "is used twice; letter case does not count"
        } else if !is_primitive(&document, id) {
            "is on a property that is not a string, an integer or a boolean"
        } else {
            return None;
        };
        Some(format!(
            "{}: {HEADER} {} {problem}",
            document.path(node.value),
            show(header)
        ))
    });
    problems.take(MAX_PROBLEMS).collect()
}

fn is_token(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    !name.is_empty() && name.chars().all(allowed)
}

/// Whether each type that the property names, null aside, fits a header.
fn is_primitive(document: &Document, id: Id) -> bool {
    let mut seen = HashSet::from([id]);
    let (mut pending, mut types) = (vec![id], Vec::new());
    while let Some(id) = pending.pop() {
        let schema = document.nodes[id].value;
        types.extend(declared_types(schema).filter(|name| *name != "null"));
        if schema.get("type").is_none() {
            pending.extend(expansion::in_place(document, id).filter(|&next| seen.insert(next)));
        }
    }
    !types.is_empty()
        && types
            .iter()
            .all(|name| matches!(*name, "string" | "integer" | "boolean"))
}
