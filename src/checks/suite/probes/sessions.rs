//! Several clients of one HTTP server: two at once, and a third after they have left.

use serde_json::json;

use super::same_id::{self, Candidates};
use crate::checks::drive::{Driver, attempt};
use crate::checks::suite::called::Called;
use crate::checks::trace::probes::{ClientTrouble, Probe, is_no_verdict};
use crate::mcp::client::{self, Endpoint, Reply, Session, Wanted};

pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let method = server.harmless_method();
    server.live().await?.http()?;
    let first = &mut attempt::prepare(server, None, false).await?.session;
    let endpoint = Endpoint::Http(first.http()?.running_endpoint());
    // A request that fails for one client says nothing about two.
    let works = first.request(method, json!({})).await.is_ok();
    let stderr_mark = first.stderr_mark();
    server.note_anomalies("");
    if !works {
        return None;
    }
    let mut process = server.process.take()?;
    let calls = same_id::candidates(called, &process, method).await;
    let first = &mut process.session;
    let mut outcome = two_at_once(server, first, &endpoint, calls).await;
    let mut ended = None;
    if first.is_sound() && first.http()?.end_session().await {
        let reply = first.request(method, json!({})).await;
        ended = (!reply.as_ref().is_err_and(is_no_verdict))
            .then(|| Probe::EndedSession(first.last_status()));
    }
    if outcome.is_ok() {
        outcome = third(server, &endpoint).await;
    }
    let (trouble, mut stderr) = (outcome.err(), String::new());
    if trouble.is_some() {
        // What was odd on the wire is more of the same fault.
        server.log.take_anomalies();
        stderr = first.stderr_since(stderr_mark).await;
    }
    server.process = Some(process);
    server.close().await;
    server.note_probe(Probe::Clients { trouble, stderr });
    server.note_probe(ended?);
    Some(())
}

async fn two_at_once(
    server: &Driver<'_>,
    first: &mut Session,
    endpoint: &Endpoint,
    calls: Option<Candidates>,
) -> Result<(), ClientTrouble> {
    let method = server.harmless_method();
    let mut second = join(
        server,
        endpoint,
        "for a second client while the first is connected",
    )
    .await?;
    // Ids are a client's own, so a server that shares one table of them mixes these up.
    let mut request = first.compose(method, json!({}));
    request["id"] = "same-in-both".into();
    let tickets = (first.send(&request, None), second.send(&request, None));
    let replies = tokio::join!(first.reply(tickets.0), second.reply(tickets.1));
    let mixed_up = match (&replies, calls) {
        ((Ok(_), Ok(_)), Some(calls)) => same_id::probe([first, &mut second], &calls).await,
        _ => None,
    };
    second.close().await;
    mixed_up.map_or(Ok(()), Err)?;
    served(server, "for the first of two clients", replies.0)?;
    served(server, "for the second of two clients", replies.1)?;
    let reply = first.request(method, json!({})).await;
    served(server, "for the first client after a second left", reply)
}

async fn third(server: &Driver<'_>, endpoint: &Endpoint) -> Result<(), ClientTrouble> {
    let who = "for a third client after two sessions ended";
    let mut third = join(server, endpoint, who).await?;
    let reply = third.request(server.harmless_method(), json!({})).await;
    third.close().await;
    served(server, who, reply)
}

async fn join(
    server: &Driver<'_>,
    endpoint: &Endpoint,
    who: &'static str,
) -> Result<Session, ClientTrouble> {
    let opened = client::open(
        endpoint,
        Wanted::Revision(server.revision),
        false,
        server.run.timeout,
        server.log,
    )
    .await;
    Ok(opened
        .map_err(|error| ClientTrouble::Unopened { who, error })?
        .0)
}

fn served(server: &Driver, who: &'static str, reply: Reply) -> Result<(), ClientTrouble> {
    let method = server.harmless_method();
    reply.map(drop).map_err(|failure| ClientTrouble::Unserved {
        who,
        method,
        failure,
    })
}
