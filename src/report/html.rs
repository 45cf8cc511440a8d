//! One self-contained page, with no script and nothing to fetch.

use askama::Template;

use super::Overview;
use super::overview::{Column, time};
use crate::outcome::catalogue;
use crate::outcome::{Finding, Span, Status, TargetReport};

const AXIS_STEPS: u8 = 4;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    run: &'a Overview,
    columns: Vec<Column>,
    seconds: f64,
    /// Those that did not pass and those that did, each with its position.
    troubled: Vec<(usize, &'a TargetReport)>,
    passed: Vec<(usize, &'a TargetReport)>,
    timed: Vec<(usize, &'a TargetReport)>,
}

pub fn render(overview: &Overview) -> String {
    let targets = overview.worst_first().into_iter();
    let (passed, troubled) = targets.partition(|(_, target)| target.status == Status::Pass);
    let targets = overview.targets.iter().enumerate();
    let page = Page {
        run: overview,
        columns: overview.columns(),
        seconds: overview.seconds(),
        troubled,
        passed,
        timed: targets
            .filter(|(_, target)| !target.timeline.is_empty())
            .collect(),
    };
    page.render().expect("text can be written to memory") + "\n"
}

impl Page<'_> {
    /// The rows of the table of targets, failures first.
    fn rows(&self) -> Vec<(usize, &TargetReport)> {
        let targets = self.troubled.iter().chain(&self.passed).copied();
        targets
            .filter(|(at, _)| self.run.rows.binary_search(at).is_ok())
            .collect()
    }

    fn cells(&self, target: &TargetReport) -> Vec<(bool, String)> {
        self.columns
            .iter()
            .map(|column| (column.numeric, (column.cell)(target)))
            .collect()
    }

    /// Each client's row of the pair grid.
    fn pairs(&self) -> Vec<(&String, Vec<Option<usize>>)> {
        let grid = &self.run.grid;
        let row = |client| {
            (0..grid.servers.len())
                .map(|server| grid.cell(client, server))
                .collect()
        };
        grid.clients.iter().zip((0..).map(row)).collect()
    }

    fn axis(&self) -> Vec<String> {
        (0..AXIS_STEPS)
            .map(|step| time(self.seconds * f64::from(step) / f64::from(AXIS_STEPS)))
            .collect()
    }

    /// The style that puts a span on its track.
    fn extent(&self, span: &Span) -> String {
        let percent =
            |seconds: f64| (100.0 * seconds / self.seconds.max(f64::EPSILON)).clamp(0.0, 100.0);
        format!(
            "left:{:.2}%;width:{:.2}%",
            percent(span.start),
            percent(span.seconds)
        )
    }

    fn time(&self, seconds: &f64) -> String {
        time(*seconds)
    }

    /// A target's findings that are no news, or else those that are, worst first. Tools that share
    /// a change from the base share a finding.
    fn findings(&self, target: &TargetReport, passed: bool) -> Vec<Finding> {
        let others = target
            .checks
            .iter()
            .filter(|it| it.is_news() != passed && !it.is_of_base());
        let (grouped, _) = target.problems();
        let changes = grouped.into_iter().filter(|it| it.is_of_base() && !passed);
        let mut findings = Vec::from_iter(changes.chain(others.cloned()));
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.status));
        findings
    }

    fn fix(&self, finding: &Finding) -> Option<&'static str> {
        let check = catalogue::find(&finding.id).filter(|_| finding.status != Status::Pass);
        check.map(|check| check.fix)
    }
}
