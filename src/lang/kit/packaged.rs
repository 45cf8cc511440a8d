//! A package as its users get it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::BuildError;
use super::job::Made;
use super::manifest::{children, relative, word};
use super::run::{command, compile};

/// The installed package, or why the project publishes none.
pub type Packed = Result<Shipped, String>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shipped {
    pub name: String,
    /// As its manifest gives it, if it does.
    pub version: Option<String>,
    /// A folder with all that would be uploaded.
    pub contents: PathBuf,
    /// What is installed of that, by paths within the package.
    pub files: Vec<String>,
    /// Local packages that it needs, but that are marked as never to be published.
    pub private_siblings: Vec<String>,
    pub suspects: Vec<Suspect>,
    /// Why it may differ from what would be published.
    pub doubts: Vec<String>,
    /// A step of its release that we kept from running, and whose lack may be why it fails.
    pub withheld: Option<String>,
    /// Present if the package's name alone starts nothing.
    pub nameless: Option<Nameless>,
    /// What its SDK announces for a server that gives no version of its own.
    pub sdk_versions: Vec<String>,
    pub made: Made,
}

/// How users would try to start a package, and how they must.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nameless {
    pub tried: String,
    /// A language gives the words before the command's own name.
    pub needed: String,
}

/// What would explain a failure whose evidence matches the pattern `sign`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suspect {
    pub sign: String,
    pub cause: String,
}

impl Suspect {
    /// For a dependency that the checkout has and the package's users do not.
    pub fn undeclared(name: &str, place: &str) -> Self {
        let escaped = regex::escape(name);
        Self {
            sign: format!(
                r"(?:Cannot find \w+|No module named|env:) ['‘]?{escaped}(?:['’/.]|: No such)"
            ),
            cause: format!("`{name}` is only in {place}, which users do not get"),
        }
    }
}

/// An installed command, and the arguments that `run` gives it.
pub struct Start {
    pub program: Vec<String>,
    pub arguments: Vec<String>,
}

impl Start {
    /// If the first of `words` names one of the programs in `made`.
    pub fn of_program(words: &[String], made: &Made) -> Option<Self> {
        let words = made.substituted(words);
        let program = made.programs.values().find(|it| words.starts_with(it))?;
        Some(Self {
            program: program.clone(),
            arguments: words[program.len()..].to_vec(),
        })
    }
}

/// The file that a tool has left in `folder`, known by the end of its name.
pub fn product(folder: &Path, ending: &str) -> Result<PathBuf, BuildError> {
    let mut files = children(folder).into_iter();
    let found = files.find(|file| word(file).ends_with(ending));
    found.ok_or_else(|| BuildError::failed(format!("packing made no {ending} file")))
}

/// Unpacks a gzipped tar file that has one folder at its top.
pub async fn unpack(archive: &Path, into: &Path) -> Result<(), BuildError> {
    std::fs::create_dir_all(into).map_err(BuildError::io(into))?;
    // Packers fix their files' times, which would hide an edit from a compiler.
    let words = ["tar", "-xmzf", &word(archive), "--strip-components=1"];
    compile(command(words, into)).await.map(drop)
}

/// Every file below `folder`, by its path from there.
pub fn listing(folder: &Path) -> Vec<String> {
    let walk = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .build();
    let files = walk.flatten().filter(|entry| entry.path().is_file());
    let mut names = Vec::from_iter(files.map(|entry| relative(folder, entry.path())));
    names.sort();
    names
}
