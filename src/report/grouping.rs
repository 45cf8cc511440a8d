//! Findings and tools that share a cause, shown once, so that a report of 200 tools stays short.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use crate::outcome::{Finding, Status, TargetReport, ToolReport, ToolState};

/// Groups of one check and status that are shown for a target before the rest are counted.
const SHOWN_OF_A_KIND: usize = 20;
const SKIPS_SHOWN_OF_A_KIND: usize = 5;
const SKIP_DETAIL_LINES: usize = 4;
const NAMES_SHOWN: usize = 6;

/// In the order of each group's first member.
fn grouped<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let at = *positions.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(item);
    }
    groups
}

/// `a, b, c and 7 more`.
fn some_of<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let rest = names.len().saturating_sub(NAMES_SHOWN);
    let shown = Vec::from_iter(names.take(NAMES_SHOWN)).join(", ");
    match rest {
        0 => shown,
        _ => format!("{shown} and {rest} more"),
    }
}

impl Finding {
    /// Whether a short report has it. A comparison with the base is shown even where it passes,
    /// since it lists what was added and accepted.
    pub(super) fn is_news(&self) -> bool {
        self.status != Status::Pass || self.is_of_base()
    }

    pub(super) fn is_of_base(&self) -> bool {
        self.id.starts_with("base.")
    }
}

impl TargetReport {
    pub(super) fn has_news(&self) -> bool {
        self.status != Status::Pass || self.checks.iter().any(Finding::is_news)
    }

    /// The findings that are news, worst first, and how many more like them were left out.
    /// One stands for all that differ only in their subject.
    pub(super) fn problems(&self) -> (Vec<Finding>, usize) {
        let mut problems = Vec::from_iter(self.checks.iter().filter(|it| it.is_news()));
        problems.sort_by_key(|finding| Reverse(finding.status));
        let (mut shown, mut left_out, mut counts) = (Vec::new(), 0, HashMap::new());
        let key = |it: &&Finding| {
            let cause = it.problem().replace(&it.subject, "");
            (
                it.id.clone(),
                it.status,
                cause,
                it.place.clone(),
                it.subject.is_empty(),
            )
        };
        for group in grouped(problems, key) {
            let mut first = group[0].clone();
            let so_far = counts.entry((&group[0].id, first.status)).or_insert(0);
            *so_far += 1;
            let is_skip = first.status == Status::Skip;
            let most = if is_skip {
                SKIPS_SHOWN_OF_A_KIND
            } else {
                SHOWN_OF_A_KIND
            };
            // The user wrote each test, and must accept each change.
            if *so_far > most && first.test.is_empty() && (is_skip || !first.is_of_base()) {
                left_out += group.len();
                continue;
            }
            if let Some((end, _)) = first
                .detail
                .match_indices('\n')
                .nth(SKIP_DETAIL_LINES)
                .filter(|_| is_skip)
            {
                first.detail.replace_range(end.., "\n…");
            }
            let subjects = grouped(group, |it| &it.subject);
            first.subject = some_of(subjects.iter().map(|same| same[0].subject.as_str()));
            shown.push(first);
        }
        (shown, left_out)
    }

    /// The tools that share a state and a reason, the verified ones last.
    pub(super) fn tool_groups(
        &self,
        is_detailed: bool,
        is_shown: impl Fn(&ToolReport) -> bool,
    ) -> Vec<ToolReport> {
        let groups = grouped(self.tools.iter().filter(|it| is_shown(it)), |it| {
            (it.state.as_str(), it.account(is_detailed))
        });
        let mut groups = Vec::from_iter(groups.into_iter().map(|group| ToolReport {
            name: some_of(group.iter().map(|it| it.name.as_str())),
            reason: group[0].account(is_detailed),
            ..group[0].clone()
        }));
        groups.sort_by_key(|it| (it.state == ToolState::Verified, Reverse(it.state)));
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::catalogue::tool::CALL;

    #[test]
    fn skips_past_the_first_few_are_counted_but_for_those_of_a_test() {
        let mut checks =
            Vec::from_iter((0..8).map(|it| CALL.skip(format!("cause {it}")).about("t")));
        checks[7].test = "mine".into();
        let (shown, left_out) = TargetReport {
            checks,
            ..Default::default()
        }
        .problems();
        assert_eq!((shown.len(), left_out), (6, 2));
        assert_eq!(shown[5].test, "mine");
    }
}
