//! A thread that waits in a call: its arguments, its memory and its descriptors.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use libc::{c_int, c_long};

use super::Answer;

/// No page is smaller, so a read up to such a boundary stays within mapped memory.
const PAGE: u64 = 4096;

pub struct Caller<'s> {
    calls: &'s OwnedFd,
    notice: libc::seccomp_notif,
}

impl<'s> Caller<'s> {
    pub fn receive(calls: &'s OwnedFd) -> io::Result<Self> {
        // SAFETY: zeroes are a valid notice, and are what the kernel asks for.
        let mut notice = unsafe { std::mem::zeroed() };
        control(calls, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice)?;
        Ok(Self { calls, notice })
    }

    pub fn answer(&self, answer: Answer) {
        let (error, flags) = match answer {
            Answer::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Fail(number) => (-number, 0),
        };
        let mut response = libc::seccomp_notif_resp {
            id: self.notice.id,
            val: 0,
            error,
            flags,
        };
        // It fails only if the caller no longer waits.
        let _ = control(self.calls, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    pub fn call(&self) -> c_long {
        self.notice.data.nr.into()
    }

    pub fn thread(&self) -> u32 {
        self.notice.pid
    }

    pub fn word(&self, argument: usize) -> u64 {
        self.notice.data.args[argument]
    }

    pub fn int(&self, argument: usize) -> c_int {
        self.word(argument) as c_int
    }

    pub fn read(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        copy(libc::process_vm_readv, self.thread(), address, &mut bytes)?;
        Ok(bytes)
    }

    pub fn read_word(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        copy(libc::process_vm_readv, self.thread(), address, &mut bytes)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    pub fn write(&self, address: u64, mut bytes: Vec<u8>) -> io::Result<()> {
        // The memory has another use once a signal has ended the wait.
        let mut id = self.notice.id;
        control(self.calls, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id)?;
        copy(libc::process_vm_writev, self.thread(), address, &mut bytes)
    }

    pub fn read_path(&self, address: u64) -> io::Result<PathBuf> {
        let mut path = self.read(address, (PAGE - address % PAGE) as usize)?;
        if !path.contains(&0) {
            path.extend(self.read(address + path.len() as u64, PAGE as usize)?);
        }
        path.truncate(
            path.iter()
                .position(|byte| *byte == 0)
                .unwrap_or(path.len()),
        );
        Ok(OsString::from_vec(path).into())
    }

    /// The caller's own file of that name under `/proc`.
    pub fn proc(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new(&format!("/proc/{}", self.thread())).join(name)
    }

    pub fn descriptor(&self, number: c_int) -> PathBuf {
        match number {
            libc::AT_FDCWD => self.proc("cwd"),
            _ => self.proc(format!("fd/{number}")),
        }
    }

    /// A path that leads us where `path` leads the caller, starting from its descriptor `folder`.
    pub fn locate(&self, folder: c_int, path: &Path) -> PathBuf {
        const OWN: [(&str, &str); 6] = [
            ("/proc/self", ""),
            ("/proc/thread-self", ""),
            ("/dev/fd", "fd"),
            ("/dev/stdin", "fd/0"),
            ("/dev/stdout", "fd/1"),
            ("/dev/stderr", "fd/2"),
        ];
        let own = OWN
            .iter()
            .find_map(|(alias, name)| Some((self.proc(name), path.strip_prefix(alias).ok()?)));
        let (start, rest) = own.unwrap_or_else(|| (self.descriptor(folder), path));
        match rest.as_os_str().is_empty() {
            true => start,
            false => start.join(rest),
        }
    }

    /// The number by which the kernel's tables know a socket.
    pub fn inode(&self, socket: c_int) -> io::Result<u64> {
        Ok(fs::metadata(self.descriptor(socket))?.ino())
    }

    /// Such as `TCP`, `UDPv6` or `UNIX-STREAM`.
    pub fn protocol(&self, socket: c_int) -> io::Result<String> {
        let mut name = [0; 32];
        let path = self.descriptor(socket);
        let length = rustix::fs::getxattr(path, "system.sockprotoname", &mut name)?;
        Ok(OsStr::from_bytes(&name[..length]).to_string_lossy().into())
    }
}

/// Fails where we may not read the memory of our descendants.
pub fn try_reading() -> io::Result<()> {
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let is_root = rustix::process::geteuid().is_root();
    if yama.trim() == "3" || yama.trim() == "2" && !is_root {
        return Err(io::Error::other("kernel.yama.ptrace_scope is above 1"));
    }
    let (own, address) = (std::process::id(), yama.as_bytes().as_ptr() as u64);
    copy(
        libc::process_vm_readv,
        own,
        address,
        &mut vec![0; yama.len()],
    )
}

fn control<T>(calls: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
    // SAFETY: each caller passes the type that its request reads or writes.
    match unsafe { libc::ioctl(calls.as_raw_fd(), request, std::ptr::from_mut(argument)) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

type Copy = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;

fn copy(direction: Copy, thread: u32, address: u64, bytes: &mut [u8]) -> io::Result<()> {
    let iov_len = bytes.len();
    let [ours, theirs] = [bytes.as_mut_ptr().cast(), address as *mut libc::c_void]
        .map(|iov_base| libc::iovec { iov_base, iov_len });
    // SAFETY: `ours` is the slice, and the kernel checks `theirs`.
    match unsafe { direction(thread.cast_signed(), &ours, 1, &theirs, 1, 0) } {
        -1 => Err(io::Error::last_os_error()),
        copied if copied.cast_unsigned() < iov_len => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(()),
    }
}
