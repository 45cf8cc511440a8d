//! Seccomp for the ways out that Landlock does not see: all but `connect` on plain TCP.

use std::collections::BTreeMap;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, c_int};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// An argument by its position, and what it is compared with.
type Test = (u8, SeccompCmpOp, c_int);

const DOMAIN: u8 = 0;
const TYPE: u8 = 1;
const PROTOCOL: u8 = 2;
const NOT_NETLINK: Test = (DOMAIN, Ne, AF_NETLINK);

const fn has(argument: u8, bit: c_int) -> Test {
    (argument, MaskedEq(bit as u64), bit)
}

/// A call is denied where all the tests of one row hold. Of the types, a stream is 1 and a stream
/// of packets is 5; every other has the bit 2 or 8, or is 4.
#[rustfmt::skip]
const DENIED: &[(libc::c_long, &[&[Test]])] = &[
    (libc::SYS_socket, &[
        &[NOT_NETLINK, (DOMAIN, Ne, AF_INET), (DOMAIN, Ne, AF_INET6)],
        &[NOT_NETLINK, has(TYPE, 2)],
        &[NOT_NETLINK, has(TYPE, 4)],
        &[NOT_NETLINK, has(TYPE, 8)],
        // Multipath TCP and SCTP are streams too.
        &[NOT_NETLINK, (PROTOCOL, Ne, 0), (PROTOCOL, Ne, libc::IPPROTO_TCP)],
        &[(DOMAIN, Eq, AF_NETLINK), (PROTOCOL, Ne, libc::NETLINK_ROUTE)],
    ]),
    // One of a datagram pair can send to any address. Rust starts programs with a pair for packets.
    (libc::SYS_socketpair, &[&[(DOMAIN, Ne, AF_UNIX)], &[has(TYPE, 2)]]),
    // Fast Open connects without `connect`.
    (libc::SYS_sendto, &[&[has(3, libc::MSG_FASTOPEN)]]),
    (libc::SYS_sendmsg, &[&[has(2, libc::MSG_FASTOPEN)]]),
    (libc::SYS_sendmmsg, &[&[has(3, libc::MSG_FASTOPEN)]]),
    // A ring makes calls that no filter sees.
    (libc::SYS_io_uring_setup, &[]),
];

/// A call of another architecture kills the process, since the numbers above mean nothing there.
pub fn filter() -> Result<BpfProgram, BackendError> {
    let mut calls = BTreeMap::new();
    for (call, rows) in DENIED {
        let rules = rows.iter().map(|tests| rule(tests));
        calls.insert(*call as _, rules.collect::<Result<_, _>>()?);
    }
    let denied = SeccompAction::Errno(libc::EACCES as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, denied.clone(), architecture)?;
    Ok([&deny_x32(denied)[..], &BpfProgram::try_from(filter)?].concat())
}

/// Each sleep reports success without having been made.
pub fn without_sleeps() -> Result<BpfProgram, BackendError> {
    let calls =
        [libc::SYS_nanosleep, libc::SYS_clock_nanosleep].map(|call| (call as _, Vec::new()));
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(
        calls.into(),
        SeccompAction::Allow,
        SeccompAction::Errno(0),
        architecture,
    )?
    .try_into()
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
