//! Findings for a server that would not open, or a request that got no result.

use humantime::format_duration;
use serde_json::Value;

use super::ServerRun;
use crate::checks::diagnose::headline;
use crate::checks::diagnose::printed;
use crate::mcp::Revision;
use crate::mcp::client::{
    Denial, Endpoint, Failure, HttpFailure, OpenError, ProbeTrouble, StartError, brief,
};
use crate::outcome::catalogue::{Check, auth, build, server, wire};
use crate::outcome::{Cause, Finding};
use crate::process::describe_exit;

/// `request` reads as in "did not answer …".
pub fn of_request(run: &ServerRun, check: &Check, request: &str, failure: &Failure) -> Finding {
    match failure {
        Failure::Error(error) => check
            .fail(format!(
                "the server answered {request} with error {}: {}",
                error.code,
                headline(&error.message)
            ))
            .detail(error.to_string()),
        Failure::TimedOut => check.fail(format!(
            "the server did not answer {request} in time ({})",
            format_duration(run.timeout)
        )),
        Failure::Exited(Some(status)) => check.fail(format!(
            "the server {} before it answered {request}",
            describe_exit(*status)
        )),
        Failure::Exited(None) => check.fail(format!(
            "the server closed its stdout before it answered {request}"
        )),
        Failure::Spoiled => check.skip(format!(
            "not verified: no readable reply to {request} came; fix the fault on the wire first"
        )),
        Failure::Http(failure) => of_http(run, request, failure),
    }
}

fn of_http(run: &ServerRun, request: &str, failure: &HttpFailure) -> Finding {
    let sent_credentials = matches!(&run.endpoint, Endpoint::Http(http) if http.has_credentials());
    let finding = match failure {
        HttpFailure::Throttled { .. } => wire::RATE_LIMIT.skip(format!("not verified: {failure} to {request}; run again later")).because(Cause::Outage),
        HttpFailure::Denied { why: Denial::Fault(why), .. } => auth::LOGIN.fail(format!("{failure} to {request}, and {why}")),
        HttpFailure::Denied { why: Denial::Obstacle(why), .. } => wire::AUTH.skip(format!("credentials are needed: {failure} to {request}; {why}")),
        _ if failure.wants_credentials() && sent_credentials => {
            wire::AUTH.fail(format!("valid credentials are needed: {failure} to {request}, refusing those given"))
        }
        _ if failure.wants_credentials() => wire::AUTH.skip(format!(
            "credentials are needed: {failure} to {request}; pass --header 'Authorization: Bearer ${{TOKEN}}' or set `headers`"
        )),
        HttpFailure::Status { status, .. } if matches!(status.as_u16(), 404 | 405) => {
            wire::HTTP.fail(format!("{failure} to {request}; is this the MCP endpoint's path, usually /mcp?"))
        }
        HttpFailure::Status { .. } => wire::HTTP.fail(format!("{failure} to {request}")),
        _ => wire::HTTP.fail(format!("{request} got no answer, since {failure}")),
    };
    match failure {
        HttpFailure::Status { evidence, .. }
        | HttpFailure::Denied { evidence, .. }
        | HttpFailure::Throttled { evidence } => finding.detail(evidence),
        _ => finding,
    }
}

pub fn of_opening(run: &ServerRun, error: OpenError) -> Finding {
    match error {
        OpenError::Start(StartError::NeverListened { url, status, stdout, stderr }) => {
            let message = match status {
                Some(status) => format!("the server {} before it listened at {url}", describe_exit(status)),
                None => format!("the server did not listen at {url} in time ({})", format_duration(run.timeout)),
            };
            let cause = status.map(|_| printed::cause(&stderr));
            server::OPEN.fail(message + &cause.unwrap_or_default()).output("stdout", &stdout).output("stderr", &stderr)
        }
        OpenError::Start(error) => build::START.fail(error.to_string()),
        OpenError::Failed { method, failure, stderr } => {
            let mut finding = of_request(run, &server::OPEN, method, &failure);
            if matches!(failure, Failure::Exited(_)) {
                let cause = printed::cause(&stderr);
                finding.message += &format!("{cause}{}", withheld(run, &cause));
            }
            if failure == Failure::TimedOut && stderr.lines().any(is_reply) {
                finding.message += "; its reply went to stderr, and on stdout there was none";
            }
            finding.output("stderr", &stderr)
        }
        OpenError::NoKnownRevision(named) => {
            let known = Revision::ALL.map(Revision::as_str).join(", ");
            let message = format!("the server names the revision {}, which is unknown or not of the era in use", brief(&named));
            server::OPEN.fail(message).detail(format!("known revisions: {known}; the last has no handshake"))
        }
        OpenError::DeprecatedSse => wire::DEPRECATED_SSE
            .skip("not tested: this endpoint speaks the deprecated HTTP+SSE transport of 2024-11-05; serve Streamable HTTP, or give its URL"),
    }
}

/// Says why a variable that `cause` asks for is not there, even if the user's shell has it.
fn withheld(run: &ServerRun, cause: &str) -> String {
    let is_unset =
        |name: &&str| matches!(&run.endpoint, Endpoint::Stdio(it) if !it.env.contains_key(*name));
    let name = printed::missing_variables(cause).into_iter().find(is_unset);
    name.filter(|_| run.is_sandboxed).map_or_else(String::new, |name| {
        let remedy = match run.smoke_command {
            Some(_) => format!("set env.{name} = \"VALUE\""),
            None => format!("add --env {name}=VALUE"),
        };
        format!("; the sandbox does not pass on your variables, so {remedy} (a dummy will do for a key)")
    })
}

fn is_reply(line: &str) -> bool {
    serde_json::from_str::<Value>(line)
        .is_ok_and(|message| message["jsonrpc"] == "2.0" && message["result"].is_object())
}

pub fn of_probe(trouble: ProbeTrouble) -> Finding {
    let (message, stderr) = match trouble {
        ProbeTrouble::Exited { stderr } => (
            "the server exits on the server/discover probe that newer clients send first",
            stderr,
        ),
        ProbeTrouble::Stuck { stderr } => (
            "after the server/discover probe that newer clients send first, initialize no longer works",
            stderr,
        ),
        ProbeTrouble::ClaimedSuccess => (
            "the server answers the server/discover probe, which it does not know, with a result",
            String::new(),
        ),
    };
    server::DISCOVERY.warn(message).output("stderr", &stderr)
}
