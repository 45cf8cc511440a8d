//! The session with a server in one revision, over as many processes as its crashes take.

use std::borrow::Borrow;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::launch::{Conditions, Process};
use super::{ServerRun, excuse, failure, lifecycle, wire};
use crate::checks::diagnose::error_text;
use crate::checks::hosts::Answer;
use crate::json::items;
use crate::mcp::client::{Failure, Log, Reply, Session, Shutdown, Wanted};
use crate::mcp::observation::Observation;
use crate::mcp::{Era, Revision};
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::upstream::UNDECLARED;
use crate::outcome::{Finding, Status};

/// For a request that a server makes by itself to fail, and to end it.
const IDLE_WAIT: Duration = Duration::from_secs(2);
const SLOW_START: Duration = Duration::from_secs(3);
const IDLE_POLL: Duration = Duration::from_millis(20);

pub struct Driver<'a> {
    pub run: &'a ServerRun<'a>,
    pub log: &'a Log,
    /// In the order in which they were made. The driver adds those about the wire and restarts.
    pub findings: &'a mut Vec<Finding>,
    pub seen: Observation,
    pub tool_pages: usize,
    /// Those that the rules of hosts have yet to see.
    pub answers: Vec<Answer>,
    pub process: Option<Process>,
    /// Of the next start.
    pub conditions: Conditions,
    /// Of a process that a probe starts for itself, which need not sit out a start's retries again.
    pub for_probes: Conditions,
    /// Whether the server has proved to retry refused requests at length.
    pub retries_at_length: bool,
    /// Whether the last call's stderr was not waited for, so that some of it may yet come.
    pub stderr_may_lag: bool,
    /// Set once a restart has failed or proved useless, so that it is not tried for every tool.
    pub is_lost: bool,
    was_left_idle: bool,
    /// A later process may have been asked too little to call its run a success.
    is_first_process: bool,
}

impl<'a> Driver<'a> {
    pub fn new(
        run: &'a ServerRun<'a>,
        log: &'a Log,
        findings: &'a mut Vec<Finding>,
        process: Process,
    ) -> Self {
        let refusals = run.upstreams.since(process.traffic_mark);
        let refusals = refusals.iter().filter(|it| excuse::is_down(it)).count();
        Self {
            for_probes: Conditions {
                skips_sleeps: refusals > 1 && process.opened_in > SLOW_START,
                ..Conditions::default()
            },
            run,
            log,
            findings,
            seen: Observation {
                revision: process.session.revision,
                opening: process.session.opening.clone(),
                lists: Default::default(),
                calls: Vec::new(),
                notifications: Vec::new(),
            },
            process: Some(process),
            conditions: Conditions::default(),
            retries_at_length: false,
            tool_pages: 0,
            answers: Vec::new(),
            stderr_may_lag: false,
            is_lost: false,
            was_left_idle: false,
            is_first_process: true,
        }
    }

    pub fn is_modern(&self) -> bool {
        self.seen.revision.era() == Era::Modern
    }

    pub fn capability(&self, name: &str) -> Option<&Value> {
        let declared = self.seen.opening["capabilities"].get(name);
        declared.filter(|capability| !capability.is_null())
    }

    pub fn names_legacy_revisions(&self) -> bool {
        items(&self.seen.opening["supportedVersions"])
            .filter_map(|name| Revision::parse(name.as_str()?))
            .any(|revision| revision.era() == Era::Legacy)
    }

    pub fn listed(&self, method: &str) -> &[Value] {
        self.seen.lists.get(method).map_or(&[], Vec::as_slice)
    }

    /// A request without side effects that every server of this era answers.
    pub fn harmless_method(&self) -> &'static str {
        match self.capability("tools") {
            _ if self.is_modern() => "server/discover",
            Some(_) => "tools/list",
            None => "ping",
        }
    }

    pub fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        self.findings.extend(findings);
    }

    /// A process fit for the next request: after a crash or a hang, a new one. `None`, here and in
    /// all that builds on it, means that the server cannot be started again, which is reported.
    pub async fn live_process(&mut self) -> Option<&mut Process> {
        if !self
            .process
            .as_ref()
            .is_some_and(|it| it.session.is_sound())
        {
            self.close().await;
            if self.is_lost {
                return None;
            }
            match lifecycle::start(
                self.run,
                self.log,
                Wanted::Revision(self.seen.revision),
                self.conditions,
            )
            .await
            {
                Ok((process, _)) => self.process = Some(process),
                Err(unopened) => {
                    self.is_lost = true;
                    let finding = unopened.finding;
                    self.add([
                        finding.after("the remaining checks did not run, since on a restart ")
                    ]);
                }
            }
            self.note_anomalies("");
        }
        self.process.as_mut()
    }

    pub async fn live(&mut self) -> Option<&mut Session> {
        Some(&mut self.live_process().await?.session)
    }

    pub async fn ask(&mut self, method: &str, params: Value) -> Option<Reply> {
        let reply = self.live().await?.request(method, params).await;
        self.note_anomalies("");
        Some(reply)
    }

    /// Reports what was odd on the wire since the last time. Returns whether any of it fails.
    pub fn note_anomalies(&mut self, subject: &str) -> bool {
        let found = wire::judge(self.log.take_anomalies(), &self.run.endpoint, subject);
        let were_any = found.iter().any(|it| it.status == Status::Fail);
        found.into_iter().for_each(|finding| self.add_once(finding));
        were_any
    }

    /// One fault is one finding, however many requests show it.
    pub fn add_once(&mut self, finding: Finding) {
        let mut known = self.findings.iter().filter(|it| it.id == finding.id);
        if !known.any(|it| fault_of(it) == fault_of(&finding)) {
            self.findings.push(finding);
        }
    }

    pub async fn stderr_since(&mut self, mark: usize) -> String {
        match &mut self.process {
            Some(process) => process.session.stderr_since(mark).await,
            None => String::new(),
        }
    }

    /// After an exit in an outage, the skip if that also ends a process that is asked nothing.
    /// The request is then not to blame, and no further process would last.
    pub async fn dies_unasked(&mut self) -> Option<Finding> {
        error_text::fatal_outage(&self.stderr_since(0).await)?;
        if std::mem::replace(&mut self.was_left_idle, true) {
            return None;
        }
        let (run, wanted) = (self.run, Wanted::Revision(self.seen.revision));
        let mark = run.upstreams.mark();
        let excuse = match lifecycle::start(run, self.log, wanted, self.conditions).await {
            Ok((mut idle, _)) => {
                let deadline = Instant::now() + IDLE_WAIT;
                while !idle.session.has_exited() {
                    (Instant::now() < deadline).then_some(())?;
                    tokio::time::sleep(IDLE_POLL).await;
                }
                let said = idle.session.stderr_since(0).await;
                error_text::fatal_outage(&said)?;
                excuse::for_breakdown(run, &said, &run.upstreams.since(mark))?
                    .after("the server dies even when it is asked nothing, and is ")
                    .output("stderr", &said)
            }
            Err(unopened) => Some(unopened.finding).filter(|it| it.status == Status::Skip)?,
        };
        self.is_lost = true;
        Some(excuse)
    }

    /// The finding for a request that should have had a result.
    pub async fn unanswered(&mut self, check: &Check, request: &str, failure: &Failure) -> Finding {
        if matches!(failure, Failure::Exited(_))
            && let Some(excuse) = self.dies_unasked().await
        {
            return excuse;
        }
        let stderr = self.stderr_since(0).await;
        // A request of its own, made in the background, may be what ended it.
        let excuse = matches!(failure, Failure::Exited(_))
            .then(|| excuse::for_breakdown(self.run, &stderr, &[]));
        let finding = excuse.flatten().filter(|it| it.id == UNDECLARED.id);
        finding
            .unwrap_or_else(|| failure::of_request(self.run, check, request, failure))
            .output("stderr", &stderr)
    }

    /// Adds a probe's verdict, or the finding for a request that left nothing to judge.
    pub async fn record(
        &mut self,
        check: &Check,
        subject: &str,
        request: &str,
        verdict: Result<Finding, impl Borrow<Failure>>,
    ) {
        let finding = match verdict {
            Ok(finding) => finding,
            Err(failure) => self.unanswered(check, request, failure.borrow()).await,
        };
        self.add([finding.about(subject)]);
    }

    /// Takes the process, keeping what it has said.
    pub fn detach(&mut self) -> Option<Process> {
        let mut process = self.process.take()?;
        self.seen
            .notifications
            .append(&mut process.session.notifications);
        Some(process)
    }

    pub async fn close(&mut self) {
        // One that is still retrying is not held to a prompt exit.
        if let Some(mut process) = self.detach().filter(|it| !it.has_abandoned_calls) {
            let stderr = process.session.stderr().map(|it| (it.mark(), it));
            let shutdown = process.session.close().await;
            let said = stderr.map(|(mark, it)| it.since(mark)).unwrap_or_default();
            self.note_anomalies("");
            let is_only_status =
                matches!(shutdown, Shutdown::Exited(status) if status.code().is_some());
            if self.is_first_process || !is_only_status {
                lifecycle::judge_shutdown(shutdown, &said)
                    .into_iter()
                    .for_each(|it| self.add_once(it));
            }
        }
        self.is_first_process = false;
    }
}

/// What a finding says, whichever revision showed it.
pub fn fault_of(finding: &Finding) -> String {
    let revisions = Revision::ALL
        .iter()
        .filter(|_| finding.status > Status::Pass);
    revisions.fold(finding.problem().to_owned(), |text, revision| {
        text.replace(revision.as_str(), "")
    })
}
