//! Choosing targets by name and language.

use std::collections::HashSet;

use super::{Config, Lang, Role, Target};
use crate::text::did_you_mean;

#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error("no target is named `{name}`{advice}")]
    UnknownName { name: String, advice: String },
    #[error("no chosen server has a test named `{name}`{advice}")]
    UnknownTest { name: String, advice: String },
    #[error("no {}target is written in {langs}", if *.named { "named " } else { "" })]
    NothingMatched { named: bool, langs: String },
    #[error("{0}, and no target has it as its `lang`")]
    UnknownLang(String),
}

/// One spelling for all the names of a language, and for a label in any letter case.
pub fn label_of(name: &str) -> String {
    let known = name.parse::<Lang>().map(|lang| lang.as_str().to_owned());
    known.unwrap_or_else(|_| name.trim().to_lowercase())
}

impl Config {
    /// In the order of the file. An empty list leaves nothing out.
    pub fn select(&self, names: &[String], langs: &[String]) -> Result<Vec<&Target>, SelectError> {
        let langs = Vec::from_iter(langs.iter().map(|name| label_of(name)));
        let labels = || {
            self.targets
                .iter()
                .filter_map(|target| target.label.as_ref())
        };
        for name in langs
            .iter()
            .filter(|name| !labels().any(|label| label == *name))
        {
            name.parse::<Lang>().map_err(SelectError::UnknownLang)?;
        }
        let all_names = || self.targets.iter().map(|target| target.name.as_str());
        let known: HashSet<_> = all_names().collect();
        if let Some(name) = names.iter().find(|name| !known.contains(name.as_str())) {
            let advice = match name.parse::<Lang>() {
                Ok(lang) => format!("; did you mean `--lang {}`?", lang.as_str()),
                Err(_) => Some(did_you_mean(name, all_names()))
                    .filter(|suggestion| !suggestion.is_empty())
                    .unwrap_or_else(|| "; `mcp-smoke list` shows the names".into()),
            };
            let name = name.clone();
            return Err(SelectError::UnknownName { name, advice });
        }
        let wanted: HashSet<_> = names.iter().collect();
        let selected: Vec<_> = self
            .targets
            .iter()
            .filter(|target| wanted.is_empty() || wanted.contains(&target.name))
            .filter(|target| {
                langs.is_empty()
                    || target
                        .label
                        .as_ref()
                        .is_some_and(|label| langs.contains(label))
            })
            .collect();
        if selected.is_empty() {
            return Err(SelectError::NothingMatched {
                named: !names.is_empty(),
                langs: langs.join(" or "),
            });
        }
        Ok(selected)
    }
}

/// Of `targets`, those that have one of the `tests`; all where none is named.
pub fn with_tests<'a>(
    targets: &[&'a Target],
    tests: &[String],
) -> Result<Vec<&'a Target>, SelectError> {
    let names = |target: &'a Target| {
        match &target.role {
            Role::Server(server) => server.tests.as_slice(),
            Role::Client(_) => &[],
        }
        .iter()
        .map(|test| test.name.as_str())
    };
    let all = || targets.iter().flat_map(|target| names(target));
    if let Some(name) = tests.iter().find(|name| !all().any(|known| known == *name)) {
        return Err(SelectError::UnknownTest {
            name: name.clone(),
            advice: did_you_mean(name, all()),
        });
    }
    let has_one = |target: &&'a Target| {
        tests.is_empty() || names(target).any(|name| tests.iter().any(|it| it == name))
    };
    Ok(targets.iter().copied().filter(has_one).collect())
}
