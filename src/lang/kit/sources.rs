//! The files that a target is made from, and their content.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};

use super::manifest::{children, extension, file_name, is_tool_folder, word};

/// A larger file is known by its [`stamp`], which no edit can keep.
pub const HASHED_SIZE_LIMIT: u64 = 1 << 20;

const CODE_EXTENSIONS: [&str; 28] = [
    "py", "pyx", "ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs", "rs", "go", "mod", "work",
    "toml", "c", "h", "cc", "cpp", "cs", "java", "kt", "rb", "php", "sh", "swift", "zig", "proto",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Source {
    /// A folder with all below it, or a file.
    Tree(PathBuf),
    /// A workspace's own files: its folder, without those below that hold this manifest.
    Workspace(PathBuf, String),
    /// Something that the user lists in `inputs`, which counts even where git ignores it.
    Listed(PathBuf),
    /// What git does not ignore of a whole repository. Links to folders are not followed.
    Repository(PathBuf),
    /// A path that counts only while it is a file.
    File(PathBuf),
}

impl Source {
    pub fn path(&self) -> &Path {
        let (Self::Tree(path)
        | Self::Workspace(path, _)
        | Self::Listed(path)
        | Self::Repository(path)
        | Self::File(path)) = self;
        path
    }
}

#[derive(Clone, Debug)]
pub struct File {
    pub path: PathBuf,
    pub digest: String,
    pub metadata: Metadata,
    /// By git.
    pub ignored: bool,
}

impl File {
    /// Ignored code may be generated or private, but it is still compiled.
    pub fn is_input(&self) -> bool {
        !self.ignored || is_code(&self.path)
    }

    /// Whether it says how we are run. What a build takes from that is part of its recipe.
    pub fn is_ours(&self) -> bool {
        self.path.ends_with("smoke.toml") || self.path.ends_with(".github/workflows/mcp-smoke.yml")
    }

    /// Whether it is of a kind that programs write, and do not read.
    pub fn is_log(&self) -> bool {
        ["log", "pid", "tmp", "db-shm"].contains(&extension(&self.path))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scan {
    pub files: BTreeMap<String, File>,
    pub folders: Vec<PathBuf>,
}

impl Scan {
    pub fn of<'a>(sources: impl IntoIterator<Item = &'a Source>) -> Self {
        let mut scan = Self::default();
        for source in sources {
            scan.add(source);
        }
        scan
    }

    fn add(&mut self, source: &Source) {
        if matches!(source, Source::File(_)) || !source.path().is_dir() {
            return self.add_file(source.path().to_path_buf(), false);
        }
        let kept: HashSet<_> = match source {
            Source::Listed(_) | Source::Repository(_) => HashSet::new(),
            _ => walk(source, true).collect(),
        };
        // Where git ignores the whole project, its rules say nothing about what is a source.
        let has_rules = kept.len() > 1;
        for path in walk(source, matches!(source, Source::Repository(_))) {
            if path.is_dir() {
                self.folders.push(path);
            } else if !is_editor_file(file_name(&path)) {
                let ignored = has_rules && !kept.contains(&path);
                self.add_file(path, ignored);
            }
        }
    }

    fn add_file(&mut self, path: PathBuf, ignored: bool) {
        let Some(metadata) = fs::metadata(&path).ok().filter(Metadata::is_file) else {
            return;
        };
        let worth_reading = metadata.len() <= HASHED_SIZE_LIMIT && (!ignored || is_code(&path));
        let digest = match worth_reading.then(|| fs::read(&path)) {
            Some(Ok(content)) => digest(content) + if is_executable(&metadata) { "x" } else { "" },
            _ => stamp_of(&metadata),
        };
        let file = File {
            path,
            digest,
            metadata,
            ignored,
        };
        let name = word(&file.path);
        if !ignored || !self.files.contains_key(&name) {
            self.files.insert(name, file);
        }
    }

    pub fn digest(&self) -> String {
        let inputs = self
            .files
            .iter()
            .filter(|(_, file)| !(file.ignored && file.is_log()));
        let lines = inputs.map(|(name, file)| format!("{name} {}\n", file.digest));
        digest(lines.collect::<String>())
    }
}

fn walk(source: &Source, obey_git: bool) -> impl Iterator<Item = PathBuf> {
    let boundary = match source {
        Source::Workspace(_, manifest) => Some(manifest.clone()),
        _ => None,
    };
    WalkBuilder::new(source.path())
        .standard_filters(false)
        .git_ignore(obey_git)
        .parents(obey_git)
        .require_git(false)
        .follow_links(!matches!(source, Source::Repository(_)))
        .filter_entry(move |entry| {
            let path = entry.path();
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_member = || {
                boundary
                    .as_ref()
                    .is_some_and(|manifest| path.join(manifest).exists())
            };
            !(is_folder && (is_tool_folder(path) || is_member()))
        })
        .build()
        .flatten()
        .map(ignore::DirEntry::into_path)
}

fn is_editor_file(name: &str) -> bool {
    name.starts_with(".#") || name.ends_with('~') || name.ends_with(".swp") || name == ".DS_Store"
}

pub fn is_code(path: &Path) -> bool {
    let names = "package.json package-lock.json tsconfig.json requirements.txt Makefile .env";
    CODE_EXTENSIONS.contains(&extension(path)) || names.split(' ').any(|it| path.ends_with(it))
}

pub fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    path.is_file()
        && fs::File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && start == *b"#!"
}

pub fn is_executable(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

pub fn digest(content: impl AsRef<[u8]>) -> String {
    blake3::hash(content.as_ref()).to_hex()[..32].to_owned()
}

/// When the file was last written. Unlike the modification time, this cannot be set back.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    use std::os::unix::fs::MetadataExt;
    let seconds = metadata.ctime().try_into().unwrap_or_default();
    let nanoseconds = metadata.ctime_nsec().try_into().unwrap_or_default();
    SystemTime::UNIX_EPOCH + std::time::Duration::new(seconds, nanoseconds)
}

pub fn modified_at(metadata: &Metadata) -> SystemTime {
    metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}

fn stamp_of(metadata: &Metadata) -> String {
    let times = (modified_at(metadata), changed_at(metadata));
    digest(format!("{} {times:?}", metadata.len()))
}

/// Changes when a file is written or replaced, or a folder of packages gains or loses one.
pub fn stamp(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    if metadata.is_file() {
        return Some(stamp_of(&metadata));
    }
    let mut packages = children(path);
    packages.retain(|path| !file_name(path).starts_with('.') && file_name(path) != "__pycache__");
    let scopes = packages
        .iter()
        .filter(|path| file_name(path).starts_with('@'));
    let scoped: Vec<_> = scopes.map(|scope| children(scope)).collect();
    Some(digest(format!("{packages:?}{scoped:?}")))
}
