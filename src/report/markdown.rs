//! The step summary of a GitHub Actions job.

use super::Overview;
use crate::outcome::{Status, TargetReport};
use crate::text::count;

/// GitHub drops the whole summary of a step past 1 MiB, and a step may hold several runs.
const LONGEST_SUMMARY: usize = 256 << 10;

pub fn step_summary(overview: &Overview) -> String {
    let closing = overview.closing_line(|_, text| format!("**{text}**"));
    let mut summary = format!("## {} mcp-smoke\n\n{closing}\n\n", emoji(overview.status()));
    let notes = overview
        .notes()
        .into_iter()
        .map(|(_, note)| note)
        .chain(overview.last_line())
        .map(|note| format!("> {}\n\n", escape(&note)));
    let targets = overview.worst_first().into_iter().map(|(_, target)| target);
    let problems = targets
        .filter(|target| target.has_news())
        .flat_map(problems);
    let mut left_out = false;
    for part in notes
        .chain(problems)
        .chain([table(overview), grid(overview), hosts(overview)])
        .chain(overview.targets.iter().map(tools))
    {
        if summary.len() + part.len() <= LONGEST_SUMMARY {
            summary.push_str(&part);
        } else {
            left_out = true;
        }
    }
    if left_out {
        summary.push_str("Some of the report does not fit here; the log has all of it.\n\n");
    }
    summary
}

fn problems(target: &TargetReport) -> Vec<String> {
    let mut parts = vec![format!(
        "### {} {}\n\n",
        emoji(target.status),
        escape(&target.name)
    )];
    let (findings, left_out) = target.problems();
    for finding in findings {
        let mut part = format!(
            "**{} {}** {}\n\n",
            finding.status.as_str(),
            escape(&finding.id),
            escape(&finding.headline())
        );
        if !finding.detail.is_empty() {
            let open = if finding.status == Status::Fail || finding.is_of_base() {
                " open"
            } else {
                ""
            };
            part += &format!(
                "<details{open}><summary>Evidence</summary>\n\n{}</details>\n\n",
                fenced(&finding.detail)
            );
        }
        parts.push(part);
    }
    if left_out > 0 {
        parts.push(format!(
            "And {} like these.\n\n",
            count(left_out, "more finding")
        ));
    }
    if target.status != Status::Pass && !target.rerun.is_empty() {
        parts.push(format!("Rerun:\n\n{}", fenced(&target.rerun)));
    }
    parts
}

fn tools(target: &TargetReport) -> String {
    if target.tools.is_empty() {
        return String::new();
    }
    let groups = target.tool_groups(true, |_| true).into_iter();
    let rows: String = groups
        .map(|it| row([it.state.as_str(), &it.name, &it.reason]))
        .collect();
    let head = row(["state", "tools", "reason"]) + &row(["---"; 3]);
    let name = escape(&target.name);
    format!("<details><summary>\n\nTools of {name}\n\n</summary>\n\n{head}{rows}\n</details>\n\n")
}

fn table(overview: &Overview) -> String {
    if overview.rows.is_empty() {
        return String::new();
    }
    let columns = overview.columns();
    let mut table = row(["status", "target"]
        .into_iter()
        .chain(columns.iter().map(|it| it.title)));
    let rules = columns
        .iter()
        .map(|column| if column.numeric { "--:" } else { "---" });
    table += &row(["---"; 2].into_iter().chain(rules));
    for target in overview.rows.iter().map(|&at| &overview.targets[at]) {
        let status = format!("{} {}", emoji(target.status), target.label());
        let cells = columns.iter().map(|column| (column.cell)(target));
        table += &row([status, target.name.clone()].into_iter().chain(cells));
    }
    table + "\n"
}

fn grid(overview: &Overview) -> String {
    let grid = &overview.grid;
    if grid.servers.is_empty() {
        return String::new();
    }
    let mut table = row(["client \\ server".to_owned()].iter().chain(&grid.servers));
    table += &row(vec!["---"; grid.servers.len() + 1]);
    for (client, name) in grid.clients.iter().enumerate() {
        let pairs = (0..grid.servers.len())
            .map(|server| grid.cell(client, server).map(|at| &overview.targets[at]));
        let cells = pairs.map(|pair| {
            pair.map(|it| format!("{} {}", emoji(it.status), it.cell_label()))
                .unwrap_or_default()
        });
        table += &row([name.clone()].into_iter().chain(cells));
    }
    table + "\n"
}

fn hosts(overview: &Overview) -> String {
    let Some(grid) = overview.host_grid() else {
        return String::new();
    };
    let mut rows = grid.cells(|status| format!("{} {}", emoji(status), status.as_str()));
    rows.insert(1, vec!["---".to_owned(); rows[0].len()]);
    rows.into_iter().map(row).collect::<String>() + "\n"
}

fn row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let cells: Vec<_> = cells
        .into_iter()
        .map(|cell| escape(cell.as_ref()))
        .collect();
    format!("| {} |\n", cells.join(" | "))
}

fn emoji(status: Status) -> &'static str {
    match status {
        Status::Pass => "✅",
        Status::Skip => "⏭️",
        Status::Warn => "⚠️",
        Status::Fail => "❌",
    }
}

/// For text inside a line.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            // After a letter it cannot open emphasis, and tool names are full of it.
            '_' if escaped.ends_with(char::is_alphanumeric) => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A code block whose fence is longer than any in `text`.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}\n\n")
}
