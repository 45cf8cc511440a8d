//! Harmless calls made again as hosts make them: twice, several at once, cancelled, and in UTF-8.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::checks::server::ServerRun;
use crate::checks::server::attempt::{self, Attempt, Request};
use crate::checks::server::call_error::{self, Asked};
use crate::checks::server::calling::Called;
use crate::checks::server::driver::Driver;
use crate::checks::tool::output;
use crate::checks::tool::policy::{self, Source};
use crate::json::entries;
use crate::mcp::client::{Failure, brief};
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::server::{CANCEL, IDS, NOTIFICATION, OVERLAP, REPEAT, UNICODE};
use crate::outcome::{Finding, Status};
use crate::pattern::compiled;

const MOST_AT_ONCE: usize = 4;
const RAW_UTF8: &str = "Zürich 東京 🌊";
/// Beyond the time that the call took, for what a server does when its work ends.
const CANCEL_SLACK: Duration = Duration::from_millis(100);

pub fn can_repeat(call: &Called) -> bool {
    call.result.is_some() && policy::is_harmless(&call.tool.definition)
}

/// Judges a further call to a tool that has worked. `Err` holds an error with no known cause.
fn judge(
    run: &ServerRun,
    check: &Check,
    call: &Called,
    arguments: &Value,
    attempt: &Attempt,
    how: &str,
) -> Result<Finding, Finding> {
    let output_schema = &call.tool.definition["outputSchema"];
    let asked = Asked {
        check,
        arguments,
        output_schema,
        source: Source::Generated,
        if_refused: None,
    };
    let of_error = attempt.with_error(run, asked, |evidence| {
        match call_error::known_cause(evidence) {
            Some(finding) => Ok(evidence.attached_to(finding)),
            None => Err(evidence.attached_to(check.warn(format!(
                "a call that had worked was refused: {}",
                evidence.said()
            )))),
        }
    });
    let verdict = of_error.unwrap_or_else(|| {
        Ok(attempt
            .success(run, asked)
            .err()
            .unwrap_or_else(|| check.pass("it works")))
    });
    let placed = |finding: Finding| finding.after(&format!("{how}, ")).about(&call.tool.name);
    verdict.map(placed).map_err(placed)
}

/// At once, before another tool can change what it reads.
pub async fn repeat(server: &mut Driver<'_>, call: &Called) {
    if server.run.deep
        && can_repeat(call)
        && let Some(attempt) = call.again(server, &call.arguments).await
    {
        let verdict = judge(
            server.run,
            &REPEAT,
            call,
            &call.arguments,
            &attempt,
            "called a second time",
        );
        server.add([verdict.unwrap_or_else(|refused| refused)]);
    }
}

pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let harmless = Vec::from_iter(called.iter().filter(|call| can_repeat(call)));
    for call in &harmless {
        let Some(arguments) = with_text(call, RAW_UTF8).await else {
            continue;
        };
        let attempt = call.again(server, &arguments).await?;
        let verdict = judge(
            server.run,
            &UNICODE,
            call,
            &arguments,
            &attempt,
            &format!("given the text {RAW_UTF8:?}"),
        );
        // The text is made up, so neither a refusal nor a missing reply to it says anything.
        server.add(verdict.ok().filter(|it| it.status != Status::Skip));
    }
    // A server that fails the plain forms of these would only show the same fault again.
    let has_failed = |check: &Check| {
        server
            .findings
            .iter()
            .any(|it| it.id == check.id && it.status == Status::Fail)
    };
    let (drops_requests, dies_of_notifications) = (has_failed(&IDS), has_failed(&NOTIFICATION));
    if !drops_requests {
        overlap(server, &harmless).await;
    }
    if dies_of_notifications {
        return None;
    }
    cancel(server, harmless.iter().max_by_key(|call| call.took)?).await
}

/// The call's arguments with `text` in one that takes free text, if it has such a one.
pub async fn with_text(call: &Called, text: &str) -> Option<Value> {
    let properties = &call.tool.definition["inputSchema"]["properties"];
    let is_identifier = compiled!(
        r"(?i)(?:id|ur[il]|path|file|dir|directory|folder|date|time|code|key|token|sql|regex|expression)s?$"
    );
    let is_free = |(name, value): &(&String, &Value)| {
        let is_bound = ["enum", "const", "format", "pattern"]
            .iter()
            .any(|it| properties[name].get(it).is_some());
        value.as_str().is_some_and(|it| !it.contains('/'))
            && !is_bound
            && !is_identifier.is_match(name)
    };
    let (name, _) = entries(&call.arguments).find(is_free)?;
    let mut arguments = call.arguments.clone();
    arguments[name] = text.into();
    call.tool
        .refuses(&arguments)
        .await
        .is_none()
        .then_some(arguments)
}

/// A call that has just worked alone, and the text of its answer.
struct Solo<'a> {
    call: &'a Called,
    arguments: Value,
    answer: String,
}

async fn overlap(server: &mut Driver<'_>, harmless: &[&Called]) -> Option<()> {
    let mut solos = Vec::new();
    for &call in harmless.iter().take(2 * MOST_AT_ONCE) {
        // A twin with other text shows state that calls to one tool share.
        let twin = with_text(call, "another").await;
        for arguments in [call.arguments.clone()].into_iter().chain(twin) {
            let attempt = call.again(server, &arguments).await?;
            if let (Ok(result), None) = (&attempt.reply, &attempt.error) {
                solos.push(Solo {
                    call,
                    arguments,
                    answer: output::text(result),
                });
            }
        }
        if solos.len() >= MOST_AT_ONCE {
            break;
        }
    }
    let (run, first) = (server.run, solos.first()?);
    let together = Vec::from_iter(solos.iter().chain((solos.len() == 1).then_some(first)));
    let process = attempt::prepare(server, None, false).await?;
    let marks = attempt::mark(run, process);
    let requests = Vec::from_iter(
        together
            .iter()
            .map(|it| Request::call(&it.call.tool, process.tmp.filled(&it.arguments))),
    );
    let tickets = Vec::from_iter(
        requests
            .iter()
            .map(|request| request.send(&mut process.session)),
    );
    let how = format!("as one of {} calls at once", together.len());
    let mut verdicts = Vec::new();
    for ((solo, request), (ticket, sent)) in together.iter().zip(&requests).zip(tickets) {
        let session = &mut server.process.as_mut()?.session;
        if !session.is_sound() {
            break;
        }
        let reply = session.reply(ticket).await;
        let reply = request.finish(session, &sent, reply).await;
        let attempt = attempt::observe(server, request, reply, marks).await?;
        let verdict = judge(run, &OVERLAP, solo.call, &solo.arguments, &attempt, &how);
        let answer = attempt.reply.as_ref().map(output::text).unwrap_or_default();
        let owner = together
            .iter()
            .find(|other| other.answer == answer && answer != solo.answer);
        verdicts.push(match (verdict, owner) {
            (Ok(verdict), Some(owner)) if verdict.status == Status::Pass => OVERLAP
                .warn(format!(
                    "{how}, it got the answer that belongs to {} {}",
                    owner.call.tool.name,
                    brief(&owner.arguments)
                ))
                .about(&solo.call.tool.name)
                .detail(format!(
                    "arguments: {}\ngot {answer}",
                    brief(&solo.arguments)
                )),
            (Ok(verdict) | Err(verdict), _) => verdict,
        });
    }
    // One fault shows in several of the calls.
    server.add(verdicts.into_iter().rev().max_by_key(|it| it.status));
    Some(())
}

async fn cancel(server: &mut Driver<'_>, call: &Called) -> Option<()> {
    let (run, method, is_modern) = (server.run, server.harmless_method(), server.is_modern());
    let process = attempt::prepare(server, None, false).await?;
    let session = &mut process.session;
    // There a client cancels by closing the stream.
    if is_modern && session.http().is_some() {
        return None;
    }
    let (ticket, sent) =
        Request::call(&call.tool, process.tmp.filled(&call.arguments)).send(session);
    // Long enough for the work to begin.
    let mut reply = session
        .first_reply(&[ticket], Instant::now() + call.took / 4)
        .await;
    let params = json!({"requestId": sent["id"], "reason": "the user stopped it"});
    let _ = session
        .notify("notifications/cancelled", Some(params))
        .await;
    if reply.is_none() {
        reply = session
            .first_reply(
                &[ticket],
                Instant::now() + (call.took * 2 + CANCEL_SLACK).min(run.timeout),
            )
            .await;
    }
    let next = match reply {
        Some((_, Err(failure @ Failure::Exited(_)))) => Err(failure),
        _ if !session.is_sound() => return None,
        _ => session.request(method, json!({})).await,
    };
    server.note_anomalies(&call.tool.name);
    let verdict = match next {
        Ok(_) | Err(Failure::Error(_)) => Ok(CANCEL.pass("goes on after a call is cancelled")),
        Err(failure) => Err(failure),
    };
    server
        .record(
            &CANCEL,
            &call.tool.name,
            "the request after a call was cancelled",
            verdict,
        )
        .await;
    Some(())
}
