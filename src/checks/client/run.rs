//! Runs a client once, against the mock or a tap.

use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, future};
use tokio::io::AsyncWriteExt;

use super::limits::CallLimits;
use super::reader;
use super::record::RunRecord;
use crate::checks::diagnose::printed;
use crate::config::SERVER_PLACEHOLDERS;
use crate::files::scratch_folder;
use crate::mcp::client::{HttpEndpoint, StartError};
use crate::mock::http::Endpoint;
use crate::mock::http_tap::HttpTap;
use crate::mock::journal::{self, Event, Journal};
use crate::mock::notes::Notes;
use crate::mock::{Mock, Scenario, launchers, stdio, tap};
use crate::net::ANY_LOOPBACK_PORT;
use crate::outcome::Finding;
use crate::outcome::catalogue::{build, client};
use crate::process::{self, Capture, Child, CommandSpec, Stderr, describe_exit};
use crate::upstream::keep_loopback_direct;

/// For servers to read what a client sent just before it exited.
const SETTLE_LIMIT: Duration = Duration::from_millis(500);
/// For a server to die of the signal that its client sent, on a busy machine.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(2);
const OUTPUT_KEPT_AT_EACH_END: usize = 8 << 10;
/// Of a standalone client, whose output is searched.
const OUTPUT_SEARCHED_AT_EACH_END: usize = 8 << 20;

pub struct ClientRun<'a> {
    /// With its placeholders still in it.
    pub command: &'a CommandSpec,
    pub stdin: &'a str,
    /// For each whole run of the client.
    pub timeout: Duration,
}

#[derive(Clone, Copy)]
pub enum Server<'a> {
    Mock(Scenario),
    Stdio(&'a CommandSpec, &'a CallLimits),
    Http(&'a HttpEndpoint, &'a CallLimits),
}

fn not_set_up(error: io::Error) -> Finding {
    build::START.fail(format!("the client's server could not be set up: {error}"))
}

impl ClientRun<'_> {
    /// Whether the client's program, or the `go.mod` in its folder, names Go's SDK.
    pub(super) async fn is_on_go_sdk(&self) -> bool {
        let CommandSpec { argv, dir, .. } = self.command;
        let program = argv
            .first()
            .and_then(|it| which::which_in(it, self.command.var("PATH"), dir).ok());
        let files = [program, Some(dir.join("go.mod"))].into_iter().flatten();
        let names_it = |bytes: Vec<u8>| {
            String::from_utf8_lossy(&bytes).contains("github.com/modelcontextprotocol/go-sdk")
        };
        process::blocking(move || files.flat_map(std::fs::read).any(names_it)).await
    }

    pub(super) async fn against(&self, server: Server<'_>) -> Result<RunRecord, Finding> {
        let folder = scratch_folder().map_err(not_set_up)?;
        let journals = folder.path().join("journals");
        std::fs::create_dir(&journals).map_err(not_set_up)?;
        let Server::Http(server, limits) = server else {
            let prepared = prepare(self.command.clone(), server, &journals).await;
            let (command, endpoint) = prepared.map_err(not_set_up)?;
            let serving = async move {
                if let Some(endpoint) = endpoint {
                    endpoint.exited.cancelled().await;
                }
            };
            let lingers = matches!(server, Server::Mock(Scenario::OutlivesStdin));
            let settle_limit = if lingers {
                SHUTDOWN_LIMIT
            } else {
                SETTLE_LIMIT
            };
            return self
                .run(&command, &journals, serving, async |_| settle_limit)
                .await;
        };
        let mut server = server.reach(self.timeout).await.map_err(not_listening)?;
        let journal = Journal::create_in(&journals).map_err(not_set_up)?;
        let tap = HttpTap::bind(&server, limits.clone().gate(), journal)
            .await
            .map_err(not_set_up)?;
        let command = with_url(self.command.clone(), &tap.url);
        let note_ends = async |client: Option<ExitStatus>| {
            if let Some(server) = server.hosted.as_mut().map(|it| &mut it.daemon.child) {
                // A client can notice a crash before the server's exit is known.
                let has_failed = !client.is_some_and(|it| it.success());
                let status = server
                    .exit_within(SETTLE_LIMIT * u32::from(has_failed))
                    .await;
                if let Some(status) = status {
                    server.end().await;
                    tap.record(Event::ServerEnded(describe_exit(status), status.success()));
                }
                tap.record(Event::ServerStderr(server.stderr().text()));
            }
            if client.is_some() {
                tap.record(Event::ClientClosed);
            }
            Duration::ZERO
        };
        self.run(&command, &journals, async {}, note_ends).await
    }

    /// With no server of ours.
    pub(super) async fn alone(&self) -> Result<RunRecord, Finding> {
        let journals = scratch_folder().map_err(not_set_up)?;
        (self.run(self.command, journals.path(), async {}, async |_| {
            Duration::ZERO
        }))
        .await
    }

    /// `after_exit` tells how long to wait for the journals to be closed.
    async fn run(
        &self,
        command: &CommandSpec,
        journals: &Path,
        serving: impl Future<Output = ()>,
        after_exit: impl AsyncFnOnce(Option<ExitStatus>) -> Duration,
    ) -> Result<RunRecord, Finding> {
        let (mut child, mut stdin, stdout) = Child::spawn(command, Stderr::Capture)
            .map_err(|error| build::START.fail(error.to_string()))?;
        let has_server = SERVER_PLACEHOLDERS
            .iter()
            .any(|name| self.command.mentions(name));
        let kept = if has_server {
            OUTPUT_KEPT_AT_EACH_END
        } else {
            OUTPUT_SEARCHED_AT_EACH_END
        };
        let stdout = Capture::drain(stdout, kept);
        // A client need not read its input.
        let typing = async move { stdin.write_all(self.stdin.as_bytes()).await };
        let status = tokio::select! {
            status = child.exit_within(self.timeout) => status,
            never = future::join(typing, serving).then(|_| future::pending()) => never,
        };
        let deadline = Instant::now() + after_exit(status).await;
        while status.is_some() && journal::any_is_open(journals) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        let (left_its_server, journals) = (journal::any_is_open(journals), journals.to_owned());
        // Before the client is ended, which would cut its messages and close its pipes.
        let reading = move || journal::channels_in(&journals).map(reader::read).collect();
        let conversations = process::blocking(reading).await;
        child.end().await;
        stdout.settle().await;
        // Many clients pass on their server's stderr, where the flood would bury their own words.
        let own_words = |printed: &Capture| printed.text().replace(stdio::FLOOD_LINE, "");
        Ok(RunRecord {
            status,
            timeout: self.timeout,
            stdout: own_words(&stdout),
            stderr: own_words(child.stderr()),
            left_its_server,
            conversations,
        })
    }
}

fn not_listening(error: StartError) -> Finding {
    let stderr = match &error {
        StartError::NeverListened { stderr, .. } => stderr,
        _ => "",
    };
    let finding = client::PAIR_SERVER.fail(format!("{error}{}", printed::cause(stderr)));
    finding
        .about("server")
        .output("the server's stderr", stderr)
}

fn with_url(client: CommandSpec, url: &str) -> CommandSpec {
    keep_loopback_direct(launchers::fill(client, launchers::URL, url))
}

/// The client's command with its placeholders filled, and what listens at `{url}`.
async fn prepare(
    mut client: CommandSpec,
    server: Server<'_>,
    journals: &Path,
) -> io::Result<(CommandSpec, Option<Endpoint>)> {
    let (folder, mut endpoint) = (journals.with_file_name(""), None);
    if let Some(sandbox) = &mut client.sandbox {
        sandbox.writable.push(journals.to_owned());
    }
    let mut arguments = match server {
        Server::Mock(scenario) => {
            if client.mentions(launchers::URL) {
                let mock = Arc::new(Mock::new(Notes, scenario, Journal::create_in(journals)?));
                let url = (endpoint.insert(Endpoint::bind(ANY_LOOPBACK_PORT, mock).await?)).url();
                if let Some(sandbox) = &mut client.sandbox {
                    let address = url::Url::parse(&url).ok();
                    sandbox
                        .ports
                        .extend(address.and_then(|address| address.port()));
                }
                client = with_url(client, &url);
            }
            vec!["mock".to_owned(), format!("--scenario={scenario}")]
        }
        Server::Stdio(server, limits) => {
            let saved = folder.join("command.json");
            tap::save_command(server, &saved)?;
            [
                vec!["tap".to_owned(), saved.display().to_string()],
                limits.flags(),
            ]
            .concat()
        }
        Server::Http(..) => return Ok((client, None)),
    };
    arguments.push(format!("--journal={}", journals.display()));
    let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
    let client = launchers::install(client, &folder, &arguments)?;
    Ok((client, endpoint))
}
