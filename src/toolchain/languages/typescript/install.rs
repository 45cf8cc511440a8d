//! Installing a workspace's dependencies, once for all its targets and only when they change.

use std::path::Path;

use super::package::{DEPENDENCY_KINDS, MANIFEST, Package};
use super::{HINT, SDKS};
use crate::json::entries;
use crate::toolchain::job::{self, Job, compile, download};
use crate::toolchain::manifest::{self, word};
use crate::toolchain::sources::{Scan, Source, digest, stamp};
use crate::toolchain::tools::{Need, command};
use crate::toolchain::{BuildError, Deps};

const LOCK_FILES: [(&str, Manager); 4] = [
    ("pnpm-lock.yaml", Manager::Pnpm),
    ("yarn.lock", Manager::Yarn),
    ("package-lock.json", Manager::Npm),
    ("npm-shrinkwrap.json", Manager::Npm),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Npm,
    Pnpm,
    Yarn,
}

impl Manager {
    pub fn of(root: &Path) -> Self {
        let manifest = manifest::json(&root.join(MANIFEST));
        let named = manifest["packageManager"]
            .as_str()
            .and_then(|text| text.split('@').next());
        let named = [Self::Npm, Self::Pnpm, Self::Yarn]
            .into_iter()
            .find(|manager| named == Some(manager.program()));
        let mut marks = LOCK_FILES
            .into_iter()
            .chain([("pnpm-workspace.yaml", Self::Pnpm)]);
        let shown = marks.find(|(name, _)| root.join(name).is_file());
        named
            .or(shown.map(|(_, manager)| manager))
            .unwrap_or(Self::Npm)
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn => "yarn",
        }
    }

    pub fn need(self) -> Need {
        let hint = match self {
            Self::Npm => HINT,
            Self::Pnpm => "run `corepack enable` or `npm install --global pnpm`",
            Self::Yarn => "run `corepack enable` or `npm install --global yarn`",
        };
        Need::new(self.program(), None, hint)
    }
}

/// Says whether there was anything to do.
pub async fn install(job: &Job<'_>, package: &Package) -> Result<bool, BuildError> {
    let (root, manager) = (&package.root, package.manager());
    let folders = || package.members.values().chain([root]);
    // npm links a local folder, where the others copy it.
    let is_copied = |path: &std::path::PathBuf| manager != Manager::Npm || path.is_file();
    let copied: Vec<_> = package
        .paths()
        .filter(is_copied)
        .map(Source::Tree)
        .collect();
    let condition = || {
        let manifests = folders().map(|dir| dir.join(MANIFEST));
        let names = LOCK_FILES
            .map(|(name, _)| name)
            .into_iter()
            .chain(["pnpm-workspace.yaml"]);
        let files: Vec<_> = manifests
            .chain(names.map(|name| root.join(name)))
            .map(Source::File)
            .collect();
        let installed = folders()
            .map(|dir| dir.join("node_modules"))
            .chain(package.installed().into_iter().skip(1));
        let installed: Vec<_> = installed.map(|path| stamp(&path)).collect();
        digest(format!(
            "{} {} {installed:?}",
            job.toolchain,
            Scan::of(files.iter().chain(&copied)).digest()
        ))
    };
    let marker = job
        .folder
        .with_file_name(format!("installed-{}", digest(word(root))));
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
    let mut words = match (manager, job.is_scratch(), is_locked) {
        (Manager::Npm, true, _) => vec!["install"],
        (Manager::Npm, false, true) => vec!["ci"],
        (Manager::Npm, false, false) => vec!["install", "--no-package-lock"],
        (Manager::Yarn, false, true) if is_modern_yarn => vec!["install", "--immutable"],
        (Manager::Yarn, ..) if is_modern_yarn => vec!["install", "--no-immutable"],
        (Manager::Yarn, true, _) => vec!["install"],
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
        Manager::Yarn if is_modern_yarn => &[],
        Manager::Yarn => &["--production=false", "--non-interactive"],
    });
    if !copied.is_empty() && manager != Manager::Npm && !is_modern_yarn {
        words.push("--force");
    }
    download(command([vec![manager.program()], words].concat(), root)).await?;
    if manager == Manager::Npm {
        run_install_scripts(root, folders().map(AsRef::as_ref).collect()).await?;
    }
    job::write(&marker, condition())?;
    job.done.get(step, || ());
    Ok(true)
}

/// The scripts that `--ignore-scripts` left out, but for `prepare`.
async fn run_install_scripts(root: &Path, own: Vec<&Path>) -> Result<(), BuildError> {
    let installed = manifest::json(&root.join("node_modules/.package-lock.json"));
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
    for package in packages
        .iter()
        .filter(|package| job.may_edit(&package.root))
    {
        let Deps::Sdk(version) = job.deps else {
            // Emptied, since its name still tells which package manager to use.
            for (name, manager) in LOCK_FILES {
                let file = package.root.join(name);
                if file.is_file() {
                    job::write(&file, if manager == Manager::Npm { "{}" } else { "" })?;
                }
            }
            continue;
        };
        let mut manifest = package.manifest.clone();
        for (kind, sdk) in DEPENDENCY_KINDS
            .into_iter()
            .flat_map(|kind| SDKS.map(|sdk| (kind, sdk)))
        {
            if let Some(spec) = manifest
                .get_mut(kind)
                .and_then(|listed| listed.get_mut(sdk))
            {
                *spec = version.trim_start_matches('v').into();
            }
        }
        job::write(&package.dir.join(MANIFEST), manifest.to_string())?;
    }
    Ok(())
}
