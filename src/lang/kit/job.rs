//! One build in progress: what a language is given, and what it hands back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::attic::Attic;
use super::error::BuildError;
use super::manifest::{Lookups, children, extension, file_name, word};
use super::memo::Memo;
use super::run::{command, compile, download, first_on_path, programs};
use super::sources::{Scan, Source};
use super::tools::Need;
use crate::process::CommandSpec;

/// Which versions of its dependencies a target is built on.
#[derive(Clone, Debug, PartialEq)]
pub enum Deps {
    /// Those of the lock file, where there is one.
    Locked,
    /// The newest that the manifest allows, in a scratch copy.
    Latest,
    /// This release of the official SDK, in a scratch copy.
    Sdk(String),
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
    pub needs: Vec<Need>,
}

pub struct Job<'a> {
    pub dir: &'a Path,
    /// The user's own commands.
    pub steps: Option<&'a [Vec<String>]>,
    /// Folders with the tools that we supply for them.
    pub supplied: Vec<PathBuf>,
    /// Every language's installers.
    pub installers: Vec<&'static str>,
    pub options: &'a [String],
    pub layout: &'a Layout,
    pub deps: &'a Deps,
    /// This build's own folder, for its products.
    pub folder: &'a Path,
    /// The project's state folder.
    pub state: &'a Path,
    /// The folder that holds the copy, if it is a copy that is built.
    pub scratch: Option<&'a Path>,
    /// Whether it builds the base of a comparison, whose products must not replace the user's.
    pub is_of_base: bool,
    pub lookups: &'a Lookups,
    /// Steps that targets share, and that this run has taken already.
    pub done: &'a Memo<String, ()>,
    pub use_cache: bool,
    pub toolchain: &'a str,
    pub sources: &'a Scan,
    pub last_built: Option<SystemTime>,
    /// What the last build made, and nobody has edited since.
    pub old_products: Vec<PathBuf>,
    pub attic: &'a Attic,
    /// The files that differ from the last build, if nothing else does.
    pub changed: Option<&'a [PathBuf]>,
    pub last_made: Option<&'a Made>,
    /// The local packages that other targets' builds compiled, and that are still up to date.
    pub current_packages: BTreeSet<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Made {
    /// Products, installed packages and compilers behind shims, which must stay as they are.
    pub kept: Vec<PathBuf>,
    /// Whether `kept` and the layout's outputs hold all that the build makes.
    pub is_known: bool,
    /// Further files and variables that the compiler read.
    pub read: Vec<Source>,
    pub variables: Vec<String>,
    /// Commands of the manifest that the build may have run, each with its folder.
    #[serde(skip)]
    pub commands: Vec<(PathBuf, String)>,
    /// The commands of the entry points, by name.
    pub programs: BTreeMap<String, Vec<String>>,
    /// Where the tool leaves programs, if any there that is not in `programs` is an old one.
    pub leftovers: Option<PathBuf>,
    /// The one among several programs that the manifest prefers.
    pub default: Option<String>,
    /// Folders for the front of the subject's PATH, and its other variables.
    pub path: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// A name and a version.
    pub sdk: Option<(String, String)>,
    /// Scripts that do not parse, each with a line and a message.
    pub broken: Vec<(PathBuf, usize, String)>,
    /// The folders of the local packages that are ready for use.
    #[serde(default)]
    pub packages: Vec<PathBuf>,
    /// Those of them that this target's own builds compiled, and that other targets may share.
    #[serde(default)]
    pub compiled: Vec<PathBuf>,
    /// The layout's outputs at the time.
    pub outputs: Vec<PathBuf>,
}

impl Made {
    /// The layout's sources, and those that only the build could tell us of.
    pub fn sources(&self, layout: &Layout) -> Vec<Source> {
        layout.sources.iter().chain(&self.read).cloned().collect()
    }

    pub fn entry(&self) -> Result<Vec<String>, BuildError> {
        let mut commands: Vec<_> = self.programs.values().collect();
        commands.dedup();
        let preferred = self.default.as_ref().and_then(|it| self.programs.get(it));
        let problem = match (preferred, commands.as_slice()) {
            (Some(command), _) | (None, &[command]) => return Ok(command.clone()),
            (None, []) => "no entry point is known".to_owned(),
            (None, _) => {
                let names: Vec<_> = self.programs.keys().cloned().collect();
                format!("there are several entry points ({})", names.join(", "))
            }
        };
        Err(BuildError::NoEntry {
            message: format!("{problem}; set `run`"),
        })
    }

    /// `run`, with a program of ours in place of the one that it names.
    pub fn substituted(&self, run: &[String]) -> Vec<String> {
        let name = run.first().map(|program| file_name(Path::new(program)));
        match name.and_then(|name| self.programs.get(name)) {
            Some(program) => [program, &run[1..]].concat(),
            None => run.to_vec(),
        }
    }
}

impl Job<'_> {
    pub fn is_scratch(&self) -> bool {
        *self.deps != Deps::Locked
    }

    /// Whether `file` is in the scratch copy. A dependency given by absolute path is not.
    pub fn may_edit(&self, file: &Path) -> bool {
        self.scratch
            .is_some_and(|scratch| file.starts_with(scratch))
    }

    /// The source files with one of these extensions.
    pub fn files<'a>(&'a self, extensions: &'a [&str]) -> impl Iterator<Item = &'a Path> {
        let paths = self.sources.files.values().map(|file| file.path.as_path());
        paths.filter(|path| extensions.contains(&extension(path)))
    }

    /// Moves the old products in `place` away, since tools leave what they no longer make.
    pub fn clear_products(&self, place: &Path) {
        let old = self
            .old_products
            .iter()
            .filter(|file| file.starts_with(place));
        old.for_each(|file| self.attic.take(file));
    }

    /// Runs a tool in the target's folder for its answer, if it gives one.
    pub async fn ask<const N: usize>(&self, question: [&str; N]) -> Option<String> {
        let answer = compile(command(question, self.dir)).await.ok()?;
        Some(answer.trim().to_owned())
    }

    /// Runs the user's own commands, with `path` first on PATH.
    pub async fn run_steps(
        &self,
        steps: &[Vec<String>],
        path: &[PathBuf],
    ) -> Result<(), BuildError> {
        self.run_adjusted_steps(steps, path, |spec| spec).await
    }

    pub async fn run_adjusted_steps(
        &self,
        steps: &[Vec<String>],
        path: &[PathBuf],
        adjust: impl Fn(CommandSpec) -> CommandSpec,
    ) -> Result<(), BuildError> {
        let path = [path, &self.supplied].concat();
        for step in steps {
            let spec = adjust(first_on_path(command(step, self.dir), &path));
            let mut called = programs(step).into_iter();
            if called.any(|name| self.installers.contains(&name)) {
                download(spec).await?;
            } else {
                compile(spec).await?;
            }
        }
        Ok(())
    }

    /// Moves finished executables into this build's `bin`, where no other build replaces them.
    pub fn adopt(&self, executables: &[PathBuf], made: &mut Made) -> Result<(), BuildError> {
        let bin = self.folder.join("bin");
        std::fs::create_dir_all(&bin).map_err(BuildError::io(&bin))?;
        for executable in executables {
            let name = file_name(executable);
            let kept = bin.join(name);
            std::fs::rename(executable, &kept).map_err(BuildError::io(&kept))?;
            let name = name.trim_end_matches(std::env::consts::EXE_SUFFIX);
            made.programs.insert(name.to_owned(), vec![word(&kept)]);
            made.kept.push(kept);
        }
        for old in children(&bin) {
            if !made.kept.contains(&old) {
                let _ = std::fs::remove_file(old);
            }
        }
        made.path.push(bin);
        made.is_known = true;
        Ok(())
    }

    /// A folder on the same file system as `bin`, for executables in the making.
    pub fn staging(&self) -> Result<tempfile::TempDir, BuildError> {
        tempfile::tempdir_in(self.folder).map_err(BuildError::io(self.folder))
    }
}
