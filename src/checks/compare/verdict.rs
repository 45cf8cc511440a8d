//! A comparison into findings that a reviewer can read at a glance.

use std::collections::HashMap;

use super::answers::{Comparison, Found};
use super::values::Weight;
use crate::outcome::catalogue::drift::{BROKE, CHANGED};
use crate::outcome::{Cause, Finding, Status, ToolReport, ToolState};
use crate::text::{count, excerpt};

const DIFFERENCES_SHOWN: usize = 4;
/// For more subjects than this, the trailer names their target.
const NAMES_IN_A_TRAILER: usize = 4;

pub struct Review<'a> {
    pub target: &'a str,
    /// As in `main (1a2b3c4)`.
    pub base: &'a str,
    /// The tools and targets whose changes are meant.
    pub accepted: &'a [String],
    /// Whether no tracked file differs from the base.
    pub is_same_code: bool,
    /// As the ordinary test left them.
    pub tools: &'a [ToolReport],
}

impl Comparison {
    pub fn has_changes(&self) -> bool {
        self.found
            .iter()
            .any(|found| found.difference.weight != Weight::Added)
    }
}

impl Review<'_> {
    pub fn findings(&self, comparison: &Comparison) -> Vec<Finding> {
        let (mut subjects, mut positions) = (Vec::<Vec<&Found>>::new(), HashMap::new());
        for found in &comparison.found {
            let at = *positions.entry(&found.subject).or_insert(subjects.len());
            subjects.resize_with(subjects.len().max(at + 1), Vec::new);
            // Several calls of a tool mostly differ at the same paths.
            let same = subjects[at]
                .iter_mut()
                .find(|known| known.difference.path == found.difference.path);
            match same {
                Some(known) if found.difference.weight < known.difference.weight => *known = found,
                Some(_) => {}
                None => subjects[at].push(found),
            }
        }
        subjects
            .iter_mut()
            .for_each(|found| found.sort_by_key(|found| found.difference.weight));
        let (added, changed): (Vec<_>, Vec<_>) = subjects
            .into_iter()
            .partition(|found| found[0].difference.weight == Weight::Added);
        let mut findings = Vec::from_iter(changed.iter().map(|found| told(found)));
        // A server that does not start has failed whatever is accepted.
        if comparison
            .found
            .iter()
            .all(|found| found.difference.weight != Weight::Broke || !found.subject.is_empty())
        {
            self.accept(&mut findings);
        }
        findings.extend(comparison.outages.iter().map(|(subject, why)| {
            CHANGED
                .skip("not compared, because of an outage")
                .because(Cause::Outage)
                .about(subject)
                .detail(why)
        }));
        let uncalled = self.tools.iter().filter(|tool| {
            tool.state == ToolState::Verified && comparison.uncalled.contains(&tool.name)
        });
        findings.extend(uncalled.map(|tool| {
            CHANGED.skip("its results were not compared, since it was not called on the base; a tool that writes is called there only in the sandbox, with no `ports` and no live upstream").about(&tool.name)
        }));
        findings.push(self.summary(comparison, changed.len(), &added.concat()));
        findings
    }

    /// Passes the findings that are accepted, and shows the others how to be.
    fn accept(&self, findings: &mut [Finding]) {
        let is_accepted = |finding: &Finding| {
            self.accepted
                .iter()
                .any(|name| name == self.target || *name == finding.subject)
        };
        let mut sharing = HashMap::<_, Vec<_>>::new();
        for finding in findings.iter().filter(|finding| !is_accepted(finding)) {
            sharing
                .entry(finding.message.clone())
                .or_default()
                .push(finding.subject.clone());
        }
        for finding in findings {
            if is_accepted(finding) {
                finding.status = Status::Pass;
                finding.message.insert_str(0, "accepted: ");
                continue;
            }
            let names = &sharing[&finding.message];
            let is_short = names.len() <= NAMES_IN_A_TRAILER
                && names
                    .iter()
                    .all(|name| !name.is_empty() && !name.contains(','));
            let names = if is_short {
                names.join(", ")
            } else {
                self.target.to_owned()
            };
            *finding = finding.clone().detail(format!(
                "If this is meant, commit with the trailer  Smoke-Accept: {names}"
            ));
        }
    }

    fn summary(&self, comparison: &Comparison, changed: usize, added: &[&Found]) -> Finding {
        let verdict = match (changed, added.len()) {
            (0, 0) => "no difference".into(),
            (0, added) => format!("no change but {}", count(added, "addition")),
            (changed, 0) => count(changed, "change"),
            (changed, added) => format!(
                "{} and {}",
                count(changed, "change"),
                count(added, "addition")
            ),
        };
        let mut message = format!(
            "compared the lists and {} with {}: {verdict}",
            count(comparison.results, "result"),
            self.base
        );
        match (self.is_same_code, changed) {
            (false, _) => {}
            (true, 0) => {
                message += ", but the working tree is that very commit; for the last commit's changes, use --base HEAD~"
            }
            (true, _) => {
                message += ", although no tracked file differs; give both sides the untracked files through `seed`"
            }
        }
        let mut hidden = Vec::from_iter(comparison.hidden.iter().filter(|(_, bytes)| **bytes > 0));
        hidden.sort_by_key(|(name, bytes)| (std::cmp::Reverse(**bytes), *name));
        if !hidden.is_empty() {
            let share = (hidden.iter().map(|(_, bytes)| **bytes).sum::<usize>() * 100)
                .div_ceil(comparison.size.max(1));
            let names =
                Vec::from_iter(hidden.iter().take(3).map(|(name, _)| name.as_str())).join(", ");
            message += &format!(
                "; {share}% of the results varies from run to run and was not compared, most of it in {names}"
            );
        }
        let lines = added.iter().map(
            |Found {
                 subject,
                 difference,
                 ..
             }| format!("{subject}: {} {}", difference.path, difference.what),
        );
        CHANGED
            .pass(message)
            .detail(Vec::from_iter(lines).join("\n"))
    }
}

/// The gravest difference of one subject as the message, and the first few as the evidence.
fn told(found: &[&Found]) -> Finding {
    let Found {
        subject,
        difference,
        ..
    } = found[0];
    let message = excerpt(&format!("{} {}", difference.path, difference.what), 240);
    let finding = if difference.weight == Weight::Broke {
        BROKE.fail(message)
    } else {
        CHANGED.warn(message)
    };
    let (mut lines, mut last_asked) = (Vec::new(), "");
    for (
        position,
        Found {
            asked, difference, ..
        },
    ) in found.iter().take(DIFFERENCES_SHOWN).enumerate()
    {
        if std::mem::replace(&mut last_asked, asked) != asked && !asked.is_empty() {
            lines.push(asked.trim_end().to_owned());
        }
        lines.extend((position > 0).then(|| format!("{} {}", difference.path, difference.what)));
        lines.extend(difference.shown.iter().map(|line| format!("  {line}")));
    }
    if found.len() > DIFFERENCES_SHOWN {
        lines.push(format!(
            "and {}",
            count(found.len() - DIFFERENCES_SHOWN, "more difference")
        ));
    }
    finding.about(subject).detail(lines.join("\n"))
}
