//! Folders in the user's cache, of which only those that were used last are kept.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::lang::kit::{BuildError, children, manifest, state, word};

/// Holds the project's folder. It is written at each use, and locked while that lasts.
const ORIGIN: &str = "origin";

/// Not below the project, where Node.js would find the development dependencies.
pub struct Shelf {
    name: &'static str,
    limit: usize,
}

pub const INSTALLS: Shelf = Shelf {
    name: "packaged",
    limit: 24,
};
pub const BASES: Shelf = Shelf {
    name: "bases",
    limit: 4,
};

impl Shelf {
    fn folder(&self) -> PathBuf {
        state::cache_folder().join(self.name)
    }

    /// Removes the folders of deleted projects, and all but those that were used last.
    pub fn prune(&self) {
        prune_to(self.limit, &self.folder());
    }
}

/// A folder in the cache, which no run removes while this is held.
#[derive(Debug)]
pub struct Kept {
    pub home: PathBuf,
    _use: File,
}

impl Kept {
    pub async fn open(shelf: &Shelf, name: &str, project: &Path) -> Result<Self, BuildError> {
        let home = shelf.folder().join(name);
        // The cache may be inside the repository.
        state::create(&shelf.folder())?;
        let origin = home.join(ORIGIN);
        let _use = loop {
            let file = state::lock_file(&origin)?;
            // Another run may be removing the folder.
            if file.try_lock_shared().is_ok() && origin.exists() {
                break file;
            }
            tokio::time::sleep(state::LOCK_POLL).await;
        };
        // It may hold the project's secrets, and the project may be private.
        let _ = std::fs::set_permissions(&home, PermissionsExt::from_mode(0o700));
        state::write(&origin, word(project))?;
        Ok(Self { home, _use })
    }
}

fn prune_to(limit: usize, folder: &Path) {
    let used = |home: PathBuf| Some((home.join(ORIGIN).metadata().ok()?.modified().ok()?, home));
    let mut homes = Vec::from_iter(children(folder).into_iter().filter_map(used));
    homes.sort();
    for (rank, (_, home)) in homes.iter().rev().enumerate() {
        let origin = home.join(ORIGIN);
        let is_wanted = rank < limit && Path::new(&manifest::text(&origin)).exists();
        if !is_wanted
            && let Ok(file) = File::open(&origin)
            && file.try_lock().is_ok()
        {
            let _ = std::fs::remove_dir_all(home);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::kit::file_name;

    #[test]
    fn an_install_stays_if_it_is_recent_and_its_project_exists_or_if_it_is_in_use() {
        let cache = tempfile::tempdir().unwrap();
        let names = ["busy", "old", "orphan", "recent"];
        let files = Vec::from_iter(names.iter().zip(1..).map(|(name, second)| {
            let origin = cache.path().join(name).join(ORIGIN);
            let file = state::lock_file(&origin).unwrap();
            state::write(&origin, if *name == "orphan" { "/absent" } else { "/" }).unwrap();
            let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(second);
            file.set_modified(time).unwrap();
            file
        }));
        files[0].lock_shared().unwrap();
        std::fs::create_dir(cache.path().join("foreign")).unwrap();
        prune_to(2, cache.path());
        let left = children(cache.path());
        let left = Vec::from_iter(left.iter().map(|home| file_name(home)));
        assert_eq!(left, ["busy", "foreign", "recent"]);
    }
}
