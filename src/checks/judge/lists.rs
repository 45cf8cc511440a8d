//! Whether a server lists what it declares.

use super::{excuse, lifecycle};
use crate::checks::trace::{Setting, Trace, Unlisted};
use crate::mcp::client::{Failure, brief};
use crate::mcp::code;
use crate::mcp::lists::{LISTS, List, TEMPLATES, TOOLS};
use crate::outcome::Finding;
use crate::outcome::catalogue::server::{EMPTY, LIST};
use crate::outcome::catalogue::{build, wire};
use crate::text::count;

pub fn listed(list: List, items: usize) -> Finding {
    LIST.pass(count(items, list.noun)).about(list.method)
}

pub fn of_tools(trace: &Trace, tools: usize, pages: usize) -> Vec<Finding> {
    let declares = |list: &List| {
        trace
            .opening()
            .is_some_and(|(_, opening)| !opening["capabilities"][list.capability].is_null())
    };
    let lists_other = LISTS
        .iter()
        .any(|list| trace.listed(*list).is_some_and(|items| !items.is_empty()));
    let fault = match (declares(&TOOLS), tools) {
        (false, 1..) => Some(EMPTY.fail("the server lists tools without declaring the tools capability, so clients will not ask for them")),
        (false, 0) if !LISTS.iter().any(declares) => {
            Some(build::VERIFIED.skip("nothing to verify: the server declares no tools, resources or prompts"))
        }
        // Python's SDK declares tools even for a server that has only resources or prompts.
        (true, 0) if !lists_other => Some(EMPTY.warn("the server declares tools, but lists no tools")),
        _ => None,
    };
    (pages > 0)
        .then(|| listed(TOOLS, tools))
        .into_iter()
        .chain(fault)
        .collect()
}

pub fn unlisted(setting: &Setting, list: List, why: &Unlisted) -> Option<Finding> {
    let List {
        method, capability, ..
    } = list;
    let finding = match why {
        Unlisted::RepeatedCursor(cursor) => LIST.fail(format!(
            "the cursor {} repeats with the same page, so a client would page for ever",
            brief(cursor)
        )),
        Unlisted::TooManyTools => {
            wire::LIMIT.fail("the list is longer than the limit of 10,000 tools")
        }
        Unlisted::TooManyPages => {
            wire::LIMIT.fail("the cursor goes on past the limit of 1,000 pages")
        }
        Unlisted::Failed {
            is_first_page,
            request,
        } => match &request.failure {
            Failure::Error(error) if *is_first_page && error.code == code::METHOD_NOT_FOUND => {
                let message =
                    format!("the server declares {capability}, but has no {method} method");
                (list != TEMPLATES).then(|| LIST.fail(message).detail(error.to_string()))?
            }
            failure => {
                let said = match failure {
                    Failure::Error(error) => format!("{}\n{error}", request.stderr),
                    _ => request.stderr.clone(),
                };
                match excuse::for_breakdown(setting, &said, &request.exchanges, &request.denials) {
                    Some(excuse) => excuse.detail(said.trim()),
                    None => lifecycle::unanswered(setting, &LIST, method, request),
                }
            }
        },
    };
    // One outage keeps several lists from being read.
    let fault = finding.problem().to_owned();
    Some(finding.showing(fault).about(method))
}
