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
use crate::checks::vary;
use crate::mcp::client::Failure;
use crate::schema;

/// A slower call is not made again with other values, and one a quarter as slow gets no variations.
const SLOWEST_CALL: Duration = Duration::from_secs(2);
/// The most variations of a tool and of a server, and the same in a deep run.
const BUDGET: (usize, usize) = (16, 400);
const DEEP_BUDGET: (usize, usize) = (40, 1000);

/// Goes through the calls once more, with distinct values and then with variations. No verdict
/// rests on these calls alone.
pub async fn calls(server: &mut Driver<'_>, called: &[Called]) {
    let first_entry = server.trace.entries.len();
    make_all(server, called).await;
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

async fn make_all(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let (run, comparing) = (server.run, server.run.comparing?);
    let (of_a_tool, in_all) = if comparing.is_deep {
        DEEP_BUDGET
    } else {
        BUDGET
    };
    // An optional argument can make any tool write.
    let share = match comparing.is_contained && !run.upstreams.has_live() {
        true => of_a_tool.min(in_all / called.len().max(1)),
        false => 0,
    };
    let is_fit = |call: &&Called| {
        !matches!(call.attempt.reply, Err(Failure::Exited(_)))
            && call.attempt.took < SLOWEST_CALL
            && !consent::bars_further_call(run, &call.tool.definition, false)
    };
    let mut has_written = false;
    for call in called.iter().filter(is_fit) {
        let mut model = call.step.clone();
        if model.source == Source::Generated {
            let step = with_distinct_values(call.tool.clone(), model.clone()).await;
            // The same call tells more only after a write.
            has_written |= !policy::is_harmless(&call.tool.definition);
            if (step != model || has_written)
                && make(server, &call.tool, step.clone()).await?.has_worked
            {
                model = step;
            }
        }
        if share == 0 || call.attempt.took > SLOWEST_CALL / 4 {
            continue;
        }
        let tool = call.tool.clone();
        let varied =
            move || Vec::from_iter(vary::steps(&tool, &model, comparing.is_deep).take(share));
        for step in schema::off_thread(varied).await {
            // No later call is linked to what a variation returns.
            let made = make(
                server,
                &call.tool,
                Step {
                    id: usize::MAX,
                    ..step
                },
            )
            .await?;
            if made.attempt.took > SLOWEST_CALL
                || matches!(made.attempt.reply, Err(Failure::Exited(_)))
            {
                break;
            }
        }
    }
    Some(())
}

/// It keeps its id, so that the later calls of this round use what it returns.
async fn with_distinct_values(tool: Arc<Tool>, mut step: Step) -> Step {
    schema::off_thread(move || {
        let linked = Vec::from_iter(step.links.iter().map(|link| link.argument.as_str()));
        step.arguments = distinct(&tool, &step.arguments, &linked);
        step
    })
    .await
}

/// `None` once the server hangs, or cannot be started again.
async fn make(server: &mut Driver<'_>, tool: &Arc<Tool>, step: Step) -> Option<Called> {
    let call = rerun::make_step(server, tool, step).await?;
    (call.attempt.reply != Err(Failure::TimedOut)).then_some(call)
}
