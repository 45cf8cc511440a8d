//! Puts one server through the checks.

mod apps;
mod attempt;
mod call_error;
mod calling;
mod consent;
mod content;
mod driver;
mod excuse;
mod exploring;
mod failure;
mod hosts;
mod launch;
mod lifecycle;
mod listing;
mod probes;
mod steps;
mod tmp;
mod waiting;
mod wire;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

pub use super::arguments::REPOSITORY;
use calling::Called;
pub use consent::Lapse;
use driver::Driver;
pub use exploring::{Explored, Success, explore};
pub use launch::{Launch, Process};

use crate::checks::tool::definition::Tool;
use crate::config::{self, CallPolicy};
use crate::mcp::client::{Endpoint, Log, Wanted};
use crate::mcp::observation::{Call, Observation};
use crate::mcp::{EraChoice, Revision};
use crate::outcome::catalogue::host::Host;
use crate::outcome::{Coverage, Finding, Status};
use crate::upstream::Upstreams;

pub struct ServerRun<'a> {
    pub endpoint: Endpoint,
    pub server: &'a config::Server,
    pub upstreams: &'a Upstreams,
    pub timeout: Duration,
    pub era: EraChoice,
    /// `None` calls every tool.
    pub call: Option<CallPolicy>,
    /// Whether the user chose it, so that a tool that it leaves out is no skip.
    pub is_policy_named: bool,
    pub is_sandboxed: bool,
    pub lapse: Option<Lapse>,
    pub deep: bool,
    pub hosts: &'a [Host],
    /// Call only these tools; all when empty.
    pub only_tools: &'a [String],
    pub tests: Vec<&'a config::Test>,
    /// Whether the tests make the only calls.
    pub only_tests: bool,
    /// The ids of checks that are silenced.
    pub ignore: &'a [String],
    /// A further revision to test in, where the server speaks it.
    pub also: Option<Revision>,
    /// Calls to repeat.
    pub captured: Vec<Call>,
    /// Whether to keep results for comparison.
    pub observe: bool,
    /// The command that runs this target from `smoke.toml`, if that is where it comes from.
    pub smoke_command: Option<&'a str>,
}

impl ServerRun<'_> {
    fn could_be_sandboxed(&self) -> bool {
        let is_on_stdio = matches!(self.endpoint, Endpoint::Stdio(_));
        is_on_stdio
            && !self.is_sandboxed
            && self.lapse.is_none()
            && crate::process::sandbox::availability().is_ok()
    }

    fn record_command(&self) -> String {
        let smoke = self.smoke_command.unwrap_or("mcp-smoke smoke");
        format!("{smoke} --upstream record")
    }
}

#[derive(Default)]
pub struct ServerResult {
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    pub hosts: BTreeMap<String, Status>,
    /// One for each revision that opened, in order.
    pub observations: Vec<Observation>,
    pub transcript: Vec<String>,
}

impl ServerResult {
    pub fn protocol(&self) -> Option<Revision> {
        self.observations.first().map(|seen| seen.revision)
    }

    /// Adds a pass over the server. A later one adds only what is new, and names its revision.
    fn add(&mut self, findings: Vec<Finding>, seen: Option<Observation>) {
        let key = |it: &Finding| (it.id.clone(), it.subject.clone(), driver::fault_of(it));
        let known: HashSet<_> = self.findings.iter().map(key).collect();
        let label = seen
            .as_ref()
            .filter(|_| !known.is_empty())
            .map(|seen| seen.revision);
        for mut finding in findings.into_iter().filter(|it| !known.contains(&key(it))) {
            if let Some(revision) = label.filter(|it| !finding.message.contains(it.as_str())) {
                finding.message += &format!(" (in {revision})");
            }
            self.findings.push(finding);
        }
        self.observations.extend(seen);
    }

    /// Lists and calls, and under `--deep` reads and probes.
    async fn test_session(&mut self, server: &mut Driver<'_>) -> Pass {
        let tools = listing::tools(server).await;
        let listed = tools.as_deref().unwrap_or_default();
        let callable = calling::callable(server, listed, &mut self.coverage).await;
        let called = calling::call_tools(server, callable.clone(), &mut self.coverage).await;
        if std::mem::take(&mut server.conditions.skips_sleeps) {
            // What follows should meet the server as it is.
            server.process.take();
        }
        let callable = tools.is_some().then_some(callable);
        listing::the_rest(server, tools).await;
        if !server.run.only_tests {
            apps::read(server).await;
            probes::tokens::run(server, &called).await;
        }
        hosts::judge(server, &called, &mut self.hosts).await;
        let mut if_modern_only = None;
        if server.run.deep && !server.run.only_tests {
            content::read(server).await;
            if_modern_only = probes::run(server, &called).await;
        } else {
            let found = lifecycle::confirm_alive(server).await;
            found.into_iter().for_each(|it| server.add_once(it));
        }
        Pass {
            callable,
            called,
            if_modern_only,
        }
    }

    /// A tool that a test has verified needs no advice on how to verify it.
    async fn run_tests(&mut self, server: &mut Driver<'_>, pass: &Pass, is_unused: bool) {
        let Some(tools) = &pass.callable else { return };
        let mut by_tests = Coverage::default();
        steps::run(server, tools, &mut by_tests, is_unused).await;
        hosts::judge_tests(server, &mut self.hosts).await;
        let is_settled = |it: &Finding| {
            it.status == Status::Skip && it.test.is_empty() && by_tests.is_verified(&it.subject)
        };
        server
            .findings
            .retain(|it| !is_settled(it) || it.id.starts_with("server."));
        by_tests
            .tools
            .into_iter()
            .for_each(|tool| self.coverage.note(tool));
    }
}

/// What the first process of a revision leaves for the checks that follow.
struct Pass {
    /// `None` where the tools could not be listed.
    callable: Option<Vec<Arc<Tool>>>,
    called: Vec<Called>,
    /// A finding that stands if the server proves to have no legacy era.
    if_modern_only: Option<Finding>,
}

fn first_wanted(era: EraChoice) -> Wanted {
    match era {
        EraChoice::Auto => Wanted::Auto,
        EraChoice::Modern | EraChoice::Both => Wanted::Revision(Revision::MODERN),
        EraChoice::Legacy => Wanted::Revision(Revision::NEWEST_LEGACY),
    }
}

pub async fn test(run: &ServerRun<'_>) -> ServerResult {
    let log = Log::default();
    let mut result = ServerResult::default();
    let mut legacy = (run.era == EraChoice::Both).then_some(true);
    let (mut seen, mut if_modern_only) = (None, None);
    let (process, mut findings) = lifecycle::open(run, &log, first_wanted(run.era), true).await;
    findings.extend(super::upstream::against_description(
        &run.upstreams.since(0),
        None,
    ));
    if let Some(process) = process {
        let mut server = Driver::new(run, &log, &mut findings, process);
        let pass = result.test_session(&mut server).await;
        if run.deep && !run.only_tests {
            probes::upstream_faults::run(&mut server, &pass.called).await;
            probes::host_starts::run(&mut server, &pass.called, &mut result.hosts).await;
        }
        result.run_tests(&mut server, &pass, run.only_tests).await;
        if_modern_only = pass.if_modern_only;
        server.close().await;
        if run.era == EraChoice::Auto && server.is_modern() && run.deep {
            // A server that lists legacy revisions has promised the handshake.
            legacy = Some(server.names_legacy_revisions());
        }
        seen = Some(server.seen);
    }
    result.add(findings, seen);
    let legacy = legacy.map(|is_promised| (Revision::NEWEST_LEGACY, is_promised));
    for (revision, is_promised) in legacy.into_iter().chain(run.also.map(|it| (it, false))) {
        let is_pointless = result.observations.is_empty() && run.era != EraChoice::Both;
        let was_tested = result.observations.iter().any(|it| it.revision == revision);
        let is_too_new = result.protocol().is_some_and(|newest| newest < revision);
        if is_pointless || was_tested || is_too_new {
            continue;
        }
        let wanted = Wanted::Revision(revision);
        let (process, mut findings) = lifecycle::open(run, &log, wanted, is_promised).await;
        let Some(process) = process else {
            result.findings.extend(if_modern_only.take());
            result.add(findings, None);
            continue;
        };
        let mut server = Driver::new(run, &log, &mut findings, process);
        let pass = result.test_session(&mut server).await;
        result.run_tests(&mut server, &pass, run.only_tests).await;
        server.close().await;
        let seen = server.seen;
        result.add(findings, Some(seen));
    }
    result.transcript = log.take_transcript();
    result
}

/// Lists and calls on a running server, or on a new one. Gives it back unless something about it
/// was wrong that a later warm run would not see again. With `only_open`, it is just started.
pub async fn test_warm(
    run: &ServerRun<'_>,
    running: Option<Process>,
    only_open: bool,
) -> (ServerResult, Option<Process>) {
    let log = running
        .as_ref()
        .map_or_else(Log::default, |it| it.session.log().clone());
    let (mut process, mut findings) = match running {
        Some(process) => (Some(process), Vec::new()),
        None => lifecycle::open(run, &log, first_wanted(run.era), true).await,
    };
    let (mut result, mut seen) = (ServerResult::default(), None);
    if let Some(opened) = process {
        let mut server = Driver::new(run, &log, &mut findings, opened);
        let pass = if only_open {
            None
        } else {
            Some(result.test_session(&mut server).await)
        };
        // A process that was cut off from live upstreams keeps every other from them too.
        process = server.detach().filter(|process| process.cut_off.is_none());
        if let Some(pass) = pass.filter(|_| !run.tests.is_empty()) {
            // One that cannot run twice at once gives way to its tests.
            let wanted = Wanted::Revision(server.seen.revision);
            let beside = lifecycle::start(run, &log, wanted, server.conditions).await;
            server.process = beside.ok().map(|(process, _)| process);
            process.take_if(|_| server.process.is_none());
            result.run_tests(&mut server, &pass, true).await;
            server.close().await;
        }
        seen = Some(server.seen);
    }
    let is_about_a_call = |id: &str| {
        ["tool.", "upstream.", "test."]
            .iter()
            .any(|area| id.starts_with(area))
    };
    let is_clean = findings
        .iter()
        .all(|it| it.status == Status::Pass || is_about_a_call(&it.id));
    result.add(findings, seen);
    // No result of a warm run shows it, and it must not grow with each.
    log.take_transcript();
    (
        result,
        process.filter(|process| is_clean && process.session.is_sound()),
    )
}
