//! How a server starts, and how it ends.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::driver::Driver;
use super::launch::{Conditions, Launch, Process};
use super::{ServerRun, excuse, failure, wire};
use crate::checks::diagnose::error_text;
use crate::checks::diagnose::printed;
use crate::mcp::client::{self, Failure, Log, OpenError, ProbeTrouble, Shutdown, Wanted};
use crate::mcp::{RpcError, code};
use crate::outcome::catalogue::server::{DISCOVERY, OPEN, SHUTDOWN};
use crate::outcome::{Finding, Status};
use crate::process::{describe_exit, is_crash};
use crate::schema;

/// Silence is no verdict here: only `--deep` holds a server to answering a ping.
const LAST_REQUEST_WAIT: Duration = Duration::from_secs(1);

/// Why there is no session.
pub struct Unopened {
    pub finding: Finding,
    /// The server's answer to the opening, where that was an error.
    pub answer: Option<RpcError>,
    is_refusal: bool,
}

pub async fn start(
    run: &ServerRun<'_>,
    log: &Log,
    wanted: Wanted,
    conditions: Conditions,
) -> Result<(Process, Option<ProbeTrouble>), Box<Unopened>> {
    let launch = Launch::prepare(run, conditions).await;
    let launch = launch.map_err(|finding| Unopened {
        finding,
        answer: None,
        is_refusal: false,
    })?;
    match client::open(
        &launch.endpoint,
        wanted,
        conditions.elicits,
        run.timeout,
        log,
    )
    .await
    {
        Ok((session, trouble)) => Ok((launch.into_process(session, run.is_sandboxed), trouble)),
        Err(error) => Err(Box::new(Unopened {
            is_refusal: is_refusal(&error),
            answer: match &error {
                OpenError::Failed {
                    failure: Failure::Error(answer),
                    ..
                } => Some(answer.clone()),
                _ => None,
            },
            finding: excuse::for_opening(run, &error, &run.upstreams.since(launch.traffic_mark))
                .unwrap_or_else(|| failure::of_opening(run, error)),
        })),
    }
}

/// The first start in an era. Unless `is_promised`, the server may turn the era down.
pub async fn open(
    run: &ServerRun<'_>,
    log: &Log,
    wanted: Wanted,
    is_promised: bool,
) -> (Option<Process>, Vec<Finding>) {
    run.upstreams.rewind();
    // This runs once the first message is written, while the server is still starting.
    tokio::spawn(schema::off_thread(schema::warm_up));
    let started = start(run, log, wanted, Conditions::default()).await;
    let mut findings = wire::judge(log.take_anomalies(), &run.endpoint, "");
    match started {
        Ok((process, trouble)) => {
            findings.push(OPEN.pass(format!("speaks {}", process.session.revision)));
            findings.extend(trouble.map(failure::of_probe));
            return (Some(process), findings);
        }
        Err(unopened) if !is_promised && unopened.is_refusal => {}
        Err(unopened) => findings.push(unopened.finding),
    }
    (None, findings)
}

/// A crash that follows the last reply shows only to one more request.
pub async fn confirm_alive(server: &mut Driver<'_>) -> Option<Finding> {
    // A server that a probe upsets may be upset by a ping too.
    let mut findings = server.findings.iter();
    let is_troubled = findings.any(|it| it.status == Status::Fail || it.id == DISCOVERY.id);
    let method = if server.is_modern() {
        "server/discover"
    } else {
        "ping"
    };
    let session = &mut server.process.as_mut()?.session;
    let is_ours = session.http().is_none_or(|link| link.hosted.is_some());
    if is_troubled || !is_ours || !session.is_sound() {
        return None;
    }
    let request = session.compose(method, json!({}));
    let ticket = session.send_out_of_era(&request);
    let deadline = Instant::now() + LAST_REQUEST_WAIT;
    let (_, Err(failure @ Failure::Exited(_))) = session.first_reply(&[ticket], deadline).await?
    else {
        return None;
    };
    let request = format!("a last {method}, although nothing asked it to stop");
    Some(server.unanswered(&SHUTDOWN, &request, &failure).await)
}

/// `stderr` is what came after stdin was closed.
pub fn judge_shutdown(shutdown: Shutdown, stderr: &str) -> Option<Finding> {
    Some(match shutdown {
        Shutdown::NotObserved => return None,
        Shutdown::OutlivedStdin => {
            SHUTDOWN.warn("the server did not exit within 2s of its stdin closing")
        }
        Shutdown::Exited(status)
            if status.success()
                || is_sdk_farewell(stderr)
                || !is_crash(status) && error_text::fatal_outage(stderr).is_some() =>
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

/// Whether the server said no to an era, as opposed to breaking down on it.
fn is_refusal(error: &OpenError) -> bool {
    match error {
        OpenError::Failed {
            method: "initialize",
            failure: Failure::Error(error),
            ..
        } => error.code != code::INTERNAL_ERROR,
        OpenError::Failed {
            method: "initialize",
            failure: Failure::Http(client::HttpFailure::Status { status, .. }),
            ..
        } => status.is_client_error(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::client::HttpFailure;

    #[test]
    fn an_era_is_refused_by_an_orderly_answer_to_the_handshake() {
        let error = |code| {
            Failure::Error(RpcError {
                code,
                message: String::new(),
                data: json!(null),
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
            let error = OpenError::Failed {
                method,
                failure,
                stderr: String::new(),
            };
            assert_eq!(is_refusal(&error), expected, "{error:?}");
        }
    }
}
