//! The verdict on a variation, beside the plain call. A refusal on purpose is no finding.
//!
//! A trial is judged once without its controls, and they are made only if it shows a fault. So each
//! rule here finds the fault unless a control speaks against it.

mod again;
mod argument;
mod blame;
mod evidence;
mod promise;
mod records;
mod reply;
mod request;
#[cfg(test)]
mod tests;
mod wording;

use super::{garbled, leak};
use crate::checks::trace::Setting;
use crate::checks::trace::variation::{Edit, Trial};
use crate::outcome::catalogue::vary::ARGUMENT;
use crate::outcome::{Cause, Coverage, Finding, ToolReport, Varied};
use crate::text::count;
use crate::upstream::Fault;

pub(super) fn judge(setting: &Setting, trial: &Trial) -> Option<Finding> {
    let attempt = &trial.calls.first()?.attempt;
    let usual = trial.plain.attempt.result().unwrap_or_default();
    match trial.edit {
        Edit::Repeat => Some(again::repeated(setting, attempt)),
        Edit::Unicode => again::unicode(setting, attempt),
        Edit::Overlap => again::overlapped(setting, trial),
        Edit::Reply(fault) if !matches!(fault, Fault::Lean(_)) => {
            reply::upstream_fault(setting, fault, usual, attempt)
        }
        _ => {
            let finding = fault(setting, trial)?;
            // Even the fresh process had got a guess, and may have kept it.
            let is_of_an_error = finding.id == ARGUMENT.id || finding.cause != Cause::Other;
            (!(attempt.follows_guess && is_of_an_error)).then(|| evidence::added(finding, trial))
        }
    }
}

/// What a variation in the sandbox shows. Findings with the same id and `fault` have one cause.
pub fn fault(setting: &Setting, trial: &Trial) -> Option<Finding> {
    let first = trial.calls.first()?;
    let finding = match &trial.edit {
        Edit::Argument(change) => {
            argument::judge(setting, trial, change).or_else(|| promise::judge(trial, first))
        }
        Edit::Reply(Fault::Lean(lean)) => reply::lean(setting, *lean, &first.attempt),
        Edit::Writes { .. } => records::lost_writes(trial),
        Edit::Update { .. } => records::erased_fields(trial),
        _ => promise::judge(trial, first),
    };
    let flaw_in = |attempt| leak::judge(setting, attempt).or_else(|| garbled::stringified(attempt));
    let new_flaw = || flaw_in(&first.attempt).filter(|_| flaw_in(&trial.plain.attempt).is_none());
    Some(finding.or_else(new_flaw)?.about(&trial.plain.tool.name))
}

pub(super) fn tallied(tallies: &[(String, Varied)], coverage: &mut Coverage) -> Option<Finding> {
    for (name, varied) in tallies {
        coverage.note(ToolReport {
            name: name.clone(),
            varied: Some(varied.clone()),
            ..ToolReport::default()
        });
    }
    let all = tallies.iter().map(|(_, varied)| varied);
    let (tried, reached) = (
        all.clone().map(|varied| varied.variations_tried).sum(),
        Varied::total(all),
    );
    (tried > 0 && !reached.is_empty()).then(|| {
        ARGUMENT.pass(format!(
            "tried {}, with {reached}",
            count(tried, "variation")
        ))
    })
}
