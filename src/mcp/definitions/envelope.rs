//! What surrounds the params or the result of any method.

use super::input::URL_ELICITATION;
use super::parts::{CLIENT_CAPABILITIES, IMPLEMENTATION, LOG_LEVEL};
use super::shape::Shape::*;
use super::shape::*;
use crate::mcp::{code, meta};

pub const JSONRPC: Field = required("jsonrpc", Word(&["2.0"]));
pub const ID: Field = required("id", Id).hint("a request needs an id to be answered");
pub const CALL: Shape = Object(&[
    JSONRPC,
    required("method", Text),
    optional("params", OBJECT),
]);

const PROGRESS_TOKEN: Field = optional("progressToken", Id);
const META_HINT: &str = "from 2026-07-28 on, each request has the protocol version and the client's capabilities in `params._meta`";
const MODERN_META: Shape = Object(&[
    required(meta::PROTOCOL_VERSION, Text).hint(META_HINT),
    required(meta::CLIENT_CAPABILITIES, CLIENT_CAPABILITIES).hint(META_HINT),
    optional(meta::CLIENT_INFO, IMPLEMENTATION),
    optional(meta::LOG_LEVEL, LOG_LEVEL),
    PROGRESS_TOKEN,
]);
const LEGACY_PARAMS: Shape = Object(&[optional("_meta", Object(&[PROGRESS_TOKEN]))]);
const MODERN_PARAMS: Shape = Object(&[required("_meta", MODERN_META).hint(META_HINT)]);
pub const REQUEST: Shape = Object(&[
    ID,
    optional("params", LEGACY_PARAMS).until(NOV_2025),
    required("params", MODERN_PARAMS)
        .since(JUL_2026)
        .hint(META_HINT),
]);

const NOTIFICATION_META: Shape = Object(&[optional(meta::SUBSCRIPTION_ID, Id).since(JUL_2026)]);
pub const NOTIFICATION: Shape = Object(&[optional(
    "params",
    Object(&[optional("_meta", NOTIFICATION_META)]),
)]);

const RESULT_META: Shape = Object(&[optional(meta::SERVER_INFO, IMPLEMENTATION).since(JUL_2026)]);
pub const RESULT: Shape = Object(&[
    required("resultType", Text)
        .since(JUL_2026)
        .hint("from 2026-07-28 on, an ordinary result has `\"resultType\": \"complete\"`"),
    optional("_meta", RESULT_META),
]);
pub const COMPLETE: Shape = Object(&[optional("resultType", Word(&["complete"])).since(JUL_2026)]);

pub const ERROR: Shape = Object(&[required("code", Integer), required("message", Text)]);

const VERSIONS: Shape = Object(&[required("supported", TEXTS), required("requested", Text)]);
const CAPABILITIES: Shape = Object(&[required("requiredCapabilities", CLIENT_CAPABILITIES)]);
const URLS: Shape = Object(&[required("elicitations", List(&URL_ELICITATION))]);

/// The errors whose `data` a client acts on.
pub fn error_data(code: i64) -> Option<Shape> {
    Some(Object(match code {
        code::UNSUPPORTED_VERSION => const { &[required("data", VERSIONS).since(JUL_2026)] },
        code::MISSING_CAPABILITY => const { &[required("data", CAPABILITIES).since(JUL_2026)] },
        code::URL_ELICITATION_REQUIRED => const { &[required("data", URLS).only(NOV_2025)] },
        _ => return None,
    }))
}
