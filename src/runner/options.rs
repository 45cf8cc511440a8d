//! What the command line says of how to test. It overrides the config.

use std::time::Duration;

use crate::checks::server::ServerRun;
use crate::config::{CallPolicy, Server};
use crate::mcp::EraChoice;
use crate::mcp::client::{Endpoint, HttpEndpoint};
use crate::outcome::TargetReport;
use crate::process::CommandSpec;
use crate::secrets::Redactor;
use crate::upstream::{Mode, Upstreams};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub era: Option<EraChoice>,
    pub call: Option<CallPolicy>,
    pub timeout: Option<Duration>,
    pub upstream: Option<Mode>,
    pub deep: bool,
    pub update_snapshots: bool,
    pub build_only: bool,
    /// Call only these tools; all when empty.
    pub tools: Vec<String>,
    pub keep_transcripts: bool,
}

impl Options {
    /// A test of `server` that repeats no capture and keeps no results.
    pub(super) fn run_of<'r>(
        &'r self,
        server: &'r Server,
        command: Option<&CommandSpec>,
        upstreams: &'r Upstreams,
        timeout: Duration,
    ) -> ServerRun<'r> {
        let command = command.map(|command| upstreams.apply(command.clone()));
        let endpoint = match server.url.clone() {
            Some(url) => {
                let (headers, unix_socket) = (server.headers.clone(), server.unix_socket.clone());
                Endpoint::Http(HttpEndpoint {
                    url,
                    headers,
                    unix_socket,
                    command,
                })
            }
            None => Endpoint::Stdio(command.unwrap_or_default()),
        };
        // A remote server's tools touch real data.
        let is_remote = matches!(&endpoint, Endpoint::Http(http) if !http.is_local());
        let usual = if is_remote {
            CallPolicy::ReadOnly
        } else {
            CallPolicy::Structured
        };
        ServerRun {
            endpoint,
            server,
            upstreams,
            timeout,
            era: self.era.or(server.era).unwrap_or_default(),
            call: self.call.or(server.call).unwrap_or(usual),
            deep: self.deep,
            only_tools: &self.tools,
            also: None,
            captured: Vec::new(),
            observe: false,
            smoke_command: None,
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
