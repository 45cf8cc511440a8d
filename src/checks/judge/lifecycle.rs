//! How a server starts, breaks down and ends.

use super::{excuse, failure};
use crate::checks::diagnose::{self, Kind, printed};
use crate::checks::trace::{FailedStart, Idle, Setting, SetupError, StartFailure, Unanswered};
use crate::mcp::client::{Failure, HttpFailure, ProbeTrouble, Shutdown};
use crate::mcp::{Revision, code};
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::build::SETUP;
use crate::outcome::catalogue::server::{DISCOVERY, OPEN, SHUTDOWN};
use crate::outcome::{Finding, Status};
use crate::process::{describe_exit, is_crash};

pub(super) fn opened(
    revision: Revision,
    trouble: Option<&ProbeTrouble>,
) -> impl Iterator<Item = Finding> {
    let warning = trouble.map(|trouble| match trouble {
        ProbeTrouble::Exited { stderr } => DISCOVERY
            .warn("the server exits on the server/discover probe that newer clients send first")
            .output("stderr", stderr),
        ProbeTrouble::Stuck { stderr } => DISCOVERY
            .warn("after the server/discover probe that newer clients send first, initialize no longer works")
            .output("stderr", stderr),
        ProbeTrouble::ClaimedSuccess => {
            DISCOVERY.warn("the server answers the server/discover probe, which it does not know, with a result")
        }
    });
    [OPEN.pass(format!("speaks {revision}"))]
        .into_iter()
        .chain(warning)
}

pub(super) fn unopened(
    setting: &Setting,
    start: &FailedStart,
    is_promised: bool,
) -> Option<Finding> {
    (is_promised || !start.opening().is_some_and(is_refusal)).then(|| failed_start(setting, start))
}

/// Whether the server said no to an era, as opposed to breaking down on it.
fn is_refusal((method, failure): (&str, &Failure)) -> bool {
    method == "initialize"
        && match failure {
            Failure::Error(error) => error.code != code::INTERNAL_ERROR,
            Failure::Http(HttpFailure::Status { status, .. }) => status.is_client_error(),
            _ => false,
        }
}

pub fn failed_setup(error: &SetupError) -> Finding {
    SETUP
        .fail(&error.problem)
        .output("stdout", &error.stdout)
        .output("stderr", &error.stderr)
}

pub fn failed_start(setting: &Setting, start: &FailedStart) -> Finding {
    match &start.failure {
        StartFailure::Setup(error) => failed_setup(error),
        StartFailure::Open(error) => excuse::for_opening(setting, start)
            .unwrap_or_else(|| failure::of_opening(setting, error)),
    }
}

/// The skip for an exit that comes in a process that is asked nothing, too.
pub(super) fn dies_unasked(setting: &Setting, idle: Option<&Idle>) -> Option<Finding> {
    match idle? {
        Idle::Died {
            stderr,
            exchanges,
            denials,
        } => Some(
            excuse::for_breakdown(setting, stderr, exchanges, denials)?
                .after("the server dies even when it is asked nothing, and is ")
                .output("stderr", stderr),
        ),
        Idle::Unstarted(start) => excuse::for_opening(setting, start),
    }
}

/// The finding for a request that should have had a result. `request` reads as in "did not answer …".
pub(super) fn unanswered(
    setting: &Setting,
    check: &Check,
    request: &str,
    unanswered: &Unanswered,
) -> Finding {
    let Unanswered {
        failure,
        stderr,
        exchanges,
        denials,
        idle,
    } = unanswered;
    // Work of its own, done in the background, may be what ended it.
    let blames_others = matches!(failure, Failure::Exited(_))
        && (diagnose::fatal_outage(stderr).is_some()
            || diagnose::find(Kind::Denial, stderr, &().into()).is_some());
    dies_unasked(setting, idle.as_ref()).unwrap_or_else(|| {
        let excuse =
            blames_others.then(|| excuse::for_breakdown(setting, stderr, exchanges, denials));
        let finding = excuse
            .flatten()
            .unwrap_or_else(|| failure::of_request(setting, check, request, failure));
        finding.output("stderr", stderr)
    })
}

/// A later process may have been asked too little to be held to its exit status.
pub(super) fn ended(shutdown: &Shutdown, stderr: &str, is_first_process: bool) -> Option<Finding> {
    Some(match *shutdown {
        Shutdown::NotObserved => return None,
        Shutdown::Exited(status) if status.code().is_some() && !is_first_process => return None,
        Shutdown::OutlivedStdin => {
            SHUTDOWN.warn("the server did not exit within 2s of its stdin closing")
        }
        Shutdown::Exited(status)
            if status.success()
                || is_sdk_farewell(stderr)
                || !is_crash(status) && diagnose::fatal_outage(stderr).is_some() =>
        {
            SHUTDOWN.pass("exits when its stdin closes")
        }
        Shutdown::Exited(status) => {
            let (exit, cause) = (describe_exit(status), printed::cause(stderr));
            let verdict = if is_crash(status) {
                Status::Fail
            } else {
                Status::Warn
            };
            let message = format!("the server {exit} after its stdin closed{cause}");
            SHUTDOWN.finding(verdict, message).output("stderr", stderr)
        }
    })
}

/// The Go SDK returns this as an error, and its own examples exit on it with status 1.
fn is_sdk_farewell(stderr: &str) -> bool {
    stderr.trim_end().ends_with("server is closing: EOF")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::RpcError;

    #[test]
    fn an_era_is_refused_by_an_orderly_answer_to_the_handshake() {
        let error = |code| {
            Failure::Error(RpcError {
                code,
                message: String::new(),
                data: ().into(),
            })
        };
        let status = |code: u16| {
            Failure::Http(HttpFailure::Status {
                status: code.try_into().unwrap(),
                evidence: String::new(),
            })
        };
        for (method, failure, expected) in [
            ("initialize", error(-32601), true),
            ("initialize", status(400), true),
            ("initialize", error(-32603), false),
            ("initialize", status(500), false),
            ("initialize", Failure::TimedOut, false),
            ("server/discover", error(-32601), false),
        ] {
            assert_eq!(
                is_refusal((method, &failure)),
                expected,
                "{method} {failure:?}"
            );
        }
    }
}
