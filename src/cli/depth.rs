//! The flags that say how hard a server is tested, shared by `smoke` and `check`.

use std::time::Duration;

use clap::ValueEnum;

use super::help;
use crate::config::CallPolicy;
use crate::mcp::EraChoice;
use crate::outcome::catalogue::host::Host;
use crate::runner::Options;

#[derive(clap::Args, Clone, Debug)]
pub struct Depth {
    /// Also test both eras, protocol probes, upstream faults, starts as hosts make them, and more of clients
    #[arg(long, help_heading = help::CHECKS)]
    pub deep: bool,
    /// Confine servers to scratch folders and stand-ins, and call every tool
    #[arg(long, overrides_with = "no_sandbox", help_heading = help::SANDBOX)]
    sandbox: bool,
    /// Do not confine servers, whatever the config says
    #[arg(long, help_heading = help::SANDBOX)]
    no_sandbox: bool,
    /// The era to test servers in [default: auto]
    #[arg(long, ignore_case = true, help_heading = help::CHECKS)]
    era: Option<EraChoice>,
    /// Which tools to call [default: safe; every tool in the sandbox; read-only for a remote URL]
    #[arg(long, value_name = "POLICY", ignore_case = true, help_heading = help::CALLS)]
    call: Option<CallPolicy>,
    /// Apply every rule of these hosts, and fail on what they would lose
    #[arg(long, value_name = "NAMES", value_delimiter = ',', ignore_case = true, help_heading = help::CHECKS)]
    hosts: Option<Vec<Host>>,
    /// Limit on each wait for a server, and on a client's whole run [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = crate::config::parse_timeout, help_heading = help::CHECKS)]
    timeout: Option<Duration>,
    /// Write snapshots, rather than comparing with them
    #[arg(long, help_heading = help::CHECKS)]
    pub update_snapshots: bool,
}

/// `--name value`, where there is a value.
pub fn flag(name: &str, value: Option<impl ValueEnum>) -> Vec<String> {
    let value = value.and_then(|value| value.to_possible_value());
    value.map_or_else(Vec::new, |value| {
        vec![name.to_owned(), value.get_name().to_owned()]
    })
}

impl Depth {
    pub fn options(&self, keep_transcripts: bool) -> Options {
        Options {
            era: self.era,
            call: self.call,
            timeout: self.timeout,
            sandbox: (self.sandbox || self.no_sandbox).then_some(self.sandbox),
            deep: self.deep,
            hosts: self.hosts.clone(),
            update_snapshots: self.update_snapshots,
            keep_transcripts,
            ..Options::default()
        }
    }

    /// These flags as they would be typed again.
    pub fn words(&self) -> Vec<String> {
        let mut words = [flag("--era", self.era), flag("--call", self.call)].concat();
        words.extend(
            self.hosts
                .iter()
                .flatten()
                .flat_map(|host| flag("--hosts", Some(*host))),
        );
        let switches = [
            (self.deep, "--deep"),
            (self.sandbox, "--sandbox"),
            (self.no_sandbox, "--no-sandbox"),
        ];
        words.extend(switches.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
        if let Some(timeout) = self.timeout {
            words.extend([
                "--timeout".to_owned(),
                humantime::format_duration(timeout).to_string(),
            ]);
        }
        words
    }
}
