//! What changed between two servers' messages, leaving out what only their revisions explain.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::json::entries;
use crate::mcp::{Era, Revision};
use crate::schema::compare::{ABSENT, Change, Role, Root, Rules, Weight, contracts, shapes};

/// The property in which SDKs put a root that is not an object, for legacy clients.
pub const WRAPPER: &str = "result";
const STRUCTURED: &str = "structuredContent";
/// The capabilities that both eras have and spell alike.
const LASTING_CAPABILITIES: [&str; 4] = ["tools", "prompts", "resources", "completions"];

/// A message, or part of one, and the revision that it was sent in.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub revision: Revision,
    pub value: &'a Value,
}

impl Side<'_> {
    fn is_older_era_than(self, other: Side) -> bool {
        (self.revision.era(), other.revision.era()) == (Era::Legacy, Era::Modern)
    }

    /// Whether its revision has no place for structured output that `other` can send.
    fn cannot_carry(self, other: Side, is_object: bool) -> bool {
        let first = Revision::V2025_06_18;
        self.revision < first && other.revision >= first
            || self.is_older_era_than(other) && !is_object
    }
}

pub fn by_key<'a>(items: &'a [Value], key: &str) -> BTreeMap<&'a str, &'a Value> {
    let keyed = items.iter().map(|item| Some((item[key].as_str()?, item)));
    keyed.flatten().collect()
}

fn labelled(label: &str, changes: Vec<Change>) -> impl Iterator<Item = Change> {
    changes.into_iter().map(move |change| change.under(label))
}

fn without(value: &Value, keys: &[&str]) -> Value {
    let fields = entries(value);
    let kept = fields.filter(|(key, _)| !keys.contains(&key.as_str()));
    kept.map(|(key, it)| (key.clone(), it.clone())).collect()
}

pub fn opening(before: Side, after: Side) -> Vec<Change> {
    let [old, new] = [before, after].map(|side| {
        if before.revision == after.revision {
            return without(side.value, &["_meta"]);
        }
        let declared = LASTING_CAPABILITIES.into_iter().filter(|name| {
            let oldest = before.revision.min(after.revision);
            side.value["capabilities"].get(name).is_some()
                && (*name != "completions" || oldest > Revision::V2024_11_05)
        });
        let capabilities: Value = declared.map(|name| (name, json!({}))).collect();
        let mut lasting = json!({"capabilities": capabilities});
        if let Some(instructions) = side.value.get("instructions") {
            lasting["instructions"] = instructions.clone();
        }
        lasting
    });
    let mut changes = shapes(&without_denials(old), &new, None);
    let denied = shapes(&without_denials(new.clone()), &new, None);
    changes.retain(|change| !denied.contains(change));
    changes
}

/// `listChanged: false` and `experimental: {}` say the same as silence.
fn without_denials(mut opening: Value) -> Value {
    if let Some(Value::Object(capabilities)) = opening.get_mut("capabilities") {
        capabilities.retain(|name, held| {
            !matches!(name.as_str(), "experimental" | "extensions") || *held != json!({})
        });
        for flags in capabilities.values_mut().filter_map(Value::as_object_mut) {
            flags.retain(|_, flag| *flag != false);
        }
    }
    opening
}

/// Two definitions of one tool.
pub fn tool(before: Side, after: Side, rules: Rules) -> Vec<Change> {
    let [old, new] = [before, after].map(|side| Root::from(&side.value["inputSchema"]));
    let mut changes: Vec<_> = labelled("input ", contracts(old, new, Role::Input, rules)).collect();
    let is_object = |schema: &Value| schema["type"] == "object";
    let whole = |change: Change| vec![change.under("$")];
    let found = match [before, after].map(|side| side.value.get("outputSchema")) {
        [Some(old), Some(new)] => {
            let old_root = root(old, before.is_older_era_than(after) && !is_object(new));
            let new_root = root(new, after.is_older_era_than(before) && !is_object(old));
            contracts(old_root, new_root, Role::Output, rules)
        }
        [Some(old), None] if after.cannot_carry(before, is_object(old)) => whole(not_carried()),
        [Some(_), None] => whole(Change::removed("an outputSchema")),
        [None, Some(_)] => whole(Change::added("an outputSchema")),
        [None, None] => Vec::new(),
    };
    changes.extend(labelled("output ", found));
    changes
}

fn root(schema: &Value, may_be_wrapped: bool) -> Root<'_> {
    let inside = (may_be_wrapped && unwrapped(&schema["properties"]).is_some()).then_some(WRAPPER);
    Root { schema, inside }
}

pub fn unwrapped(value: &Value) -> Option<&Value> {
    let only_field = value.as_object().filter(|fields| fields.len() == 1);
    only_field?.get(WRAPPER)
}

fn not_carried() -> Change {
    let what = "has no place in the revision that was tested";
    Change::new(Weight::Harmless, what, "structured output", ABSENT)
}

/// Two results of one tool. `schema` is the output schema that goes with `after`.
pub fn result(before: Side, after: Side, schema: Option<&Value>) -> Vec<Change> {
    let structured = [before, after].map(|side| side.value.get(STRUCTURED));
    let whole = |change: Change| vec![change.under("$")];
    let found = match structured {
        [Some(old), Some(new)] => {
            let inner = |value, side: Side, other: Side| {
                let is_bare = other.value[STRUCTURED].get(WRAPPER).is_none();
                unwrapped(value).filter(|_| side.is_older_era_than(other) && is_bare)
            };
            let (old_inner, new_inner) = (inner(old, before, after), inner(new, after, before));
            let schema = schema.map(|schema| root(schema, new_inner.is_some()));
            shapes(old_inner.unwrap_or(old), new_inner.unwrap_or(new), schema)
        }
        [Some(old), None] if after.cannot_carry(before, old.is_object()) => whole(not_carried()),
        [Some(old), None] => whole(Change::removed(crate::schema::json_type(old))),
        [None, Some(new)] => whole(Change::added(crate::schema::json_type(new))),
        [None, None] => Vec::new(),
    };
    let mut changes: Vec<_> = labelled("structuredContent ", found).collect();
    changes.extend(content(before.value, after.value));
    let [old, new] = [before, after]
        .map(|side| without(side.value, &[STRUCTURED, "content", "isError", "_meta"]));
    changes.extend(labelled("result ", shapes(&old, &new, None)));
    changes
}

/// Blocks are compared with those of their own type, and each type must still appear.
fn content(before: &Value, after: &Value) -> Vec<Change> {
    let [old, new] = [before, after].map(|result| {
        let mut by_type = BTreeMap::<_, Vec<_>>::new();
        for block in result["content"].as_array().into_iter().flatten() {
            let blocks = by_type.entry(block["type"].as_str().unwrap_or_default());
            blocks.or_default().push(without(block, &["_meta"]));
        }
        by_type
    });
    let mut changes = Vec::new();
    for (kind, blocks) in &old {
        let label = format!("{kind} content ");
        match new.get(kind) {
            Some(now) => {
                let found = shapes(&json!(blocks), &json!(now), None);
                changes.extend(labelled(&label, found));
            }
            // Some SDKs send a block for each item of a list, and so none for an empty one.
            None if new.is_empty() => {}
            None => changes.push(Change::removed("present").under(label.trim_end())),
        }
    }
    let added = new.keys().filter(|kind| !old.contains_key(*kind));
    changes.extend(added.map(|kind| {
        let mut change = Change::added("present").under(&format!("{kind} content"));
        if old.is_empty() {
            change.weight = Weight::Filled;
        }
        change
    }));
    changes
}

/// Two definitions of one prompt, whose arguments are a contract like a tool's.
pub fn prompt(before: &Value, after: &Value) -> Vec<Change> {
    let [old, new] = [before, after].map(|prompt| {
        let arguments = prompt["arguments"].as_array();
        let arguments = by_key(arguments.map_or(&[], Vec::as_slice), "name");
        let properties: Map<_, _> = (arguments.keys())
            .map(|name| ((*name).to_owned(), json!({"type": "string"})))
            .collect();
        let required = arguments.iter().filter(|(_, it)| it["required"] == true);
        let required: Vec<_> = required.map(|(name, _)| name).collect();
        json!({"type": "object", "properties": properties, "required": required})
    });
    let found = contracts((&old).into(), (&new).into(), Role::Input, Rules::Release);
    labelled("arguments ", found).collect()
}

/// The parameters of two notifications. Only the first of each was seen, so nothing is certain.
pub fn notification(before: &Value, after: &Value) -> Vec<Change> {
    let [old, new] = [before, after].map(|it| without(it, &["_meta", "data", "progressToken"]));
    let soften = |change: Change| Change {
        weight: change.weight.max(Weight::Doubt),
        ..change
    };
    labelled("params ", shapes(&old, &new, None))
        .map(soften)
        .collect()
}
