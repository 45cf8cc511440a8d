//! The calls that are made only to compare a server with its base.

use std::sync::Arc;
use std::time::Duration;

use super::called::Called;
use super::rerun;
use crate::checks::arguments::distinct;
use crate::checks::drive::{Driver, consent};
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy::{self, Source};
use crate::checks::trace::{Entry, Step};
use crate::mcp::client::Failure;
use crate::schema;

/// A slower call is not made again with other values.
const SLOWEST_CALL: Duration = Duration::from_secs(2);

/// Goes through the calls once more, with distinct values. No verdict rests on these calls alone.
pub async fn calls(server: &mut Driver<'_>, called: &[Called]) {
    let (run, first_entry) = (server.run, server.trace.entries.len());
    let is_fit = |call: &&Called| {
        call.step.source == Source::Generated
            && call.attempt.took < SLOWEST_CALL
            && !consent::bars_further_call(run, &call.tool.definition, false)
    };
    let mut has_written = false;
    for call in called.iter().filter(is_fit) {
        let (tool, plain) = (call.tool.clone(), call.step.clone());
        let step = schema::off_thread(move || {
            let linked = Vec::from_iter(plain.links.iter().map(|link| link.argument.as_str()));
            // It keeps its id, so that the later calls of this round use what it returns.
            Step {
                arguments: distinct(&tool, &plain.arguments, &linked),
                ..plain.clone()
            }
        })
        .await;
        // The same call tells more only after a write.
        has_written |= !policy::is_harmless(&call.tool.definition);
        if step == call.step && !has_written {
            continue;
        }
        if make(server, &call.tool, step).await.is_none() {
            break;
        }
    }
    server
        .process
        .take_if(|process| !process.session.is_sound());
    let mut further = Vec::new();
    for entry in server.trace.entries.split_off(first_entry) {
        match entry {
            Entry::Called(call) => further.push(call),
            Entry::Lost(_) => server.note(entry),
            _ => {}
        }
    }
    server.note(Entry::Further(further));
}

/// `None` once the server hangs, or cannot be started again.
async fn make(server: &mut Driver<'_>, tool: &Arc<Tool>, step: Step) -> Option<Called> {
    let call = rerun::make_step(server, tool, step).await?;
    (call.attempt.reply != Err(Failure::TimedOut)).then_some(call)
}
