//! The session with a server in one revision, over as many processes as its crashes take.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::launch::{self, Process};
use super::run::ServerRun;
use crate::checks::diagnose;
use crate::checks::trace::probes::Probe;
use crate::checks::trace::{
    Attempt, Conditions, Entry, FailedStart, Idle, Outcome, Trace, Unanswered, traffic,
};
use crate::mcp::client::{Anomaly, Failure, Log, Session, Wanted};
use crate::mcp::{Era, Revision};
use crate::schema;
use crate::upstream::Exchange;

/// For a request that a server makes by itself to fail, and to end it.
const IDLE_WAIT: Duration = Duration::from_secs(2);
const SLOW_START: Duration = Duration::from_secs(3);
const IDLE_POLL: Duration = Duration::from_millis(20);

pub struct Driver<'a> {
    pub run: &'a ServerRun<'a>,
    pub log: &'a Log,
    pub trace: &'a mut Trace,
    pub revision: Revision,
    pub opening: Value,
    pub process: Option<Process>,
    /// Of the next start.
    pub conditions: Conditions,
    /// Whether to go on after an error without waiting for the rest of its stderr.
    pub is_hasty: bool,
    pub(super) habits: Habits,
}

/// What has been learned of the server, so that no time is spent on it twice.
#[derive(Default)]
pub(super) struct Habits {
    retries_at_start: bool,
    /// Whether it has proved to retry refused requests at length.
    pub retries_at_length: bool,
    /// Whether the last call's stderr was not waited for, so that some of it may yet come.
    pub stderr_may_lag: bool,
    /// Set once a restart has failed or proved useless, so that it is not tried for every tool.
    is_lost: bool,
    was_left_idle: bool,
    has_ended_once: bool,
}

impl<'a> Driver<'a> {
    /// Starts a server. Unless `is_promised`, it may turn the wanted era down.
    pub async fn open(
        run: &'a ServerRun<'a>,
        log: &'a Log,
        trace: &'a mut Trace,
        (wanted, is_promised): (Wanted, bool),
        mut conditions: Conditions,
    ) -> Option<Self> {
        // This runs once the first message is written, while the server is still starting.
        tokio::spawn(schema::off_thread(schema::warm_up));
        let mut started = launch::start(run, log, wanted, conditions).await;
        // A server that cannot read a guess may well start without any reply.
        if started
            .as_ref()
            .is_err_and(|start| start.exchanges.iter().any(Exchange::is_guessed))
        {
            log.take_anomalies();
            conditions.refuses_at_start = true;
            started = launch::start(run, log, wanted, conditions).await;
        }
        note_anomalies(log, trace, "");
        match started {
            Ok((process, trouble)) => {
                trace.entries.push(Entry::Opened {
                    revision: process.session.revision,
                    opening: process.session.opening.clone(),
                    trouble,
                    exchanges: run.upstreams.since(process.traffic_mark),
                });
                Some(Self::around(run, log, trace, process, conditions))
            }
            Err(start) => {
                trace.entries.push(Entry::Unopened { start, is_promised });
                None
            }
        }
    }

    /// Goes on with a process that an earlier run left running.
    pub fn resume(
        run: &'a ServerRun<'a>,
        log: &'a Log,
        trace: &'a mut Trace,
        process: Process,
    ) -> Self {
        trace.entries.push(Entry::Opened {
            revision: process.session.revision,
            opening: process.session.opening.clone(),
            trouble: None,
            exchanges: Vec::new(),
        });
        Self::around(run, log, trace, process, Conditions::default())
    }

    fn around(
        run: &'a ServerRun<'a>,
        log: &'a Log,
        trace: &'a mut Trace,
        process: Process,
        conditions: Conditions,
    ) -> Self {
        let exchanges = run.upstreams.since(process.traffic_mark);
        let refusals = exchanges
            .iter()
            .filter(|exchange| traffic::is_down(exchange))
            .count();
        Self {
            run,
            log,
            trace,
            revision: process.session.revision,
            opening: process.session.opening.clone(),
            habits: Habits {
                retries_at_start: refusals > 1 && process.opened_in > SLOW_START,
                ..Habits::default()
            },
            process: Some(process),
            conditions,
            is_hasty: false,
        }
    }

    /// For further processes of the same server, the first of which starts when it is needed.
    pub fn beside<'b>(
        &self,
        log: &'b Log,
        trace: &'b mut Trace,
        conditions: Conditions,
    ) -> Driver<'b>
    where
        'a: 'b,
    {
        Driver {
            run: self.run,
            log,
            trace,
            revision: self.revision,
            opening: self.opening.clone(),
            process: None,
            conditions,
            is_hasty: false,
            habits: Habits::default(),
        }
    }

    pub fn is_modern(&self) -> bool {
        self.revision.era() == Era::Modern
    }

    pub fn is_lost(&self) -> bool {
        self.habits.is_lost
    }

    /// Of a process that a probe starts for itself, which need not sit out a start's retries again.
    pub fn for_probes(&self) -> Conditions {
        Conditions {
            skips_sleeps: self.habits.retries_at_start,
            refuses_at_start: self.conditions.refuses_at_start,
            ..Conditions::default()
        }
    }

    pub fn capability(&self, name: &str) -> Option<&Value> {
        let declared = self.opening["capabilities"].get(name);
        declared.filter(|capability| !capability.is_null())
    }

    /// A request without side effects that every server of this era answers.
    pub fn harmless_method(&self) -> &'static str {
        match self.capability("tools") {
            _ if self.is_modern() => "server/discover",
            Some(_) => "tools/list",
            None => "ping",
        }
    }

    pub fn note(&mut self, entry: Entry) {
        self.trace.entries.push(entry);
    }

    pub fn note_probe(&mut self, probe: Probe) {
        self.note(Entry::Probed(Box::new(probe)));
    }

    /// Writes down and returns what was odd on the wire since the last time.
    pub fn note_anomalies(&mut self, subject: &str) -> Vec<Anomaly> {
        note_anomalies(self.log, self.trace, subject)
    }

    /// The same for a request. A guess that lacks a member can make an invalid result of a sound one.
    pub(super) fn note_anomalies_of(&mut self, attempt: &Attempt) -> Vec<Anomaly> {
        let anomalies = self.log.take_anomalies();
        let mut held = anomalies.clone();
        if attempt.rests_on_guess() {
            held.retain(|anomaly| !matches!(anomaly, Anomaly::Invalid { .. }));
        }
        note_odd(self.trace, &attempt.request.subject, held);
        anomalies
    }

    /// A further process in this revision.
    pub async fn start(&self, conditions: Conditions) -> Result<Process, Box<FailedStart>> {
        let wanted = Wanted::Revision(self.revision);
        Ok(launch::start(self.run, self.log, wanted, conditions)
            .await?
            .0)
    }

    /// A process fit for the next request: after a crash or a hang, a new one. `None`, here and in
    /// all that builds on it, means that the server cannot be started again, which is written down.
    pub async fn live_process(&mut self) -> Option<&mut Process> {
        if !self
            .process
            .as_mut()
            .is_some_and(|process| process.session.is_sound() && !process.tmp.has_lost_a_service())
        {
            self.close().await;
            if self.is_lost() {
                return None;
            }
            match self.start(self.conditions).await {
                Ok(process) => self.process = Some(process),
                Err(start) => {
                    self.habits.is_lost = true;
                    self.note(Entry::Lost(start));
                }
            }
            self.note_anomalies("");
        }
        self.process.as_mut()
    }

    pub async fn live(&mut self) -> Option<&mut Session> {
        Some(&mut self.live_process().await?.session)
    }

    pub async fn ask(&mut self, method: &str, params: Value) -> Option<Outcome> {
        let reply = self.live().await?.request(method, params).await;
        self.note_anomalies("");
        Some(self.outcome(reply).await)
    }

    /// `reply`, with the evidence around it if it is a failure.
    pub async fn outcome<T>(&mut self, reply: Result<T, Failure>) -> Outcome<T> {
        let mut unanswered: Box<Unanswered> = match reply {
            Ok(result) => return Ok(result),
            Err(failure) => failure.into(),
        };
        if let Some(process) = &mut self.process {
            unanswered.stderr = match unanswered.failure {
                // Most of these are refusals that a probe asked for, and not worth a wait.
                Failure::Error(_) => process.session.stderr_so_far(0).await,
                _ => process.session.stderr_since(0).await,
            };
            unanswered.exchanges = self.run.upstreams.since(process.traffic_mark);
            unanswered.denials = process.denials.since(0);
        }
        if matches!(unanswered.failure, Failure::Exited(_)) {
            unanswered.idle = self.leave_one_idle().await;
        }
        Err(unanswered)
    }

    pub async fn stderr_since(&mut self, mark: usize) -> String {
        match &mut self.process {
            Some(process) => process.session.stderr_since(mark).await,
            None => String::new(),
        }
    }

    /// After an exit in an outage: whether that also ends a process that is asked nothing. The
    /// request is then not to blame, and no further process would last.
    pub(super) async fn leave_one_idle(&mut self) -> Option<Idle> {
        diagnose::fatal_outage(&self.stderr_since(0).await)?;
        if std::mem::replace(&mut self.habits.was_left_idle, true) {
            return None;
        }
        let idle = match self.start(self.conditions).await {
            Ok(mut idle) => {
                wait_for_exit(&mut idle.session).await?;
                let stderr = idle.session.stderr_since(0).await;
                diagnose::fatal_outage(&stderr)?;
                Idle::Died {
                    stderr,
                    exchanges: self.run.upstreams.since(idle.traffic_mark),
                    denials: idle.denials.since(0),
                }
            }
            Err(start) => {
                diagnose::fatal_outage(&start.said()?)?;
                Idle::Unstarted(start)
            }
        };
        self.habits.is_lost = true;
        Some(idle)
    }

    /// Takes the process, keeping what it has said.
    pub fn detach(&mut self) -> Option<Process> {
        let mut process = self.process.take()?;
        self.note(Entry::Notified(std::mem::take(
            &mut process.session.notifications,
        )));
        Some(process)
    }

    pub async fn close(&mut self) {
        let is_first_process = !std::mem::replace(&mut self.habits.has_ended_once, true);
        // A process that is still retrying is not held to a prompt exit.
        if let Some(mut process) = self.detach().filter(|process| !process.has_abandoned_calls) {
            let capture = process
                .session
                .stderr()
                .map(|capture| (capture.mark(), capture));
            let shutdown = process.session.close().await;
            let stderr = capture
                .map(|(mark, capture)| capture.since(mark))
                .unwrap_or_default();
            self.note_anomalies("");
            self.note(Entry::Ended {
                shutdown,
                stderr,
                is_first_process,
            });
        }
    }
}

/// `None` if a process that is asked nothing keeps running.
pub async fn wait_for_exit(session: &mut Session) -> Option<()> {
    let deadline = Instant::now() + IDLE_WAIT;
    while !session.has_exited() {
        (Instant::now() < deadline).then_some(())?;
        tokio::time::sleep(IDLE_POLL).await;
    }
    Some(())
}

fn note_anomalies(log: &Log, trace: &mut Trace, subject: &str) -> Vec<Anomaly> {
    let anomalies = log.take_anomalies();
    note_odd(trace, subject, anomalies.clone());
    anomalies
}

fn note_odd(trace: &mut Trace, subject: &str, anomalies: Vec<Anomaly>) {
    if !anomalies.is_empty() {
        let subject = subject.to_owned();
        trace.entries.push(Entry::Odd { subject, anomalies });
    }
}
