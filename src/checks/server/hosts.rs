//! Holds what a session showed against the rules of hosts.

use std::collections::BTreeMap;

use super::calling::Called;
use super::driver::Driver;
use crate::checks::hosts::{self, Offer};
use crate::mcp::lists::TOOLS;
use crate::outcome::Status;
use crate::outcome::catalogue::tool::SCHEMA;
use crate::schema;

/// Adds the findings, and worsens the verdicts of earlier sessions where it must.
pub async fn judge(
    server: &mut Driver<'_>,
    called: &[Called],
    verdicts: &mut BTreeMap<String, Status>,
) {
    let Some(tools) = server.seen.lists.get(TOOLS.method).cloned() else {
        return;
    };
    let results = called
        .iter()
        .filter_map(|it| Some((it.tool.name.clone(), it.result.clone()?)));
    let offer = Offer {
        opening: server.seen.opening.clone(),
        tools,
        pages: server.tool_pages,
        results: results.collect(),
    };
    let named = server.run.hosts.to_vec();
    let (findings, found) = schema::off_thread(move || hosts::judge(&offer, &named)).await;
    // No host is known to take a schema that is itself at fault.
    let is_unsound = server
        .findings
        .iter()
        .any(|it| it.id == SCHEMA.id && it.status != Status::Pass);
    let best = if is_unsound {
        Status::Skip
    } else {
        Status::Pass
    };
    for (host, status) in found {
        let verdict = verdicts.entry(host).or_default();
        *verdict = status.max(best).max(*verdict);
    }
    server.add(findings);
}
