//! One way through a schema's references and combinators: subschemas that all apply.

use serde_json::Value;

use crate::schema::document::{Document, Id};
use crate::schema::inspect::declared_types;
use crate::schema::json::members;

const MAX_ALTERNATIVES: usize = 64;
const MAX_PARTS: usize = 512;
const MAX_OPTIONS: usize = 2_000;
/// Each type, in order of preference, with the keywords that suggest it where none is declared.
const TYPES: [(&str, &[&str]); 7] = [
    ("string", &["pattern", "format", "minLength", "maxLength"]),
    (
        "number",
        &[
            "minimum",
            "maximum",
            "exclusiveMinimum",
            "exclusiveMaximum",
            "multipleOf",
        ],
    ),
    ("integer", &[]),
    ("boolean", &[]),
    (
        "object",
        &[
            "properties",
            "required",
            "minProperties",
            "additionalProperties",
        ],
    ),
    ("array", &["items", "prefixItems", "minItems", "contains"]),
    ("null", &[]),
];

#[derive(Clone)]
pub struct Shape<'a> {
    pub document: &'a Document<'a>,
    pub ids: Vec<Id>,
    /// For each choice still to make, what each of its branches adds.
    undecided: Vec<Vec<Vec<Id>>>,
}

impl<'a> Shape<'a> {
    /// The first few ways to satisfy all of `schemas`, a boolean first and null last.
    pub fn alternatives(document: &'a Document<'a>, schemas: &[Id]) -> Vec<Self> {
        let empty = Shape {
            document,
            ids: Vec::new(),
            undecided: Vec::new(),
        };
        let (mut shapes, mut tries) = (Vec::new(), MAX_PARTS);
        empty.with(schemas).decide(&mut shapes, &mut tries);
        shapes.sort_by_cached_key(|shape| {
            let types = shape.types();
            (types == ["null"], types != ["boolean"])
        });
        shapes
    }

    fn decide(mut self, shapes: &mut Vec<Self>, tries: &mut usize) {
        let Some(branches) = self.undecided.pop() else {
            return shapes.push(self);
        };
        for branch in branches {
            if shapes.len() == MAX_ALTERNATIVES || *tries == 0 {
                break;
            }
            *tries -= 1;
            self.with(&branch).decide(shapes, tries);
        }
    }

    fn with(&self, schemas: &[Id]) -> Self {
        let (document, mut shape) = (self.document, self.clone());
        let mut pending: Vec<_> = schemas.iter().rev().copied().collect();
        while let Some(id) = pending.pop().filter(|_| shape.ids.len() < MAX_PARTS) {
            if shape.ids.contains(&id) {
                continue;
            }
            shape.ids.push(id);
            let under = |keyword| document.under(id, keyword);
            pending.extend(under("allOf").chain(document.nodes[id].targets.iter().copied()));
            let branches = |union| {
                under(union)
                    .take(MAX_ALTERNATIVES)
                    .map(|branch| vec![branch])
            };
            let mut choices = vec![branches("anyOf").collect(), branches("oneOf").collect()];
            if let Some(condition) = under("if").next() {
                let met: Vec<_> = under("then").chain([condition]).collect();
                choices.push(vec![under("else").collect(), met]);
            }
            let dependents = under("dependentSchemas").chain(under("dependencies"));
            choices.extend(dependents.map(|dependent| vec![Vec::new(), vec![dependent]]));
            shape
                .undecided
                .extend(choices.into_iter().filter(|choice| !choice.is_empty()));
        }
        shape
    }

    pub fn schemas(&self) -> impl Iterator<Item = &'a Value> {
        self.ids.iter().map(|&id| self.document.nodes[id].value)
    }

    /// Each part's value for `keyword`.
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.schemas().filter_map(move |schema| schema.get(keyword))
    }

    pub fn texts(&self, keyword: &str) -> impl Iterator<Item = &'a str> {
        self.all(keyword).filter_map(Value::as_str)
    }

    pub fn numbers(&self, keyword: &str) -> impl Iterator<Item = f64> {
        self.all(keyword).filter_map(Value::as_f64)
    }

    pub fn under(&self, keyword: &str) -> impl Iterator<Item = Id> {
        self.ids
            .iter()
            .flat_map(move |&id| self.document.under(id, keyword))
    }

    /// The tightest of the bounds on a length or a count.
    pub fn counts(&self, least: &str, most: &str) -> (usize, usize) {
        let counts = |keyword| self.numbers(keyword).map(|count| count as usize);
        (
            counts(least).max().unwrap_or(0),
            counts(most).min().unwrap_or(usize::MAX),
        )
    }

    /// The members of `enum`, null last.
    pub fn options(&self) -> Vec<&'a Value> {
        let mut options: Vec<_> = self
            .all("enum")
            .flat_map(members)
            .take(MAX_OPTIONS)
            .collect();
        options.sort_by_key(|option| option.is_null());
        options
    }

    /// Whether the schema lists every value that it allows.
    pub fn is_closed(&self) -> bool {
        self.all("const").chain(self.all("enum")).next().is_some()
    }

    /// The types that every part allows, likeliest first.
    pub fn types(&self) -> Vec<&'static str> {
        let allows = |schema: &Value, name: &str| {
            let covers = |declared| declared == name || (declared, name) == ("number", "integer");
            schema.get("type").is_none() || declared_types(schema).any(covers)
        };
        let mut types = TYPES.to_vec();
        types.retain(|(name, _)| self.schemas().all(|schema| allows(schema, name)));
        types.sort_by_key(|(_, signs)| signs.iter().all(|sign| self.all(sign).next().is_none()));
        // Beside a boolean, a string is mostly one of a few words that the schema does not list.
        if types.len() < TYPES.len() {
            types.sort_by_key(|(name, _)| *name != "boolean");
        }
        types.into_iter().map(|(name, _)| name).collect()
    }
}
