//! What a language must say of itself.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use futures_util::future::BoxFuture;
use regex::Regex;

use super::error::BuildError;
use super::job::{Job, Layout, Made};
use super::manifest::{Lookups, relative};
use super::packaged::{Packed, Shipped, Start};
use super::sources::Scan;
use super::tools::Need;

pub type Work<'a, T> = BoxFuture<'a, Result<T, BuildError>>;

pub trait Language: Sync {
    fn facts(&self) -> Facts;

    // For `init`, which only reads.

    fn signs(&self) -> Signs;

    /// The name under which other projects import the one in `dir`.
    fn package_name(&self, dir: &Path) -> Option<String>;

    /// The entry points that the manifest or the language's conventions name.
    fn programs(&self, project: &Project) -> Vec<Program>;

    /// Other files that can be started, for when none of those is about MCP.
    fn scripts(&self, _project: &Project) -> Vec<Program> {
        Vec::new()
    }

    /// What may start a server that `file` defines but does not start.
    fn launcher(&self, _file: &Path, _project: &Project) -> Option<Program> {
        None
    }

    /// The repository's files that `file`, whose text is `code`, uses.
    fn imports(&self, file: &Path, code: &str, own: &Project, all: &Packages) -> Vec<PathBuf>;

    // For builds.

    /// Reads the manifests, and starts no process.
    fn survey(&self, dir: &Path, lookups: &Lookups) -> Layout;

    /// The words of `run` that change what is built.
    fn options(&self, _run: &[String]) -> Vec<String> {
        Vec::new()
    }

    /// Downloads ahead of the build.
    fn fetch<'a>(&self, job: &'a Job) -> Work<'a, ()>;

    /// Builds on the job's dependencies, by the user's own commands if there are any.
    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made>;

    /// The words that start what `run` means.
    fn command(&self, run: &[String], dir: &Path, made: &Made) -> Result<Vec<String>, BuildError>;

    // For `--packaged`.

    /// Packs the job's scratch copy as for publishing, and installs that in the job's empty folder.
    fn pack<'a>(&self, job: &'a Job) -> Work<'a, Packed>;

    /// The installed command that `run` stands for, if there is one.
    fn installed(
        &self,
        run: &[String],
        dir: &Path,
        shipped: &Shipped,
    ) -> Result<Option<Start>, BuildError> {
        let words = self.command(run, dir, &shipped.made)?;
        Ok(Start::of_program(&words, &shipped.made))
    }

    // For every target, since any may use this language's tools or scripts.

    /// A tool that `command` calls, and that [`Self::supply`] installs if need be.
    fn supplied(&self, _command: &[String]) -> Option<Need> {
        None
    }

    /// The folder that PATH needs in order to have that tool working in `dir`.
    fn supply<'a>(&self, _dir: &'a Path) -> Work<'a, Option<PathBuf>> {
        Box::pin(async { Ok(None) })
    }

    /// Removes what the runtime has cached of these files before they were edited.
    fn drop_stale_caches(&self, _sources: &Scan) {}
}

#[derive(Default)]
pub struct Facts {
    pub title: &'static str,
    /// Reads the types of a file, where no preload shows what a program reads from JSON.
    pub records: Option<fn(&str) -> Vec<Record>>,
    /// For `lang` and `--lang`. Reports use the first.
    pub names: &'static [&'static str],
    /// Files of which any one marks a project.
    pub manifests: &'static [&'static str],
    pub extensions: &'static [&'static str],
    /// Programs, and extensions of scripts, by which `run` gives the language away.
    pub starters: &'static [&'static str],
    /// The folder in which its tools put the programs that they make.
    pub folder: Option<&'static str>,
    /// Programs that use a package registry.
    pub installers: &'static [&'static str],
    /// Programs that shape the product even when the user's own commands build it.
    pub runtimes: &'static [&'static str],
    /// Variables that affect a build, between spaces; a final `*` stands for any ending.
    pub variables: &'static str,
    /// The variable that lists folders in which its runtime looks for code.
    pub search_path: Option<&'static str>,
    /// Whether `run` starts a product of ours, wherever it says that the file is.
    pub makes_executables: bool,
    pub writes_among_sources: bool,
    /// Whether code that names no transport is a server on stdio, rather than a library.
    pub defaults_to_stdio: bool,
    /// YAML that sets up its toolchain in GitHub Actions, unless the workflow's template does.
    pub workflow_steps: &'static str,
}

/// Code that gives away what a program is.
pub struct Signs {
    /// The package names of SDKs, which hold both sides and so say nothing about their users.
    pub sdk: &'static Regex,
    /// Lines of comment, and tests among the code.
    pub not_code: &'static Regex,
    pub server: &'static Regex,
    pub client: &'static Regex,
    pub stdio: &'static Regex,
    pub http: &'static Regex,
    pub reads_arguments: &'static Regex,
    /// Its first group is the name of a subcommand.
    pub subcommand: &'static Regex,
    /// A library that runs a program's only subcommand without being given its name.
    pub runs_lone_subcommand: Option<&'static Regex>,
}

/// A type that JSON may be decoded into.
pub struct Record {
    pub name: String,
    /// Each one's name in JSON, and its type as it is written.
    pub fields: Vec<(String, String)>,
}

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

pub struct Project {
    pub dir: PathBuf,
    /// Without its tests, and without the projects nested in it.
    pub files: BTreeSet<PathBuf>,
}

/// A repository's projects in one language, by [`Language::package_name`].
pub type Packages<'a> = HashMap<String, &'a Project>;

impl Project {
    pub fn relative(&self, path: &Path) -> String {
        relative(&self.dir, path)
    }

    /// Its sources in `dir` and below.
    pub fn files_under<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let from = self.files.range(dir.to_owned()..);
        from.take_while(move |file| file.starts_with(dir))
    }
}
