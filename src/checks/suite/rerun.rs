//! Runs a case against a further process.

use std::collections::HashMap;
use std::sync::Arc;

use super::called::{self, Called};
use super::listing;
use crate::checks::drive::{Driver, Process, attempt, consent};
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy::{self, Source};
use crate::checks::trace::{Call, Case, Entry, LeftOut, Step, Trace};
use crate::mcp::client::{Failure, Wanted};

/// After this many calls have timed out, the rest most likely would too.
pub const MOST_TIMEOUTS: usize = 3;
/// Each costs a restart, and a case may have hundreds of steps.
const MOST_CRASHES: usize = 10;

/// Starts the server of `beside` once more, lists its tools and makes the calls.
pub async fn rerun(beside: &Driver<'_>, case: &Case) -> Trace {
    let (mut trace, wanted) = (
        Trace::new(&beside.trace.setting),
        Wanted::Revision(case.revision),
    );
    if let Some(mut server) = Driver::open(
        beside.run,
        beside.log,
        &mut trace,
        (wanted, true),
        case.conditions,
    )
    .await
    {
        let tools = listing::tools(&mut server).await.unwrap_or_default();
        make_steps(&mut server, &tools, &case.steps).await;
    }
    trace
}

/// Leaves out a step whose tool is gone, or may not be called as this server defines it.
pub async fn make_steps(server: &mut Driver<'_>, tools: &[Arc<Tool>], steps: &[Step]) {
    let (run, mut timeouts, mut crashes) = (server.run, 0, 0);
    let tools: HashMap<_, _> = tools.iter().map(|tool| (&tool.name, tool)).collect();
    for step in steps {
        let is_allowed = |tool: &&&Arc<Tool>| {
            let refusal = run
                .call
                .and_then(|policy| policy::refusal(policy, &tool.definition, step.source));
            refusal.is_none() && !consent::bars_witness(run, &tool.definition, step.is_vouched())
        };
        let Some(&tool) = tools.get(&step.tool).filter(is_allowed) else {
            continue;
        };
        if timeouts == MOST_TIMEOUTS || crashes == MOST_CRASHES {
            return server.note(Entry::LeftOut {
                tool: tool.clone(),
                why: LeftOut::AfterTimeouts,
            });
        }
        let made = match step.guesses.bodies.is_empty() {
            true => send(server, tool, step.clone()).await,
            false => send_uncached(server, tool, step.clone()).await,
        };
        let made = made.map(|call| Called::note(server, call));
        crashes += usize::from(
            made.as_ref()
                .is_some_and(|call| matches!(call.attempt.reply, Err(Failure::Exited(_)))),
        );
        timeouts += usize::from(made.is_some_and(|call| call.attempt.took >= run.timeout));
    }
}

pub async fn make_step(server: &mut Driver<'_>, tool: &Arc<Tool>, step: Step) -> Option<Called> {
    let call = send(server, tool, step).await?;
    Some(Called::note(server, call))
}

/// Makes the call without writing it down.
pub async fn send(server: &mut Driver<'_>, tool: &Arc<Tool>, step: Step) -> Option<Call> {
    lay_out_files(
        attempt::prepare(server, Some(tool), step.is_vouched()).await?,
        &step,
    );
    called::make(server, tool, step).await
}

/// A process that has kept an earlier guess does not ask again, so another takes its place.
pub async fn send_uncached(server: &mut Driver<'_>, tool: &Arc<Tool>, step: Step) -> Option<Call> {
    let call = send(server, tool, step.clone()).await?;
    if call.attempt.got_guess() || !call.attempt.follows_guess {
        return Some(call);
    }
    server.detach();
    send(server, tool, step).await
}

/// The sample files that generated arguments name are the first process's own.
pub fn lay_out_files(process: &mut Process, step: &Step) {
    if step.source == Source::Generated {
        let arguments = attempt::arguments_for(process, step);
        process.arguments.provide(&arguments, &step.new_paths);
    }
}
