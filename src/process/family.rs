//! Process groups, orphans and signals: the parts that differ by platform.

use std::collections::BTreeSet;
use std::io;
use std::sync::Mutex;

use tokio::process::{Child, Command};

/// Children that tokio waits for. Any other child of ours is an adopted orphan.
static LEADERS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// A child's process group, killed on drop.
pub struct Family {
    pub leader: u32,
    killed: bool,
}

impl Family {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        #[cfg(unix)]
        command.process_group(0);
        let mut leaders = LEADERS.lock().expect("no holder panics");
        let child = command.spawn()?;
        let leader = child.id().expect("not yet waited for");
        leaders.insert(leader);
        let killed = false;
        Ok((child, Self { leader, killed }))
    }

    pub fn terminate(&self) {
        platform::signal_group(self.leader, false);
    }

    /// Only once, since the id of an empty group may be given to a stranger.
    pub fn kill(&mut self) {
        if !std::mem::replace(&mut self.killed, true) {
            platform::signal_group(self.leader, true);
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.kill();
        let mut leaders = LEADERS.lock().expect("no holder panics");
        for child in orphans::children() {
            if !leaders.contains(&child) {
                orphans::reap_if_dead(child);
            }
        }
        leaders.remove(&self.leader);
    }
}

pub use orphans::{adopt_orphans, end_orphans};
pub use platform::interrupted;

#[cfg(unix)]
mod platform {
    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::signal::unix::{SignalKind, signal};

    pub fn signal_group(leader: u32, force: bool) {
        if let Some(group) = Pid::from_raw(leader.cast_signed()) {
            let _ = kill_process_group(group, if force { Signal::KILL } else { Signal::TERM });
        }
    }

    /// Resolves on Ctrl-C, TERM or HUP, which are caught from this call on.
    pub fn interrupted() -> impl Future<Output = ()> {
        let [mut interrupt, mut terminate, mut hangup] = [
            SignalKind::interrupt(),
            SignalKind::terminate(),
            SignalKind::hangup(),
        ]
        .map(|kind| signal(kind).expect("these signals can be caught"));
        async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hangup.recv() => {}
            }
        }
    }
}

#[cfg(not(unix))]
mod platform {
    pub fn signal_group(leader: u32, force: bool) {
        let _ = std::process::Command::new("taskkill")
            .args(["/T", "/PID", &leader.to_string()])
            .args(force.then_some("/F"))
            .output();
    }

    pub async fn interrupted() {
        let _ = tokio::signal::ctrl_c().await;
    }
}

/// A descendant that starts its own session escapes the group, but Linux hands it to us.
#[cfg(target_os = "linux")]
mod orphans {
    use std::sync::OnceLock;

    use rustix::process::{self, Pid, Signal, WaitOptions};

    /// Children from before we ran, as when a shell starts a job and then `exec`s us.
    static INHERITED: OnceLock<Vec<u32>> = OnceLock::new();

    pub fn adopt_orphans() {
        INHERITED.get_or_init(all_children);
        let _ = process::set_child_subreaper(Some(process::getpid()));
    }

    fn all_children() -> Vec<u32> {
        let threads = std::fs::read_dir("/proc/self/task")
            .into_iter()
            .flatten()
            .flatten();
        let lists = threads
            .filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
        let ids: String = lists.collect();
        ids.split_whitespace()
            .filter_map(|id| id.parse().ok())
            .collect()
    }

    pub fn children() -> Vec<u32> {
        let Some(inherited) = INHERITED.get() else {
            return Vec::new();
        };
        all_children()
            .into_iter()
            .filter(|child| !inherited.contains(child))
            .collect()
    }

    pub fn reap_if_dead(child: u32) {
        let _ = process::waitpid(Pid::from_raw(child.cast_signed()), WaitOptions::NOHANG);
    }

    /// Kills every remaining descendant. Call it when no [`crate::process::Child`] is in use.
    pub fn end_orphans() {
        // Killing one generation hands us the next.
        loop {
            let ended = children()
                .into_iter()
                .filter_map(|child| Pid::from_raw(child.cast_signed()))
                .filter(|child| process::kill_process(*child, Signal::KILL).is_ok())
                .filter(|child| process::waitpid(Some(*child), WaitOptions::empty()).is_ok());
            if ended.count() == 0 {
                return;
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod orphans {
    pub fn adopt_orphans() {}

    pub fn children() -> Vec<u32> {
        Vec::new()
    }

    pub fn reap_if_dead(_child: u32) {}

    pub fn end_orphans() {}
}
