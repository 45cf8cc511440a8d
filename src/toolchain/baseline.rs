//! The commit that a change is compared with. The user's repository is only read.

use std::path::{Path, PathBuf};

use super::scratch::repository;
use crate::lang::kit::{BuildError, command, compile};
use crate::pattern::compiled;
use crate::text::{did_you_mean, shell_line};

#[derive(Clone, Debug)]
pub struct Baseline {
    /// As the user named it.
    reference: String,
    pub(super) commit: String,
    /// The top folder of the working tree.
    pub top: PathBuf,
}

pub(super) async fn git(dir: &Path, words: &[&str]) -> Result<String, BuildError> {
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

    /// Whether the working tree is this very commit, but for files that Git does not track.
    pub async fn is_working_tree(&self) -> bool {
        // Without that option, Git would refresh the user's index.
        let status = git(
            &self.top,
            &[
                "--no-optional-locks",
                "status",
                "--porcelain=v2",
                "--branch",
                "--no-ahead-behind",
                "-uno",
            ],
        )
        .await;
        status.is_ok_and(|status| {
            status.contains(&self.commit) && status.lines().all(|line| line.starts_with('#'))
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
    } else if git(top, &["remote", "get-url", "origin"]).await.is_err() {
        let branches = git(top, &["branch", "--format=%(refname:short)"])
            .await
            .unwrap_or_default();
        let hint = did_you_mean(reference, branches.lines());
        format!(
            "`{reference}` is no branch, tag or commit of this repository{hint}\nFor its branches, run:\n  git branch --all"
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
