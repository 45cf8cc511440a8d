//! Filling an environment as the project's own tool would: uv, Poetry or pip.

use std::collections::BTreeSet;
use std::path::Path;

use super::environment::{Environment, NO_PYTHON, SETUPTOOLS_FOLDER};
use super::options::Options;
use super::project::{
    PYPROJECT, Pyproject, REQUIREMENTS, is_nested, is_package, name_in, package_name,
};
use super::uv::PYTHON_HINT;
use crate::lang::kit::manifest::{self, strings};
use crate::lang::kit::{BuildError, Deps, Need, digest, download, tools, word};

/// Makes the environment and installs into it, with fresh copies of this machine's packages.
pub async fn install(environment: &Environment<'_>) -> Result<(), BuildError> {
    let project = &environment.project;
    if project.uses_poetry() {
        return poetry(environment).await;
    }
    environment.create("").await?;
    let _tidy = Tidy::new(environment);
    // uv rebuilds a local package only when its manifest changes, and would keep a stale copy.
    let mut names = local_packages(environment);
    names.extend(project.local.iter().filter_map(|dir| name_in(dir)));
    loop {
        let flags = names.iter().flat_map(|name| ["--reinstall-package", name]);
        uv(environment, &Vec::from_iter(flags)).await?;
        let installed = local_packages(environment);
        if installed.is_subset(&names) {
            return Ok(());
        }
        names.extend(installed);
    }
}

/// Downloads into uv's cache.
pub async fn fetch(environment: &Environment<'_>) -> Result<(), BuildError> {
    if environment.project.uses_poetry() {
        return Ok(());
    }
    environment.create("").await?;
    let _tidy = Tidy::new(environment);
    uv(environment, &[]).await
}

/// Removes what setuptools copies into each local package, which would outlive a deleted module.
struct Tidy<'a>(&'a Environment<'a>);

impl<'a> Tidy<'a> {
    fn new(environment: &'a Environment<'a>) -> Self {
        drop(Self(environment));
        Self(environment)
    }
}

impl Drop for Tidy<'_> {
    fn drop(&mut self) {
        let project = &self.0.project;
        for dir in project.local.iter().chain(project.members.values()) {
            let folder = dir.join(SETUPTOOLS_FOLDER);
            let _ = std::fs::remove_dir_all(folder.join(digest(word(self.0.job.folder))));
            // Each goes only if it is empty.
            let _ = std::fs::remove_dir(&folder);
            let _ = std::fs::remove_dir(manifest::folder(&folder));
        }
    }
}

/// The packages that were installed from this machine's folders and files.
fn local_packages(environment: &Environment) -> BTreeSet<String> {
    let local = environment.installed().into_iter().filter(|(.., folder)| {
        let origin = manifest::json(&folder.join("direct_url.json"));
        origin["url"]
            .as_str()
            .is_some_and(|it| it.starts_with("file:"))
    });
    local.map(|(name, ..)| package_name(&name)).collect()
}

async fn uv(environment: &Environment<'_>, further: &[&str]) -> Result<(), BuildError> {
    let (job, project) = (environment.job, &environment.project);
    let options = Options(job.options);
    let is_set = |name| std::env::var(name).is_ok_and(|it| !["", "0", "false"].contains(&&*it));
    let is_frozen = options.has("--frozen") || is_set("UV_FROZEN");
    let is_strict = options.has("--locked") || is_set("UV_LOCKED");
    let needs_lock = options.has("--locked") || options.has("--frozen");
    let mut words = vec!["pip".to_owned(), "install".to_owned()];
    if *job.deps == Deps::Latest {
        words.push("--upgrade".into());
    } else if project.root.join("uv.lock").is_file() || needs_lock {
        let mut sync = Vec::from_iter(job.options.iter().map(String::as_str));
        sync.retain(|option| !["--locked", "--frozen"].contains(option));
        let (root, name) = (
            word(&project.root),
            name_in(&project.dir).unwrap_or_default(),
        );
        if is_nested(&project.dir, &project.root) {
            sync.extend(["--project", &root]);
            if !options.has("--all-packages") && options.values("--package").is_empty() {
                sync.extend(["--package", &name]);
            }
        }
        let sync = |mode| [&["sync", mode], &sync[..], further].concat();
        let mode = if is_frozen { "--frozen" } else { "--locked" };
        match environment.uv(&sync(mode)).await {
            // `uv run` would update the lock file. We install the same, without writing it.
            Err(BuildError::Failed { output, .. })
                if output.contains("needs to be updated") && !is_strict =>
            {
                environment.uv(&sync("--frozen")).await?
            }
            other => return other.map(drop),
        };
    } else {
        words.push("--exact".into());
    }
    let requirements = requirements(project, options, *job.deps == Deps::Latest)?;
    if requirements.is_empty() {
        return Ok(());
    }
    let words = words.iter().chain(&requirements).map(String::as_str);
    let words = Vec::from_iter(words.chain(options.for_pip()));
    environment.uv(&[&words, further].concat()).await.map(drop)
}

/// What `uv pip install` needs in order to install what `uv run` would, with no lock file.
fn requirements(
    project: &Pyproject,
    options: Options,
    is_latest: bool,
) -> Result<Vec<String>, BuildError> {
    let mut folders: Vec<&Path> = vec![&project.dir];
    if options.has("--all-packages") {
        folders.extend(project.members.values().map(|dir| dir.as_path()));
    } else if let Some(name) = options.values("--package").pop() {
        let is_own = name_in(&project.dir) == Some(package_name(name));
        let member = project.members.get(&package_name(name));
        let member = member.or(is_own.then_some(&project.dir));
        let unknown = || BuildError::failed(format!("the workspace has no package `{name}`"));
        folders = vec![member.ok_or_else(unknown)?];
    }
    let mut words = Vec::new();
    for dir in folders {
        let file = word(&dir.join(PYPROJECT));
        let pyproject = manifest::toml(file.as_ref());
        let mut add = |flag: &str, value: &str| words.extend([flag, value].map(str::to_owned));
        if pyproject["project"].is_object() && !options.only_groups() {
            add("-r", &file);
            options
                .extras(&pyproject)
                .iter()
                .for_each(|it| add("--extra", it));
        }
        if is_package(&pyproject, dir) && !options.only_groups() {
            add("-e", &word(dir));
        }
        let groups = options.groups(&pyproject, !is_latest);
        for group in &groups {
            if *group != "dev" || pyproject["dependency-groups"]["dev"].is_array() {
                add("--group", &format!("{file}:{group}"));
            }
        }
        let older = strings(&pyproject["tool"]["uv"]["dev-dependencies"]);
        words.extend(
            older
                .into_iter()
                .filter(|_| groups.contains(&"dev"))
                .map(str::to_owned),
        );
    }
    // Beside declared dependencies, requirements.txt serves as a lock file.
    let is_lock = !strings(&project.toml["project"]["dependencies"]).is_empty();
    if project.dir.join(REQUIREMENTS).is_file() && !(is_lock && is_latest) {
        words.extend(["-r", REQUIREMENTS].map(str::to_owned));
    }
    Ok(words)
}

/// Removes a lock file that a tool insisted on writing.
struct Unwanted<'a>(&'a Path);

impl Drop for Unwanted<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.0);
    }
}

async fn poetry(environment: &Environment<'_>) -> Result<(), BuildError> {
    let (job, project) = (environment.job, &environment.project);
    let lock = project.dir.join("poetry.lock");
    let is_latest = *job.deps == Deps::Latest;
    if is_latest {
        let _ = std::fs::remove_file(&lock);
    }
    let _unwanted = (!lock.exists()).then(|| Unwanted(&lock));
    // Poetry neither removes a package that is no longer wanted, nor copies a local one again.
    if project.local.iter().filter(|path| path.exists()).count() > 1 {
        let _ = std::fs::remove_dir_all(&environment.venv);
    }
    let wanted = format!("{}{}", project.toml, manifest::text(&lock));
    environment.create(&wanted).await?;
    let _tidy = Tidy::new(environment);
    let has_own = tools::examine(&Need::new("poetry", None, ""), job.dir)
        .await
        .is_ok();
    let mut words = Vec::from_iter("uv tool run poetry install --no-interaction".split(' '));
    words.drain(..if has_own { 3 } else { 0 });
    words.extend((!is_package(&project.toml, &project.dir)).then_some("--no-root"));
    words.extend(is_latest.then_some("--only=main"));
    // Its list of environments would otherwise lead it to the user's.
    let elsewhere = word(&job.folder.join("poetry"));
    let spec = environment
        .command(&words)?
        .with_env("POETRY_VIRTUALENVS_PATH", elsewhere);
    let signs = [
        &NO_PYTHON[..],
        &[
            "is not supported by the project",
            "is not allowed by the project",
        ],
    ]
    .concat();
    let installed = download(spec).await.map(drop);
    installed.map_err(|error| error.or_missing(&signs, PYTHON_HINT))
}
