//! Python, installed by uv into an environment of ours, so that the user's own is left alone.

mod environment;
mod install;
mod options;
mod packaged;
mod programs;
mod project;
mod uv;

use std::path::{Path, PathBuf};

use environment::{BIN, Environment, SDK};
use project::{MANIFESTS, PYPROJECT, Pyproject, declared_scripts, is_package, script_named};
use uv::{PYTHON, python_need};

use super::kit::packaged::{Packed, Shipped, Start};
use super::kit::sources::changed_at;
use super::kit::{
    BuildError, Deps, Facts, Job, Language, Layout, Lookups, Made, Need, Packages, Program,
    Project, Scan, Signs, Source, Work, children, file_name, manifest, state, tools, word,
};

pub struct Python;

impl Language for Python {
    fn facts(&self) -> Facts {
        Facts {
            title: "Python",
            names: &["python", "py"],
            manifests: &MANIFESTS,
            extensions: &["py"],
            starters: &["python", "py", "uv", "uvx", "fastmcp", "uvicorn", "poetry"],
            folder: Some(".venv"),
            installers: &["uv", "pip", "poetry"],
            search_path: Some("PYTHONPATH"),
            runtimes: &[PYTHON, "python"],
            defaults_to_stdio: true,
            variables: "PYENV_VERSION UV_PYTHON UV_INDEX* UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL \
                UV_FIND_LINKS UV_EXCLUDE_NEWER UV_RESOLUTION UV_CONSTRAINT UV_OVERRIDE \
                UV_LOCKED UV_FROZEN",
            ..Facts::default()
        }
    }

    fn signs(&self) -> Signs {
        programs::signs()
    }

    fn package_name(&self, dir: &Path) -> Option<String> {
        project::name_in(dir)
    }

    fn programs(&self, project: &Project) -> Vec<Program> {
        programs::programs(project)
    }

    fn scripts(&self, project: &Project) -> Vec<Program> {
        programs::scripts(project)
    }

    fn launcher(&self, file: &Path, project: &Project) -> Option<Program> {
        programs::launcher(file, project)
    }

    fn imports(&self, file: &Path, code: &str, own: &Project, all: &Packages) -> Vec<PathBuf> {
        programs::imports(file, code, own, all)
    }

    fn survey(&self, dir: &Path, lookups: &Lookups) -> Layout {
        let project = Pyproject::around(dir, lookups);
        // The lock file holds for all the members at once.
        let members = project.members.values().chain([&project.root]);
        let shared = members
            .map(|dir| dir.join(PYPROJECT))
            .chain([project.root.join("uv.lock")]);
        let shared = Vec::from_iter(shared.map(Source::File));
        let mut settings = manifest::upwards(dir, ".python-version uv.toml");
        settings.push(state::user_folder("PYENV_ROOT", ".pyenv").join("version"));
        let has_uv = tools::locate("uv", dir).is_some() || uv::installed().is_some();
        let python = Need {
            fallback: has_uv.then_some("uv finds or downloads one"),
            ..python_need()
        };
        let trees = project.local.into_iter().map(Source::Tree);
        Layout {
            sources: trees.chain(shared).collect(),
            homes: [project.root].into(),
            settings,
            needs: vec![python, uv::need()],
            ..Layout::default()
        }
    }

    fn options(&self, run: &[String]) -> Vec<String> {
        options::of_run(run)
    }

    fn fetch<'a>(&self, job: &'a Job) -> Work<'a, ()> {
        Box::pin(async { install::fetch(&Environment::new(job).await?).await })
    }

    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made> {
        Box::pin(build(job))
    }

    fn pack<'a>(&self, job: &'a Job) -> Work<'a, Packed> {
        Box::pin(packaged::pack(job))
    }

    fn installed(
        &self,
        run: &[String],
        _dir: &Path,
        shipped: &Shipped,
    ) -> Result<Option<Start>, BuildError> {
        Ok(packaged::start(run, shipped))
    }

    fn command(&self, run: &[String], _dir: &Path, made: &Made) -> Result<Vec<String>, BuildError> {
        let is_wrapped = made.is_known && run.len() > 2 && run[..2] == ["poetry", "run"];
        let mut run = run[if is_wrapped { 2 } else { 0 }..].to_vec();
        // The environment that `poetry run` or such a path means is the one that we installed.
        if let Some(program) = run.first_mut().filter(|_| made.is_known)
            && [".venv/", "venv/"]
                .iter()
                .any(|folder| program.trim_start_matches("./").starts_with(folder))
        {
            *program = file_name(Path::new(program)).to_owned();
        }
        Ok(run)
    }

    fn supplied(&self, command: &[String]) -> Option<Need> {
        uv::is_called_by(command).then(uv::need)
    }

    fn supply<'a>(&self, dir: &'a Path) -> Work<'a, Option<PathBuf>> {
        Box::pin(uv::provide(dir))
    }

    /// Python trusts a `.pyc` whose source has the same size and the same second.
    fn drop_stale_caches(&self, sources: &Scan) {
        for folder in &sources.folders {
            for compiled in children(&folder.join("__pycache__")) {
                let module = file_name(&compiled).split('.').next().unwrap_or_default();
                let source = sources
                    .files
                    .get(&word(&folder.join(format!("{module}.py"))));
                if let (Some(source), Ok(metadata)) = (source, compiled.metadata())
                    && changed_at(&metadata) <= changed_at(&source.metadata)
                {
                    let _ = std::fs::remove_file(compiled);
                }
            }
        }
    }
}

async fn build(job: &Job<'_>) -> Result<Made, BuildError> {
    let environment = Environment::new(job).await?;
    let (project, bin) = (&environment.project, environment.venv.join(BIN));
    let mut made = Made::default();
    if let Some(steps) = job.steps {
        if *job.deps == Deps::Latest && project.root.join("uv.lock").is_file() {
            environment.uv(&["lock", "--upgrade"]).await?;
        }
        job.run_steps(steps, std::slice::from_ref(&bin)).await?;
    } else {
        install::install(&environment).await?;
        made.broken = environment.syntax_errors().await?;
        made.is_known = true;
    }
    if let Deps::Sdk(version) = job.deps {
        environment.change_sdk(version).await?;
    }
    for (name, function) in declared_scripts(&project.toml) {
        let file = bin.join(name);
        let argv = match function.filter(|_| !is_package(&project.toml, &project.dir)) {
            Some((_, code)) => vec![word(&environment.python()), "-c".to_owned(), code],
            None => vec![word(&file)],
        };
        made.programs.insert(name.to_owned(), argv);
        made.kept.push(file);
    }
    made.default = project::name_in(&project.dir).and_then(|name| script_named(&made, &name));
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
