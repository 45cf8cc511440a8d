//! Landlock for files, and the step that enters the whole sandbox.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};
use libc::c_long;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Signal, set_parent_process_death_signal};
use seccompiler::BpfProgram;
use tokio::process::Command;

use super::supervisor::{self, Supervisor};
use super::{Denials, Sandbox, syscalls};
use crate::process::orphans::Mark;

/// The first that lets a file move between two writable folders.
const NEEDED: ABI = ABI::V2;
/// Where the kernel has it, devices cannot be controlled either.
const WANTED: ABI = ABI::V5;
const SINK: &str = "/dev/null";
const SHARED_MEMORY: &str = "/dev/shm";
/// Root keeps its powers over files and users (bits 0 to 7) and low ports, which the rules bound.
/// The rest would let it set the clock, change routes or restart the machine.
const KEPT_CAPABILITIES: u32 = 0xff | 1 << 10;

struct Rules {
    landlock: OwnedFd,
    /// Calls that get their answer from the filter itself.
    decided: Vec<BpfProgram>,
    supervised: BpfProgram,
    drops_capabilities: bool,
}

/// The supervisor of a child that is yet to start.
pub struct Pending {
    supervisor: Supervisor,
    /// Over this, the child hands us the descriptor on which its calls arrive.
    handover: UnixDatagram,
}

/// Enters a sandbox on a thread of its own, since a container may refuse any of the steps.
pub fn try_out() -> Result<(), String> {
    let rules = Rules::of_all(&[], false).map_err(|error| error.to_string())?;
    let entered = std::thread::spawn(move || rules.enter()).join();
    match entered.expect("entering does not panic") {
        Err(error) if error.raw_os_error() == Some(libc::EBUSY) => Err(
            "another program supervises system calls here, as WSL does with mirrored networking"
                .into(),
        ),
        Err(error) => Err(format!(
            "the kernel refuses Landlock or seccomp here: {error}"
        )),
        Ok(_) => supervisor::try_reading()
            .map_err(|error| format!("a child's memory cannot be read here: {error}")),
    }
}

pub fn confine(command: &mut Command, sandbox: &Sandbox) -> io::Result<Pending> {
    let writable = [
        &sandbox.writable[..],
        &sandbox.scratch,
        &[SHARED_MEMORY.into()],
    ]
    .concat();
    let rules = Rules::of_all(&writable, sandbox.skips_sleeps)?;
    rules.attach(command, Supervisor::of_all(sandbox, &writable)?)
}

pub fn confine_writes(command: &mut Command, writable: &[PathBuf]) -> io::Result<Pending> {
    let writable = [writable, &[SHARED_MEMORY.into()]].concat();
    let supervisor = Supervisor::of_writes(&writable, Denials::default());
    Rules::of_writes(&writable)?.attach(command, supervisor)
}

impl Pending {
    /// Call it once the child has started. Until then, the child's supervised calls wait.
    pub fn start(self, family: Mark) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut received = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        recvmsg(
            &self.handover,
            &mut [IoSliceMut::new(&mut [0])],
            &mut received,
            flags,
        )?;
        let calls = received.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        let calls = calls.ok_or(io::ErrorKind::UnexpectedEof)?;
        self.supervisor.start(calls, family)
    }
}

impl Rules {
    fn of_writes(writable: &[PathBuf]) -> io::Result<Self> {
        let too_old = || io::Error::other("it needs Linux 5.19 or later, with Landlock enabled");
        let landlock = match ruleset(writable) {
            Err(RulesetError::HandleAccesses(_)) => None,
            other => other.map_err(io::Error::other)?,
        };
        Ok(Self {
            landlock: landlock.ok_or_else(too_old)?,
            decided: Vec::new(),
            supervised: syscalls::supervised(false).map_err(io::Error::other)?,
            drops_capabilities: false,
        })
    }

    fn of_all(writable: &[PathBuf], skips_sleeps: bool) -> io::Result<Self> {
        let decided = [syscalls::denied()].into_iter();
        let decided = decided.chain(skips_sleeps.then(syscalls::without_sleeps));
        Ok(Self {
            decided: Result::from_iter(decided).map_err(io::Error::other)?,
            supervised: syscalls::supervised(true).map_err(io::Error::other)?,
            drops_capabilities: true,
            ..Self::of_writes(writable)?
        })
    }

    fn attach(self, command: &mut Command, supervisor: Supervisor) -> io::Result<Pending> {
        let (handover, to_parent) = UnixDatagram::pair()?;
        let enter = move || {
            // Without us it could do little but fail.
            set_parent_process_death_signal(Some(Signal::KILL))?;
            hand_over(&self.enter()?, &to_parent)
        };
        // SAFETY: `enter` only makes system calls; it takes no lock and allocates nothing.
        unsafe { command.pre_exec(enter) };
        Ok(Pending {
            supervisor,
            handover,
        })
    }

    /// Confines the calling thread, and all that it starts. Its supervised calls arrive on the result.
    fn enter(&self) -> io::Result<OwnedFd> {
        if self.drops_capabilities {
            drop_capabilities()?;
        }
        // SAFETY: the calls take an open descriptor and no pointer.
        unsafe {
            // Landlock and seccomp need this, and it keeps capabilities dropped.
            checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0).into())?;
            let ruleset = self.landlock.as_raw_fd();
            checked(libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0))?;
        }
        for filter in &self.decided {
            install(filter, 0)?;
        }
        let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // This keeps a signal from ending a call while we examine it. RHEL 9 may lack it.
        let undisturbed = libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let calls = install(&self.supervised, listen | undisturbed)
            .or_else(|_| install(&self.supervised, listen))?;
        // SAFETY: the descriptor is new, and closes on `exec`.
        Ok(unsafe { OwnedFd::from_raw_fd(calls as _) })
    }
}

fn install(filter: &BpfProgram, flags: libc::c_ulong) -> io::Result<c_long> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the kernel only reads the program, whose steps have the layout of its own.
    checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) })
}

fn hand_over(calls: &OwnedFd, to_parent: &UnixDatagram) -> io::Result<()> {
    let descriptors = [calls.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut sent = SendAncillaryBuffer::new(&mut space);
    sent.push(SendAncillaryMessage::ScmRights(&descriptors));
    let flags = SendFlags::from_bits_retain(syscalls::HANDOVER as _);
    sendmsg(to_parent, &[IoSlice::new(&[0])], &mut sent, flags)?;
    Ok(())
}

fn ruleset(writable: &[PathBuf]) -> Result<Option<OwnedFd>, RulesetError> {
    let changes = AccessFs::from_write(WANTED);
    // A new device file would be a way to the disk behind it.
    let granted = changes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(NEEDED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(changes)?
        .create()?
        .add_rules(path_beneath_rules([SINK], granted))?
        .add_rules(path_beneath_rules(writable, granted))?;
    Ok(ruleset.into())
}

fn drop_capabilities() -> io::Result<()> {
    let mut sets = rustix::thread::capabilities(None)?;
    let kept = rustix::thread::CapabilitySet::from_bits_retain(KEPT_CAPABILITIES.into());
    for set in [
        &mut sets.effective,
        &mut sets.permitted,
        &mut sets.inheritable,
    ] {
        *set &= kept;
    }
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

fn checked(result: c_long) -> io::Result<c_long> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}
