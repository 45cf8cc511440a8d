//! The mock's own two tools.

use serde_json::{Value, json};

use super::server::{ToolSource, error_result};
use crate::json::entries;
use crate::mcp::serving::Identity;
use crate::mcp::{Era, Revision};

/// Each tool with its one argument.
pub const TOOLS: [(&str, &str); 2] = [("get_note", "topic"), ("list_tags", "prefix")];

/// A word that is in the result of this call and nowhere else.
pub fn marker(tool: &str, argument: &str) -> String {
    let digest = blake3::hash(format!("{tool} {argument}").as_bytes());
    format!("marker-{}", &digest.to_hex()[..12])
}

pub struct Notes;

fn object(properties: Value) -> Value {
    let required: Vec<_> = entries(&properties).map(|(name, _)| name).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

impl ToolSource for Notes {
    fn identity(&self) -> Identity {
        Identity::new("mcp-smoke-mock", json!({"tools": {}}))
    }

    fn tools(&self, revision: Revision) -> Vec<Value> {
        let tags = json!({"type": "array", "items": object(json!({"tag": {"type": "string"}}))});
        let harmless = json!({"readOnlyHint": true, "openWorldHint": false});
        vec![
            json!({
                "name": "get_note",
                "description": "Returns the note on a topic.",
                "inputSchema": object(json!({"topic": {
                    "type": "string",
                    "description": "What the note is about, such as tides.",
                    "x-mcp-header": "Topic",
                }})),
                "outputSchema": object(json!({"topic": {"type": "string"}, "note": {"type": "string"}})),
                "annotations": harmless,
            }),
            json!({
                "name": "list_tags",
                "description": "Lists the tags that start with a prefix.",
                "inputSchema": object(json!({"prefix": {
                    "type": "string",
                    "description": "How the tags start, such as coast.",
                }})),
                "outputSchema": match revision.era() {
                    Era::Modern => tags,
                    Era::Legacy => object(json!({"result": tags})),
                },
                "annotations": harmless,
            }),
        ]
    }

    fn call(&self, revision: Revision, name: &str, arguments: &Value) -> Option<Value> {
        let (_, key) = TOOLS.iter().find(|(tool, _)| *tool == name)?;
        let Some(argument) = arguments[key].as_str() else {
            let text = format!("The argument `{key}` is required, and is a string.");
            return Some(error_result(text));
        };
        let marker = marker(name, argument);
        let tags =
            json!([{"tag": format!("{argument}-guide")}, {"tag": format!("{argument}-{marker}")}]);
        let note = format!("A synthetic note, {marker}.");
        let value = match (name, revision.era()) {
            ("get_note", _) => json!({"topic": argument, "note": note}),
            (_, Era::Modern) => tags,
            (_, Era::Legacy) => json!({"result": tags}),
        };
        let text = value.to_string();
        Some(json!({"content": [{"type": "text", "text": text}], "structuredContent": value}))
    }
}
