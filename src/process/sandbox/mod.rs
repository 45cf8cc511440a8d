//! Confines a child and its descendants. docs/sandbox.md says what is denied and what is left open.

mod environment;
#[cfg(target_os = "linux")]
mod kernel;
#[cfg(target_os = "linux")]
mod syscalls;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

pub use environment::OF_HOSTS;
pub(super) use environment::inherited;
use tempfile::TempDir;
use tokio::process::Command;

use crate::files::scratch_folder;

/// Set to anything, it stands in for a kernel that is too old.
const PRETEND_UNAVAILABLE: &str = "MCP_SMOKE_SANDBOX_UNAVAILABLE";

/// What a confined child may do besides reading, and writing in its scratch folders.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sandbox {
    /// Files and folders that exist. A relative one starts at the command's folder.
    pub writable: Vec<PathBuf>,
    /// The TCP ports that it may connect to.
    pub ports: Vec<u16>,
    /// Whether its blocking sleeps end at once.
    pub skips_sleeps: bool,
}

/// Why this machine cannot enforce the whole sandbox, if it cannot.
pub fn availability() -> Result<(), String> {
    static TRIED: LazyLock<Result<(), String>> = LazyLock::new(kernel::try_out);
    if std::env::var_os(PRETEND_UNAVAILABLE).is_some_and(|value| !value.is_empty()) {
        return Err(format!("{PRETEND_UNAVAILABLE} is set"));
    }
    TRIED.clone()
}

pub(super) use kernel::confine_writes;

impl Sandbox {
    /// Confines `command`, which runs in `dir`, and replaces its variables.
    pub(super) fn apply(&self, command: &mut Command, dir: &Path) -> io::Result<Scratch> {
        availability().map_err(io::Error::other)?;
        let scratch = Scratch(scratch_folder()?);
        let mut writable = Vec::from_iter(self.writable.iter().map(|path| dir.join(path)));
        for path in &writable {
            let unusable = |why| format!("`writable` names {}: {why}", path.display());
            fs::metadata(path).map_err(|why| io::Error::other(unusable(why)))?;
        }
        command.env_clear().envs(environment::all_inherited());
        for (variable, name) in [("HOME", "home"), ("TMPDIR", "tmp")] {
            let folder = scratch.0.path().join(name);
            fs::create_dir(&folder)?;
            command.env(variable, &folder);
            writable.push(folder);
        }
        kernel::confine(command, &writable, &self.ports)?;
        if self.skips_sleeps {
            kernel::skip_sleeps(command)?;
        }
        Ok(scratch)
    }
}

/// A child's `HOME` and `TMPDIR`, removed on drop.
pub(super) struct Scratch(TempDir);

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
    use super::{Command, PathBuf, io};

    pub fn try_out() -> Result<(), String> {
        Err("it needs Linux".into())
    }

    pub fn skip_sleeps(_: &mut Command) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn confine_writes(_: &mut Command, _: &[PathBuf]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn confine(_: &mut Command, _: &[PathBuf], _: &[u16]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
