//! The Messages API, as far as a chat run reads it.

use std::path::Path;

use serde_json::Value;

use crate::json::items;

/// The model's request for a tool.
pub struct ToolUse {
    pub id: String,
    pub name: String,
    pub input: Value,
}

/// Clients may put their server's name in front of a tool's.
pub fn names_tool(offered: &str, tool: &str) -> bool {
    offered
        .strip_suffix(tool)
        .is_some_and(|prefix| !prefix.ends_with(char::is_alphanumeric))
}

/// What the fixtures in `folder`, which are known to be valid, make the model ask for.
pub fn scripted_uses(folder: &Path) -> Vec<ToolUse> {
    let mut uses = Vec::new();
    for body in crate::upstream::response_bodies(folder) {
        let blocks = match serde_json::from_slice::<Value>(&body) {
            Ok(message) => items(&message["content"]).cloned().collect(),
            Err(_) => streamed_blocks(&String::from_utf8_lossy(&body)),
        };
        for block in blocks.iter().filter(|block| block["type"] == "tool_use") {
            let [id, name] =
                ["id", "name"].map(|key| block[key].as_str().unwrap_or_default().to_owned());
            uses.push(ToolUse {
                id,
                name,
                input: block["input"].clone(),
            });
        }
    }
    uses
}

/// In an event stream, a block's `input` follows it as pieces of JSON text.
fn streamed_blocks(stream: &str) -> Vec<Value> {
    let data = stream.lines().filter_map(|line| line.strip_prefix("data:"));
    let mut blocks: Vec<(Value, String)> = Vec::new();
    for event in data.flat_map(serde_json::from_str::<Value>) {
        if let Some(block) = event.get("content_block") {
            blocks.push((block.clone(), String::new()));
        } else if let (Some(piece), Some((_, input))) =
            (event["delta"]["partial_json"].as_str(), blocks.last_mut())
        {
            input.push_str(piece);
        }
    }
    let completed = blocks.into_iter().map(|(mut block, input)| {
        if let (Some(fields), Ok(input)) = (block.as_object_mut(), serde_json::from_str(&input)) {
            fields.insert("input".to_owned(), input);
        }
        block
    });
    completed.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_streamed_input_is_put_together() {
        let events = [
            json!({"content_block": {"type": "tool_use", "input": {}}}),
            json!({"delta": {"partial_json": "{\"topic\":"}}),
            json!({"delta": {"partial_json": "\"tides\"}"}}),
        ];
        let stream = events
            .map(|event| format!("event: x\r\ndata: {event}\r\n\r\n"))
            .concat();
        assert_eq!(
            streamed_blocks(&stream)[0]["input"],
            json!({"topic": "tides"})
        );
    }

    #[test]
    fn a_tool_may_have_its_server_in_front() {
        assert!(names_tool("get_note", "get_note") && names_tool("mock__get_note", "get_note"));
        assert!(!names_tool("forget_note", "get_note"));
    }

    #[test]
    fn the_shipped_fixtures_ask_for_both_tools() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("helpers/upstream/anthropic");
        let names: std::collections::BTreeSet<_> = scripted_uses(&folder)
            .into_iter()
            .map(|it| it.name)
            .collect();
        assert_eq!(Vec::from_iter(names), ["get_note", "list_tags"]);
    }
}
