//! A server on the other end of two pipes.

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdout;
use tokio::sync::mpsc;

use super::Incoming;
use crate::mcp::framing::{self, Lines};
use crate::process::{Child, CommandSpec, SpawnError, Stderr};

/// An exit and the end of stdout come together, but in either order.
const EXIT_SKEW: Duration = Duration::from_secs(2);

pub struct StdioLink {
    pub child: Child,
    lines: Lines<ChildStdout>,
    stdin: Option<mpsc::UnboundedSender<Vec<u8>>>,
    /// Set when the last line had no newline.
    pub ended_mid_line: bool,
}

impl StdioLink {
    pub fn start(command: &CommandSpec) -> Result<Self, SpawnError> {
        let (child, mut pipe, stdout) = Child::spawn(command, Stderr::Capture)?;
        let (stdin, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        // Apart from reading, so that two full pipes cannot wait on each other.
        tokio::spawn(async move {
            let mut lines = Vec::new();
            while queue.recv_many(&mut lines, usize::MAX).await > 0
                && pipe.write_all(&lines.concat()).await.is_ok()
            {
                lines.clear();
            }
        });
        Ok(Self {
            child,
            lines: Lines::new(stdout),
            stdin: Some(stdin),
            ended_mid_line: false,
        })
    }

    /// A server that has stopped reading shows it by its exit or its silence.
    pub fn send(&self, bytes: Vec<u8>) {
        if let Some(stdin) = &self.stdin {
            let _ = stdin.send(bytes);
        }
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    pub fn unfinished(&self) -> &[u8] {
        self.lines.unfinished()
    }

    /// Safe to cancel.
    pub async fn receive(&mut self) -> Incoming {
        let line = tokio::select! {
            biased;
            line = self.lines.next() => line,
            _ = self.child.exit() => {
                // A descendant may hold the pipe open.
                self.child.end().await;
                tokio::time::timeout(EXIT_SKEW, self.lines.next()).await.ok().flatten()
            }
        };
        let Some(line) = line else {
            return Incoming::Exited(self.child.exit_within(EXIT_SKEW).await);
        };
        self.ended_mid_line = line.as_ref().is_ok_and(|line| !line.ends_with(b"\n"));
        Incoming::new(line.and_then(|line| framing::parse(&line)), None)
    }
}
