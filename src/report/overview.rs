//! What every format for people says about a run, worked out once and safe to show.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use super::plain;
use crate::outcome::catalogue::build::{MISSING, VERIFIED};
use crate::outcome::catalogue::client::STANDALONE;
use crate::outcome::{
    Exit, Finding, Kind, Only, Report, Shard, Status, Summary, TargetReport, Varied,
};
use crate::text::count;

const NAMED_IN_A_NOTE: usize = 5;

pub struct Overview {
    pub(super) targets: Vec<TargetReport>,
    pub(super) summary: Summary,
    pub(super) shard: Option<Shard>,
    pub(super) strict: bool,
    pub(super) exit: Exit,
    pub(super) incomplete: bool,
    /// Positions in `targets` of those that are not in the grid.
    pub(super) rows: Vec<usize>,
    pub(super) grid: Grid,
}

/// Pairs, with a row for each client and a column for each server.
#[derive(Default)]
pub(super) struct Grid {
    pub clients: Vec<String>,
    pub servers: Vec<String>,
    cells: HashMap<(usize, usize), usize>,
}

impl Grid {
    /// Gives the target at `position` its cell, if it is a pair and the cell is free.
    fn place(&mut self, position: usize, target: &TargetReport) -> bool {
        fn index(names: &mut Vec<String>, name: &str) -> usize {
            names.iter().position(|it| it == name).unwrap_or_else(|| {
                names.push(name.to_owned());
                names.len() - 1
            })
        }
        target.pair.as_ref().is_some_and(|pair| {
            let cell = (
                index(&mut self.clients, &pair.client),
                index(&mut self.servers, &pair.server),
            );
            *self.cells.entry(cell).or_insert(position) == position
        })
    }

    /// The position in `targets` of a pair that ran.
    pub fn cell(&self, client: usize, server: usize) -> Option<usize> {
        self.cells.get(&(client, server)).copied()
    }
}

/// A column of the table of targets.
pub(super) struct Column {
    pub title: &'static str,
    pub numeric: bool,
    pub cell: fn(&TargetReport) -> String,
}

const COLUMNS: [Column; 8] = {
    const fn text(title: &'static str, cell: fn(&TargetReport) -> String) -> Column {
        Column {
            title,
            numeric: false,
            cell,
        }
    }
    const fn number(title: &'static str, cell: fn(&TargetReport) -> String) -> Column {
        Column {
            title,
            numeric: true,
            cell,
        }
    }
    [
        text("kind", |it| it.kind.as_str().to_owned()),
        text("lang", |it| it.lang.clone().unwrap_or_default()),
        text("revision", |it| it.protocol.clone().unwrap_or_default()),
        number("tools", |it| match (it.kind, it.tools_verified) {
            (_, n) if !it.tools.is_empty() => format!("{n}/{}", it.tools.len()),
            (Kind::Server, n) | (_, n @ 1..) => n.to_string(),
            _ => String::new(),
        }),
        number("exercised", |target| match target.tools_exercised {
            0 => String::new(),
            exercised => exercised.to_string(),
        }),
        text("sdk", |it| it.sdk.clone().unwrap_or_default()),
        text("build", |it| match it.build_cached {
            Some(true) => "cached".to_owned(),
            Some(false) => "fresh".to_owned(),
            None => String::new(),
        }),
        number("time", |it| time(it.seconds)),
    ]
};

impl Overview {
    pub fn new(report: &Report, strict: bool) -> Self {
        let targets: Vec<_> = report.targets.iter().map(plain::target).collect();
        let mut grid = Grid::default();
        let rows = (0..targets.len())
            .filter(|&at| !grid.place(at, &targets[at]))
            .collect();
        Self {
            targets,
            summary: report.summary,
            shard: report.shard.as_ref().map(|plan| plan.shard),
            strict,
            exit: report.exit(strict),
            incomplete: report.incomplete,
            rows,
            grid,
        }
    }

    /// The columns in which some row has something to say.
    pub(super) fn columns(&self) -> Vec<Column> {
        let is_used = |column: &Column| {
            self.rows
                .iter()
                .any(|&at| !(column.cell)(&self.targets[at]).is_empty())
        };
        COLUMNS.into_iter().filter(is_used).collect()
    }

    /// Each target with its position, failures first.
    pub(super) fn worst_first(&self) -> Vec<(usize, &TargetReport)> {
        let mut targets: Vec<_> = self.targets.iter().enumerate().collect();
        targets.sort_by_key(|(_, target)| Reverse(target.status));
        targets
    }

    /// From the start of the run to the end of its last target.
    pub(super) fn seconds(&self) -> f64 {
        let spans = self.targets.iter().flat_map(|target| &target.timeline);
        spans
            .map(|span| span.start + span.seconds)
            .chain(self.targets.iter().map(|target| target.seconds))
            .fold(0.0, f64::max)
    }

    /// The status of the run as a whole.
    pub(super) fn status(&self) -> Status {
        if self.exit != Exit::Passed {
            return Status::Fail;
        }
        self.targets
            .iter()
            .map(|target| target.status)
            .max()
            .unwrap_or(Status::Skip)
    }

    /// What was only built or listed is counted as that, and leaves out the zeros but for failures.
    pub(super) fn counts(&self) -> Vec<(Status, usize, &'static str)> {
        let labelled = |label| {
            self.targets
                .iter()
                .filter(move |target| target.label() == label)
        };
        let others = |status, all: usize| {
            let lesser = labelled("built").chain(labelled("listed"));
            all.saturating_sub(lesser.filter(|target| target.status == status).count())
        };
        let lesser = ["built", "listed"].map(|word| (Status::Skip, labelled(word).count(), word));
        let is_whole = lesser.iter().all(|(_, count, _)| *count == 0);
        let usual = [
            (Status::Pass, self.summary.pass, "passed"),
            (Status::Warn, self.summary.warn, "warned"),
            (Status::Skip, self.summary.skip, "skipped"),
            (Status::Fail, self.summary.fail, "failed"),
        ];
        let usual = usual.map(|(status, all, word)| (status, others(status, all), word));
        let is_shown = |(status, count, _): &(Status, usize, _)| {
            *count > 0 || is_whole || *status == Status::Fail
        };
        let lesser = lesser.into_iter().filter(|(_, count, _)| *count > 0);
        lesser.chain(usual.into_iter().filter(is_shown)).collect()
    }

    /// The verdict in a few words.
    pub(super) fn title(&self) -> &'static str {
        let all_are = |label| self.targets.iter().all(|target| target.label() == label);
        match self.status() {
            _ if self.incomplete => "Interrupted",
            _ if self.exit == Exit::NothingVerified => "Not verified",
            _ if self.targets.is_empty() => "Not fully verified",
            _ if all_are("built") => "Built, not tested",
            _ if all_are("listed") => "Listed, not called",
            Status::Pass => "Passed",
            Status::Skip => "Not fully verified",
            Status::Warn => "Passed with warnings",
            Status::Fail => "Failed",
        }
    }

    /// What to do about exit status 3.
    pub(super) fn last_line(&self) -> Option<String> {
        let mut ways = (self.targets.iter())
            .filter_map(|target| Some((&target.name, target.way_to_verify()?)))
            .filter(|_| self.exit == Exit::NothingVerified);
        let (name, way) = ways.next()?;
        let others = match ways.count() {
            0 => String::new(),
            more => format!(" (nor on {})", count(more, "other server")),
        };
        Some(format!(
            "Exit status 3: nothing was verified on {name}{others}; {way}. To only list its tools, use --call none."
        ))
    }

    /// The failure that stands for exit status 3, in formats that go by findings.
    pub(super) fn for_nothing_verified(target: &TargetReport) -> Option<Finding> {
        let way = target.way_to_verify()?;
        Some(VERIFIED.fail(format!(
            "nothing was verified, and no outage explains that; {way}"
        )))
    }

    /// `8 passed, 0 warned, 0 skipped, 0 failed; 8 tools verified in 2.1s`, with each count that
    /// is not zero passed through `mark`.
    pub(super) fn closing_line(&self, mark: impl Fn(Status, String) -> String) -> String {
        let counts = self.counts().into_iter().map(|(status, n, word)| match n {
            0 => format!("0 {word}"),
            _ => mark(status, format!("{n} {word}")),
        });
        let tools = if self.summary.tools_verified > 0 || self.has_servers() {
            let Summary {
                tools_verified,
                tools_listed,
                ..
            } = self.summary;
            if tools_listed > tools_verified {
                format!(
                    "; {tools_verified} of {} verified",
                    count(tools_listed, "tool")
                )
            } else {
                format!("; {} verified", count(tools_verified, "tool"))
            }
        } else {
            String::new()
        };
        let exercised = match self.summary.tools_exercised {
            0 => String::new(),
            exercised => format!(" and {exercised} exercised"),
        };
        let all = self.targets.iter().flat_map(|target| &target.tools);
        let varied = match Varied::total(all.filter_map(|tool| tool.varied.as_ref())) {
            total if total.is_empty() => total,
            total => format!(", {total} tried"),
        };
        let shard = self
            .shard
            .map(|shard| format!(" (shard {shard})"))
            .unwrap_or_default();
        format!(
            "{}{tools}{exercised}{varied} in {}{shard}",
            Vec::from_iter(counts).join(", "),
            time(self.seconds())
        )
    }

    /// What a reader must not miss, although no count shows it.
    pub(super) fn notes(&self) -> Vec<(Status, String)> {
        let mut notes = Vec::new();
        for target in self.targets.iter().filter(|it| !it.ignored.is_empty()) {
            let ids = target.ignored.join(", ");
            notes.push((
                Status::Skip,
                format!("Silenced by the config in {}: {ids}.", target.name),
            ));
        }
        if self.incomplete {
            let note = "The run was interrupted, so this report is incomplete.";
            notes.push((Status::Fail, note.to_owned()));
        }
        let has_only = |only| self.targets.iter().any(|target| target.only == Some(only));
        if has_only(Only::Built) {
            let note = "Nothing was started, because of --build-only.";
            notes.push((Status::Skip, note.to_owned()));
        }
        if has_only(Only::Listed) {
            let note = "Where the policy is `none`, tools were listed and none was called.";
            notes.push((Status::Skip, note.to_owned()));
        }
        let ran_alone =
            |finding: &Finding| finding.id == STANDALONE.id && finding.status == Status::Pass;
        let alone = self
            .targets
            .iter()
            .filter(|target| target.checks.iter().any(ran_alone));
        if let alone @ 1.. = alone.count() {
            let clients = count(alone, "standalone client");
            let note =
                format!("Of {clients}, no more was checked than the exit status and `contains`.");
            notes.push((Status::Skip, note));
        }
        let is_said = self.exit == Exit::NothingVerified || self.incomplete;
        if self.summary.tools_exercised > 0 {
            let note =
                "An exercised tool ran to its end on guessed replies, which does not verify it.";
            notes.push((Status::Skip, note.to_owned()));
        } else if self.has_servers() && self.summary.tools_verified == 0 && !is_said {
            notes.push((
                Status::Warn,
                "No tool was verified: no call returned a result that could be validated."
                    .to_owned(),
            ));
        }
        let rejected = self
            .targets
            .iter()
            .filter(|it| self.strict && it.status != Status::Fail && it.fails_strictly());
        let mut names: Vec<_> = rejected.map(|target| target.name.clone()).collect();
        if names.len() > NAMED_IN_A_NOTE {
            let rest = names.split_off(NAMED_IN_A_NOTE - 1);
            names.push(format!("and {} more", rest.len()));
        }
        if !names.is_empty() {
            notes.push((
                Status::Fail,
                format!(
                    "--strict fails the run for the warnings or skips of {}.",
                    names.join(", ")
                ),
            ));
        }
        notes
    }

    /// The status of `finding` for a CI system, which has to agree with the exit status.
    pub(super) fn severity(&self, finding: &Finding) -> Status {
        if self.strict && finding.fails_strictly() || finding.id == MISSING.id {
            Status::Fail
        } else {
            finding.status
        }
    }

    fn has_servers(&self) -> bool {
        self.targets
            .iter()
            .any(|target| target.kind == Kind::Server && target.only.is_none())
    }
}

impl TargetReport {
    /// The word for its status. A skip that verified something is "partial".
    pub(super) fn label(&self) -> &'static str {
        match self.status {
            Status::Skip if self.only == Some(Only::Built) => "built",
            Status::Pass if self.only == Some(Only::Listed) => "listed",
            Status::Skip if self.tools_verified > 0 => "partial",
            status => status.as_str(),
        }
    }

    /// What its cell of the pair grid says.
    pub(super) fn cell_label(&self) -> String {
        match (&self.protocol, self.status) {
            (Some(revision), Status::Pass) => revision.clone(),
            (Some(revision), status) => format!("{} {revision}", status.as_str()),
            (None, status) => status.as_str().to_owned(),
        }
    }
}

impl Finding {
    /// `get_alerts: the result is an object`.
    pub(super) fn headline(&self) -> String {
        if self.subject.is_empty() {
            self.message.clone()
        } else {
            format!("{}: {}", self.subject, self.message)
        }
    }
}

impl Status {
    pub(super) fn symbol(self) -> &'static str {
        match self {
            Self::Pass => "✓",
            Self::Skip => "○",
            Self::Warn => "!",
            Self::Fail => "✗",
        }
    }
}

/// A report that was read from a file may hold any number.
pub(super) fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// `0.04s`, `2.1s`, `3m 05s`.
pub(super) fn time(seconds: f64) -> String {
    let seconds = duration(seconds).as_secs_f64();
    if seconds < 0.995 {
        format!("{seconds:.2}s")
    } else if seconds < 59.95 {
        format!("{seconds:.1}s")
    } else {
        let whole = seconds.round() as u64;
        format!("{}m {:02}s", whole / 60, whole % 60)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::catalogue::wire::{FRAMING, ID};
    use crate::report::sample;

    #[test]
    fn times_are_short() {
        let times = [0.04, 0.999, 2.14, 59.99, 185.0, -1.0].map(time);
        assert_eq!(
            times,
            ["0.04s", "1.0s", "2.1s", "1m 00s", "3m 05s", "0.00s"]
        );
    }

    #[test]
    fn a_flood_of_one_finding_does_not_hide_another() {
        let flood = (0..50).map(|n| ID.fail(n.to_string()));
        let target = sample::target("a", flood.chain([FRAMING.fail("last")]).collect());
        let (shown, left_out) = target.problems();
        assert_eq!(
            (shown.len(), left_out, &*shown[20].message),
            (21, 30, "last")
        );
    }

    #[test]
    fn a_second_run_of_a_pair_gets_a_row() {
        let pair = || sample::pair("c", "s", ID.pass(""));
        let overview = Overview::new(&Report::new(vec![pair(), pair()]), false);
        assert_eq!(
            (overview.grid.cell(0, 0), overview.rows),
            (Some(0), vec![1])
        );
    }
}
