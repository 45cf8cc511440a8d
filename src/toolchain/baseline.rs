//! The commit that a change is compared with, and its checkout. The user's repository is only read.

use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::kept::{BASES, Kept};
use super::scratch::repository;
use crate::config::{Role, Target};
use crate::lang::kit::{
    BuildError, Scan, Source, command, compile, digest, file_name, folder, manifest, normalized,
    state, word,
};
use crate::pattern::compiled;
use crate::process::blocking;
use crate::secrets::dotenv_files;
use crate::text::shell_line;

#[derive(Clone, Debug)]
pub struct Baseline {
    /// As the user named it.
    reference: String,
    commit: String,
    /// The top folder of the working tree.
    pub top: PathBuf,
}

async fn git(dir: &Path, words: &[&str]) -> Result<String, BuildError> {
    // A hook that runs on checkout is meant for the user's own folder.
    compile(command(
        [&["git", "-c", "core.hooksPath=/dev/null"], words].concat(),
        dir,
    ))
    .await
}

impl Baseline {
    /// The merge base of `reference` and HEAD, in the repository that holds `root`.
    pub async fn find(reference: &str, root: &Path) -> Result<Self, String> {
        let top = repository(root).ok_or_else(|| {
            format!(
                "--base needs a Git repository, and {} is in none",
                root.display()
            )
        })?;
        match git(top, &["merge-base", "--end-of-options", reference, "HEAD"]).await {
            Ok(commit) => Ok(Self {
                reference: reference.into(),
                commit: commit.trim().into(),
                top: top.into(),
            }),
            Err(error) => Err(why_unknown(reference, top, error).await),
        }
    }

    /// As in `main (1a2b3c4)`.
    pub fn name(&self) -> String {
        match self.commit.starts_with(&self.reference) {
            true => self.commit[..7].to_owned(),
            false => format!("{} ({})", self.reference, &self.commit[..7]),
        }
    }

    /// The names in the `Smoke-Accept` lines of the commits since. A squashed commit has them midway.
    pub async fn accepted(&self) -> Vec<String> {
        let log = git(
            &self.top,
            &[
                "log",
                "--no-show-signature",
                "--format=%B",
                &format!("{}..HEAD", self.commit),
                "--",
            ],
        )
        .await;
        let log = log.unwrap_or_default();
        let lines = compiled!(r"(?im)^[ \t]*Smoke-Accept:(.*)$").captures_iter(&log);
        let names = lines
            .flat_map(|line| Vec::from_iter(line[1].split(',').map(|name| name.trim().to_owned())));
        names.filter(|name| !name.is_empty()).collect()
    }

    /// Its folder in the user's cache, which need not hold a checkout yet.
    pub async fn open(&self) -> Result<Checkout, BuildError> {
        let name = format!("{}-{}", &self.commit[..12], &digest(word(&self.top))[..8]);
        let kept = Kept::open(&BASES, &name, &self.top).await?;
        let home = dunce::canonicalize(&kept.home).map_err(BuildError::io(&kept.home))?;
        Ok(Checkout {
            baseline: self.clone(),
            // A server may show the name of its folder.
            top: home.join("tree").join(file_name(&self.top)),
            kept,
        })
    }
}

async fn why_unknown(reference: &str, top: &Path, error: BuildError) -> String {
    let Ok(shallow) = git(top, &["rev-parse", "--is-shallow-repository"]).await else {
        return format!("--base could not read the repository: {error}");
    };
    let exists = async |name: &str| {
        git(
            top,
            &[
                "rev-parse",
                "--verify",
                "--end-of-options",
                &format!("{name}^{{commit}}"),
            ],
        )
        .await
        .is_ok()
    };
    let branch = reference.strip_prefix("origin/").unwrap_or(reference);
    let (is_shallow, remote) = (shallow.trim() == "true", format!("origin/{branch}"));
    let deepen = "git fetch --unshallow\nIn a workflow, give actions/checkout `fetch-depth: 0`.";
    if !exists("HEAD").await {
        "--base needs a commit to compare with, and the repository has none yet".into()
    } else if exists(reference).await || reference.contains(['~', '^']) && is_shallow {
        match is_shallow {
            true => format!(
                "this shallow clone lacks the commit where HEAD left `{reference}`. Run:\n  {deepen}"
            ),
            false => format!("`{reference}` and HEAD have no commit in common"),
        }
    } else if exists(&remote).await {
        format!(
            "there is no branch `{reference}` here; use `--base {}`",
            shell_line(&[remote])
        )
    } else {
        let source = format!("+refs/heads/{branch}:refs/remotes/{remote}");
        let words = ["git", "fetch"]
            .into_iter()
            .chain(is_shallow.then_some("--unshallow"))
            .chain(["origin", &source]);
        format!(
            "`{reference}` is no branch, tag or commit of this clone. If it is a branch of the remote, run:\n  {}\nand use `--base {}`.",
            shell_line(&Vec::from_iter(words)),
            shell_line(&[remote])
        )
    }
}

pub struct Checkout {
    baseline: Baseline,
    pub top: PathBuf,
    kept: Kept,
}

impl Checkout {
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
        let program = crate::lang::kit::tools::identity(std::env::current_exe().ok());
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
        if done.exists() {
            return Ok(());
        }
        let tree = self.kept.home.join("tree");
        blocking(move || {
            BASES.prune();
            let _ = std::fs::remove_dir_all(tree);
        })
        .await;
        clone(&self.baseline.top, &self.baseline.commit, &self.top).await?;
        state::write(&done, "")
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
        // An absolute path would start the working tree's code as the base. An environment that only
        // the working tree has stays where it is.
        let (theirs, ours) = (word(&self.baseline.top), word(&self.top));
        let inside = regex::Regex::new(&format!(
            r"{}((?:/[^\s:'\x22]*)?)($|[\s:'\x22])",
            regex::escape(&theirs)
        ))
        .ok()?;
        let words = copy
            .run
            .iter_mut()
            .chain(copy.build.iter_mut().flatten())
            .flatten();
        for text in words.chain(copy.env.values_mut().flatten()) {
            let replaced = inside.replace_all(text, |found: &regex::Captures| {
                let is_environment = compiled!(r"/\.?(?:venv|env|tox)/").is_match(&found[1]);
                format!(
                    "{}{}{}",
                    if is_environment { &theirs } else { &ours },
                    &found[1],
                    &found[2]
                )
            });
            *text = replaced.into_owned();
        }
        Some(copy)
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
                && std::fs::copy(&file, &copy).is_ok()
            {
                lent.extend(TempPath::try_from_path(copy));
            }
        }
        lent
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
pub fn versions_of(target: &Target) -> Vec<String> {
    let manifests = target.lang.iter().flat_map(|lang| lang.facts().manifests);
    let texts = manifests.map(|name| manifest::text(&target.dir.join(name)));
    let version = compiled!(r#"(?m)^\s*"?version"?\s*[:=]\s*["']([^"']+)"#);
    texts
        .filter_map(|text| Some(version.captures(&text)?[1].to_owned()))
        .collect()
}
