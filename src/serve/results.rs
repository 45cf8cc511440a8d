//! What the tools return: small, since a model reads it. The output schemas come from these types.

use schemars::JsonSchema;
use serde::Serialize;

use crate::outcome::catalogue::{Check, server};
use crate::outcome::{Finding, Kind, Report, Status, Summary, TargetReport};
use crate::text::excerpt;

const PROBLEM_LIMIT: usize = 20;
const DETAIL_END: usize = 1000;

#[derive(Serialize, JsonSchema)]
pub struct Targets {
    pub targets: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    pub name: String,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lang: Option<String>,
    pub dir: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Explanation {
    id: &'static str,
    meaning: &'static str,
    basis: &'static str,
    fix: &'static str,
}

impl From<&Check> for Explanation {
    fn from(
        &Check {
            id,
            meaning,
            basis,
            fix,
        }: &Check,
    ) -> Self {
        Self {
            id,
            meaning,
            basis,
            fix,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Verdict {
    /// The worst status of any target.
    status: Status,
    /// As of `mcp-smoke smoke`: 0, 1 if something failed, or 3 if a server had nothing verified.
    exit_status: u8,
    summary: Summary,
    targets: Vec<Tested>,
}

#[derive(Serialize, JsonSchema)]
struct Tested {
    name: String,
    status: Status,
    /// Whether a server that was already running answered.
    warm: bool,
    /// Checks of a full run that this one did not make.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_checked: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    protocol: Option<String>,
    tools_verified: usize,
    /// Those that ran to their end on guessed replies.
    tools_exercised: usize,
    tools_listed: usize,
    /// What to do, where nothing was verified and no outage explains that.
    #[serde(skip_serializing_if = "Option::is_none")]
    nothing_verified: Option<&'static str>,
    milliseconds: u64,
    /// Checks that did not pass, the worst first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problems_left_out: Option<usize>,
    /// Checks that fired and are silenced in smoke.toml.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignored: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Problem {
    id: String,
    status: Status,
    #[serde(skip_serializing_if = "String::is_empty")]
    subject: String,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    detail: String,
}

impl From<Report> for Verdict {
    fn from(report: Report) -> Self {
        Self {
            status: report
                .targets
                .iter()
                .map(|target| target.status)
                .max()
                .unwrap_or(Status::Skip),
            exit_status: report.exit(false) as u8,
            summary: report.summary,
            targets: report.targets.into_iter().map(Tested::from).collect(),
        }
    }
}

impl From<TargetReport> for Tested {
    fn from(target: TargetReport) -> Self {
        let nothing_verified = target.way_to_verify();
        let mut problems: Vec<_> = target
            .checks
            .into_iter()
            .filter(|finding| finding.status > Status::Pass)
            .collect();
        problems.sort_by_key(|finding| std::cmp::Reverse(finding.status));
        Self {
            name: target.name,
            status: target.status,
            warm: target.warm == Some(true),
            not_checked: match target.warm {
                Some(true) => vec![server::OPEN.id, server::SHUTDOWN.id],
                Some(false) => vec![server::SHUTDOWN.id],
                None => Vec::new(),
            },
            protocol: target.protocol,
            tools_verified: target.tools_verified,
            tools_exercised: target.tools_exercised,
            tools_listed: target.tools.len(),
            nothing_verified,
            milliseconds: (target.seconds * 1000.0) as u64,
            problems_left_out: problems
                .len()
                .checked_sub(PROBLEM_LIMIT)
                .filter(|more| *more > 0),
            problems: problems
                .into_iter()
                .take(PROBLEM_LIMIT)
                .map(Problem::from)
                .collect(),
            ignored: target.ignored,
        }
    }
}

impl From<Finding> for Problem {
    fn from(
        Finding {
            id,
            status,
            subject,
            message,
            mut detail,
            ..
        }: Finding,
    ) -> Self {
        // A compiler's first error is at the top, and a traceback's cause at the bottom.
        if detail.chars().count() > 2 * DETAIL_END
            && let Some((tail, _)) = detail.char_indices().nth_back(DETAIL_END)
        {
            detail = excerpt(&detail, DETAIL_END) + &detail[tail..];
        }
        Self {
            id,
            status,
            subject,
            message,
            detail,
        }
    }
}
