//! Harmless calls, made again: twice, in UTF-8, and several at once.

use crate::checks::judge::call_error::Asked;
use crate::checks::tool::output::text;
use crate::checks::trace::probes::RAW_UTF8;
use crate::checks::trace::variation::{Made, Trial};
use crate::checks::trace::{Attempt, Setting};
use crate::mcp::client::brief;
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::server::{OVERLAP, REPEAT, UNICODE};
use crate::outcome::{Finding, Status};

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

pub fn overlapped(setting: &Setting, trial: &Trial) -> Option<Finding> {
    let how = format!("as one of {} calls at once", trial.controls.len().max(2));
    let answer_of = |made: &Made| made.attempt.reply.as_ref().map(text).unwrap_or_default();
    let alone = Vec::from_iter(
        trial
            .controls
            .iter()
            .map(|made| (answer_of(made), &made.attempt)),
    );
    let verdicts = trial
        .calls
        .iter()
        .zip(alone.iter().cycle())
        .map(|(made, (own, _))| {
            let (answer, attempt) = (answer_of(made), &made.attempt);
            let owner = alone
                .iter()
                .find(|(other, _)| *other == answer && answer != *own);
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
    verdicts.min_by_key(|finding| std::cmp::Reverse(finding.status))
}
