//! How the mock writes server-sent events.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use crate::mcp::Revision;

/// The start of a stream. Only 2025-11-25 has the priming event, an id with empty data.
pub fn opening(is_varied: bool, agreed: Option<Revision>) -> String {
    static STREAMS: AtomicU64 = AtomicU64::new(0);
    let mut text = String::from(": a comment, which clients pass over\n\n");
    if is_varied && agreed == Some(Revision::V2025_11_25) {
        let id = STREAMS.fetch_add(1, Ordering::Relaxed);
        text += &format!("id: stream-{id}\r\nretry: 1000\r\ndata:\r\n\r\n");
    }
    text
}

/// A varied event has CRLF, no name, a comment inside, and its data on many lines.
/// A lone CR may end a line too, but official SDKs do not all read that.
pub fn event(is_varied: bool, message: &Value) -> String {
    if !is_varied {
        return format!("event: message\ndata: {message}\n\n");
    }
    let lines = format!("{message:#}").replace('\n', "\r\ndata: ");
    format!(":\r\ndata:{lines}\r\n\r\n")
}
