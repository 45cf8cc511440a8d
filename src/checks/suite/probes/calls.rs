//! Calls that have worked, made again as hosts make them: cancelled, and with logs.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::requests::still_reads;
use crate::checks::drive::{Driver, attempt};
use crate::checks::suite::called::{Called, repeatable};
use crate::checks::trace::probes::Probe;
use crate::mcp::client::Failure;
use crate::mcp::meta;

const MOST_WITH_LOGS: usize = 4;
/// Beyond the time that the call took, for what a server does when its work ends.
const CANCEL_SLACK: Duration = Duration::from_millis(100);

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
