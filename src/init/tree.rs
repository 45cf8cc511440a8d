//! The projects of a repository, and their source files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::lang::Lang;
use crate::lang::kit::manifest::{self, is_tool_folder, relative};

use crate::lang::kit::{Packages, Project, extension, file_name, folder};
use crate::pattern::compiled;

/// A larger file is a bundle or generated code.
const LARGEST_SOURCE: u64 = 1 << 20;

#[derive(Default)]
pub struct Tree {
    pub projects: Vec<(Lang, Project)>,
    /// Sources that no manifest covers.
    pub strays: Vec<(Lang, PathBuf)>,
    /// The manifests of MCP projects in other languages, each with its language.
    pub foreign: BTreeMap<PathBuf, &'static str>,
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
                for lang in Lang::detect(path) {
                    owners.insert((lang, path.to_owned()), tree.projects.len());
                    let (dir, files) = (path.to_owned(), BTreeSet::new());
                    tree.projects.push((lang, Project { dir, files }));
                }
            } else if !path
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SOURCE)
            {
                continue;
            } else if let Some(lang) = foreign_language(path) {
                if !tree
                    .foreign
                    .keys()
                    .any(|known| folder(known) == folder(path))
                {
                    tree.foreign.insert(path.to_owned(), lang);
                }
            } else if let Some(lang) =
                Lang::all().find(|lang| lang.facts().extensions.contains(&extension(path)))
            {
                let mut folders = path.ancestors();
                match folders.find_map(|dir| owners.get(&(lang, dir.to_owned()))) {
                    Some(&index) if !is_test(&tree.projects[index].1.relative(path)) => {
                        tree.projects[index].1.files.insert(path.to_owned());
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

    pub fn packages(&self) -> HashMap<Lang, Packages<'_>> {
        let mut all = HashMap::<_, Packages>::new();
        for (lang, project) in &self.projects {
            let name = lang.package_name(&project.dir);
            let name = name.filter(|name| !lang.signs().sdk.is_match(name));
            all.entry(*lang)
                .or_default()
                .extend(name.map(|name| (name, project)));
        }
        all
    }
}

pub fn is_generated(path: &Path) -> bool {
    let is_output = ["dist", "build", "vendor"].contains(&file_name(path));
    path.is_dir() && (is_tool_folder(path) || is_output && Lang::detect(path).is_empty())
}

/// The language of a manifest that we cannot build, if it mentions MCP.
fn foreign_language(file: &Path) -> Option<&'static str> {
    if Lang::all().any(|lang| lang.facts().manifests.contains(&file_name(file))) {
        return None;
    }
    let lang = match (file_name(file), extension(file)) {
        ("Gemfile", _) | (_, "gemspec") => "Ruby",
        ("build.gradle", _) => "Java with Gradle",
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
