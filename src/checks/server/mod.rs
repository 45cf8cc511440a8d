//! Puts one server through the checks.

mod attempt;
mod call_error;
mod calling;
mod content;
mod definition;
mod exam;
mod failure;
mod listing;
mod output;
mod policy;
mod probes;
mod signs;
mod weather;
mod wire;

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use exam::Exam;

use crate::config::{self, CallPolicy};
use crate::mcp::client::{Endpoint, Log, Session, Wanted};
use crate::mcp::observation::{Call, Observation};
use crate::mcp::{EraChoice, Revision};
use crate::outcome::{Finding, Status};
use crate::upstream::Upstreams;

pub struct ServerRun<'a> {
    pub endpoint: Endpoint,
    pub server: &'a config::Server,
    pub upstreams: &'a Upstreams,
    pub timeout: Duration,
    pub era: EraChoice,
    pub call: CallPolicy,
    pub deep: bool,
    /// Call only these tools; all when empty.
    pub only_tools: &'a [String],
    /// A further revision to test in, where the server speaks it.
    pub also: Option<Revision>,
    /// Calls to repeat.
    pub captured: Vec<Call>,
    /// Whether to keep results for comparison.
    pub observe: bool,
    /// The command that runs this target from `smoke.toml`, if that is where it comes from.
    pub smoke_command: Option<&'a str>,
}

#[derive(Default)]
pub struct Examined {
    pub findings: Vec<Finding>,
    pub verified: BTreeSet<String>,
    /// One for each revision that opened, in order.
    pub observations: Vec<Observation>,
    pub transcript: Vec<String>,
}

impl Examined {
    pub fn protocol(&self) -> Option<Revision> {
        self.observations.first().map(|seen| seen.revision)
    }

    /// Adds a pass over the server. A later one adds only what is new, and names its revision.
    fn add(&mut self, exam: Exam) {
        let key = |finding: &Finding| {
            (
                finding.id.clone(),
                finding.subject.clone(),
                finding.message.clone(),
            )
        };
        let known: HashSet<_> = self.findings.iter().map(key).collect();
        let label = exam.revision().filter(|_| !self.findings.is_empty());
        for mut finding in exam
            .findings
            .into_iter()
            .filter(|finding| !known.contains(&key(finding)))
        {
            if let Some(revision) =
                label.filter(|revision| !finding.message.contains(revision.as_str()))
            {
                finding.message += &format!(" (in {revision})");
            }
            self.findings.push(finding);
        }
        self.verified.extend(exam.verified);
        self.observations.extend(exam.seen);
    }
}

fn first_wanted(era: EraChoice) -> Wanted {
    match era {
        EraChoice::Auto => Wanted::Auto,
        EraChoice::Modern | EraChoice::Both => Wanted::Revision(Revision::MODERN),
        EraChoice::Legacy => Wanted::Revision(Revision::NEWEST_LEGACY),
    }
}

pub async fn examine(run: &ServerRun<'_>) -> Examined {
    let log = Log::default();
    let mut examined = Examined::default();
    let mut first = Exam::new(run, &log);
    if first.open(first_wanted(run.era)).await {
        first.test().await;
        if run.deep {
            first.meet_bad_weather().await;
        }
    }
    first.close().await;
    let legacy = match run.era {
        EraChoice::Both => Some(Revision::NEWEST_LEGACY),
        EraChoice::Auto if first.is_modern() && run.deep => Some(Revision::NEWEST_LEGACY),
        _ => None,
    };
    // A server that lists legacy revisions has promised the handshake.
    let is_promised = run.era == EraChoice::Both || first.names_legacy_revisions();
    let mut if_modern_only = first.if_modern_only.take();
    examined.add(first);
    for (revision, is_promised) in [(legacy, is_promised), (run.also, false)] {
        let Some(revision) = revision else { continue };
        let is_pointless = examined.observations.is_empty() && run.era != EraChoice::Both;
        let was_tested = examined
            .observations
            .iter()
            .any(|seen| seen.revision == revision);
        let is_too_new = examined.protocol().is_some_and(|newest| newest < revision);
        if is_pointless || was_tested || is_too_new {
            continue;
        }
        let mut exam = Exam::new(run, &log);
        exam.may_be_refused = !is_promised;
        if exam.open(Wanted::Revision(revision)).await {
            exam.test().await;
        } else {
            examined.findings.extend(if_modern_only.take());
        }
        exam.close().await;
        examined.add(exam);
    }
    examined.transcript = log.take_transcript();
    examined
}

/// Lists and calls on a running server, or on a new one. Gives it back unless something about it
/// was wrong that a later warm run would not see again. With `only_open`, it is just started.
pub async fn examine_warm(
    run: &ServerRun<'_>,
    running: Option<Session>,
    only_open: bool,
) -> (Examined, Option<Session>) {
    let log = running
        .as_ref()
        .map_or_else(Log::default, |session| session.log().clone());
    let mut exam = Exam::new(run, &log);
    let is_open = match running {
        Some(session) => exam.resume(session),
        None => exam.open(first_wanted(run.era)).await,
    };
    if is_open && !only_open {
        exam.test().await;
    }
    let is_about_the_process = |finding: &Finding| {
        !["tool.", "upstream."]
            .iter()
            .any(|area| finding.id.starts_with(area))
    };
    let is_clean = !exam
        .findings
        .iter()
        .any(|finding| finding.status > Status::Pass && is_about_the_process(finding));
    let session = exam
        .detach()
        .filter(|session| is_clean && session.is_sound());
    let mut examined = Examined::default();
    examined.add(exam);
    // No result of a warm run shows it, and it must not grow with each.
    log.take_transcript();
    (examined, session)
}
