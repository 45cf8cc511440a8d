//! How each language's programs are found before anything is built, and what MCP looks like in it.

mod go;
mod python;
mod rust;
mod typescript;

use std::path::{Path, PathBuf};

use regex::Regex;

use super::tree::{Project, Tree};
use crate::config::Lang;

/// Something that a project can start.
pub struct Program {
    pub name: String,
    /// The sources at which it starts.
    pub entries: Vec<PathBuf>,
    /// The command, to which arguments can be added.
    pub run: Vec<String>,
    /// Whether the build arrives at it without `run`.
    pub is_default: bool,
}

/// Code that gives away what a program is.
pub struct Signs {
    pub server: &'static Regex,
    pub client: &'static Regex,
    pub stdio: &'static Regex,
    pub http: &'static Regex,
    pub reads_arguments: &'static Regex,
}

pub trait Language {
    fn extensions(&self) -> &'static [&'static str];

    fn signs(&self) -> Signs;

    /// The name under which other projects import the one in `dir`.
    fn package_name(&self, dir: &Path) -> Option<String>;

    /// The entry points that the manifest or the language's conventions name.
    fn programs(&self, project: &Project) -> Vec<Program>;

    /// Other files that can be started, for when none of those is about MCP.
    fn scripts(&self, _project: &Project) -> Vec<Program> {
        Vec::new()
    }

    /// The repository's files that `file`, whose text is `code`, uses.
    fn imports(&self, file: &Path, code: &str, project: &Project, tree: &Tree) -> Vec<PathBuf>;
}

pub fn of(lang: Lang) -> &'static dyn Language {
    match lang {
        Lang::Python => &python::Python,
        Lang::TypeScript => &typescript::TypeScript,
        Lang::Rust => &rust::Rust,
        Lang::Go => &go::Go,
    }
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}

fn stem(file: &Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

impl Project {
    /// Its sources in `dir` and below.
    fn files_under<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let from = self.files.range(dir.to_owned()..);
        from.take_while(move |file| file.starts_with(dir))
    }
}
