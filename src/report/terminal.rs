//! The report as text: what went wrong, then the tables, then the verdict.

use std::collections::HashSet;

use console::{Alignment, Style, measure_text_width, pad_str};

use super::{Overview, evidence};
use crate::outcome::{Finding, Status, TargetReport, ToolReport, ToolState};
use crate::text::{count, excerpt};

const GAP: &str = "  ";
/// The name of a standalone check is a whole command.
const WIDEST_CELL: usize = 60;

#[derive(Clone, Copy)]
pub struct Terminal {
    pub colour: bool,
    /// The pair grid is split where it would be wider.
    pub width: usize,
    /// Whether passing checks and transcripts are shown.
    pub verbose: bool,
}

impl Terminal {
    pub fn render(&self, overview: &Overview) -> String {
        let targets = overview.worst_first().into_iter();
        let mut paragraphs: Vec<_> = targets
            .filter(|(_, it)| {
                let problems = it
                    .checks
                    .iter()
                    .filter(|finding| finding.status != Status::Pass);
                // The table says that much.
                let is_just_built = it.label() == "built" && problems.count() == 1;
                self.verbose
                    || it.has_news() && !is_just_built
                    || it.tools_verified < it.tools.len()
                    || it.tools.iter().any(|tool| tool.made_up)
            })
            .map(|(_, target)| self.target(target))
            .collect();
        paragraphs.extend(self.table(overview));
        paragraphs.extend(self.grids(overview));
        paragraphs.extend(overview.host_grid().map(|grid| {
            aligned(
                &grid.cells(|status| self.marked(status, status.as_str())),
                |_| false,
            )
        }));
        paragraphs.push(self.closing(overview));
        let paragraphs: Vec<_> = paragraphs.iter().map(|lines| lines.join("\n")).collect();
        paragraphs.join("\n\n") + "\n"
    }

    /// A target's findings with their evidence, and the command that reruns it.
    pub(super) fn target(&self, target: &TargetReport) -> Vec<String> {
        let title = target.label().to_uppercase();
        let title = self.paint(style(target.status).bold(), &title);
        let mut lines = vec![format!(
            "{title} {}",
            self.paint(Style::new().bold(), &target.name)
        )];
        let (findings, left_out) = if self.verbose {
            (target.checks.clone(), 0)
        } else {
            target.problems()
        };
        for finding in &findings {
            lines.extend(self.finding(finding));
            if !finding.rerun.is_empty() && finding.rerun != target.rerun {
                lines.push(self.dim(&format!("    alone: {}", finding.rerun)));
            }
        }
        if left_out > 0 {
            lines.push(self.dim(&format!(
                "  and {} like these; -v shows all",
                count(left_out, "more finding")
            )));
        }
        // The findings above account for the others.
        let problems = target.checks.iter().filter(|it| it.status != Status::Pass);
        let subjects: HashSet<_> = problems.map(|it| &it.subject).collect();
        let is_excused =
            |it: &ToolReport| it.state == ToolState::NotCalled && !subjects.contains(&it.name);
        let is_shown = |tool: &ToolReport| {
            self.verbose || is_excused(tool) || tool.made_up && tool.state == ToolState::Verified
        };
        for tool in target.tool_groups(self.verbose, is_shown) {
            let state = self.marked(tool.state.status(), tool.state.as_str());
            lines.push(format!("  {state}{GAP}{}: {}", tool.name, tool.reason));
        }
        if self.verbose && !target.transcript.is_empty() {
            lines.push(self.dim("  transcript"));
            lines.extend(target.transcript.iter().map(|line| self.quoted(line)));
        }
        if target.status != Status::Pass && !target.rerun.is_empty() {
            lines.push(format!(
                "  {} {}",
                self.dim("rerun:"),
                self.paint(Style::new().cyan(), &target.rerun)
            ));
        }
        lines
    }

    fn finding(&self, finding: &Finding) -> Vec<String> {
        let label = self.marked(finding.status, &finding.id);
        let mut lines = vec![format!("  {label}{GAP}{}", finding.headline())];
        if let Some(place) = &finding.place {
            lines.push(self.dim(&format!("    at {}:{}", place.file, place.line)));
        }
        let detail = match self.verbose {
            true => finding.detail.clone(),
            false => evidence::shortened(&finding.detail),
        };
        lines.extend(detail.lines().map(|line| self.quoted(line)));
        lines
    }

    fn table(&self, overview: &Overview) -> Option<Vec<String>> {
        if overview.rows.is_empty() {
            return None;
        }
        let columns = overview.columns();
        let titles = ["", "target"]
            .into_iter()
            .chain(columns.iter().map(|column| column.title));
        let mut rows = vec![titles.map(|title| self.dim(title)).collect()];
        for target in overview.rows.iter().map(|&at| &overview.targets[at]) {
            let cells = columns.iter().map(|column| (column.cell)(target));
            let cells = [target.name.clone()]
                .into_iter()
                .chain(cells)
                .map(|cell| excerpt(&cell, WIDEST_CELL));
            rows.push(
                [self.marked(target.status, target.label())]
                    .into_iter()
                    .chain(cells)
                    .collect(),
            );
        }
        Some(aligned(&rows, |at| at >= 2 && columns[at - 2].numeric))
    }

    /// The pair grid, in as many parts as the width needs.
    fn grids(&self, overview: &Overview) -> Vec<Vec<String>> {
        let grid = &overview.grid;
        let clients = grid.clients.iter().map(|name| excerpt(name, WIDEST_CELL));
        let names: Vec<_> = [self.dim("client \\ server")]
            .into_iter()
            .chain(clients)
            .collect();
        let mut parts: Vec<Vec<Vec<String>>> = Vec::new();
        let mut used = 0;
        for (server, name) in grid.servers.iter().enumerate() {
            let cells = (0..grid.clients.len()).map(|client| match grid.cell(client, server) {
                Some(at) => self.marked(
                    overview.targets[at].status,
                    &overview.targets[at].cell_label(),
                ),
                None => self.dim("·"),
            });
            let column: Vec<_> = [excerpt(name, WIDEST_CELL)]
                .into_iter()
                .chain(cells)
                .collect();
            let width = GAP.len() + widest(&column);
            if parts.is_empty() || used + width > self.width {
                parts.push(names.iter().map(|name| vec![name.clone()]).collect());
                used = widest(&names);
            }
            used += width;
            for (row, cell) in parts.last_mut().into_iter().flatten().zip(column) {
                row.push(cell);
            }
        }
        parts.iter().map(|rows| aligned(rows, |_| false)).collect()
    }

    fn closing(&self, overview: &Overview) -> Vec<String> {
        let mut lines = Vec::new();
        let worst = overview
            .worst_first()
            .first()
            .map(|(_, target)| target.problems().0);
        if let Some(finding) = worst
            .iter()
            .flatten()
            .find(|finding| finding.status != Status::Pass)
        {
            lines.push(self.dim(&format!(
                "For what a check means and how to fix it: mcp-smoke explain {}",
                finding.id
            )));
        }
        lines.extend(
            overview
                .notes()
                .iter()
                .map(|(status, note)| self.paint(style(*status), note)),
        );
        lines.push(overview.closing_line(|status, text| self.paint(style(status).bold(), &text)));
        let last = overview.last_line();
        lines.extend(last.map(|line| self.paint(style(Status::Fail), &line)));
        lines
    }

    fn quoted(&self, line: &str) -> String {
        format!("    {} {line}", self.dim("│"))
            .trim_end()
            .to_owned()
    }

    /// `text` behind the symbol of `status`, in its colour.
    pub(super) fn marked(&self, status: Status, text: &str) -> String {
        self.paint(style(status), &format!("{} {text}", status.symbol()))
    }

    pub(super) fn dim(&self, text: &str) -> String {
        self.paint(Style::new().dim(), text)
    }

    fn paint(&self, style: Style, text: &str) -> String {
        style.force_styling(self.colour).apply_to(text).to_string()
    }
}

fn style(status: Status) -> Style {
    match status {
        Status::Pass => Style::new().green(),
        Status::Skip => Style::new().cyan(),
        Status::Warn => Style::new().yellow(),
        Status::Fail => Style::new().red(),
    }
}

fn widest<'a>(cells: impl IntoIterator<Item = &'a String>) -> usize {
    cells
        .into_iter()
        .map(|cell| measure_text_width(cell))
        .max()
        .unwrap_or(0)
}

/// Rows of equally many cells as lines, with each column as wide as its widest cell.
fn aligned(rows: &[Vec<String>], to_the_right: impl Fn(usize) -> bool) -> Vec<String> {
    let columns = 0..rows.first().map_or(0, Vec::len);
    let widths: Vec<_> = columns
        .map(|at| widest(rows.iter().map(|row| &row[at])))
        .collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(at, cell)| {
            let alignment = if to_the_right(at) {
                Alignment::Right
            } else {
                Alignment::Left
            };
            pad_str(cell, widths[at], alignment, None)
        });
        cells.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
