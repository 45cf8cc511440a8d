//! The user interfaces that tools name under the MCP Apps extension.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::attempt::{self, Request};
use super::content;
use super::driver::Driver;
use crate::checks::tool::definition::name_of;
use crate::config::CallPolicy;
use crate::mcp::lists::TOOLS;
use crate::outcome::catalogue::tool::UI;

fn ui_of(tool: &Value) -> Option<&str> {
    let meta = &tool["_meta"];
    meta["ui"]["resourceUri"]
        .as_str()
        .or(meta["ui/resourceUri"].as_str())
}

/// Each is read, since a server need not list them.
pub async fn read(server: &mut Driver<'_>) -> Option<()> {
    if server.run.call == Some(CallPolicy::None) {
        return None;
    }
    let mut seen = HashSet::new();
    let tools = server.listed(TOOLS.method).iter();
    let named = tools.filter_map(|tool| Some((name_of(tool).to_owned(), ui_of(tool)?.to_owned())));
    let distinct = named.filter(|(_, uri)| seen.insert(uri.clone()));
    for (tool, uri) in Vec::from_iter(distinct.take(content::MOST_READ)) {
        let request = Request::new("resources/read", &tool, json!({"uri": uri}));
        let attempt = attempt::make(server, &request).await?;
        let finding = match attempt.success(server.run, content::asked(&UI, &Value::Null, None)) {
            Ok(result) if result["contents"][0].is_null() => UI.fail("it has no contents"),
            Ok(_) => UI.pass("it was served"),
            Err(finding) => finding,
        };
        server.add([finding
            .after(&format!("reading its ui resource {uri}, "))
            .about(&tool)]);
    }
    Some(())
}
