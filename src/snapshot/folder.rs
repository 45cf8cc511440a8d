//! Reads a snapshot folder, and replaces its files as a set.
//!
//! New files are written to a draft folder, and one rename of that folder commits them. They then
//! move into place, `VERSION` last. Readers look in the committed folder first, and the next writer
//! finishes the moves, so a process that is killed leaves either the old set or the new one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Snapshot;
use super::files::{self, FORMAT, VERSION, Version};
use crate::mcp::framing::{self, Garbage};

const DRAFT: &str = ".mcp-smoke-draft";
const COMMITTED: &str = ".mcp-smoke-committed";

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("the snapshot file {} is corrupt: {why}", .path.display())]
    Corrupt { path: PathBuf, why: String },
    #[error(
        "the snapshot in {} has format {format}, which is newer than the format {FORMAT} that this \
         mcp-smoke reads; upgrade mcp-smoke",
        .dir.display()
    )]
    Newer { dir: PathBuf, format: u64 },
    #[error("cannot read the snapshot file {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("cannot write the snapshot in {}: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
    #[error(
        "{} is in the way: no {VERSION} file lists it as part of a snapshot; move it, or choose \
         another folder",
        .0.display()
    )]
    InTheWay(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Folder {
    pub dir: PathBuf,
}

impl Folder {
    pub fn new(dir: &Path) -> Self {
        let dir = dir.to_owned();
        Self { dir }
    }

    /// `None` if there is no snapshot.
    pub fn read(&self) -> Result<Option<Snapshot>, SnapshotError> {
        let _lock = self.lock(File::lock_shared);
        Ok(self.load()?.map(|(_, snapshot)| snapshot))
    }

    /// Replaces the snapshot with what `change` makes of it, and says whether any file changed.
    pub fn write(
        &self,
        change: impl FnOnce(Option<&Snapshot>) -> Snapshot,
    ) -> Result<bool, SnapshotError> {
        let failed = |error| SnapshotError::Write(self.dir.clone(), error);
        fs::create_dir_all(&self.dir).map_err(failed)?;
        let _lock = self.lock(File::lock);
        let (version, old) = self.load()?.unzip();
        self.settle().map_err(failed)?;
        let ours = BTreeSet::from_iter(version.into_iter().flat_map(|it| it.files));
        let mut changed = files::encode(&change(old.as_ref()));
        for name in changed.keys().filter(|name| *name != VERSION) {
            let path = self.dir.join(name);
            if !ours.contains(name) && path.symlink_metadata().is_ok() {
                return Err(SnapshotError::InTheWay(path));
            }
        }
        // A file that means the same keeps its bytes, line endings included.
        changed.retain(|name, new| read_json(&self.dir.join(name)).ok().as_ref() != Some(new));
        if changed.is_empty() {
            return Ok(false);
        }
        self.commit(&changed).map_err(failed)?;
        self.settle().map_err(failed)?;
        Ok(true)
    }

    /// Hosts start several recorders at once. Not every system can lock a folder.
    fn lock(&self, how: fn(&File) -> io::Result<()>) -> Option<File> {
        File::open(&self.dir).ok().filter(|dir| how(dir).is_ok())
    }

    fn current(&self, name: &str) -> PathBuf {
        let committed = self.dir.join(COMMITTED).join(name);
        match committed.exists() {
            true => committed,
            false => self.dir.join(name),
        }
    }

    fn load(&self) -> Result<Option<(Version, Snapshot)>, SnapshotError> {
        let Some((version, mut snapshot)) = self.version(self.current(VERSION))? else {
            return Ok(None);
        };
        for name in &version.files {
            let path = self.current(name);
            files::decode(name, read_json(&path)?, &mut snapshot)
                .map_err(|why| SnapshotError::Corrupt { path, why })?;
        }
        Ok(Some((version, snapshot)))
    }

    fn version(&self, path: PathBuf) -> Result<Option<(Version, Snapshot)>, SnapshotError> {
        let document = match read_json(&path) {
            Err(SnapshotError::Read(_, error)) if error.kind() == ErrorKind::NotFound => {
                return Ok(None);
            }
            other => other?,
        };
        if let Some(format) = document["format"].as_u64().filter(|it| *it > FORMAT) {
            let dir = self.dir.clone();
            return Err(SnapshotError::Newer { dir, format });
        }
        let decoded = Version::decode(document).map(Some);
        decoded.map_err(|why| SnapshotError::Corrupt { path, why })
    }

    pub(super) fn commit(&self, documents: &BTreeMap<String, Value>) -> io::Result<()> {
        let draft = self.dir.join(DRAFT);
        unless_absent(fs::remove_dir_all(&draft))?;
        fs::create_dir(&draft)?;
        let written = (documents.iter())
            .try_for_each(|(name, document)| fs::write(draft.join(name), format!("{document:#}\n")))
            .and_then(|()| fs::rename(&draft, self.dir.join(COMMITTED)));
        written.inspect_err(|_| drop(fs::remove_dir_all(&draft)))
    }

    /// Moves committed files into place, and removes those that only the old `VERSION` lists.
    fn settle(&self) -> io::Result<()> {
        let committed = self.dir.join(COMMITTED);
        if !committed.exists() {
            return Ok(());
        }
        let listed = |path| {
            let version = self.version(path).map_err(io::Error::other)?;
            let names = version.into_iter().flat_map(|(version, _)| version.files);
            io::Result::Ok(BTreeSet::from_iter(names))
        };
        let old = listed(self.dir.join(VERSION))?;
        let new = listed(self.current(VERSION))?;
        for name in old.difference(&new) {
            unless_absent(fs::remove_file(self.dir.join(name)))?;
        }
        for name in new.iter().map(String::as_str).chain([VERSION]) {
            unless_absent(fs::rename(committed.join(name), self.dir.join(name)))?;
        }
        fs::remove_dir_all(committed)
    }
}

fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

fn read_json(path: &Path) -> Result<Value, SnapshotError> {
    let path = path.to_owned();
    let bytes = fs::read(&path).map_err(|error| SnapshotError::Read(path.clone(), error))?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    framing::parse(json).map_err(|garbage| {
        let why = match garbage {
            Garbage::NotJson { reason, .. } => format!("it is not JSON: {reason}"),
            other => format!("it holds {other}"),
        };
        SnapshotError::Corrupt { path, why }
    })
}
