//! Reading the user's commands, and running a language's tools.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::error::BuildError;
use super::manifest::file_name;
use super::sources::is_script;
use crate::process::{self, CommandSpec, Finished, SpawnError, environment};
use crate::text::shell_line;

pub const OTHER_HINT: &str = "install it, or put its folder on PATH";

const BROKEN_HINT: &str = "repair it, or install the version that this folder asks for";

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}

/// Splits leading flags from the rest, given the flags whose value is the next word.
pub fn split_flags<'a>(words: &'a [String], valued: &str) -> (&'a [String], &'a [String]) {
    let mut end = 0;
    let is_flag = |word: &&String| word.starts_with('-') && *word != "--";
    while let Some(flag) = words.get(end).filter(is_flag) {
        end += 1 + usize::from(valued.split(' ').any(|valued| valued == flag));
    }
    words.split_at(end.min(words.len()))
}

/// The words after `program verb`, if the command starts so.
pub fn after<'a>(command: &'a [String], program: &str, verb: &str) -> Option<&'a [String]> {
    match command {
        [first, second, rest @ ..] if first == program && second == verb => Some(rest),
        _ => None,
    }
}

/// The program that `command` starts or, for a shell's script, every word that could be one.
pub fn programs(command: &[String]) -> Vec<&str> {
    match command {
        [shell, flag, script, ..] if shell.ends_with("sh") && flag == "-c" => script
            .split(|c: char| c.is_whitespace() || ";&|(".contains(c))
            .collect(),
        _ => command.iter().take(1).map(String::as_str).collect(),
    }
}

/// `cargo run` describes our own package to us. Passed on, that would choose the subject's
/// toolchain and make its build scripts run again.
pub fn is_from_our_cargo(name: &str) -> bool {
    let chosen_by_user = || std::env::var("RUSTUP_TOOLCHAIN_SOURCE").is_ok_and(|by| by == "env");
    let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_"];
    let names = ["CARGO", "OUT_DIR", "RUST_RECURSION_COUNT"];
    let is_cargo_s = prefixes.iter().any(|prefix| name.starts_with(prefix))
        || names.contains(&name)
        || (name.starts_with("RUSTUP_TOOLCHAIN") && !chosen_by_user());
    is_cargo_s && std::env::var_os("CARGO_MANIFEST_DIR").is_some()
}

/// A command in the environment that the user's shell would give it.
pub fn command<S: Into<String>>(argv: impl IntoIterator<Item = S>, dir: &Path) -> CommandSpec {
    let mut spec = CommandSpec::new(argv, dir);
    let ours = environment().filter(|(name, _)| is_from_our_cargo(name));
    spec.env.extend(ours.map(|(name, _)| (name, None)));
    spec
}

pub fn first_on_path(spec: CommandSpec, folders: &[PathBuf]) -> CommandSpec {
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

/// Runs a tool, whether or not it succeeds.
pub async fn attempt(spec: &CommandSpec) -> Result<Finished, BuildError> {
    let plain = spec.clone().with_env("NO_COLOR", "1");
    process::output(&plain).await.map_err(|error| match &error {
        SpawnError::Refused(name, _) if !name.contains('/') => BuildError::MissingToolchain {
            message: error.to_string(),
            hint: BROKEN_HINT.to_owned(),
        },
        SpawnError::NotFound(name) if !name.contains('/') => BuildError::MissingToolchain {
            message: format!("`{name}` was not found"),
            hint: OTHER_HINT.to_owned(),
        },
        _ => BuildError::failed(error.to_string()),
    })
}

/// The failure of a tool that printed `diagnostics` besides its stderr.
pub fn failure(spec: &CommandSpec, finished: &Finished, diagnostics: &str) -> BuildError {
    const OUTPUT_LIMIT: usize = 32 << 10;
    let mut words = spec.argv.clone();
    words[0] = file_name(Path::new(&words[0])).to_owned();
    let ending = process::describe_exit(finished.status);
    let summary = format!("`{}` {ending}", shell_line(&words[..words.len().min(2)]));
    let diagnostics = crate::text::excerpt(diagnostics.trim(), OUTPUT_LIMIT);
    let output = format!("{diagnostics}\n{}", finished.stderr.trim());
    let output = console::strip_ansi_codes(output.trim()).into_owned();
    let mut error = BuildError::from_output(&summary, output, &spec.dir);
    if let BuildError::Failed { output, .. } = &mut error {
        output.insert_str(0, &format!("$ {}\n", shell_line(&words)));
    }
    error
}

/// Runs a step that needs no network, and returns its stdout.
pub async fn compile(spec: CommandSpec) -> Result<String, BuildError> {
    let finished = attempt(&spec).await?;
    if finished.succeeded() {
        Ok(finished.stdout)
    } else {
        let broken = broken_tool(&spec, &finished).await;
        Err(broken.unwrap_or_else(|| failure(&spec, &finished, &finished.stdout)))
    }
}

/// A version manager's shim is on PATH even where the tool behind it is not installed.
async fn broken_tool(spec: &CommandSpec, finished: &Finished) -> Option<BuildError> {
    let cannot_run = |finished: &Finished| matches!(finished.status.code(), Some(126 | 127));
    if !cannot_run(finished) {
        return None;
    }
    let named = finished
        .stderr
        .split(|c: char| c.is_whitespace() || ":`'\"".contains(c));
    let called = programs(&spec.argv);
    let suspects = named
        .filter(|name| called.contains(name))
        .chain([&*spec.argv[0]]);
    for name in suspects.filter(|name| !name.contains('/')) {
        if !which::which_in(name, spec.var("PATH"), &spec.dir).is_ok_and(|it| is_script(&it)) {
            continue;
        }
        let question = CommandSpec {
            argv: words([name, "--version"]),
            ..spec.clone()
        };
        let answer = attempt(&question).await.ok()?;
        if cannot_run(&answer) {
            let complaint = answer.stderr.lines().next().unwrap_or("it printed nothing");
            return Some(BuildError::MissingToolchain {
                message: format!("`{name}` does not work: {complaint}"),
                hint: BROKEN_HINT.to_owned(),
            });
        }
    }
    None
}

/// The files below `dir` that git has, by their paths from there.
pub async fn tracked_files(dir: &Path) -> BTreeSet<String> {
    let listing = compile(command(["git", "ls-files", "-z"], dir)).await;
    let listing = listing.unwrap_or_default();
    listing.split_terminator('\0').map(str::to_owned).collect()
}

/// Runs a step that may use a registry, and returns its stdout.
pub async fn download(spec: CommandSpec) -> Result<String, BuildError> {
    compile(spec).await.map_err(BuildError::or_outage)
}
