//! Every page of each list that the server declares.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::checks::drive::Driver;
use crate::checks::tool::definition::Tool;
use crate::checks::trace::{Entry, Unlisted};
use crate::mcp::client::Failure;
use crate::mcp::lists::{List, PROMPTS, RESOURCES, TEMPLATES, TOOLS};
use crate::schema;
use crate::upstream::Exchange;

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
    fn add(&mut self, list: List, mut page: Value) -> Result<Option<String>, Unlisted> {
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
            return Err(Unlisted::RepeatedCursor(page["nextCursor"].clone()));
        }
        // Only tools have a limit of their own, since each costs a check.
        if list.method == TOOLS.method && self.items.len() > ITEM_LIMIT {
            return Err(Unlisted::TooManyTools);
        }
        if self.followed >= PAGE_LIMIT {
            return Err(Unlisted::TooManyPages);
        }
        Ok(next.map(str::to_owned))
    }
}

/// The items and the number of pages, which is 0 for an undeclared list that the server lacks.
async fn fetch(
    server: &mut Driver<'_>,
    list: List,
) -> Option<Result<(Vec<Value>, usize), Unlisted>> {
    let is_declared = server.capability(list.capability).is_some();
    let (mut pages, mut params) = (Pages::default(), json!({}));
    loop {
        let session = server.live().await?;
        let stderr_mark = session.stderr_mark();
        let (traffic_mark, denials_mark) = (
            server.run.upstreams.mark(),
            server.process.as_ref()?.denials.mark(),
        );
        let next = match server.ask(list.method, params).await? {
            Ok(page) => pages.add(list, page),
            Err(request) if !is_declared && matches!(request.failure, Failure::Error(_)) => {
                return Some(Ok((Vec::new(), 0)));
            }
            Err(mut request) => {
                // A server that lives on is excused only by what it met during this request.
                if !matches!(request.failure, Failure::Exited(_)) {
                    request.stderr = server.stderr_since(stderr_mark).await;
                    request.exchanges = server.run.upstreams.since(traffic_mark);
                    request.denials = server.process.as_ref()?.denials.since(denials_mark);
                }
                let is_first_page = pages.followed == 0;
                Err(Unlisted::Failed {
                    is_first_page,
                    request,
                })
            }
        };
        match next {
            Ok(Some(cursor)) => params = json!({"cursor": cursor}),
            Ok(None) => return Some(Ok((pages.items, pages.followed + 1))),
            Err(why) => return Some(Err(why)),
        }
    }
}

async fn as_tools(items: Vec<Value>) -> Vec<Arc<Tool>> {
    schema::off_thread(move || {
        items
            .into_iter()
            .map(|item| Arc::new(Tool::new(item)))
            .collect()
    })
    .await
}

/// Of `tools`, those that can be called. Of two with one name, the first is.
pub fn callable(tools: &[Arc<Tool>]) -> Vec<Arc<Tool>> {
    let mut names = HashSet::new();
    tools
        .iter()
        .filter(|tool| tool.is_callable() && names.insert(&tool.name))
        .cloned()
        .collect()
}

/// Writes down the list of tools, and returns those that can be called.
pub async fn tools(server: &mut Driver<'_>) -> Option<Vec<Arc<Tool>>> {
    let declares = |list: &List| server.capability(list.capability).is_some();
    // A server that declares nothing at all has most likely forgotten to.
    let mut fetched = match declares(&TOOLS) || !THE_REST.iter().any(declares) {
        true => fetch(server, TOOLS).await?,
        false => Ok((Vec::new(), 0)),
    };
    // A server that cannot read a guess may well list its tools without any reply.
    if let (Err(Unlisted::Failed { .. }), Some(process)) = (&fetched, &server.process)
        && (server.run.upstreams.since(process.traffic_mark).iter()).any(Exchange::is_guessed)
    {
        server.detach();
        server.conditions.refuses_at_start = true;
        fetched = fetch(server, TOOLS).await?;
    }
    let (items, pages) = fetched
        .map_err(|why| server.note(Entry::Unlisted { list: TOOLS, why }))
        .ok()?;
    let tools = as_tools(items).await;
    let callable = callable(&tools);
    server.note(Entry::Tools { tools, pages });
    Some(callable)
}

/// The tools that the server lists by now. It is not written down, since the first list was.
pub async fn tools_again(server: &mut Driver<'_>) -> Vec<Arc<Tool>> {
    let fetched = fetch(server, TOOLS).await.and_then(Result::ok);
    as_tools(fetched.unwrap_or_default().0).await
}

pub async fn the_rest(server: &mut Driver<'_>) -> Option<()> {
    for list in THE_REST {
        if server.capability(list.capability).is_some() {
            let entry = match fetch(server, list).await? {
                Ok((items, _)) => Entry::Listed { list, items },
                Err(why) => Entry::Unlisted { list, why },
            };
            server.note(entry);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_cursor_is_a_cursor_and_a_cycle_is_seen() {
        let mut pages = Pages::default();
        for (item, cursor) in [(1, ""), (2, "b")] {
            let next = pages.add(TOOLS, json!({"tools": [item], "nextCursor": cursor}));
            assert_eq!(next.unwrap().as_deref(), Some(cursor));
        }
        assert_eq!(pages.items, [1, 2]);
        for _ in 0..=REPEAT_LIMIT {
            assert!(pages.add(TOOLS, json!({"nextCursor": ""})).is_ok());
        }
        assert!(matches!(
            pages.add(TOOLS, json!({"nextCursor": ""})),
            Err(Unlisted::RepeatedCursor(_))
        ));
    }

    #[test]
    fn the_limits_are_inclusive() {
        let mut pages = Pages::default();
        assert!(matches!(
            pages.add(TOOLS, json!({"tools": vec![0; ITEM_LIMIT]})),
            Ok(None)
        ));
        assert!(matches!(
            pages.add(TOOLS, json!({"tools": [0]})),
            Err(Unlisted::TooManyTools)
        ));
        assert!(matches!(pages.add(TEMPLATES, json!({})), Ok(None)));

        let mut pages = Pages::default();
        for page in 1..PAGE_LIMIT {
            assert!(
                pages
                    .add(TOOLS, json!({"nextCursor": page.to_string()}))
                    .is_ok()
            );
        }
        assert!(matches!(pages.add(TOOLS, json!({})), Ok(None)));
        assert!(matches!(
            pages.add(TOOLS, json!({"nextCursor": "more"})),
            Err(Unlisted::TooManyPages)
        ));
    }
}
