//! What the command line says of how to test. It overrides the config.

use std::time::Duration;

use crate::checks::suite::{Lapse, ServerResult, ServerRun};
use crate::config::{CallPolicy, Server, Test};
use crate::mcp::EraChoice;
use crate::mcp::client::{Endpoint, HttpEndpoint};
use crate::oauth::Login;
use crate::outcome::catalogue::build::SANDBOX;
use crate::outcome::catalogue::host::Host;
use crate::outcome::catalogue::tool::STEP;
use crate::outcome::{Cause, Finding, Only, Status, TargetReport};
use crate::process::{CommandSpec, sandbox};
use crate::secrets::Redactor;
use crate::upstream::{Mode, Upstreams};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub era: Option<EraChoice>,
    pub call: Option<CallPolicy>,
    pub timeout: Option<Duration>,
    pub upstream: Option<Mode>,
    /// Overrides each server's `sandbox`.
    pub sandbox: Option<bool>,
    pub deep: bool,
    /// Replaces each server's `hosts`.
    pub hosts: Option<Vec<Host>>,
    pub update_snapshots: bool,
    pub build_only: bool,
    pub packaged: bool,
    /// Call only these tools; all when empty.
    pub tools: Vec<String>,
    /// Run only these tests, and make no other call.
    pub tests: Vec<String>,
    pub keep_transcripts: bool,
    /// For programs that may be no servers: wait a while, to see whether each ends by itself.
    pub lingers: bool,
}

impl Options {
    /// Whether `server` is confined, or why it is not although that was asked for.
    pub(super) fn sandbox_of(&self, server: &Server) -> Result<bool, String> {
        if !self.sandbox.unwrap_or(server.sandbox) {
            return Ok(false);
        }
        match server.obstacle_to_sandbox() {
            Some(obstacle) => Err(obstacle.into()),
            None => sandbox::availability().map(|()| true),
        }
    }

    /// Enters what a server's test found.
    pub(super) fn note(&self, server: &Server, result: ServerResult, report: &mut TargetReport) {
        report.protocol = result.protocol().map(|revision| revision.to_string());
        report.tools = result.coverage.tools;
        let names = || report.tools.iter().map(|tool| &tool.name);
        report.tools_excepted = names()
            .filter(|name| server.except.contains_key(*name))
            .count();
        report.only = (self.call.or(server.call) == Some(CallPolicy::None)).then_some(Only::Listed);
        let is_chosen = self.tools.is_empty() || names().any(|name| self.tools.contains(name));
        let is_down_as_asked = self.upstream == Some(Mode::Down)
            && (result.findings.iter()).any(|finding| finding.cause == Cause::Refused);
        // The tests that the user chose may read resources, or expect only errors.
        let has_held = |finding: &Finding| finding.id == STEP.id && finding.status == Status::Pass;
        let held_as_asked = !self.tests.is_empty() && result.findings.iter().any(has_held);
        report.must_verify =
            report.only.is_none() && is_chosen && !is_down_as_asked && !held_as_asked;
        report.hosts = result.hosts;
        report.transcript = result.transcript;
        report.checks.extend(self.sandbox_of(server).err().map(|why| {
            SANDBOX.skip(format!("the sandbox is not available, so the server ran unconfined and no tool that may write was called: {why}"))
        }));
        report.checks.extend(result.findings);
    }

    /// A test of `server` that repeats no capture and keeps no results.
    pub(super) fn run_of<'r>(
        &'r self,
        server: &'r Server,
        command: Option<&CommandSpec>,
        upstreams: &'r Upstreams,
        timeout: Duration,
    ) -> ServerRun<'r> {
        let command = command.cloned();
        let endpoint = match server.url.clone() {
            Some(url) => {
                let (headers, unix_socket) = (server.headers.clone(), server.unix_socket.clone());
                let mut http = HttpEndpoint {
                    url,
                    headers,
                    unix_socket,
                    command,
                    authorizer: None,
                };
                http.authorizer =
                    Login::of(&http, server.oauth.as_ref(), timeout, upstreams.redactor());
                Endpoint::Http(http)
            }
            None => Endpoint::Stdio(command.unwrap_or_default()),
        };
        // A remote server's tools touch real data.
        let is_remote = matches!(&endpoint, Endpoint::Http(http) if !http.is_local());
        let is_sandboxed = self.sandbox_of(server) == Ok(true);
        let usual = if is_remote {
            CallPolicy::ReadOnly
        } else {
            CallPolicy::Safe
        };
        let lapse = match self.sandbox_of(server) {
            Err(_) => Some(Lapse::Impossible),
            Ok(false) if server.sandbox => Some(Lapse::Waived),
            Ok(_) => None,
        };
        // A wide policy was chosen for the sandbox, unless the flag that lifts it came with one.
        let is_too_wide = |policy: &CallPolicy| {
            matches!(policy, CallPolicy::Structured | CallPolicy::All)
                && lapse.is_some_and(|lapse| lapse == Lapse::Impossible || self.call.is_none())
        };
        let named = self
            .call
            .or(server.call)
            .filter(|policy| !is_too_wide(policy));
        let runs = |test: &&Test| match self.tests.as_slice() {
            _ if named == Some(CallPolicy::None) => false,
            [] => self.tools.is_empty(),
            chosen => chosen.contains(&test.name),
        };
        ServerRun {
            endpoint,
            server,
            upstreams,
            is_down_on_purpose: self.upstream == Some(Mode::Down),
            timeout,
            era: self.era.or(server.era).unwrap_or_default(),
            call: named.or((!is_sandboxed).then_some(usual)),
            is_policy_named: named.is_some(),
            is_sandboxed,
            lapse,
            deep: self.deep,
            lingers: self.lingers,
            hosts: self.hosts.as_ref().unwrap_or(&server.hosts),
            only_tools: &self.tools,
            tests: server.tests.iter().filter(runs).collect(),
            only_tests: !self.tests.is_empty(),
            ignore: &[],
            also: None,
            captured: Vec::new(),
            observe: false,
            comparing: None,
            smoke_command: None,
            on_interrupt: None,
        }
    }

    pub(super) fn conclude(
        &self,
        report: &mut TargetReport,
        ignore: &[String],
        redactor: &Redactor,
    ) {
        if !self.keep_transcripts {
            report.transcript.clear();
        }
        report.conclude(ignore);
        report.mask(redactor);
    }
}
