//! `smoke.toml` into validated targets.

mod command;
mod error;
mod file;
mod layout;
mod model;
mod oauth;
mod roles;
mod select;
mod services;
mod steps;
mod target;
pub mod template;
#[cfg(test)]
mod tests;
mod values;
mod variables;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use command::{Quoting, SERVER_PLACEHOLDERS, TMP, scan as scan_quoting};
pub use error::ConfigError;
use error::{Lines, Problem};
pub use layout::json_schema;
pub use model::*;
pub use oauth::OAuth;
pub use select::{SelectError, label_of, with_tests};
pub use services::Service;
pub use steps::{Action, Allowance, Capture, Step, Test};
use target::Context;
pub use target::usable_name;
pub use values::{parse_timeout, toml_arguments, toml_key};
use variables::Environment;
pub use variables::parse_header;

pub const FILE_NAME: &str = "smoke.toml";

/// Reads `explicit`, or else the `smoke.toml` of the current folder or its nearest parent.
pub fn load(explicit: Option<&Path>) -> Result<Config, ConfigError> {
    let path = match explicit {
        Some(folder) if folder.is_dir() => folder.join(FILE_NAME),
        Some(file) => file.to_owned(),
        None => find()?,
    };
    let text = std::fs::read_to_string(&path).map_err(|cause| ConfigError::Unreadable {
        path: path.clone(),
        cause,
    })?;
    parse(&text, &path, &|name| std::env::var(name).ok())
}

fn find() -> Result<PathBuf, ConfigError> {
    let here = std::env::current_dir().map_err(|cause| ConfigError::Unreadable {
        path: ".".into(),
        cause,
    })?;
    if Path::new(FILE_NAME).is_file() {
        return Ok(FILE_NAME.into());
    }
    let mut candidates = here.ancestors().map(|folder| folder.join(FILE_NAME));
    let found = candidates.find(|path| path.is_file());
    found.ok_or(ConfigError::NotFound(here))
}

/// What `text` would mean if it were saved at `path`.
pub fn parse(text: &str, path: &Path, environment: Environment) -> Result<Config, ConfigError> {
    let unreadable = |cause| ConfigError::Unreadable {
        path: path.to_owned(),
        cause,
    };
    let absolute = std::path::absolute(path).map_err(unreadable)?;
    let root = dunce::canonicalize(absolute.parent().unwrap_or(&absolute)).map_err(unreadable)?;
    // Multi-line strings must not depend on the editor that saved them.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let whole = root.join(absolute.file_name().unwrap_or_default());
    let lines = Lines::of(&text);
    let (targets, exclude) = contents(&text, &lines, &whole, environment)
        .map_err(|problem| lines.locate(problem, path))?;
    Ok(Config {
        path: whole,
        root,
        targets,
        exclude,
    })
}

/// The targets, and `exclude`.
fn contents(
    text: &str,
    lines: &Lines,
    path: &Path,
    environment: Environment,
) -> Result<(Vec<Target>, Vec<String>), Problem> {
    let root = path.parent().unwrap_or(path);
    let file = layout::read(text)?;
    let upstreams = (file.upstream.iter())
        .map(|(name, table)| roles::upstream(name, table, root))
        .collect::<Result<_, _>>()?;
    let context = Context {
        path,
        root,
        lines,
        environment,
        defaults: &file.defaults,
        upstreams,
        services: &file.service,
    };

    let servers = file.server.iter().map(|entry| (entry, Kind::Server));
    let clients = file.client.iter().map(|entry| (entry, Kind::Client));
    let mut entries: Vec<_> = servers.chain(clients).collect();
    entries.sort_by_key(|(entry, _)| entry.span().start);
    if entries.is_empty() {
        let message = "there are no targets; add a [[server]] or a [[client]]";
        return Err(Problem::new(0..0, message));
    }

    let mut first_lines = HashMap::new();
    let mut snapshots = HashMap::new();
    let mut targets = Vec::new();
    for (entry, kind) in entries {
        let target = context.target(entry, kind)?;
        if let Some(first) = first_lines.insert(target.name.clone(), target.line)
            && let Some(name) = &entry.name
        {
            let message = format!("the target on line {first} is also named `{}`", target.name);
            return Err(name.problem(message));
        }
        if let Some(folder) = snapshot_folder(&target)
            && let Some(first) = snapshots.insert(folder, target.line)
        {
            let message = format!(
                "the server on line {first} has the same `snapshot` folder; give each its own"
            );
            return Err(entry.problem(message));
        }
        targets.push(target);
    }
    Ok((targets, file.exclude.clone()))
}

fn snapshot_folder(target: &Target) -> Option<PathBuf> {
    let Role::Server(server) = &target.role else {
        return None;
    };
    // It need not exist yet, and may be named through a link or `..`.
    Some(
        server
            .snapshot
            .as_ref()?
            .components()
            .fold(PathBuf::new(), |mut path, part| {
                match part {
                    std::path::Component::ParentDir => drop(path.pop()),
                    _ => path.push(part),
                }
                dunce::canonicalize(&path).unwrap_or(path)
            }),
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Server,
    Client,
}
