//! What became of each tool that a server lists.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Finding, Status};
use crate::text::count;

/// Ordered so that, of two accounts of one tool, the greater stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolState {
    #[default]
    NotCalled,
    Unverified,
    /// It ran to its end on guessed replies.
    Exercised,
    Verified,
    Failed,
}

impl ToolState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotCalled => "not-called",
            Self::Unverified => "unverified",
            Self::Exercised => "exercised",
            Self::Verified => "verified",
            Self::Failed => "failed",
        }
    }

    /// The status in whose colour it is shown.
    pub fn status(self) -> Status {
        match self {
            Self::NotCalled | Self::Unverified | Self::Exercised => Status::Skip,
            Self::Verified => Status::Pass,
            Self::Failed => Status::Fail,
        }
    }
}

const MOST_OPERATIONS: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolReport {
    pub name: String,
    pub state: ToolState,
    pub reason: String,
    /// Of its upstreams, such as `GET /repos/{owner}/{repo}`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<String>,
    /// Whether any of their replies was built from a description.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub made_up: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub varied: Option<Varied>,
}

/// How far the variations of a tool went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Varied {
    pub arguments: usize,
    pub arguments_tried: usize,
    pub enum_values: usize,
    pub enum_values_tried: usize,
    pub variations_tried: usize,
    /// What was left out, and why.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub untried: String,
}

impl Varied {
    /// As in `3 of 4 arguments and 2 of 2 enum values`, over all of `tools`. Empty for no arguments.
    pub fn total<'a>(tools: impl Iterator<Item = &'a Self> + Clone) -> String {
        let sum = |part: fn(&Self) -> usize| tools.clone().map(part).sum::<usize>();
        let shares = [
            (
                sum(|tool| tool.arguments_tried),
                sum(|tool| tool.arguments),
                "argument",
            ),
            (
                sum(|tool| tool.enum_values_tried),
                sum(|tool| tool.enum_values),
                "enum value",
            ),
        ];
        let shares = shares.into_iter().filter(|(_, all, _)| *all > 0);
        Vec::from_iter(shares.map(|(tried, all, noun)| format!("{tried} of {}", count(all, noun))))
            .join(" and ")
    }
}

impl ToolReport {
    pub fn new(name: &str, state: ToolState, reason: &str) -> Self {
        Self {
            name: name.to_owned(),
            state,
            reason: reason.to_owned(),
            ..Self::default()
        }
    }

    pub fn add_operations(&mut self, operations: impl IntoIterator<Item = String>) {
        for operation in operations {
            if self.operations.len() < MOST_OPERATIONS && !self.operations.contains(&operation) {
                self.operations.push(operation);
            }
        }
    }

    /// The reason, whether replies were made up, and if `is_detailed` the operations.
    pub fn account(&self, is_detailed: bool) -> String {
        let mut account = self.reason.clone();
        if self.made_up {
            account += "; against made-up replies";
        }
        if is_detailed && !self.operations.is_empty() {
            account += &format!("; called {}", self.operations.join(", "));
        }
        if let Some(varied) = &self.varied {
            if is_detailed && varied.arguments > 0 {
                account += &format!("; tried {}", Varied::total([varied].into_iter()));
            }
            if !varied.untried.is_empty() {
                account += &format!("; {}", varied.untried);
            }
        }
        account
    }

    /// Of a call that got this verdict.
    pub fn called(name: &str, verdict: &Finding) -> Self {
        let state = match verdict.status {
            Status::Pass => ToolState::Verified,
            Status::Skip | Status::Warn => ToolState::Unverified,
            Status::Fail => ToolState::Failed,
        };
        Self::new(
            name,
            state,
            verdict.problem().trim_start_matches("not verified: "),
        )
    }
}

/// One entry for each tool, in the order in which they were first named.
#[derive(Default)]
pub struct Coverage {
    pub tools: Vec<ToolReport>,
    positions: HashMap<String, usize>,
}

impl Coverage {
    pub fn note(&mut self, tool: ToolReport) {
        match self
            .positions
            .get(&tool.name)
            .map(|&at| &mut self.tools[at])
        {
            Some(known) => {
                known.add_operations(tool.operations);
                known.made_up |= tool.made_up;
                known.varied = known.varied.take().or(tool.varied);
                if known.state < tool.state || known.reason.is_empty() {
                    (known.state, known.reason) = (tool.state, tool.reason);
                }
            }
            None => {
                self.positions.insert(tool.name.clone(), self.tools.len());
                self.tools.push(tool);
            }
        }
    }

    pub fn is_verified(&self, name: &str) -> bool {
        let known = self.positions.get(name);
        known.is_some_and(|&at| self.tools[at].state == ToolState::Verified)
    }
}

/// Makes the states agree with the findings that `ignore` has left.
pub(super) fn settle(tools: &mut [ToolReport], findings: &[Finding]) {
    let failures = findings.iter().rev().filter(|it| it.status == Status::Fail);
    let has_failed = failures.clone().next().is_some();
    // A prompt or a test may share its name with a tool.
    let of_tools = failures.filter(|it| !it.id.starts_with("server.") && it.test.is_empty());
    let by_subject: HashMap<_, _> = of_tools.map(|it| (&it.subject, it.problem())).collect();
    for tool in tools {
        match by_subject.get(&tool.name) {
            Some(cause) if tool.state != ToolState::Failed => {
                (tool.state, tool.reason) = (ToolState::Failed, (*cause).to_owned());
            }
            None if tool.state == ToolState::Failed && !has_failed => {
                tool.state = ToolState::Unverified
            }
            _ => {}
        }
    }
}
