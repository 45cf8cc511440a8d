//! Every page of each list that the server declares.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::driver::Driver;
use super::excuse;
use crate::checks::tool::definition;
use crate::mcp::client::{Failure, brief};
use crate::mcp::code;
use crate::mcp::lists::{List, PROMPTS, RESOURCES, TEMPLATES, TOOLS};
use crate::outcome::Finding;
use crate::outcome::catalogue::server::{EMPTY, LIST};
use crate::outcome::catalogue::{build, wire};
use crate::text::count;

const PAGE_LIMIT: usize = 1000;
const ITEM_LIMIT: usize = 10_000;

/// A server may keep its place by itself under one cursor, and have a few pages that are empty.
const REPEAT_LIMIT: usize = 10;

const THE_REST: [List; 3] = [RESOURCES, TEMPLATES, PROMPTS];

/// Follows cursors, and knows when to stop.
#[derive(Default)]
struct Pages {
    items: Vec<Value>,
    /// Of each page that had a cursor, with that cursor.
    digests: HashSet<blake3::Hash>,
    followed: usize,
}

impl Pages {
    /// Adds a page, and returns the cursor of the next.
    fn add(&mut self, list: List, mut page: Value) -> Result<Option<String>, Finding> {
        let items = page[list.field].take();
        let next = page["nextCursor"].as_str();
        if let Some(cursor) = next {
            self.followed += 1;
            self.digests
                .insert(blake3::hash(format!("{items}{cursor}").as_bytes()));
        }
        if let Value::Array(items) = items {
            self.items.extend(items);
        }
        if self.followed - self.digests.len() > REPEAT_LIMIT {
            let cursor = brief(&page["nextCursor"]);
            return Err(LIST.fail(format!(
                "the cursor {cursor} repeats with the same page, so a client would page for ever"
            )));
        }
        // Only tools have a limit of their own, since each costs a check.
        if list.method == TOOLS.method && self.items.len() > ITEM_LIMIT {
            return Err(wire::LIMIT.fail("the list is longer than the limit of 10,000 tools"));
        }
        if self.followed >= PAGE_LIMIT {
            return Err(wire::LIMIT.fail("the cursor goes on past the limit of 1,000 pages"));
        }
        Ok(next.map(str::to_owned))
    }
}

/// The whole list, or `None` where there is none or its failure has been reported.
async fn fetch(server: &mut Driver<'_>, list: List) -> Option<Vec<Value>> {
    let List {
        method, capability, ..
    } = list;
    let is_declared = server.capability(capability).is_some();
    let (stderr_mark, traffic_mark) = (
        server.live().await?.stderr_mark(),
        server.run.upstreams.mark(),
    );
    let mut pages = Pages::default();
    let mut params = json!({});
    loop {
        let is_first = pages.followed == 0;
        let next = match server.ask(method, params).await? {
            Ok(page) => pages.add(list, page),
            Err(Failure::Error(_)) if !is_declared => return Some(Vec::new()),
            Err(Failure::Error(error)) if is_first && error.code == code::METHOD_NOT_FOUND => {
                if list == TEMPLATES {
                    return None;
                }
                let message =
                    format!("the server declares {capability}, but has no {method} method");
                Err(LIST.fail(message).detail(error.to_string()))
            }
            Err(failure) => {
                let finding = server.unanswered(&LIST, method, &failure).await;
                let mut said = server.stderr_since(stderr_mark).await;
                if let Failure::Error(error) = &failure {
                    said = format!("{said}\n{error}");
                }
                let exchanges = server.run.upstreams.since(traffic_mark);
                let excuse = excuse::for_breakdown(server.run, &said, &exchanges);
                Err(excuse.map_or(finding, |excuse| excuse.detail(said.trim())))
            }
        };
        match next {
            Ok(Some(cursor)) => params = json!({"cursor": cursor}),
            Ok(None) => break,
            Err(finding) => {
                server.add_once(finding.about(method));
                return None;
            }
        }
    }
    if list == TOOLS {
        server.tool_pages = pages.followed + 1;
    }
    server.add([LIST.pass(count(pages.items.len(), list.noun)).about(method)]);
    Some(pages.items)
}

pub async fn tools(server: &mut Driver<'_>) -> Option<Vec<Value>> {
    let declares = |list: &List| server.capability(list.capability).is_some();
    let (is_declared, offers_other) = (declares(&TOOLS), THE_REST.iter().any(declares));
    // A server that declares nothing at all has most likely forgotten to.
    let tools = if is_declared || !offers_other {
        fetch(server, TOOLS).await?
    } else {
        Vec::new()
    };
    if !is_declared && !tools.is_empty() {
        let message = "the server lists tools without declaring the tools capability, so clients will not ask for them";
        server.add([EMPTY.fail(message)]);
    } else if !is_declared && !offers_other {
        let message = "nothing to verify: the server declares no tools, resources or prompts";
        server.add([build::VERIFIED.skip(message)]);
    }
    server.add(definition::judge_names(&tools));
    server.add(definition::judge_expected(&tools, server.run.server));
    Some(tools)
}

/// Keeps `tools`, and the other lists that the server declares.
pub async fn the_rest(server: &mut Driver<'_>, tools: Option<Vec<Value>>) {
    let has_tool_list = tools.is_some() && server.capability(TOOLS.capability).is_some();
    server
        .seen
        .lists
        .extend(tools.map(|tools| (TOOLS.method.to_owned(), tools)));
    for list in THE_REST {
        if server.capability(list.capability).is_some()
            && let Some(items) = fetch(server, list).await
        {
            server.seen.lists.insert(list.method.to_owned(), items);
        }
    }
    // Python's SDK declares tools even for a server that has only resources or prompts.
    if has_tool_list && server.seen.lists.values().all(Vec::is_empty) {
        server.add([EMPTY.warn("the server declares tools, but lists no tools")]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_cursor_is_a_cursor_and_a_cycle_is_seen() {
        let mut pages = Pages::default();
        assert_eq!(
            pages.add(TOOLS, json!({"tools": [1], "nextCursor": ""})),
            Ok(Some(String::new()))
        );
        assert_eq!(
            pages.add(TOOLS, json!({"tools": [2], "nextCursor": "b"})),
            Ok(Some("b".into()))
        );
        assert_eq!(pages.items, [1, 2]);
        for _ in 0..=REPEAT_LIMIT {
            assert!(pages.add(TOOLS, json!({"nextCursor": ""})).is_ok());
        }
        assert!(
            pages
                .add(TOOLS, json!({"nextCursor": ""}))
                .unwrap_err()
                .message
                .contains("repeats")
        );
    }

    #[test]
    fn the_limits_are_inclusive() {
        let mut pages = Pages::default();
        assert_eq!(
            pages.add(TOOLS, json!({"tools": vec![0; ITEM_LIMIT]})),
            Ok(None)
        );
        assert_eq!(
            pages.add(TOOLS, json!({"tools": [0]})).unwrap_err().id,
            wire::LIMIT.id
        );
        assert_eq!(pages.add(TEMPLATES, json!({})), Ok(None));

        let mut pages = Pages::default();
        for page in 1..PAGE_LIMIT {
            assert!(
                pages
                    .add(TOOLS, json!({"nextCursor": page.to_string()}))
                    .is_ok()
            );
        }
        assert_eq!(pages.add(TOOLS, json!({})), Ok(None));
        assert_eq!(
            pages
                .add(TOOLS, json!({"nextCursor": "more"}))
                .unwrap_err()
                .id,
            wire::LIMIT.id
        );
    }
}
