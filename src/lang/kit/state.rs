//! Where we keep things, and taking turns at them.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::error::BuildError;

pub const LOCK_POLL: Duration = Duration::from_millis(40);

/// The folder for a project's build records and products.
pub fn project_folder(root: &Path) -> PathBuf {
    root.join(".mcp-smoke")
}

/// Makes a folder that git ignores.
pub fn create(folder: &Path) -> Result<(), BuildError> {
    fs::create_dir_all(folder).map_err(BuildError::io(folder))?;
    let rules = folder.join(".gitignore");
    if rules.exists() {
        return Ok(());
    }
    write(&rules, "*\n")
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), BuildError> {
    fs::write(path, content).map_err(BuildError::io(path))
}

/// The folder that `variable` names, or else `usual` in the user's home.
pub fn user_folder(variable: &str, usual: &str) -> PathBuf {
    match std::env::var_os(variable).filter(|value| !value.is_empty()) {
        Some(folder) => std::path::absolute(folder).unwrap_or_default(),
        None => std::env::home_dir().unwrap_or_default().join(usual),
    }
}

/// The folder for what all of a user's projects share.
pub fn cache_folder() -> PathBuf {
    let usual = user_folder("XDG_CACHE_HOME", ".cache").join("mcp-smoke");
    user_folder("MCP_SMOKE_CACHE_DIR", &usual.to_string_lossy())
}

pub fn lock_file(path: &Path) -> Result<File, BuildError> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(BuildError::io(folder))?;
    let opened = File::options().create(true).append(true).open(path);
    opened.map_err(BuildError::io(path))
}

/// Waits for a lock that holds between processes, until the file is dropped.
pub async fn lock(path: &Path) -> Result<File, BuildError> {
    let file = lock_file(path)?;
    // Polled, since a thread that blocks on the lock could not be cancelled.
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            Err(TryLockError::Error(error)) => return Err(BuildError::io(path)(error)),
        }
    }
}
