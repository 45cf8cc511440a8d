//! Findings into the status of a target, and targets into the verdict of a run.

use std::collections::HashSet;

use super::{
    Cause, FORMAT, Finding, Kind, Report, Status, Summary, TargetReport, ToolState, coverage,
};
use crate::outcome::catalogue::{build, server, tool, upstream, wire};
use crate::secrets::Redactor;

/// The exit status of a run that has a report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Passed = 0,
    Failed = 1,
    NothingVerified = 3,
}

pub fn has_failure(findings: &[Finding]) -> bool {
    findings
        .iter()
        .any(|finding| finding.status == Status::Fail)
}

impl TargetReport {
    /// Silences the checks in `ignore`, drops repeats and sets the status.
    pub fn conclude(&mut self, ignore: &[String]) {
        // An outage that is silenced still explains.
        let met_outage = self
            .checks
            .iter()
            .any(|finding| finding.cause == Cause::Outage);
        let mut seen = HashSet::new();
        for finding in std::mem::take(&mut self.checks) {
            if finding.status != Status::Pass && ignore.contains(&finding.id) {
                if !self.ignored.contains(&finding.id) {
                    self.ignored.push(finding.id);
                }
            } else if seen.insert(finding.key()) {
                self.checks.push(finding);
            }
        }
        coverage::settle(&mut self.tools, &self.checks);
        let with = |state| self.tools.iter().filter(|tool| tool.state == state).count();
        (self.tools_verified, self.tools_exercised) =
            (with(ToolState::Verified), with(ToolState::Exercised));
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
                None if self.ignored.is_empty() => "it served no tool, resource or prompt".into(),
                None => "`ignore` hides the cause".into(),
            };
            self.checks
                .push(build::VERIFIED.skip(format!("nothing was verified: {why}")));
        }
        self.status = self.worst_check();
        self.nothing_verified = self.must_verify
            && self.status != Status::Fail
            && !self.has_verified_something()
            && self.tools_exercised == 0
            && !self.is_all_excepted()
            && !met_outage;
    }

    /// Resources and prompts count only for a server that has no tool to call.
    fn has_verified_something(&self) -> bool {
        let has_passed = |id: &str| {
            (self.checks.iter()).any(|finding| finding.id == id && finding.status == Status::Pass)
        };
        let content = [
            server::RESOURCE.id,
            server::TEMPLATE.id,
            server::PROMPT.id,
            tool::STEP.id,
        ];
        self.tools_verified > 0
            || self.tools.len() == self.tools_excepted && content.into_iter().any(has_passed)
    }

    fn is_all_excepted(&self) -> bool {
        self.tools_excepted > 0 && self.tools_excepted == self.tools.len()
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
        let exercised = targets.iter().map(|target| target.tools_exercised);
        Self {
            format: FORMAT,
            summary: Summary {
                pass: with(Status::Pass),
                warn: with(Status::Warn),
                skip: with(Status::Skip),
                fail: with(Status::Fail),
                tools_verified: verified.fold(0, usize::saturating_add),
                tools_exercised: exercised.fold(0, usize::saturating_add),
                tools_listed: targets.iter().map(|target| target.tools.len()).sum(),
            },
            targets,
            shard: None,
            incomplete: false,
        }
    }

    pub fn exit(&self, strict: bool) -> Exit {
        let has_failed = |target: &TargetReport| {
            target.status == Status::Fail || strict && target.fails_strictly()
        };
        if self.incomplete || self.targets.iter().any(has_failed) {
            Exit::Failed
        } else if self.targets.iter().any(|target| target.nothing_verified) {
            Exit::NothingVerified
        } else {
            Exit::Passed
        }
    }
}

impl TargetReport {
    /// What to do about a server on which nothing was verified.
    pub fn way_to_verify(&self) -> Option<&'static str> {
        let has = |id: &str| {
            (self.checks.iter()).any(|finding| finding.id == id && finding.status > Status::Pass)
        };
        let was_called = |tool: &super::ToolReport| tool.state != ToolState::NotCalled;
        self.nothing_verified.then(|| match () {
            _ if has(wire::AUTH.id) => "give it credentials, in a header or by OAuth",
            _ if has(upstream::UNDECLARED.id) || has(upstream::GUESSED.id) => {
                "declare its API as an `upstream`, with fixtures or a description"
            }
            _ if !self.ignored.is_empty() => "mend what `ignore` hides",
            _ if self.tools.is_empty() || has(build::SANDBOX.id) => "mend the cause of its skips",
            _ if self.tools.iter().any(was_called) => {
                "give a tool arguments that work, in `args` or a test"
            }
            _ => "run it in the sandbox, or give a tool arguments in `args`",
        })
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
    fn one_fault_is_one_finding() {
        let again = ID.fail("x").detail("seen again");
        let checks = vec![ID.fail("x"), ID.fail("x").about("t"), again];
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
    fn a_server_with_nothing_verified_exits_3_unless_something_excuses_it() {
        use crate::outcome::ToolReport;
        use ToolState::{Exercised, NotCalled, Unverified, Verified};
        let refused = || upstream::UNDECLARED.skip("").because(Cause::Refused);
        let down = refused().because(Cause::Outage);
        let read = || server::RESOURCE.pass("");
        for (states, excepted, finding, expected) in [
            (&[Unverified, NotCalled][..], 0, refused(), 3),
            (&[Unverified], 0, ID.warn(""), 3),
            (&[Unverified, NotCalled], 1, read(), 3),
            (&[Unverified], 0, tool::STEP.skip(""), 3),
            (&[Unverified], 0, tool::STEP.pass(""), 3),
            (&[], 0, server::RESOURCE.skip(""), 3),
            (&[], 0, ID.pass(""), 3),
            (&[Unverified], 0, ID.fail(""), 1),
            (&[Unverified, Verified], 0, refused(), 0),
            (&[Unverified, Exercised], 0, upstream::GUESSED.skip(""), 0),
            (&[Unverified], 0, upstream::GUESSED.skip(""), 3),
            (&[Unverified], 0, down, 0),
            (&[], 0, upstream::OUTAGE.skip("").because(Cause::Outage), 0),
            (&[NotCalled], 1, ID.pass(""), 0),
            (&[], 0, read(), 0),
        ] {
            let tools = states.iter().map(|state| ToolReport::new("t", *state, ""));
            let mut target = TargetReport {
                must_verify: true,
                tools: tools.collect(),
                tools_excepted: excepted,
                checks: vec![finding],
                ..TargetReport::default()
            };
            target.conclude(&[build::VERIFIED.id.into(), upstream::OUTAGE.id.into()]);
            let report = Report::new(vec![target]);
            assert_eq!(report.exit(false) as u8, expected, "{report:?}");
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
                (
                    report.exit(false) == Exit::Failed,
                    report.exit(true) == Exit::Failed
                ),
                (lenient, strict),
                "{report:?}"
            );
        }
    }
}
