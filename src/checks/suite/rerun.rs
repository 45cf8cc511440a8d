//! Runs a case against a further process.

use std::collections::HashMap;

use super::called::{self, Called};
use super::listing;
use crate::checks::drive::{Driver, Process, attempt};
use crate::checks::tool::policy::Source;
use crate::checks::trace::{Case, Step, Trace};
use crate::mcp::client::Wanted;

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
        let tools: HashMap<_, _> = tools.iter().map(|tool| (&tool.name, tool)).collect();
        for step in &case.steps {
            if let Some(tool) = tools.get(&step.tool)
                && let Some(process) =
                    attempt::prepare(&mut server, Some(tool), step.is_vouched()).await
            {
                lay_out_files(process, step);
                if let Some(call) = called::make(&mut server, tool, step.clone()).await {
                    Called::note(&mut server, call);
                }
            }
        }
    }
    trace
}

/// The sample files that generated arguments name are the first process's own.
pub fn lay_out_files(process: &mut Process, step: &Step) {
    if step.source == Source::Generated {
        let arguments = attempt::arguments_for(process, step);
        process.arguments.provide(&arguments, &step.new_paths);
    }
}
