//! Text into signs of what went wrong.

pub mod error_text;
mod headline;
pub mod printed;
pub mod unflagged;

pub use error_text::output_validation_failed;
pub use headline::headline;
use serde_json::Value;

use crate::pattern::compiled;

/// What the words of an error say went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An undefined name or a missing module, which no input or reply can cause.
    Undefined,
    /// Any other programming error, such as a null dereference or a panic.
    Slip,
    /// A service refused, did not answer or failed, or its name could not be looked up.
    Outage,
    RateLimit,
    /// A file or a socket was out of bounds.
    Denial,
    Credentials,
    /// The client lacks a capability.
    Capability,
    /// A reply could not be parsed.
    Unparsed,
}

/// A line that shows what went wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct Sign {
    pub kind: Kind,
    pub line: String,
}

impl Sign {
    /// Whether a name could not be looked up, which no stand-in causes.
    pub fn is_unresolved(&self) -> bool {
        error_text::is_unresolved(&self.line)
    }

    /// What could not be reached, if that is no host name at all, such as `ss@127.0.0.1`.
    pub fn bad_address(&self) -> Option<&str> {
        let named = compiled!(r"(?:ENOTFOUND|EAI_AGAIN) (\S+)").captures(&self.line)?;
        let name = named.get(1)?.as_str();
        name.contains(['@', '/']).then_some(name)
    }
}

/// The sign of `kind` in an error or a log. A name that `arguments` supplied is no slip.
pub fn find(kind: Kind, text: &str, arguments: &Value) -> Option<Sign> {
    let is_undefined = compiled!(r"is not defined|No module named|Cannot find|cannot import");
    let with = |sign: &regex::Regex| {
        printed::reports(text)
            .find(|line| sign.is_match(line))
            .map(str::to_owned)
    };
    let is_limit = compiled!(r"(?i)\b429\b|too many requests|rate.?limit");
    let line = match kind {
        Kind::Undefined | Kind::Slip => error_text::programming_error(text, arguments)
            .filter(|line| is_undefined.is_match(line) == (kind == Kind::Undefined)),
        Kind::Outage => error_text::outage(text)
            .filter(|line| !is_limit.is_match(line))
            .map(str::to_owned),
        Kind::RateLimit => with(is_limit),
        Kind::Denial => error_text::denial(text).map(str::to_owned),
        Kind::Credentials => error_text::needs_credentials(text).then(|| headline(text)),
        Kind::Capability => error_text::needs_capability(text).then(|| headline(text)),
        Kind::Unparsed => with(compiled!(
            r"JSONDecodeError|Expecting value|JSON input|valid JSON"
        )),
    }?;
    Some(Sign { kind, line })
}

/// A programming error of either kind.
pub fn slip(text: &str, arguments: &Value) -> Option<Sign> {
    find(Kind::Undefined, text, arguments).or_else(|| find(Kind::Slip, text, arguments))
}

/// An outage or a rate limit.
pub fn outage(text: &str) -> Option<Sign> {
    find(Kind::Outage, text, &Value::Null).or_else(|| find(Kind::RateLimit, text, &Value::Null))
}

/// The outage that ended a program: not one that it got over, and then died of something else.
pub fn fatal_outage(text: &str) -> Option<Sign> {
    error_text::fatal_outage(text).and_then(outage)
}
