//! The state of every toolchain that some targets need.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::OnceCell;

use super::plan::{Recipe, needs_of};
use crate::config::Target;
use crate::lang::Lang;
use crate::lang::kit::{Layout, Lookups, Memo, Need, tools::examine};

pub struct Checkup {
    pub need: Need,
    /// Present if the program runs, and empty if it has no version that we know how to ask for.
    pub version: Option<String>,
    /// Why it will not do.
    pub problem: Option<String>,
    pub needed_by: Vec<String>,
}

/// Asks each program once for each set of files that could choose its version.
#[derive(Default)]
pub struct Versions(Memo<(Need, Vec<PathBuf>), Arc<OnceCell<Version>>>);

type Version = Result<String, String>;

impl Versions {
    pub async fn of(&self, need: &Need, layout: &Layout, dir: &Path) -> Version {
        let question = (need.clone(), layout.settings.clone());
        let answer = self.0.get(question, Arc::default);
        answer.get_or_init(|| examine(need, dir)).await.clone()
    }
}

pub async fn check_targets(targets: &[&Target]) -> Vec<Checkup> {
    let lookups = Lookups::default();
    let askers = targets.iter().map(|target| {
        let recipe = Recipe::of(target);
        let mut layout = recipe.layout(&lookups);
        if let Some(run) = target.run.as_ref().filter(|_| !recipe.builds()) {
            layout.needs = needs_of(run, &[]);
        }
        (target.name.as_str(), target.dir.as_path(), layout)
    });
    check(askers).await
}

/// What a project in `dir` would need in each of these languages.
pub async fn check_languages(langs: &[Lang], dir: &Path) -> Vec<Checkup> {
    let asker = |lang: &Lang| (lang.as_str(), dir, lang.survey(dir, &Lookups::default()));
    check(langs.iter().map(asker)).await
}

async fn check(askers: impl Iterator<Item = (&str, &Path, Layout)>) -> Vec<Checkup> {
    let (askers, versions) = (Vec::from_iter(askers), &Versions::default());
    let answers = askers.iter().flat_map(|(name, dir, layout)| {
        let ask = move |need| async move { (need, versions.of(need, layout, dir).await, *name) };
        layout.needs.iter().map(ask)
    });
    let mut merged = BTreeMap::<_, Vec<_>>::new();
    for (need, found, name) in join_all(answers).await {
        merged.entry((need, found)).or_default().push(name.into());
    }
    let checkups = merged.into_iter().map(|((need, found), mut needed_by)| {
        needed_by.dedup();
        Checkup {
            version: found.clone().ok(),
            problem: found.and_then(|version| need.accepts(&version)).err(),
            need: need.clone(),
            needed_by,
        }
    });
    checkups.collect()
}
