//! A copy of a project in which dependencies can change. It keeps the whole of each path, so that
//! relative references between folders still hold.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::config::Target;
use crate::files::scratch_folder;
use crate::lang::kit::sources::HASHED_SIZE_LIMIT;
use crate::lang::kit::{
    BuildError, Layout, Scan, Source, extension, folder, manifest::within, normalized,
};

pub struct Scratch {
    pub folder: Arc<TempDir>,
}

pub fn repository(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").exists())
}

/// Whether `folder` holds far more than a project, as a home does even if git keeps its settings.
pub fn is_shared_folder(folder: &Path) -> bool {
    let shared = [std::env::home_dir(), Some(std::env::temp_dir())];
    shared
        .iter()
        .flatten()
        .any(|shared| shared.starts_with(folder))
}

pub fn link(target: &Path, path: &Path) {
    let _ = std::os::unix::fs::symlink(target, path);
}

impl Scratch {
    /// Without large files that git ignores.
    pub fn copy(layout: &Layout, sources: Vec<Source>) -> Result<Self, BuildError> {
        Self::new(layout, sources, HASHED_SIZE_LIMIT)
    }

    /// With them, since a packer may ship them.
    pub fn for_packing(layout: &Layout, sources: Vec<Source>) -> Result<Self, BuildError> {
        Self::new(layout, sources, u64::MAX)
    }

    fn new(
        layout: &Layout,
        sources: Vec<Source>,
        largest_ignored: u64,
    ) -> Result<Self, BuildError> {
        let folder = Arc::new(scratch_folder().map_err(BuildError::io(&std::env::temp_dir()))?);
        let scratch = Self { folder };
        let whole = sources.into_iter().map(|source| match source {
            Source::Workspace(root, _) => Source::Tree(root),
            other => other,
        });
        // The user's own settings apply anywhere, and may hold credentials.
        let home = std::env::home_dir().unwrap_or_default();
        let is_users = |file: &Path| {
            let inner = file.strip_prefix(&home);
            inner.is_ok_and(|inner| inner.to_string_lossy().starts_with('.'))
        };
        let settings = layout.settings.iter().filter(|file| !is_users(file));
        let sources: Vec<_> = whole.chain(settings.cloned().map(Source::File)).collect();
        let scan = Scan::of(&sources);
        for folder in &scan.folders {
            std::fs::create_dir_all(scratch.place(folder)).map_err(BuildError::io(folder))?;
        }
        for file in scan.files.values() {
            let is_bulk = file.ignored && file.metadata.len() > largest_ignored;
            let is_built = layout.outputs.iter().any(|dir| file.path.starts_with(dir));
            if is_bulk || (is_built && file.ignored) || extension(&file.path) == "tsbuildinfo" {
                continue;
            }
            let copy = scratch.place(&file.path);
            let copied = std::fs::create_dir_all(copy.parent().unwrap_or(&copy))
                .and_then(|()| std::fs::copy(&file.path, &copy));
            // Elsewhere in the repository, a file may be another user's or may just have gone.
            if layout.homes.iter().any(|home| file.path.starts_with(home)) {
                copied.map_err(BuildError::io(&file.path))?;
            }
        }
        let paths = scan.files.values().map(|file| &file.path);
        let links = paths.chain(&scan.folders).filter(|path| path.is_symlink());
        BTreeSet::from_iter(links)
            .iter()
            .for_each(|path| scratch.relink(path));
        Ok(scratch)
    }

    /// Makes the copy of the link at `path` a link again, since packers treat links apart.
    /// It leads to a copy too, so that no write reaches the original.
    fn relink(&self, path: &Path) {
        let copy = self.place(path);
        let (Ok(written), Ok(real)) = (path.read_link(), dunce::canonicalize(path)) else {
            return;
        };
        let tree = self.tree();
        let mut above = copy.ancestors().take_while(|dir| *dir != tree);
        if above.any(Path::is_symlink) {
            return;
        }
        let near = normalized(&folder(&copy).join(&written));
        let is_near = near.starts_with(&tree) && near.exists();
        let target = if is_near { written } else { self.place(&real) };
        if !is_near && !target.exists() {
            let _ = std::fs::create_dir_all(folder(&target));
            let _ = std::fs::rename(&copy, &target);
        }
        let _ = std::fs::remove_file(&copy).or_else(|_| std::fs::remove_dir_all(&copy));
        link(&target, &copy);
    }

    fn tree(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    pub fn place(&self, original: &Path) -> PathBuf {
        within(&self.tree(), original)
    }

    pub fn relocated(&self, target: &Target) -> Target {
        let mut copy = target.clone();
        copy.dir = self.place(&target.dir);
        copy.inputs = target.inputs.iter().map(|path| self.place(path)).collect();
        copy
    }

    /// The error, pointing at the user's file and not at a copy that is about to go.
    pub fn restored(&self, mut error: BuildError) -> BuildError {
        if let BuildError::Failed {
            place: Some((file, _)),
            ..
        } = &mut error
            && let Ok(inner) = file.strip_prefix(self.tree())
        {
            *file = Path::new("/").join(inner);
        }
        error
    }
}
