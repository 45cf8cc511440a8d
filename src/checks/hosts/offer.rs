//! What a host would get from a server, which the rules are held against.

use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Default)]
pub struct Offer<'a> {
    /// The result of `server/discover` or `initialize`.
    pub opening: Value,
    pub tools: Vec<&'a Value>,
    /// Of the list of tools.
    pub pages: usize,
    pub answers: Vec<Answer<'a>>,
    pub is_on_stdio: bool,
    pub reports_progress: bool,
    /// From its start to its answer to a host's opening, where a rule asked for one.
    pub start: Duration,
    /// Why that opening failed.
    pub refusal: Option<String>,
    /// The tools that fail when given an argument that they do not declare.
    pub strict: Vec<String>,
}

/// The result of a call, which may have `isError` set.
#[derive(Clone)]
pub struct Answer<'a> {
    pub tool: &'a str,
    pub result: &'a Value,
    pub took: Duration,
}

impl Offer<'_> {
    /// The `name` or `title` that the server announces.
    pub(super) fn announced(&self, key: &str) -> &str {
        let modern = &self.opening["_meta"][crate::mcp::meta::SERVER_INFO];
        let about = self.opening.get("serverInfo").unwrap_or(modern);
        about[key]
            .as_str()
            .or(about["name"].as_str())
            .unwrap_or("server")
    }
}

pub(super) enum Part<'a> {
    Server,
    /// With its input schema and the subschemas of that.
    Tool(&'a Value, Vec<&'a Value>),
    Result(&'a Value, &'a Answer<'a>),
}
