//! One run of a client, and the verdicts that hold whatever it ran against.

use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::conversation::{Call, Conversation};
use super::{ClientRun, Observed, reader};
use crate::checks::printed;
use crate::files::scratch_folder;
use crate::mcp::definitions::Sender;
use crate::mock::http::Endpoint;
use crate::mock::journal::{self, Journal};
use crate::mock::notes::Notes;
use crate::mock::tap::SavedCommand;
use crate::mock::{Mock, Scenario, launchers, stdio};
use crate::outcome::catalogue::{build, client};
use crate::outcome::{Finding, Status};
use crate::process::{self, Capture, Child, CommandSpec, SpawnError, Stderr};
use crate::text::excerpt;
use crate::upstream::keep_loopback_direct;

/// For servers to read what a client sent just before it exited.
const SETTLE_LIMIT: Duration = Duration::from_millis(500);
const OUTPUT_KEPT_AT_EACH_END: usize = 8 << 10;
const MOST_FAULTS: usize = 10;
const MOST_TRANSCRIPT_LINES: usize = 200;

pub enum Opponent<'a> {
    Mock(Scenario),
    Real(&'a CommandSpec),
}

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error(transparent)]
    Client(#[from] SpawnError),
    #[error("the client's server could not be set up: {0}")]
    Server(#[from] io::Error),
}

pub struct Trial {
    /// `None` when it ran out of time.
    pub status: Option<ExitStatus>,
    pub timeout: Duration,
    pub stdout: String,
    pub stderr: String,
    pub conversations: Vec<Conversation>,
}

impl Trial {
    pub async fn run(run: &ClientRun<'_>, opponent: Opponent<'_>) -> Result<Self, Observed> {
        let trial = Self::try_run(run, opponent).await;
        trial.map_err(|error| Observed::only(build::START.fail(error.to_string())))
    }

    async fn try_run(run: &ClientRun<'_>, opponent: Opponent<'_>) -> Result<Self, StartError> {
        let folder = scratch_folder()?;
        let journals = folder.path().join("journals");
        std::fs::create_dir(&journals)?;
        let (command, endpoint) = prepare(run.command, opponent, folder.path(), &journals).await?;

        let (mut child, mut stdin, stdout) = Child::spawn(&command, Stderr::Capture)?;
        let stdout = Capture::drain(stdout, OUTPUT_KEPT_AT_EACH_END);
        let background = async {
            // A client need not read its input.
            let _ = stdin.write_all(run.stdin.as_bytes()).await;
            drop(stdin);
            std::future::pending().await
        };
        let serving = async {
            if let Some(endpoint) = endpoint {
                endpoint.exited().await;
            }
            std::future::pending().await
        };
        let status = tokio::select! {
            status = child.exit_within(run.timeout) => status,
            never = background => never,
            never = serving => never,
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
        Ok(Self {
            status,
            timeout: run.timeout,
            stdout: without_flood(&stdout.text()),
            stderr: without_flood(&child.stderr().text()),
            conversations,
        })
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.conversations.iter().flat_map(|it| &it.calls)
    }

    pub fn calls_of<'a>(&'a self, method: &'a str) -> impl DoubleEndedIterator<Item = &'a Call> {
        self.calls().filter(move |call| call.method == method)
    }

    pub fn has_listed_tools(&self) -> bool {
        self.calls_of("tools/list")
            .any(|call| call.result().is_some() && !call.reply_was_lost)
    }

    /// The distinct rules that one side broke, failures first.
    pub fn faults_of(&self, side: Sender) -> Vec<Finding> {
        let mut distinct: Vec<Finding> = Vec::new();
        for status in [Status::Fail, Status::Warn] {
            for (from, fault) in self.conversations.iter().flat_map(|it| &it.faults) {
                let is_new = || distinct.iter().all(|kept| kept.message != fault.message);
                if *from == side
                    && fault.status == status
                    && distinct.len() < MOST_FAULTS
                    && is_new()
                {
                    distinct.push(fault.clone());
                }
            }
        }
        distinct
    }

    /// `exited with status 1: KeyError: 'properties'`, or `was still running after 30s`.
    pub fn ending(&self) -> String {
        match self.status {
            None => format!(
                "was still running after the timeout of {}",
                humantime::format_duration(self.timeout)
            ),
            Some(status) => {
                let output = if self.stderr.trim().is_empty() {
                    &self.stdout
                } else {
                    &self.stderr
                };
                let cause = (!status.success()).then(|| printed::cause(output));
                process::describe_exit(status) + &cause.unwrap_or_default()
            }
        }
    }

    pub fn with_output(&self, finding: Finding) -> Finding {
        finding
            .output("the client's stderr", &self.stderr)
            .output("the client's stdout", &self.stdout)
    }

    /// Why the client did not connect, list the tools and exit 0, if it did not.
    pub fn shortfall(&self) -> Option<Finding> {
        let ending = self.ending();
        let finding = if self.has_listed_tools() {
            match self.status {
                Some(status) if status.success() => return None,
                Some(_) => client::EXIT.fail(format!("after `tools/list`, the client {ending}")),
                None => client::EXIT.fail(format!(
                    "after `tools/list`, the client did not exit: it {ending}"
                )),
            }
        } else if self.conversations.iter().any(|it| it.is_stuck_on_stderr) {
            client::EXIT.fail(format!("the client does not read the server's stderr, so the server blocked on a full pipe; the client {ending}"))
        } else if self.conversations.iter().all(|it| !it.client_spoke) {
            let strays = self.conversations.iter().find_map(|it| it.stray.as_ref());
            let how_far = match strays {
                Some(request) => format!("sent `{request}`, but never posted a message to the URL as Streamable HTTP does"),
                None if self.conversations.is_empty() => "never started the server or connected to it".to_owned(),
                None => "started the server, but sent it nothing (is the write flushed?), not even `tools/list`".to_owned(),
            };
            client::CONNECT.fail(format!("the client {how_far}; it {ending}"))
        } else {
            let last = self.calls().next_back();
            let how_far = match last.map(|call| (&call.method, call.error())) {
                Some((method, Some(error))) => format!(
                    "got no answer to `tools/list`, since its `{method}` was refused with {}",
                    refusal(error)
                ),
                _ if self.calls_of("tools/list").next().is_some() => {
                    "did not wait for the answer to `tools/list`".to_owned()
                }
                Some((method, None)) => {
                    format!("never called `tools/list`, and got no further than `{method}`")
                }
                None => "never called `tools/list`".to_owned(),
            };
            client::LISTS.fail(format!("the client {how_far}; it {ending}"))
        };
        Some(self.with_output(finding))
    }

    pub fn observed(self, findings: Vec<Finding>) -> Observed {
        let protocol = self.conversations.iter().find_map(|it| it.protocol);
        let lines = self.conversations.into_iter().flat_map(|it| it.transcript);
        let mut transcript: Vec<_> = lines.take(MOST_TRANSCRIPT_LINES).collect();
        let end = self
            .status
            .map_or("ran out of time".to_owned(), process::describe_exit);
        transcript.push(format!("the client {end}"));
        Observed {
            findings,
            protocol,
            transcript,
        }
    }
}

/// The client's command with its placeholders filled, and what listens at `{url}`.
async fn prepare(
    client: &CommandSpec,
    opponent: Opponent<'_>,
    folder: &Path,
    journals: &Path,
) -> io::Result<(CommandSpec, Option<Endpoint>)> {
    let (mut client, mut endpoint) = (client.clone(), None);
    let (subcommand, argument) = match opponent {
        Opponent::Mock(scenario) => {
            if client.mentions(launchers::URL) {
                let mock = Arc::new(Mock::new(Notes, scenario, Journal::create_in(journals)?));
                let url = endpoint
                    .insert(Endpoint::bind(crate::net::ANY_LOOPBACK_PORT, mock).await?)
                    .url();
                client = keep_loopback_direct(launchers::fill(client, launchers::URL, &url));
            }
            ("mock", format!("--scenario={scenario}"))
        }
        Opponent::Real(server) => {
            let saved = folder.join("command.json");
            SavedCommand::write(server, &saved)?;
            ("tap", saved.display().to_string())
        }
    };
    let arguments = [
        subcommand,
        &argument,
        "--journal",
        &journals.to_string_lossy(),
    ];
    Ok((launchers::install(client, folder, &arguments)?, endpoint))
}

/// Many clients pass on their server's stderr, where the flood would bury their own words.
fn without_flood(printed: &str) -> String {
    printed.replace(stdio::FLOOD_LINE, "")
}

/// `-32602 (Invalid cursor)`.
pub fn refusal(error: &Value) -> String {
    let message = error["message"].as_str().unwrap_or_default();
    format!(
        "{} ({})",
        error["code"],
        excerpt(message.lines().next().unwrap_or_default(), 160)
    )
}
