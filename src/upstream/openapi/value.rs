//! A full value for a translated schema: with its optional properties, and an item in each list.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::translate::{FORMAT, parts, types};
use crate::json::{entries, items};
use crate::schema::{self, Hints, Schema};

/// To what depth optional properties are built. Where types all refer to each other, less must do.
const DEPTHS: [usize; 4] = [8, 3, 1, 0];
const MOST_VALUES: usize = 3_000;
const DEEPEST: usize = 40;
const MOST_ALTERNATIVES: usize = 3;
const LEAF_KEYWORDS: &str = "type const enum examples pattern minLength maxLength minimum maximum \
    exclusiveMinimum exclusiveMaximum multipleOf";

/// The fullest value that `fits`, or else any that the generator finds.
pub fn full(root: &Value, fits: impl Fn(&Value) -> bool) -> Option<Value> {
    let mut builder = Builder {
        root,
        depth: 0,
        room: 0,
        open: Vec::new(),
        leaves: HashMap::new(),
    };
    let built = DEPTHS.into_iter().find_map(|depth| {
        (builder.depth, builder.room) = (depth, MOST_VALUES);
        builder
            .value(&[root], "value", 0)
            .filter(|value| builder.room > 0 && fits(value))
    });
    built.or_else(|| generated("value", json!({"allOf": root["allOf"]}), &root["$defs"]))
}

struct Builder<'a> {
    root: &'a Value,
    depth: usize,
    room: usize,
    /// For each object being built, the addresses of its lists of properties.
    open: Vec<Vec<*const Value>>,
    leaves: HashMap<String, Option<Value>>,
}

impl<'a> Builder<'a> {
    fn value(&mut self, schemas: &[&'a Value], name: &str, depth: usize) -> Option<Value> {
        self.room = self.room.checked_sub(1).filter(|_| depth < DEEPEST)?;
        let mut tried = Vec::new();
        (0..MOST_ALTERNATIVES).find_map(|turn| {
            let parts = parts(self.root, schemas, |all| {
                let is_null = |it: &'a Value| {
                    parts(self.root, &[it], |_| &[])
                        .iter()
                        .any(|it| types(it).eq(["null"]))
                };
                let mut order: Vec<_> = all.iter().collect();
                order.sort_by_cached_key(|it| is_null(it));
                std::slice::from_ref(order[turn.min(all.len() - 1)])
            });
            let addresses: Vec<_> = parts.iter().map(|it| std::ptr::from_ref(*it)).collect();
            (std::mem::replace(&mut tried, addresses) != tried).then_some(())?;
            let declared = parts.iter().find(|it| it.get("type").is_some());
            let kind = declared.map(|it| types(it).find(|it| *it != "null").unwrap_or("null"));
            let has = |keyword| parts.iter().any(|it| it.get(keyword).is_some());
            let built = match kind {
                _ if parts.iter().any(|it| **it == false) => None,
                _ if has("enum") || has("const") => self.leaf(&parts, name),
                Some("object") => self.object(&parts, depth),
                None if has("properties") => self.object(&parts, depth),
                Some("array") => self.array(&parts, name, depth),
                None if has("items") => self.array(&parts, name, depth),
                _ => self.leaf(&parts, name),
            };
            built.or(declared
                .filter(|it| types(it).any(|it| it == "null"))
                .map(|_| Value::Null))
        })
    }

    fn object(&mut self, parts: &[&'a Value], depth: usize) -> Option<Value> {
        let lists = || parts.iter().filter_map(|it| it.get("properties"));
        let identity: Vec<_> = lists().map(std::ptr::from_ref).collect();
        if self.open.contains(&identity) && !identity.is_empty() {
            return None;
        }
        let required: Vec<_> = parts
            .iter()
            .flat_map(|it| items(&it["required"]))
            .filter_map(Value::as_str)
            .collect();
        // A success has no errors.
        let listed = lists().flat_map(entries).map(|(name, _)| name.as_str());
        let optional =
            listed.filter(|name| depth < self.depth && !["error", "errors"].contains(name));
        let mut names: Vec<_> = optional.chain(required.iter().copied()).collect();
        let of_others: Vec<_> = parts
            .iter()
            .filter_map(|it| it.get("additionalProperties"))
            .filter(|it| it.is_object())
            .collect();
        if names.is_empty() && !of_others.is_empty() && depth < self.depth {
            names.push("key");
        }
        self.open.push(identity);
        let mut fields = Map::new();
        let is_whole = names.into_iter().all(|name| {
            let own: Vec<_> = lists().filter_map(|it| it.get(name)).collect();
            if !fields.contains_key(name)
                && let Some(value) = self.value(
                    if own.is_empty() { &of_others } else { &own },
                    name,
                    depth + 1,
                )
            {
                fields.insert(name.to_owned(), value);
            }
            fields.contains_key(name) || !required.contains(&name)
        });
        self.open.pop();
        is_whole.then_some(fields.into())
    }

    fn array(&mut self, parts: &[&'a Value], name: &str, depth: usize) -> Option<Value> {
        let bounds = |keyword| parts.iter().filter_map(move |it| it[keyword].as_u64());
        let least = bounds("minItems").max().unwrap_or(0).min(100) as usize;
        let most = bounds("maxItems").min().unwrap_or(100).min(100) as usize;
        let tuple: Vec<_> = parts
            .iter()
            .flat_map(|it| items(&it["prefixItems"]))
            .collect();
        let of_items: Vec<_> = parts.iter().filter_map(|it| it.get("items")).collect();
        let wanted = least
            .max(tuple.len())
            .max(usize::from(name != "errors"))
            .min(most);
        let built = (0..wanted)
            .map_while(|at| self.value(tuple.get(at..=at).unwrap_or(&of_items), name, depth + 1));
        Some(built.collect::<Vec<_>>())
            .filter(|it| it.len() >= least)
            .map(Value::from)
    }

    fn leaf(&mut self, parts: &[&Value], name: &str) -> Option<Value> {
        let kept = parts.iter().map(|part| {
            let kept =
                entries(part).filter(|(key, _)| LEAF_KEYWORDS.split(' ').any(|it| it == *key));
            let format = part.get(FORMAT).map(|it| ("format", it));
            kept.map(|(key, it)| (key.as_str(), it))
                .chain(format)
                .map(|(key, it)| (key, it.clone()))
                .collect::<Value>()
        });
        let success = ["ok", "success"]
            .contains(&name)
            .then(|| json!({"examples": [true]}));
        let schema: Value = success.into_iter().chain(kept).chain([json!({})]).collect();
        // The generator refuses to name a real host, which is harmless in a reply.
        let listed = parts
            .iter()
            .find_map(|it| it.get("const").or(it["enum"].get(0)));
        let leaf = self.leaves.entry(format!("{name}{schema}"));
        leaf.or_insert_with(|| {
            generated(name, json!({"allOf": schema}), &json!({})).or(listed.cloned())
        })
        .clone()
    }
}

fn generated(name: &str, schema: Value, definitions: &Value) -> Option<Value> {
    let holder = json!({"type": "object", "properties": {name: schema}, "required": [name], "$defs": definitions});
    let hints = Hints {
        tool_name: "",
        description: "",
        read_only: true,
        scratch: Path::new("/example"),
    };
    let built = schema::arguments(&holder, &Schema::compile(&holder).ok()?, &hints);
    built.ok()?.get(name).cloned()
}
