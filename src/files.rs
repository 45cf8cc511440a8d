//! Files that are replaced whole or not at all, and folders that last for one run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::{TempDir, TempPath};

pub const SCRATCH_PREFIX: &str = "mcp-smoke-";

/// A new folder that only this user can enter, and that is removed on drop.
pub fn scratch_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(PermissionsExt::from_mode(0o700));
    builder.prefix(SCRATCH_PREFIX).tempdir()
}

/// A file to rename over `path`, with its permissions and owner, or those of any new file.
pub fn draft_beside(path: &Path, content: &[u8]) -> io::Result<TempPath> {
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Ok(old) = path.metadata() {
        // Only root may give a file away.
        let _ = fchown(&draft, Some(old.uid()), Some(old.gid()));
        // Some file systems have no modes.
        let _ = draft.as_file().set_permissions(old.permissions());
    }
    draft.write_all(content)?;
    Ok(draft.into_temp_path())
}

/// Through a link, it is the link's target that is replaced.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    Ok(draft_beside(&path, content)?.persist(path)?)
}
