//! Installing a workspace's dependencies, once for all its targets and only when they change.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::manager::{LOCK_FILES, MANIFEST, Manager};
use super::package::{DEPENDENCY_KINDS, Package, SDKS};
use crate::json::entries;
use crate::lang::kit::sources::stamp;
use crate::lang::kit::{
    Attic, BuildError, Deps, Job, Scan, Source, command, compile, digest, download, manifest,
    state, word,
};
use crate::process::CommandSpec;

/// Says whether there was anything to do.
pub async fn install(job: &Job<'_>, package: &Package) -> Result<bool, BuildError> {
    let (root, manager) = (&package.root, package.manager());
    let folders = || package.members.values().chain([root]);
    // npm links a local folder, where the others copy it.
    let copied = package
        .paths()
        .filter(|path| manager != Manager::Npm || path.is_file());
    let copied = Vec::from_iter(copied.map(Source::Tree));
    let mut inputs = Vec::from_iter(folders().map(|dir| dir.join(MANIFEST)));
    inputs.extend(LOCK_FILES.map(|(name, _)| root.join(name)));
    inputs.push(root.join("pnpm-workspace.yaml"));
    let inputs = Vec::from_iter(inputs.into_iter().map(Source::File).chain(copied.clone()));
    let condition = || {
        let installed = folders().map(|dir| dir.join("node_modules"));
        let installed = installed.chain(package.installed().into_iter().skip(1));
        let installed: Vec<_> = installed.map(|path| stamp(&path)).collect();
        let inputs = Scan::of(&inputs).digest();
        digest(format!("{} {inputs} {installed:?}", job.toolchain))
    };
    let marker = format!("installed-{}", digest(word(root)));
    let marker = job.folder.with_file_name(marker);
    let step = format!("install {}", root.display());
    let was_done = job.done.known(&step).is_some();
    if (job.use_cache || was_done) && manifest::text(&marker) == condition() {
        return Ok(was_done);
    }
    let _ = std::fs::remove_file(&marker);
    let is_locked = LOCK_FILES
        .iter()
        .any(|(name, owner)| *owner == manager && root.join(name).is_file());
    let is_modern_yarn = manager == Manager::Yarn
        && !compile(command(["yarn", "--version"], root))
            .await?
            .starts_with("1.");
    let mut words = match (manager, job.is_scratch() && job.may_edit(root), is_locked) {
        (Manager::Npm, true, _) => vec!["install"],
        (Manager::Npm, false, true) => vec!["ci"],
        (Manager::Npm, false, false) => vec!["install", "--no-package-lock"],
        (Manager::Yarn, false, true) if is_modern_yarn => vec!["install", "--immutable"],
        (Manager::Yarn, ..) if is_modern_yarn => vec!["install", "--no-immutable"],
        (Manager::Yarn | Manager::Bun, true, _) => vec!["install"],
        (Manager::Bun, false, false) => vec!["install", "--no-save"],
        (Manager::Pnpm, true, _) => vec!["install", "--no-frozen-lockfile"],
        (_, false, true) => vec!["install", "--frozen-lockfile"],
        (_, false, false) => vec!["install", "--no-lockfile"],
    };
    words.extend(match manager {
        // A `prepare` script compiles, and one member's error must not fail the others.
        Manager::Npm => &[
            "--include=dev",
            "--no-audit",
            "--no-fund",
            "--ignore-scripts",
        ][..],
        Manager::Pnpm => &["--prod=false", "--config.confirmModulesPurge=false"],
        Manager::Bun => &[],
        Manager::Yarn if is_modern_yarn => &[],
        Manager::Yarn => &["--production=false", "--non-interactive"],
    });
    if !copied.is_empty() && manager != Manager::Npm && !is_modern_yarn {
        words.push("--force");
    }
    words.insert(0, manager.program());
    let installed = folders().map(|dir| dir.join("node_modules"));
    let emptied = installed.filter(|dir| words[1] == "ci" && dir.is_dir() && !dir.is_symlink());
    download_or_restore(job, command(words.clone(), root), emptied.collect()).await?;
    if manager == Manager::Npm {
        run_install_scripts(root, folders().map(AsRef::as_ref).collect(), words).await?;
    }
    state::write(&marker, condition())?;
    job.done.get(step, || ());
    Ok(true)
}

/// `npm ci` deletes what is installed before it downloads, which offline would leave nothing.
async fn download_or_restore(
    job: &Job<'_>,
    install: CommandSpec,
    emptied: Vec<PathBuf>,
) -> Result<(), BuildError> {
    let staging = job.staging()?;
    let attic = Attic::new(staging.path().to_owned());
    emptied.iter().for_each(|folder| attic.take(folder));
    download(install).await?;
    attic.keep();
    Ok(())
}

/// The scripts that `install` left out, but for the workspace's own `prepare`.
async fn run_install_scripts(
    root: &Path,
    own: Vec<&Path>,
    mut install: Vec<&str>,
) -> Result<(), BuildError> {
    let installed = manifest::json(&root.join("node_modules/.package-lock.json"));
    let is_from_git = |package: &Value| {
        package["resolved"]
            .as_str()
            .is_some_and(|it| it.starts_with("git"))
    };
    if entries(&installed["packages"]).any(|(_, package)| is_from_git(package)) {
        // npm builds these only as it fetches them, and only if it runs all scripts.
        let _ = std::fs::remove_dir_all(root.join("node_modules"));
        install.retain(|word| *word != "--ignore-scripts");
        return download(command(install, root)).await.map(drop);
    }
    let scripted =
        entries(&installed["packages"]).filter(|(_, package)| package["hasInstallScript"] == true);
    let names: Vec<_> = scripted
        .filter_map(|(path, _)| Some(path.rsplit_once("node_modules/")?.1))
        .collect();
    if !names.is_empty() {
        download(command([vec!["npm", "rebuild"], names].concat(), root)).await?;
    }
    for dir in own {
        let scripts = &manifest::json(&dir.join(MANIFEST))["scripts"];
        for name in ["preinstall", "install", "postinstall"] {
            if scripts[name].is_string() {
                download(command(["npm", "run", "--ignore-scripts", name], dir)).await?;
            }
        }
    }
    Ok(())
}

/// Edits a scratch copy so that the next install takes the job's dependencies.
pub fn change_dependencies(job: &Job, packages: &[Package]) -> Result<(), BuildError> {
    for package in packages.iter().filter(|it| job.may_edit(&it.root)) {
        let Deps::Sdk(version) = job.deps else {
            // Emptied, since its name still tells which package manager to use.
            for (name, manager) in LOCK_FILES {
                let file = package.root.join(name);
                if file.is_file() {
                    state::write(&file, if manager == Manager::Npm { "{}" } else { "" })?;
                }
            }
            continue;
        };
        let mut manifest = package.manifest.clone();
        for kind in DEPENDENCY_KINDS {
            for sdk in SDKS {
                if package.manifest[kind][sdk].is_string() {
                    manifest[kind][sdk] = version.trim_start_matches('v').into();
                }
            }
        }
        state::write(&package.dir.join(MANIFEST), manifest.to_string())?;
    }
    Ok(())
}
