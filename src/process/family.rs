//! A child's descendants: its process group, and the helpers that left the group.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::process::{Child, Command};

use super::orphans::{self, Mark};

/// Children that are waited for. Any other child of ours is an adopted orphan.
static LEADERS: Mutex<BTreeMap<u32, Mark>> = Mutex::new(BTreeMap::new());

fn leaders() -> MutexGuard<'static, BTreeMap<u32, Mark>> {
    LEADERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How long a descendant that detaches itself may live.
#[derive(Clone, Copy)]
pub enum Helpers {
    EndWithChild,
    /// Builds share daemons, such as a compiler's cache.
    EndWithRun,
}

/// Killed on drop.
pub struct Family {
    pub leader: u32,
    pub mark: Mark,
    killed: bool,
}

impl Family {
    pub fn spawn(command: &mut Command, helpers: Helpers) -> io::Result<(Child, Self)> {
        command.process_group(0);
        let mut leaders = leaders();
        let (child, mark) = match helpers {
            Helpers::EndWithChild => orphans::with_new_mark(|| command.spawn()),
            Helpers::EndWithRun => (command.spawn(), orphans::own_mark()),
        };
        let (child, killed) = (child?, false);
        let leader = child.id().expect("not yet waited for");
        leaders.insert(leader, mark);
        Ok((
            child,
            Self {
                leader,
                mark,
                killed,
            },
        ))
    }

    /// For a child that is talked to and waited for without the runtime.
    pub fn spawn_blocking(
        command: &mut std::process::Command,
    ) -> io::Result<(std::process::Child, Self)> {
        let mut leaders = leaders();
        let (child, mark) = orphans::with_new_mark(|| command.process_group(0).spawn());
        let (child, killed) = (child?, false);
        let leader = child.id();
        leaders.insert(leader, mark);
        Ok((
            child,
            Self {
                leader,
                mark,
                killed,
            },
        ))
    }

    pub fn terminate(&self) {
        signal_group(self.leader, false);
    }

    /// Only once, since the id of an empty group may be given to a stranger.
    pub fn kill(&mut self) {
        if !std::mem::replace(&mut self.killed, true) {
            signal_group(self.leader, true);
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.kill();
        leaders().remove(&self.leader);
        end_unclaimed(false);
    }
}

/// Ends every detached descendant, but those of children that are still in use.
pub fn end_strays() {
    end_unclaimed(true);
}

fn end_unclaimed(is_end_of_run: bool) {
    let leaders = leaders();
    let is_claimed = |mark: Mark| {
        leaders.values().any(|it| *it == mark) || mark == orphans::own_mark() && !is_end_of_run
    };
    orphans::end(|id| leaders.contains_key(&id), is_claimed);
}

/// Ends every descendant. Call it when no [`super::Child`] is in use.
pub fn end_orphans() {
    orphans::end(|_| false, |_| false);
}

fn signal_group(leader: u32, force: bool) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = Pid::from_raw(leader.cast_signed()) {
        let _ = kill_process_group(group, if force { Signal::KILL } else { Signal::TERM });
    }
}
