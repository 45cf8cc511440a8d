//! The programs that a build needs: whether they are there, new enough, and still the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::error::{BuildError, first_complaint};
use super::manifest::word;
use super::run::{OTHER_HINT, command, is_from_our_cargo};
use super::sources;
use crate::pattern::compiled;
use crate::process::{self, environment};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Need {
    pub program: String,
    pub minimum: Option<String>,
    pub hint: &'static str,
    /// What happens without it, if the build can go on.
    pub fallback: Option<&'static str>,
    /// A copy of our own, for when PATH has none.
    pub spare: Option<PathBuf>,
    /// The argument at which it prints its version, if we know of one.
    pub question: Option<&'static str>,
    /// Variables that are set to `false` so that asking changes nothing.
    pub switched_off: &'static [&'static str],
}

impl Need {
    pub fn new(program: &str, minimum: Option<&str>, hint: &'static str) -> Self {
        Self {
            program: program.to_owned(),
            minimum: minimum.map(str::to_owned),
            hint,
            fallback: None,
            spare: None,
            question: Some("--version"),
            switched_off: &[],
        }
    }

    /// What an unknown program does with `--version` is anyone's guess.
    pub fn unknown(program: &str) -> Self {
        Self {
            question: None,
            ..Self::new(program, None, OTHER_HINT)
        }
    }

    /// Whether the version that [`examine`] found will do. The error says why not.
    pub fn accepts(&self, version: &str) -> Result<(), String> {
        match &self.minimum {
            Some(minimum) if !version.is_empty() && numbers(version) < numbers(minimum) => {
                Err(format!(
                    "{} {version} is older than the {minimum} that is needed",
                    self.program
                ))
            }
            _ => Ok(()),
        }
    }

    pub fn unmet(&self, message: String) -> BuildError {
        BuildError::MissingToolchain {
            message,
            hint: self.hint.to_owned(),
        }
    }
}

/// The version that runs in `dir`, empty if it is unknown, or why the program cannot be used.
pub async fn examine(need: &Need, dir: &Path) -> Result<String, String> {
    let name = need.program.as_str();
    let program = locate(name, dir)
        .or_else(|| need.spare.clone())
        .ok_or_else(|| format!("`{name}` was not found"))?;
    let Some(question) = need.question else {
        return Ok(String::new());
    };
    let mut spec = command([&word(&program), question], dir);
    for name in need.switched_off {
        spec = spec.with_env(*name, "false");
    }
    let answer = process::output(&spec).await;
    let answer = answer.map_err(|error| error.to_string())?;
    let text = format!("{}\n{}", answer.stdout, answer.stderr);
    if !answer.succeeded() {
        let complaint = first_complaint(&text).unwrap_or("it printed nothing");
        return Err(format!("`{name}` does not work: {complaint}"));
    }
    let version = compiled!(r"[0-9]+(\.[0-9]+)+").find(&text);
    Ok(version.map_or("", |found| found.as_str()).to_owned())
}

fn numbers(version: &str) -> [u32; 3] {
    let mut parts = version.split('.').map(|part| {
        let digits = part.split(|c: char| !c.is_ascii_digit()).next();
        digits.and_then(|digits| digits.parse().ok())
    });
    [(); 3].map(|()| parts.next().flatten().unwrap_or(0))
}

pub fn locate(program: &str, dir: &Path) -> Option<PathBuf> {
    which::which_in(program, std::env::var_os("PATH"), dir).ok()
}

/// Changes when `program` comes to mean another file, or that file is replaced.
pub fn identity(program: Option<PathBuf>) -> String {
    let real = program.and_then(|path| dunce::canonicalize(path).ok());
    format!("{real:?} {:?}", real.as_deref().and_then(sources::stamp))
}

/// A shell sets these by itself.
const UNSTEADY: [&str; 4] = ["PWD", "OLDPWD", "SHLVL", "_"];

/// A digest of the variables with these names, in which a final `*` stands for any ending.
pub fn variables<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names = BTreeSet::from_iter(names);
    let prefixes = Vec::from_iter(names.iter().filter_map(|name| name.strip_suffix('*')));
    let is_wanted =
        |name: &str| names.contains(name) || prefixes.iter().any(|it| name.starts_with(it));
    let set: BTreeMap<_, _> = environment()
        .filter(|(name, _)| is_wanted(name) && !is_from_our_cargo(name))
        .filter(|(name, _)| !UNSTEADY.contains(&name.as_str()))
        .collect();
    sources::digest(format!("{set:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        let need = Need::new("python3", Some("3.10"), "");
        assert!(need.accepts("3.9.18").is_err());
        assert!(need.accepts("3.10").is_ok());
        assert!(Need::new("go", Some("1.25.0"), "").accepts("1.25").is_ok());
        assert!(
            Need::new("go", Some("1.26rc1"), "")
                .accepts("1.25.9")
                .is_err()
        );
    }
}
