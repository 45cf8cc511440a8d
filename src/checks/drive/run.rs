//! A server, and how it is to be tested.

use std::time::Duration;

use crate::checks::trace::Setting;
use crate::config::{self, CallPolicy};
use crate::mcp::client::Endpoint;
use crate::mcp::observation::Call;
use crate::mcp::{EraChoice, Revision};
use crate::outcome::Finding;
use crate::outcome::catalogue::host::Host;
use crate::process::sandbox;
use crate::secrets::credentials_in;
use crate::upstream::Upstreams;

/// Why a server runs unconfined although the sandbox applies to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lapse {
    /// By `--no-sandbox`.
    Waived,
    Impossible,
}

/// The part that a run has in a comparison with the base.
#[derive(Clone, Copy)]
pub struct Comparing {
    /// Whether all that the server writes is thrown away.
    pub is_contained: bool,
    pub is_deep: bool,
    /// Whether it is made for the comparison alone, and so was not asked for call by call.
    pub is_witness: bool,
}

pub struct ServerRun<'a> {
    pub endpoint: Endpoint,
    pub server: &'a config::Server,
    pub upstreams: &'a Upstreams,
    pub is_down_on_purpose: bool,
    pub timeout: Duration,
    pub era: EraChoice,
    /// `None` calls every tool.
    pub call: Option<CallPolicy>,
    /// Whether the user chose it, so that a tool that it leaves out is no skip.
    pub is_policy_named: bool,
    pub is_sandboxed: bool,
    pub lapse: Option<Lapse>,
    pub deep: bool,
    /// Whether the last request waits for the program to finish by itself, and reports only that.
    pub lingers: bool,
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
    pub comparing: Option<Comparing>,
    /// Gets each failure so far, if the test is dropped before its end.
    pub on_interrupt: Option<&'a dyn Fn(&Finding)>,
}

impl ServerRun<'_> {
    pub fn setting(&self) -> Setting {
        let (command, sends_credentials) = match &self.endpoint {
            Endpoint::Stdio(command) => (Some(command.clone()), false),
            Endpoint::Http(http) => (http.command.clone(), http.has_credentials()),
        };
        let (server, is_on_stdio) = (self.server, matches!(self.endpoint, Endpoint::Stdio(_)));
        let variables = command.iter().flat_map(|command| &command.env);
        let variables = variables.filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
        let credentials = credentials_in(&Vec::from_iter(variables.chain(server.headers.clone())));
        Setting {
            credentials,
            timeout: self.timeout,
            command,
            is_on_stdio,
            sends_credentials,
            is_sandboxed: self.is_sandboxed,
            could_be_sandboxed: server.obstacle_to_sandbox().is_none()
                && !self.is_sandboxed
                && self.lapse.is_none()
                && sandbox::availability().is_ok(),
            has_database: !server.services.is_empty() || !server.ports.is_empty(),
            has_setup: !server.setup.is_empty(),
            upstreams: server
                .upstreams
                .iter()
                .map(|upstream| upstream.url.clone())
                .collect(),
            upstream_tables: server.upstream_tables.clone(),
            has_live: self.upstreams.has_live(),
            has_stand_in: self.upstreams.has_stand_in(),
            is_down_on_purpose: self.is_down_on_purpose,
            expected_tools: server
                .expect_tools
                .iter()
                .chain(server.args.keys())
                .cloned()
                .collect(),
            excepted_tools: server.except.keys().cloned().collect(),
            hosts: self.hosts.to_vec(),
            ignore: self.ignore.to_vec(),
            smoke_command: self.smoke_command.map(str::to_owned),
            observes: self.observe,
        }
    }
}
