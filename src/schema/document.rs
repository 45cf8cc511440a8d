//! An index of a schema's subschemas, with their references resolved inside the document.

use std::collections::HashMap;

use jsonschema::Draft;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::json::{self, members, quote, show};
use super::{SchemaError, dialect, pattern};
use crate::json::entries;

const MAX_VALUES: usize = 500_000;
const MAX_SUBSCHEMAS: usize = 50_000;
const DEFAULT_BASE: &str = "schema://root/";
pub const ROOT: Id = 0;

/// A position in [`Document::nodes`].
pub type Id = usize;

pub struct Node<'a> {
    pub value: &'a Value,
    /// Subschemas, each with the keyword that holds it.
    pub children: Vec<(&'a str, Id)>,
    /// What `$ref` and its dynamic forms point at.
    pub targets: Vec<Id>,
    /// A reference to the meta-schema of a dialect, which the validator has built in.
    pub meta_reference: Option<String>,
    resource: usize,
}

struct Resource<'a> {
    uri: Url,
    value: &'a Value,
}

pub struct Document<'a> {
    pub draft: Draft,
    pub nodes: Vec<Node<'a>>,
    /// The first bad reference, identifier or pattern. The rest is indexed regardless.
    pub fault: Option<SchemaError>,
    by_address: HashMap<usize, Id>,
    resources: Vec<Resource<'a>>,
    by_uri: HashMap<Url, usize>,
    anchors: HashMap<(usize, &'a str), Id>,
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

fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

impl<'a> Document<'a> {
    pub fn read(root: &'a Value) -> Result<Self, SchemaError> {
        let too_many = |limit: usize, what: &str| {
            SchemaError::TooCostly(format!("$: the schema holds more than {limit} {what}"))
        };
        if json::measure(root, "$: the schema")? > MAX_VALUES {
            return Err(too_many(MAX_VALUES, "values"));
        }
        let mut document = Document {
            draft: dialect::of(root)?,
            nodes: Vec::new(),
            fault: None,
            by_address: HashMap::new(),
            resources: Vec::new(),
            by_uri: HashMap::new(),
            anchors: HashMap::new(),
        };
        let base = Url::parse(DEFAULT_BASE).expect("the default base is a URL");
        let resource = document.add_resource(base, root);
        document.add(root, resource);
        // A reference can lead under an unknown keyword, which adds nodes as this goes.
        let mut id = ROOT;
        while id < document.nodes.len() {
            if document.nodes.len() > MAX_SUBSCHEMAS {
                return Err(too_many(MAX_SUBSCHEMAS, "subschemas"));
            }
            if let Err(fault) = document.link(id) {
                document.fault.get_or_insert(fault);
            }
            id += 1;
        }
        Ok(document)
    }

    /// The node for a value borrowed from the schema, if that is a subschema.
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

    fn add_resource(&mut self, uri: Url, value: &'a Value) -> usize {
        let resource = self.resources.len();
        self.by_uri.entry(uri.clone()).or_insert(resource);
        self.resources.push(Resource { uri, value });
        resource
    }

    fn add(&mut self, value: &'a Value, mut resource: usize) -> Id {
        if let Some(known) = self.id(value) {
            return known;
        }
        let id = self.nodes.len();
        let identifier = value[if self.draft == Draft::Draft4 {
            "id"
        } else {
            "$id"
        }]
        .as_str();
        let (location, fragment) = split_fragment(identifier.unwrap_or_default());
        if !location.is_empty()
            && let Ok(uri) = self.resources[resource].uri.join(location)
        {
            resource = self.add_resource(uri, value);
        }
        let anchors = [
            Some(fragment),
            value["$anchor"].as_str(),
            value["$dynamicAnchor"].as_str(),
        ];
        for anchor in anchors
            .into_iter()
            .flatten()
            .filter(|name| !name.is_empty())
        {
            self.anchors.insert((resource, anchor), id);
        }
        self.by_address.insert(address(value), id);
        self.nodes.push(Node {
            value,
            children: Vec::new(),
            targets: Vec::new(),
            meta_reference: None,
            resource,
        });
        for (keyword, held) in entries(value) {
            for child in subschemas(keyword, held) {
                let child = self.add(child, resource);
                self.nodes[id].children.push((keyword, child));
            }
        }
        id
    }

    /// Resolves a node's references, and checks the keywords that the validator never sees.
    fn link(&mut self, id: Id) -> Result<(), SchemaError> {
        for (keyword, held) in entries(self.nodes[id].value) {
            match (keyword.as_str(), held) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(reference)) => {
                    self.follow(id, keyword, reference).map_err(|why| {
                        let (path, reference) = (self.path(held), quote(reference));
                        SchemaError::UnresolvedRef(format!("{path}: {reference} {why}"))
                    })?;
                }
                ("pattern", Value::String(source)) => pattern::check(source, || self.path(held))?,
                ("patternProperties", Value::Object(patterns)) => {
                    for source in patterns.keys() {
                        pattern::check(source, || self.path(held))?;
                    }
                }
                ("$id" | "$schema", Value::String(_)) => {}
                ("$ref" | "$id" | "$schema" | "pattern", _) => {
                    let (path, got) = (self.path(held), show(held));
                    let message = format!("{path}: expected a string, got {got}");
                    return Err(SchemaError::Invalid(message));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn follow(&mut self, id: Id, keyword: &str, reference: &str) -> Result<(), &'static str> {
        const MISSING: &str = "points at nothing in this schema";
        let (location, fragment) = split_fragment(reference);
        let mut resource = self.nodes[id].resource;
        if !location.is_empty() {
            let uri = self.resources[resource].uri.join(location).ok();
            match (
                uri.and_then(|uri| self.by_uri.get(&uri)),
                dialect::named(location),
            ) {
                (Some(&embedded), _) => resource = embedded,
                (None, Some(draft)) => {
                    let uri = dialect::uri(draft);
                    self.nodes[id].meta_reference = Some(format!("{uri}#{fragment}"));
                    return Ok(());
                }
                (None, None) => return Err("is outside this schema, and is never fetched"),
            }
        }
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let target = if fragment.is_empty() || fragment.starts_with('/') {
            let value = self.resources[resource]
                .value
                .pointer(&fragment)
                .ok_or(MISSING)?;
            if !value.is_object() && !value.is_boolean() {
                return Err("points at something that is not a schema");
            }
            self.add(value, resource)
        } else {
            *self.anchors.get(&(resource, &*fragment)).ok_or(MISSING)?
        };
        let target = self
            .overriding(keyword, &fragment, target)
            .unwrap_or(target);
        self.nodes[id].targets.push(target);
        Ok(())
    }

    /// What the root resource, always the outermost scope, puts in place of a dynamic target.
    fn overriding(&self, keyword: &str, anchor: &str, target: Id) -> Option<Id> {
        let (outer, marker, mark) = match keyword {
            "$recursiveRef" => (ROOT, "$recursiveAnchor", Value::Bool(true)),
            "$dynamicRef" => {
                let outer = self.anchors.get(&(self.nodes[ROOT].resource, anchor))?;
                (*outer, "$dynamicAnchor", Value::from(anchor))
            }
            _ => return None,
        };
        let marked = |id: &Id| self.nodes[*id].value[marker] == mark;
        [outer, target].iter().all(marked).then_some(outer)
    }
}

fn split_fragment(uri: &str) -> (&str, &str) {
    uri.split_once('#').unwrap_or((uri, ""))
}
