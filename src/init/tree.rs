//! The projects of a repository, and their source files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::languages;
use crate::config::Lang;
use crate::pattern::compiled;
use crate::toolchain::manifest::{self, extension, file_name};
use crate::toolchain::{detect, is_tool_folder};

/// A larger file is a bundle or generated code.
const LARGEST_SOURCE: u64 = 1 << 20;

#[derive(Default)]
pub struct Tree {
    pub projects: Vec<Project>,
    /// The index of each project, by the name under which other code imports it.
    packages: HashMap<(Lang, String), usize>,
    /// Sources that no manifest covers.
    pub strays: Vec<(Lang, PathBuf)>,
    /// Folders of MCP projects in other languages, each with its language.
    pub foreign: BTreeMap<PathBuf, &'static str>,
}

pub struct Project {
    pub dir: PathBuf,
    pub lang: Lang,
    /// Without its tests, and without the projects nested in it.
    pub files: BTreeSet<PathBuf>,
}

impl Project {
    /// `path` from the project's folder, with `/` on every system.
    pub fn relative(&self, path: &Path) -> String {
        relative(&self.dir, path)
    }
}

pub fn relative(base: &Path, path: &Path) -> String {
    let parts = path.strip_prefix(base).unwrap_or(path).iter();
    let parts: Vec<_> = parts.map(|part| part.to_string_lossy()).collect();
    if parts.is_empty() {
        ".".into()
    } else {
        parts.join("/")
    }
}

pub fn is_test(relative: &str) -> bool {
    compiled!(r"(?i)(^|/)(tests?|__tests__|testdata|fixtures|e2e|mocks?|__mocks__)(/|$)|(^|/)(test_[^/]*|conftest)\.py$|[._](test|spec|d)\.\w+$")
        .is_match(relative)
}

impl Tree {
    pub fn read(root: &Path) -> Self {
        let mut tree = Self::default();
        let mut owners = HashMap::new();
        let walk = ignore::WalkBuilder::new(root)
            .require_git(false)
            .parents(false)
            .git_global(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(|entry| entry.depth() == 0 || !is_generated(entry.path()))
            .build();
        for entry in walk.flatten() {
            let path = entry.path();
            if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                for lang in detect(path) {
                    owners.insert((lang, path.to_owned()), tree.projects.len());
                    tree.add_project(path, lang);
                }
            } else if !path
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SOURCE)
            {
                continue;
            } else if let Some(lang) = foreign_language(path) {
                tree.foreign
                    .insert(path.with_file_name("").components().collect(), lang);
            } else if let Some(lang) = language(path) {
                match path
                    .ancestors()
                    .find_map(|dir| owners.get(&(lang, dir.to_owned())))
                {
                    Some(&index) if !is_test(&tree.projects[index].relative(path)) => {
                        tree.projects[index].files.insert(path.to_owned());
                    }
                    None if !is_test(&relative(root, path)) => {
                        tree.strays.push((lang, path.to_owned()))
                    }
                    _ => {}
                }
            }
        }
        tree
    }

    fn add_project(&mut self, dir: &Path, lang: Lang) {
        // An SDK holds both sides and every transport, so it says nothing about its users.
        let is_sdk = compiled!(
            r"^(mcp|fastmcp|rmcp|@modelcontextprotocol/(sdk|server|client)|.*/(go-sdk|mcp-go))$"
        );
        let name = languages::of(lang).package_name(dir);
        if let Some(name) = name.filter(|name| !is_sdk.is_match(name)) {
            self.packages.insert((lang, name), self.projects.len());
        }
        self.projects.push(Project {
            dir: dir.to_owned(),
            lang,
            files: BTreeSet::new(),
        });
    }

    pub fn package(&self, lang: Lang, name: &str) -> Option<&Project> {
        let index = self.packages.get(&(lang, name.to_owned()))?;
        Some(&self.projects[*index])
    }
}

fn is_generated(path: &Path) -> bool {
    let is_output = ["dist", "build", "vendor"].contains(&file_name(path));
    path.is_dir() && (is_tool_folder(path) || is_output && detect(path).is_empty())
}

fn language(file: &Path) -> Option<Lang> {
    let owns = |lang: &Lang| languages::of(*lang).extensions().contains(&extension(file));
    Lang::ALL.into_iter().find(owns)
}

/// The language of a manifest that we cannot build, if it mentions MCP.
fn foreign_language(file: &Path) -> Option<&'static str> {
    let lang = match (file_name(file), extension(file)) {
        ("Gemfile", _) | (_, "gemspec") => "Ruby",
        ("pom.xml" | "build.gradle", _) => "Java",
        ("build.gradle.kts", _) => "Kotlin",
        ("composer.json", _) => "PHP",
        ("Package.swift", _) => "Swift",
        ("mix.exs", _) => "Elixir",
        ("pubspec.yaml", _) => "Dart",
        ("deno.json", _) => "Deno",
        (_, "csproj") => "C#",
        _ => return None,
    };
    let mention = compiled!(r"(?i)(^|[^a-z])mcp([^a-z]|$)|model.?context.?protocol");
    mention.is_match(&manifest::text(file)).then_some(lang)
}
