//! The state of every toolchain that some targets need.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;

use super::languages;
use super::plan::{Lookups, Recipe};
use super::tools::{self, Need};
use crate::config::{Lang, Target};

pub struct Checkup {
    pub need: Need,
    /// Present if the program runs, and empty if it has no version that we know how to ask for.
    pub version: Option<String>,
    /// Why it will not do.
    pub problem: Option<String>,
    pub needed_by: Vec<String>,
}

/// For each need and the files that choose its version: a folder to ask in, and who needs it.
type Questions = BTreeMap<(Need, Vec<PathBuf>), (PathBuf, Vec<String>)>;

pub async fn check_targets(targets: &[&Target]) -> Vec<Checkup> {
    let lookups = Lookups::default();
    let mut questions = Questions::new();
    for target in targets {
        let recipe = Recipe::of(target);
        let mut layout = recipe.layout(&lookups);
        if let Some(run) = target.run.as_ref().filter(|_| !recipe.builds()) {
            layout.needs = tools::needs_of(run, &[]);
        }
        for need in layout.needs {
            let question = questions.entry((need, layout.settings.clone()));
            let (_, names) = question.or_insert_with(|| (recipe.dir.clone(), Vec::new()));
            names.push(target.name.clone());
        }
    }
    answer(questions).await
}

/// What a project in `dir` would need in each of these languages.
pub async fn check_languages(langs: &[Lang], dir: &Path) -> Vec<Checkup> {
    let mut questions = Questions::new();
    for lang in langs {
        for need in languages::of(Some(*lang))
            .survey(dir, &Lookups::default())
            .needs
        {
            let asker = (dir.to_path_buf(), vec![lang.as_str().to_owned()]);
            questions.insert((need, Vec::new()), asker);
        }
    }
    answer(questions).await
}

async fn answer(questions: Questions) -> Vec<Checkup> {
    let answers = questions
        .into_iter()
        .map(|((need, _), (dir, names))| async move {
            let found = tools::examine(&need, &dir).await;
            ((need, found), names)
        });
    let mut merged = BTreeMap::<_, Vec<_>>::new();
    for (answer, names) in join_all(answers).await {
        merged.entry(answer).or_default().extend(names);
    }
    let checkups = merged.into_iter().map(|((need, found), mut needed_by)| {
        needed_by.dedup();
        Checkup {
            version: found.clone().ok(),
            problem: found.and_then(|version| need.accepts(&version)).err(),
            need,
            needed_by,
        }
    });
    checkups.collect()
}
