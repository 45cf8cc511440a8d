//! Clients, and the jobs that take more than one target.

use super::Runner;
use crate::checks::client::{self, CallLimits, ClientRun, Observed};
use crate::checks::{parity, suite};
use crate::config::{Client, Role, Target};
use crate::mcp::observation::Observation;
use crate::mcp::{EraChoice, Revision};
use crate::mock::Scenario;
use crate::outcome::catalogue::build::{SANDBOX, VERIFIED};
use crate::outcome::{Finding, Pair, Phase, TargetReport};
use crate::process::{Sandbox, sandbox};
use crate::toolchain::Built;
use crate::upstream;

pub(super) fn note(observed: Observed, report: &mut TargetReport) {
    report.protocol = report
        .protocol
        .take()
        .or(observed.protocol.map(|revision| revision.to_string()));
    report.checks.extend(observed.findings);
    report.transcript.extend(observed.transcript);
}

impl Runner<'_> {
    pub(super) async fn test_client(
        &self,
        target: &Target,
        settings: &Client,
        built: &Built,
        report: &mut TargetReport,
    ) {
        let mut command = built.command.clone().unwrap_or_default();
        let is_promised = settings.sandbox && self.settings.options.sandbox != Some(false);
        if self.confines_clients || is_promised && settings.standalone.is_some() {
            if let Err(why) = sandbox::availability() {
                let message = format!(
                    "not run, since it may call any tool of its own server, and the sandbox is not available: {why}"
                );
                return report.checks.push(SANDBOX.skip(message));
            }
            command.sandbox = Some(Sandbox::default());
        }
        // Without this folder the client is only slower.
        let _preload = (command.sandbox.is_some()).then(|| upstream::keep_bytecode(&mut command));
        let run = ClientRun {
            command: &command,
            stdin: &settings.stdin,
            timeout: self.timeout(target),
        };
        if let Some(contains) = &settings.standalone {
            return report.checks.push(client::standalone(&run, contains).await);
        }
        report
            .checks
            .extend(self.unconfined(settings).filter(|_| !self.confines_clients));
        let deep = self.settings.options.deep;
        let scenarios = if deep {
            Scenario::deep()
        } else {
            vec![Scenario::Basic]
        };
        let tell = |finding: &Finding| self.tell_failure(&report.name, target, finding);
        let observed = client::scenarios(&run, &scenarios, &tell).await;
        note(observed, report);
        if let Some(chat) = settings.chat.as_ref().filter(|_| deep) {
            note(client::chat(&run, chat, &self.redactor).await, report);
        }
    }

    /// The skip for a client to which the sandbox applies.
    fn unconfined(&self, client: &Client) -> Option<Finding> {
        let applies = client.sandbox && self.settings.options.sandbox != Some(false);
        let message = "the client ran unconfined, since the sandbox confines only servers and standalone clients; to accept that, give it `sandbox = false`";
        applies.then(|| SANDBOX.skip(message))
    }

    pub(super) async fn test_pair(
        &self,
        client: &Target,
        server: &Target,
        report: &mut TargetReport,
    ) {
        report.pair = Some(Pair {
            client: client.name.clone(),
            server: server.name.clone(),
        });
        let (Role::Client(client_settings), Role::Server(server_settings)) =
            (&client.role, &server.role)
        else {
            return;
        };
        let options = &self.settings.options;
        let is_promised = server_settings.sandbox || options.sandbox == Some(true);
        if is_promised && options.sandbox_of(server_settings) != Ok(true) {
            let message = format!(
                "not run, since {} is not in the sandbox, and a client may call any of its tools",
                server.name
            );
            return report.checks.push(SANDBOX.skip(message));
        }
        report.checks.extend(self.unconfined(client_settings));
        let mut commands = Vec::new();
        for side in [client, server] {
            match self.shared_build(side).await {
                Ok(built) => commands.push(built.command.clone().unwrap_or_default()),
                Err(finding) => {
                    let message = format!(
                        "not run, since {} is not built: {}",
                        side.name, finding.message
                    );
                    return report.checks.push(VERIFIED.skip(message));
                }
            }
        }
        let started = self.enter(report, Phase::Test);
        match self.start_upstreams(server, server_settings, false).await {
            Ok(upstreams) => {
                let timeout = self.timeout(client).max(self.timeout(server));
                let run = ClientRun {
                    command: &commands[0],
                    stdin: &client_settings.stdin,
                    timeout,
                };
                let server =
                    options.run_of(server_settings, Some(&commands[1]), &upstreams, timeout);
                match suite::launch(&server).await {
                    Ok(launch) => note(
                        client::pair(&run, &launch.endpoint, &CallLimits::of(&server)).await,
                        report,
                    ),
                    Err(finding) => report.checks.push(finding.about("server")),
                }
            }
            Err(finding) => report.checks.push(finding),
        }
        self.leave(report, Phase::Test, started);
    }

    /// Runs the members anew, so that it needs no other job, which may be in another shard.
    pub(super) async fn test_parity(&self, members: &[&Target], report: &mut TargetReport) {
        for member in members {
            let _ = self.shared_build(member).await;
        }
        let started = self.enter(report, Phase::Test);
        let mut seen = Vec::new();
        for member in members {
            seen.push(self.observe(member, None).await);
        }
        let shared = seen
            .iter()
            .filter_map(|observations| Some(observations.first()?.revision))
            .min();
        for (member, observations) in members.iter().zip(&mut seen) {
            if observations
                .first()
                .is_some_and(|newest| Some(newest.revision) != shared)
            {
                *observations = self.observe(member, shared).await;
            }
        }
        report.protocol = shared.map(|revision| revision.to_string());
        let named: Vec<_> = members
            .iter()
            .zip(&seen)
            .map(|(member, seen)| (member.name.as_str(), seen.as_slice()))
            .collect();
        report.checks.extend(parity::compare(&named));
        self.leave(report, Phase::Test, started);
    }

    /// Nothing for a member that cannot run; its own job says why.
    async fn observe(&self, member: &Target, also: Option<Revision>) -> Vec<Observation> {
        let (Role::Server(settings), Ok(built)) = (&member.role, self.shared_build(member).await)
        else {
            return Vec::new();
        };
        let Ok(upstreams) = self.start_upstreams(member, settings, false).await else {
            return Vec::new();
        };
        let mut run = self.settings.options.run_of(
            settings,
            built.command.as_ref(),
            &upstreams,
            self.timeout(member),
        );
        run.tests.clear();
        (run.deep, run.observe, run.also) = (false, true, also);
        if run.era == EraChoice::Both {
            run.era = EraChoice::Auto;
        }
        suite::test(&run).await.observations
    }
}
