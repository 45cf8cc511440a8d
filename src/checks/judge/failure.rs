//! Findings for a server that would not open, or a request that got no result.

use humantime::format_duration;
use serde_json::Value;

use crate::checks::diagnose::headline;
use crate::checks::diagnose::printed;
use crate::checks::trace::Setting;
use crate::mcp::Revision;
use crate::mcp::client::{Denial, Failure, HttpFailure, OpenError, StartError, brief};
use crate::outcome::catalogue::{Check, auth, build, server, wire};
use crate::outcome::{Cause, Finding};
use crate::process::describe_exit;

/// `request` reads as in "did not answer …".
pub fn of_request(setting: &Setting, check: &Check, request: &str, failure: &Failure) -> Finding {
    match failure {
        Failure::Error(error) => check
            .fail(format!(
                "the server answered {request} with error {}: {}",
                error.code,
                headline(&error.message)
            ))
            .detail(error.to_string()),
        Failure::TimedOut => check
            .fail(format!(
                "the server did not answer {request} in time ({})",
                format_duration(setting.timeout)
            ))
            .because(Cause::Timeout),
        Failure::Exited(Some(status)) => check
            .fail(format!(
                "the server {} before it answered {request}",
                describe_exit(*status)
            ))
            .because(Cause::Crash),
        Failure::Exited(None) => check
            .fail(format!(
                "the server closed its stdout before it answered {request}"
            ))
            .because(Cause::Crash),
        Failure::Spoiled => check.skip(format!(
            "not verified: no readable reply to {request} came; fix the fault on the wire first"
        )),
        Failure::Http(failure) => of_http(setting, request, failure),
    }
}

fn of_http(setting: &Setting, request: &str, failure: &HttpFailure) -> Finding {
    let finding = match failure {
        HttpFailure::Throttled { .. } => wire::RATE_LIMIT.skip(format!("not verified: {failure} to {request}; run again later")).because(Cause::Outage),
        HttpFailure::Denied { why: Denial::Fault(why), .. } => auth::LOGIN.fail(format!("{failure} to {request}, and {why}")),
        HttpFailure::Denied { why: Denial::Obstacle(why), .. } => wire::AUTH.skip(format!("credentials are needed: {failure} to {request}; {why}")),
        _ if failure.wants_credentials() && setting.sends_credentials => {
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

pub fn of_opening(setting: &Setting, error: &OpenError) -> Finding {
    match error {
        OpenError::Start(StartError::NeverListened { url, status, stdout, stderr }) => {
            let message = match status {
                Some(status) => format!("the server {} before it listened at {url}", describe_exit(*status)),
                None => format!("the server did not listen at {url} in time ({})", format_duration(setting.timeout)),
            };
            let cause = status.map(|_| printed::cause(stderr));
            server::OPEN.fail(message + &cause.unwrap_or_default()).output("stdout", stdout).output("stderr", stderr)
        }
        OpenError::Start(error) => build::START.fail(error.to_string()),
        OpenError::Failed { method, failure, stderr } => {
            let mut finding = of_request(setting, &server::OPEN, method, failure);
            if matches!(failure, Failure::Exited(_)) {
                let cause = printed::cause(stderr);
                finding.message += &format!("{cause}{}", withheld(setting, &cause));
            }
            if *failure == Failure::TimedOut && stderr.lines().any(is_reply) {
                finding.message += "; its reply went to stderr, and on stdout there was none";
            }
            finding.output("stderr", stderr)
        }
        OpenError::NoKnownRevision(named) => {
            let known = Revision::ALL.map(Revision::as_str).join(", ");
            let message = format!("the server names the revision {}, which is unknown or not of the era in use", brief(named));
            server::OPEN.fail(message).detail(format!("known revisions: {known}; the last has no handshake"))
        }
        OpenError::DeprecatedSse => wire::DEPRECATED_SSE
            .skip("not tested: this endpoint speaks the deprecated HTTP+SSE transport of 2024-11-05; serve Streamable HTTP, or give its URL"),
    }
}

/// Says why a variable that `cause` asks for is not there, even if the user's shell has it.
fn withheld(setting: &Setting, cause: &str) -> String {
    let is_unset = |name: &&str| {
        setting
            .command
            .as_ref()
            .is_some_and(|command| !command.env.contains_key(*name))
    };
    let name = printed::missing_variables(cause).into_iter().find(is_unset);
    name.filter(|_| setting.is_sandboxed).map_or_else(String::new, |name| {
        let remedy = match setting.smoke_command {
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
