//! The state of files in a confined server's scratch folders. No link is followed.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::checks::trace::variation::STRAY_NAME;
use crate::config::TMP;
use crate::json::leaves;
use crate::pattern::compiled;
use crate::schema::names::{mentions, words};

const MOST_ENTRIES: usize = 2_000;
/// A larger file is known by its length.
const LARGEST_READ: u64 = 1 << 20;
/// What a tool that only reads may keep for itself. Opening a database may change its header.
const OWN_FILES: &str = "log cache pycache index lock tmp temp db sqlite wal shm journal rdb";

/// A hash for each file and folder, by its path with `{tmp}`.
pub type State = BTreeMap<PathBuf, u64>;

fn walk(path: &Path, skips_hidden: bool) -> impl Iterator<Item = ignore::DirEntry> + use<> {
    let mut walk = ignore::WalkBuilder::new(path);
    walk.standard_filters(false)
        .hidden(skips_hidden)
        .sort_by_file_path(Path::cmp);
    walk.build().flatten().take(MOST_ENTRIES)
}

/// Of what `arguments` name in `tmp`. Where that folder `is_shared` with the server's own
/// files, an argument that names all of it stands only for our samples.
pub fn named_in(arguments: &Value, tmp: &Path, is_shared: bool) -> State {
    let mut state = State::new();
    for (pointer, value) in leaves(arguments) {
        let named = value
            .as_str()
            .and_then(|text| Path::new(text).strip_prefix(TMP).ok());
        let Some(named) = named.filter(|_| !mentions(&words(&pointer), "log cache tmp temp"))
        else {
            continue;
        };
        let is_sample = |path: &Path| compiled!(r"^test\.\w+$").is_match(&path.to_string_lossy());
        let start = tmp.join(named);
        if start.ancestors().any(Path::is_symlink) {
            continue;
        }
        for entry in walk(&start, true) {
            let path = entry.path().strip_prefix(tmp).unwrap_or(entry.path());
            let is_own = match entry.depth() {
                0 => mentions(
                    &words(&path.extension().unwrap_or_default().to_string_lossy()),
                    "db sqlite duckdb",
                ),
                _ => {
                    mentions(&words(&path.to_string_lossy()), OWN_FILES)
                        || is_shared && named == Path::new("") && !is_sample(path)
                }
            };
            if let Some(metadata) = entry.metadata().ok().filter(|_| !is_own) {
                let length = if metadata.is_file() {
                    metadata.len()
                } else {
                    0
                };
                let content = (1..=LARGEST_READ)
                    .contains(&length)
                    .then(|| std::fs::read(entry.path()).ok());
                let hash =
                    BuildHasherDefault::<DefaultHasher>::default().hash_one((length, content));
                state.insert(Path::new(TMP).join(path), hash);
            }
        }
    }
    state
}

pub fn changed(before: &State, after: &State, counts_new: bool) -> Vec<PathBuf> {
    let altered = before
        .iter()
        .filter(|(path, hash)| after.get(*path) != Some(hash));
    let new = after
        .keys()
        .filter(|path| counts_new && !before.contains_key(*path));
    altered.map(|(path, _)| path).chain(new).cloned().collect()
}

/// The files and folders whose name begins with [`STRAY_NAME`].
pub fn strays<'a>(folders: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let entries = folders.flat_map(|folder| walk(folder, false));
    let strays =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(STRAY_NAME));
    strays.map(ignore::DirEntry::into_path).collect()
}

/// `path` without its `..`.
pub fn resolved(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for step in path.components() {
        match step {
            Component::ParentDir => _ = resolved.pop(),
            step => resolved.push(step),
        }
    }
    resolved
}
