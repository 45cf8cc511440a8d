//! One server or client that is in no config.

use std::time::{Instant, SystemTime};

use super::server::test_with_snapshot;
use super::{DEFAULT_TIMEOUT, Options, groups, leftovers};
use crate::checks::client::{self, ClientRun};
use crate::config::Server;
use crate::mock::Scenario;
use crate::outcome::catalogue::upstream::FIXTURE;
use crate::outcome::{Event, Finding, Kind, Phase, Report, Span, TargetReport};
use crate::process::CommandSpec;
use crate::secrets::Redactor;
use crate::upstream::Upstreams;

pub struct Standalone<'a> {
    pub name: String,
    pub rerun: String,
    pub options: Options,
    pub ignore: &'a [String],
    pub redactor: &'a Redactor,
    pub on_event: &'a dyn Fn(Event),
}

impl Standalone<'_> {
    pub async fn server(&self, settings: &Server, command: Option<&CommandSpec>) -> Report {
        let options = &self.options;
        let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let is_sandboxed = options.sandbox_of(settings) == Ok(true);
        let test = async {
            let started = SystemTime::now();
            let upstreams = Upstreams::start(&[], None, timeout, self.redactor, is_sandboxed).await;
            let upstreams = upstreams.map_err(|error| FIXTURE.fail(error.to_string()))?;
            let tell = |finding: &Finding| self.tell_failure(finding);
            let mut run = options.run_of(settings, command, &upstreams, timeout);
            run.on_interrupt = Some(&tell);
            let mut result =
                test_with_snapshot(run, options.update_snapshots, self.ignore, self.redactor).await;
            if let Some(command) = command.filter(|_| !is_sandboxed) {
                result
                    .findings
                    .extend(leftovers::of_command(command, settings, started).await);
            }
            Ok(result)
        };
        let note = |result, report: &mut TargetReport| match result {
            Ok(result) => options.note(settings, result, report),
            Err(finding) => report.checks.push(finding),
        };
        self.report(Kind::Server, test, note).await
    }

    pub async fn client(&self, run: &ClientRun<'_>, scenarios: &[Scenario]) -> Report {
        self.report(
            Kind::Client,
            client::scenarios(run, scenarios, &|finding| self.tell_failure(finding)),
            groups::note,
        )
        .await
    }

    fn tell_failure(&self, finding: &Finding) {
        if !self.ignore.contains(&finding.id) {
            (self.on_event)(Event::Failed {
                name: &self.name,
                finding,
            });
        }
    }

    async fn report<T>(
        &self,
        kind: Kind,
        test: impl Future<Output = T>,
        note: impl FnOnce(T, &mut TargetReport),
    ) -> Report {
        let (name, phase) = (&self.name, Phase::Test);
        (self.on_event)(Event::Queued { name, kind });
        (self.on_event)(Event::Entered { name, phase });
        let started = Instant::now();
        let outcome = super::panic::caught(name, test).await;
        let seconds = started.elapsed().as_secs_f64();
        let mut report = TargetReport {
            name: name.clone(),
            kind,
            seconds,
            rerun: self.rerun.clone(),
            timeline: vec![Span {
                phase,
                start: 0.0,
                seconds,
            }],
            ..TargetReport::default()
        };
        match outcome {
            Ok(outcome) => note(outcome, &mut report),
            Err(finding) => report.checks.push(finding),
        }
        self.options
            .conclude(&mut report, self.ignore, self.redactor);
        (self.on_event)(Event::Finished(&report));
        Report::new(vec![report])
    }
}
