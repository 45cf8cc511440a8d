//! Runs a client once, against the mock or a tap.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, future};
use tokio::io::AsyncWriteExt;

use super::reader;
use super::record::RunRecord;
use crate::files::scratch_folder;
use crate::mock::http::Endpoint;
use crate::mock::journal::{self, Journal};
use crate::mock::notes::Notes;
use crate::mock::{Mock, Scenario, launchers, stdio, tap};
use crate::net::ANY_LOOPBACK_PORT;
use crate::outcome::Finding;
use crate::outcome::catalogue::build;
use crate::process::{self, Capture, Child, CommandSpec, Stderr};
use crate::upstream::keep_loopback_direct;

/// For servers to read what a client sent just before it exited.
const SETTLE_LIMIT: Duration = Duration::from_millis(500);
const OUTPUT_KEPT_AT_EACH_END: usize = 8 << 10;

pub struct ClientRun<'a> {
    /// With its placeholders still in it.
    pub command: &'a CommandSpec,
    pub stdin: &'a str,
    /// For each whole run of the client.
    pub timeout: Duration,
}

pub enum Server<'a> {
    Mock(Scenario),
    Real(&'a CommandSpec),
}

impl ClientRun<'_> {
    pub(super) async fn against(&self, server: Server<'_>) -> Result<RunRecord, Finding> {
        let not_set_up =
            |error| build::START.fail(format!("the client's server could not be set up: {error}"));
        let folder = scratch_folder().map_err(not_set_up)?;
        let journals = folder.path().join("journals");
        let prepared = prepare(self.command.clone(), server, &journals).await;
        let (command, endpoint) = prepared.map_err(not_set_up)?;
        let (mut child, mut stdin, stdout) = Child::spawn(&command, Stderr::Capture)
            .map_err(|error| build::START.fail(error.to_string()))?;
        let stdout = Capture::drain(stdout, OUTPUT_KEPT_AT_EACH_END);
        // A client need not read its input.
        let typing = async move { stdin.write_all(self.stdin.as_bytes()).await };
        let serving = async move {
            if let Some(endpoint) = endpoint {
                endpoint.exited.cancelled().await;
            }
        };
        let status = tokio::select! {
            status = child.exit_within(self.timeout) => status,
            never = future::join(typing, serving).then(|_| future::pending()) => never,
        };
        let exited = Instant::now();
        while status.is_some() && journal::any_is_open(&journals) && exited.elapsed() < SETTLE_LIMIT
        {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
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
            conversations,
        })
    }
}

/// The client's command with its placeholders filled, and what listens at `{url}`.
async fn prepare(
    mut client: CommandSpec,
    server: Server<'_>,
    journals: &Path,
) -> io::Result<(CommandSpec, Option<Endpoint>)> {
    std::fs::create_dir(journals)?;
    let (folder, mut endpoint) = (journals.with_file_name(""), None);
    let (subcommand, argument) = match server {
        Server::Mock(scenario) => {
            if client.mentions(launchers::URL) {
                let mock = Arc::new(Mock::new(Notes, scenario, Journal::create_in(journals)?));
                let url = (endpoint.insert(Endpoint::bind(ANY_LOOPBACK_PORT, mock).await?)).url();
                client = keep_loopback_direct(launchers::fill(client, launchers::URL, &url));
            }
            ("mock", format!("--scenario={scenario}"))
        }
        Server::Real(server) => {
            let saved = folder.join("command.json");
            tap::save_command(server, &saved)?;
            ("tap", saved.display().to_string())
        }
    };
    let journal = format!("--journal={}", journals.display());
    let client = launchers::install(client, &folder, &[subcommand, &argument, &journal])?;
    Ok((client, endpoint))
}
