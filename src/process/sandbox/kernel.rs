//! Landlock for files, ports and signals, and the step that enters the whole sandbox.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use libc::c_long;
use seccompiler::BpfProgram;
use tokio::process::Command;

use super::syscalls;

/// The first that can confine signals. Later ones get the same rules, and so the same verdicts.
const NEEDED: ABI = ABI::V6;
const ALWAYS_WRITABLE: [&str; 2] = ["/dev/null", "/dev/shm"];
/// Root keeps its powers over files and users (bits 0 to 7) and low ports, which the rules bound.
/// The rest would let it set the clock, change routes or restart the machine.
const KEPT_CAPABILITIES: u32 = 0xff | 1 << 10;

struct Rules {
    landlock: OwnedFd,
    seccomp: BpfProgram,
}

/// Enters a sandbox on a thread of its own, since a container may refuse any of the steps.
pub fn try_out() -> Result<(), String> {
    let rules = Rules::new(&[], &[]).map_err(|error| error.to_string())?;
    let entered = std::thread::spawn(move || rules.enter()).join();
    let entered = entered.expect("entering does not panic");
    entered.map_err(|error| format!("the kernel refuses Landlock or seccomp here: {error}"))
}

pub fn confine(command: &mut Command, writable: &[PathBuf], ports: &[u16]) -> io::Result<()> {
    let rules = Rules::new(writable, ports)?;
    // SAFETY: `enter` only makes system calls; it takes no lock and allocates nothing.
    unsafe { command.pre_exec(move || rules.enter()) };
    Ok(())
}

pub fn skip_sleeps(command: &mut Command) -> io::Result<()> {
    let filter = syscalls::without_sleeps().map_err(io::Error::other)?;
    let enter = move || seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error());
    // SAFETY: as in `confine`.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

pub fn confine_writes(command: &mut Command, writable: &[PathBuf]) -> io::Result<()> {
    let changes = AccessFs::from_write(NEEDED);
    let ruleset = Ruleset::default()
        .handle_access(changes)
        .and_then(Ruleset::create)
        .and_then(|rules| rules.add_rules(path_beneath_rules(writable, changes)))
        .and_then(|rules| rules.add_rules(path_beneath_rules(ALWAYS_WRITABLE, changes)));
    let ruleset: Option<OwnedFd> = ruleset.map_err(io::Error::other)?.into();
    let ruleset = ruleset.ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: as in `confine`. The calls take an open descriptor and no pointer.
    unsafe {
        command.pre_exec(move || {
            checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0).into())?;
            checked(libc::syscall(
                libc::SYS_landlock_restrict_self,
                ruleset.as_raw_fd(),
                0,
            ))
        })
    };
    Ok(())
}

impl Rules {
    fn new(writable: &[PathBuf], ports: &[u16]) -> io::Result<Self> {
        let too_old = || io::Error::other("it needs Linux 6.12 or later, with Landlock enabled");
        let landlock = match ruleset(writable, ports) {
            Err(RulesetError::HandleAccesses(_) | RulesetError::Scope(_)) => None,
            other => other.map_err(io::Error::other)?,
        };
        Ok(Self {
            landlock: landlock.ok_or_else(too_old)?,
            seccomp: syscalls::filter().map_err(io::Error::other)?,
        })
    }

    /// Confines the calling thread, and all that it starts.
    fn enter(&self) -> io::Result<()> {
        drop_capabilities()?;
        // This also sets `no_new_privs`, which Landlock needs and which keeps capabilities dropped.
        seccompiler::apply_filter(&self.seccomp).map_err(|_| io::Error::last_os_error())?;
        let ruleset = self.landlock.as_raw_fd();
        // SAFETY: the call takes an open descriptor and no pointer.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) })
    }
}

fn ruleset(writable: &[PathBuf], ports: &[u16]) -> Result<Option<OwnedFd>, RulesetError> {
    let changes = AccessFs::from_write(NEEDED);
    // A new device file would be a way to the disk behind it.
    let granted = changes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let connections = ports
        .iter()
        .map(|port| NetPort::new(*port, AccessNet::ConnectTcp));
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(changes)?
        .handle_access(AccessNet::ConnectTcp)?
        .scope(Scope::from_all(NEEDED))?
        .create()?
        .add_rules(path_beneath_rules(ALWAYS_WRITABLE, granted))?
        .add_rules(path_beneath_rules(writable, granted))?
        .add_rules(connections.map(Ok::<_, RulesetError>))?;
    Ok(ruleset.into())
}

fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let mut header = [VERSION_3, 0];
    // The effective, permitted and inheritable sets: their low halves, then their high halves.
    let mut sets = [[0_u32; 3]; 2];
    // SAFETY: the arrays have the layout that version 3 of both calls reads and writes.
    unsafe {
        checked(libc::syscall(
            libc::SYS_capget,
            &raw mut header,
            &raw mut sets,
        ))?;
        sets = [sets[0].map(|set| set & KEPT_CAPABILITIES), [0; 3]];
        checked(libc::syscall(
            libc::SYS_capset,
            &raw mut header,
            &raw const sets,
        ))
    }
}

fn checked(result: c_long) -> io::Result<()> {
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
