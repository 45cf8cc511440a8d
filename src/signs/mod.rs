//! The phrases by which runtimes and libraries tell what went wrong.

mod search;
mod table;

use std::ops::Range;

pub use search::matches;
use strum::EnumCount;

/// What the words of an error say went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
pub enum Kind {
    /// An undefined name or a missing module, which no input or reply can cause.
    Undefined,
    /// Any other programming error, such as a null dereference or a panic.
    Slip,
    /// A service refused, did not answer or failed, or its name could not be looked up.
    Outage,
    RateLimit,
    /// The address of a service could not be read.
    Misaddressed,
    /// A file or a socket was out of bounds.
    Denial,
    Credentials,
    /// The client lacks a capability.
    Capability,
    /// A database lacks a module or an extension.
    NoExtension,
    /// A database lacks a table.
    NoTable,
    /// A store already holds something of another type under that name.
    Clash,
    /// An SDK's validation refused the tool's own result.
    InvalidOutput,
    /// A reply could not be parsed.
    Unparsed,
}

/// Who prints a phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    Any,
    Python,
    Node,
    Go,
    Rust,
    Jvm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// It wraps a cause, as `fetch failed` does, so a clear line says more.
    Vague,
    Clear,
}

#[derive(Debug)]
pub struct Row {
    pub id: &'static str,
    pub kind: Kind,
    #[cfg_attr(not(test), expect(dead_code, reason = "for readers of the table"))]
    runtime: Runtime,
    pub strength: Strength,
    /// In any letter case. A group captures what the phrase names, such as a variable or a host.
    pattern: &'static str,
    /// A line that no other row of the kind matches.
    #[cfg_attr(not(test), expect(dead_code, reason = "for readers of the table"))]
    example: &'static str,
}

/// A phrase in a line.
pub struct Match<'a> {
    pub row: &'static Row,
    pub place: Range<usize>,
    pub named: Option<&'a str>,
}

/// Whether the line shows a service to be refusing, unresolved, slow, failing or throttling.
pub fn shows_outage(line: &str) -> bool {
    let kinds = [Kind::Outage, Kind::RateLimit];
    (kinds.into_iter()).any(|kind| !matches(kind, line).is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_the_only_one_of_its_kind_to_match_its_example() {
        for row in table::ROWS {
            let mut ids = Vec::from_iter(
                matches(row.kind, row.example)
                    .iter()
                    .map(|found| found.row.id),
            );
            ids.dedup();
            assert_eq!(ids, [row.id], "{:?}: {}", row.runtime, row.example);
        }
    }
}
