//! Confines a child and its descendants. docs/sandbox.md says what is denied and what is left open.

mod denial;
mod environment;
#[cfg(target_os = "linux")]
mod kernel;
#[cfg(target_os = "linux")]
mod supervisor;
#[cfg(target_os = "linux")]
mod syscalls;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

pub use denial::{Denial, Denials};
pub(super) use environment::inherited;
pub use environment::{OF_HOSTS, bytecode_folder};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::process::Command;

use crate::files::scratch_folder;

/// Set to anything, it stands in for a kernel that is too old.
const PRETEND_UNAVAILABLE: &str = "MCP_SMOKE_SANDBOX_UNAVAILABLE";

/// Followed by `host:port`, what the proxy is asked about a connection that is not allowed. It
/// answers 200 with the loopback port that speaks as that host, or 403 if it has logged a refusal.
pub const ROUTE_PATH: &str = "/route/";

/// What a confined child may do besides reading, and using its `HOME` and `TMPDIR`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    /// Files and folders that exist. A relative one starts at the command's folder.
    pub writable: Vec<PathBuf>,
    /// Writable folders that hold nothing of the user's, so that their sockets may be used too.
    pub scratch: Vec<PathBuf>,
    /// The TCP ports on loopback that it may connect to, besides its own.
    pub ports: Vec<u16>,
    /// Further such ports, which belong to other programs and may therefore be closed.
    pub database_ports: Vec<u16>,
    /// The loopback port of the proxy. See [`ROUTE_PATH`].
    pub proxy: Option<u16>,
    /// Whether its blocking sleeps end at once.
    pub skips_sleeps: bool,
    #[serde(skip)]
    pub denials: Denials,
}

/// Why this machine cannot enforce the whole sandbox, if it cannot.
pub fn availability() -> Result<(), String> {
    static TRIED: LazyLock<Result<(), String>> = LazyLock::new(kernel::try_out);
    if std::env::var_os(PRETEND_UNAVAILABLE).is_some_and(|value| !value.is_empty()) {
        return Err(format!("{PRETEND_UNAVAILABLE} is set"));
    }
    TRIED.clone()
}

pub(super) use kernel::{Pending, confine_writes};

impl Sandbox {
    /// Confines `command`, which runs in `dir`, and replaces its variables.
    pub(super) fn apply(
        &self,
        command: &mut Command,
        dir: &Path,
    ) -> io::Result<(Scratch, Pending)> {
        availability().map_err(io::Error::other)?;
        let (scratch, mut sandbox) = (Scratch(scratch_folder()?), self.clone());
        for path in &mut sandbox.writable {
            *path = dir.join(&path);
            let unusable = |why| format!("`writable` names {}: {why}", path.display());
            fs::metadata(&path).map_err(|why| io::Error::other(unusable(why)))?;
        }
        command.env_clear().envs(environment::all_inherited());
        for (variable, name) in [("HOME", "home"), ("TMPDIR", "tmp")] {
            let folder = scratch.0.path().join(name);
            fs::create_dir(&folder)?;
            command.env(variable, &folder);
            sandbox.scratch.push(folder);
        }
        // A JVM ignores both variables.
        let root = scratch.0.path().display();
        let for_java =
            format!(r#"-XX:-UsePerfData "-Duser.home={root}/home" "-Djava.io.tmpdir={root}/tmp""#);
        command.env("JDK_JAVA_OPTIONS", for_java);
        Ok((scratch, kernel::confine(command, &sandbox)?))
    }
}

/// A child's `HOME` and `TMPDIR`, removed on drop.
pub(super) struct Scratch(TempDir);

impl Scratch {
    pub(super) fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if fs::remove_dir_all(self.0.path()).is_err() {
            unlock(self.0.path());
        }
    }
}

/// Lets us empty folders that were made read-only, as Go makes those of its modules.
fn unlock(folder: &Path) {
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            unlock(&entry.path());
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use super::{Command, PathBuf, Sandbox, io};

    pub enum Pending {}

    impl Pending {
        pub fn start(self, _: crate::process::orphans::Mark) -> io::Result<()> {
            match self {}
        }
    }

    pub fn try_out() -> Result<(), String> {
        Err("it needs Linux".into())
    }

    pub fn confine_writes(_: &mut Command, _: &[PathBuf]) -> io::Result<Pending> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn confine(_: &mut Command, _: &Sandbox) -> io::Result<Pending> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
