//! A confined process may signal or adjust only those that started from the same child of ours.

use std::{fs, io};

use libc::c_int;

use super::{Answer, Caller};
use crate::process::orphans::{Mark, mark_of};
use crate::process::sandbox::{Denial, Denials};

/// Whose limits or priority the call changes, as `kill` takes it, if it is such a call.
fn adjusted(caller: &Caller) -> Option<c_int> {
    // The first argument says whether the second is a process, a group or a user.
    let by_scope =
        |of_a_process: c_int| match (caller.int(0).wrapping_sub(of_a_process), caller.int(1)) {
            (0, 0) => caller.thread().cast_signed(),
            (0, process) => process,
            (1, group) => group.wrapping_neg(),
            _ => -1,
        };
    match caller.call() {
        libc::SYS_prlimit64
        | libc::SYS_sched_setaffinity
        | libc::SYS_sched_setattr
        | libc::SYS_sched_setparam
        | libc::SYS_sched_setscheduler => Some(caller.int(0)),
        libc::SYS_setpriority => Some(by_scope(0)),
        libc::SYS_ioprio_set => Some(by_scope(1)),
        _ => None,
    }
}

/// Whom the call acts on, as `kill` takes it, if it acts on a process.
pub fn target(caller: &Caller) -> io::Result<Option<c_int>> {
    const TO_ITS_GROUP: c_int = 4;
    Ok(Some(match caller.call() {
        libc::SYS_kill
        | libc::SYS_tkill
        | libc::SYS_tgkill
        | libc::SYS_rt_sigqueueinfo
        | libc::SYS_rt_tgsigqueueinfo => caller.int(0),
        libc::SYS_pidfd_send_signal => {
            let about = fs::read_to_string(caller.proc(format!("fdinfo/{}", caller.int(0))))?;
            let id = about.lines().find_map(|line| line.strip_prefix("Pid:"));
            match id.and_then(|id| id.trim().parse().ok()) {
                // The process is gone, and the call will say so.
                Some(-1) => caller.thread().cast_signed(),
                Some(id) if caller.int(3) & TO_ITS_GROUP != 0 => -id,
                Some(id) => id,
                None => return Err(io::ErrorKind::Unsupported.into()),
            }
        }
        _ => return Ok(adjusted(caller)),
    }))
}

pub fn decide(caller: &Caller, target: c_int, family: Mark, denials: &Denials) -> Answer {
    let is_stranger = |id: c_int| {
        let id = id.cast_unsigned();
        // We carry the mark ourselves for the moment in which we start the child.
        (id == std::process::id() || mark_of(id) != family) && group_of(id.cast_signed()).is_some()
    };
    let reaches_a_stranger = match target {
        -1 => true,
        0 => members(group_of(caller.thread().cast_signed())).any(is_stranger),
        ..0 => members(target.checked_neg()).any(is_stranger),
        _ => is_stranger(target),
    };
    if !reaches_a_stranger {
        return Answer::Proceed;
    }
    let is_to_a_thread = [libc::SYS_tgkill, libc::SYS_rt_tgsigqueueinfo].contains(&caller.call());
    if adjusted(caller).is_some() {
        denials.add(Denial::Adjustment);
    } else if caller.int(if is_to_a_thread { 2 } else { 1 }) != 0 {
        // Signal 0 only asks whether a process exists, and the error says that it does.
        denials.add(Denial::Signal(target));
    }
    Answer::Fail(libc::EPERM)
}

fn group_of(id: c_int) -> Option<c_int> {
    // SAFETY: the call takes no pointer. The group is 0 for a thread of the kernel.
    Some(unsafe { libc::getpgid(id) }).filter(|group| *group >= 0)
}

fn members(group: Option<c_int>) -> impl Iterator<Item = c_int> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(move |id| group_of(*id) == group)
}
