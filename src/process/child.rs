//! One running command and its descendants, none of which outlives the handle.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{ChildStdin, ChildStdout, Command};

use super::capture::Capture;
use super::family::{Family, Helpers};
use super::load::Waits;
use super::sandbox::{self, Pending, Scratch};
use super::{CommandSpec, describe_exit, orphans};

const TERM_GRACE: Duration = Duration::from_millis(500);
/// Git sets these for a hook. They would turn any child's `git`, wherever it runs, on the user's
/// repository. See `git rev-parse --local-env-vars`.
const REPOSITORY_VARIABLES: [&str; 16] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error("the command is empty")]
    Empty,
    #[error("the folder {} does not exist", .0.display())]
    NoFolder(PathBuf),
    #[error("the command `{0}` was not found")]
    NotFound(String),
    #[error("`{0}` could not be started: {1}")]
    Refused(String, io::Error),
    #[error("the sandbox could not be set up: {0}")]
    Sandbox(io::Error),
}

#[derive(Clone, Copy)]
pub enum Stderr {
    Capture,
    /// For a proxy, whose own caller reads it.
    Inherit,
}

pub struct Child {
    family: Family,
    process: tokio::process::Child,
    stderr: Capture,
    // Last, so that it goes when nothing can write to it any more.
    scratch: Option<Scratch>,
}

type Spawned = Result<(Child, ChildStdin, ChildStdout), SpawnError>;

impl Child {
    pub fn spawn(spec: &CommandSpec, stderr: Stderr) -> Spawned {
        Self::start(spec, stderr, Helpers::EndWithChild)
    }

    pub(super) fn start(spec: &CommandSpec, stderr: Stderr, helpers: Helpers) -> Spawned {
        let (name, arguments) = spec.argv.split_first().ok_or(SpawnError::Empty)?;
        let dir = std::path::absolute(Path::new(".").join(&spec.dir)).unwrap_or_default();
        if !dir.is_dir() {
            return Err(SpawnError::NoFolder(spec.dir.clone()));
        }
        let program = match which::which_in(name, spec.var("PATH"), &dir) {
            Ok(program) => program,
            // Starting a file that is not executable gives the better message.
            Err(_) if name.contains('/') && dir.join(name).exists() => dir.join(name),
            Err(_) => return Err(SpawnError::NotFound(name.clone())),
        };
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(match stderr {
                Stderr::Capture => Stdio::piped(),
                Stderr::Inherit => Stdio::inherit(),
            });
        let (scratch, supervisor) =
            confine(&mut command, spec, &dir).map_err(SpawnError::Sandbox)?;
        // The supervisor knows a child's descendants by the mark that ends them with it.
        let helpers = supervisor
            .as_ref()
            .map_or(helpers, |_| Helpers::EndWithChild);
        if let Some(account) = spec.service_account {
            super::daemon::as_service(&mut command, account);
        }
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        for (name, value) in &spec.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let (mut process, family) = Family::spawn(&mut command, helpers)
            .map_err(|error| SpawnError::Refused(name.clone(), error))?;
        let stdin = process.stdin.take().expect("stdin is piped");
        let stdout = process.stdout.take().expect("stdout is piped");
        let stderr = match process.stderr.take() {
            Some(pipe) => Capture::ends_of(pipe),
            None => Capture::drain(tokio::io::empty(), 0),
        };
        let child = Self {
            family,
            process,
            stderr,
            scratch,
        };
        if let Some(supervisor) = supervisor {
            supervisor
                .start(child.family.mark)
                .map_err(SpawnError::Sandbox)?;
        }
        // Arguments and variables may be secret.
        log::debug!("process {} is {name:?}", child.id());
        Ok((child, stdin, stdout))
    }

    pub(super) fn id(&self) -> u32 {
        self.family.leader
    }

    pub(super) fn terminate(&self) {
        self.family.terminate();
    }

    /// The folder that holds its `HOME` and `TMPDIR`, if it is confined.
    pub fn scratch(&self) -> Option<&Path> {
        self.scratch.as_ref().map(Scratch::path)
    }

    pub fn stderr(&self) -> &Capture {
        &self.stderr
    }

    pub fn waits_for_a_core(&self) -> Waits {
        self.process.id().map(Waits::of).unwrap_or_default()
    }

    /// Waits for the exit. Safe to cancel and to repeat.
    pub async fn exit(&mut self) -> ExitStatus {
        let status = self.process.wait().await;
        status.expect("our own child can be waited for")
    }

    pub async fn exit_within(&mut self, limit: Duration) -> Option<ExitStatus> {
        tokio::time::timeout(limit, self.exit()).await.ok()
    }

    pub fn has_exited(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok().flatten()
    }

    /// Ends whatever still runs, by TERM and then KILL, and collects the last of stderr.
    pub async fn end(&mut self) {
        if self.has_exited().is_none() {
            self.family.terminate();
            self.exit_within(TERM_GRACE).await;
        }
        self.family.kill();
        let _ = self.process.kill().await;
        self.stderr.settle().await;
    }
}

fn confine(
    command: &mut Command,
    spec: &CommandSpec,
    dir: &Path,
) -> io::Result<(Option<Scratch>, Option<Pending>)> {
    Ok(match (&spec.sandbox, &spec.writes_only_in) {
        (Some(sandbox), _) => Some(sandbox.apply(command, dir)?).unzip(),
        (None, Some(writable)) => (None, Some(sandbox::confine_writes(command, writable)?)),
        (None, None) => (None, None),
    })
}

impl Drop for Child {
    fn drop(&mut self) {
        // The group is signalled before the leader's id can be reused.
        self.family.kill();
        if let (Some(id), Ok(())) = (self.process.id(), self.process.start_kill()) {
            orphans::await_death(id);
        }
        let end = self.has_exited().map_or("is killed".into(), describe_exit);
        log::debug!("process {} {end}", self.id());
    }
}
