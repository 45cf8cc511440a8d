//! Makes one request for a tool, a resource or a prompt, and gathers the evidence around it.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::consent;
use super::driver::Driver;
use super::launch::Process;
use super::run::ServerRun;
use super::waiting::{self, Marks};
use crate::checks::diagnose::{self, printed, unflagged};
use crate::checks::tool::definition::Tool;
use crate::checks::tool::{output, policy};
use crate::checks::trace::{Attempt, Hindered, Request, Step, traffic};
use crate::mcp::client::{Failure, Reply, Session, Ticket, brief};
use crate::process::sandbox::Denial;
use crate::text::excerpt;
use crate::upstream::{Exchange, Outcome, Unseen};

const ERROR_TEXT_LIMIT: usize = 8000;

/// Returns the message as it was sent.
pub fn send(session: &mut Session, request: &Request) -> (Ticket, Value) {
    session.answers = request.answers.clone().into();
    let mut message = session.compose(request.method, request.params.clone());
    // So that progress notifications are sent, and checked.
    message["params"]["_meta"]["progressToken"] = message["id"].clone();
    (session.send(&message, request.input_schema()), message)
}

/// The final reply, where `first` calls for another round.
pub async fn finish(session: &mut Session, request: &Request, sent: &Value, first: Reply) -> Reply {
    let may_repeat = request
        .tool
        .as_ref()
        .is_none_or(|tool| policy::is_harmless(&tool.definition));
    session
        .finish(sent, first, request.input_schema(), may_repeat)
        .await
}

/// Readies a process for a request. Call it before anything depends on the process's `{tmp}`.
pub async fn prepare<'s>(
    server: &'s mut Driver<'_>,
    tool: Option<&Tool>,
    is_vouched: bool,
) -> Option<&'s mut Process> {
    let (run, tool) = (server.run, tool.map(|tool| &tool.definition));
    let is_trusted = is_vouched || !tool.is_some_and(|tool| consent::must_be_cut_off(run, tool));
    // Work that an untrusted call left for later must not get out under a trusted one.
    if is_trusted
        && server
            .process
            .as_ref()
            .is_some_and(|process| process.cut_off.is_some())
    {
        server.close().await;
    }
    // Only a read-only tool may be called twice to tell whose stderr a late line was.
    if tool.is_some_and(|tool| !policy::is_read_only(tool))
        && std::mem::take(&mut server.habits.stderr_may_lag)
    {
        server.stderr_since(0).await;
    }
    let process = server.live_process().await?;
    if !is_trusted {
        process.cut_off = Some(run.upstreams.cut_off());
    }
    Some(process)
}

/// The arguments of `step` for this process: with its folder, and the ids that it gave.
pub fn arguments_for(process: &Process, step: &Step) -> Value {
    let mut arguments = process.tmp.filled(&step.arguments);
    for link in &step.links {
        if let Some(origin) = &link.origin
            && let Some(answer) = process.results.answer(origin.step)
            && let Some(value) = arguments.pointer_mut(&link.argument)
            && let Some(own) = origin.follow(value, &answer)
        {
            *value = own;
        }
    }
    arguments
}

pub async fn call(server: &mut Driver<'_>, tool: &Arc<Tool>, step: &Step) -> Option<Attempt> {
    let (upstreams, is_vouched) = (server.run.upstreams, step.is_vouched());
    let process = prepare(server, Some(tool), is_vouched).await?;
    let request = Request {
        is_vouched,
        guesses: step.guesses.clone(),
        ..Request::call(tool, arguments_for(process, step))
    };
    upstreams.inject_fault(step.fault);
    let attempt = make(server, request).await;
    upstreams.inject_fault(None);
    attempt
}

pub async fn make(server: &mut Driver<'_>, request: Request) -> Option<Attempt> {
    let (run, conditions) = (server.run, server.conditions);
    loop {
        let process = prepare(server, request.tool.as_deref(), request.is_vouched).await?;
        let marks = mark(run, process);
        if let Some(guesser) = run.upstreams.guesser() {
            let mut guesses = request.guesses.clone();
            // The user has said how this call is to be answered, so any other request is a slip.
            guesses.is_off |= request.is_vouched && run.upstreams.has_stand_in();
            guesser.begin_call(guesses, conditions.is_watched);
        }
        let (ticket, sent) = send(&mut process.session, &request);
        let reply = waiting::reply(server, ticket, marks, request.is_vouched).await?;
        let reply = finish(
            &mut server.process.as_mut()?.session,
            &request,
            &sent,
            reply,
        )
        .await;
        if let Some(guesser) = run.upstreams.guesser() {
            guesser.between_calls(conditions.refuses_at_start);
        }
        let follows_a_lag = std::mem::take(&mut server.habits.stderr_may_lag);
        let attempt = observe(server, Attempt::new(request.clone(), reply), marks).await?;
        // Such a line may belong to the call before, and must not excuse this one.
        let is_silent = || {
            attempt
                .error
                .as_ref()
                .is_some_and(|text| diagnose::outage(text).is_none())
        };
        if !(follows_a_lag && is_silent() && diagnose::outage(&attempt.stderr).is_some()) {
            return Some(attempt);
        }
    }
}

/// Notes what the process has met so far, and where the evidence for its next request begins.
pub fn mark(run: &ServerRun, process: &mut Process) -> Marks {
    let (past, traffic) = (&mut process.past, run.upstreams.mark());
    let unread = run
        .upstreams
        .since(std::mem::replace(&mut past.traffic_read, traffic));
    past.got_guess |= unread.iter().any(Exchange::is_guessed);
    let mut unread = unread
        .iter()
        .filter(|exchange| !traffic::is_update_check(exchange));
    if past.hindered == Hindered::Never
        && (unread.any(traffic::hinders) || process.denials.since(0).iter().any(Denial::is_traffic))
    {
        past.hindered = match past.start_stderr {
            None => Hindered::AtStart,
            Some(_) => Hindered::InEarlierCall,
        };
    }
    let session = &mut process.session;
    past.start_stderr.get_or_insert_with(|| {
        session
            .stderr()
            .map(|capture| capture.since(0))
            .unwrap_or_default()
    });
    session.asked_of_us = None;
    Marks {
        stderr: session.stderr_mark(),
        traffic,
        denials: process.denials.mark(),
        time: Instant::now(),
    }
}

/// Adds the evidence around a reply that has just come.
pub async fn observe(
    server: &mut Driver<'_>,
    mut attempt: Attempt,
    marks: Marks,
) -> Option<Attempt> {
    let (run, upstreams) = (server.run, server.run.upstreams);
    (attempt.took, attempt.exchanges) = (marks.time.elapsed(), upstreams.since(marks.traffic));
    let process = server.process.as_mut()?;
    attempt.denials = process.denials.since(marks.denials);
    read_error(&mut attempt);
    let names_outage = attempt
        .error
        .as_deref()
        .and_then(diagnose::outage)
        .is_some();
    // An error that names an outage itself need not wait for more.
    let is_explained = names_outage && run.server.upstreams.is_empty();
    if is_explained || server.is_hasty && attempt.error.is_some() {
        attempt.stderr = process.session.stderr_so_far(marks.stderr).await;
    } else if attempt.result().is_none() {
        attempt.stderr = process.session.stderr_since(marks.stderr).await;
        let has_hung = attempt.reply == Err(Failure::TimedOut) && !upstreams.are_down_on_purpose();
        if attempt.error.is_some() || has_hung {
            attempt.unseen = upstreams.unseen().await;
            // The sandbox shows all traffic, so there an outage excuses only a call that met it.
            let may_be_hidden = !run.is_sandboxed || !attempt.denials.is_empty();
            (attempt.unseen).retain(|it| may_be_hidden || !matches!(it, Unseen::Down { .. }));
        }
    }
    attempt.stderr = printed::unwrapped(&attempt.stderr);
    // Outside the sandbox, words may be all that shows an outage.
    if !run.is_sandboxed && attempt.result().is_none() && process.past.hindered == Hindered::Never {
        let (so_far, past) = (process.session.stderr_so_far(0).await, &mut process.past);
        if past
            .start_stderr
            .as_deref()
            .and_then(diagnose::outage)
            .is_some()
        {
            past.hindered = Hindered::AtStart;
        } else if names_outage || diagnose::outage(&so_far).is_some() {
            past.hindered = Hindered::InEarlierCall;
        }
    }
    (attempt.hindered, attempt.follows_guess) = (process.past.hindered, process.past.got_guess);
    attempt.tmp = process.tmp.path().to_owned();
    attempt.asked_of_us = process.session.asked_of_us.take();
    attempt.unused_answers = process.session.answers.len();
    server.habits.stderr_may_lag = is_explained;
    attempt.anomalies = server.note_anomalies_of(&attempt);
    let is_our_fault = attempt
        .exchanges
        .iter()
        .any(|exchange| exchange.outcome == Outcome::InjectedFault);
    if matches!(attempt.reply, Err(Failure::Exited(_))) && !is_our_fault {
        attempt.idle = server.leave_one_idle().await;
    }
    Some(attempt)
}

/// Enters the text of the error that the reply reports, in any of its forms.
fn read_error(attempt: &mut Attempt) {
    let request = &attempt.request;
    let error = match &attempt.reply {
        Ok(result) if result["isError"] == true => Some(match output::text(result) {
            text if text.trim().is_empty() => brief(result),
            text => text,
        }),
        Err(Failure::Error(error)) => Some(error.to_string()),
        Ok(result) if request.tool.is_some() => {
            let requests = match attempt.exchanges.iter().all(traffic::is_down) {
                true if attempt.denials.iter().any(Denial::is_traffic) => {
                    unflagged::Requests::AllFailed
                }
                _ if attempt.exchanges.is_empty() => unflagged::Requests::None,
                true => unflagged::Requests::AllFailed,
                false if attempt.exchanges.iter().any(traffic::has_failed) => {
                    unflagged::Requests::SomeFailed
                }
                false => unflagged::Requests::SomeAnswered,
            };
            let error = unflagged::error(&request.subject, request.arguments(), result, requests);
            attempt.is_unflagged = error.is_some();
            error
        }
        _ => None,
    };
    attempt.error = error.map(|text| excerpt(&text, ERROR_TEXT_LIMIT));
}
