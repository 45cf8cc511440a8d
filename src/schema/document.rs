//! An index of a schema's subschemas, with their references resolved inside the document.

use std::collections::HashMap;

use jsonschema::Draft;
use serde_json::Value;

use super::json::{self, address, members, quote, show};
use super::references::{self, References, Scope, Target};
use super::{SchemaError, dialect, pattern};
use crate::json::entries;

const MAX_VALUES: usize = 500_000;
const MAX_SUBSCHEMAS: usize = 50_000;
pub const ROOT: Id = 0;

/// A position in [`Document::nodes`].
pub type Id = usize;

/// A subschema. One that dynamic references reach by several routes has a node for each.
pub struct Node<'a> {
    pub value: &'a Value,
    /// Subschemas, each with the keyword that holds it.
    pub children: Vec<(&'a str, Id)>,
    /// What `$ref` and its dynamic forms point at.
    pub targets: Vec<Id>,
    /// A reference to the meta-schema of a dialect, which the validator has built in.
    pub meta_reference: Option<String>,
}

pub struct Document<'a> {
    pub draft: Draft,
    pub nodes: Vec<Node<'a>>,
    /// The first bad reference, identifier or pattern. The rest is indexed regardless.
    pub fault: Option<SchemaError>,
    by_address: HashMap<usize, Id>,
}

/// The subschemas that `keyword` holds, and whatever stands where one should.
pub fn subschemas<'a>(keyword: &str, value: &'a Value) -> Vec<&'a Value> {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions"
        | "allOf" | "anyOf" | "oneOf" | "prefixItems" => members(value).collect(),
        "dependencies" => members(value).filter(|member| !member.is_array()).collect(),
        "items" if value.is_array() => members(value).collect(),
        "items"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "not"
        | "if"
        | "then"
        | "else"
        | "contentSchema" => vec![value],
        _ => Vec::new(),
    }
}

impl<'a> Document<'a> {
    pub fn read(root: &'a Value) -> Result<Self, SchemaError> {
        let too_many = |limit: usize, what: &str| {
            SchemaError::TooCostly(format!("$: the schema holds more than {limit} {what}"))
        };
        if json::measure(root, "$: the schema")? > MAX_VALUES {
            return Err(too_many(MAX_VALUES, "values"));
        }
        let draft = dialect::of(root)?;
        let references = References::of(root, draft);
        let mut reader = Reader {
            document: Document {
                draft,
                nodes: Vec::new(),
                fault: None,
                by_address: HashMap::new(),
            },
            references: &references,
            scopes: Vec::new(),
            known: HashMap::new(),
        };
        let mut id = reader.add(root, references.outermost());
        // A reference can lead under an unknown keyword, which adds nodes as this goes.
        while id < reader.scopes.len() {
            if reader.scopes.len() > MAX_SUBSCHEMAS {
                return Err(too_many(MAX_SUBSCHEMAS, "subschemas"));
            }
            if let Err(fault) = reader.link(id) {
                reader.document.fault.get_or_insert(fault);
            }
            id += 1;
        }
        Ok(reader.document)
    }

    /// The first node for a value borrowed from the schema, if that is a subschema.
    pub fn id(&self, value: &Value) -> Option<Id> {
        self.by_address.get(&address(value)).copied()
    }

    pub fn path(&self, value: &Value) -> String {
        json::path_of(self.nodes[ROOT].value, value)
    }

    pub fn under(&self, id: Id, keyword: &str) -> impl Iterator<Item = Id> {
        let children = self.nodes[id].children.iter();
        children.filter_map(move |&(holder, child)| (holder == keyword).then_some(child))
    }

    /// Before 2019-09, a `$ref` hides every keyword beside it.
    pub fn is_bare_reference(&self, id: Id) -> bool {
        self.draft <= Draft::Draft7 && self.nodes[id].value.get("$ref").is_some()
    }
}

struct Reader<'a, 'r> {
    document: Document<'a>,
    references: &'r References<'a>,
    scopes: Vec<Scope<'r>>,
    known: HashMap<(usize, Vec<String>), Id>,
}

impl<'a, 'r> Reader<'a, 'r> {
    fn add(&mut self, value: &'a Value, scope: Scope<'r>) -> Id {
        let id = self.scopes.len();
        let key = (address(value), self.references.route(&scope));
        let known = *self.known.entry(key).or_insert(id);
        if known != id {
            return known;
        }
        self.scopes.push(scope);
        self.document.by_address.entry(address(value)).or_insert(id);
        self.document.nodes.push(Node {
            value,
            children: Vec::new(),
            targets: Vec::new(),
            meta_reference: None,
        });
        for (keyword, held) in entries(value) {
            for child in subschemas(keyword, held) {
                let child = self.add(child, self.references.within(&self.scopes[id], child));
                self.document.nodes[id].children.push((keyword, child));
            }
        }
        id
    }

    /// Resolves a node's references, and checks the keywords that the validator never sees.
    fn link(&mut self, id: Id) -> Result<(), SchemaError> {
        let root = self.document.nodes[ROOT].value;
        for (keyword, held) in entries(self.document.nodes[id].value) {
            let path = || json::path_of(root, held);
            match (keyword.as_str(), held) {
                (keyword, Value::String(text)) if references::KEYWORDS.contains(&keyword) => {
                    let target = self.references.follow(&self.scopes[id], keyword, text);
                    match target.map_err(|why| {
                        SchemaError::UnresolvedRef(format!("{}: {} {why}", path(), quote(text)))
                    })? {
                        Target::Meta(uri) => self.document.nodes[id].meta_reference = Some(uri),
                        Target::Inside(value, scope) => {
                            let target = self.add(value, scope);
                            self.document.nodes[id].targets.push(target);
                        }
                    }
                }
                ("pattern", Value::String(source)) => pattern::check(source, path)?,
                ("patternProperties", Value::Object(patterns)) => {
                    (patterns.keys()).try_for_each(|source| pattern::check(source, path))?;
                }
                ("$id" | "$schema", Value::String(_)) => {}
                ("$ref" | "$id" | "$schema" | "pattern", _) => {
                    let message = format!("{}: expected a string, got {}", path(), show(held));
                    return Err(SchemaError::Invalid(message));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
