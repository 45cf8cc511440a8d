//! Calls that have worked, made again as hosts make them: twice, several at once, cancelled, in
//! UTF-8, with logs, and while their upstream misbehaves.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::requests::still_reads;
use crate::checks::drive::{Driver, attempt};
use crate::checks::suite::called::{Called, repeatable};
use crate::checks::tool::output;
use crate::checks::trace::probes::{Probe, RAW_UTF8};
use crate::checks::trace::{Attempt, Request, Step};
use crate::mcp::client::Failure;
use crate::mcp::meta;
use crate::upstream::Fault;

const MOST_AT_ONCE: usize = 4;
const MOST_WITH_LOGS: usize = 4;
/// Beyond the time that the call took, for what a server does when its work ends.
const CANCEL_SLACK: Duration = Duration::from_millis(100);

/// At once, before another tool can change what it reads.
pub async fn repeat(server: &mut Driver<'_>, call: &Called) {
    if server.run.deep
        && call.can_repeat()
        && let Some(attempt) = call.again(server).await
    {
        server.note_probe(Probe::Repeated(attempt));
    }
}

pub async fn unicode(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    for call in repeatable(called) {
        if let Some(arguments) = call.with_text(RAW_UTF8).await {
            let attempt = call.again_with(server, arguments).await?;
            server.note_probe(Probe::Unicode(attempt));
        }
    }
    Some(())
}

pub async fn overlap(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    // Each has just worked alone, with this text for its answer.
    let mut solos = Vec::new();
    for call in repeatable(called).take(2 * MOST_AT_ONCE) {
        // A twin with other text shows state that calls to one tool share.
        let twin = call
            .with_text("another")
            .await
            .map(|arguments| call.step.with(arguments));
        for step in [call.step.clone()].into_iter().chain(twin) {
            let attempt = attempt::call(server, &call.tool, &step).await?;
            solos.extend(
                attempt
                    .result()
                    .map(|result| (&call.tool, step, output::text(result))),
            );
        }
        if solos.len() >= MOST_AT_ONCE {
            break;
        }
    }
    if solos.len() < 2 {
        solos.push(solos.first()?.clone());
    }
    let (run, at_once) = (server.run, solos.len());
    let process = attempt::prepare(server, None, false).await?;
    let marks = attempt::mark(run, process);
    let in_flight = Vec::from_iter(solos.into_iter().map(|(tool, step, alone)| {
        let request = Request::call(tool, attempt::arguments_for(process, &step));
        (
            attempt::send(&mut process.session, &request),
            request,
            alone,
        )
    }));
    let mut calls = Vec::new();
    for ((ticket, sent), request, alone) in in_flight {
        let session = &mut server.process.as_mut()?.session;
        if !session.is_sound() {
            break;
        }
        let reply = session.reply(ticket).await;
        let reply = attempt::finish(session, &request, &sent, reply).await;
        calls.push((
            alone,
            attempt::observe(server, Attempt::new(request, reply), marks).await?,
        ));
    }
    server.note_probe(Probe::Overlapped { at_once, calls });
    Some(())
}

pub async fn cancel(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let call = repeatable(called).max_by_key(|call| call.attempt.took)?;
    let (run, method, is_modern) = (server.run, server.harmless_method(), server.is_modern());
    let process = attempt::prepare(server, None, false).await?;
    let (request, took) = (call.request_for(process), call.attempt.took);
    let session = &mut process.session;
    // There a client cancels by closing the stream.
    if is_modern && session.http().is_some() {
        return None;
    }
    let (ticket, sent) = attempt::send(session, &request);
    // Long enough for the work to begin.
    let mut reply = session
        .first_reply(&[ticket], Instant::now() + took / 4)
        .await;
    let params = json!({"requestId": sent["id"], "reason": "the user stopped it"});
    let _ = session
        .notify("notifications/cancelled", Some(params))
        .await;
    if reply.is_none() {
        reply = session
            .first_reply(
                &[ticket],
                Instant::now() + (took * 2 + CANCEL_SLACK).min(run.timeout),
            )
            .await;
    }
    let next = match reply {
        Some((_, Err(failure @ Failure::Exited(_)))) => Err(failure),
        _ if !session.is_sound() => return None,
        _ => session.request(method, json!({})).await,
    };
    server.note_anomalies(&call.tool.name);
    let (tool, next) = (call.tool.name.clone(), still_reads(server, next).await);
    server.note_probe(Probe::Cancelled { tool, next });
    Some(())
}

/// A modern server logs only for a request that names a level.
pub async fn logs(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    server
        .capability("logging")
        .filter(|_| server.is_modern())?;
    for call in repeatable(called).take(MOST_WITH_LOGS) {
        let mut request = call.request_for(attempt::prepare(server, None, false).await?);
        request.params["_meta"] = json!({meta::LOG_LEVEL: "notice"});
        let attempt = attempt::make(server, request).await?;
        server.note_probe(Probe::Logs(attempt));
    }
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
    for fault in Fault::ALL {
        for call in dependent.clone() {
            let step = Step {
                fault: Some(fault),
                ..call.step.clone()
            };
            let attempt = attempt::call(server, &call.tool, &step).await?;
            let usual = call.attempt.result()?.clone();
            server.note_probe(Probe::UpstreamFault {
                fault,
                usual,
                attempt,
            });
        }
    }
    Some(())
}
