//! One request for a tool, a resource or a prompt, and the evidence around it.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::call_error::{self, Asked, Evidence, is_live};
use super::driver::Driver;
use super::launch::Process;
use super::{ServerRun, consent, excuse, failure, waiting};
use crate::checks::diagnose::printed;
use crate::checks::diagnose::{error_text, unflagged};
use crate::checks::tool::definition::Tool;
use crate::checks::tool::output;
use crate::checks::tool::policy;
use crate::mcp::client::{Failure, Reply, Session, Ticket, brief};
use crate::outcome::Finding;
use crate::text::excerpt;
use crate::upstream::{Exchange, Outcome, Unseen};

const ERROR_TEXT_LIMIT: usize = 8000;

pub struct Request<'a> {
    pub method: &'a str,
    pub params: Value,
    pub subject: &'a str,
    /// The definition of the tool that is called.
    pub tool: Option<&'a Value>,
    /// Whether the user asked for this very request.
    pub is_vouched: bool,
    /// The contents for the forms that the server asks for, in order.
    pub answers: &'a [Value],
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, subject: &'a str, params: Value) -> Self {
        Self {
            method,
            params,
            subject,
            tool: None,
            is_vouched: false,
            answers: &[],
        }
    }

    pub fn call(tool: &'a Tool, arguments: Value) -> Self {
        let params = json!({"name": tool.name, "arguments": arguments});
        Self {
            tool: Some(&tool.definition),
            ..Self::new("tools/call", &tool.name, params)
        }
    }

    pub fn input_schema(&self) -> Option<&'a Value> {
        self.tool?.get("inputSchema")
    }

    /// The final reply, where `first` calls for another round.
    pub async fn finish(&self, session: &mut Session, sent: &Value, first: Reply) -> Reply {
        let may_repeat = self.tool.is_none_or(policy::is_harmless);
        session
            .finish(sent, first, self.input_schema(), may_repeat)
            .await
    }

    /// The message, as sent.
    pub fn send(&self, session: &mut Session) -> (Ticket, Value) {
        session.answers = self.answers.to_vec().into();
        let mut message = session.compose(self.method, self.params.clone());
        // So that progress notifications are sent, and checked.
        message["params"]["_meta"]["progressToken"] = message["id"].clone();
        (session.send(&message, self.input_schema()), message)
    }
}

pub struct Attempt {
    method: String,
    pub reply: Reply,
    /// The text of the error that it ended in, if it did.
    pub error: Option<String>,
    /// Whether that error came as a success.
    pub is_unflagged: bool,
    pub took: Duration,
    pub exchanges: Vec<Exchange>,
    /// This and `unseen` are gathered only where there is no success.
    pub stderr: String,
    unseen: Vec<Unseen>,
    asked_of_us: Option<String>,
    met_outage: bool,
    /// Why an exit was not this request's doing.
    pub excuse: Option<Finding>,
    /// Whether everything on the wire was in order meanwhile.
    pub is_clean: bool,
}

/// Where the evidence for a request begins.
#[derive(Clone, Copy)]
pub struct Marks {
    pub stderr: usize,
    pub traffic: usize,
    pub time: Instant,
}

/// Readies a process for `request`. Call it before anything depends on the process's `{tmp}`.
pub async fn prepare<'s>(
    server: &'s mut Driver<'_>,
    tool: Option<&Value>,
    is_vouched: bool,
) -> Option<&'s mut Process> {
    let run = server.run;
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
        && std::mem::take(&mut server.stderr_may_lag)
    {
        server.stderr_since(0).await;
    }
    let process = server.live_process().await?;
    if !is_trusted {
        process.cut_off = Some(run.upstreams.cut_off());
    }
    Some(process)
}

/// Calls a tool with arguments in which `{tmp}` stands for the process's folder.
pub async fn call(
    server: &mut Driver<'_>,
    tool: &Tool,
    arguments: &Value,
    is_vouched: bool,
) -> Option<Attempt> {
    let arguments = prepare(server, Some(&tool.definition), is_vouched)
        .await?
        .tmp
        .filled(arguments);
    make(
        server,
        &Request {
            is_vouched,
            ..Request::call(tool, arguments)
        },
    )
    .await
}

pub async fn make(server: &mut Driver<'_>, request: &Request<'_>) -> Option<Attempt> {
    let run = server.run;
    loop {
        let process = prepare(server, request.tool, request.is_vouched).await?;
        let marks = mark(run, process);
        let (ticket, sent) = request.send(&mut process.session);
        let reply = waiting::reply(server, ticket, marks, request.is_vouched).await?;
        let reply = request
            .finish(&mut server.process.as_mut()?.session, &sent, reply)
            .await;
        let follows_a_lag = std::mem::take(&mut server.stderr_may_lag);
        let attempt = observe(server, request, reply, marks).await?;
        // Such a line may belong to the call before, and must not excuse this one.
        let is_silent = attempt
            .error
            .as_ref()
            .is_some_and(|text| error_text::outage(text).is_none());
        if !(follows_a_lag && is_silent && error_text::outage(&attempt.stderr).is_some()) {
            return Some(attempt);
        }
    }
}

pub fn mark(run: &ServerRun, process: &mut Process) -> Marks {
    process.session.asked_of_us = None;
    Marks {
        stderr: process.session.stderr_mark(),
        traffic: run.upstreams.mark(),
        time: Instant::now(),
    }
}

/// Gathers the evidence around a reply that has just come.
pub async fn observe(
    server: &mut Driver<'_>,
    request: &Request<'_>,
    reply: Reply,
    marks: Marks,
) -> Option<Attempt> {
    let (run, upstreams) = (server.run, server.run.upstreams);
    let (took, exchanges) = (marks.time.elapsed(), upstreams.since(marks.traffic));
    let process = server.process.as_mut()?;
    let flagged = error_of(&reply);
    let result = reply
        .as_ref()
        .ok()
        .filter(|_| flagged.is_none() && request.tool.is_some());
    let arguments = &request.params["arguments"];
    let requests = match exchanges.iter().all(excuse::is_down) {
        _ if exchanges.is_empty() => unflagged::Requests::None,
        true => unflagged::Requests::AllFailed,
        false => unflagged::Requests::SomeAnswered,
    };
    let unflagged =
        result.and_then(|result| unflagged::error(request.subject, arguments, result, requests));
    let is_unflagged = unflagged.is_some();
    let error = flagged
        .or(unflagged)
        .map(|text| excerpt(&text, ERROR_TEXT_LIMIT));
    let names_outage = error.as_deref().and_then(error_text::outage).is_some();
    // An error that names an outage itself need not wait for more.
    let is_explained = names_outage && run.server.upstreams.is_empty();
    let (mut stderr, mut unseen) = (String::new(), Vec::new());
    if is_explained {
        stderr = process.session.stderr_so_far(marks.stderr).await;
    } else if error.is_some() || reply.is_err() {
        stderr = process.session.stderr_since(marks.stderr).await;
        let has_hung = reply == Err(Failure::TimedOut) && !upstreams.are_down_on_purpose();
        if error.is_some() || has_hung {
            unseen = upstreams.unseen().await;
        }
        let so_far = process.session.stderr_so_far(0).await;
        process.met_outage = process.met_outage || error_text::outage(&so_far).is_some();
    }
    let unread = upstreams.since(std::mem::replace(
        &mut process.traffic_mark,
        upstreams.mark(),
    ));
    process.met_outage |= names_outage
        || unread
            .iter()
            .filter(|it| !excuse::is_update_check(it))
            .chain(&exchanges)
            .any(|it| excuse::is_down(it) || it.is_made_up());
    let (met_outage, asked_of_us) = (process.met_outage, process.session.asked_of_us.take());
    server.stderr_may_lag = is_explained;
    let is_clean = !server.note_anomalies(request.subject);
    let is_our_fault = exchanges
        .iter()
        .any(|it| it.outcome == Outcome::InjectedFault);
    let excuse = match reply {
        Err(Failure::Exited(_)) if !is_our_fault => server.dies_unasked().await,
        _ => None,
    };
    let method = request.method.to_owned();
    Some(Attempt {
        method,
        reply,
        error,
        is_unflagged,
        took,
        exchanges,
        stderr: printed::unwrapped(&stderr),
        unseen,
        asked_of_us,
        met_outage,
        excuse,
        is_clean,
    })
}

fn error_of(reply: &Reply) -> Option<String> {
    match reply {
        Ok(result) if result["isError"] == true => Some(match output::text(result) {
            text if text.trim().is_empty() => brief(result),
            text => text,
        }),
        Err(Failure::Error(error)) => Some(error.to_string()),
        _ => None,
    }
}

impl Attempt {
    pub fn error_code(&self) -> Option<i64> {
        match &self.reply {
            Err(Failure::Error(error)) => Some(error.code),
            _ => None,
        }
    }

    /// Applies `judge` to the evidence of the error that it ended in.
    pub fn with_error<T>(
        &self,
        run: &ServerRun,
        asked: Asked,
        judge: impl FnOnce(&Evidence) -> T,
    ) -> Option<T> {
        Some(judge(&Evidence {
            asked,
            text: self.error.as_deref()?,
            code: self.error_code(),
            stderr: &self.stderr,
            exchanges: &self.exchanges,
            unseen: &self.unseen,
            asked_of_us: self.asked_of_us.as_deref(),
            met_outage: self.met_outage,
            is_sandboxed: run.is_sandboxed,
            has_stand_in: run.upstreams.has_stand_in() && !run.upstreams.has_live(),
            record_command: &run.record_command(),
        }))
    }

    /// The result of a success, or the verdict on anything else.
    pub fn success(&self, run: &ServerRun, asked: Asked) -> Result<&Value, Finding> {
        let of_error = || self.with_error(run, asked, call_error::judge);
        if let Some(verdict) = self.excuse.clone().or_else(of_error) {
            return Err(verdict);
        }
        let refused = excuse::refused_request(&self.exchanges);
        match &self.reply {
            Err(failure) => {
                let request = if self.method == "tools/call" {
                    "the call"
                } else {
                    &self.method
                };
                let excuse = excuse::declared_outage(&self.exchanges, &self.unseen, is_live)
                    .or(refused)
                    .or_else(|| {
                        error_text::outage(&self.stderr)
                            .filter(|_| self.exchanges.is_empty())
                            .map(excuse::told_outage)
                    })
                    .filter(|_| *failure == Failure::TimedOut);
                let mut finding = excuse
                    .unwrap_or_else(|| failure::of_request(run, asked.check, request, failure));
                if matches!(failure, Failure::Exited(_)) {
                    finding.message += &printed::cause(&self.stderr);
                }
                Err(self.with_evidence(finding))
            }
            Ok(result) if result["resultType"] == "input_required" => Err(asked
                .check
                .skip("not verified: the result is input_required, and no answer is left to give; a step of a test can have `answers`")),
            // A server that swallows an outage has shown nothing of its work.
            Ok(result) => match refused.filter(|_| {
                self.exchanges.iter().all(excuse::is_down) && unflagged::is_empty_handed(result)
            }) {
                Some(refused) => Err(self.with_evidence(refused.detail(output::text(result)))),
                None => Ok(result),
            },
        }
    }

    /// Whether it met the outage of a real service, rather than one of our making.
    pub fn met_live_outage(&self, run: &ServerRun) -> bool {
        let told = [self.error.as_deref().unwrap_or_default(), &self.stderr]
            .into_iter()
            .find_map(error_text::outage);
        excuse::declared_outage(&self.exchanges, &self.unseen, is_live).is_some()
            || told.is_some() && self.exchanges.is_empty() && !run.is_sandboxed
    }

    pub fn with_evidence(&self, finding: Finding) -> Finding {
        let traffic = call_error::traffic(&self.exchanges);
        finding.detail(traffic).output("stderr", &self.stderr)
    }
}
