//! Holds a trace against the rules of hosts.

use std::collections::BTreeMap;

use super::lifecycle;
use crate::checks::hosts::{self, Answer, Offer};
use crate::checks::trace::{Attempt, Entry, HostTrial, Trace, Try};
use crate::outcome::{Finding, Status};

pub type Verdicts = BTreeMap<String, Status>;

/// Returns the findings, and worsens the verdicts of earlier traces where it must.
pub fn judge(trace: &Trace, trial: &HostTrial, verdicts: &mut Verdicts) -> Vec<Finding> {
    let (setting, mut findings) = (&*trace.setting, Vec::new());
    let mut offer = Offer {
        is_on_stdio: setting.is_on_stdio,
        strict: trial.strict.clone(),
        ..Offer::default()
    };
    match &trial.start {
        Some(Ok(took)) => offer.start = *took,
        Some(Err(start)) => match lifecycle::failed_start(setting, start) {
            finding if finding.status == Status::Fail && trial.is_other_revision => {
                offer.refusal = Some(finding.message)
            }
            finding => findings.push(finding),
        },
        None => {}
    }
    let Some(tools) = trace.tools() else {
        return findings;
    };
    offer.tools = tools.iter().map(|tool| &tool.definition).collect();
    for entry in &trace.entries {
        match entry {
            Entry::Opened { opening, .. } => offer.opening = opening.clone(),
            Entry::Tools { pages, .. } => offer.pages = *pages,
            Entry::Called(call) => offer.answers.extend(answer(&call.attempt)),
            Entry::Tested(test) => {
                let last_tries = test.steps.iter().filter_map(|(.., tries)| tries.last());
                offer
                    .answers
                    .extend(last_tries.filter_map(|tried| match tried {
                        Try::Sent(attempt) => answer(attempt),
                        _ => None,
                    }));
            }
            Entry::Notified(notifications) => {
                offer.reports_progress |= notifications
                    .iter()
                    .any(|notice| notice["method"] == "notifications/progress");
            }
            _ => {}
        }
    }
    let (found, statuses) = hosts::judge(&offer, &setting.hosts);
    // No host is known to take a schema that is itself at fault.
    let is_unsound = tools.iter().any(|tool| !tool.schema_errors.is_empty());
    let best = if is_unsound {
        Status::Skip
    } else {
        Status::Pass
    };
    for (host, status) in statuses {
        let verdict = verdicts.entry(host).or_default();
        *verdict = status.max(best).max(*verdict);
    }
    findings.extend(found);
    findings
}

fn answer(attempt: &Attempt) -> Option<Answer<'_>> {
    Some(Answer {
        tool: &attempt.request.tool.as_ref()?.name,
        result: attempt.reply.as_ref().ok()?,
        took: attempt.took,
    })
}
