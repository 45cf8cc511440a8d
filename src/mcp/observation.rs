//! What a server showed in one revision: the stuff of snapshots and parity.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Revision;

#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    pub revision: Revision,
    /// The result of `server/discover` or `initialize`.
    pub opening: Value,
    /// The items of every page, by list method. A list that could not be read whole is absent.
    pub lists: BTreeMap<String, Vec<Value>>,
    /// Only calls whose result was a success, and sound.
    pub calls: Vec<Call>,
    /// The first of each method, from each process.
    pub notifications: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
    pub result: Value,
}
