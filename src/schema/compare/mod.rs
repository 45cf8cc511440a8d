//! What changed between two schemas, or between the shapes of two values.

mod contract;
#[cfg(test)]
mod contract_tests;
mod outline;
mod shape;
#[cfg(test)]
mod shape_tests;

use std::fmt;

pub use contract::{Role, Rules, contracts};
use serde_json::Value;
pub use shape::shapes;

/// Changes kept for one comparison, the gravest first.
const MOST_CHANGES: usize = 50;
pub const ABSENT: &str = "absent";

/// Ordered from the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// A client written for the old one can fail.
    Break,
    /// It may be a break, or just other data.
    Doubt,
    /// A limit was reached before an answer.
    Unknown,
    Harmless,
    /// No change, but the new value shows a shape where the old one was empty.
    Filled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub weight: Weight,
    pub path: String,
    /// Reads on from the path: "was removed".
    pub what: &'static str,
    pub before: String,
    pub after: String,
}

impl Change {
    pub fn new(
        weight: Weight,
        what: &'static str,
        before: impl ToString,
        after: impl ToString,
    ) -> Self {
        Self {
            weight,
            path: String::new(),
            what,
            before: before.to_string(),
            after: after.to_string(),
        }
    }

    pub fn removed(before: impl ToString) -> Self {
        Self::new(Weight::Break, "was removed", before, ABSENT)
    }

    pub fn added(after: impl ToString) -> Self {
        Self::new(Weight::Harmless, "was added", ABSENT, after)
    }

    /// The same change, seen from one step further out.
    pub fn under(mut self, step: &str) -> Self {
        self.path.insert_str(0, step);
        self
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, what, before, after) = (&self.path, self.what, &self.before, &self.after);
        write!(f, "{path} {what} (before: {before}; after: {after})")
    }
}

/// A schema, or the part of it that describes one property of its root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Root<'a> {
    pub schema: &'a Value,
    pub inside: Option<&'a str>,
}

impl<'a> From<&'a Value> for Root<'a> {
    fn from(schema: &'a Value) -> Self {
        let inside = None;
        Self { schema, inside }
    }
}

fn under(step: &str, changes: impl IntoIterator<Item = Change>) -> impl Iterator<Item = Change> {
    changes.into_iter().map(move |change| change.under(step))
}

/// Without a cap, a schema that shares its parts has exponentially many paths to one change.
fn gravest(mut changes: Vec<Change>) -> Vec<Change> {
    changes.sort_by_key(|change| change.weight);
    let mut kept = Vec::new();
    for change in changes {
        if kept.len() < MOST_CHANGES && !kept.contains(&change) {
            kept.push(change);
        }
    }
    kept
}

fn unknown(why: outline::Unreadable) -> Vec<Change> {
    let change = Change::new(Weight::Unknown, "was not compared", "a schema", why);
    vec![change.under("$")]
}
