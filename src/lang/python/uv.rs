//! A private uv, for machines that have Python but not uv.

use std::path::{Path, PathBuf};

use crate::lang::kit::{BuildError, Need, command, download, programs, state, tools, word};

pub const PYTHON: &str = "python3";
pub const PYTHON_HINT: &str =
    "install Python from https://www.python.org/downloads/, or uv from https://docs.astral.sh/uv/";
const HINT: &str = "install uv from https://docs.astral.sh/uv/";
const REQUIREMENT: &str = "uv>=0.9";

pub fn need() -> Need {
    Need {
        fallback: Some("a private copy is installed on first use"),
        spare: installed(),
        ..Need::new("uv", None, HINT)
    }
}

pub fn python_need() -> Need {
    Need::new(PYTHON, Some("3.10"), PYTHON_HINT)
}

pub fn is_called_by(command: &[String]) -> bool {
    programs(command)
        .iter()
        .any(|name| ["uv", "uvx"].contains(name))
}

fn folder() -> PathBuf {
    state::cache_folder().join("uv")
}

pub fn installed() -> Option<PathBuf> {
    which::which_in("uv", Some(folder().join("bin")), ".").ok()
}

/// The folder that PATH needs in order to have uv, if it has none that works in `dir`.
pub async fn provide(dir: &Path) -> Result<Option<PathBuf>, BuildError> {
    let on_path = Need {
        spare: None,
        ..need()
    };
    if tools::examine(&on_path, dir).await.is_ok() {
        return Ok(None);
    }
    if installed().is_none() {
        install().await?;
    }
    Ok(Some(folder().join("bin")))
}

async fn install() -> Result<(), BuildError> {
    let cache = state::cache_folder();
    let python = tools::locate(PYTHON, &cache).or_else(|| tools::locate("python", &cache));
    let python = python.ok_or_else(|| BuildError::MissingToolchain {
        message: format!("neither `uv` nor `{PYTHON}` was found"),
        hint: PYTHON_HINT.to_owned(),
    })?;
    let _turn = state::lock(&cache.join("uv.lock")).await?;
    if installed().is_some() {
        return Ok(());
    }
    let draft = tempfile::tempdir_in(&cache).map_err(BuildError::io(&cache))?;
    let (python, target) = (word(&python), word(draft.path()));
    let pip = "-m pip install --only-binary=:all: --no-user --target".split(' ');
    let argv = [&*python]
        .into_iter()
        .chain(pip)
        .chain([&*target, REQUIREMENT]);
    let spec = command(argv, &cache).with_env("PIP_REQUIRE_VIRTUALENV", "0");
    download(spec).await.map_err(|error| match error {
        BuildError::Failed { message, .. } => need().unmet(format!(
            "`uv` was not found, and pip could not install it: {message}"
        )),
        other => other,
    })?;
    // The user chooses the cache's place, so a folder of this name may be uv's own cache.
    if folder().join("bin/uv").exists() {
        let _ = std::fs::remove_dir_all(folder());
    }
    std::fs::rename(draft.path(), folder()).map_err(BuildError::io(&folder()))
}
