//! The only place that spawns, times out and reaps.

#[cfg(not(unix))]
compile_error!("mcp-smoke does not run on Windows; install it inside WSL");

mod capture;
mod child;
mod daemon;
mod family;
mod load;
mod orphans;
pub mod sandbox;
mod signals;
pub mod user;
mod uvx;

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

pub use capture::Capture;
pub use child::{Child, SpawnError, Stderr};
pub use daemon::{Account, Daemon};
use family::Helpers;
pub use family::{Family, end_orphans, end_strays};
pub use orphans::adopt_orphans;
pub use sandbox::Sandbox;
pub use signals::interrupted;
pub use uvx::prefer_users_python;

/// Stdout that is parsed, such as a package manager's metadata, can be large.
const PARSED_OUTPUT_LIMIT: usize = 64 << 20;

/// A command that can be started any number of times.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommandSpec {
    pub argv: Vec<String>,
    /// Where it runs, and what a relative program path is relative to. Empty means here.
    pub dir: PathBuf,
    /// The project's folder, if it runs elsewhere.
    pub project: Option<PathBuf>,
    /// Changes to our own environment; `None` removes a variable. A `PATH` here finds the program.
    pub env: BTreeMap<String, Option<String>>,
    /// Confines it. `env` then changes the few variables that a host passes, not all of ours.
    pub sandbox: Option<Sandbox>,
    /// Confines its writes to these paths, and nothing else about it.
    pub writes_only_in: Option<Vec<PathBuf>>,
    /// For a command of a service, which is also told to stop if we are killed.
    pub service_account: Option<Account>,
}

impl CommandSpec {
    pub fn new<S: Into<String>>(
        argv: impl IntoIterator<Item = S>,
        dir: impl Into<PathBuf>,
    ) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            dir: dir.into(),
            ..Self::default()
        }
    }

    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), Some(value.into()));
        self
    }

    /// The value that the child will see.
    pub fn var(&self, name: &str) -> Option<String> {
        match self.env.get(name) {
            Some(changed) => changed.clone(),
            None if self.sandbox.is_some() => sandbox::inherited(name),
            None => std::env::var(name).ok(),
        }
    }

    /// The command with `placeholder` replaced in its words and its variables.
    pub fn filled(mut self, placeholder: &str, value: &str) -> Self {
        for text in self.argv.iter_mut().chain(self.env.values_mut().flatten()) {
            *text = text.replace(placeholder, value);
        }
        self
    }

    pub fn mentions(&self, placeholder: &str) -> bool {
        let mut texts = self.argv.iter().chain(self.env.values().flatten());
        texts.any(|text| text.contains(placeholder))
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status.success()
    }
}

/// Runs a tool to its end, keeping its whole stdout for parsing.
pub async fn output(spec: &CommandSpec) -> Result<Finished, SpawnError> {
    let (mut child, stdin, stdout) = Child::start(spec, Stderr::Capture, Helpers::EndWithRun)?;
    drop(stdin);
    let stdout = Capture::drain(stdout, PARSED_OUTPUT_LIMIT);
    let status = child.exit().await;
    child.end().await;
    stdout.settle().await;
    Ok(Finished {
        status,
        stdout: stdout.text(),
        stderr: child.stderr().text(),
    })
}

/// `exited with status 3`, or `was killed by signal: 9 (SIGKILL)`.
pub fn describe_exit(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!("was killed by {status}"),
    }
}

/// The status as a shell gives it: 128 more than the signal, where one ended the process.
pub fn shell_status(status: ExitStatus) -> u8 {
    if let Some(signal) = status.signal() {
        return 128 + signal as u8;
    }
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    code.unwrap_or(1)
}

/// Whether a fault ended the process, rather than its own choice or a request to stop.
pub fn is_crash(status: ExitStatus) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    matches!(
        status.signal(),
        Some(SIGSEGV | SIGABRT | SIGBUS | SIGILL | SIGFPE)
    )
}

/// Does slow file work on another thread, so that it holds up no other target.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .expect("the work does not panic")
}

/// Our own variables, which children inherit.
pub fn environment() -> impl Iterator<Item = (String, String)> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(move |(name, value)| (text(name), text(value)))
}
