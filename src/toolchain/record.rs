//! What the last build read and made, from which we tell whether another is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::files;
use crate::lang::kit::sources::{File, changed_at, is_code, is_executable, modified_at, stamp};
use crate::lang::kit::{BuildError, Layout, Made, Scan, Source, extension, file_name, tools, word};

const USUAL_OUTPUTS: [&str; 7] = ["bin", "build", "dist", "lib", "obj", "out", "target"];
/// Kinds that running programs keep their data in.
const STORES: [&str; 4] = ["db", "db-wal", "jsonl", "sqlite"];
const FILE_NAME: &str = "record.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// False from the start of a build until it has succeeded.
    pub reusable: bool,
    /// Whether this run made it.
    #[serde(skip)]
    pub is_new: bool,
    pub finished: Option<SystemTime>,
    pub toolchain: String,
    #[serde(default)]
    pub sources: Vec<Source>,
    /// The digest of each source and product. It is empty for a source that did not hold still.
    files: BTreeMap<String, String>,
    /// The content of each file that was written during the build, by it or by the user.
    written: BTreeMap<String, String>,
    /// Those of them that are taken for the build's.
    pub products: BTreeMap<String, Certainty>,
    stamps: BTreeMap<String, Option<String>>,
    variables: String,
    pub made: Made,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Certainty {
    Sure,
    /// The user may have saved it during the build, so it must not be lost.
    Likely,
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
        !file.is_ours() && (file.is_input() || self.products.contains_key(name) || !is_left)
    }

    /// Whether `file` is as the build left it, or another build has made it the same again.
    fn holds(&self, name: &str, file: &File) -> bool {
        let is_remade = || {
            self.products.contains_key(name) && self.written.get(name) == Some(&content(&file.path))
        };
        self.files.get(name) == Some(&file.digest) || is_remade()
    }

    /// Whether something has since changed or removed what the build wrote.
    pub fn was_overwritten(&self) -> bool {
        self.written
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

    /// Whether a change at `path` would be among the [`Self::changed`].
    pub fn watches(&self, path: &Path) -> bool {
        let holds_it = |source: &Source| match source {
            Source::Workspace(..) => false,
            _ => path.starts_with(source.path()),
        };
        self.files.contains_key(&word(path)) || self.sources.iter().any(holds_it)
    }

    /// Takes what `other` made among this build's sources for its own products, since it must clear
    /// them away too when it compiles a shared package.
    pub fn adopt_products(&mut self, other: &Self, now: &Scan) {
        for (name, certainty) in &other.products {
            if let Some(file) = now.files.get(name).filter(|file| other.holds(name, file)) {
                self.products.insert(name.clone(), *certainty);
                self.files.insert(name.clone(), file.digest.clone());
            }
        }
    }

    /// What surely the last build made, and nobody has edited since.
    pub fn old_products(&self, now: &Scan) -> Vec<PathBuf> {
        let is_old = |(name, file): &(&String, &File)| {
            self.products.get(*name) == Some(&Certainty::Sure) && self.holds(name, file)
        };
        let old = now.files.iter().filter(is_old);
        old.map(|(_, file)| file.path.clone()).collect()
    }

    /// Other files that could make a tool such as make pass over a step: objects, marks, and
    /// programs that were built by hand. `started` are those that the target's command names.
    pub fn possible_products(&self, now: &Scan, started: &[PathBuf]) -> Vec<PathBuf> {
        let is_possible = |(name, file): &(&String, &File)| {
            let is_program = started.contains(&file.path) && is_executable(&file.metadata);
            match self.products.get(*name) {
                Some(Certainty::Likely) => self.holds(name, file),
                Some(Certainty::Sure) => started.contains(&file.path) && !self.holds(name, file),
                None => file.ignored && is_program,
            }
        };
        let possible = now.files.iter().filter(is_possible);
        possible.map(|(_, file)| file.path.clone()).collect()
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
        let declared = &made.as_ref().unwrap_or(&self.made).outputs;
        let outputs = [&layout.outputs[..], declared, &seen.output_folders()].concat();
        let old_files = seen.before.files.values();
        let kinds = BTreeSet::from_iter(old_files.map(|file| extension(&file.path)));
        let judge = |name: &str, file: &File| {
            let (old, known) = (seen.before.files.get(name), self.products.get(name));
            let is_started = seen.started_files.contains(&file.path);
            let is_generated =
                file.ignored && is_code(&file.path) && file.path.extension().is_some();
            let is_sure = known == Some(&Certainty::Sure)
                || outputs.iter().any(|dir| file.path.starts_with(dir))
                || old.is_none() && (is_started || is_generated)
                || file.ignored
                    && (is_in_usual_output(&file.path, layout) || is_started && !is_generated);
            let is_likely = match old {
                None => file.ignored || !kinds.contains(extension(&file.path)),
                // It was only set aside and put back.
                Some(old) if modified_at(&old.metadata) == modified_at(&file.metadata) => false,
                Some(_) => known.is_some() || file.ignored && self.written.contains_key(name),
            };
            match is_sure && !STORES.contains(&extension(&file.path)) {
                true => Some(Certainty::Sure),
                false => (is_sure || is_likely).then_some(Certainty::Likely),
            }
        };
        let (mut files, mut written, mut products) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (name, file) in &seen.after.files {
            let is_fresh = match seen.before.files.get(name) {
                Some(old) => changed_at(&old.metadata) != changed_at(&file.metadata),
                None => changed_at(&file.metadata) >= seen.started,
            };
            let certainty = match is_fresh {
                true => {
                    judge(name, file).filter(|_| seen.scripted && !(file.ignored && file.is_log()))
                }
                false => self
                    .products
                    .get(name)
                    .copied()
                    .filter(|_| self.holds(name, file)),
            };
            if certainty.is_none() && !self.counts(name, file) {
                continue;
            }
            let mut digest = file.digest.clone();
            if certainty.is_some() || is_fresh && (seen.scripted || file.is_input()) {
                let content = content(&file.path);
                // Once may be an edit. The same content from two builds is their own work.
                if certainty.is_none() && self.written.get(name) != Some(&content) {
                    digest.clear();
                }
                written.insert(name.clone(), content);
            }
            products.extend(certainty.map(|certainty| (name.clone(), certainty)));
            files.insert(name.clone(), digest);
        }
        let was_read = |file: &File| {
            self.made
                .read
                .iter()
                .any(|read| file.path.starts_with(read.path()))
        };
        for (name, file) in &seen.before.files {
            let is_gone = !seen.after.files.contains_key(name);
            if is_gone && file.is_input() && judge(name, file).is_none() && !was_read(file) {
                files.insert(name.clone(), String::new());
            }
        }
        (self.files, self.written, self.products) = (files, written, products);
        let Some(made) = made else { return };
        self.reusable = made.is_known || !self.written.is_empty();
        self.finished = Some(SystemTime::now());
        self.stamps = made
            .kept
            .iter()
            .map(|path| (word(path), stamp(path)))
            .collect();
        self.variables = variables(&made);
        self.sources = made.sources(layout);
        self.made = made;
    }
}

impl Observed<'_> {
    /// Folders with a name such as `dist` that the build made.
    fn output_folders(&self) -> Vec<PathBuf> {
        let mut folders = self.after.folders.clone();
        folders.retain(|dir| {
            USUAL_OUTPUTS.contains(&file_name(dir)) && !self.before.folders.contains(dir)
        });
        folders
    }
}

fn is_in_usual_output(file: &Path, layout: &Layout) -> bool {
    let is_below_home = |dir: &&Path| !layout.homes.iter().any(|home| home.starts_with(dir));
    let mut folders = file.ancestors().skip(1).take_while(is_below_home);
    folders.any(|dir| USUAL_OUTPUTS.contains(&file_name(dir)))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::kit::manifest::relative;

    /// A project whose builds are stood in for by writes.
    struct Bench {
        folder: tempfile::TempDir,
        record: Record,
    }

    impl Bench {
        fn new(names: &[&str]) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let bench = Self {
                folder,
                record: Record::default(),
            };
            bench.write(".gitignore", "private*\n*.log");
            names.iter().for_each(|name| bench.write(name, "first"));
            bench
        }

        /// Again if need be, since file times move by ticks.
        fn write(&self, name: &str, text: &str) {
            let path = self.folder.path().join(name);
            let changed = || path.metadata().ok().map(|file| changed_at(&file));
            let before = changed();
            while changed() == before {
                files::replace(&path, text.as_bytes()).unwrap();
            }
        }

        fn scan(&self) -> Scan {
            Scan::of([&Source::Tree(self.folder.path().into())])
        }

        fn build(&mut self, writes: &[&str]) {
            let before = self.scan();
            writes.iter().for_each(|name| self.write(name, "built"));
            let seen = Observed {
                before: &before,
                after: &self.scan(),
                started: SystemTime::UNIX_EPOCH,
                scripted: true,
                started_files: &[self.folder.path().join("server")],
            };
            let layout = Layout {
                homes: [self.folder.path().into()].into(),
                ..Layout::default()
            };
            self.record.update(&layout, &seen, Some(Made::default()));
        }

        /// What has changed, what would be moved for good, and what would be set aside.
        fn state(&self) -> [String; 3] {
            let (now, record) = (self.scan(), &self.record);
            let lists = [
                record.changed(&now),
                record.old_products(&now),
                record.possible_products(&now, &[]),
            ];
            let name = |path: &PathBuf| relative(self.folder.path(), path);
            lists.map(|paths| Vec::from_iter(paths.iter().map(name)).join(" "))
        }
    }

    #[test]
    fn only_what_cannot_be_the_user_s_is_moved_for_good() {
        let mut bench = Bench::new(&["a.c", "lib/b.c"]);
        bench.build(&[
            "dist/a.c", "server", "a.o", "notes.md", "new.c", "lib/b.c", "run.log",
        ]);
        assert_eq!(
            bench.state(),
            ["lib/b.c new.c", "dist/a.c server", "a.o notes.md"]
        );
        bench.write("dist/a.c", "edited");
        bench.write("notes.md", "edited");
        assert_eq!(bench.state()[1..], ["server", "a.o"]);
    }

    #[test]
    fn a_source_that_is_written_during_a_build_counts_as_changed_unless_every_build_writes_it() {
        for name in ["a.c", "private.txt"] {
            let mut bench = Bench::new(&["b.c", name]);
            bench.build(&[name]);
            assert_eq!(bench.state()[..2], [name, ""]);
            bench.build(&[name]);
            assert_eq!(bench.state()[..2], ["", ""]);
        }
    }

    #[test]
    fn content_and_ignored_files_count_but_not_times_logs_or_our_own_files() {
        let mut bench = Bench::new(&["a.c", "b.c", "c.c", "smoke.toml"]);
        bench.build(&[]);
        bench.write("a.c", "first");
        for name in ["run.log", "smoke.toml", ".github/workflows/mcp-smoke.yml"] {
            bench.write(name, "edited");
        }
        assert_eq!(bench.state()[0], "");
        for name in ["a.c", "added.txt", "private.json"] {
            bench.write(name, "other");
        }
        let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        std::fs::set_permissions(bench.folder.path().join("b.c"), executable).unwrap();
        std::fs::remove_file(bench.folder.path().join("c.c")).unwrap();
        assert_eq!(bench.state()[0], "a.c added.txt b.c private.json c.c");
    }
}
