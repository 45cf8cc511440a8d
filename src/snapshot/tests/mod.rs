mod capture;
mod drift;
mod folder;
mod parity;
mod pinned;

use serde_json::{Value, json};

use crate::mcp::Revision;
use crate::mcp::observation::{Call, Observation};
use crate::outcome::{Finding, Status};

const MODERN: Revision = Revision::MODERN;
const LEGACY: Revision = Revision::NEWEST_LEGACY;

fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

fn call(tool: &str, arguments: Value, structured: Value) -> Call {
    Call {
        tool: tool.to_owned(),
        arguments,
        result: json!({"content": [], "structuredContent": structured}),
    }
}

/// A server whose tools have no schemas, each with the result that it gave; null for none.
fn server(revision: Revision, results: Value) -> Observation {
    let results = results.as_object().unwrap();
    let tools = results.keys().map(|name| tool(name)).collect();
    let given = results.iter().filter(|(_, result)| !result.is_null());
    Observation {
        revision,
        opening: json!({"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1.2"}}),
        lists: [(super::TOOLS.to_owned(), tools)].into(),
        calls: given
            .map(|(name, it)| call(name, json!({}), it.clone()))
            .collect(),
        notifications: Vec::new(),
    }
}

/// All but the passes.
fn problems(findings: &[Finding]) -> Vec<String> {
    let line = |it: &Finding| {
        format!(
            "{} {} {}: {}",
            it.status.as_str(),
            it.id,
            it.subject,
            it.message
        )
    };
    findings
        .iter()
        .filter(|it| it.status != Status::Pass)
        .map(line)
        .collect()
}
