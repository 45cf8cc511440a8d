//! The requests that the Messages API refuses. Fields that are unknown here pass, since it grows.

use std::collections::HashSet;

use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::json::items;
use crate::pattern::compiled;

/// MCP's content has these, and the API's does not.
const MCP_TYPES: [&str; 3] = ["audio", "resource", "resource_link"];
/// The same for the fields of tools, results and content.
const MCP_FIELDS: [&str; 8] = [
    "annotations",
    "_meta",
    "meta",
    "mimeType",
    "inputSchema",
    "outputSchema",
    "isError",
    "structuredContent",
];

/// Why the API would refuse a request.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub status: StatusCode,
    pub reason: String,
}

impl Refusal {
    pub fn body(&self) -> Value {
        let kind = match self.status {
            StatusCode::UNAUTHORIZED => "authentication_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": self.reason}})
    }
}

pub fn refusal(path: &str, headers: &HeaderMap, body: &[u8]) -> Option<Refusal> {
    let has = |name| headers.get(name).is_some_and(|value| !value.is_empty());
    let (status, reason) = if !path.ends_with("/v1/messages") {
        return None;
    } else if !has("x-api-key") && !has("authorization") {
        (
            StatusCode::UNAUTHORIZED,
            "the `x-api-key` header is missing".to_owned(),
        )
    } else if !has("anthropic-version") {
        (
            StatusCode::BAD_REQUEST,
            "the `anthropic-version` header is missing".to_owned(),
        )
    } else {
        (
            StatusCode::BAD_REQUEST,
            check(&serde_json::from_slice(body).unwrap_or_default()).err()?,
        )
    };
    Some(Refusal { status, reason })
}

fn require(holds: bool, at: &str, rule: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| format!("`{at}` {rule}"))
}

fn check(request: &Value) -> Result<(), String> {
    require(request.is_object(), "body", "must be a JSON object")?;
    require(
        request["model"].as_str().is_some_and(|it| !it.is_empty()),
        "model",
        "is required",
    )?;
    require(
        request["max_tokens"].is_u64(),
        "max_tokens",
        "is required, and is a whole number",
    )?;
    let mut names = HashSet::new();
    for (index, tool) in items(&request["tools"]).enumerate() {
        let at = format!("tools.{index}");
        // The API's own tools have a type, and rules of their own.
        if tool["type"].is_null() || tool["type"] == "custom" {
            check_tool(tool, &at)?;
            require(
                names.insert(tool["name"].as_str()),
                &at,
                "has the name of an earlier tool",
            )?;
        }
    }
    let messages = request["messages"].as_array().filter(|it| !it.is_empty());
    let messages = messages.ok_or("`messages` must be a list of at least one message")?;
    for (index, message) in messages.iter().enumerate() {
        let (at, role) = (format!("messages.{index}"), message["role"].as_str());
        let is_known = matches!(role, Some("user" | "assistant" | "system"));
        require(
            is_known,
            &at,
            "has an unknown `role`; results go in a `user` turn",
        )?;
        let may_be_empty = role == Some("assistant") && index + 1 == messages.len();
        require(
            may_be_empty || !is_empty(&message["content"]),
            &at,
            "has no content",
        )?;
        check_content(&message["content"], &format!("{at}.content"))?;
    }
    check_pairing(messages)
}

fn check_tool(tool: &Value, at: &str) -> Result<(), String> {
    let is_name = |name: &str| compiled!("^[a-zA-Z0-9_-]{1,128}$").is_match(name);
    let rule = "needs a `name` of up to 128 letters, digits, `_` and `-`";
    require(tool["name"].as_str().is_some_and(is_name), at, rule)?;
    let schema = &tool["input_schema"];
    require(
        schema["type"] == "object",
        at,
        "needs an `input_schema` of the type `object`",
    )?;
    check_fields(tool, at)?;
    let is_plain = ["oneOf", "anyOf", "allOf"]
        .iter()
        .all(|key| schema.get(key).is_none());
    require(
        is_plain,
        at,
        "has `oneOf`, `anyOf` or `allOf` at the root of its `input_schema`",
    )
}

fn check_fields(object: &Value, at: &str) -> Result<(), String> {
    match MCP_FIELDS.iter().find(|it| object.get(it).is_some()) {
        Some(field) => Err(format!(
            "`{at}` has MCP's field `{field}`, which the API does not permit"
        )),
        None => Ok(()),
    }
}

fn is_empty(content: &Value) -> bool {
    content.is_null()
        || content.as_str().is_some_and(|it| it.trim().is_empty())
        || *content == json!([])
}

fn check_content(content: &Value, at: &str) -> Result<(), String> {
    require(
        content.is_string() || content.is_array(),
        at,
        "must be a string or a list of blocks",
    )?;
    for (index, block) in items(content).enumerate() {
        let at = &format!("{at}.{index}");
        let kind = block["type"].as_str().filter(|it| !MCP_TYPES.contains(it));
        require(kind.is_some(), at, "is not one of the API's content blocks")?;
        check_fields(block, at)?;
        let inner = &block["content"];
        match kind {
            Some("text") => require(
                block["text"].is_string() && !is_empty(&block["text"]),
                at,
                "is an empty text block",
            )?,
            Some("image") => require(
                block["source"].is_object(),
                at,
                "is an image with no `source`",
            )?,
            Some("tool_use") => {
                let is_whole = block["id"].is_string()
                    && block["name"].is_string()
                    && block["input"].is_object();
                require(
                    is_whole,
                    at,
                    "needs an `id`, a `name` and an object as `input`",
                )?;
            }
            Some("tool_result") if is_empty(inner) => {
                require(
                    block["is_error"] != true,
                    at,
                    "has `is_error` and no content",
                )?;
            }
            Some("tool_result") => check_content(inner, &format!("{at}.content"))?,
            _ => {}
        }
    }
    Ok(())
}

/// A turn starts with one result for each `tool_use` of the turn before it.
fn check_pairing(messages: &[Value]) -> Result<(), String> {
    let (mut used, mut awaited) = (HashSet::new(), Vec::new());
    let unanswered = |awaited: &[&Value]| match awaited.first() {
        Some(id) => Err(format!(
            "the `tool_use` {id} has no `tool_result` at the start of the next turn"
        )),
        None => Ok(()),
    };
    let mut previous_role = &Value::Null;
    for (index, message) in messages.iter().enumerate() {
        let (role, content) = (&message["role"], &message["content"]);
        // The API joins neighbouring messages of one role.
        let may_wait = role == "assistant" && previous_role == role;
        if !may_wait && (role != "user" || content.is_string()) {
            unanswered(&awaited)?;
        }
        for (place, block) in items(content).enumerate() {
            let at = &format!("messages.{index}.content.{place}");
            if block["type"] == "tool_result" {
                let position = awaited.iter().position(|id| **id == block["tool_use_id"]);
                let position = position.filter(|_| role == "user");
                require(
                    position.is_some(),
                    at,
                    "answers no open `tool_use` of the turn before",
                )?;
                awaited.remove(position.unwrap_or_default());
            } else if block["type"] == "tool_use" {
                require(
                    role == "assistant",
                    at,
                    "is a `tool_use` outside an `assistant` turn",
                )?;
                require(
                    used.insert(block["id"].as_str()),
                    at,
                    "has the id of an earlier `tool_use`",
                )?;
                awaited.push(&block["id"]);
            } else if role == "user" {
                unanswered(&awaited)?;
            }
        }
        previous_role = role;
    }
    unanswered(&awaited)
}
