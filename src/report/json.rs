//! The JSON report, written and read.

use serde::Deserialize;

use super::plain;
use crate::outcome::InvalidShard;
use crate::outcome::catalogue::build::VERIFIED;
use crate::outcome::{FORMAT, Report, Status};

/// The report with nothing lost. What a terminal or a CI runner would obey is a `\u` escape.
pub fn render(report: &Report) -> String {
    let json = serde_json::to_string_pretty(report).expect("a report has only string keys");
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && plain::is_active(c) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    escaped.replace("##[", "##\\u005b") + "\n"
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("is empty, so the run that should have written it did not finish")]
    Empty,
    #[error("is not a JSON report of mcp-smoke: {}", plain::line(&.0.to_string()))]
    Corrupt(#[from] serde_json::Error),
    #[error(
        "has report format {0}, but this mcp-smoke reads format {FORMAT}; use the version that wrote it, or a newer one"
    )]
    Format(u32),
    #[error("counts more failures in `summary` than it lists in `targets`")]
    Incomplete,
    #[error("has an impossible `shard`: {0}")]
    Shard(#[from] InvalidShard),
}

pub fn parse(text: &str) -> Result<Report, Error> {
    /// Read first, since the rest of a newer report may mean anything.
    #[derive(Deserialize)]
    #[serde(expecting = "an object")]
    struct Header {
        format: u32,
    }
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(Error::Empty);
    }
    let Header { format } = serde_json::from_str(text)?;
    if format != FORMAT {
        return Err(Error::Format(format));
    }
    let mut report: Report = serde_json::from_str(text)?;
    if let Some(plan) = &report.shard {
        plan.shard.checked()?;
    }
    for target in &mut report.targets {
        // Formats that go by findings, such as JUnit, must come to the same verdict.
        if target.status > target.worst_check() {
            target
                .checks
                .push(VERIFIED.finding(target.status, "the report gives no reason"));
        }
        target.status = target.worst_check();
    }
    let failures = report.targets.iter().filter(|it| it.status == Status::Fail);
    if failures.count() < report.summary.fail {
        return Err(Error::Incomplete);
    }
    Ok(report)
}
