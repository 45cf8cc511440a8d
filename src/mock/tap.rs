//! Sits between the client on this process's standard streams and a real server, changing nothing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::{sleep, timeout};

use super::Piece;
use super::journal::{Event, Journal, STDIO};
use super::piece::Pieces;
use crate::mcp::definitions::Sender;
use crate::process::{Child, CommandSpec, Stderr, describe_exit};

/// For the output of a server that has exited, whose pipe a descendant may hold open.
const LAST_WORDS: Duration = Duration::from_secs(1);
const STDERR_INTERVAL: Duration = Duration::from_millis(100);

pub enum Passing<'a> {
    /// Told before it is passed on, so that it precedes any answer to it.
    Piece(Sender, &'a Piece),
    /// That side no longer reads, so the other's last line was lost.
    Deaf(Sender),
    /// That side closed its output.
    Closed(Sender),
}

/// Passes lines both ways until the server exits. When to end a server is the client's business.
pub async fn pass_through(
    server: &mut Child,
    stdin: ChildStdin,
    stdout: ChildStdout,
    observe: impl FnMut(Passing),
) -> ExitStatus {
    let observe = RefCell::new(observe);
    let upward = async {
        pass(
            tokio::io::stdin(),
            stdin,
            [Sender::Client, Sender::Server],
            &observe,
        )
        .await;
        std::future::pending().await
    };
    let downward = pass(
        stdout,
        tokio::io::stdout(),
        [Sender::Server, Sender::Client],
        &observe,
    );
    let until_exit = async {
        tokio::pin!(downward);
        tokio::select! {
            () = &mut downward => server.exit().await,
            status = server.exit() => {
                let _ = timeout(LAST_WORDS, downward).await;
                status
            }
        }
    };
    tokio::select! {
        status = upward => status,
        status = until_exit => status,
    }
}

async fn pass(
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
    [from, to]: [Sender; 2],
    observe: &RefCell<impl FnMut(Passing)>,
) {
    let mut pieces = Pieces::new(input);
    while let Some(piece) = pieces.next().await {
        observe.borrow_mut()(Passing::Piece(from, &piece));
        if let Piece::Line(line) = piece
            && (output.write_all(&line).await.is_err() || output.flush().await.is_err())
        {
            observe.borrow_mut()(Passing::Deaf(to));
        }
    }
    observe.borrow_mut()(Passing::Closed(from));
}

/// A server's command with its whole environment, since the client between us passes on little.
#[derive(Serialize, Deserialize)]
pub struct SavedCommand {
    argv: Vec<String>,
    dir: PathBuf,
    env: BTreeMap<String, String>,
}

fn own_variables() -> impl Iterator<Item = String> {
    std::env::vars_os().filter_map(|(name, _)| name.into_string().ok())
}

impl SavedCommand {
    /// The file may hold secrets, so only its owner can read it.
    pub fn write(server: &CommandSpec, path: &Path) -> io::Result<()> {
        let names = own_variables().chain(server.env.keys().cloned());
        let saved = Self {
            argv: server.argv.clone(),
            dir: std::path::absolute(Path::new(".").join(&server.dir))?,
            env: names
                .filter_map(|name| server.var(&name).map(|value| (name, value)))
                .collect(),
        };
        let mut options = std::fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.write(true).create_new(true).open(path)?;
        io::Write::write_all(&mut file, &serde_json::to_vec(&saved)?)
    }

    pub fn read(path: &Path) -> io::Result<CommandSpec> {
        let Self { argv, dir, env } = serde_json::from_slice(&std::fs::read(path)?)?;
        let cleared = own_variables().map(|name| (name, None));
        let env = cleared.chain(env.into_iter().map(|(name, value)| (name, Some(value))));
        Ok(CommandSpec {
            argv,
            dir,
            env: env.collect(),
        })
    }
}

/// Runs `server` with both directions written to `journal`, and tells whether it ended well.
pub async fn run(server: &CommandSpec, journal: &Journal) -> bool {
    let ended = |how, cleanly| {
        journal.record(STDIO, Event::ServerEnded { how, cleanly });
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
            journal.record(STDIO, Event::ServerStderr(stderr.since(from)));
        }
    };
    let passing = pass_through(&mut child, stdin, stdout, |passing| match passing {
        Passing::Piece(from, piece) => journal.record_piece(from, piece),
        Passing::Deaf(Sender::Client) => journal.record(STDIO, Event::Undelivered),
        Passing::Closed(Sender::Client) => journal.record(STDIO, Event::ClientClosed),
        Passing::Deaf(Sender::Server) | Passing::Closed(Sender::Server) => {}
    });
    let copying = async {
        loop {
            sleep(STDERR_INTERVAL).await;
            copy_stderr();
        }
    };
    let status = tokio::select! {
        status = passing => status,
        never = copying => never,
    };
    child.end().await;
    copy_stderr();
    ended(describe_exit(status), status.success())
}
