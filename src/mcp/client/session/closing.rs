//! The end of a session.

use std::process::ExitStatus;
use std::time::Duration;

use tokio::time::Instant;

use super::{Link, Session};
use crate::mcp::client::Failure;

const EXIT_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq)]
pub enum Shutdown {
    Exited(ExitStatus),
    OutlivedStdin,
    /// It was not ours to stop, had already failed, or takes no stdin.
    NotObserved,
}

impl Session {
    /// Closes stdin or the HTTP session, reads to the end, and leaves no process behind.
    pub async fn close(mut self) -> Shutdown {
        let was_sound = self.is_sound();
        let mut shutdown = Shutdown::NotObserved;
        match &mut self.link {
            Link::Stdio(link) if was_sound => {
                link.close_stdin();
                shutdown = self.read_until_exit().await.unwrap_or(shutdown);
            }
            Link::Http(link) if was_sound => {
                link.end_session().await;
                while let Some(pushed) = self.http().and_then(|link| link.already_received()) {
                    self.absorb(pushed);
                }
            }
            _ => {}
        }
        if let Some(child) = self.child() {
            child.end().await;
        }
        shutdown
    }

    /// Time spent waiting for a core does not count, so that a busy machine changes no verdict.
    async fn read_until_exit(&mut self) -> Option<Shutdown> {
        let (closed, waits_before) = (Instant::now(), self.child()?.waits_for_a_core());
        let mut deadline = closed + EXIT_GRACE;
        loop {
            self.spoiled_at = None;
            self.wait(deadline, |_| false).await;
            if self.ended == Some(Failure::Spoiled) {
                return None;
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if let Some(status) = self.child()?.exit_within(left).await {
                return Some(Shutdown::Exited(status));
            }
            let waits = self.child()?.waits_for_a_core();
            deadline = closed + EXIT_GRACE + waits.longest_since(&waits_before).min(self.limit);
            if deadline <= Instant::now() {
                self.flag_unfinished_line();
                return Some(Shutdown::OutlivedStdin);
            }
        }
    }
}
