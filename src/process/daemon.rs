//! A program that serves others until it is dropped, such as a database.

use std::os::fd::AsFd;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::process::{ChildStdin, Command};

use super::{Capture, Child, CommandSpec, SpawnError, Stderr};

const NOBODY: u32 = 65534;
const STOP_LIMIT: Timespec = Timespec {
    tv_sec: 2,
    tv_nsec: 0,
};

pub struct Daemon {
    pub child: Child,
    pub stdout: Capture,
    stdin: ChildStdin,
}

impl Daemon {
    pub fn spawn(command: &CommandSpec) -> Result<Self, SpawnError> {
        let (child, stdin, stdout) = Child::spawn(command, Stderr::Capture)?;
        Ok(Self {
            child,
            stdout: Capture::ends_of(stdout),
            stdin,
        })
    }

    /// Asks it to stop, and blocks for a moment while it does. Killed outright, PostgreSQL would
    /// leave its shared memory behind.
    pub fn stop(&mut self) {
        // The id of a group that has ended may be a stranger's by now.
        if self.child.has_exited().is_some() {
            return;
        }
        self.child.terminate();
        // The pipe reports an error once its last reader is gone, even one that a shell started.
        let mut pipe = [PollFd::from_borrowed_fd(
            self.stdin.as_fd(),
            PollFlags::empty(),
        )];
        // The death of each child interrupts the wait.
        while poll(&mut pipe, Some(&STOP_LIMIT)) == Err(rustix::io::Errno::INTR) {}
    }
}

/// Who a service runs as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Account {
    Ours,
    /// For a program that refuses root. It keeps root's access to files, so that it finds what the
    /// user's own shell would. For any other user, and outside Linux, this changes nothing.
    Nobody,
}

impl Account {
    fn leaves_root(self) -> bool {
        self == Self::Nobody && cfg!(target_os = "linux") && rustix::process::geteuid().is_root()
    }

    pub fn take_over(self, folder: &Path) {
        if self.leaves_root() {
            // Where there is no such user, the service stays root too.
            let _ = std::os::unix::fs::chown(folder, Some(NOBODY), None);
        }
    }
}

#[cfg(target_os = "linux")]
pub(super) fn as_service(command: &mut Command, account: Account) {
    use rustix::process::{Signal, Uid, set_parent_process_death_signal};
    use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet};

    let become_nobody = || {
        let mut sets = thread::capabilities(None)?;
        let (kept, nobody) = (CapabilitySet::DAC_OVERRIDE, Uid::from_raw(NOBODY));
        sets.inheritable |= kept;
        thread::set_capabilities(None, sets)?;
        thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP)?;
        thread::configure_capability_in_ambient_set(kept, true)?;
        thread::set_thread_res_uid(nobody, nobody, nobody)
    };
    let enter = move || {
        if account.leaves_root() {
            // A container may forbid it. A program that minds root then says so itself.
            let _ = become_nobody();
        }
        Ok(set_parent_process_death_signal(Some(Signal::TERM))?)
    };
    // SAFETY: `enter` only makes system calls; it takes no lock and allocates nothing.
    unsafe { command.pre_exec(enter) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn as_service(_: &mut Command, _: Account) {}
