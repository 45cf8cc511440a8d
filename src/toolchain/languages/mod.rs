//! What differs by language. A new one is a file here and a line in [`of`].

mod go;
mod python;
mod rust;
mod typescript;

use std::path::Path;

use futures_util::future::BoxFuture;

use super::BuildError;
use super::job::{Job, Made};
use super::manifest::holder;
use super::plan::{Layout, Lookups};
use crate::config::Lang;

pub type Work<'a, T> = BoxFuture<'a, Result<T, BuildError>>;

pub trait Language: Sync {
    /// Files of which any one marks a project.
    fn manifests(&self) -> &'static [&'static str];

    /// Whether there is something to build in `dir`, which may be a folder within a project.
    fn has_project(&self, dir: &Path) -> bool {
        let mut manifests = self.manifests().iter();
        manifests.any(|name| holder(dir, name).is_some())
    }

    /// Programs that shape the product even when the user's own commands build it.
    fn runtimes(&self) -> &'static [&'static str];

    /// Reads the manifests, and starts no process.
    fn survey(&self, dir: &Path, lookups: &Lookups) -> Layout;

    /// The words of `run` that change what is built.
    fn options(&self, _run: &[String]) -> Vec<String> {
        Vec::new()
    }

    /// Whether `run` starts a product of ours, wherever it says that the file is.
    fn makes_executables(&self) -> bool {
        false
    }

    fn writes_among_sources(&self) -> bool {
        false
    }

    /// Downloads ahead of the build.
    fn fetch<'a>(&self, _job: &'a Job) -> Work<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Builds on the job's dependencies, by the user's own commands if there are any.
    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made>;

    /// The words that start what `run` means.
    fn command(
        &self,
        run: &[String],
        _dir: &Path,
        _made: &Made,
    ) -> Result<Vec<String>, BuildError> {
        Ok(run.to_vec())
    }
}

pub fn of(lang: Option<Lang>) -> &'static dyn Language {
    match lang {
        Some(Lang::Python) => &python::Python,
        Some(Lang::TypeScript) => &typescript::TypeScript,
        Some(Lang::Rust) => &rust::Rust,
        Some(Lang::Go) => &go::Go,
        None => &Other,
    }
}

/// Any other language, of which we know only the user's commands.
struct Other;

impl Language for Other {
    fn manifests(&self) -> &'static [&'static str] {
        &[]
    }

    fn runtimes(&self) -> &'static [&'static str] {
        &[]
    }

    fn survey(&self, _dir: &Path, _lookups: &Lookups) -> Layout {
        Layout::default()
    }

    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made> {
        Box::pin(async {
            let steps = job.recipe.steps.as_deref().unwrap_or_default();
            job.run_steps(steps, &[]).await?;
            Ok(Made::default())
        })
    }
}

/// Splits leading flags from the rest, given the flags whose value is the next word.
fn split_flags<'a>(words: &'a [String], valued: &[&str]) -> (&'a [String], &'a [String]) {
    let mut end = 0;
    while let Some(flag) = words
        .get(end)
        .filter(|word| word.starts_with('-') && *word != "--")
    {
        end += if valued.contains(&flag.as_str()) {
            2
        } else {
            1
        };
    }
    words.split_at(end.min(words.len()))
}

/// The words after `program verb`, if the command starts so.
fn after<'a>(command: &'a [String], program: &str, verb: &str) -> Option<&'a [String]> {
    match command {
        [first, second, rest @ ..] if first == program && second == verb => Some(rest),
        _ => None,
    }
}
