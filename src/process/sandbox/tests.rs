//! Real processes, against files, listeners and processes that each test makes.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use super::{Denial, Denials, Sandbox};
use crate::process::{self, Child, CommandSpec, Finished, Stderr};
use crate::testing::has_sandbox;

/// Runs each argument as a statement, and prints how it ended.
const PROBE: &str = r#"
import ctypes, errno, os, resource, signal, socket, stat, subprocess, sys, tempfile
from socket import *
globals().update(os.environ)
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result < 0: raise OSError(ctypes.get_errno(), "")
def at(port): return ("127.0.0.1", int(port))
def sh(line):
    if subprocess.call(line, shell=True, stderr=subprocess.DEVNULL): raise OSError(errno.EACCES, "")
def own(family, address):
    with socket(family) as listener:
        listener.bind(address); listener.listen(); socket(family).connect(listener.getsockname())
for statement in sys.argv[1:]:
    try: exec(statement); print("done")
    except OSError as error: print(errno.errorcode[error.errno])
"#;

const ALLOWED: &[&str] = &[
    "open('kept').read(); os.listdir('.')",
    "open(HOME + '/a', 'w').write('x'); os.rename(HOME + '/a', TMPDIR + '/b')",
    "os.makedirs(HOME + '/c/d'); os.symlink('d', HOME + '/c/e'); os.rmdir(HOME + '/c/d')",
    "assert tempfile.mkdtemp().startswith(TMPDIR)",
    "open('open/new', 'w').write('x'); os.truncate('open/new', 0); os.remove('open/new')",
    "open('open.log', 'w').write('x')",
    "open('/dev/null', 'w').write('x'); open('/dev/stderr', 'w').write('x')",
    "tempfile.NamedTemporaryFile(dir='/dev/shm').close()",
    "create_connection(at(OPEN)).send(b'x')",
    "create_connection(('localhost', int(OPEN)))",
    "socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, IPPROTO_TCP)",
    "own(AF_INET, at(0)); own(AF_INET, ('0.0.0.0', 0))",
    "own(AF_UNIX, TMPDIR + '/ipc'); own(AF_UNIX, os.path.abspath('open/ipc')); own(AF_UNIX, '')",
    "a = socket(AF_UNIX, SOCK_DGRAM); a.bind(HOME + '/log'); a.sendto(b'x', HOME + '/log')",
    "os.chmod('open.log', 0o600); os.utime('open.log'); os.fchmod(os.open('open.log', 0), 0o644)",
    "os.symlink(os.path.abspath('kept'), HOME + '/l'); os.utime(HOME + '/l', follow_symlinks=False)",
    "os.chmod('/proc/self/fd/%d' % os.open('open.log', os.O_PATH), 0o600)",
    "os.fchmod(os.pipe()[0], 0o600); a = tempfile.TemporaryFile(); os.fchmod(a.fileno(), 0o600)",
    "os.makedirs('empty', exist_ok=True); assert subprocess.call(['rm', '-f', 'absent']) == 0",
    "a, b = socketpair(); a.sendmsg([b'x']); assert b.recv(1) == b'x'",
    "socketpair(AF_UNIX, SOCK_SEQPACKET)",
    "socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)",
    "a = subprocess.Popen(['sleep', '60']); a.kill(); a.wait()",
    "a = subprocess.Popen(['sleep', '60'], start_new_session=True); os.killpg(a.pid, 9); a.wait()",
    "a = subprocess.Popen(['sleep', '60']); signal.pidfd_send_signal(os.pidfd_open(a.pid), 9); a.wait()",
    "os.nice(1); os.setpriority(os.PRIO_PGRP, 0, 19); os.sched_setaffinity(os.getpid(), os.sched_getaffinity(0))",
    "resource.prlimit(os.getpid(), resource.RLIMIT_CORE, (0, 0))",
    "os.kill(0, signal.SIGCONT); signal.raise_signal(signal.SIGCONT)",
];

/// Each of these works outside the sandbox.
const DENIED: &[&str] = &[
    "open('new', 'w')",
    "open('kept', 'a')",
    "os.truncate('kept', 0)",
    "os.open('kept', os.O_RDONLY | os.O_TRUNC)",
    "os.mkdir('folder')",
    "os.mkfifo('fifo')",
    "os.symlink('kept', 'link')",
    "os.link('kept', 'open/hard')",
    "os.symlink('../kept', 'open/soft'); open('open/soft', 'w')",
    "os.rename('moved', 'open/moved')",
    "os.remove('removed')",
    "os.rmdir('empty')",
    "sh('setsid sh -c \"echo x > by-descendant\"')",
    "os.chmod('kept', 0o600)",
    "os.fchmod(os.open('kept', 0), 0o600)",
    "os.chmod('../kept', 0o600, dir_fd=os.open('open', 0))",
    "os.chmod('open/soft', 0o600)",
    "os.symlink('..', 'open/up'); os.utime('open/up/', follow_symlinks=False)",
    "os.chmod('/proc/self/fd/%d' % os.open('kept', os.O_PATH), 0o600)",
    "os.chown('kept', os.getuid(), -1)",
    "os.utime('kept', (0, 0))",
    "os.utime(os.open('kept', 0))",
    "create_connection(at(CLOSED))",
    "create_connection(('0.0.0.0', int(CLOSED)))",
    "socket(AF_INET, SOCK_DGRAM).sendmsg([b'x'], [], 0, at(UDP))",
    "socket(AF_INET, SOCK_DGRAM).connect(at(UDP))",
    "socket(AF_UNIX).connect('open/users.sock')",
    "os.symlink(os.path.abspath('stream.sock'), 'open/s'); socket(AF_UNIX).connect('open/s')",
    "socket(AF_INET, SOCK_DGRAM).sendto(b'x', at(UDP))",
    "socket(AF_UNIX).connect('stream.sock')",
    "socket(AF_UNIX).connect('\\0' + ABSTRACT)",
    "socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', 'datagram.sock')",
    "os.kill(int(OTHER), 0)",
    "os.killpg(int(OTHER), signal.SIGCONT)",
    "resource.prlimit(int(OTHER), resource.RLIMIT_CORE, (0, 0))",
    "os.setpriority(os.PRIO_PROCESS, int(OTHER), 19)",
    "os.setpriority(os.PRIO_PGRP, int(OTHER), 19)",
    "os.sched_setaffinity(int(OTHER), os.sched_getaffinity(0))",
    "signal.pidfd_send_signal(os.pidfd_open(int(OTHER)), signal.SIGCONT)",
];

/// Outside the sandbox, these depend on the kernel's settings or on being root.
const DENIED_WHERE_OFFERED: &[&str] = &[
    "os.setxattr('kept', 'user.a', b'x')",
    "socket(AF_INET, SOCK_DGRAM, IPPROTO_ICMP)",
    "socket(AF_INET, SOCK_RAW, IPPROTO_TCP)",
    "socket(AF_INET, SOCK_SEQPACKET)",
    "socket(AF_PACKET, SOCK_RAW)",
    "socket(AF_NETLINK, SOCK_RAW, 4)",
    "socket(AF_INET, SOCK_STREAM, 262).connect(at(CLOSED))",
    "socket().sendto(b'x', MSG_FASTOPEN, at(CLOSED))",
    "socket().sendmsg([b'x'], [], MSG_FASTOPEN, at(CLOSED))",
    "s = socket(); s.setsockopt(IPPROTO_TCP, 30, 1); s.connect(at(CLOSED))",
    "checked(libc.syscall(425, 1, ctypes.create_string_buffer(120)))",
    "checked(libc.syscall(1 << 30 | 39))",
    "os.mknod(HOME + '/null', stat.S_IFCHR, os.makedev(1, 3))",
];

fn confined(argv: &[&str], dir: &Path) -> CommandSpec {
    CommandSpec {
        sandbox: Some(Sandbox::default()),
        ..CommandSpec::new(argv.iter().copied(), dir)
    }
}

async fn succeed(command: &CommandSpec) -> String {
    let finished = process::output(command).await.unwrap();
    assert!(finished.succeeded(), "{:?}: {finished:?}", command.argv);
    finished.stdout
}

/// How each statement ended and what was noted as denied, in a fresh folder with fresh listeners.
async fn attempt(statements: &[&str], is_confined: bool) -> (Vec<String>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for name in ["kept", "moved", "removed", "open.log"] {
        fs::write(path(name), "whole").unwrap();
    }
    for name in ["open", "empty"] {
        fs::create_dir(path(name)).unwrap();
    }
    let [open, closed] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let name = folder.path().to_str().unwrap();
    let _local = (
        UnixListener::bind(path("stream.sock")).unwrap(),
        UnixListener::bind(path("open/users.sock")).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap(),
        UnixDatagram::bind(path("datagram.sock")).unwrap(),
    );
    let waiting = CommandSpec::new(["sleep", "600"], "");
    let (other, ..) = Child::spawn(&waiting, Stderr::Capture).unwrap();
    let port = |address: std::io::Result<std::net::SocketAddr>| address.unwrap().port();
    let mut command = CommandSpec::new([&["python3", "-c", PROBE], statements].concat(), name)
        .with_env("OPEN", port(open.local_addr()).to_string())
        .with_env("CLOSED", port(closed.local_addr()).to_string())
        .with_env("UDP", port(udp.local_addr()).to_string())
        .with_env("ABSTRACT", name)
        .with_env("OTHER", other.id().to_string());
    let denials = Denials::default();
    command.sandbox = is_confined.then(|| Sandbox {
        denials: denials.clone(),
        writable: vec!["open".into(), path("open.log")],
        ports: vec![port(open.local_addr())],
        ..Sandbox::default()
    });
    let endings = Vec::from_iter(succeed(&command).await.lines().map(str::to_owned));
    if is_confined {
        assert_eq!(fs::read_to_string(path("kept")).unwrap(), "whole");
        closed.set_nonblocking(true).unwrap();
        assert!(closed.accept().is_err(), "a connection got through");
    }
    let general = |denial: Denial| {
        let closed = format!(":{}", port(closed.local_addr()));
        let text = denial
            .to_string()
            .replace(name, ".")
            .replace(&closed, ":CLOSED");
        text.replace(&format!(" {}", other.id()), " OTHER")
    };
    (endings, denials.since(0).into_iter().map(general).collect())
}

async fn assert_endings(statements: &[&str], is_confined: bool, expected: &[&str]) {
    let (endings, denials) = attempt(statements, is_confined).await;
    assert_eq!(denials.is_empty(), expected == ["done"], "{denials:?}");
    assert_eq!(endings.len(), statements.len());
    for (statement, ending) in statements.iter().zip(endings) {
        assert!(expected.contains(&&*ending), "{statement}: {ending}");
    }
}

async fn assert_confinement() {
    assert_endings(ALLOWED, true, &["done"]).await;
    assert_endings(DENIED, false, &["done"]).await;
    assert_endings(DENIED, true, &["EACCES", "EPERM", "EXDEV"]).await;
    assert_endings(DENIED_WHERE_OFFERED, true, &["EACCES", "ENOTSUP"]).await;

    let locks = "mkdir -p ~/a/b && touch ~/a/b/c && chmod 500 ~/a/b ~/a && echo ~";
    let home = succeed(&confined(&["sh", "-c", locks], Path::new("/"))).await;
    assert!(!Path::new(home.trim()).parent().unwrap().exists());
}

#[tokio::test]
async fn only_what_is_listed_is_allowed() {
    if has_sandbox() {
        assert_confinement().await;
    }
}

#[tokio::test]
async fn each_denial_is_noted_once_with_its_object() {
    let cases = [
        (
            "create_connection(at(CLOSED))",
            "a connection to 127.0.0.1:CLOSED",
        ),
        (
            "create_connection(('db.test', int(CLOSED)))",
            "a connection to db.test:CLOSED",
        ),
        ("gethostbyname('idle.test')", "a look-up of idle.test"),
        (
            "socket(AF_UNIX).connect('stream.sock')",
            "a connection to the socket stream.sock",
        ),
        (
            "os.kill(int(OTHER), signal.SIGCONT)",
            "a signal to the process OTHER",
        ),
        (
            "os.chmod('open/../kept', 0o600)",
            "a change to the mode, owner or times of ./kept",
        ),
        ("open('new', 'w')", "a write to ./new"),
        ("os.rename('open.log', 'empty/a')", "a write to ./empty/a"),
        ("os.remove('removed')", "a write to ./removed"),
    ];
    let (statements, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    if has_sandbox() {
        assert_eq!(attempt(&statements.repeat(2), true).await.1, expected);
    }
}

#[tokio::test]
async fn where_only_writes_are_confined_so_are_modes_and_the_rest_is_open() {
    if !has_sandbox() {
        return;
    }
    let (folder, listener) = (
        tempfile::tempdir().unwrap(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    fs::create_dir(folder.path().join("open")).unwrap();
    let connect = format!(
        "create_connection(at({}))",
        listener.local_addr().unwrap().port()
    );
    let statements = [
        "open('a', 'w')",
        "os.chmod('.', 0o700)",
        "open('open/a', 'w')",
        &connect,
    ];
    let argv = [&["python3", "-c", PROBE], &statements[..]].concat();
    let mut command = CommandSpec::new(argv, folder.path());
    command.writes_only_in = Some(vec![folder.path().join("open")]);
    assert_eq!(succeed(&command).await, "EACCES\nEACCES\ndone\ndone\n");
}

#[tokio::test]
async fn it_needs_no_privilege() {
    const NOBODY: libc::uid_t = 65534;
    if !has_sandbox() || !rustix::process::geteuid().is_root() {
        return;
    }
    let as_nobody = std::thread::spawn(|| {
        // SAFETY: no pointer is passed. Unlike libc's wrappers, these change this thread alone.
        unsafe {
            assert_eq!(
                libc::syscall(libc::SYS_setresgid, NOBODY, NOBODY, NOBODY),
                0
            );
            assert_eq!(
                libc::syscall(libc::SYS_setresuid, NOBODY, NOBODY, NOBODY),
                0
            );
        }
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build().unwrap().block_on(async {
            let user = succeed(&confined(&["id", "-u"], Path::new("/"))).await;
            assert_eq!(user.trim(), NOBODY.to_string());
            // The only Python may be in root's home.
            if which::which("python3").is_ok() {
                assert_confinement().await;
            }
        });
    });
    as_nobody.join().unwrap();
}

#[tokio::test]
async fn root_loses_its_powers_over_the_machine() {
    if has_sandbox() {
        let asks = ["grep", "CapPrm", "/proc/self/status"];
        let line = succeed(&confined(&asks, Path::new(""))).await;
        let held = u64::from_str_radix(line["CapPrm:".len()..].trim(), 16).unwrap();
        assert_eq!(held >> 11, 0, "{line}");
    }
}

#[cfg(target_arch = "x86_64")]
#[tokio::test]
async fn a_call_of_another_architecture_ends_the_process() {
    // mov eax, 20 (getpid); int 0x80; ret
    let program = "import ctypes, mmap, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
page = mmap.mmap(-1, 4096, prot=7); page.write(bytes.fromhex('b814000000cd80c3'))
ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()";
    if has_sandbox() {
        let command = confined(&["python3", "-c", program], Path::new(""));
        let Finished { status, .. } = process::output(&command).await.unwrap();
        // A kernel without 32-bit calls faults instead.
        let signal = status.signal();
        assert!(
            matches!(signal, Some(libc::SIGSYS | libc::SIGSEGV)),
            "{status}"
        );
    }
}

#[tokio::test]
async fn each_child_has_fresh_folders_and_few_variables() {
    if !has_sandbox() {
        return;
    }
    let mut command = confined(&["env"], Path::new("")).with_env("GIVEN", "yes");
    command.env.insert("TERM".into(), None);
    let (first, second) = (succeed(&command).await, succeed(&command).await);
    let value = |all: &str, name: &str| {
        let mut pairs = all.lines().filter_map(|line| line.split_once('='));
        pairs.find(|it| it.0 == name).map(|it| it.1.to_owned())
    };
    for name in ["HOME", "TMPDIR"] {
        assert_ne!(value(&first, name), value(&second, name));
        assert!(!Path::new(&value(&first, name).unwrap()).exists());
    }
    assert_eq!(value(&first, "PATH"), std::env::var("PATH").ok());
    assert_eq!(value(&first, "GIVEN").unwrap(), "yes");
    assert!(std::env::var("CARGO_PKG_NAME").is_ok());
    for name in ["CARGO_PKG_NAME", "TERM"] {
        assert_eq!((value(&first, name), command.var(name)), (None, None));
    }
}

#[tokio::test]
async fn a_writable_path_that_is_missing_is_named() {
    if has_sandbox() {
        let mut command = confined(&["true"], Path::new(""));
        command.sandbox.as_mut().unwrap().writable = vec!["no such folder".into()];
        let error = process::output(&command).await.unwrap_err().to_string();
        assert!(error.contains("no such folder: No such file"), "{error}");
    }
}

const PYTHON: &str = "
import asyncio, multiprocessing, sqlite3, os
async def main():
    child = await asyncio.create_subprocess_exec('true')
    assert await child.wait() == 0
if __name__ == '__main__':
    asyncio.run(main())
    sqlite3.connect(os.path.expanduser('~/db')).execute('create table t (a)')
    for method in ('fork', 'spawn', 'forkserver'):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map(abs, [-1]) == [1]
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1
    print('ran')
";
const NODE: &str = "
const { Worker } = require('worker_threads');
require('os').networkInterfaces();
require('child_process').execSync('true');
require('fs/promises').writeFile(require('os').tmpdir() + '/a', '')
  .then(() => new Worker('console.log(`ran`)', { eval: true }));
";
const GO: &str = r#"package main
import ("net"; "os"; "os/exec")
func main() {
    if _, err := net.Listen("tcp", "127.0.0.1:0"); err != nil { panic(err) }
    if err := exec.Command("true").Run(); err != nil { panic(err) }
    os.Stdout.WriteString("ran\n")
}"#;
/// A `PATH` of its own makes it start the program by `fork`, with a pair of sockets.
const RUST: &str = r#"fn main() {
    let mut command = std::process::Command::new("true");
    assert!(command.env("PATH", "/usr/bin:/bin").status().unwrap().success());
    println!("ran");
}"#;

#[tokio::test]
async fn programs_in_each_language_run() {
    if !has_sandbox() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    for (name, source) in [
        ("a.py", PYTHON),
        ("a.js", NODE),
        ("a.go", GO),
        ("a.rs", RUST),
    ] {
        fs::write(dir.join(name), source).unwrap();
    }
    succeed(&CommandSpec::new(
        ["go", "build", "-o", "by-go", "a.go"],
        dir,
    ))
    .await;
    succeed(&CommandSpec::new(["rustc", "-o", "by-rust", "a.rs"], dir)).await;
    for argv in [
        &["python3", "a.py"][..],
        &["node", "a.js"],
        &["./by-go"],
        &["./by-rust"],
    ] {
        assert_eq!(succeed(&confined(argv, dir)).await, "ran\n");
    }
}

#[tokio::test]
async fn toolchains_find_their_real_homes() {
    if !has_sandbox() {
        return;
    }
    let questions: [&[&str]; 4] = [
        &["python3", "-c", "import sys; print(sys.executable)"],
        &["node", "-p", "process.execPath"],
        &["rustc", "--print", "sysroot"],
        &["go", "env", "GOROOT"],
    ];
    for argv in questions {
        let outside = succeed(&CommandSpec::new(argv.iter().copied(), "/")).await;
        assert_eq!(succeed(&confined(argv, Path::new("/"))).await, outside);
    }
}
