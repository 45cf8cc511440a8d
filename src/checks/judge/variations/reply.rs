//! Calls whose upstream failed, or said less than usual.

use serde_json::Value;

use super::{blame, wording};
use crate::checks::diagnose::{self, Kind};
use crate::checks::judge::call_error::Asked;
use crate::checks::judge::{failure, output};
use crate::checks::tool::output::text;
use crate::checks::tool::policy;
use crate::checks::trace::{Attempt, Setting};
use crate::mcp::client::{Failure, brief};
use crate::outcome::catalogue::upstream::UPSTREAM_FAULTS;
use crate::outcome::catalogue::vary::REPLY;
use crate::outcome::{Finding, Status};
use crate::schema::names::{mentions, words};
use crate::upstream::{Fault, Lean, Outcome};

/// From the page that a stand-in sends in place of JSON.
const PAGE_TEXT: &str = "Down for maintenance";
const EDITS_SHOWN: usize = 3;

pub fn lean(setting: &Setting, lean: Lean, attempt: &Attempt) -> Option<Finding> {
    let exchanges = &attempt.exchanges;
    let edited = exchanges
        .iter()
        .rfind(|exchange| !exchange.matching.edits.is_empty())?;
    let asked = Asked::new(setting, attempt, &REPLY);
    blame::footing(attempt)?;
    let said = match (&attempt.reply, &attempt.error) {
        (Err(Failure::Exited(_)), _) => "the server died".into(),
        (_, Some(error)) => {
            let is_accident = blame::slip(asked, true).is_some()
                || asked.broken_output().is_some()
                || diagnose::find(Kind::Unparsed, error, asked.values).is_some()
                || wording::is_about_a_type(&asked.said());
            // With nothing in a list, a tool has little to do but refuse.
            let is_refusal = lean.empties_lists() || wording::says_there_is_none(&asked.said());
            (is_accident || !is_refusal).then(|| asked.said())?
        }
        (Ok(result), None) => blame::broken_result(attempt, result)?.message,
        (Err(_), None) => return None,
    };
    let (edits, operation) = (
        &edited.matching.edits,
        edited.operation().unwrap_or_default(),
    );
    let mut shown = edits[..edits.len().min(EDITS_SHOWN)].join(", ");
    if edits.len() > EDITS_SHOWN {
        shown += ", and so on";
    }
    let message = format!(
        "the tool errs where {shown} in the reply to {operation}, which its description allows: {said}"
    );
    Some(REPLY.warn(message).showing(format!("{operation} {said}")))
}

/// Nothing for a call that did not meet the fault, as one that is answered from a cache does not.
pub fn upstream_fault(
    setting: &Setting,
    fault: Fault,
    usual: &Value,
    attempt: &Attempt,
) -> Option<Finding> {
    let mut exchanges = attempt.exchanges.iter();
    let failed = exchanges.find(|exchange| exchange.outcome == Outcome::InjectedFault)?;
    // A cache can give the usual answer to a read, but nothing can stand in for a write.
    let writes = (attempt.request.tool.as_ref()).is_some_and(|tool| policy::says_write(&tool.name));
    let lost_a_write = writes
        && !failed.request.starts_with("GET")
        && matches!(fault, Fault::Failing | Fault::Unauthorized);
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
        (None, Ok(result)) if result == usual && lost_a_write => check
            .warn(format!(
                "{after} to {}, the tool reports its usual success; return an error result",
                failed.request
            ))
            .detail(format!("got {}", brief(result))),
        (None, Ok(result)) if result == usual && has_data(result) => {
            check.pass(format!("gives its usual result despite {fault}"))
        }
        (None, Ok(result)) => match output::judge(attempt.request.output_schema(), result) {
            broken if broken.status == Status::Fail => check
                .fail(format!("{after}, {}", broken.message))
                .detail(broken.detail),
            _ if fault == Fault::NotFound
                || fault == Fault::Unauthorized && checks_access(attempt) =>
            {
                check.pass(format!("takes {fault} from its upstream for an answer"))
            }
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
    let (tool, is_status) = (
        &attempt.request.subject,
        !matches!(fault, Fault::Dropped | Fault::NotJson | Fault::RateLimited),
    );
    Some(match is_status && finding.status > Status::Pass {
        // A server that ignores one status ignores the others.
        true => finding.showing(tool).about(tool),
        false => finding.about(tool),
    })
}

/// To such a tool, a refused credential is the answer.
fn checks_access(attempt: &Attempt) -> bool {
    let list = "check validate verify test status health ping auth authenticated connection whoami";
    mentions(&words(&attempt.request.subject), list)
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
