//! The seccomp filters: which calls are denied outright, and which go to the supervisor.

use std::collections::BTreeMap;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, IPPROTO_TCP, IPPROTO_UDP, c_int, c_long};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

use super::supervisor::FILE_CALLS;

/// An argument by its position, and what it is compared with.
type Test = (u8, SeccompCmpOp, c_int);

const DOMAIN: u8 = 0;
const TYPE: u8 = 1;
const PROTOCOL: u8 = 2;
const NOT_NETLINK: Test = (DOMAIN, Ne, AF_NETLINK);
const NOT_LOCAL: Test = (DOMAIN, Ne, AF_UNIX);

const fn has(argument: u8, bit: c_int) -> Test {
    (argument, MaskedEq(bit as u64), bit)
}

/// A call, and rows of tests. It is meant where all the tests of one row hold, or if it has no row.
type Call = (c_long, &'static [&'static [Test]]);

/// Ways out that the supervisor would not see.
#[rustfmt::skip]
const DENIED: &[Call] = &[
    (libc::SYS_socket, &[
        &[NOT_NETLINK, NOT_LOCAL, (DOMAIN, Ne, AF_INET), (DOMAIN, Ne, AF_INET6)],
        // Of the types, a stream is 1 and a datagram is 2.
        &[NOT_NETLINK, NOT_LOCAL, has(TYPE, 3)],
        &[NOT_NETLINK, NOT_LOCAL, has(TYPE, 4)],
        &[NOT_NETLINK, NOT_LOCAL, has(TYPE, 8)],
        // Multipath TCP and SCTP are streams too, and a ping is a datagram.
        &[NOT_NETLINK, NOT_LOCAL, (PROTOCOL, Ne, 0), (PROTOCOL, Ne, IPPROTO_TCP), (PROTOCOL, Ne, IPPROTO_UDP)],
        &[(DOMAIN, Eq, AF_NETLINK), (PROTOCOL, Ne, libc::NETLINK_ROUTE)],
    ]),
    (libc::SYS_socketpair, &[&[NOT_LOCAL]]),
    // This types into the user's terminal.
    (libc::SYS_ioctl, &[&[(1, Eq, libc::TIOCSTI as c_int)]]),
    // A ring makes calls that no filter sees.
    (libc::SYS_io_uring_setup, &[]),
];

/// A flag that means nothing to `sendmsg`. It marks the one message that must go out before there
/// is a supervisor.
pub const HANDOVER: c_int = libc::MSG_CMSG_CLOEXEC;

/// What the supervisor decides, besides changes to files.
const SUPERVISED: &[Call] = &[
    (libc::SYS_connect, &[]),
    (libc::SYS_listen, &[]),
    // These two only with an address.
    (libc::SYS_sendto, &[&[(5, Ne, 0)]]),
    (libc::SYS_recvfrom, &[&[(4, Ne, 0)]]),
    (libc::SYS_sendmsg, &[&[(2, Ne, HANDOVER)]]),
    (libc::SYS_sendmmsg, &[]),
    (libc::SYS_kill, &[]),
    (libc::SYS_tkill, &[]),
    // Go interrupts its own threads with this many times a second, and others ignore it.
    (libc::SYS_tgkill, &[&[(2, Ne, libc::SIGURG)]]),
    (libc::SYS_rt_sigqueueinfo, &[]),
    (libc::SYS_rt_tgsigqueueinfo, &[]),
    (libc::SYS_pidfd_send_signal, &[]),
    // These change a process, which is the caller itself where the id is 0.
    (libc::SYS_prlimit64, &[&[(0, Ne, 0), (2, Ne, 0)]]),
    (libc::SYS_sched_setaffinity, &[&[(0, Ne, 0)]]),
    (libc::SYS_sched_setattr, &[&[(0, Ne, 0)]]),
    (libc::SYS_sched_setparam, &[&[(0, Ne, 0)]]),
    (libc::SYS_sched_setscheduler, &[&[(0, Ne, 0)]]),
    (libc::SYS_setpriority, &[]),
    (libc::SYS_ioprio_set, &[]),
];

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

pub fn denied() -> Result<BpfProgram, BackendError> {
    let denied = SeccompAction::Errno(libc::EACCES as u32);
    let filter = compile(rules(DENIED)?, denied.clone())?;
    Ok([&deny_x32(denied)[..], &filter].concat())
}

/// Changes to files and, if `is_whole`, connections and signals.
pub fn supervised(is_whole: bool) -> Result<BpfProgram, BackendError> {
    let mut calls = rules(if is_whole { SUPERVISED } else { &[] })?;
    for (call, changes) in FILE_CALLS {
        let flags = changes.iter().filter_map(|change| change.only_with());
        let rows = flags.flat_map(|(at, flags)| flags.map(|flag| rule(&[has(at as u8, flag)])));
        calls.insert(*call as _, rows.collect::<Result<_, _>>()?);
    }
    // The library has no action that notifies, so another holds its place.
    let mut filter = compile(calls, SeccompAction::Trace(0))?;
    for step in &mut filter {
        if (u32::from(step.code), step.k) == (libc::BPF_RET, libc::SECCOMP_RET_TRACE) {
            step.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    Ok(filter)
}

/// Each sleep reports success without having been made.
pub fn without_sleeps() -> Result<BpfProgram, BackendError> {
    const SLEEPS: &[Call] = &[(libc::SYS_nanosleep, &[]), (libc::SYS_clock_nanosleep, &[])];
    compile(rules(SLEEPS)?, SeccompAction::Errno(0))
}

/// A call of another architecture kills the process, since our numbers mean nothing there.
fn compile(calls: Rules, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(calls, SeccompAction::Allow, action, architecture)?.try_into()
}

fn rules(calls: &[Call]) -> Result<Rules, BackendError> {
    let of_call = |(call, rows): &Call| {
        let rules = rows.iter().map(|tests| rule(tests));
        Ok((*call as _, rules.collect::<Result<_, _>>()?))
    };
    calls.iter().map(of_call).collect()
}

fn rule(tests: &[Test]) -> Result<SeccompRule, BackendError> {
    let conditions = tests.iter().cloned().map(|(argument, comparison, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

/// The calls of x32 pass for those of x86-64, but have numbers of their own.
fn deny_x32(denied: SeccompAction) -> [sock_filter; 3] {
    use libc::{BPF_ABS, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    const FIRST_NUMBER: u32 = 1 << 30;
    let steps = [
        (BPF_LD | BPF_W | BPF_ABS, 0, 0),
        (BPF_JMP | BPF_JGE, FIRST_NUMBER, 1),
        (BPF_RET, denied.into(), 0),
    ];
    steps.map(|(code, k, jf)| sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    })
}
