//! The passes over a server, one for each revision, and the order of what each asks.

use std::sync::Arc;

use super::called::Called;
use super::{calling, content, further, hosts, listing, probes, steps, variations};
use crate::checks::drive::{Driver, Launch, Process, ServerRun};
use crate::checks::judge::{self, ServerResult};
use crate::checks::trace::{Conditions, Setting, Trace};
use crate::json::items;
use crate::mcp::client::{Log, Wanted};
use crate::mcp::{Era, EraChoice, Revision};
use crate::outcome::{Finding, Status};
use crate::schema;

/// The traces of one server's test.
pub struct Passes<'a> {
    run: &'a ServerRun<'a>,
    log: Log,
    setting: Arc<Setting>,
    pub traces: Vec<Trace>,
}

impl<'a> Passes<'a> {
    pub fn new(run: &'a ServerRun<'a>, log: Log) -> Self {
        Self {
            run,
            log,
            setting: Arc::new(run.setting()),
            traces: Vec::new(),
        }
    }

    /// Begins a pass in the era that the user chose, with the `running` process if there is one.
    pub async fn open_first(&mut self, running: Option<Process>) -> Option<Driver<'_>> {
        let wanted = match self.run.era {
            EraChoice::Auto => Wanted::Auto,
            EraChoice::Modern | EraChoice::Both => Wanted::Revision(Revision::MODERN),
            EraChoice::Legacy => Wanted::Revision(Revision::NEWEST_LEGACY),
        };
        self.open((wanted, true), running).await
    }

    pub async fn open(
        &mut self,
        wanted: (Wanted, bool),
        running: Option<Process>,
    ) -> Option<Driver<'_>> {
        self.run.upstreams.rewind();
        self.traces.push(Trace::new(&self.setting));
        let trace = self.traces.last_mut()?;
        match running {
            Some(process) => Some(Driver::resume(self.run, &self.log, trace, process)),
            None => Driver::open(self.run, &self.log, trace, wanted, Conditions::default()).await,
        }
    }

    /// The further revision to try for the legacy era, and whether the server has promised it.
    fn legacy(&self) -> Option<(Revision, bool)> {
        let is_promised = match (self.run.era, self.traces.first()?.opening()) {
            (EraChoice::Both, _) => true,
            // A server that lists legacy revisions has promised the handshake.
            (EraChoice::Auto, Some((Revision::MODERN, opening))) if self.run.deep => {
                items(&opening["supportedVersions"])
                    .filter_map(|name| Revision::parse(name.as_str()?))
                    .any(|revision| revision.era() == Era::Legacy)
            }
            _ => return None,
        };
        Some((Revision::NEWEST_LEGACY, is_promised))
    }

    fn is_worth_a_pass(&self, revision: Revision) -> bool {
        let mut opened = self
            .traces
            .iter()
            .filter_map(|trace| Some(trace.opening()?.0))
            .peekable();
        match opened.peek() {
            Some(newest) => *newest > revision && opened.all(|tested| tested != revision),
            None => self.run.era == EraChoice::Both,
        }
    }

    /// The verdict, with the traces that it is made from.
    pub async fn judged(mut self) -> (ServerResult, Vec<Trace>) {
        let traces = std::mem::take(&mut self.traces);
        // Schemas can be costly, and must hold up no other target.
        let (mut result, traces) =
            schema::off_thread(move || (judge::judge(&traces), traces)).await;
        result.transcript = self.log.take_transcript();
        (result, traces)
    }
}

impl Drop for Passes<'_> {
    fn drop(&mut self) {
        if let Some(tell) = self
            .run
            .on_interrupt
            .filter(|_| !self.traces.is_empty() && !std::thread::panicking())
        {
            let findings = judge::judge(&self.traces).findings;
            let has_failed = |finding: &&Finding| finding.status == Status::Fail;
            findings.iter().filter(has_failed).for_each(tell);
        }
    }
}

/// Lists and calls, and under `--deep` reads and probes.
async fn examine(server: &mut Driver<'_>) -> Vec<Called> {
    let run = server.run;
    let tools = listing::tools(server).await;
    let called = calling::call_tools(server, tools.as_deref().unwrap_or_default()).await;
    if std::mem::take(&mut server.conditions.skips_sleeps) {
        // What follows should meet the server as it is.
        server.process.take();
    }
    listing::the_rest(server).await;
    if !run.only_tests {
        content::read_interfaces(server).await;
        probes::tokens::run(server, &called).await;
    }
    hosts::try_demands(server, &called).await;
    // A server without tools is judged by what else it offers.
    let has_no_tools = tools.is_some_and(|tools| {
        tools
            .iter()
            .all(|tool| run.server.except.contains_key(&tool.name))
    });
    if !run.only_tests && (run.deep || has_no_tools) {
        content::read(server).await;
    }
    match run.deep && !run.only_tests {
        true => probes::run(server, &called).await,
        false => probes::requests::last(server).await.unwrap_or_default(),
    }
    called
}

async fn whole_pass(server: Option<Driver<'_>>, is_first: bool) {
    let Some(mut server) = server else { return };
    let (called, run) = (examine(&mut server).await, server.run);
    if is_first && run.deep && !run.only_tests {
        variations::again::upstream_faults(&mut server, &called).await;
        probes::host_starts::run(&mut server, &called).await;
    }
    if is_first && run.comparing.is_some() && !run.deep {
        further::calls(&mut server, &called).await;
    }
    steps::run(&mut server, run.only_tests).await;
    server.close().await;
    // Last, since what they leave in a `writable` folder or a database must not upset a test.
    if is_first && run.deep && run.is_sandboxed && !run.only_tests {
        variations::run(&mut server, &called).await;
    }
}

pub async fn test(run: &ServerRun<'_>) -> ServerResult {
    test_traced(run).await.0
}

pub async fn test_traced(run: &ServerRun<'_>) -> (ServerResult, Vec<Trace>) {
    let mut passes = Passes::new(run, Log::default());
    whole_pass(passes.open_first(None).await, true).await;
    for (revision, is_promised) in passes
        .legacy()
        .into_iter()
        .chain(run.also.map(|also| (also, false)))
    {
        if passes.is_worth_a_pass(revision) {
            whole_pass(
                passes
                    .open((Wanted::Revision(revision), is_promised), None)
                    .await,
                false,
            )
            .await;
        }
    }
    passes.judged().await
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
        .map_or_else(Log::default, |process| process.session.log().clone());
    let (mut passes, mut kept) = (Passes::new(run, log), None);
    if let Some(mut server) = passes.open_first(running).await {
        if !only_open {
            examine(&mut server).await;
        }
        // A process that was cut off from live upstreams keeps every other from them too.
        kept = server.detach().filter(|process| process.cut_off.is_none());
        if !only_open && !run.tests.is_empty() {
            server.process = server.start(server.conditions).await.ok();
            // Stop the kept process if need be: a server that holds a lock or a port cannot run beside its tests.
            kept.take_if(|_| server.process.is_none());
            steps::run(&mut server, true).await;
            server.close().await;
        }
    }
    let (mut result, _) = passes.judged().await;
    // No result of a warm run shows it.
    result.transcript.clear();
    let is_about_a_call = |id: &str| {
        ["tool.", "upstream.", "test."]
            .iter()
            .any(|area| id.starts_with(area))
    };
    let is_clean = result
        .findings
        .iter()
        .all(|finding| finding.status == Status::Pass || is_about_a_call(&finding.id));
    (
        result,
        kept.filter(|process| is_clean && process.session.is_sound()),
    )
}

/// All that a process of the server needs, for someone else to start it.
pub async fn launch(run: &ServerRun<'_>) -> Result<Launch, Finding> {
    let launch = Launch::prepare(run, Conditions::default()).await;
    launch.map_err(|error| judge::lifecycle::failed_setup(&error))
}
