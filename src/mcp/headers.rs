//! The headers of Streamable HTTP, among them those that mirror a modern request's body.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::json::entries;

pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
pub const SESSION_ID: &str = "mcp-session-id";
pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";
const ANNOTATION: &str = "x-mcp-header";

/// `Mcp-Method`, `Mcp-Name` and each `Mcp-Param-*` that a message calls for, not yet encoded.
/// `input_schema` is that of the tool being called.
pub fn mirrored(message: &Value, input_schema: Option<&Value>) -> Vec<(String, String)> {
    let Some(method) = message["method"].as_str() else {
        return Vec::new();
    };
    let params = &message["params"];
    let mut headers = vec![("Mcp-Method".to_owned(), method.to_owned())];
    let name = match method {
        "tools/call" | "prompts/get" => params["name"].as_str(),
        "resources/read" => params["uri"].as_str(),
        _ => None,
    };
    headers.extend(name.map(|name| ("Mcp-Name".to_owned(), name.to_owned())));
    if let Some(schema) = input_schema {
        mirror_arguments(schema, &params["arguments"], &mut headers);
    }
    headers
}

fn mirror_arguments(schema: &Value, arguments: &Value, headers: &mut Vec<(String, String)>) {
    for (key, property) in entries(&schema["properties"]) {
        let text = match &arguments[key] {
            Value::Null | Value::Array(_) => continue,
            Value::Object(_) => {
                mirror_arguments(property, &arguments[key], headers);
                continue;
            }
            Value::String(text) => text.clone(),
            scalar => scalar.to_string(),
        };
        if let Some(name) = property[ANNOTATION].as_str() {
            headers.push((format!("Mcp-Param-{name}"), text));
        }
    }
}

fn base64_payload(value: &str) -> Option<&str> {
    value.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub fn encode_value(value: &str) -> String {
    let printable = value.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if printable && value.trim() == value && base64_payload(value).is_none() {
        value.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(value))
    }
}

pub fn decode_value(header: &str) -> Option<String> {
    match base64_payload(header) {
        Some(payload) => String::from_utf8(BASE64_STANDARD.decode(payload).ok()?).ok(),
        None => Some(header.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unsafe_values_travel_as_base64() {
        assert_eq!(encode_value("us west1"), "us west1");
        for value in ["é", " padded", "a\nb", "=?base64?x?="] {
            let header = encode_value(value);
            assert_ne!(header, value);
            assert_eq!(decode_value(&header).as_deref(), Some(value));
        }
    }

    #[test]
    fn marked_arguments_are_mirrored_at_any_depth() {
        let schema = json!({"properties": {
            "absent": {"x-mcp-header": "Absent"},
            "plain": {},
            "where": {"properties": {"zone": {"x-mcp-header": "Zone"}}},
        }});
        let call = json!({"method": "tools/call", "params": {"name": "t", "arguments": {"plain": 1, "where": {"zone": 7}}}});
        let headers: Vec<_> = mirrored(&call, Some(&schema))
            .into_iter()
            .map(|(k, v)| format!("{k}: {v}"))
            .collect();
        assert_eq!(
            headers,
            ["Mcp-Method: tools/call", "Mcp-Name: t", "Mcp-Param-Zone: 7"]
        );
    }
}
