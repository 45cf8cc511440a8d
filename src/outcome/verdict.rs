//! Findings into the status of a target, and targets into the verdict of a run.

use std::collections::HashSet;

use super::{FORMAT, Finding, Kind, Report, Status, Summary, TargetReport, ToolState, coverage};
use crate::outcome::catalogue::{build, server, tool, upstream};
use crate::secrets::Redactor;

pub fn has_failure(findings: &[Finding]) -> bool {
    findings
        .iter()
        .any(|finding| finding.status == Status::Fail)
}

impl TargetReport {
    /// Silences the checks in `ignore`, drops repeats and sets the status.
    pub fn conclude(&mut self, ignore: &[String]) {
        let mut seen = HashSet::new();
        for finding in std::mem::take(&mut self.checks) {
            if finding.status != Status::Pass && ignore.contains(&finding.id) {
                if !self.ignored.contains(&finding.id) {
                    self.ignored.push(finding.id);
                }
            } else if seen.insert(finding.clone()) {
                self.checks.push(finding);
            }
        }
        coverage::settle(&mut self.tools, &self.checks);
        let verified = self
            .tools
            .iter()
            .filter(|it| it.state == ToolState::Verified);
        self.tools_verified = verified.count();
        // A build that succeeded says nothing of whether the program works.
        let only_built = |it: &Finding| {
            it.status == Status::Pass
                && matches!(it.id.split('.').next(), Some("build" | "package"))
        };
        if self.checks.iter().all(only_built) {
            self.checks
                .push(build::VERIFIED.skip(if self.ignored.is_empty() {
                    "nothing was verified: no check applied to this target"
                } else {
                    "nothing was verified: every check that ran is silenced by `ignore`"
                }));
        }
        if self.must_verify && self.worst_check() == Status::Pass && !self.has_verified_something()
        {
            let why = match self.tools.first() {
                Some(tool) => format!("{} is {}: {}", tool.name, tool.state.as_str(), tool.reason),
                None if self.ignored.is_empty() => {
                    "it lists no tools; --deep reads resources and prompts".into()
                }
                None => "`ignore` hides the cause".into(),
            };
            self.checks
                .push(build::VERIFIED.skip(format!("nothing was verified: {why}")));
        }
        self.status = self.worst_check();
    }

    fn has_verified_something(&self) -> bool {
        let shows_work = [server::RESOURCE.id, server::PROMPT.id, tool::STEP.id];
        self.tools_verified > 0 || self.checks.iter().any(|it| shows_work.contains(&&*it.id))
    }

    pub fn mask(&mut self, redactor: &Redactor) {
        // A name from the config identifies a run across shards; any other is a command or a URL.
        if self.place.is_none() && matches!(self.kind, Kind::Server | Kind::Client) {
            self.name = redactor.text(&self.name);
        }
        let findings = self.checks.iter_mut();
        findings
            .flat_map(|it| {
                [
                    &mut it.subject,
                    &mut it.message,
                    &mut it.detail,
                    &mut it.test,
                    &mut it.rerun,
                ]
            })
            .chain(self.tools.iter_mut().flat_map(|it| {
                [&mut it.name, &mut it.reason]
                    .into_iter()
                    .chain(&mut it.operations)
            }))
            .chain(&mut self.transcript)
            .chain(&mut self.protocol)
            .chain(&mut self.sdk)
            .chain([&mut self.rerun])
            .for_each(|text| *text = redactor.text(text));
    }

    pub fn worst_check(&self) -> Status {
        let statuses = self.checks.iter().map(|finding| finding.status);
        statuses.max().unwrap_or_default()
    }

    /// Whether `--strict` rejects it: it did not pass, and not merely for an outage.
    pub fn fails_strictly(&self) -> bool {
        self.checks.iter().any(Finding::fails_strictly)
    }
}

impl Finding {
    pub fn fails_strictly(&self) -> bool {
        match self.status {
            Status::Pass => false,
            Status::Skip | Status::Warn => self.id != upstream::OUTAGE.id,
            Status::Fail => true,
        }
    }
}

impl Report {
    pub fn new(targets: Vec<TargetReport>) -> Self {
        let with = |status| targets.iter().filter(|it| it.status == status).count();
        let verified = targets.iter().map(|target| target.tools_verified);
        Self {
            format: FORMAT,
            summary: Summary {
                pass: with(Status::Pass),
                warn: with(Status::Warn),
                skip: with(Status::Skip),
                fail: with(Status::Fail),
                tools_verified: verified.fold(0, usize::saturating_add),
                tools_listed: targets.iter().map(|target| target.tools.len()).sum(),
            },
            targets,
            shard: None,
        }
    }

    pub fn failed(&self, strict: bool) -> bool {
        let mut targets = self.targets.iter();
        targets.any(|target| target.status == Status::Fail || strict && target.fails_strictly())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::catalogue::wire::{FRAMING, ID};
    use crate::outcome::sample::target;

    fn ignoring(id: &str, checks: Vec<Finding>) -> TargetReport {
        let mut target = TargetReport {
            checks,
            ..TargetReport::default()
        };
        target.conclude(&[id.to_owned()]);
        target
    }

    #[test]
    fn masks_all_that_a_target_quotes() {
        let mut target = target(
            "hunter2",
            vec![ID.fail("hunter2").about("hunter2").detail("hunter2")],
        );
        target.transcript = vec!["hunter2".into()];
        target.protocol = Some("hunter2".into());
        target.mask(&Redactor::new(vec!["hunter2".into()]));
        assert!(!format!("{target:?}").contains("hunter2"), "{target:?}");
    }

    #[test]
    fn the_worst_check_decides() {
        let mut checks = vec![];
        for status in [Status::Pass, Status::Skip, Status::Warn, Status::Fail] {
            checks.insert(0, ID.finding(status, "x"));
            assert_eq!(target("a", checks.clone()).status, status);
        }
    }

    #[test]
    fn only_exact_repeats_are_dropped() {
        let checks = vec![ID.fail("x"), ID.fail("x").about("t"), ID.fail("x")];
        assert_eq!(target("a", checks.clone()).checks, checks[..2]);
    }

    #[test]
    fn ignoring_silences_what_fired_and_says_so() {
        let silenced = ignoring(ID.id, vec![ID.fail("x"), ID.warn("y"), FRAMING.pass("z")]);
        assert_eq!(
            (silenced.status, silenced.ignored),
            (Status::Pass, vec![ID.id.to_owned()])
        );
        let quiet = ignoring(ID.id, vec![ID.pass("x")]);
        assert_eq!((quiet.checks.len(), quiet.ignored.len()), (1, 0));
    }

    #[test]
    fn nothing_verified_is_a_skip() {
        let built = build::BUILD.pass("built");
        for checks in [vec![], vec![ID.fail("x")], vec![built, ID.fail("x")]] {
            let target = ignoring(ID.id, checks);
            assert_eq!(target.status, Status::Skip);
            assert_eq!(target.checks.last().unwrap().id, build::VERIFIED.id);
        }
    }

    #[test]
    fn strict_lets_only_a_declared_outage_through() {
        let outage = || upstream::OUTAGE.skip("503");
        for (checks, lenient, strict) in [
            (vec![ID.pass("")], false, false),
            (vec![outage()], false, false),
            (vec![outage(), ID.skip("")], false, true),
            (vec![upstream::UNDECLARED.skip("")], false, true),
            (vec![ID.warn("")], false, true),
            (vec![ID.fail("")], true, true),
        ] {
            let report = Report::new(vec![target("a", checks)]);
            assert_eq!(
                (report.failed(false), report.failed(true)),
                (lenient, strict),
                "{report:?}"
            );
        }
    }
}
