//! Sits between the client on this process's standard streams and a real server, changing no message.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::gate::Gate;
use super::journal::{Event, Journal};
use crate::mcp::definitions::Sender::{self, Client, Server};
use crate::mcp::framing::Lines;
use crate::process::{Child, CommandSpec, Stderr, describe_exit};

/// For the output of a server that has exited, whose pipe a descendant may hold open.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);
const STDERR_INTERVAL: Duration = Duration::from_millis(100);

/// Passes lines both ways until the server exits. When to end a server is the client's business.
/// `on_line` gets each line before it is passed on, so that it precedes any answer to it.
/// Where it returns a reply, the client gets that, and the line goes no further.
pub async fn pass_through(
    server: &mut Child,
    (stdin, stdout): (ChildStdin, ChildStdout),
    journal: &Journal,
    on_line: impl Fn(Sender, &[u8]) -> Option<Vec<u8>>,
) -> ExitStatus {
    let to_client = Mutex::new(tokio::io::stdout());
    let upward = async {
        let (mut lines, mut stdin) = (Lines::new(tokio::io::stdin()), stdin);
        while let Some(Ok(line)) = journal.read_line(Client, &mut lines).await {
            match on_line(Client, &line) {
                Some(reply) => {
                    journal.record_bytes(Server, &reply);
                    deliver(&mut *to_client.lock().await, &reply).await
                }
                None => deliver(&mut stdin, &line).await,
            };
        }
        journal.record(Event::ClientClosed);
    };
    let downward = async {
        let mut lines = Lines::new(stdout);
        while let Some(Ok(line)) = journal.read_line(Server, &mut lines).await {
            on_line(Server, &line);
            if !deliver(&mut *to_client.lock().await, &line).await {
                journal.record(Event::Undelivered);
            }
        }
    };
    tokio::pin!(downward);
    let until_exit = async {
        tokio::select! {
            () = &mut downward => {}
            _ = server.exit() => timeout(DRAIN_LIMIT, downward).await.unwrap_or_default(),
        }
        server.exit().await
    };
    tokio::select! {
        never = upward.then(|()| std::future::pending()) => never,
        status = until_exit => status,
    }
}

async fn deliver(output: &mut (impl AsyncWrite + Unpin), line: &[u8]) -> bool {
    output.write_all(line).await.is_ok() && output.flush().await.is_ok()
}

fn own_variables() -> impl Iterator<Item = String> {
    std::env::vars_os().filter_map(|(name, _)| name.into_string().ok())
}

/// Saves a server's command with its whole environment, since the client between us passes on
/// little. That may hold secrets, so only the file's owner can read it.
pub fn save_command(server: &CommandSpec, path: &Path) -> io::Result<()> {
    let inherited =
        own_variables().filter_map(|name| Some((name.clone(), Some(server.var(&name)?))));
    let env = BTreeMap::from_iter(inherited.chain(server.env.clone()));
    let dir = std::path::absolute(Path::new(".").join(&server.dir))?;
    let saved = serde_json::to_string(&(&server.argv, dir, env, &server.sandbox))?;
    super::launchers::write_private(path, 0o600, &saved)
}

pub fn load_command(path: &Path) -> io::Result<CommandSpec> {
    let (argv, dir, saved, sandbox): (Vec<String>, String, BTreeMap<_, _>, Option<_>) =
        serde_json::from_slice(&std::fs::read(path)?)?;
    let mut command = CommandSpec::new(argv, dir);
    command.sandbox = sandbox;
    // The sandbox drops the client's variables itself, and sets some that must stay.
    let dropped = own_variables().filter(|_| command.sandbox.is_none());
    command.env = dropped.map(|name| (name, None)).chain(saved).collect();
    Ok(command)
}

/// Runs `server` with both directions written to `journal`, and tells whether it ended well.
pub async fn run(server: &CommandSpec, gate: &Gate, journal: &Journal) -> bool {
    let ended = |how, cleanly| {
        journal.record(Event::ServerEnded(how, cleanly));
        cleanly
    };
    let (mut child, stdin, stdout) = match Child::spawn(server, Stderr::Capture) {
        Ok(started) => started,
        Err(error) => return ended(format!("did not start ({error})"), false),
    };
    let (stderr, mut copied) = (child.stderr().clone(), 0);
    let mut copy_stderr = || {
        let from = std::mem::replace(&mut copied, stderr.mark());
        if copied > from {
            journal.record(Event::ServerStderr(stderr.since(from)));
        }
    };
    let copying = async {
        loop {
            sleep(STDERR_INTERVAL).await;
            copy_stderr();
        }
    };
    let on_line = |from, line: &[u8]| {
        if from == Server {
            gate.hear(line);
            return None;
        }
        gate.refusal(line)
    };
    let status = tokio::select! {
        status = pass_through(&mut child, (stdin, stdout), journal, on_line) => status,
        never = copying => never,
    };
    child.end().await;
    copy_stderr();
    ended(describe_exit(status), status.success())
}
