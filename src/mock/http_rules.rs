//! What Streamable HTTP asks of a client's headers. Each answer reads on from "the client …".

use http::HeaderMap;
use http::header::{ACCEPT, CONTENT_TYPE, ORIGIN};
use serde_json::Value;
use url::Url;

use crate::mcp::headers::{EVENT_STREAM, JSON};
use crate::mcp::{Revision, headers, meta};
use crate::net;

pub fn text(sent: &HeaderMap, name: impl http::header::AsHeaderName) -> Option<String> {
    let values = sent.get_all(name).iter();
    let values: Vec<_> = values
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .collect();
    (!values.is_empty()).then(|| values.join(", "))
}

pub fn foreign_origin(sent: &HeaderMap) -> Option<String> {
    let origin = text(sent, ORIGIN)?;
    let is_local = Url::parse(&origin).is_ok_and(|url| net::is_loopback(&url));
    (!is_local).then(|| format!("sent the foreign `Origin` {origin:?}"))
}

pub fn media_types(sent: &HeaderMap) -> Option<String> {
    let lists = |header: &Option<String>, wanted: &str| {
        let mut types = header.iter().flat_map(|list| list.split([',', ';']));
        types.any(|listed| listed.trim().eq_ignore_ascii_case(wanted))
    };
    let (content_type, accept) = (text(sent, CONTENT_TYPE), text(sent, ACCEPT));
    if !lists(&content_type, JSON) {
        Some(format!(
            "posted with {}; it must be {JSON}",
            shown("Content-Type", content_type)
        ))
    } else if !lists(&accept, JSON) || !lists(&accept, EVENT_STREAM) {
        Some(format!(
            "posted with {}; it must list {JSON} and {EVENT_STREAM}",
            shown("Accept", accept)
        ))
    } else {
        None
    }
}

/// For a modern request. `input_schema` is that of the tool being called.
pub fn unmirrored(
    sent: &HeaderMap,
    message: &Value,
    input_schema: Option<&Value>,
) -> Option<String> {
    let version = message["params"]["_meta"][meta::PROTOCOL_VERSION].as_str()?;
    let mut wanted = vec![("MCP-Protocol-Version".to_owned(), version.to_owned())];
    wanted.extend(headers::mirrored(message, input_schema));
    wanted.into_iter().find_map(|(name, value)| {
        let header = text(sent, &name);
        let decoded = header
            .as_deref()
            .filter(|it| it.is_ascii())
            .and_then(headers::decode_value);
        (decoded.as_ref() != Some(&value)).then(|| {
            let (method, expected) = (
                message["method"].as_str().unwrap_or_default(),
                headers::encode_value(&value),
            );
            format!(
                "sent `{method}` with {}; its body calls for {expected:?}",
                shown(&name, header)
            )
        })
    })
}

/// For a message within a legacy session.
pub fn unversioned(sent: &HeaderMap, agreed: Revision) -> Option<String> {
    let header = text(sent, headers::PROTOCOL_VERSION);
    (agreed >= Revision::V2025_06_18 && header.as_deref() != Some(agreed.as_str())).then(|| {
        format!(
            "posted with {} after agreeing on {agreed}",
            shown("MCP-Protocol-Version", header)
        )
    })
}

fn shown(name: &str, value: Option<String>) -> String {
    match value {
        Some(value) => format!("the `{name}` header {value:?}"),
        None => format!("no `{name}` header"),
    }
}
