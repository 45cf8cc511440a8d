//! The mock's responses, and what Streamable HTTP asks of a client's headers.
//! Each fault reads on from "the client …".

use http::{HeaderMap, StatusCode};
use serde_json::Value;
use url::Url;

use crate::mcp::headers::{EVENT_STREAM, JSON};
use crate::mcp::{Revision, headers, meta};
use crate::net::{self, Response};

pub const PATH: &str = "/mcp";
pub const NO_SESSION: &str =
    "posted without the `Mcp-Session-Id` header that came with the reply to `initialize`";
const VERSION: &str = "MCP-Protocol-Version";

pub fn text(sent: &HeaderMap, name: &str) -> Option<String> {
    let values = sent.get_all(name).iter().map(|it| it.as_bytes());
    let values = Vec::from_iter(values.map(String::from_utf8_lossy));
    (!values.is_empty()).then(|| values.join(", "))
}

pub fn foreign_origin(sent: &HeaderMap) -> Option<String> {
    let origin = text(sent, "Origin")?;
    let is_local = Url::parse(&origin).is_ok_and(|url| net::is_loopback(&url));
    (!is_local).then(|| format!("sent the foreign `Origin` {origin:?}"))
}

pub fn wrong_media_type(sent: &HeaderMap) -> Option<String> {
    let lists = |name, wanted| {
        let list = text(sent, name).unwrap_or_default().to_lowercase();
        list.split([',', ';']).any(|it| it.trim() == wanted)
    };
    let (name, rule) = if !lists("Content-Type", JSON) {
        ("Content-Type", format!("be {JSON}"))
    } else if !lists("Accept", JSON) || !lists("Accept", EVENT_STREAM) {
        ("Accept", format!("list {JSON} and {EVENT_STREAM}"))
    } else {
        return None;
    };
    Some(format!("posted with {}; it must {rule}", shown(sent, name)))
}

/// For a modern request, to a server that has `tools`.
pub fn not_mirrored(sent: &HeaderMap, message: &Value, tools: &[Value]) -> Option<String> {
    let (method, params) = (message["method"].as_str()?, &message["params"]);
    let version = params["_meta"][meta::PROTOCOL_VERSION].as_str()?;
    let is_called = |tool: &&Value| method == "tools/call" && tool["name"] == params["name"];
    let schema = tools.iter().find(is_called).map(|it| &it["inputSchema"]);
    let mut wanted = vec![(VERSION.to_owned(), version.to_owned())];
    wanted.extend(headers::mirrored(message, schema));
    let (name, value) = wanted.iter().find(|(name, value)| {
        let header = text(sent, name).filter(|it| it.is_ascii());
        header.and_then(|it| headers::decode_value(&it)).as_ref() != Some(value)
    })?;
    let (header, value) = (shown(sent, name), headers::encode_value(value));
    Some(format!(
        "sent `{method}` with {header}; its body calls for {value:?}"
    ))
}

/// For a message within a legacy session.
pub fn wrong_version(sent: &HeaderMap, agreed: Revision) -> Option<String> {
    let header = shown(sent, VERSION);
    (agreed >= Revision::V2025_06_18 && text(sent, VERSION).as_deref() != Some(agreed.as_str()))
        .then(|| format!("posted with {header} after agreeing on {agreed}"))
}

fn shown(sent: &HeaderMap, name: &str) -> String {
    match text(sent, name) {
        Some(value) => format!("the `{name}` header {value:?}"),
        None => format!("no `{name}` header"),
    }
}

pub fn empty(status: StatusCode) -> Response {
    net::response(status, HeaderMap::new(), net::body(""))
}

pub fn json(status: StatusCode, message: &Value) -> Response {
    with_header(empty(status), "content-type", JSON).map(|_| net::body(message.to_string()))
}

pub fn with_header(mut response: Response, name: &'static str, value: &str) -> Response {
    response.headers_mut().extend(
        value
            .parse()
            .ok()
            .map(|it| (http::HeaderName::from_static(name), it)),
    );
    response
}
