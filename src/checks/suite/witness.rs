//! A run of a server that is made only to compare it with its base.

use super::passes::Passes;
use super::{calling, content, further, listing, rerun, steps};
use crate::checks::drive::{Driver, ServerRun};
use crate::checks::trace::{Case, Trace};
use crate::mcp::client::{Log, Wanted};

/// One run for a comparison. It makes the calls of `case`, or else chooses its own.
pub async fn witness(run: &ServerRun<'_>, case: Option<&Case>) -> Trace {
    let mut passes = Passes::new(run, Log::default());
    if let Some(case) = case {
        answer(
            passes
                .open((Wanted::Revision(case.revision), false), None)
                .await,
            Some(case),
        )
        .await;
    }
    // The working tree may have left the base's era behind.
    if passes
        .traces
        .last()
        .is_none_or(|trace| trace.was_turned_down())
    {
        answer(passes.open_first(None).await, case).await;
    }
    passes
        .traces
        .pop()
        .unwrap_or_else(|| unreachable!("each opening leaves a trace"))
}

async fn answer(server: Option<Driver<'_>>, case: Option<&Case>) {
    let Some(mut server) = server else { return };
    let tools = listing::tools(&mut server).await.unwrap_or_default();
    let mut called = Vec::new();
    match case {
        Some(case) => rerun::make_steps(&mut server, &tools, &case.steps).await,
        None => called = calling::call_tools(&mut server, &tools).await,
    }
    listing::the_rest(&mut server).await;
    let is_deep = (server.run.comparing).is_some_and(|comparing| comparing.is_deep);
    if !server.run.only_tests && (is_deep || tools.is_empty()) {
        content::read(&mut server).await;
    }
    further::calls(&mut server, &called).await;
    let is_unused = server.run.only_tests;
    steps::run(&mut server, is_unused).await;
    server.close().await;
}
