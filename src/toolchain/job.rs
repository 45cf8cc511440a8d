//! One build in progress: what a language is given, and what it hands back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::manifest::{extension, file_name, word};
use super::plan::{Layout, Lookups, Recipe};
use super::record::Record;
use super::sources::{Scan, Source};
use super::state::Memo;
use super::{BuildError, Deps, tools, uv};
use crate::process::{self, CommandSpec, Finished, SpawnError};
use crate::text::shell_line;

const PACKAGE_MANAGERS: [&str; 7] = ["uv", "pip", "npm", "pnpm", "yarn", "cargo", "go"];

pub struct Job<'a> {
    pub recipe: &'a Recipe,
    pub layout: &'a Layout,
    pub deps: &'a Deps,
    /// This build's own folder, for its products.
    pub folder: &'a Path,
    /// The project's state folder.
    pub state: &'a Path,
    pub lookups: &'a Lookups,
    /// Steps that targets share, and that this run has taken already.
    pub done: &'a Memo<String, ()>,
    pub use_cache: bool,
    pub toolchain: &'a str,
    pub sources: &'a Scan,
    pub previous: &'a Record,
    /// The files that differ from the last build, if nothing else does.
    pub changed: Option<&'a [PathBuf]>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Made {
    /// Products, installed packages and compilers behind shims, which must stay as they are.
    pub kept: Vec<PathBuf>,
    /// Whether `kept` and the layout's outputs hold all that the build makes.
    pub is_known: bool,
    /// Further files and variables that the compiler read.
    pub read: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// The commands of the entry points, by name.
    pub programs: BTreeMap<String, Vec<String>>,
    /// The one among several programs that the manifest prefers.
    pub default: Option<String>,
    /// Folders for the front of the subject's PATH, and its other variables.
    pub path: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// A name and a version.
    pub sdk: Option<(String, String)>,
    /// Scripts that do not parse, each with a line and a message.
    pub broken: Vec<(PathBuf, usize, String)>,
    /// The layout's outputs at the time.
    pub outputs: Vec<PathBuf>,
}

impl Made {
    /// The layout's sources, and those that only the build could tell us of.
    pub fn sources(&self, layout: &Layout) -> Vec<Source> {
        let found = self.read.iter().cloned().map(Source::Listed);
        layout.sources.iter().cloned().chain(found).collect()
    }

    pub fn entry(&self) -> Result<Vec<String>, BuildError> {
        let mut commands: Vec<_> = self.programs.values().collect();
        commands.dedup();
        let preferred = self
            .default
            .as_ref()
            .and_then(|name| self.programs.get(name));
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
    pub fn dir(&self) -> &Path {
        &self.recipe.dir
    }

    pub fn is_scratch(&self) -> bool {
        *self.deps != Deps::Locked
    }

    /// Whether `file` is in the scratch copy. A dependency given by absolute path is not.
    pub fn may_edit(&self, file: &Path) -> bool {
        let scratch = self.folder.ancestors().nth(2);
        self.is_scratch() && scratch.is_some_and(|scratch| file.starts_with(scratch))
    }

    /// The source files with one of these extensions.
    pub fn files<'a>(&'a self, extensions: &'a [&str]) -> impl Iterator<Item = &'a Path> {
        let paths = self.sources.files.values().map(|file| file.path.as_path());
        paths.filter(|path| extensions.contains(&extension(path)))
    }

    /// Runs the user's own commands, with `path` first on PATH.
    pub async fn run_steps(
        &self,
        steps: &[Vec<String>],
        path: &[PathBuf],
    ) -> Result<(), BuildError> {
        let mut path = path.to_vec();
        if steps.iter().any(|step| uv::is_called_by(step)) {
            path.extend(uv::provide().await?);
        }
        for step in steps {
            let spec = tools::first_on_path(tools::command(step, self.dir()), &path);
            if tools::programs(step)
                .iter()
                .any(|name| PACKAGE_MANAGERS.contains(name))
            {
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
        for old in super::manifest::children(&bin) {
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

/// Runs a tool, whether or not it succeeds.
pub async fn attempt(spec: &CommandSpec) -> Result<Finished, BuildError> {
    let plain = spec.clone().with_env("NO_COLOR", "1");
    process::output(&plain).await.map_err(|error| match &error {
        SpawnError::NotFound(name) if !name.contains('/') => BuildError::MissingToolchain {
            message: format!("`{name}` was not found"),
            hint: tools::OTHER_HINT.to_owned(),
        },
        _ => BuildError::failed(error.to_string()),
    })
}

/// The failure of a tool that printed `diagnostics` besides its stderr.
pub fn failure(spec: &CommandSpec, finished: &Finished, diagnostics: &str) -> BuildError {
    const OUTPUT_LIMIT: usize = 32 << 10;
    let mut words = spec.argv.clone();
    words[0] = file_name(Path::new(&words[0])).to_owned();
    let ending = process::describe_exit(finished.status);
    let summary = format!("`{}` {ending}", shell_line(&words[..words.len().min(2)]));
    let diagnostics = crate::text::excerpt(diagnostics.trim(), OUTPUT_LIMIT);
    let output = format!("{diagnostics}\n{}", finished.stderr.trim());
    let output = console::strip_ansi_codes(output.trim()).into_owned();
    let mut error = BuildError::from_output(&summary, output, &spec.dir);
    if let BuildError::Failed { output, .. } = &mut error {
        output.insert_str(0, &format!("$ {}\n", shell_line(&words)));
    }
    error
}

/// Runs a step that needs no network, and returns its stdout.
pub async fn compile(spec: CommandSpec) -> Result<String, BuildError> {
    let finished = attempt(&spec).await?;
    if finished.succeeded() {
        Ok(finished.stdout)
    } else {
        Err(failure(&spec, &finished, &finished.stdout))
    }
}

/// Runs a step that may use a registry, and returns its stdout.
pub async fn download(spec: CommandSpec) -> Result<String, BuildError> {
    compile(spec).await.map_err(BuildError::or_outage)
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), BuildError> {
    std::fs::write(path, content).map_err(BuildError::io(path))
}
