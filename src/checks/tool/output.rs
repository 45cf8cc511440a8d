//! The text of a tool's result.

use serde_json::Value;

use crate::json::items;

pub fn text(result: &Value) -> String {
    Vec::from_iter(texts(result)).join("\n")
}

pub fn texts(result: &Value) -> impl Iterator<Item = &str> {
    let blocks = items(&result["content"]);
    blocks
        .filter(|block| block["type"] == "text")
        .filter_map(|block| block["text"].as_str())
}
