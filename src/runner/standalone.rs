//! One server or client that is in no config.

use std::time::Instant;

use super::server::test_with_snapshot;
use super::{DEFAULT_TIMEOUT, Options, groups, server};
use crate::checks::client::{self, ClientRun};
use crate::config::Server;
use crate::mock::Scenario;
use crate::outcome::{Event, Kind, Phase, Report, Span, TargetReport};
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
        let (options, upstreams) = (&self.options, Upstreams::default());
        let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let run = options.run_of(settings, command, &upstreams, timeout);
        let test = test_with_snapshot(run, options.update_snapshots, self.ignore, self.redactor);
        self.report(Kind::Server, test, server::note).await
    }

    pub async fn client(&self, run: &ClientRun<'_>, scenarios: &[Scenario]) -> Report {
        self.report(
            Kind::Client,
            client::scenarios(run, scenarios),
            groups::note,
        )
        .await
    }

    async fn report<T>(
        &self,
        kind: Kind,
        test: impl Future<Output = T>,
        note: fn(T, &mut TargetReport),
    ) -> Report {
        let (name, phase) = (&self.name, Phase::Test);
        (self.on_event)(Event::Queued { name });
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
