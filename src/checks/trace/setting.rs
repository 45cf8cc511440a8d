//! What a run was set up as, so far as a verdict depends on it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use crate::config::Upstream;
use crate::outcome::catalogue::host::Host;
use crate::process::CommandSpec;

#[derive(Default)]
pub struct Setting {
    pub timeout: Duration,
    /// `None` for a server that is someone else's to start.
    pub command: Option<CommandSpec>,
    pub is_on_stdio: bool,
    pub sends_credentials: bool,
    /// The name and the value of each one in the target's own `env` and `headers`.
    pub credentials: Vec<(String, String)>,
    /// Then all of its traffic is seen.
    pub is_sandboxed: bool,
    pub could_be_sandboxed: bool,
    /// Whether it has `services` or `ports`.
    pub has_database: bool,
    pub has_setup: bool,
    /// The declared ones.
    pub upstreams: Vec<Url>,
    /// Every `[upstream.NAME]` of the config, whichever server lists it.
    pub upstream_tables: Arc<[Upstream]>,
    pub has_live: bool,
    pub has_stand_in: bool,
    /// Under `--upstream down`.
    pub is_down_on_purpose: bool,
    pub expected_tools: BTreeSet<String>,
    pub excepted_tools: BTreeSet<String>,
    pub hosts: Vec<Host>,
    /// The ids of checks that are silenced.
    pub ignore: Vec<String>,
    /// The command that runs this target from `smoke.toml`, if that is where it comes from.
    pub smoke_command: Option<String>,
    /// Whether lists and results are kept for a comparison.
    pub observes: bool,
}

impl Setting {
    pub fn record_command(&self) -> String {
        let smoke = self.smoke_command.as_deref().unwrap_or("mcp-smoke smoke");
        format!("{smoke} --upstream record")
    }

    pub fn ignores(&self, id: &str) -> bool {
        self.ignore.iter().any(|ignored| ignored == id)
    }
}
