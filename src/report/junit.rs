//! JUnit XML: a suite for each target, and a case for each check and subject.

use std::collections::HashMap;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Overview;
use super::overview::duration;
use crate::outcome::{Finding, Status, TargetReport};

pub fn render(overview: &Overview) -> String {
    let mut report = quick_junit::Report::new("mcp-smoke");
    report.set_time(duration(overview.seconds()));
    report.add_test_suites(
        overview
            .targets
            .iter()
            .map(|target| suite(overview, target)),
    );
    report.to_string().expect("text can be written to memory")
}

fn suite(overview: &Overview, target: &TargetReport) -> TestSuite {
    let mut suite = TestSuite::new(&target.name);
    suite.set_time(duration(target.seconds));
    let properties = [
        ("kind", Some(target.kind.as_str().to_owned())),
        ("lang", target.lang.clone()),
        ("protocol", target.protocol.clone()),
        ("sdk", target.sdk.clone()),
        ("tools_verified", Some(target.tools_verified.to_string())),
        (
            "tools_exercised",
            (target.tools_exercised > 0).then(|| target.tools_exercised.to_string()),
        ),
        (
            "ignored",
            (!target.ignored.is_empty()).then(|| target.ignored.join(" ")),
        ),
    ];
    for (name, value) in properties {
        suite.add_properties(value.as_deref().map(|value| (name, value)));
    }
    if !target.tools.is_empty() {
        suite.add_property(("tools_listed", target.tools.len().to_string().as_str()));
    }
    for tool in &target.tools {
        let account = format!("{}: {}", tool.state.as_str(), tool.account(true));
        suite.add_property((format!("tool {}", tool.name).as_str(), account.as_str()));
    }
    // CI systems keep only one of the cases that share a name, which could hide a failure.
    let mut uses = HashMap::new();
    for finding in target
        .checks
        .iter()
        .chain(&Overview::for_nothing_verified(target))
    {
        let mut name = format!("{} {}", finding.id, finding.subject)
            .trim_end()
            .to_owned();
        let used = uses.entry(name.clone()).or_insert(0);
        *used += 1;
        if *used > 1 {
            name = format!("{name} ({used})");
        }
        suite.add_test_case(case(name, finding, overview.severity(finding), target));
    }
    suite
}

fn case(name: String, finding: &Finding, severity: Status, target: &TargetReport) -> TestCase {
    let rerun = [&finding.rerun, &target.rerun]
        .into_iter()
        .find(|it| !it.is_empty());
    let rerun = rerun.map(|command| format!("rerun: {command}"));
    let evidence = [
        Some(finding.headline()),
        Some(finding.detail.clone()),
        rerun,
    ];
    let evidence: Vec<_> = evidence
        .into_iter()
        .flatten()
        .filter(|text| !text.is_empty())
        .collect();
    let evidence = evidence.join("\n");
    let mut status = match severity {
        Status::Pass | Status::Warn => TestCaseStatus::success(),
        Status::Skip => TestCaseStatus::skipped(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status
        .set_message(&finding.message)
        .set_description(&evidence);
    if severity == Status::Fail {
        status.set_type(&finding.id);
    }
    let mut case = TestCase::new(name, status);
    // Checks share one session, so each is given an equal part of its time.
    case.set_classname(&target.name)
        .set_time(duration(target.seconds / target.checks.len() as f64));
    if severity == Status::Warn {
        case.set_system_out(format!("warning: {evidence}"));
    }
    case
}
