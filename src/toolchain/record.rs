//! What the last build read and made, from which we tell whether another is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::files;
use crate::lang::kit::sources::{File, changed_at, is_code, is_executable, modified_at, stamp};
use crate::lang::kit::{BuildError, Layout, Made, Scan, extension, file_name, tools, word};

const USUAL_OUTPUTS: [&str; 7] = ["bin", "build", "dist", "lib", "obj", "out", "target"];
/// Kinds that running programs keep their data in.
const STORES: [&str; 4] = ["db", "db-wal", "jsonl", "sqlite"];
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
    /// Those of `written` that cannot be the user's, and so may be moved away.
    removable: BTreeSet<String>,
    /// The content of each of `written` and `doubtful`.
    contents: BTreeMap<String, String>,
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
        let is_left = file.is_log() || STORES.contains(&extension(&file.path));
        !file.is_ours() && (file.is_input() || self.written.contains(name) || !is_left)
    }

    /// Whether `file` is as the build left it, or another build has made it the same again.
    fn holds(&self, name: &str, file: &File) -> bool {
        let is_remade =
            || self.written.contains(name) && self.contents.get(name) == Some(&content(&file.path));
        self.files.get(name) == Some(&file.digest) || is_remade()
    }

    /// Whether something has since changed or removed what the build wrote.
    pub fn was_overwritten(&self) -> bool {
        self.contents
            .iter()
            .any(|(name, made)| content(name.as_ref()) != *made)
    }

    /// The files that were edited, added or deleted since the build.
    pub fn changed(&self, now: &Scan) -> Vec<PathBuf> {
        let edited = now
            .files
            .iter()
            .filter(|(name, file)| self.counts(name, file) && !self.holds(name, file));
        let deleted = self.files.keys().filter(|it| !now.files.contains_key(*it));
        let edited = edited.map(|(_, file)| file.path.clone());
        edited.chain(deleted.map(PathBuf::from)).collect()
    }

    /// What the last build made, and nobody has edited since.
    pub fn old_products(&self, now: &Scan) -> Vec<PathBuf> {
        let files = self
            .removable
            .iter()
            .filter_map(|name| now.files.get_key_value(name));
        let old = files.filter(|(name, file)| self.holds(name, file));
        old.map(|(_, file)| file.path.clone()).collect()
    }

    /// Corrects timestamps that would make a tool such as make pass over a changed file.
    pub fn correct_timestamps(&self, now: &Scan, old_products: &[PathBuf]) {
        // A file that only marks a step as done must not outlive what that step made.
        let marks = self.written.iter().map(PathBuf::from).filter(|it| {
            !old_products.is_empty()
                && old_products
                    .binary_search_by_key(&word(it), |it| word(it))
                    .is_err()
        });
        for path in self
            .finished
            .iter()
            .flat_map(|_| self.changed(now))
            .chain(marks)
        {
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
            && self.variables == variables(&self.made)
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
        let declared = made
            .as_ref()
            .map_or(&self.made.outputs, |made| &made.outputs);
        let outputs = [&layout.outputs[..], declared, &new_outputs].concat();
        let is_new = |name: &str| !seen.before.files.contains_key(name);
        let is_surely_product = |name: &str, file: &File| {
            let is_started = seen.started_files.contains(&file.path);
            let mut below = file
                .path
                .ancestors()
                .skip(1)
                .take_while(|dir| !layout.homes.iter().any(|home| home.starts_with(dir)));
            let in_usual = below.any(|dir| USUAL_OUTPUTS.contains(&file_name(dir)));
            self.removable.contains(name)
                || outputs.iter().any(|dir| file.path.starts_with(dir))
                || (is_new(name)
                    && (is_started
                        || file.ignored
                            && is_code(&file.path)
                            && !extension(&file.path).is_empty()))
                || (file.ignored && (in_usual || is_started && !is_code(&file.path)))
        };
        // A new file of a kind that the sources have may be the user's, saved during the build.
        // So may an ignored one that was there before, unless that happens every time.
        let is_product = |name: &str, file: &File| {
            is_surely_product(name, file)
                || self.written.contains(name)
                || (file.ignored && (is_new(name) || self.doubtful.contains(name)))
                || (is_new(name) && !kinds.contains(extension(&file.path)))
        };
        let (mut written, mut removable) = (BTreeSet::new(), BTreeSet::new());
        let mut held_still = true;
        let mut doubtful = BTreeSet::new();
        for (name, file) in &seen.after.files {
            if !is_fresh(name, file) {
                if self.written.contains(name) && self.holds(name, file) {
                    written.insert(name.clone());
                    removable.extend(self.removable.get(name).cloned());
                }
            } else if seen.scripted && is_product(name, file) {
                if file.ignored && file.is_log() {
                    continue;
                }
                written.insert(name.clone());
                let is_store = STORES.contains(&extension(&file.path));
                removable
                    .extend((is_surely_product(name, file) && !is_store).then(|| name.clone()));
            } else if file.is_input() || seen.scripted && self.counts(name, file) {
                let old = seen.before.files.get(name);
                // Once may be an edit and its undoing. The same content every time is the build's.
                held_still &= self.doubtful.contains(name)
                    && old.is_some_and(|old| old.digest == file.digest);
                doubtful.insert(name.clone());
            }
        }
        let was_read = |path: &PathBuf| {
            self.made
                .read
                .iter()
                .any(|read| path.starts_with(read.path()))
        };
        held_still &= seen.before.files.iter().all(|(name, file)| {
            let is_gone = !seen.after.files.contains_key(name);
            !is_gone || !file.is_input() || is_product(name, file) || was_read(&file.path)
        });
        let contents = written
            .union(&doubtful)
            .map(|it| (it.clone(), content(it.as_ref())));
        self.contents = contents.collect();
        self.removable = removable;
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
        self.variables = variables(&made);
        self.made = made;
    }
}

fn variables(made: &Made) -> String {
    tools::variables(made.variables.iter().map(String::as_str))
}

fn content(file: &Path) -> String {
    let mut hasher = blake3::Hasher::new();
    let read = std::fs::File::open(file).and_then(|file| hasher.update_reader(file).map(drop));
    let mode = read
        .and_then(|()| file.metadata())
        .map(|it| is_executable(&it));
    format!("{:?}{:.32}", mode.ok(), hasher.finalize().to_hex().as_str())
}
