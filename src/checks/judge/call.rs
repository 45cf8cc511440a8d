//! The verdict on a call to a tool.

use serde_json::Value;

use super::call_error::Asked;
use super::{garbled, guessed, output, remedy, wire};
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy::Source;
use crate::checks::trace::{Attempt, Call, Hindered, Setting};
use crate::checks::upstream;
use crate::json::entries;
use crate::mcp::client::brief;
use crate::mcp::observation;
use crate::outcome::catalogue::tool::{CALL, IS_ERROR};
use crate::outcome::{Cause, Finding, Status, ToolReport, ToolState};
use crate::text::excerpt;

pub struct Judged {
    /// A pass verifies the tool.
    pub verdict: Finding,
    pub remarks: Vec<Finding>,
    pub account: ToolReport,
}

pub fn judge(setting: &Setting, call: &Call) -> Judged {
    let of = |call: &Call| {
        of_attempt(
            setting,
            &call.tool,
            call.step.source,
            &call.step.arguments,
            &call.attempt,
        )
    };
    let mut judged = of(call);
    // A slip that a fresh process repeats was no effect of an earlier call.
    let afresh = call.fresh.as_deref().map(of);
    if let Some(afresh) = afresh.filter(|afresh| {
        afresh.verdict.status == Status::Fail
            && (afresh.verdict.cause == Cause::Slip || judged.verdict.cause == Cause::Guessed)
    }) {
        judged = afresh;
    }
    if let Some(refused) = &call.refused {
        let asked = Asked::new(setting, refused, &CALL);
        judged.remarks.extend(unflagged_warning(asked));
    }
    if let Some(earlier) = &call.amended {
        judged.remarks.splice(0..0, of(earlier).remarks);
    }
    judged
}

/// `arguments` are those of the attempt, as reports show them.
pub(super) fn of_attempt(
    setting: &Setting,
    tool: &Tool,
    source: Source,
    arguments: &Value,
    attempt: &Attempt,
) -> Judged {
    let (asked, exchanges) = (Asked::new(setting, attempt, &CALL), &attempt.exchanges);
    let remedy = || remedy::after_refusal(setting, attempt, arguments);
    let if_refused = may_refuse(tool, source, arguments).then_some(&remedy as _);
    let mut remarks = upstream::against_description(
        exchanges,
        (source == Source::Generated).then_some(arguments),
    );
    let mut verdict = match asked.success(if_refused) {
        Ok(result) => {
            remarks.extend(output::judge_text(result));
            remarks.extend(garbled::judge(attempt));
            match upstream::despite_a_miss(
                exchanges,
                source == Source::Configured,
                &setting.record_command(),
            ) {
                Some(miss) if miss.status == Status::Fail => miss,
                miss => {
                    remarks.extend(miss);
                    output::judge(tool.output_schema(), result)
                }
            }
        }
        Err(finding) => match attempt
            .error
            .as_ref()
            .and_then(|_| tool.violation(arguments))
        {
            Some(violation) => finding.detail(format!(
                "the arguments do not meet the inputSchema at {violation}"
            )),
            None => finding,
        },
    };
    if let (Ok(result), true) = (
        &attempt.reply,
        attempt.is_unflagged && verdict.cause != Cause::Guessed,
    ) {
        // Clients hold it to the schema, as they do any success.
        let as_success = output::judge(tool.output_schema(), result);
        if as_success.status == Status::Fail && verdict.status != Status::Fail {
            verdict = as_success;
        }
        remarks.extend(unflagged_warning(asked).filter(|_| verdict.status != Status::Fail));
    }
    if verdict.status > Status::Pass {
        verdict = verdict.detail(format!("arguments: {}", brief(arguments)));
    }
    let mut account =
        match verdict.status == Status::Pass && wire::break_protocol(&attempt.anomalies) {
            true => ToolReport::new(
                &tool.name,
                ToolState::Failed,
                "a message during the call broke the protocol",
            ),
            false => upstream::with_operations(ToolReport::called(&tool.name, &verdict), exchanges),
        };
    if verdict.cause == Cause::Guessed && guessed::is_exercised(attempt) {
        (account.state, account.reason) = (
            ToolState::Exercised,
            "it ran to its end on guessed replies".into(),
        );
    }
    Judged {
        verdict,
        remarks,
        account,
    }
}

/// Whether a sound server may well turn the call down.
fn may_refuse(tool: &Tool, source: Source, arguments: &Value) -> bool {
    let mut takes = entries(&tool.input_schema()["properties"]).chain(entries(arguments));
    source == Source::Generated && (takes.next().is_some() || tool.output_schema().is_null())
}

pub(super) fn unflagged_warning(asked: Asked) -> Option<Finding> {
    let text = asked.attempt.error.as_ref().filter(|_| {
        asked.attempt.is_unflagged && !asked.met_live_outage() && !asked.attempt.rests_on_guess()
    })?;
    let message =
        "the result reports a failure, but isError is not set, so hosts take it for a success";
    Some(IS_ERROR.warn(message).detail(excerpt(text, 300)))
}

/// Whether it gave a real success, on which further calls can build. Its schema is not consulted.
pub fn has_worked(setting: &Setting, attempt: &Attempt) -> bool {
    attempt.result().is_some()
        && !wire::break_protocol(&attempt.anomalies)
        && Asked::new(setting, attempt, &CALL).success(None).is_ok()
}

/// Why it gave no real success, if it did not. Its schema is not consulted.
pub fn trouble(setting: &Setting, attempt: &Attempt) -> Option<Finding> {
    Asked::new(setting, attempt, &CALL).success(None).err()
}

/// Whether only our generated arguments explain its error, which may say what to send instead.
pub fn was_turned_down(setting: &Setting, call: &Call) -> bool {
    let attempt = &call.attempt;
    attempt.error.is_some()
        && may_refuse(&call.tool, call.step.source, &call.step.arguments)
        && !wire::break_protocol(&attempt.anomalies)
        && Asked::new(setting, attempt, &CALL)
            .known_cause()
            .is_none_or(|finding| finding.cause == Cause::Guessed && names_an_argument(attempt))
}

/// Whether an error after a guessed reply is rather about an argument.
fn names_an_argument(attempt: &Attempt) -> bool {
    let error = attempt.error.as_deref().unwrap_or_default();
    let mut words = error.split(|next: char| !next.is_alphanumeric() && next != '_');
    let schema = attempt.request.input_schema().unwrap_or(&Value::Null);
    // A validator's list of faults is longer, and names many a member that is an argument too.
    error.len() < 200 && words.any(|word| schema["properties"].get(word).is_some())
}

/// Whether it met a programming error that only an earlier call's outage might excuse, or any
/// trouble that only an earlier guess might.
pub fn needs_fresh_process(setting: &Setting, attempt: &Attempt) -> bool {
    let asked = Asked::new(setting, attempt, &CALL);
    if attempt.follows_guess && !attempt.rests_on_guess() && attempt.result().is_none() {
        let refused = String::new;
        return asked
            .success(Some(&refused))
            .is_err_and(|finding| finding.cause == Cause::Guessed);
    }
    attempt.error.is_some()
        && attempt.hindered == Hindered::InEarlierCall
        && !asked.was_hindered()
        && asked
            .known_cause()
            .is_some_and(|finding| (finding.status, finding.cause) == (Status::Warn, Cause::Slip))
}

/// A snapshot must not repeat a call that needs this process's files or ids, so those are marked.
pub(super) fn observed(call: &Call) -> observation::Call {
    let mut arguments = match call.step.source {
        Source::Generated => call.attempt.request.arguments().clone(),
        _ => call.step.arguments.clone(),
    };
    for link in &call.step.links {
        if let Some(value) = arguments.pointer_mut(&link.argument) {
            *value = crate::snapshot::SCRATCH.into();
        }
    }
    observation::Call {
        tool: call.tool.name.clone(),
        arguments,
        result: call.attempt.result().cloned().unwrap_or_default(),
    }
}
