//! Processes that run beside a test.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use super::bent::PYTHON;
use super::repo;

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed().as_secs() < 60, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A process that is stopped on drop.
pub struct Background {
    child: Child,
    stdout: Option<Lines<BufReader<ChildStdout>>>,
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let stdout = child.stdout.take().map(|it| BufReader::new(it).lines());
        Self { child, stdout }
    }

    /// The process, and the first line that it prints.
    pub fn announced(command: &mut Command) -> (Self, String) {
        let mut process = Self::start(command.stdout(Stdio::piped()).stderr(Stdio::null()));
        let line = process.stdout.as_mut().unwrap().next();
        (process, line.expect("it printed nothing").unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // TERM, so that mcp-smoke ends its children and removes its scratch folders.
        use rustix::process::{Pid, Signal, kill_process};
        let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        let _ = self.child.wait();
    }
}

/// The real API of an upstream, on loopback.
pub struct Origin {
    pub url: String,
    _process: Background,
}

impl Origin {
    pub fn start(args: &[&str]) -> Self {
        let script = repo("tests/subjects/upstream_origin.py");
        let (_process, port) = Background::announced(Command::new(&*PYTHON).arg(script).args(args));
        let url = format!("http://127.0.0.1:{port}");
        Self { url, _process }
    }
}
