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
                let pushed: Vec<_> = std::iter::from_fn(|| link.already_received()).collect();
                pushed
                    .into_iter()
                    .for_each(|incoming| self.absorb(incoming));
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
            let limit = self.limit;
            let child = self.child()?;
            if let Some(status) = child
                .exit_within(deadline.saturating_duration_since(Instant::now()))
                .await
            {
                return Some(Shutdown::Exited(status));
            }
            deadline = closed
                + EXIT_GRACE
                + child
                    .waits_for_a_core()
                    .longest_since(&waits_before)
                    .min(limit);
            if deadline <= Instant::now() {
                self.flag_unfinished_line();
                return Some(Shutdown::OutlivedStdin);
            }
        }
    }
}
