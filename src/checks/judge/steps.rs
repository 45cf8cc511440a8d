//! The verdict on a test of `smoke.toml`.

use serde_json::{Value, json};

use super::assertions::{self, Saved, mismatch, quoted, spellings, unsaved};
use super::call;
use super::call_error::Asked;
use crate::checks::diagnose::unflagged;
use crate::checks::tool::policy::Source;
use crate::checks::trace::traffic::{is_live, was_refused};
use crate::checks::trace::{Answer, Attempt, Setting, TestRun, Try};
use crate::checks::upstream;
use crate::config::Step;
use crate::config::template::as_text;
use crate::json::shortened;
use crate::mcp::client::Failure;
use crate::mcp::code;
use crate::outcome::catalogue::tool::{CALL, STEP};
use crate::outcome::{Cause, Coverage, Finding, Status, ToolReport, ToolState};
use crate::pattern::compiled;
use crate::text::{count, excerpt};
use crate::upstream::Mode;

/// How one try of a step ended.
pub struct Tried {
    /// What the step saves, or why it does not hold.
    pub outcome: Result<Vec<(String, Value)>, Finding>,
    /// Whether a later try may hold without hiding a fault of the server's.
    pub may_go_better: bool,
    remarks: Vec<Finding>,
    account: Option<ToolReport>,
}

pub(super) fn judge(setting: &Setting, test: &TestRun, coverage: &mut Coverage) -> Vec<Finding> {
    let (mut saved, mut findings, mut endings) = (Saved::default(), Vec::new(), Vec::new());
    for (number, step, tries) in &test.steps {
        let mut last = None;
        for tried in tries {
            let mut judged = judge_try(setting, step, &mut saved, tried);
            findings.append(&mut judged.remarks);
            last = Some((tried, judged));
        }
        let Some((tried, judged)) = last else {
            continue;
        };
        // After its test has ended, a step only cleans up, and may well find nothing to clean.
        let counts = endings.is_empty() || judged.outcome.as_ref().err().is_none_or(is_breakdown);
        judged
            .account
            .into_iter()
            .filter(|_| counts)
            .for_each(|account| coverage.note(account));
        match judged.outcome {
            Ok(values) => saved.0.extend(values),
            Err(finding) if counts => endings.push(located(finding, *number, step, tried)),
            Err(_) => {}
        }
    }
    if endings.is_empty() && test.is_whole {
        endings.push(STEP.pass(format!("{} held", count(test.steps.len(), "step"))));
    }
    findings.extend(endings.into_iter().map(|ending| Finding {
        test: test.name.clone(),
        ..ending.about(&test.name)
    }));
    findings
}

/// Whether the server is at fault whatever the test expects.
fn is_breakdown(finding: &Finding) -> bool {
    let is_about_the_answer =
        [STEP.id, CALL.id].contains(&&*finding.id) && finding.cause == Cause::Other;
    finding.status > Status::Skip && !is_about_the_answer
}

pub fn judge_try(setting: &Setting, step: &Step, saved: &mut Saved, tried: &Try) -> Tried {
    let finding = match tried {
        Try::Sent(attempt) => {
            saved.0.insert("tmp".into(), attempt.tmp.as_str().into());
            return judge_sent(setting, step, saved, attempt);
        }
        Try::Barred(why) => STEP.skip(format!("not run: {why}")),
        Try::Unsaved(name) => unsaved(name),
        Try::Unlisted { hint } => STEP.fail(format!("the server does not list this tool{hint}")),
        Try::UnusableSchemas => STEP.skip("not run, since the tool's schemas cannot be used"),
        Try::BreaksSchema { arguments, violation } => STEP
            .fail(format!(
                "the tool's inputSchema refuses these arguments at {violation}; if they used to work, the server has narrowed its schema and broken its callers"
            ))
            .detail(format!(
                "arguments: {}\nif they are wrong, mend the test; to test that they are refused, add `error = true`",
                shortened(arguments, 600)
            )),
    };
    Tried {
        outcome: Err(finding),
        may_go_better: false,
        remarks: Vec::new(),
        account: None,
    }
}

fn judge_sent(setting: &Setting, step: &Step, saved: &Saved, attempt: &Attempt) -> Tried {
    let (request, asked) = (&attempt.request, Asked::new(setting, attempt, &STEP));
    let (mut verdict, mut remarks, mut account) = match &request.tool {
        Some(tool) => {
            let judged = call::of_attempt(
                setting,
                tool,
                Source::Configured,
                request.arguments(),
                attempt,
            );
            (judged.verdict, judged.remarks, Some(judged.account))
        }
        None => {
            let verdict = asked.success(None).err().unwrap_or_else(|| STEP.pass(""));
            (
                verdict,
                upstream::against_description(&attempt.exchanges, None),
                None,
            )
        }
    };
    let answer = match (&attempt.reply, &attempt.error) {
        (Ok(result), _) => Answer::of(result),
        (Err(_), text) => Answer::of_error(text.as_deref().unwrap_or_default()),
    };
    if let Some(expected) = &step.error {
        if attempt.error.is_some() {
            verdict = saved.phrase(expected).map_or_else(
                |finding| finding,
                |expected| judge_expected_error(&expected, asked),
            );
            remarks.extend(call::unflagged_warning(asked));
            account = account.map(|account| ToolReport {
                state: ToolState::Unverified,
                reason: "tests expect only errors of it".into(),
                ..account
            });
        } else if verdict.status == Status::Pass {
            verdict = mismatch(
                "it succeeded, but the test expects an error",
                "an error",
                &quoted(&answer.text),
            );
        }
    }
    // What the config silences does not end the test.
    if verdict.status > Status::Pass
        && attempt.result().is_some()
        && verdict.id != STEP.id
        && verdict.cause != Cause::Guessed
        && setting.ignores(&verdict.id)
    {
        remarks.push(std::mem::replace(&mut verdict, STEP.pass("")));
    }
    let outcome = match verdict.status {
        Status::Pass if attempt.unused_answers > 0 => Err(STEP.fail(format!(
            "the server did not ask for {}",
            count(attempt.unused_answers, "answer")
        ))),
        Status::Pass => assertions::check(step, &answer, saved),
        _ => Err(verdict),
    };
    if let (Err(finding), Some(account)) = (&outcome, &mut account)
        && finding.status == Status::Fail
    {
        (account.state, account.reason) = (ToolState::Failed, finding.message.clone());
    }
    let was_answered = matches!(attempt.reply, Ok(_) | Err(Failure::Error(_)));
    Tried {
        may_go_better: was_answered
            && !attempt.rests_on_guess()
            && outcome
                .as_ref()
                .is_err_and(|finding| !is_breakdown(finding)),
        outcome,
        remarks: remarks
            .into_iter()
            .map(|remark| remark.about(&request.subject))
            .collect(),
        account,
    }
}

/// Whether the step asserts text that reads as an error, which is then the tool's data.
pub fn expects_error_text(step: &Step, tool: &str) -> bool {
    let asserted = step
        .contains
        .iter()
        .cloned()
        .chain(step.json.as_ref().map(as_text));
    let mut results = asserted.map(|text| json!({"content": [{"type": "text", "text": text}]}));
    results.any(|result| {
        unflagged::error(tool, &Value::Null, &result, unflagged::Requests::None).is_some()
    })
}

fn judge_expected_error(expected: &str, asked: Asked) -> Finding {
    let attempt = asked.attempt;
    let text = attempt.error.as_deref().unwrap_or_default();
    let is_as_expected = spellings(text).iter().any(|text| text.contains(expected));
    // A fixture's own 500 is what the test is about, unlike an outage that merely happened.
    let is_staged = !attempt.exchanges.is_empty()
        && attempt.exchanges.iter().all(|exchange| {
            !is_live(exchange.mode) && exchange.mode != Mode::Down && !was_refused(exchange)
        });
    // The step's tool is listed, so a server that does not know it has lost its handler.
    let is_unserved = attempt.error_code() == Some(code::METHOD_NOT_FOUND)
        || attempt.request.tool.is_some()
            && compiled!(r"(?i)unknown tool|method not found|\btool \S* ?not found").is_match(text);
    match asked.known_cause() {
        Some(cause) if cause.status > Status::Skip || cause.cause == Cause::Guessed => cause,
        Some(cause) if !is_staged && (expected.is_empty() || !is_as_expected) => cause,
        _ if is_unserved && expected.is_empty() => mismatch(
            "the server does not serve this request at all, which is not the error that a test expects",
            "a refusal",
            &quoted(text),
        ),
        _ if is_as_expected => STEP.pass(""),
        _ => {
            let wanted = quoted(expected);
            mismatch(
                &format!("the error does not contain {wanted}"),
                &format!("an error with {wanted}"),
                &quoted(text),
            )
        }
    }
}

/// A skip keeps its id, by which `--strict` knows an outage.
fn located(finding: Finding, number: usize, step: &Step, tried: &Try) -> Finding {
    let sent = match tried {
        Try::Sent(attempt) => format!(
            "{} {}",
            attempt.request.method,
            shortened(&attempt.request.params, 600)
        ),
        _ => String::new(),
    };
    let id = if finding.status == Status::Fail {
        STEP.id.to_owned()
    } else {
        finding.id.clone()
    };
    let mut shown = format!("{} | {}", step.place.line, excerpt(&step.source, 300));
    if !sent.is_empty() {
        shown += &format!("\nsent:     {sent}");
    }
    let evidence = finding
        .detail
        .lines()
        .filter(|line| sent.is_empty() || !line.starts_with("arguments: "));
    let detail = Vec::from_iter([shown.as_str()].into_iter().chain(evidence)).join("\n");
    let finding = Finding {
        id,
        detail,
        place: Some(step.place.clone()),
        ..finding
    };
    finding.after(&format!(
        "step {number}, {} {}: ",
        step.action, step.subject
    ))
}
