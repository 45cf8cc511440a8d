//! What the last build read and made, from which we tell whether another is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::files;
use crate::lang::kit::sources::{File, changed_at, modified_at, stamp};
use crate::lang::kit::{BuildError, Layout, Made, Scan, extension, file_name, tools, word};

const USUAL_OUTPUTS: [&str; 5] = ["bin", "build", "dist", "lib", "out"];
const LEFT_BY_RUNS: [&str; 8] = [
    "db", "db-shm", "db-wal", "jsonl", "log", "pid", "sqlite", "tmp",
];
const FILE_NAME: &str = "record.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// False from the start of a build until it has succeeded on sources that held still.
    pub reusable: bool,
    /// Whether this run made it.
    #[serde(skip)]
    pub is_new: bool,
    pub finished: Option<SystemTime>,
    pub toolchain: String,
    /// The digest of each input, and of each file in `written`.
    files: BTreeMap<String, String>,
    /// The files among the sources that the build wrote.
    pub written: BTreeSet<String>,
    /// Other files that were written during the build, by it or by the user.
    doubtful: BTreeSet<String>,
    stamps: BTreeMap<String, Option<String>>,
    variables: String,
    pub made: Made,
}

/// The sources on either side of a build.
pub struct Observed<'a> {
    pub before: &'a Scan,
    pub after: &'a Scan,
    pub started: SystemTime,
    /// Whether the build runs the user's scripts, which may write among the sources.
    pub scripted: bool,
    /// Files that the target's command names.
    pub started_files: &'a [PathBuf],
}

impl Record {
    /// A record that is absent or damaged reads as one that knows nothing.
    pub fn read(folder: &Path) -> Self {
        let content = std::fs::read(folder.join(FILE_NAME)).unwrap_or_default();
        serde_json::from_slice(&content).unwrap_or_default()
    }

    pub fn write(&self, folder: &Path) -> Result<(), BuildError> {
        let write = || files::replace(&folder.join(FILE_NAME), &serde_json::to_vec(self)?);
        write().map_err(BuildError::io(folder))
    }

    /// A build may read any ignored file, so only what a running program leaves is passed over.
    fn counts(&self, name: &str, file: &File) -> bool {
        file.is_input()
            || self.written.contains(name)
            || !LEFT_BY_RUNS.contains(&extension(&file.path))
    }

    /// The files that were edited, added or deleted since the build.
    pub fn changed(&self, now: &Scan) -> Vec<PathBuf> {
        let edited = now.files.iter().filter(|(name, file)| {
            self.counts(name, file) && self.files.get(*name) != Some(&file.digest)
        });
        let deleted = self.files.keys().filter(|it| !now.files.contains_key(*it));
        let edited = edited.map(|(_, file)| file.path.clone());
        edited.chain(deleted.map(PathBuf::from)).collect()
    }

    /// What the last build wrote to its outputs, if anything has changed since.
    pub fn old_products(&self, now: &Scan) -> Vec<PathBuf> {
        let was_edited = !self.changed(now).is_empty();
        let is_old = |file: &PathBuf| {
            was_edited && self.made.outputs.iter().any(|dir| file.starts_with(dir))
        };
        self.written
            .iter()
            .map(PathBuf::from)
            .filter(is_old)
            .collect()
    }

    /// Corrects timestamps that would make a tool such as make pass over a changed file.
    pub fn correct_timestamps(&self, now: &Scan) {
        for path in self.finished.iter().flat_map(|_| self.changed(now)) {
            let name = word(&path);
            let time = match now.files.get(&name) {
                Some(_) if self.written.contains(&name) => SystemTime::UNIX_EPOCH,
                Some(file) if Some(modified_at(&file.metadata)) <= self.finished => {
                    SystemTime::now()
                }
                _ => continue,
            };
            let _ = std::fs::File::open(path).and_then(|file| file.set_modified(time));
        }
    }

    /// Whether all but the sources is as a successful build left it.
    pub fn is_intact(&self, toolchain: &str) -> bool {
        let mut stamps = self.stamps.iter();
        self.reusable
            && self.toolchain == toolchain
            && self.variables == tools::variables(&self.made.variables)
            && stamps.all(|(path, recorded)| stamp(Path::new(path)) == *recorded)
    }

    /// Takes in a build, which failed unless it `made` something.
    pub fn update(&mut self, layout: &Layout, seen: &Observed, made: Option<Made>) {
        let is_fresh = |name: &str, file: &File| match seen.before.files.get(name) {
            Some(old) => changed_at(&old.metadata) != changed_at(&file.metadata),
            None => changed_at(&file.metadata) >= seen.started,
        };
        let old_files = seen.before.files.values();
        let kinds = BTreeSet::from_iter(old_files.map(|file| extension(&file.path)));
        let mut new_outputs = seen.after.folders.clone();
        new_outputs.retain(|dir| {
            USUAL_OUTPUTS.contains(&file_name(dir)) && !seen.before.folders.contains(dir)
        });
        let outputs = [&layout.outputs[..], &new_outputs].concat();
        // A new file of a kind that the sources have may be the user's, saved during the build.
        let is_product = |name: &str, file: &File| {
            let is_new = !seen.before.files.contains_key(name);
            file.ignored
                || self.written.contains(name)
                || outputs.iter().any(|dir| file.path.starts_with(dir))
                || (is_new && seen.started_files.contains(&file.path))
                || (is_new && !kinds.contains(extension(&file.path)))
        };
        let mut written = BTreeSet::new();
        let mut held_still = true;
        let mut doubtful = BTreeSet::new();
        for (name, file) in &seen.after.files {
            if !is_fresh(name, file) {
                if self.written.contains(name) && self.files.get(name) == Some(&file.digest) {
                    written.insert(name.clone());
                }
            } else if seen.scripted && is_product(name, file) {
                written.insert(name.clone());
            } else if file.is_input() {
                let old = seen.before.files.get(name);
                // Once may be an edit and its undoing. The same content every time is the build's.
                held_still &= self.doubtful.contains(name)
                    && old.is_some_and(|old| old.digest == file.digest);
                doubtful.insert(name.clone());
            }
        }
        let was_read = |path: &PathBuf| self.made.read.iter().any(|read| path.starts_with(read));
        held_still &= seen.before.files.iter().all(|(name, file)| {
            let is_gone = !seen.after.files.contains_key(name);
            !is_gone || !file.is_input() || is_product(name, file) || was_read(&file.path)
        });
        self.written = written;
        self.doubtful = doubtful;
        let Some(made) = made else {
            // The old digests still tell the next attempt what was edited.
            for name in &self.written {
                let digest = seen.after.files[name].digest.clone();
                self.files.insert(name.clone(), digest);
            }
            return;
        };
        self.files.clear();
        for (name, file) in &seen.after.files {
            // An edit during the build must look like one to the next build too.
            if !held_still && self.doubtful.contains(name) {
                self.files.insert(name.clone(), String::new());
            } else if self.counts(name, file) {
                self.files.insert(name.clone(), file.digest.clone());
            }
        }
        let has_products = made.is_known || !self.written.is_empty() || !self.doubtful.is_empty();
        self.reusable = held_still && has_products;
        self.finished = Some(SystemTime::now());
        self.stamps = made.kept.iter().map(|it| (word(it), stamp(it))).collect();
        self.variables = tools::variables(&made.variables);
        self.made = made;
    }
}
