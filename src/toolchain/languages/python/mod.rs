//! Python, installed by uv into an environment of ours, so that the user's own is left alone.

mod environment;
mod project;

use std::path::Path;

use environment::Environment;
use project::Project;

use super::{Language, Work, after, split_flags};
use crate::toolchain::entry_points::python_scripts;
use crate::toolchain::job::{Job, Made};
use crate::toolchain::manifest::{file_name, word};
use crate::toolchain::plan::{Layout, Lookups, upwards};
use crate::toolchain::sources::Source;
use crate::toolchain::state::user_folder;
use crate::toolchain::tools::{self, Need};
use crate::toolchain::uv::{self, PYTHON, PYTHON_HINT};
use crate::toolchain::{BuildError, Deps};

const SDK: &str = "mcp";
const MINIMUM: &str = "3.10";
const PYPROJECT: &str = "pyproject.toml";
const REQUIREMENTS: &str = "requirements.txt";
const MANIFESTS: [&str; 3] = [PYPROJECT, REQUIREMENTS, "setup.py"];
const BIN: &str = if cfg!(windows) { "Scripts" } else { "bin" };

pub struct Python;

impl Language for Python {
    fn manifests(&self) -> &'static [&'static str] {
        &MANIFESTS
    }

    fn runtimes(&self) -> &'static [&'static str] {
        &[PYTHON, "python"]
    }

    fn survey(&self, dir: &Path, lookups: &Lookups) -> Layout {
        let project = Project::around(dir, lookups);
        let shared = [PYPROJECT, "uv.lock"].map(|name| Source::File(project.root.join(name)));
        let mut settings = upwards(dir, &[".python-version", "uv.toml"]);
        settings.push(user_folder("PYENV_ROOT", ".pyenv").join("version"));
        let has_uv = tools::locate("uv", dir).is_some() || uv::installed().is_some();
        let python = Need {
            fallback: has_uv.then_some("uv finds or downloads one"),
            ..python_need()
        };
        Layout {
            sources: project
                .local
                .into_iter()
                .map(Source::Tree)
                .chain(shared)
                .collect(),
            homes: [project.root].into(),
            settings,
            variables: &[
                "PYENV_VERSION",
                "UV_PYTHON",
                "UV_INDEX*",
                "UV_DEFAULT_INDEX",
                "UV_EXTRA_INDEX_URL",
                "UV_FIND_LINKS",
                "UV_EXCLUDE_NEWER",
                "UV_RESOLUTION",
                "UV_CONSTRAINT",
                "UV_OVERRIDE",
            ],
            needs: vec![python, uv::need()],
            ..Layout::default()
        }
    }

    fn options(&self, run: &[String]) -> Vec<String> {
        let valued = [
            "--extra",
            "--group",
            "--package",
            "--with",
            "--python",
            "--directory",
            "--project",
        ];
        let flags = split_flags(after(run, "uv", "run").unwrap_or_default(), &valued).0;
        let mut words = flags.iter().flat_map(|flag| flag.splitn(2, '='));
        let mut options = Vec::new();
        while let Some(flag) = words.next() {
            match flag {
                "--all-extras" => options.push(flag.to_owned()),
                "--extra" | "--group" | "--package" => {
                    options.extend(words.next().map(|value| format!("{flag}={value}")))
                }
                _ => {}
            }
        }
        options
    }

    fn fetch<'a>(&self, job: &'a Job) -> Work<'a, ()> {
        Box::pin(async {
            let environment = Environment::new(job).await?;
            environment.create().await?;
            environment.install(&[]).await
        })
    }

    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made> {
        Box::pin(build(job))
    }

    fn command(&self, run: &[String], _dir: &Path, made: &Made) -> Result<Vec<String>, BuildError> {
        let mut run = run.to_vec();
        // The environment that such a path means is the one that we installed.
        if let Some(program) = run.first_mut().filter(|_| made.is_known)
            && [".venv/", "venv/"]
                .iter()
                .any(|folder| program.trim_start_matches("./").starts_with(folder))
        {
            *program = file_name(Path::new(program)).to_owned();
        }
        Ok(run)
    }
}

fn python_need() -> Need {
    Need::new(PYTHON, Some(MINIMUM), PYTHON_HINT)
}

async fn build(job: &Job<'_>) -> Result<Made, BuildError> {
    let environment = Environment::new(job).await?;
    let (project, bin) = (&environment.project, environment.venv.join(BIN));
    let mut made = Made::default();
    if let Some(steps) = &job.recipe.steps {
        if *job.deps == Deps::Latest && project.root.join("uv.lock").is_file() {
            environment.uv(&["lock", "--upgrade"]).await?;
        }
        job.run_steps(steps, std::slice::from_ref(&bin)).await?;
    } else {
        environment.create().await?;
        environment.install_afresh().await?;
        made.broken = environment.syntax_errors().await?;
        made.is_known = true;
    }
    if let Deps::Sdk(version) = job.deps {
        environment.change_sdk(version).await?;
    }
    for script in python_scripts(&project.pyproject) {
        let file = bin.join(script.name);
        let argv = match script.code().filter(|_| !project.is_package()) {
            Some(code) => vec![word(&environment.python()), "-c".to_owned(), code],
            None => vec![word(&file)],
        };
        made.programs.insert(script.name.to_owned(), argv);
        made.kept.push(file);
    }
    if environment.python().exists() {
        made.env = environment.variables();
        // `uv run` must use what we installed, and write no lock file.
        made.env.insert("UV_NO_SYNC".to_owned(), "1".to_owned());
        made.kept
            .extend([environment.python(), environment.site_packages()]);
        made.path.push(bin);
    }
    made.path.extend(environment.private_uv.clone());
    let sdk = environment
        .installed()
        .into_iter()
        .find(|(name, ..)| name == SDK);
    made.sdk = sdk.map(|(name, version, _)| (name, version));
    Ok(made)
}
