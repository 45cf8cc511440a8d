//! Requests that a server must refuse, survive or answer in a certain way.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::checks::drive::{Driver, consent, wait_for_exit};
use crate::checks::judge::probes::is_go_sdk_refusal;
use crate::checks::suite::called::Called;
use crate::checks::trace::probes::Probe;
use crate::checks::trace::{Entry, Outcome};
use crate::config::CallPolicy;
use crate::mcp::client::{Failure, Reply};
use crate::mcp::{code, meta};
use crate::schema::{self, Schema};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// Silence is no verdict here: only `--deep` holds a server to answering a ping.
const LAST_REQUEST_WAIT: Duration = Duration::from_secs(1);

/// Any answer, an error too, shows that the server still reads.
pub async fn still_reads(server: &mut Driver<'_>, reply: Reply) -> Outcome<()> {
    match reply {
        Ok(_) | Err(Failure::Error(_)) => Ok(()),
        Err(failure) => server.outcome(Err(failure)).await,
    }
}

/// A crash that follows the last reply shows only to one more request.
pub async fn last(server: &mut Driver<'_>) -> Option<()> {
    // A server that a probe upsets may be upset by a ping too.
    let is_touchy = server.trace.entries.iter().any(|entry| {
        matches!(
            entry,
            Entry::Opened {
                trouble: Some(_),
                ..
            }
        )
    });
    let method = if server.is_modern() {
        "server/discover"
    } else {
        "ping"
    };
    let session = &mut server.process.as_mut()?.session;
    if is_touchy || server.trace.setting.command.is_none() || !session.is_sound() {
        return None;
    }
    if server.run.lingers {
        wait_for_exit(session).await?;
    }
    let request = session.compose(method, json!({}));
    let ticket = session.send_out_of_era(&request);
    let (_, reply) = session
        .first_reply(&[ticket], Instant::now() + LAST_REQUEST_WAIT)
        .await?;
    matches!(reply, Err(Failure::Exited(_))).then_some(())?;
    let has_finished = matches!(reply, Err(Failure::Exited(Some(status))) if status.success());
    (has_finished || !server.run.lingers).then_some(())?;
    let death = server.outcome(reply).await.err()?;
    server.note_probe(Probe::Last { method, death });
    Some(())
}

pub async fn unknown_method(server: &mut Driver<'_>) -> Option<()> {
    let outcome = server.ask("mcp-smoke/no-such-method", json!({})).await?;
    server.note_probe(Probe::UnknownMethod(outcome));
    Some(())
}

pub async fn bad_calls(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let run = server.run;
    server
        .capability("tools")
        .filter(|_| run.call != Some(CallPolicy::None))?;
    let params = json!({"name": "mcp_smoke_no_such_tool", "arguments": {}});
    let outcome = server.ask("tools/call", params).await?;
    server.note_probe(Probe::UnknownTool(outcome));
    let of_each_tool = called
        .chunk_by(|one, next| one.tool.name == next.tool.name)
        .filter_map(<[_]>::last);
    for call in
        of_each_tool.filter(|call| consent::may_vary(run, &call.tool.definition, call.step.source))
    {
        let (tool, good) = (call.tool.clone(), call.step.arguments.clone());
        let spoil = move || {
            schema::invalid_arguments(
                tool.input_schema(),
                &Schema::compile(tool.input_schema()).ok()?,
                &good,
            )
        };
        if let Some(bad) = schema::off_thread(spoil).await {
            let attempt = call.again_with(server, bad).await?;
            server.note_probe(Probe::BadArguments(attempt));
        }
    }
    Some(())
}

/// Returns whether each request was answered.
pub async fn ids(server: &mut Driver<'_>) -> Option<bool> {
    let (method, mut answers_all) = (server.harmless_method(), true);
    for (request, id, copies) in [
        ("a request with a string id", Some("smoke-id"), 1),
        ("each of three pipelined requests", None, 3),
    ] {
        let session = server.live().await?;
        let mut requests = Vec::from_iter((0..copies).map(|_| session.compose(method, json!({}))));
        if let Some(id) = id {
            requests[0]["id"] = id.into();
        }
        let mut answered = Ok(());
        for ticket in session.send_together(&requests) {
            match session.reply(ticket).await {
                Ok(_) => {}
                // The method's own failure is reported elsewhere.
                Err(Failure::Error(error))
                    if ![code::INVALID_REQUEST, code::PARSE_ERROR].contains(&error.code) => {}
                Err(failure) => {
                    answered = Err(failure);
                    break;
                }
            }
        }
        server.note_anomalies(request);
        answers_all &= answered.is_ok();
        let outcome = server.outcome(answered).await;
        server.note_probe(Probe::Ids { request, outcome });
    }
    Some(answers_all)
}

pub async fn ping(server: &mut Driver<'_>) -> Option<()> {
    let outcome = server.ask("ping", json!({})).await?;
    server.note_probe(Probe::Ping(outcome));
    Some(())
}

pub async fn missing_meta(server: &mut Driver<'_>) -> Option<()> {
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
        let outcome = server.outcome(reply).await;
        server.note_probe(Probe::Without { key, outcome });
    }
    Some(())
}

pub async fn subscription(server: &mut Driver<'_>) -> Option<()> {
    let filter: serde_json::Map<_, _> = ["tools", "prompts", "resources"]
        .into_iter()
        .filter(|name| {
            server
                .capability(name)
                .is_some_and(|capability| capability["listChanged"] == true)
        })
        .map(|name| (format!("{name}ListChanged"), Value::Bool(true)))
        .collect();
    let session = server.live().await.filter(|_| !filter.is_empty())?;
    let request = session.compose("subscriptions/listen", json!({"notifications": filter}));
    let (ticket, id) = (session.send(&request, None), request["id"].clone());
    let answer = session.notification(ACKNOWLEDGED, ticket).await;
    if session.http().is_none() {
        let params = Some(json!({"requestId": id}));
        let _ = session.notify("notifications/cancelled", params).await;
    }
    server.note_anomalies("");
    let outcome = server.outcome(answer).await;
    server.note_probe(Probe::Subscription { id, outcome });
    Some(())
}

/// Returns whether the server goes on.
pub async fn notification(server: &mut Driver<'_>) -> Option<bool> {
    let method = server.harmless_method();
    let session = server.live().await?;
    // Over HTTP a server may refuse what it does not know.
    let _ = session
        .notify("notifications/mcp-smoke/unknown", None)
        .await;
    let next = session.request(method, json!({})).await;
    server.note_anomalies("");
    let next = still_reads(server, next).await;
    let goes_on = next.is_ok();
    server.note_probe(Probe::UnknownNotification { next });
    Some(goes_on)
}

pub async fn malformed(server: &mut Driver<'_>) -> Option<()> {
    let method = server.harmless_method();
    type Spoil = fn(&mut Value);
    let probes: [(&str, Spoil); 3] = [
        ("a request with jsonrpc \"1.0\"", |message| {
            message["jsonrpc"] = "1.0".into()
        }),
        ("a line that is not JSON", |message| {
            *message = "this is not JSON".into()
        }),
        ("a request with no method", |message| {
            drop(
                message
                    .as_object_mut()
                    .map(|members| members.remove("method")),
            )
        }),
    ];
    for (what, spoil) in probes {
        let session = server.live().await?;
        let mut message = session.compose(method, json!({}));
        spoil(&mut message);
        let ticket = session.send_malformed(&message);
        let next = session.request(method, json!({})).await;
        let served = session.reply_if_any(ticket).await.and_then(Result::ok);
        server.note_anomalies(what);
        let next = still_reads(server, next).await;
        let is_hopeless = next
            .as_ref()
            .is_err_and(|failure| is_go_sdk_refusal(failure));
        server.note_probe(Probe::Malformed { what, served, next });
        if is_hopeless {
            break;
        }
    }
    Some(())
}
