//! A server's test, with its upstreams and its snapshot.

use std::time::SystemTime;

use super::Runner;
use super::base::Tested;
use crate::checks::snapshot::Pinned;
use crate::checks::suite::{self, Explored, ServerResult, ServerRun};
use crate::checks::{package, upstream};
use crate::config::{Server, Target};
use crate::outcome::{Finding, Status, TargetReport};
use crate::secrets::Redactor;
use crate::text::shell_line;
use crate::toolchain::{Built, Shipping};
use crate::upstream::{Mode, Upstreams};

/// Has `run` gather what its snapshot needs. A run of only some tools or tests is not compared.
pub(super) fn open_snapshot(run: &mut ServerRun, update: bool) -> Option<Result<Pinned, Finding>> {
    let dir = run
        .server
        .snapshot
        .as_ref()
        .filter(|_| run.only_tools.is_empty() && !run.only_tests)?;
    Some(Pinned::open(dir, update).inspect(|pinned| {
        (run.also, run.captured, run.observe) = (pinned.revision(), pinned.captured_calls(), true);
    }))
}

/// Compares with the snapshot, or writes it.
pub(super) fn with_snapshot(
    mut result: ServerResult,
    pinned: Option<Result<Pinned, Finding>>,
    ignore: &[String],
    redactor: &Redactor,
) -> ServerResult {
    let heeded = || {
        result
            .findings
            .iter()
            .filter(|finding| !ignore.contains(&finding.id))
            .cloned()
    };
    let verdicts = match pinned {
        Some(Ok(pinned)) => pinned.judge(
            &result.observations,
            &heeded().collect::<Vec<_>>(),
            redactor,
        ),
        Some(Err(finding)) => vec![finding],
        None => Vec::new(),
    };
    result.findings.extend(verdicts);
    result
}

pub(super) async fn test_with_snapshot(
    mut run: ServerRun<'_>,
    update: bool,
    ignore: &[String],
    redactor: &Redactor,
) -> ServerResult {
    let pinned = open_snapshot(&mut run, update);
    with_snapshot(suite::test(&run).await, pinned, ignore, redactor)
}

impl Runner<'_> {
    pub(super) async fn start_upstreams(
        &self,
        target: &Target,
        server: &Server,
        may_record: bool,
    ) -> Result<Upstreams, Finding> {
        let mode = self
            .settings
            .options
            .upstream
            .filter(|mode| may_record || *mode != Mode::Record);
        let started = Upstreams::start(
            &server.upstreams,
            mode,
            self.timeout(target),
            &self.redactor,
            self.settings.options.sandbox_of(server) == Ok(true),
        )
        .await;
        started.map_err(|error| upstream::unusable(&error))
    }

    pub(super) fn smoke_command(&self, target: &Target) -> String {
        shell_line(
            &[
                &self.settings.smoke_command[..],
                std::slice::from_ref(&target.name),
            ]
            .concat(),
        )
    }

    /// Builds and starts a server, and tries its tools. Also gives the requests that it made.
    pub async fn explore(
        &self,
        target: &Target,
        settings: &Server,
    ) -> Result<(Explored, Vec<crate::upstream::Exchange>), Finding> {
        let built = self.shared_build(target).await.clone()?;
        let upstreams = self.start_upstreams(target, settings, false).await?;
        let (command, timeout) = (built.command.as_ref(), self.timeout(target));
        let run = self
            .settings
            .options
            .run_of(settings, command, &upstreams, timeout);
        Ok((suite::explore(&run).await, upstreams.since(0)))
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// Only a target's main run writes fixtures and snapshots.
    pub(super) async fn test_server(
        &self,
        target: &Target,
        server: &Server,
        built: &Built,
        is_main: bool,
        report: &mut TargetReport,
    ) {
        let upstreams = match self.start_upstreams(target, server, is_main).await {
            Ok(upstreams) => upstreams,
            Err(finding) => return report.checks.push(finding),
        };
        let options = &self.settings.options;
        let smoke_command = self.smoke_command(target);
        let name = report.name.clone();
        let tell = |finding: &Finding| self.tell_failure(&name, target, finding);
        let mut run = options.run_of(
            server,
            built.command.as_ref(),
            &upstreams,
            self.timeout(target),
        );
        run.smoke_command = Some(&smoke_command);
        run.ignore = &target.ignore;
        run.on_interrupt = Some(&tell);
        let (update, started) = (options.update_snapshots && is_main, SystemTime::now());
        let is_free = built.command.is_some() && !run.is_sandboxed;
        let against = self.settings.against.as_ref().filter(|_| is_main);
        if against.is_some() {
            run.comparing = self.comparing(server);
            upstreams.remember_live_replies(false);
        }
        let pinned = open_snapshot(&mut run, update);
        let (result, traces) = suite::test_traced(&run).await;
        let trace = traces.into_iter().next().filter(|_| against.is_some());
        let result = with_snapshot(result, pinned, &target.ignore, &self.redactor);
        if let Some(Shipping::Installed(shipped)) = built.shipping.as_deref() {
            report.checks.extend(package::versions(
                shipped,
                &target.dir,
                &result.observations,
            ));
        }
        options.note(server, result, report);
        if is_free {
            report
                .checks
                .extend(self.leftovers(target, server, started).await);
        }
        if let Some(against) = against {
            // The comparison may take long, and be interrupted.
            let failures = report
                .checks
                .iter()
                .filter(|finding| finding.status == Status::Fail);
            failures.for_each(tell);
            let tested = Tested {
                target,
                built,
                upstreams: &upstreams,
                started,
                tools: &report.tools,
            };
            let findings = self.hold_against_base(against, &tested, trace).await;
            report.checks.extend(findings);
        }
        let has_failed = report
            .checks
            .iter()
            .any(|finding| finding.status == Status::Fail && !target.ignore.contains(&finding.id));
        if options.upstream == Some(Mode::Record) && !has_failed && !server.upstreams.is_empty() {
            report
                .checks
                .extend(upstream::save_recording(&upstreams).await);
        }
    }
}
