//! The programs that a build needs: whether they are there, new enough, and still the same.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::error::first_complaint;
use super::manifest::word;
use super::{BuildError, sources};
use crate::pattern::compiled;
use crate::process::{self, CommandSpec, environment};

pub const OTHER_HINT: &str = "install it, or put its folder on PATH";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Need {
    pub program: String,
    pub minimum: Option<String>,
    pub hint: &'static str,
    /// What happens without it, if the build can go on.
    pub fallback: Option<&'static str>,
}

impl Need {
    pub(super) fn new(program: &str, minimum: Option<&str>, hint: &'static str) -> Self {
        Self {
            program: program.to_owned(),
            minimum: minimum.map(str::to_owned),
            hint,
            fallback: None,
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

    pub(super) fn unmet(&self, message: String) -> BuildError {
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
        .or_else(|| (name == "uv").then(super::uv::installed).flatten())
        .ok_or_else(|| format!("`{name}` was not found"))?;
    // What an unknown program does with `--version` is anyone's guess.
    if need.hint == OTHER_HINT {
        return Ok(String::new());
    }
    let question = if name == "go" { "version" } else { "--version" };
    let answer = process::output(&command([&word(&program), question], dir)).await;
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

/// What a command of the user's needs, given what its language usually does.
pub(super) fn needs_of(command: &[String], usual: &[Need]) -> Vec<Need> {
    let programs = programs(command);
    let mut needs = usual.to_vec();
    needs.retain(|need| programs.contains(&need.program.as_str()) && need.fallback.is_none());
    if super::uv::is_called_by(command) {
        needs.push(super::uv::need());
    }
    // A program given by path may be one that the build makes.
    if let Some(program) = command
        .first()
        .filter(|name| needs.is_empty() && !name.contains('/'))
    {
        needs.push(Need::new(program, None, OTHER_HINT));
    }
    needs
}

/// The program that `command` starts or, for a shell's script, every word that could be one.
pub(super) fn programs(command: &[String]) -> Vec<&str> {
    match command {
        [shell, flag, script, ..] if shell.ends_with("sh") && flag == "-c" => script
            .split(|c: char| c.is_whitespace() || ";&|(".contains(c))
            .collect(),
        _ => command.iter().take(1).map(String::as_str).collect(),
    }
}

pub(super) fn locate(program: &str, dir: &Path) -> Option<PathBuf> {
    which::which_in(program, std::env::var_os("PATH"), dir).ok()
}

/// Changes when `program` comes to mean another file, or that file is replaced.
pub(super) fn identity(program: Option<PathBuf>) -> String {
    let real = program.and_then(|path| dunce::canonicalize(path).ok());
    format!("{real:?} {:?}", real.as_deref().and_then(sources::stamp))
}

/// `cargo run` describes our own package to us. Passed on, that would choose the subject's
/// toolchain and make its build scripts run again.
fn is_from_our_cargo(name: &str) -> bool {
    let chosen_by_user = || std::env::var("RUSTUP_TOOLCHAIN_SOURCE").is_ok_and(|by| by == "env");
    let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_"];
    let names = ["CARGO", "OUT_DIR", "RUST_RECURSION_COUNT"];
    let is_cargo_s = prefixes.iter().any(|prefix| name.starts_with(prefix))
        || names.contains(&name)
        || (name.starts_with("RUSTUP_TOOLCHAIN") && !chosen_by_user());
    is_cargo_s && std::env::var_os("CARGO_MANIFEST_DIR").is_some()
}

/// A digest of the variables with these names, in which a final `*` stands for any ending.
pub(super) fn variables(names: &[impl AsRef<str>]) -> String {
    let is_wanted = |name: &str| {
        let mut wanted = names.iter().map(AsRef::as_ref);
        wanted.any(|wanted| match wanted.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == wanted,
        })
    };
    let set: BTreeMap<_, _> = environment()
        .filter(|(name, _)| is_wanted(name) && !is_from_our_cargo(name))
        .collect();
    sources::digest(format!("{set:?}"))
}

/// A command in the environment that the user's shell would give it.
pub(super) fn command<S: Into<String>>(
    argv: impl IntoIterator<Item = S>,
    dir: &Path,
) -> CommandSpec {
    let mut spec = CommandSpec::new(argv, dir);
    let ours = environment().filter(|(name, _)| is_from_our_cargo(name));
    spec.env.extend(ours.map(|(name, _)| (name, None)));
    spec
}

pub(super) fn first_on_path(spec: CommandSpec, folders: &[PathBuf]) -> CommandSpec {
    if folders.is_empty() {
        return spec;
    }
    let rest = spec.var("PATH").unwrap_or_default();
    let all = folders.iter().cloned().chain(std::env::split_paths(&rest));
    match std::env::join_paths(all) {
        Ok(path) => spec.with_env("PATH", path.to_string_lossy()),
        Err(_) => spec,
    }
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
