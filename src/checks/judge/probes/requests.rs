//! Requests that a server must refuse, survive or answer in a certain way.

use serde_json::Value;

use crate::checks::judge::failure;
use crate::checks::judge::lifecycle::{dies_unasked, failed_start, unanswered};
use crate::checks::trace::probes::{Agreed, FUTURE_REVISION, OLDEST_REVISION, Probe};
use crate::checks::trace::{
    Attempt, Entry, FailedStart, Outcome, Setting, Trace, Unanswered, traffic,
};
use crate::mcp::client::{Failure, HttpFailure, brief};
use crate::mcp::{Revision, RpcError, code, meta};
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::server::{
    BAD_ARGUMENTS, MALFORMED, META, PING, REVISION, SUBSCRIPTION, UNKNOWN_METHOD,
};
use crate::outcome::{Finding, Status};

fn error_of(outcome: &Outcome) -> Option<&RpcError> {
    match &outcome.as_ref().err()?.failure {
        Failure::Error(error) => Some(error),
        _ => None,
    }
}

/// Whether the server said no, in any of the ways open to it.
fn is_refusal(outcome: &Outcome) -> bool {
    match outcome.as_ref().map_err(|unanswered| &unanswered.failure) {
        Ok(result) => result["isError"] == true,
        Err(Failure::Http(HttpFailure::Status { status, .. })) => status.is_client_error(),
        Err(failure) => matches!(failure, Failure::Error(_)),
    }
}

/// For a request that ought to be refused.
pub fn refusal(setting: &Setting, check: &Check, request: &str, outcome: &Outcome) -> Finding {
    match outcome {
        _ if is_refusal(outcome) => check.pass(format!("refuses {request}")),
        Ok(result) => check
            .warn(format!("the server reports success for {request}"))
            .detail(format!("got {}", brief(result))),
        Err(failure) => unanswered(setting, check, request, failure),
    }
}

pub fn unknown_method(setting: &Setting, is_modern: bool, outcome: &Outcome) -> Finding {
    let is_usual =
        |code| code == code::METHOD_NOT_FOUND || code == code::INVALID_PARAMS && !is_modern;
    match error_of(outcome).filter(|error| !is_usual(error.code)) {
        Some(error) => UNKNOWN_METHOD
            .warn(format!(
                "an unknown method gets error {}, not -32601",
                error.code
            ))
            .detail(error.to_string()),
        None => refusal(setting, &UNKNOWN_METHOD, "an unknown method", outcome),
    }
}

pub fn bad_arguments(setting: &Setting, attempt: &Attempt) -> Option<Finding> {
    // An error without `isError` is a refusal too, and an outage hides the answer.
    let is_unclear =
        attempt.reply == Err(Failure::TimedOut) && attempt.exchanges.iter().any(traffic::is_down);
    // The real API might have refused what we guessed a success for.
    if attempt.is_unflagged || is_unclear || attempt.got_guess() {
        return None;
    }
    dies_unasked(setting, attempt.idle.as_ref()).or_else(|| {
        let outcome = attempt
            .reply
            .clone()
            .map_err(|failure| attempt.unanswered(failure));
        let sent = brief(attempt.request.arguments()).replace(&attempt.tmp, crate::config::TMP);
        let request = format!("a call with the invalid arguments {sent}");
        Some(refusal(setting, &BAD_ARGUMENTS, &request, &outcome).about(&attempt.request.subject))
    })
}

pub fn ping(setting: &Setting, outcome: &Outcome) -> Finding {
    match (error_of(outcome), outcome) {
        (Some(error), _) => PING
            .warn("ping gets an error, so clients that use it as a keep-alive disconnect")
            .detail(error.to_string()),
        (None, Ok(_)) => PING.pass("answers ping"),
        (None, Err(failure)) => unanswered(setting, &PING, "ping", failure),
    }
}

/// A server with a legacy era takes such a request for one of that era.
fn is_served_without_meta(key: &str, outcome: &Outcome) -> bool {
    key == "_meta" && outcome.is_ok() && !is_refusal(outcome)
}

pub fn without(setting: &Setting, key: &str, outcome: &Outcome) -> Option<Finding> {
    (!is_served_without_meta(key, outcome))
        .then(|| refusal(setting, &META, &format!("a request without {key}"), outcome))
}

/// What stands against `modern` now that the server has proved to have no legacy era.
pub fn without_legacy_era(modern: &Trace) -> Option<Finding> {
    let was_served = modern.entries.iter().any(|entry| {
        matches!(entry, Entry::Probed(probe) if matches!(&**probe, Probe::Without { key, outcome } if is_served_without_meta(key, outcome)))
    });
    was_served.then(|| {
        META.warn("the server serves a request with no _meta, although it has no legacy era")
    })
}

pub fn subscription(setting: &Setting, id: &Value, outcome: &Outcome) -> Finding {
    let key = meta::SUBSCRIPTION_ID;
    match (error_of(outcome), outcome) {
        (Some(error), _) => SUBSCRIPTION
            .warn("the server declares listChanged, but refuses subscriptions/listen")
            .detail(error.to_string()),
        (None, Ok(first)) if first["params"]["_meta"][key] == *id => {
            SUBSCRIPTION.pass("acknowledges a subscription")
        }
        (None, Ok(first)) => SUBSCRIPTION
            .fail(format!(
                "subscriptions/listen was not acknowledged with its id {id} in _meta.{key}"
            ))
            .detail(format!("got {}", brief(first))),
        (None, Err(failure)) => unanswered(setting, &SUBSCRIPTION, "subscriptions/listen", failure),
    }
}

/// How the Go SDK ends a session over a wrong `jsonrpc`, which no server on it can prevent.
pub fn is_go_sdk_refusal(unanswered: &Unanswered) -> bool {
    unanswered.stderr.contains("invalid message version tag")
}

pub fn malformed(
    setting: &Setting,
    what: &str,
    served: Option<&Value>,
    next: &Outcome<()>,
) -> Finding {
    match (next, served) {
        (Err(failure), _) if is_go_sdk_refusal(failure) => MALFORMED.pass(
            "ends the session on a line that is not JSON-RPC, as the Go SDK does for every server",
        ),
        // No sound client sends such a line.
        (Err(failure), _) => unanswered(
            setting,
            &MALFORMED,
            &format!("the request after {what}"),
            failure,
        )
        .at_most(Status::Warn),
        (Ok(()), Some(result)) => MALFORMED
            .warn(format!("the server serves {what}"))
            .detail(format!("got {}", brief(result))),
        (Ok(()), None) => MALFORMED.pass(format!("goes on after {what}")),
    }
}

pub fn future_revision(
    setting: &Setting,
    is_modern: bool,
    opened: &Result<Outcome, Box<FailedStart>>,
) -> Finding {
    let outcome = match opened {
        Ok(outcome) => outcome,
        Err(start) => return failed_start(setting, start),
    };
    let asked = format!("asked for the unknown revision {FUTURE_REVISION}");
    match (error_of(outcome), outcome) {
        (Some(error), _) if error.code == code::UNSUPPORTED_VERSION => {
            REVISION.pass(format!("{asked}, gives error -32022"))
        }
        (Some(error), _) => {
            let right = if is_modern {
                "error -32022"
            } else {
                "a revision that it speaks"
            };
            REVISION
                .warn(format!(
                    "{asked}, the server gives error {} rather than {right}",
                    error.code
                ))
                .detail(error.to_string())
        }
        (None, Ok(_)) if is_modern => REVISION.warn(format!(
            "{asked}, the server serves the request rather than giving error -32022"
        )),
        (None, Ok(result)) => match result["protocolVersion"].as_str().and_then(Revision::parse) {
            Some(_) => REVISION.pass(format!("{asked}, names one that it speaks")),
            None => REVISION.fail(format!(
                "{asked}, the server claims to speak {}; it must name a revision that it knows",
                brief(&result["protocolVersion"])
            )),
        },
        (None, Err(failure)) => unanswered(
            setting,
            &REVISION,
            &format!("an opening with the revision {FUTURE_REVISION}"),
            failure,
        ),
    }
}

pub fn oldest_revision(setting: &Setting, opened: &Result<Agreed, Box<FailedStart>>) -> Finding {
    match opened {
        Ok((revision, None)) => REVISION.pass(format!("asked for {OLDEST_REVISION}, speaks {revision}")),
        Ok((revision, Some((method, failure)))) => failure::of_request(setting, &REVISION, &format!("{method} in {revision}"), failure),
        Err(start) => match start.opening() {
            Some((_, Failure::Error(error))) => REVISION
                .warn(format!("initialize with {OLDEST_REVISION} gets an error, not a revision that the server speaks"))
                .detail(error.to_string()),
            _ => failed_start(setting, start).after(&format!("asked for {OLDEST_REVISION}, ")),
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::outcome::Status::{Fail, Pass, Warn};

    #[test]
    fn a_breakdown_is_no_refusal() {
        let status = |code: u16| {
            let (status, evidence) = (code.try_into().unwrap(), String::new());
            Err(Failure::Http(HttpFailure::Status { status, evidence }).into())
        };
        assert!(is_refusal(&status(400)) && is_refusal(&Ok(json!({"isError": true}))));
        for outcome in [status(500), Ok(json!({})), Err(Failure::TimedOut.into())] {
            assert!(!is_refusal(&outcome), "{outcome:?}");
        }
    }

    #[test]
    fn each_era_has_its_way_to_turn_down_a_revision() {
        let names = |version: &str| Ok(json!({"protocolVersion": version}));
        let error = |code| Err(Failure::Error(RpcError::new(code, "")).into());
        for (is_modern, outcome, status) in [
            (true, error(-32022), Pass),
            (true, error(-32602), Warn),
            (true, names("2025-11-25"), Warn),
            (false, names("2025-11-25"), Pass),
            (false, names(FUTURE_REVISION), Fail),
            (true, Err(Failure::TimedOut.into()), Fail),
        ] {
            let finding = future_revision(&Setting::default(), is_modern, &Ok(outcome));
            assert_eq!(finding.status, status, "{finding:?}");
        }
    }
}
