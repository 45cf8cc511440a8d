//! Well-formed requests that a server must refuse, or answer in a certain way.

use serde_json::{Value, json};

use crate::checks::server::calling::Called;
use crate::checks::server::driver::Driver;
use crate::checks::server::{consent, excuse};
use crate::config::CallPolicy;
use crate::mcp::client::{Failure, HttpFailure, Reply, brief};
use crate::mcp::{code, meta};
use crate::outcome::Finding;
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::server::{
    BAD_ARGUMENTS, IDS, META, PING, SUBSCRIPTION, UNKNOWN_METHOD, UNKNOWN_TOOL,
};
use crate::schema;

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// Whether the server said no, in any of the ways open to it.
fn is_refusal(reply: &Reply) -> bool {
    match reply {
        Ok(result) => result["isError"] == true,
        Err(Failure::Http(HttpFailure::Status { status, .. })) => status.is_client_error(),
        Err(failure) => matches!(failure, Failure::Error(_)),
    }
}

/// Judges the reply to a request that ought to be refused.
fn judge_refusal<'r>(
    check: &Check,
    request: &str,
    reply: &'r Reply,
) -> Result<Finding, &'r Failure> {
    if is_refusal(reply) {
        return Ok(check.pass(format!("refuses {request}")));
    }
    let got = format!("got {}", brief(reply.as_ref()?));
    Ok(check
        .warn(format!("the server reports success for {request}"))
        .detail(got))
}

async fn expect_refusal(
    server: &mut Driver<'_>,
    check: &Check,
    subject: &str,
    request: &str,
    reply: &Reply,
) {
    server
        .record(
            check,
            subject,
            request,
            judge_refusal(check, request, reply),
        )
        .await;
}

pub async fn unknown_method(server: &mut Driver<'_>) -> Option<()> {
    let reply = server.ask("mcp-smoke/no-such-method", json!({})).await?;
    let is_usual = |code| {
        code == code::METHOD_NOT_FOUND || code == code::INVALID_PARAMS && !server.is_modern()
    };
    match reply {
        Err(Failure::Error(error)) if !is_usual(error.code) => {
            let message = format!("an unknown method gets error {}, not -32601", error.code);
            server.add([UNKNOWN_METHOD.warn(message).detail(error.to_string())]);
        }
        reply => expect_refusal(server, &UNKNOWN_METHOD, "", "an unknown method", &reply).await,
    }
    Some(())
}

pub async fn bad_calls(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    server
        .capability("tools")
        .filter(|_| server.run.call != Some(CallPolicy::None))?;
    let params = json!({"name": "mcp_smoke_no_such_tool", "arguments": {}});
    let reply = server.ask("tools/call", params).await?;
    expect_refusal(
        server,
        &UNKNOWN_TOOL,
        "",
        "a call to an unknown tool",
        &reply,
    )
    .await;
    let run = server.run;
    for call in called
        .chunk_by(|a, b| a.tool.name == b.tool.name)
        .filter_map(<[_]>::last)
        .filter(|call| consent::may_vary(run, &call.tool.definition, call.source))
    {
        let (tool, good) = (call.tool.clone(), call.arguments.clone());
        let spoil =
            move || schema::invalid_arguments(&tool.definition["inputSchema"], &tool.input, &good);
        if let Some(bad) = schema::off_thread(spoil).await {
            let attempt = call.again(server, &bad).await?;
            // An error without `isError` is a refusal too, and an outage hides the answer.
            let is_unclear = attempt.reply == Err(Failure::TimedOut)
                && attempt.exchanges.iter().any(excuse::is_down);
            if attempt.is_unflagged || is_unclear {
                continue;
            }
            if let Some(excuse) = attempt.excuse {
                server.add([excuse]);
                return None;
            }
            let reply = attempt.reply;
            let request = format!("a call with the invalid arguments {}", brief(&bad));
            expect_refusal(server, &BAD_ARGUMENTS, &call.tool.name, &request, &reply).await;
        }
    }
    Some(())
}

pub async fn ids(server: &mut Driver<'_>) -> Option<()> {
    let method = server.harmless_method();
    for (request, id, copies) in [
        ("a request with a string id", Some("smoke-id"), 1),
        ("each of three pipelined requests", None, 3),
    ] {
        let session = server.live().await?;
        let mut requests = Vec::from_iter((0..copies).map(|_| session.compose(method, json!({}))));
        if let Some(id) = id {
            requests[0]["id"] = id.into();
        }
        let mut verdict = Ok(IDS.pass(format!("answers {request}")));
        for ticket in session.send_together(&requests) {
            match session.reply(ticket).await {
                Ok(_) => {}
                // The method's own failure is reported elsewhere.
                Err(Failure::Error(error))
                    if ![code::INVALID_REQUEST, code::PARSE_ERROR].contains(&error.code) => {}
                Err(failure) => {
                    verdict = Err(failure);
                    break;
                }
            }
        }
        server.note_anomalies(request);
        server.record(&IDS, "", request, verdict).await;
    }
    Some(())
}

pub async fn ping(server: &mut Driver<'_>) -> Option<()> {
    let verdict = match server.ask("ping", json!({})).await? {
        Err(Failure::Error(error)) => Ok(PING
            .warn("ping gets an error, so clients that use it as a keep-alive disconnect")
            .detail(error.to_string())),
        reply => reply.map(|_| PING.pass("answers ping")),
    };
    server.record(&PING, "", "ping", verdict).await;
    Some(())
}

/// Returns a finding that stands if the server proves to have no legacy era.
pub async fn missing_meta(server: &mut Driver<'_>) -> Option<Finding> {
    let method = server
        .capability("tools")
        .map_or("server/discover", |_| "tools/list");
    for (holder, key) in [
        ("/params/_meta", meta::CLIENT_CAPABILITIES),
        ("/params", "_meta"),
    ] {
        // Servers that serve both eras know which is meant only after a good request.
        server.ask("server/discover", json!({})).await;
        let session = server.live().await?;
        let mut request = session.compose(method, json!({}));
        request.pointer_mut(holder)?.as_object_mut()?.remove(key);
        let ticket = session.send_out_of_era(&request);
        let reply = session.reply(ticket).await;
        server.note_anomalies("");
        if key == "_meta" && !is_refusal(&reply) && reply.is_ok() {
            return Some(
                META.warn(
                    "the server serves a request with no _meta, although it has no legacy era",
                ),
            );
        }
        expect_refusal(
            server,
            &META,
            "",
            &format!("a request without {key}"),
            &reply,
        )
        .await;
    }
    None
}

pub async fn subscription(server: &mut Driver<'_>) -> Option<()> {
    let filter: serde_json::Map<_, _> = ["tools", "prompts", "resources"]
        .into_iter()
        .filter(|name| {
            server
                .capability(name)
                .is_some_and(|it| it["listChanged"] == true)
        })
        .map(|name| (format!("{name}ListChanged"), Value::Bool(true)))
        .collect();
    let session = server.live().await.filter(|_| !filter.is_empty())?;
    let request = session.compose("subscriptions/listen", json!({"notifications": filter}));
    let (ticket, id) = (session.send(&request, None), &request["id"]);
    let answer = session.notification(ACKNOWLEDGED, ticket).await;
    if session.http().is_none() {
        let params = Some(json!({"requestId": id}));
        let _ = session.notify("notifications/cancelled", params).await;
    }
    server.note_anomalies("");
    let verdict = judge_acknowledgment(id, answer);
    server
        .record(&SUBSCRIPTION, "", "subscriptions/listen", verdict)
        .await;
    Some(())
}

fn judge_acknowledgment(id: &Value, answer: Reply) -> Result<Finding, Failure> {
    let key = meta::SUBSCRIPTION_ID;
    Ok(match answer {
        Ok(first) if first["params"]["_meta"][key] == *id => {
            SUBSCRIPTION.pass("acknowledges a subscription")
        }
        Ok(first) => SUBSCRIPTION
            .fail(format!(
                "subscriptions/listen was not acknowledged with its id {id} in _meta.{key}"
            ))
            .detail(format!("got {}", brief(&first))),
        Err(Failure::Error(error)) => SUBSCRIPTION
            .warn("the server declares listChanged, but refuses subscriptions/listen")
            .detail(error.to_string()),
        Err(failure) => return Err(failure),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_breakdown_is_no_refusal() {
        let status = |code: u16| {
            Err(Failure::Http(HttpFailure::Status {
                status: code.try_into().unwrap(),
                evidence: String::new(),
            }))
        };
        assert!(is_refusal(&status(400)) && is_refusal(&Ok(json!({"isError": true}))));
        for reply in [status(500), Ok(json!({})), Err(Failure::TimedOut)] {
            assert!(!is_refusal(&reply), "{reply:?}");
        }
    }
}
