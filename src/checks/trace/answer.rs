//! The text and the JSON in a result.

use serde_json::Value;

use crate::json::items;

/// A result of any kind.
pub struct Answer {
    pub text: String,
    /// Its readings as JSON, the usual one first. Eras and SDKs wrap lists in different ways.
    pub values: Vec<Value>,
}

impl Answer {
    pub fn of(result: &Value) -> Self {
        let messages = items(&result["messages"]).map(|message| &message["content"]);
        let blocks = items(&result["content"])
            .chain(items(&result["contents"]))
            .chain(messages);
        let texts = Vec::from_iter(blocks.filter_map(|block| {
            block["text"]
                .as_str()
                .or(block["resource"]["text"].as_str())
        }));
        let parsed = Vec::from_iter(
            texts
                .iter()
                .filter_map(|text| serde_json::from_str::<Value>(text).ok()),
        );
        let mut values = match result.get("structuredContent") {
            Some(value) => vec![value.clone()],
            // Python's SDK writes a block for each item of a list.
            None if parsed.len() > 1 => [vec![parsed.clone().into()], parsed].concat(),
            None => parsed,
        };
        let is_wrapper = |value: &&Value| value.as_object().is_some_and(|it| it.len() == 1);
        if let Some(inner) = values
            .first()
            .filter(is_wrapper)
            .and_then(|it| it.get("result").or(it.get("content")))
            .cloned()
        {
            values.extend(
                inner
                    .as_str()
                    .and_then(|text| serde_json::from_str(text).ok()),
            );
            values.push(inner);
        }
        let text = match values.first() {
            Some(value) if texts.is_empty() => value.to_string(),
            _ => texts.join("\n"),
        };
        Self { text, values }
    }

    pub fn of_error(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            values: Vec::new(),
        }
    }
}
