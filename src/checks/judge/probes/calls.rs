//! Calls that have worked, made again under other conditions.

use serde_json::Value;

use crate::checks::judge::call_error::Asked;
use crate::checks::judge::lifecycle::{dies_unasked, unanswered};
use crate::checks::judge::{failure, output};
use crate::checks::tool::output::text;
use crate::checks::trace::probes::RAW_UTF8;
use crate::checks::trace::{Attempt, Setting};
use crate::mcp::client::{Failure, brief};
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::server::{OVERLAP, REPEAT, UNICODE};
use crate::outcome::catalogue::upstream::UPSTREAM_FAULTS;
use crate::outcome::catalogue::wire::LOG;
use crate::outcome::{Finding, Status};
use crate::upstream::{Fault, Outcome};

/// From the page that a stand-in sends in place of JSON.
const PAGE_TEXT: &str = "Down for maintenance";

/// `Err` holds an error with no known cause.
fn again(
    setting: &Setting,
    check: &Check,
    attempt: &Attempt,
    how: &str,
) -> Result<Finding, Finding> {
    let asked = Asked::new(setting, attempt, check);
    let verdict = match attempt.error {
        Some(_) => asked.known_cause().ok_or_else(|| {
            asked.with_error(check.warn(format!(
                "a call that had worked was refused: {}",
                asked.said()
            )))
        }),
        None => Ok(asked
            .success(None)
            .err()
            .unwrap_or_else(|| check.pass("it works"))),
    };
    let placed = |finding: Finding| {
        finding
            .after(&format!("{how}, "))
            .about(&attempt.request.subject)
    };
    verdict.map(placed).map_err(placed)
}

pub fn repeated(setting: &Setting, attempt: &Attempt) -> Finding {
    again(setting, &REPEAT, attempt, "called a second time").unwrap_or_else(|refused| refused)
}

/// The text is made up, so neither a refusal nor a missing reply to it says anything.
pub fn unicode(setting: &Setting, attempt: &Attempt) -> Option<Finding> {
    let verdict = again(
        setting,
        &UNICODE,
        attempt,
        &format!("given the text {RAW_UTF8:?}"),
    );
    verdict
        .ok()
        .filter(|finding| finding.status != Status::Skip)
}

pub fn overlapped(
    setting: &Setting,
    at_once: usize,
    calls: &[(String, Attempt)],
) -> Option<Finding> {
    let how = format!("as one of {at_once} calls at once");
    let verdicts = calls.iter().map(|(alone, attempt)| {
        let answer = attempt.reply.as_ref().map(text).unwrap_or_default();
        let owner = calls
            .iter()
            .find(|(other, _)| *other == answer && answer != *alone);
        match (again(setting, &OVERLAP, attempt, &how), owner) {
            (Ok(verdict), Some((_, owner))) if verdict.status == Status::Pass => {
                let (owner, own) = (&owner.request, &attempt.request);
                OVERLAP
                    .warn(format!(
                        "{how}, it got the answer that belongs to {} {}",
                        owner.subject,
                        brief(owner.arguments())
                    ))
                    .about(&own.subject)
                    .detail(format!(
                        "arguments: {}\ngot {answer}",
                        brief(own.arguments())
                    ))
            }
            (Ok(verdict) | Err(verdict), _) => verdict,
        }
    });
    // One fault shows in several of the calls.
    verdicts.rev().max_by_key(|finding| finding.status)
}

/// The logs themselves are judged with the rest of the wire.
pub fn logs(setting: &Setting, attempt: &Attempt) -> Option<Finding> {
    let failure = attempt
        .reply
        .clone()
        .err()
        .filter(|failure| matches!(failure, Failure::Exited(_) | Failure::TimedOut))?;
    let finding = dies_unasked(setting, attempt.idle.as_ref()).unwrap_or_else(|| {
        unanswered(
            setting,
            &LOG,
            "a call that asked for logs",
            &attempt.unanswered(failure),
        )
    });
    Some(finding.about(&attempt.request.subject))
}

/// Nothing for a call that did not meet the fault, as one that is answered from a cache does not.
pub fn upstream_fault(
    setting: &Setting,
    fault: Fault,
    usual: &Value,
    attempt: &Attempt,
) -> Option<Finding> {
    attempt
        .exchanges
        .iter()
        .find(|exchange| exchange.outcome == Outcome::InjectedFault)?;
    let (check, after) = (&UPSTREAM_FAULTS, format!("after {fault} from its upstream"));
    let asked = Asked::new(setting, attempt, check);
    let finding = match (
        attempt.error.as_ref().filter(|_| !attempt.is_unflagged),
        &attempt.reply,
    ) {
        (Some(text), _) if asked.broken_output().is_some() => check
            .fail(format!(
                "{after}, the result broke the tool's own outputSchema"
            ))
            .detail(text)
            .output("stderr", &attempt.stderr),
        (Some(_), _) => check.pass(format!("reports {fault} from its upstream as an error")),
        (None, Err(failure)) => {
            let request = format!("a call that met {fault} from its upstream");
            asked.with_evidence(failure::of_request(setting, check, &request, failure))
        }
        (None, Ok(result)) if result == usual && has_data(result) => {
            check.pass(format!("gives its usual result despite {fault}"))
        }
        (None, Ok(result)) => match output::judge(attempt.request.output_schema(), result) {
            broken if broken.status == Status::Fail => check
                .fail(format!("{after}, {}", broken.message))
                .detail(broken.detail),
            _ if fault == Fault::NotJson && passes_text_on(usual, result) => {
                check.pass("passes on a page that is not JSON, as it does any text")
            }
            _ => check
                .warn(format!(
                    "{after}, the tool reports success with no data; return an error result"
                ))
                .detail(format!("got {}", brief(result))),
        },
    };
    Some(finding.about(&attempt.request.subject))
}

/// To a tool that fetches documents, our page is as valid as any.
fn passes_text_on(usual: &Value, result: &Value) -> bool {
    let is_json = serde_json::from_str::<Value>(&text(usual))
        .is_ok_and(|value| value.is_object() || value.is_array());
    !is_json && text(result).contains(PAGE_TEXT)
}

/// An empty result is no proof of coping, even where the fixtures give an empty one too.
fn has_data(result: &Value) -> bool {
    fn is_filled(value: &Value) -> bool {
        match value {
            Value::Null => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => fields.values().any(is_filled),
            Value::Bool(_) | Value::Number(_) => true,
        }
    }
    is_filled(
        result
            .get("structuredContent")
            .unwrap_or(&result["content"]),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn empty_values_are_no_data() {
        let holds = |value| has_data(&json!({"structuredContent": value, "content": [1]}));
        assert!(!holds(json!({"a": null, "b": "", "c": [], "d": {}})));
        assert!([json!("x"), json!([0]), json!({"a": 0}), json!(false)].map(holds) == [true; 4]);
        assert!(has_data(&json!({"content": [1]})));
    }
}
