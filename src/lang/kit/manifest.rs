//! Finding and reading manifests. A broken one reads as empty, and its own tool says what is wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::memo::Memo;

pub fn text(path: &Path) -> String {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.trim_start_matches('\u{feff}').to_owned()
}

pub fn toml(path: &Path) -> Value {
    toml::from_str(&text(path)).unwrap_or_default()
}

pub fn yaml(path: &Path) -> Value {
    let json = crate::yaml::to_json(&text(path)).unwrap_or_default();
    serde_json::from_str(&json).unwrap_or_default()
}

/// JSON, with comments allowed.
pub fn json(path: &Path) -> Value {
    jsonc_parser::parse_to_serde_value(&text(path), &Default::default()).unwrap_or_default()
}

/// A string, or the strings in an array or among an object's values.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(map) => map.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// The nearest folder, from `dir` upwards, that holds the file `name`.
pub fn holder(dir: &Path, name: &str) -> Option<PathBuf> {
    let found = dir.ancestors().find(|dir| dir.join(name).is_file());
    found.map(Path::to_path_buf)
}

/// `path` without `.` and `..`, whether or not it exists.
pub fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(result.pop()),
            _ => result.push(part),
        }
    }
    result
}

/// The place of `path` in a copy of the whole file system at `root`.
pub fn within(root: &Path, path: &Path) -> PathBuf {
    let path = normalized(path);
    let parts = path
        .components()
        .filter(|part| matches!(part, Component::Normal(_)));
    root.join(PathBuf::from_iter(parts))
}

pub fn word(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub fn file_name(path: &Path) -> &str {
    let name = path.file_name().and_then(|name| name.to_str());
    name.unwrap_or_default()
}

pub fn extension(path: &Path) -> &str {
    let extension = path.extension().and_then(|name| name.to_str());
    extension.unwrap_or_default()
}

pub fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub fn stem(file: &Path) -> String {
    word(Path::new(file.file_stem().unwrap_or_default()))
}

/// `path` from `base`, with `/` on every system.
pub fn relative(base: &Path, path: &Path) -> String {
    let parts = path.strip_prefix(base).unwrap_or(path).iter();
    let parts: Vec<_> = parts.map(|part| part.to_string_lossy()).collect();
    if parts.is_empty() {
        ".".into()
    } else {
        parts.join("/")
    }
}

/// Each of the space-separated `names` in `dir` and in every folder above it.
pub fn upwards(dir: &Path, names: &str) -> Vec<PathBuf> {
    let within = |dir| names.split(' ').map(move |name| Path::join(dir, name));
    dir.ancestors().flat_map(within).collect()
}

const TOOL_FOLDERS: [&str; 8] = [
    ".git",
    ".hg",
    ".jj",
    ".idea",
    ".turbo",
    ".mcp-smoke",
    "node_modules",
    "__pycache__",
];

/// Whether a tool keeps its downloads, products or history there.
pub fn is_tool_folder(path: &Path) -> bool {
    TOOL_FOLDERS.contains(&file_name(path))
        || extension(path) == "egg-info"
        || ["CACHEDIR.TAG", "pyvenv.cfg", ".rustc_info.json"]
            .iter()
            .any(|mark| path.join(mark).exists())
}

pub fn children(dir: &Path) -> Vec<PathBuf> {
    let listing = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The folders of a workspace's packages, by name.
pub type Members = Arc<BTreeMap<String, PathBuf>>;

/// What the targets of one run would otherwise each look up.
#[derive(Default)]
pub struct Lookups(Memo<PathBuf, Members>);

impl Lookups {
    /// The root and members of the workspace that `dir` is in, or else `dir` and its own members.
    pub fn workspace(
        &self,
        dir: &Path,
        manifest: &str,
        globs: fn(&Path) -> Vec<String>,
        name: fn(&Path) -> Option<String>,
    ) -> (PathBuf, Members) {
        let of = |root: &Path| {
            let named = |file: &PathBuf| {
                let dir = folder(file);
                (name(dir).unwrap_or_else(|| word(dir)), dir.to_owned())
            };
            let list = || {
                Arc::new(
                    members(root, &globs(root), manifest)
                        .iter()
                        .map(named)
                        .collect(),
                )
            };
            (root.to_owned(), self.0.get(root.join(manifest), list))
        };
        let mut above = dir.ancestors().map(of);
        let found = above.find(|(_, members)| members.values().any(|member| member == dir));
        found.unwrap_or_else(|| of(dir))
    }
}

/// The `manifest` files of a workspace's members, given globs of folders in which `!` excludes.
pub fn members(root: &Path, globs: &[String], manifest: &str) -> Vec<PathBuf> {
    let mut wanted = ignore::overrides::OverrideBuilder::new(root);
    let mut depth = Some(0);
    for glob in globs {
        let (sign, folder) = glob.split_at(usize::from(glob.starts_with('!')));
        let file = word(&normalized(&Path::new(folder).join(manifest)));
        let _ = wanted.add(&format!("{sign}/{file}"));
        depth = depth
            .filter(|_| !glob.contains("**"))
            .map(|depth| file.split('/').count().max(depth));
    }
    let Ok(wanted) = wanted.build() else {
        return Vec::new();
    };
    ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .max_depth(depth)
        .filter_entry(|entry| !is_tool_folder(entry.path()))
        .build()
        .flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| wanted.matched(path, false).is_whitelist())
        .collect()
}

/// `starts` and all that they lead to, each after those that it leads to.
pub fn reachable<P: AsRef<Path>>(
    starts: impl IntoIterator<Item = P>,
    mut next: impl FnMut(&Path) -> Vec<PathBuf>,
) -> Vec<PathBuf> {
    let mut seen = BTreeSet::new();
    let mut order = Vec::new();
    let mut stack = Vec::from_iter(
        starts
            .into_iter()
            .map(|path| (path.as_ref().to_owned(), false)),
    );
    while let Some((path, explored)) = stack.pop() {
        if explored {
            order.push(path);
        } else if seen.insert(path.clone()) {
            let further = next(&path);
            stack.push((path, true));
            stack.extend(further.iter().map(|path| (normalized(path), false)));
        }
    }
    order
}
