//! Several clients of one HTTP server: two at once, and a third after they have left.

use serde_json::json;

use super::http::{is_no_verdict, shown};
use super::same_id::{self, Candidates};
use crate::checks::server::attempt;
use crate::checks::server::calling::Called;
use crate::checks::server::driver::Driver;
use crate::checks::server::failure;
use crate::mcp::client::{self, Endpoint, Failure, Session, Wanted};
use crate::outcome::catalogue::wire::{CLIENTS, SESSION};
use crate::outcome::{Finding, Status};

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
    let calls = same_id::candidates(called, &process.tmp, method).await;
    let first = &mut process.session;
    let mut outcome = two_at_once(server, first, &endpoint, calls).await;
    let mut ended = None;
    if first.is_sound() && first.http()?.end_session().await {
        let reply = first.request(method, json!({})).await;
        ended = (!is_no_verdict(&reply)).then(|| judge_ended_session(first.last_status()));
    }
    if outcome.is_ok() {
        outcome = third(server, &endpoint).await;
    }
    let finding = match outcome {
        Ok(()) => CLIENTS.pass("serves two clients at once, and a third after them"),
        Err(finding) => {
            // What was odd on the wire is more of the same fault.
            server.log.take_anomalies();
            finding.output("stderr", &first.stderr_since(stderr_mark).await)
        }
    };
    server.process = Some(process);
    server.close().await;
    server.add([finding].into_iter().chain(ended));
    Some(())
}

async fn two_at_once(
    server: &Driver<'_>,
    first: &mut Session,
    endpoint: &Endpoint,
    calls: Option<Candidates<'_>>,
) -> Result<(), Finding> {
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
    replies
        .0
        .map_err(|it| unserved(server, "for the first of two clients", &it))?;
    replies
        .1
        .map_err(|it| unserved(server, "for the second of two clients", &it))?;
    let reply = first.request(method, json!({})).await;
    reply
        .map(drop)
        .map_err(|it| unserved(server, "for the first client after a second left", &it))
}

async fn third(server: &Driver<'_>, endpoint: &Endpoint) -> Result<(), Finding> {
    let who = "for a third client after two sessions ended";
    let mut third = join(server, endpoint, who).await?;
    let reply = third.request(server.harmless_method(), json!({})).await;
    third.close().await;
    reply.map(drop).map_err(|it| unserved(server, who, &it))
}

async fn join(server: &Driver<'_>, endpoint: &Endpoint, who: &str) -> Result<Session, Finding> {
    let wanted = Wanted::Revision(server.seen.revision);
    match client::open(endpoint, wanted, false, server.run.timeout, server.log).await {
        Ok((session, _)) => Ok(session),
        Err(error) => Err(placed(who, failure::of_opening(server.run, error))),
    }
}

fn unserved(server: &Driver, who: &str, failure: &Failure) -> Finding {
    let method = server.harmless_method();
    placed(
        who,
        failure::of_request(server.run, &CLIENTS, method, failure),
    )
}

/// The usual advice, such as to check the path, does not fit a server that has just worked.
fn placed(who: &str, finding: Finding) -> Finding {
    if finding.status != Status::Fail {
        return finding.after(&format!("{who}, "));
    }
    let cause = finding.message.split("; ").next().unwrap_or_default();
    CLIENTS
        .fail(format!("{who}, {cause}"))
        .detail(&finding.detail)
}

fn judge_ended_session(status: Option<u16>) -> Finding {
    match status {
        Some(404) => SESSION.pass("answers 404 for an ended session"),
        _ => SESSION.warn(format!(
            "a request in an ended session gets {}, not the 404 that tells clients to start a new one",
            shown(status)
        )),
    }
}
