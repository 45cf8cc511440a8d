//! A copy of a project in which dependencies can change. It keeps the whole of each path, so that
//! relative references between folders still hold.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::config::Target;
use crate::files::scratch_folder;
use crate::lang::kit::sources::HASHED_SIZE_LIMIT;
use crate::lang::kit::{BuildError, Layout, Scan, Source, extension, manifest::within};

pub struct Scratch {
    pub folder: Arc<TempDir>,
}

impl Scratch {
    pub fn copy(layout: &Layout, sources: Vec<Source>) -> Result<Self, BuildError> {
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
            let is_bulk = file.ignored && file.metadata.len() > HASHED_SIZE_LIMIT;
            let is_built = layout.outputs.iter().any(|dir| file.path.starts_with(dir));
            if is_bulk || (is_built && file.ignored) || extension(&file.path) == "tsbuildinfo" {
                continue;
            }
            let copy = scratch.place(&file.path);
            std::fs::create_dir_all(copy.parent().unwrap_or(&copy))
                .and_then(|()| std::fs::copy(&file.path, &copy))
                .map_err(BuildError::io(&file.path))?;
        }
        Ok(scratch)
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
