//! Probes of the headers and statuses that only HTTP has.

mod origin;

use serde_json::{Value, json};

use crate::checks::server::attempt::{self, Request};
use crate::checks::server::calling::Called;
use crate::checks::server::driver::Driver;
use crate::checks::tool::policy;
use crate::mcp::client::{Edit, Failure, HttpFailure, Reply};
use crate::mcp::{code, headers, meta};
use crate::outcome::Finding;
use crate::outcome::catalogue::wire::{GET, HEADERS, ORIGIN, STATUS};

const FUTURE: &str = "2099-01-01";

pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let method = server.harmless_method();
    let session = server.live().await?;
    let get = session.http()?.get_answer();
    let verdict = origin::probe(session, method).await;
    // The body of a refusal need not be a reply.
    server.log.take_anomalies();
    server
        .record(&ORIGIN, "", "a request with a foreign Origin", verdict)
        .await;
    server.add(get.and_then(judge_get));
    if server.is_modern() {
        mismatches(server, called).await;
        statuses(server).await;
    }
    Some(())
}

/// Whether the reply says nothing of the request that it is to.
pub fn is_no_verdict(reply: &Reply) -> bool {
    use HttpFailure::{Denied, Throttled};
    matches!(
        reply,
        Err(Failure::Exited(_)
            | Failure::TimedOut
            | Failure::Http(Throttled { .. } | Denied { .. }))
    )
}

pub fn shown(status: Option<u16>) -> String {
    status.map_or_else(|| "no answer".into(), |status| format!("HTTP {status}"))
}

fn judge_get((status, media_type): (u16, String)) -> Option<Finding> {
    Some(match status {
        // These are about who asks, and how often.
        401 | 403 | 429 => return None,
        405 => GET.pass("answers GET with 405"),
        200..300 if media_type == headers::EVENT_STREAM => GET.pass("answers GET with a stream"),
        200..300 => GET.warn(format!(
            "GET gets HTTP {status} with Content-Type `{media_type}`, which clients take for a dropped stream and retry; answer with an event stream or 405"
        )),
        _ => GET.warn(format!(
            "GET gets HTTP {status}, which clients report as an error; answer with an event stream or 405"
        )),
    })
}

/// A call that worked and may be made again, since a faulty server will serve it.
pub fn repeatable(called: &[Called]) -> impl DoubleEndedIterator<Item = &Called> {
    let is_safe =
        |call: &&Called| call.result.is_some() && policy::is_harmless(&call.tool.definition);
    called.iter().filter(is_safe)
}

/// Each header that mirrors the body is left out, and then made to disagree with it.
async fn mismatches(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let mirrored = |request: &Request| {
        let message = json!({"method": request.method, "params": request.params});
        headers::mirrored(&message, request.input_schema())
    };
    let tmp = &attempt::prepare(server, None, false).await?.tmp;
    let calls =
        repeatable(called).map(|call| Request::call(&call.tool, tmp.filled(&call.arguments)));
    let request = calls.rev().max_by_key(|request| mirrored(request).len());
    let request = request.unwrap_or_else(|| Request::new("server/discover", "", json!({})));
    let mut edits: Vec<Edit> = Vec::new();
    for (name, _) in mirrored(&request) {
        edits.extend([(name.clone(), None), (name, Some("mcp-smoke-other".into()))]);
    }
    edits.push(("MCP-Protocol-Version".into(), Some(FUTURE.into())));
    let (mut served, mut misanswered) = (Vec::new(), Vec::new());
    for edit in edits {
        let what = format!(
            "{} {}",
            if edit.1.is_some() { "a wrong" } else { "no" },
            edit.0
        );
        let session = server.live().await?;
        let message = session.compose(request.method, request.params.clone());
        let (reply, status) = session
            .request_edited(&message, request.input_schema(), &[edit])
            .await;
        server.log.take_anomalies();
        match &reply {
            Ok(_) => served.push(what),
            Err(failure) if is_no_verdict(&reply) => {
                server
                    .record(
                        &HEADERS,
                        "",
                        &format!("a request with {what}"),
                        Err(failure),
                    )
                    .await;
                return None;
            }
            _ if status != Some(400) => misanswered.push(format!("{what} gets {}", shown(status))),
            Err(Failure::Error(error))
                if ![code::HEADER_MISMATCH, code::UNSUPPORTED_VERSION].contains(&error.code) =>
            {
                misanswered.push(format!("{what} gets error {}", error.code));
            }
            // A proxy in front may refuse it with a bare 400.
            Err(_) => {}
        }
    }
    if !served.is_empty() {
        misanswered.insert(
            0,
            format!("it serves a request with {}", served.join(", or ")),
        );
    }
    server.add([match misanswered.join("; ").as_str() {
        "" => HEADERS.pass("refuses headers that disagree with the body"),
        faults => HEADERS.warn(format!(
            "headers that disagree with the body must get 400 and error -32020, but {faults}"
        )),
    }]);
    Some(())
}

/// Other probes judge the errors themselves.
async fn statuses(server: &mut Driver<'_>) -> Option<()> {
    type Spoil = fn(&mut Value);
    let probes: [(&str, i64, u16, Spoil); 3] = [
        ("an unknown method", code::METHOD_NOT_FOUND, 404, |it| {
            it["method"] = "mcp-smoke/no-such-method".into()
        }),
        (
            "an unknown revision",
            code::UNSUPPORTED_VERSION,
            400,
            |it| {
                it["params"]["_meta"][meta::PROTOCOL_VERSION] = FUTURE.into();
            },
        ),
        (
            "a request without clientCapabilities",
            code::INVALID_PARAMS,
            400,
            |it| {
                it["params"]["_meta"] =
                    json!({meta::PROTOCOL_VERSION: it["params"]["_meta"][meta::PROTOCOL_VERSION]});
            },
        ),
    ];
    let (mut right, mut wrong) = (Vec::new(), Vec::new());
    for (what, code, expected, spoil) in probes {
        let session = server.live().await?;
        let mut request = session.compose("server/discover", json!({}));
        spoil(&mut request);
        let ticket = session.send_out_of_era(&request);
        if matches!(session.reply(ticket).await, Err(Failure::Error(error)) if error.code == code) {
            match session.last_status() {
                Some(status) if status == expected => right.push(what),
                status => wrong.push(format!("{what} gets {}, not {expected}", shown(status))),
            }
        }
        server.log.take_anomalies();
    }
    if !wrong.is_empty() {
        server.add([STATUS.warn(wrong.join("; "))]);
    } else if !right.is_empty() {
        server.add([STATUS.pass(format!("gives the right status for {}", right.join(", ")))]);
    }
    Some(())
}
