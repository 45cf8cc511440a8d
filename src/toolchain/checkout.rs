//! The base commit's files in the user's cache, and a target as it is built and started from them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::baseline::{Baseline, git};
use super::kept::{BASES, Kept};
use super::scratch::link;
use crate::config::{Role, Target};
use crate::lang::Lang;
use crate::lang::kit::{
    BuildError, Scan, Source, children, digest, file_name, folder, manifest, normalized, state,
    tools, word,
};
use crate::pattern::compiled;
use crate::process::{CommandSpec, blocking};
use crate::secrets::dotenv_files;

pub struct Checkout {
    baseline: Baseline,
    pub top: PathBuf,
    kept: Kept,
}

impl Checkout {
    /// Its folder need not hold the files yet.
    pub async fn open(baseline: &Baseline) -> Result<Self, BuildError> {
        let name = format!(
            "{}-{}",
            &baseline.commit[..12],
            &digest(word(&baseline.top))[..8]
        );
        let kept = Kept::open(&BASES, &name, &baseline.top).await?;
        let home = dunce::canonicalize(&kept.home).map_err(BuildError::io(&kept.home))?;
        Ok(Self {
            baseline: baseline.clone(),
            // A server may show the name of its folder.
            top: home.join("tree").join(file_name(&baseline.top)),
            kept,
        })
    }

    /// The file for the runs of `target`. It changes with all that they rest on but the commit.
    pub async fn file_for(&self, target: &Target, flags: String) -> PathBuf {
        let mut read = Vec::new();
        if let Role::Server(server) = &target.role {
            let served = server
                .upstreams
                .iter()
                .flat_map(|upstream| upstream.fixtures.iter().chain(&upstream.openapi));
            read.extend(
                served
                    .chain(&server.seed)
                    .cloned()
                    .chain(dotenv_files(&target.dir))
                    .map(Source::Listed),
            );
        }
        let files = blocking(move || Scan::of(&read).digest()).await;
        let program = tools::identity(std::env::current_exe().ok());
        let key = digest(format!("{target:?} {flags} {files} {program:?}"));
        self.kept
            .home
            .join("runs")
            .join(&digest(&target.name)[..12])
            .join(&key[..24])
    }

    /// Checks the commit out, unless an earlier run has.
    pub async fn fill(&self) -> Result<(), BuildError> {
        let (_turn, done) = (
            state::lock(&self.kept.home.join("lock")).await?,
            self.kept.home.join("whole"),
        );
        if !done.exists() {
            let tree = self.kept.home.join("tree");
            blocking(move || {
                BASES.prune();
                let _ = fs::remove_dir_all(tree);
            })
            .await;
            clone(&self.baseline.top, &self.baseline.commit, &self.top).await?;
            state::write(&done, "")?;
        }
        let names = git(&self.top, &["ls-tree", "-rtz", "--name-only", "HEAD"]).await?;
        let (theirs, ours) = (self.baseline.top.clone(), self.top.clone());
        blocking(move || {
            names
                .split('\0')
                .for_each(|name| liken(name, &theirs, &ours))
        })
        .await;
        Ok(())
    }

    /// Where a path of the working tree lies in this checkout.
    pub fn place(&self, path: &Path) -> Option<PathBuf> {
        let path = dunce::canonicalize(path).unwrap_or_else(|_| normalized(path));
        Some(normalized(
            &self.top.join(path.strip_prefix(&self.baseline.top).ok()?),
        ))
    }

    /// `target` as it is to be built and started here, if the base has its folder.
    pub fn relocated(&self, target: &Target) -> Option<Target> {
        let moved = |path: &PathBuf| self.place(path).unwrap_or_else(|| path.clone());
        let mut copy = target.clone();
        copy.dir = self.place(&target.dir).filter(|dir| dir.is_dir())?;
        copy.inputs = target.inputs.iter().map(moved).collect();
        if let Role::Server(server) = &mut copy.role {
            server.writable = server.writable.iter().map(moved).collect();
        }
        // Such a variable may come from the user's shell.
        for name in Lang::all().filter_map(|lang| lang.facts().search_path) {
            if let Ok(inherited) = std::env::var(name) {
                copy.env.entry(name.into()).or_insert(Some(inherited));
            }
        }
        // An absolute path would start the working tree's code as the base.
        let (theirs, ours) = (word(&self.baseline.top), word(&self.top));
        let inside = format!(
            r"{}((?:/[^\s:'\x22]*)?)($|[\s:'\x22])",
            regex::escape(&theirs)
        );
        let inside = regex::Regex::new(&inside).ok()?;
        let words = copy.run.iter_mut().chain(copy.build.iter_mut().flatten());
        for text in words.flatten().chain(copy.env.values_mut().flatten()) {
            let replaced = inside.replace_all(text, |found: &regex::Captures| {
                let is_shared = is_in_environment(Path::new(&format!("{theirs}{}", &found[1])));
                format!(
                    "{}{}{}",
                    if is_shared { &theirs } else { &ours },
                    &found[1],
                    &found[2]
                )
            });
            *text = replaced.into_owned();
        }
        let builds_itself = target
            .build
            .as_ref()
            .map_or(target.lang.is_some(), |steps| !steps.is_empty());
        if let Some(program) = copy.run.iter_mut().flatten().next()
            && !builds_itself
            && is_in_environment(&target.dir.join(&*program))
        {
            *program = word(&target.dir.join(&*program));
        }
        Some(copy)
    }

    /// Keeps an installed `command` from leading back to the working tree, or says that it does.
    pub fn detach(&self, command: &mut CommandSpec) -> Result<(), String> {
        let Ok(program) = which::which_in(&command.argv[0], command.var("PATH"), &command.dir)
        else {
            return Ok(());
        };
        let is_theirs = |path: &Path| {
            path.starts_with(&self.baseline.top)
                && !path.starts_with(state::cache_folder())
                && !is_in_environment(path)
        };
        if dunce::canonicalize(&program).is_ok_and(|real| is_theirs(&real)) {
            return Err(format!(
                "`{}` leads to the working tree's code, wherever it is started",
                command.argv[0]
            ));
        }
        let editable = editable_folders(folder(folder(&program)));
        let mut first = Vec::from_iter(
            editable
                .iter()
                .filter(|path| is_theirs(path))
                .filter_map(|path| self.place(path))
                .map(|path| word(&path)),
        );
        if !first.is_empty() {
            first.extend(command.var("PYTHONPATH").map(|rest| word(Path::new(&rest))));
            command
                .env
                .insert("PYTHONPATH".into(), Some(first.join(":")));
        }
        Ok(())
    }

    /// Lends the base the `.env` files that Git does not track, since they are part of the config.
    pub async fn lend_settings(&self, dirs: &[&Path]) -> Vec<TempPath> {
        let mut lent = Vec::new();
        for file in dirs.iter().flat_map(|dir| dotenv_files(dir)) {
            if let Some(copy) = self
                .place(folder(&file))
                .map(|dir| dir.join(file_name(&file)))
                && git(
                    &self.top,
                    &["ls-files", "--error-unmatch", "--", &word(&copy)],
                )
                .await
                .is_err()
                && fs::copy(&file, &copy).is_ok()
            {
                lent.extend(TempPath::try_from_path(copy));
            }
        }
        lent
    }
}

/// Git does not track a Python environment, so the base shares that of the working tree.
fn is_in_environment(path: &Path) -> bool {
    path.ancestors().any(|dir| dir.join("pyvenv.cfg").exists())
}

/// The folders that the editable installs of a Python environment import from.
fn editable_folders(environment: &Path) -> Vec<PathBuf> {
    let files = children(&environment.join("lib"))
        .into_iter()
        .flat_map(|version| children(&version.join("site-packages")));
    let mut folders = Vec::new();
    for file in files {
        if file_name(&file).ends_with(".pth") {
            folders.extend(manifest::text(&file).lines().map(PathBuf::from));
        } else if file_name(&file).starts_with("__editable__") {
            let text = manifest::text(&file);
            let packages = compiled!(r"': '(/[^']+)'").captures_iter(&text);
            folders.extend(packages.map(|package| folder(Path::new(&package[1])).to_owned()));
        }
    }
    folders
}

/// Gives a file of the checkout the time of its twin, which a tool may show. A link that leads
/// into the working tree is made to lead into the checkout.
fn liken(name: &str, theirs: &Path, ours: &Path) {
    let path = ours.join(name);
    if let Ok(target) = path.read_link() {
        if let Some(inner) = target
            .strip_prefix(theirs)
            .ok()
            .filter(|_| !target.starts_with(ours))
        {
            let _ = fs::remove_file(&path);
            link(&ours.join(inner), &path);
        }
    } else if let Ok(time) = theirs
        .join(name)
        .metadata()
        .and_then(|twin| twin.modified())
        && path
            .metadata()
            .and_then(|own| own.modified())
            .is_ok_and(|own| own != time)
    {
        let _ = File::open(&path).and_then(|file| file.set_modified(time));
    }
}

/// Clones `source` at `commit`, with the submodules that the working tree has.
async fn clone(source: &Path, commit: &str, top: &Path) -> Result<(), BuildError> {
    // A build script must not push to the user's repository.
    let no_push = "--config=remote.origin.pushurl=/dev/null";
    git(
        source,
        &[
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            "--origin=origin",
            no_push,
            ".",
            &word(top),
        ],
    )
    .await?;
    git(
        top,
        &[
            "checkout",
            "--quiet",
            "--force",
            "--no-recurse-submodules",
            "--detach",
            commit,
        ],
    )
    .await?;
    if !top.join(".gitmodules").exists() {
        return Ok(());
    }
    for entry in git(top, &["ls-tree", "-rdz", commit]).await?.split('\0') {
        let link = entry
            .strip_prefix("160000 commit ")
            .and_then(|rest| rest.split_once('\t'));
        if let Some((commit, path)) =
            link.filter(|(_, path)| source.join(path).join(".git").exists())
        {
            Box::pin(clone(&source.join(path), commit, &top.join(path))).await?;
        }
    }
    Ok(())
}

/// What the manifests in the folder of `target` give as its version.
pub fn version_of(target: &Target) -> Option<String> {
    let manifests = target.lang.iter().flat_map(|lang| lang.facts().manifests);
    let mut texts = manifests.map(|name| manifest::text(&target.dir.join(name)));
    let version = compiled!(r#"(?m)^\s*"?version"?\s*[:=]\s*["']([^"']+)"#);
    texts.find_map(|text| Some(version.captures(&text)?[1].to_owned()))
}
