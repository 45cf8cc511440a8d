//! The result of a run, which is also the JSON report.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ToolReport;
use super::shard::ShardPlan;

pub const FORMAT: u32 = 1;
/// In a message, what parts the cause from the way to have the tool verified.
pub const TO_VERIFY: &str = "; to verify it, ";

/// Ordered so that the worst is the greatest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Pass,
    Skip,
    Warn,
    Fail,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Skip => "skip",
            Self::Warn => "warn",
            Self::Fail => "fail",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Server,
    Client,
    Pair,
    Parity,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Client => "client",
            Self::Pair => "pair",
            Self::Parity => "parity",
        }
    }
}

/// A line of a file, with the path absolute or relative to where we run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

/// What lies behind a finding, for code that must act on that. No code reads a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The check says it all.
    #[default]
    Other,
    Crash,
    Timeout,
    /// A programming error.
    Slip,
    /// A service was down, or `--upstream down` made it so.
    Outage,
    /// We did not let a request through, or could not intercept it.
    Refused,
    /// By the sandbox.
    Denied,
    /// Credentials, a user's input or a client's capability.
    Needs,
    /// The server turned down arguments that we made up.
    Arguments,
    /// It rests on a reply that we guessed.
    Guessed,
}

impl Cause {
    fn is_other(&self) -> bool {
        *self == Self::Other
    }
}

/// Findings with the same key tell of one fault.
#[derive(PartialEq, Eq, Hash)]
pub struct FindingKey {
    check: String,
    status: Status,
    cause: Cause,
    fault: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    /// A tool, method or scenario; empty for the target as a whole.
    #[serde(default)]
    pub subject: String,
    pub status: Status,
    /// The cause, in one line.
    pub message: String,
    #[serde(default, skip_serializing_if = "Cause::is_other")]
    pub cause: Cause,
    /// Names the fault, where it shows under several subjects or in changing words.
    #[serde(skip)]
    pub fault: Option<String>,
    /// The evidence.
    #[serde(default)]
    pub detail: String,
    /// Where a compiler put the fault, or the line of a test's step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The test that it comes from, and then the command that runs that test alone.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub test: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rerun: String,
}

impl Finding {
    pub fn about(mut self, subject: impl Into<String>) -> Self {
        self.subject = subject.into();
        self
    }

    pub fn because(mut self, cause: Cause) -> Self {
        self.cause = cause;
        self
    }

    /// Makes it one with all findings of its check that name this `fault`.
    pub fn showing(mut self, fault: impl Into<String>) -> Self {
        self.fault = Some(fault.into());
        self
    }

    pub fn key(&self) -> FindingKey {
        let as_told = || [&self.test, &self.subject, self.problem()].join("\n");
        FindingKey {
            check: self.id.clone(),
            status: self.status,
            cause: self.cause,
            fault: self.fault.clone().unwrap_or_else(as_told),
        }
    }

    /// Ends the message with the way to have its subject verified.
    pub fn remedy(mut self, remedy: &str) -> Self {
        self.message += &format!("{TO_VERIFY}{remedy}");
        self
    }

    /// The message without its remedy, which differs from tool to tool.
    pub fn problem(&self) -> &str {
        self.message
            .rsplit_once(TO_VERIFY)
            .map_or(&self.message, |(cause, _)| cause)
    }

    /// Puts the circumstances before the message.
    pub fn after(mut self, opening: &str) -> Self {
        self.message.insert_str(0, opening);
        self
    }

    pub fn at_most(mut self, status: Status) -> Self {
        self.status = self.status.min(status);
        self
    }

    /// Adds a paragraph of evidence, unless it is blank.
    pub fn detail(mut self, evidence: impl AsRef<str>) -> Self {
        let evidence = evidence.as_ref().trim_end();
        if !evidence.is_empty() && !self.detail.is_empty() {
            self.detail.push('\n');
        }
        self.detail.push_str(evidence);
        self
    }

    /// Adds what a process printed on `stream`, unless it is blank.
    pub fn output(self, stream: &str, text: &str) -> Self {
        if text.trim().is_empty() {
            self
        } else {
            self.detail(format!("{stream}:\n{text}"))
        }
    }
}

/// A stretch of the timeline, in seconds from the start of the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub phase: Phase,
    pub start: f64,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Build,
    Test,
}

impl Phase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Test => "test",
        }
    }
}

/// All that was done under `--build-only`, or `--call none`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Only {
    Built,
    Listed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub client: String,
    pub server: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TargetReport {
    pub name: String,
    pub kind: Kind,
    pub lang: Option<String>,
    pub status: Status,
    /// The revision negotiated first.
    pub protocol: Option<String>,
    #[serde(default)]
    pub seconds: f64,
    #[serde(default)]
    pub tools_verified: usize,
    #[serde(default)]
    pub tools_exercised: usize,
    /// Each tool that a server lists.
    #[serde(default)]
    pub tools: Vec<ToolReport>,
    /// Whether a server must have something verified in order to pass.
    #[serde(skip)]
    pub must_verify: bool,
    /// How many of `tools` are in `except`.
    #[serde(skip)]
    pub tools_excepted: usize,
    /// It had to, nothing was, and no outage explains that. Such a run exits 3.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nothing_verified: bool,
    /// Where the user asked for less than a test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Only>,
    #[serde(default)]
    pub checks: Vec<Finding>,
    /// The verdict of each host that was named.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hosts: BTreeMap<String, Status>,
    /// The SDK package and version that were really installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sdk: Option<String>,
    /// Whether the build was skipped as unchanged; absent with nothing to build.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_cached: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair: Option<Pair>,
    /// Under `serve`, whether a server that was already running answered.
    #[serde(skip)]
    pub warm: Option<bool>,
    /// Its line in `smoke.toml`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The command that runs just this target again.
    #[serde(default)]
    pub rerun: String,
    /// Ids of checks that fired and were silenced by `ignore`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Span>,
    /// One shortened message or event a line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transcript: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub pass: usize,
    pub warn: usize,
    pub skip: usize,
    pub fail: usize,
    pub tools_verified: usize,
    #[serde(default)]
    pub tools_exercised: usize,
    #[serde(default)]
    pub tools_listed: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    pub summary: Summary,
    pub targets: Vec<TargetReport>,
    /// Present when this is one part of a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<ShardPlan>,
    /// The run was interrupted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

/// What the runner tells those who show progress.
pub enum Event<'a> {
    Queued {
        name: &'a str,
        kind: Kind,
    },
    Entered {
        name: &'a str,
        phase: Phase,
    },
    /// A failure of a target that is still being tested. It is not masked yet.
    Failed {
        name: &'a str,
        finding: &'a Finding,
    },
    Finished(&'a TargetReport),
}
