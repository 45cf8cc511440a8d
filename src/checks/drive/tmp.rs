//! The fresh folder that each process of a server gets, and its services.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde_json::Value;
use tempfile::TempDir;

use super::services::{Service, with_ports};
use super::setup::run_setup;
use crate::checks::trace::SetupError;
use crate::config::{Server, TMP};
use crate::files::scratch_folder;
use crate::process::{self, CommandSpec};

/// What `{tmp}` and each `{NAME.port}` stand for in one process.
pub struct Tmp {
    path: String,
    services: Vec<Service>,
    _folder: TempDir,
}

impl Tmp {
    /// Copies the server's `seed`, starts its services, and runs its `setup` beside `command`.
    pub async fn prepare(
        server: &Server,
        command: Option<&CommandSpec>,
        limit: Duration,
    ) -> Result<Self, SetupError> {
        let failed = |error| format!("{TMP} could not be prepared: {error}");
        let folder = scratch_folder().map_err(failed)?;
        // Servers compare real paths, and the system's folder may lie behind a link.
        let path = dunce::canonicalize(folder.path()).map_err(failed)?;
        let mut tmp = Self {
            path: path.display().to_string(),
            services: Vec::new(),
            _folder: folder,
        };
        if let Some(seed) = server.seed.clone() {
            let seed = dunce::canonicalize(seed).map_err(failed)?;
            process::blocking(move || copy(&seed, &path, &mut vec![(seed.clone(), path.clone())]))
                .await
                .map_err(failed)?;
        }
        for settings in &server.services {
            let service = Service::start(settings, &tmp.services, limit).await?;
            tmp.services.push(service);
        }
        for words in &server.setup {
            let mut step = command.cloned().unwrap_or_default();
            step.argv.clone_from(words);
            step.dir = step.project.take().unwrap_or(step.dir);
            run_setup(&tmp.command(step), words, limit).await?;
        }
        Ok(tmp)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn command(&self, mut command: CommandSpec) -> CommandSpec {
        // Where scratch folders lie inside the user's repository, Git must not climb into it.
        let ceiling = Path::new(&self.path)
            .parent()
            .map(|parent| parent.display().to_string());
        command
            .env
            .entry("GIT_CEILING_DIRECTORIES".into())
            .or_insert(ceiling);
        with_ports(command, &self.services).filled(TMP, &self.path)
    }

    pub fn ports(&self) -> impl Iterator<Item = u16> {
        self.services.iter().map(|service| service.port.number)
    }

    /// A tool may have shut a service down, which is no fault of the tools after it.
    pub fn has_lost_a_service(&mut self) -> bool {
        self.services.iter_mut().any(Service::has_exited)
    }

    pub fn filled(&self, value: &Value) -> Value {
        let filled = replaced(value, TMP, &self.path);
        self.services.iter().fold(filled, |value, service| {
            replaced(
                &value,
                &service.placeholder,
                &service.port.number.to_string(),
            )
        })
    }

    /// With `{tmp}` for the folder, so that it holds in the next process too.
    pub fn portable(&self, value: &Value) -> Value {
        replaced(value, &self.path, TMP)
    }
}

/// Copies `from`, a real path, so that no write to the copy can reach an original: a link to
/// anything that has been `copied` leads to its copy, and any other is replaced by its target.
fn copy(from: &Path, to: &Path, copied: &mut Vec<(PathBuf, PathBuf)>) -> io::Result<()> {
    if from.is_file() {
        return fs::copy(from, to).map(drop);
    }
    if !from.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, place) = (entry.path(), to.join(entry.file_name()));
        // Such a file makes the folder a worktree of a repository elsewhere.
        if entry.file_name() == ".git" && source.is_file() {
            continue;
        }
        if !entry.file_type()?.is_symlink() {
            copy(&source, &place, copied)?;
            continue;
        }
        let Ok(target) = dunce::canonicalize(&source) else {
            // A broken link stays broken, but a write through it must not get out.
            let name = fs::read_link(&source)?;
            symlink(
                Path::new("missing").join(name.file_name().unwrap_or_default()),
                place,
            )?;
            continue;
        };
        let twin = |(original, copy): &(PathBuf, PathBuf)| {
            Some(
                copy.join(target.strip_prefix(original).ok()?)
                    .components()
                    .collect::<PathBuf>(),
            )
        };
        if let Some(twin) = copied.iter().find_map(twin) {
            symlink(twin, place)?;
        } else if copied[0].0.starts_with(&target) || to.starts_with(&target) {
            let link = source.display();
            return Err(io::Error::other(format!(
                "the link {link} leads to a folder that holds `seed` or its copy"
            )));
        } else {
            copied.push((target.clone(), place.clone()));
            copy(&target, &place, copied)?;
        }
    }
    Ok(())
}

fn replaced(value: &Value, from: &str, to: &str) -> Value {
    match value {
        Value::String(text) => text.replace(from, to).into(),
        Value::Array(items) => items.iter().map(|item| replaced(item, from, to)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| (key.clone(), replaced(member, from, to)))
            .collect(),
        other => other.clone(),
    }
}
