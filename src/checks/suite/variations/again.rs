//! The variations that do no harm outside the sandbox either.

use super::round;
use crate::checks::drive::{Driver, attempt};
use crate::checks::suite::called::{Called, repeatable};
use crate::checks::trace::probes::RAW_UTF8;
use crate::checks::trace::variation::{Edit, Made, Trial};
use crate::checks::trace::{Entry, Step};
use crate::upstream::Fault;

const MOST_AT_ONCE: usize = 4;

async fn vary(server: &mut Driver<'_>, call: &Called, edit: Edit, step: Step) -> Option<()> {
    let attempt = attempt::call(server, &call.tool, &step).await?;
    let trial = Trial::new(&call.call, edit, vec![Made::new(step, attempt)]);
    server.note(Entry::Varied(Box::new(trial)));
    Some(())
}

/// At once, before another tool can change what it reads.
pub async fn repeat(server: &mut Driver<'_>, call: &Called) {
    if server.run.deep && call.can_repeat() {
        vary(server, call, Edit::Repeat, call.step.clone()).await;
    }
}

pub async fn unicode(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    for call in repeatable(called) {
        if let Some(arguments) = call.with_text(RAW_UTF8).await {
            vary(server, call, Edit::Unicode, call.step.with(arguments)).await?;
        }
    }
    Some(())
}

pub async fn overlap(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let (mut alone, mut together) = (Vec::new(), Vec::new());
    for call in repeatable(called).take(2 * MOST_AT_ONCE) {
        // A twin with other text shows state that calls to one tool share.
        let twin = call.with_text("another").await;
        for step in [call.step.clone()]
            .into_iter()
            .chain(twin.map(|it| call.step.with(it)))
        {
            let attempt = attempt::call(server, &call.tool, &step).await?;
            if attempt.result().is_some() {
                together.push((&call.tool, step.clone()));
                alone.push(Made::new(step, attempt));
            }
        }
        if together.len() >= MOST_AT_ONCE {
            break;
        }
    }
    if together.len() < 2 {
        together.push(together.first()?.clone());
    }
    let calls = round::at_once(server, together).await?;
    let mut trial = Trial::new(&repeatable(called).next()?.call, Edit::Overlap, calls);
    trial.controls = alone;
    server.note(Entry::Varied(Box::new(trial)));
    Some(())
}

pub async fn upstream_faults(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let setting = server.trace.setting.clone();
    let dependent = called
        .iter()
        .filter(|call| call.has_worked && !call.attempt.exchanges.is_empty())
        // With one upstream stood in for and another live, each repeat would write again.
        .filter(|call| !setting.has_live || call.can_repeat());
    dependent
        .clone()
        .next()
        .filter(|_| setting.has_stand_in && setting.command.is_some())?;
    // A fresh process has nothing in its cache.
    server.close().await;
    let further = Fault::IN_SANDBOX.into_iter();
    for fault in Fault::ALL
        .into_iter()
        .chain(further.filter(|_| setting.is_sandboxed))
    {
        for call in dependent.clone() {
            let step = Step {
                fault: Some(fault),
                ..call.step.clone()
            };
            vary(server, call, Edit::Reply(fault), step).await?;
        }
    }
    Some(())
}
