//! Whether this machine can run the sandbox. The kernel is asked and not the product, so that a
//! product that wrongly gives up fails its tests.

use std::io::Write;

/// Without a sandbox, it reports the calling test as skipped.
pub fn has_sandbox() -> bool {
    let has_one = std::thread::spawn(ask_the_kernel).join().unwrap();
    if !has_one {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // Unlike `eprintln!`, this shows although the test passes.
        let line = format!("SKIPPED {test}, or a part of it: this kernel has no sandbox\n");
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    has_one
}

/// Leaves the calling thread with a filter that allows everything.
#[cfg(target_os = "linux")]
fn ask_the_kernel() -> bool {
    const VERSION: u32 = 1;
    let (mode, flags) = (
        libc::SECCOMP_SET_MODE_FILTER,
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
    );
    // SAFETY: the one pointer is to a program that outlives the call, and the descriptor is new.
    unsafe {
        let mut allow = libc::BPF_STMT(libc::BPF_RET as u16, libc::SECCOMP_RET_ALLOW);
        let program = libc::sock_fprog {
            len: 1,
            filter: &raw mut allow,
        };
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        let listener = libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program);
        let landlock = libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, VERSION);
        listener >= 0 && libc::close(listener as i32) == 0 && landlock >= 2
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_the_kernel() -> bool {
    false
}
