//! What a build depends on, worked out from files alone so that an unchanged one starts no process.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::languages::{self, Language};
use super::manifest::{file_name, normalized};
use super::sources::{Scan, Source, digest};
use super::state::Memo;
use super::tools::{self, Need};
use crate::config::{Lang, Target};

/// Files by which asdf and mise choose any language's toolchain.
const VERSION_FILES: [&str; 3] = [".tool-versions", "mise.toml", ".mise.toml"];
const C_VARIABLES: [&str; 5] = ["CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS"];

/// The part of a target that decides its build. Targets with the same recipe share one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe {
    pub dir: PathBuf,
    pub lang: Option<Lang>,
    /// The user's own commands.
    pub steps: Option<Vec<Vec<String>>>,
    /// What `run` asks of the language's build, such as `--release`.
    pub options: Vec<String>,
    pub inputs: Vec<Source>,
}

/// What a language's manifests say about a project.
#[derive(Debug, Default)]
pub struct Layout {
    /// The folders that are installed into: the workspace's root, or else the project's own.
    pub homes: BTreeSet<PathBuf>,
    pub sources: BTreeSet<Source>,
    /// Folders among the sources that the build writes.
    pub outputs: Vec<PathBuf>,
    /// Files, which need not exist, that choose and configure the toolchain.
    pub settings: Vec<PathBuf>,
    /// Names of variables that affect the build; a final `*` stands for any ending.
    pub variables: &'static [&'static str],
    pub needs: Vec<Need>,
}

/// What the targets of one run would otherwise each look up.
#[derive(Default)]
pub struct Lookups {
    /// The folders of a workspace's packages by name, for the file that lists them.
    pub members: Memo<PathBuf, Arc<BTreeMap<String, PathBuf>>>,
    contents: Memo<Source, Arc<OnceLock<String>>>,
}

impl Lookups {
    /// A digest of sources that are run as they are, which it also rids of stale bytecode.
    pub fn content(&self, source: &Source) -> String {
        let content = self.contents.get(source.clone(), Arc::default);
        let read = || {
            let scan = Scan::of([source]);
            scan.drop_stale_bytecode();
            scan.digest()
        };
        content.get_or_init(read).clone()
    }
}

impl Recipe {
    pub fn of(target: &Target) -> Self {
        let dir = normalized(&target.dir);
        let run = target.run.as_deref().unwrap_or_default();
        let lang = target
            .lang
            .filter(|lang| languages::of(Some(*lang)).has_project(&dir));
        let language = languages::of(lang);
        let listed = target.inputs.iter().map(|path| normalized(path));
        let mut inputs: Vec<_> = listed.map(Source::Listed).collect();
        if target.build.is_some() || !language.makes_executables() {
            let is_plain_source = |file: &PathBuf| {
                let inner = file.strip_prefix(&dir);
                inner.is_ok_and(|inner| !inner.iter().any(|part| part == "target"))
            };
            let unseen = started_files(run, &dir).filter(|file| !is_plain_source(file));
            inputs.extend(unseen.map(Source::File));
        }
        Self {
            options: language.options(run),
            dir,
            lang,
            steps: target.build.clone(),
            inputs,
        }
    }

    pub fn language(&self) -> &'static dyn Language {
        languages::of(self.lang)
    }

    pub fn builds(&self) -> bool {
        match &self.steps {
            Some(steps) => !steps.is_empty(),
            None => self.lang.is_some(),
        }
    }

    /// Where its record and products are kept, within the project's `state` folder.
    pub fn folder(&self, state: &Path) -> PathBuf {
        let key = digest(format!("{self:?}"));
        let name = format!("{}-{}", file_name(&self.dir), &key[..12]);
        state.join("builds").join(name)
    }

    pub fn layout(&self, lookups: &Lookups) -> Layout {
        let mut layout = self.language().survey(&self.dir, lookups);
        layout.sources.insert(Source::Tree(self.dir.clone()));
        layout.sources.extend(self.inputs.iter().cloned());
        layout.settings.extend(upwards(&self.dir, &VERSION_FILES));
        layout.settings.retain(|file| file.is_file());
        if layout.homes.is_empty() {
            layout.homes.insert(self.dir.clone());
        }
        if let Some(steps) = &self.steps {
            layout.needs = steps
                .iter()
                .flat_map(|step| tools::needs_of(step, &layout.needs))
                .collect();
        }
        layout
    }
}

impl Layout {
    /// A digest of the toolchain and of what configures it.
    pub fn toolchain(&self, recipe: &Recipe) -> String {
        let needed = self.needs.iter().map(|need| need.program.as_str());
        let programs: BTreeSet<_> = needed
            .chain(recipe.language().runtimes().iter().copied())
            .collect();
        let programs = programs
            .into_iter()
            .map(|program| tools::identity(tools::locate(program, &recipe.dir)));
        let settings = self.settings.iter().map(|file| {
            let content = std::fs::read(file).unwrap_or_default();
            format!("{} {}", file.display(), digest(content))
        });
        let variables = tools::variables(&[self.variables, &C_VARIABLES].concat());
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let parts: Vec<_> = programs
            .chain(settings)
            .chain([variables, version])
            .collect();
        digest(parts.join("\n"))
    }
}

/// The paths that the program and its script would have, if `run` gives them as files.
pub fn started_files(run: &[String], dir: &Path) -> impl Iterator<Item = PathBuf> {
    let words = run.iter().filter(|word| !word.starts_with(['-', '{']));
    words.take(2).map(|word| normalized(&dir.join(word)))
}

/// Each of `names` in `dir` and in every folder above it.
pub fn upwards(dir: &Path, names: &[&str]) -> Vec<PathBuf> {
    dir.ancestors()
        .flat_map(|dir| names.iter().map(move |name| dir.join(name)))
        .collect()
}
