//! Probes of the headers and statuses that only HTTP has.

use serde_json::{Value, json};

use super::origin;
use crate::checks::drive::{Driver, attempt};
use crate::checks::suite::called::{Called, repeatable};
use crate::checks::trace::Request;
use crate::checks::trace::probes::{Edited, FUTURE_REVISION, Probe, is_no_verdict};
use crate::mcp::client::{Edit, Failure};
use crate::mcp::{code, headers, meta};

pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let method = server.harmless_method();
    let session = server.live().await?;
    let get = session.http()?.get_answer();
    let seen = origin::probe(session, method).await;
    // The body of a refusal need not be a reply.
    server.log.take_anomalies();
    let outcome = server.outcome(seen).await;
    server.note_probe(Probe::Origin(outcome));
    if let Some((status, media_type)) = get {
        server.note_probe(Probe::Get(status, media_type));
    }
    if server.is_modern() {
        mismatches(server, called).await;
        statuses(server).await;
    }
    Some(())
}

/// Sends `request` with one header changed, which `what` describes.
pub async fn edited(
    server: &mut Driver<'_>,
    request: &Request,
    what: String,
    edit: Edit,
) -> Option<Edited> {
    let session = server.live().await?;
    let message = session.compose(request.method, request.params.clone());
    let (reply, status) = session
        .request_edited(&message, request.input_schema(), &[edit])
        .await;
    // The body of a refusal need not be a reply.
    server.log.take_anomalies();
    Some(Edited {
        what,
        outcome: server.outcome(reply).await,
        status,
    })
}

/// Each header that mirrors the body is left out, and then made to disagree with it. The call is
/// one that may be repeated, since a faulty server will serve it.
async fn mismatches(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let mirrored = |request: &Request| {
        let message = json!({"method": request.method, "params": request.params});
        headers::mirrored(&message, request.input_schema())
    };
    let process = attempt::prepare(server, None, false).await?;
    let calls = repeatable(called).map(|call| call.request_for(process));
    let request = calls.rev().max_by_key(|request| mirrored(request).len());
    let request = request.unwrap_or_else(|| Request::new("server/discover", "", json!({})));
    let mut edits: Vec<Edit> = Vec::new();
    for (name, _) in mirrored(&request) {
        edits.extend([(name.clone(), None), (name, Some("mcp-smoke-other".into()))]);
    }
    edits.push(("MCP-Protocol-Version".into(), Some(FUTURE_REVISION.into())));
    let mut requests = Vec::new();
    for edit in edits {
        let what = format!(
            "{} {}",
            if edit.1.is_some() { "a wrong" } else { "no" },
            edit.0
        );
        let answer = edited(server, &request, what, edit).await?;
        let is_over = answer
            .outcome
            .as_ref()
            .is_err_and(|refusal| is_no_verdict(&refusal.failure));
        requests.push(answer);
        if is_over {
            break;
        }
    }
    server.note_probe(Probe::Headers(requests));
    Some(())
}

/// Other probes judge the errors themselves.
async fn statuses(server: &mut Driver<'_>) -> Option<()> {
    type Spoil = fn(&mut Value);
    let probes: [(&str, i64, u16, Spoil); 3] = [
        (
            "an unknown method",
            code::METHOD_NOT_FOUND,
            404,
            |request| request["method"] = "mcp-smoke/no-such-method".into(),
        ),
        (
            "an unknown revision",
            code::UNSUPPORTED_VERSION,
            400,
            |request| {
                request["params"]["_meta"][meta::PROTOCOL_VERSION] = FUTURE_REVISION.into();
            },
        ),
        (
            "a request without clientCapabilities",
            code::INVALID_PARAMS,
            400,
            |request| {
                request["params"]["_meta"] = json!({meta::PROTOCOL_VERSION: request["params"]["_meta"][meta::PROTOCOL_VERSION]});
            },
        ),
    ];
    let mut errors = Vec::new();
    for (what, code, expected, spoil) in probes {
        let session = server.live().await?;
        let mut request = session.compose("server/discover", json!({}));
        spoil(&mut request);
        let ticket = session.send_out_of_era(&request);
        if matches!(session.reply(ticket).await, Err(Failure::Error(error)) if error.code == code) {
            errors.push((what, expected, session.last_status()));
        }
        server.log.take_anomalies();
    }
    server.note_probe(Probe::Statuses(errors));
    Some(())
}
