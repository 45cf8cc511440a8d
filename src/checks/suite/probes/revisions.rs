//! Openings with a revision other than the usual one, each as a server's first message.

use serde_json::json;

use crate::checks::drive::{self, Driver, Launch};
use crate::checks::trace::probes::{Agreed, FUTURE_REVISION, OLDEST_REVISION, Probe};
use crate::checks::trace::{FailedStart, Outcome, Unanswered};
use crate::mcp::client::{OpenError, Session, Wanted};
use crate::mcp::lists::TOOLS;
use crate::mcp::meta;

pub async fn run(server: &mut Driver<'_>) {
    if server.is_lost() {
        return;
    }
    // Two processes at once could fight over a port or a lock.
    server.close().await;
    let mut probes = vec![Probe::FutureRevision(future(server).await)];
    if !server.is_modern() && server.revision > OLDEST_REVISION {
        probes.push(Probe::OldestRevision(oldest(server).await));
    }
    server.note_anomalies("");
    probes
        .into_iter()
        .for_each(|probe| server.note_probe(probe));
}

async fn future(server: &Driver<'_>) -> Result<Outcome, Box<FailedStart>> {
    let run = server.run;
    let launch = Launch::prepare(run, server.for_probes()).await?;
    let started = Session::start(&launch.endpoint, run.timeout, server.log).await;
    let mut session = started.map_err(|error| launch.failed(run, OpenError::Start(error)))?;
    let ticket = if server.is_modern() {
        let mut request = session.compose("server/discover", json!({}));
        request["params"]["_meta"][meta::PROTOCOL_VERSION] = FUTURE_REVISION.into();
        session.send(&request, None)
    } else {
        session.send_initialize(FUTURE_REVISION)
    };
    let mut outcome = session.reply(ticket).await.map_err(Box::<Unanswered>::from);
    if let Err(unanswered) = &mut outcome {
        unanswered.stderr = session.stderr_since(0).await;
    }
    session.close().await;
    Ok(outcome)
}

async fn oldest(server: &Driver<'_>) -> Result<Agreed, Box<FailedStart>> {
    let (mut process, _) = drive::start(
        server.run,
        server.log,
        Wanted::Revision(OLDEST_REVISION),
        server.for_probes(),
    )
    .await?;
    let (method, revision) = (server.harmless_method(), process.session.revision);
    let reply = process.session.request(method, json!({})).await;
    process.session.close().await;
    // A list that fails in every revision has been reported.
    let has_worked = method == TOOLS.method && server.trace.tools().is_some();
    Ok((
        revision,
        reply
            .err()
            .filter(|_| has_worked)
            .map(|failure| (method, failure)),
    ))
}
