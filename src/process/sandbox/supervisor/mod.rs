//! Decides the calls that a filter cannot: those that name an address, a path or a process.
//!
//! The kernel holds each such call until we answer. Once the supervisor is gone, they all fail.
//! A process that changes an argument after we have read it gets by, which no accident does.

mod caller;
mod files;
mod listeners;
mod names;
mod network;
mod signals;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use libc::c_int;
use rustix::event::{PollFd, PollFlags, poll};

use self::caller::Caller;
pub use self::caller::try_reading;
pub use self::files::CALLS as FILE_CALLS;
use self::files::Files;
use self::network::Network;
use super::{Denials, Sandbox};
use crate::process::orphans::Mark;

enum Answer {
    Proceed,
    /// With this `errno`.
    Fail(c_int),
}

pub struct Supervisor {
    files: Files,
    /// None where only writes are confined.
    network: Option<Network>,
    denials: Denials,
}

impl Supervisor {
    pub fn of_writes(writable: &[PathBuf], denials: Denials) -> Self {
        Self {
            files: Files::new(writable, denials.clone()),
            network: None,
            denials,
        }
    }

    pub fn of_all(sandbox: &Sandbox, writable: &[PathBuf]) -> io::Result<Self> {
        Ok(Self {
            network: Some(Network::new(sandbox)?),
            ..Self::of_writes(writable, sandbox.denials.clone())
        })
    }

    /// Answers until the last process of `family` is gone. It has a thread of its own, since ours
    /// blocks at times, and every other target would wait for each of these calls.
    pub fn start(mut self, calls: OwnedFd, family: Mark) -> io::Result<()> {
        const WAKE_ON_THE_SAME_CORE: u64 = 1;
        let request = libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS;
        // SAFETY: the request takes a number. Kernels before 6.6 refuse it, and are only slower.
        unsafe { libc::ioctl(calls.as_raw_fd(), request, WAKE_ON_THE_SAME_CORE) };
        let thread = std::thread::Builder::new().name("supervisor".into());
        let work = move || while self.serve(&calls, family) {};
        thread.spawn(work).map(drop)
    }

    /// Waits for a call or a look-up, answers it, and tells whether more can come.
    fn serve(&mut self, calls: &OwnedFd, family: Mark) -> bool {
        let mut sources = vec![PollFd::new(calls, PollFlags::IN)];
        let resolver = self.network.as_ref().map(|network| &network.names.socket);
        sources.extend(resolver.map(|socket| PollFd::new(socket, PollFlags::IN)));
        if let Err(error) = poll(&mut sources, None) {
            return error == rustix::io::Errno::INTR;
        }
        let of_calls = sources[0].revents();
        let has_look_up = sources[1..]
            .iter()
            .any(|source| !source.revents().is_empty());
        if let Some(network) = self.network.as_mut().filter(|_| has_look_up) {
            network.names.serve();
        }
        if !of_calls.contains(PollFlags::IN) {
            return of_calls.is_empty();
        }
        // A caller may have been killed meanwhile.
        if let Ok(caller) = Caller::receive(calls) {
            let answer = self.decide(&caller, family);
            // What cannot be examined is refused.
            caller.answer(answer.unwrap_or(Answer::Fail(libc::EACCES)));
        }
        true
    }

    fn decide(&mut self, caller: &Caller, family: Mark) -> io::Result<Answer> {
        if let Some((_, changes)) = FILE_CALLS.iter().find(|(call, _)| *call == caller.call()) {
            return self.files.decide(caller, changes);
        }
        if let Some(target) = signals::target(caller)? {
            return Ok(signals::decide(caller, target, family, &self.denials));
        }
        let network = self.network.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        network.decide(caller)
    }
}
