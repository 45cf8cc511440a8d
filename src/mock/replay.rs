//! The tools and results of a snapshot, in whichever revision the client speaks.

use serde_json::{Value, json};

use super::server::{LOG, PROGRESS, ToolSource, error_result};
use crate::mcp::lists::LISTS;
use crate::mcp::serving::{Identity, Request, notification};
use crate::mcp::{Era, Revision, RpcError, meta};
use crate::schema::Schema;
use crate::snapshot::drift::{WRAPPER, unwrapped};
use crate::snapshot::{Sample, Snapshot, TOOLS};

pub struct Replay(Snapshot);

impl Replay {
    pub fn new(mut snapshot: Snapshot) -> Self {
        // A client that knows its tools by heart calls them without listing them.
        let called = snapshot.samples_by_tool().into_keys();
        let called = called.map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
        let called = called.collect();
        snapshot.lists.entry(TOOLS.to_owned()).or_insert(called);
        Self(snapshot)
    }
}

impl ToolSource for Replay {
    fn identity(&self) -> Identity {
        let Snapshot { opening, lists, .. } = &self.0;
        let listed = LISTS.iter().filter(|list| lists.contains_key(list.method));
        let listed = listed.map(|list| (list.capability, json!({}))).collect();
        let declared = opening.get("capabilities").filter(|it| it.is_object());
        let mut identity = Identity::new("mcp-smoke-replay", declared.cloned().unwrap_or(listed));
        if let Some(info) = opening.get("serverInfo") {
            identity.info = info.clone();
        }
        identity.instructions = opening["instructions"].as_str().map(str::to_owned);
        identity
    }

    fn tools(&self, revision: Revision) -> Vec<Value> {
        let mut tools = self.0.lists[TOOLS].clone();
        if revision.era() == Era::Legacy {
            let schemas = tools.iter_mut().filter_map(|it| it.get_mut("outputSchema"));
            schemas
                .filter(|it| it["type"] != "object")
                .for_each(wrap_schema);
        }
        tools
    }

    /// The result for the same arguments, or for other valid ones the tool's first.
    fn call(&self, revision: Revision, name: &str, arguments: &Value) -> Option<Value> {
        let tool = self.0.lists[TOOLS].iter().find(|it| it["name"] == name)?;
        let mut samples = self.0.samples.iter().filter(|sample| sample.tool == name);
        let given = Value::Object(arguments.as_object().cloned().unwrap_or_default());
        let same = samples.clone().find(|sample| sample.arguments == given);
        if same.is_none()
            && let Some(fault) = first_fault(&tool["inputSchema"], &given)
        {
            return Some(error_result(format!("Invalid arguments: {fault}")));
        }
        let missing = format!("The snapshot has no result of {name}; record a call to it.");
        Some(match same.or(samples.next()) {
            Some(sample) => result_for(revision, sample, tool.get("outputSchema")),
            None => error_result(missing),
        })
    }

    fn other(&self, method: &str) -> Result<Value, RpcError> {
        let list = LISTS.iter().find(|list| list.method == method);
        match (list, self.0.lists.get(method)) {
            (Some(list), Some(items)) => Ok(json!({list.field: items})),
            (Some(list), None) if self.0.declares(list.capability) => Ok(json!({list.field: []})),
            _ if method == "logging/setLevel" && self.0.declares("logging") => Ok(json!({})),
            _ => Err(RpcError::method_not_found(method)),
        }
    }

    /// A call is preceded by the captured log message and progress, where the client may get them.
    fn notifications(&self, request: &Request) -> Vec<Value> {
        let captured = |method| {
            let params = self.0.notifications.get(method);
            params.filter(|it| it.is_object() && request.method == "tools/call")
        };
        let asked = &request.params["_meta"];
        let mut messages = Vec::new();
        if let Some(params) = captured(LOG)
            && (request.revision.era() == Era::Legacy || asked.get(meta::LOG_LEVEL).is_some())
        {
            messages.push(notification(LOG, params.clone()));
        }
        if let (Some(params), Some(token)) = (captured(PROGRESS), asked.get("progressToken")) {
            let mut params = params.clone();
            params["progressToken"] = token.clone();
            messages.push(notification(PROGRESS, params));
        }
        messages
    }
}

fn first_fault(schema: &Value, arguments: &Value) -> Option<String> {
    let violations = Schema::compile(schema).ok()?.violations(arguments).ok()?;
    let first = violations.first()?;
    Some(format!("{}: {}", first.path, first.message))
}

/// The result with the root that the tool's schema has in `revision`. `schema` is as it was saved.
fn result_for(revision: Revision, sample: &Sample, schema: Option<&Value>) -> Value {
    let mut result = sample.result.clone();
    let Some(value) = result.get_mut("structuredContent") else {
        return result;
    };
    let is_bare = schema.is_some_and(|it| it["type"] != "object");
    if let Some(inner) =
        unwrapped(value).filter(|_| is_bare && sample.revision.era() == Era::Legacy)
    {
        *value = inner.clone();
    }
    let needs_wrapper = match revision.era() {
        Era::Legacy => is_bare || !value.is_object(),
        Era::Modern => schema.is_some() && !is_bare && !value.is_object(),
    };
    if needs_wrapper {
        *value = json!({WRAPPER: value.take()});
    }
    result
}

fn wrap_schema(schema: &mut Value) {
    let dialect = schema.as_object_mut().and_then(|it| it.remove("$schema"));
    move_references(schema);
    *schema =
        json!({"type": "object", "properties": {WRAPPER: schema.take()}, "required": [WRAPPER]});
    if let Some(dialect) = dialect {
        schema["$schema"] = dialect;
    }
}

fn move_references(schema: &mut Value) {
    match schema {
        // References under an `$id` are relative to it, wherever it lies.
        Value::Object(keywords) if !keywords.get("$id").is_some_and(Value::is_string) => {
            if let Some(Value::String(target)) = keywords.get_mut("$ref")
                && (target == "#" || target.starts_with("#/"))
            {
                target.insert_str(1, &format!("/properties/{WRAPPER}"));
            }
            keywords.values_mut().for_each(move_references);
        }
        Value::Array(items) => items.iter_mut().for_each(move_references),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapped_schema_keeps_its_references() {
        let mut schema = json!({
            "type": "array",
            "items": {"anyOf": [{"$ref": "#/$defs/Leaf"}, {"$ref": "#"}]},
            "$defs": {"Leaf": {"type": "string"}},
        });
        wrap_schema(&mut schema);
        let schema = Schema::compile(&schema).unwrap();
        let is_valid = |value| schema.violations(&value).unwrap().is_empty();
        assert!(is_valid(json!({"result": ["a", ["b"]]})));
        assert!(!is_valid(json!({"result": [[1]]})));
    }

    #[test]
    fn a_result_from_either_era_gets_the_root_of_its_schema() {
        let (bare, wrapped) = (json!([1]), json!({"result": [1]}));
        let (modern, legacy) = (Revision::MODERN, Revision::NEWEST_LEGACY);
        for (saved_in, saved) in [(modern, &bare), (legacy, &wrapped)] {
            let sample = Sample {
                tool: "t".into(),
                revision: saved_in,
                arguments: json!({}),
                result: json!({"structuredContent": saved}),
            };
            for (revision, root, expected) in [
                (modern, "array", &bare),
                (legacy, "array", &wrapped),
                (modern, "object", &wrapped),
                (legacy, "object", &wrapped),
            ] {
                let result = result_for(revision, &sample, Some(&json!({"type": root})));
                assert_eq!(&result["structuredContent"], expected);
            }
        }
    }
}
