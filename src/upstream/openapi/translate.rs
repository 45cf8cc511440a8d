//! An OpenAPI schema as a JSON Schema that stands alone.
//!
//! It errs on the side of allowing: `oneOf` becomes `anyOf`, since real alternatives overlap, and
//! formats only guide the values that are built.

use serde_json::{Map, Value, json};

use super::document::Document;
use crate::json::{entries, items};

pub const FORMAT: &str = "x-format";
const TYPES: [&str; 7] = [
    "array", "boolean", "integer", "null", "number", "object", "string",
];
/// Marks a reference to a schema without its list of subtypes, which would lead back to the subtype.
const AS_BASE: &str = "base ";
const MOST_PARTS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Request,
    Response,
}

pub fn translate(
    document: &Document,
    schema: &Value,
    direction: Direction,
) -> Result<Value, String> {
    let mut translator = Translator {
        document,
        direction,
        references: Vec::new(),
    };
    let root = translator.schema(schema, &[], false)?;
    let mut definitions = Map::new();
    while let Some(reference) = translator.references.get(definitions.len()).cloned() {
        let translated = match reference.strip_prefix(AS_BASE) {
            Some(reference) => {
                let own = entries(document.at(reference)?)
                    .filter(|(key, _)| !["oneOf", "anyOf"].contains(&key.as_str()));
                translator.schema(
                    &own.map(|(key, it)| (key, it.clone())).collect(),
                    &[],
                    false,
                )?
            }
            None => translator.schema(document.at(&reference)?, &[], false)?,
        };
        definitions.insert(definitions.len().to_string(), translated);
    }
    Ok(json!({"allOf": [root], "$defs": definitions}))
}

/// The schemas that apply with `schemas` in a translation, taking the alternatives that `choose` gives.
pub fn parts<'a>(
    root: &'a Value,
    schemas: &[&'a Value],
    choose: impl Fn(&'a [Value]) -> &'a [Value],
) -> Vec<&'a Value> {
    let (mut found, mut pending) = (
        Vec::<&Value>::new(),
        Vec::from_iter(schemas.iter().rev().copied()),
    );
    while let Some(schema) = pending.pop().filter(|_| found.len() < MOST_PARTS) {
        if found.iter().any(|known| std::ptr::eq(*known, schema)) {
            continue;
        }
        found.push(schema);
        pending.extend(
            schema["anyOf"]
                .as_array()
                .into_iter()
                .flat_map(|all| choose(all))
                .rev(),
        );
        pending.extend(
            schema["$ref"]
                .as_str()
                .and_then(|it| root.pointer(&it[1..])),
        );
        pending.extend(items(&schema["allOf"]).rev());
    }
    found
}

pub fn types(schema: &Value) -> impl Iterator<Item = &str> {
    items(&schema["type"])
        .chain([&schema["type"]])
        .filter_map(Value::as_str)
}

struct Translator<'a> {
    document: &'a Document,
    direction: Direction,
    references: Vec<String>,
}

impl Translator<'_> {
    /// `absent` names the properties that do not travel in this direction. A member of an `allOf`
    /// `is_inherited`, and then stands for itself rather than for its subtypes.
    fn schema(
        &mut self,
        schema: &Value,
        absent: &[String],
        is_inherited: bool,
    ) -> Result<Value, String> {
        if !schema.is_object() {
            return Ok(schema.as_bool().map_or(json!({}), Value::from));
        }
        let absent = [absent, &self.one_way(schema, 0)].concat();
        let mut out = json!({});
        let mut also = Vec::new();
        for (keyword, value) in entries(schema) {
            let translated = match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => {
                    also.push(self.reference(reference, is_inherited)?);
                    continue;
                }
                ("allOf", Value::Array(members)) => {
                    for member in members {
                        // A lone member is only a way to put keywords beside a reference.
                        also.push(self.schema(
                            member,
                            &absent,
                            members.len() > 1 || schema.get("properties").is_some(),
                        )?);
                    }
                    continue;
                }
                ("oneOf" | "anyOf", Value::Array(branches)) if !branches.is_empty() => {
                    let branches = branches
                        .iter()
                        .map(|it| self.branch(it, &schema["discriminator"], &absent));
                    also.push(json!({"anyOf": branches.collect::<Result<Value, _>>()?}));
                    continue;
                }
                // Swagger 2.0 has no `anyOf`, and Slack's description writes it so.
                ("items", Value::Array(branches)) if schema.get("type").is_none() => {
                    also.push(self.schema(&json!({"anyOf": branches}), &absent, false)?);
                    continue;
                }
                ("properties" | "patternProperties", Value::Object(members)) => {
                    // A service ignores a read-only property that it is sent.
                    let kept = members.iter().filter(|(name, _)| {
                        self.direction == Direction::Request || !absent.contains(name)
                    });
                    let mut translated = Map::new();
                    for (name, member) in kept.collect::<Vec<_>>() {
                        let member = if absent.contains(name) {
                            &Value::Null
                        } else {
                            member
                        };
                        translated.insert(name.clone(), self.schema(member, &[], false)?);
                    }
                    translated.into()
                }
                (
                    "items"
                    | "additionalProperties"
                    | "contains"
                    | "propertyNames"
                    | "if"
                    | "then"
                    | "else"
                    | "unevaluatedProperties",
                    _,
                ) => self.schema(value, &[], false)?,
                ("prefixItems", Value::Array(members)) if !members.is_empty() => members
                    .iter()
                    .map(|it| self.schema(it, &[], false))
                    .collect::<Result<_, _>>()?,
                ("required", Value::Array(names)) => {
                    let names = names
                        .iter()
                        .filter_map(Value::as_str)
                        .filter(|name| !absent.iter().any(|it| it == name));
                    std::collections::BTreeSet::from_iter(names)
                        .into_iter()
                        .collect()
                }
                ("type", _) if types(schema).any(|it| TYPES.contains(&it)) => TYPES
                    .into_iter()
                    .filter(|it| types(schema).any(|own| own == *it))
                    .collect(),
                ("minimum", Value::Number(_)) if schema["exclusiveMinimum"] == true => {
                    also.push(json!({"exclusiveMinimum": value}));
                    continue;
                }
                ("maximum", Value::Number(_)) if schema["exclusiveMaximum"] == true => {
                    also.push(json!({"exclusiveMaximum": value}));
                    continue;
                }
                ("example", _) if schema.get("examples").is_none() => {
                    out["examples"] = json!([value]);
                    continue;
                }
                ("format", Value::String(_)) => {
                    out[FORMAT] = value.clone();
                    continue;
                }
                ("pattern", Value::String(_))
                    if crate::schema::check(&json!({"pattern": value})).is_ok() =>
                {
                    value.clone()
                }
                (
                    "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
                    | "maxProperties",
                    _,
                ) if value.is_u64() => value.clone(),
                (
                    "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf",
                    Value::Number(_),
                )
                | ("enum" | "examples", Value::Array(_))
                | ("uniqueItems", Value::Bool(_))
                | ("dependentRequired", Value::Object(_))
                | ("const" | "default", _) => value.clone(),
                _ => continue,
            };
            out[keyword] = translated;
        }
        if !also.is_empty() {
            out["allOf"] = also.into();
        }
        Ok(
            match schema["nullable"] == true || schema["x-nullable"] == true {
                true => json!({"anyOf": [out, {"type": "null"}]}),
                false => out,
            },
        )
    }

    /// The properties of `schema` and its `allOf` that are only sent the other way.
    fn one_way(&self, schema: &Value, depth: usize) -> Vec<String> {
        let flag = if self.direction == Direction::Request {
            "readOnly"
        } else {
            "writeOnly"
        };
        let resolved = |it| self.document.resolve(it).unwrap_or(it);
        let own = entries(&schema["properties"])
            .filter(|(_, it)| it[flag] == true || resolved(it)[flag] == true);
        let inherited = items(&schema["allOf"])
            .filter(|_| depth < 4)
            .flat_map(|it| self.one_way(resolved(it), depth + 1));
        own.map(|(name, _)| name.clone()).chain(inherited).collect()
    }

    fn plain(&mut self, reference: &str) -> Value {
        let index = self
            .references
            .iter()
            .position(|it| it == reference)
            .unwrap_or_else(|| {
                self.references.push(reference.to_owned());
                self.references.len() - 1
            });
        json!({"$ref": format!("#/$defs/{index}")})
    }

    /// A base with a discriminator stands for any of its subtypes, and a subtype has its tag.
    fn reference(&mut self, reference: &str, is_inherited: bool) -> Result<Value, String> {
        let document = self.document;
        let target = document.at(reference)?;
        let has_branches = target.get("oneOf").or(target.get("anyOf")).is_some();
        let branches = items(&target["oneOf"]).chain(items(&target["anyOf"]));
        let mut bases = branches
            .filter_map(|it| document.resolve(it).ok())
            .flat_map(|it| items(&it["allOf"]));
        if is_inherited && bases.any(|it| it["$ref"] == reference) {
            return Ok(self.plain(&format!("{AS_BASE}{reference}")));
        }
        let mapping = entries(&target["discriminator"]["mapping"])
            .filter_map(|(_, it)| Some(pointer(it.as_str()?)));
        let subtypes: Vec<_> = mapping
            .filter(|it| !is_inherited && !has_branches && document.at(it).is_ok())
            .collect();
        if !subtypes.is_empty() {
            let tagged = subtypes
                .iter()
                .map(|it| json!({"allOf": [tag(&target["discriminator"], it), self.plain(it)]}));
            return Ok(json!({"anyOf": tagged.collect::<Value>()}));
        }
        let bases = items(&target["allOf"]).filter_map(|it| document.resolve(it).ok());
        let tags = bases
            .filter(|_| !is_inherited)
            .map(|base| tag(&base["discriminator"], reference));
        Ok(json!({"allOf": tags.chain([self.plain(reference)]).collect::<Value>()}))
    }

    fn branch(
        &mut self,
        branch: &Value,
        discriminator: &Value,
        absent: &[String],
    ) -> Result<Value, String> {
        let tag = branch["$ref"]
            .as_str()
            .map_or(json!({}), |it| tag(discriminator, it));
        Ok(json!({"allOf": [tag, self.schema(branch, absent, false)?]}))
    }
}

/// A discriminator may give the name of a schema in place of a reference.
fn pointer(target: &str) -> String {
    match target.starts_with('#') {
        true => target.to_owned(),
        false => format!("#/components/schemas/{target}"),
    }
}

/// What `discriminator` asks of the schema at `reference`.
fn tag(discriminator: &Value, reference: &str) -> Value {
    let Some(property) = discriminator["propertyName"].as_str() else {
        return json!({});
    };
    let mapped = entries(&discriminator["mapping"])
        .filter(|(_, it)| it.as_str().is_some_and(|it| pointer(it) == reference));
    match Vec::from_iter(mapped.map(|(tag, _)| tag)) {
        // Its name is the tag unless its own schema says otherwise, as many do.
        tags if tags.is_empty() => {
            json!({"properties": {property: {"examples": [reference.rsplit('/').next()]}}})
        }
        tags => json!({"properties": {property: {"enum": tags}}}),
    }
}
