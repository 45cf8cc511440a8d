//! Tries what only the named hosts would do.

use std::time::Duration;

use super::called::{Called, repeatable};
use crate::checks::drive::{self, Driver};
use crate::checks::hosts::{self, Demand};
use crate::checks::trace::{Attempt, Conditions, Entry, FailedStart, HostTrial};
use crate::mcp::Revision;
use crate::mcp::client::Wanted;

pub async fn try_demands(server: &mut Driver<'_>, called: &[Called]) {
    let run = server.run;
    let (mut trial, mut revision, mut may_be_late) = (HostTrial::default(), None, false);
    for (_, demand) in hosts::demands(run.hosts) {
        match demand {
            Demand::Tolerates(key) => trial.strict = refusing(server, called, key).await,
            Demand::Opens(asked) if asked != server.revision => revision = Some(asked),
            // Otherwise the start that has worked was within the limit.
            Demand::StartSeconds(most) => may_be_late |= run.timeout > Duration::from_secs(most),
            _ => {}
        }
    }
    if revision.is_some() || may_be_late && server.trace.setting.is_on_stdio {
        let asked = revision.unwrap_or(server.revision);
        let mut opened = open(server, asked).await;
        if opened.is_err() {
            // The server may only be unable to run twice at once.
            server.close().await;
            opened = open(server, asked).await;
        }
        (trial.start, trial.is_other_revision) = (Some(opened), revision.is_some());
    }
    server.note(Entry::Hosts(trial));
}

/// How long a further process takes to answer an opening in `revision`.
async fn open(server: &Driver<'_>, revision: Revision) -> Result<Duration, Box<FailedStart>> {
    let took = match drive::start(
        server.run,
        server.log,
        Wanted::Revision(revision),
        Conditions::default(),
    )
    .await
    {
        Ok((process, _)) => {
            process.session.close().await;
            Ok(process.opened_in)
        }
        Err(start) => Err(start),
    };
    // The wire is judged in the revision under test.
    server.log.take_anomalies();
    took
}

/// The harmless tools that fail with the argument `key` added, and work again without it.
async fn refusing(server: &mut Driver<'_>, called: &[Called], key: &str) -> Vec<String> {
    let works = |attempt: Attempt| attempt.result().is_some();
    let mut names = Vec::new();
    for call in repeatable(called) {
        let mut arguments = call.step.arguments.clone();
        arguments[key] = true.into();
        if call.again_with(server, arguments).await.map(works) == Some(false)
            && call.again(server).await.is_some_and(works)
        {
            names.push(call.tool.name.clone());
        }
    }
    names
}
