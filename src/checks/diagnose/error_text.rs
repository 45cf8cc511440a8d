//! The signs in an error's text, as plain lines.

use serde_json::Value;

pub use super::output_validation_failed;
use super::{Kind, find};

fn line_in(text: &str, sign: Option<super::Sign>) -> Option<&str> {
    let line = sign?.line;
    Some(
        text.find(&line)
            .map_or(text, |at| &text[at..at + line.len()]),
    )
}

pub fn outage(text: &str) -> Option<&str> {
    line_in(text, super::outage(text))
}

pub fn fatal_outage(text: &str) -> Option<&str> {
    line_in(text, super::fatal_outage(text))
}

pub fn denial(text: &str) -> Option<&str> {
    line_in(text, find(Kind::Denial, text, &Value::Null))
}

pub fn needs_credentials(text: &str) -> bool {
    find(Kind::Credentials, text, &Value::Null).is_some()
}

pub fn needs_capability(text: &str) -> bool {
    find(Kind::Capability, text, &Value::Null).is_some()
}

pub fn is_unresolved(line: &str) -> bool {
    super::outage(line).is_some_and(|sign| sign.is_unresolved())
}

pub fn programming_error(text: &str, arguments: &Value) -> Option<String> {
    super::slip(text, arguments).map(|sign| sign.line)
}
