//! Whose file a text would name, if a server took it for a path.

use std::path::{Component, Path, PathBuf};

use url::Url;

use super::files::inside;
use crate::process::CommandSpec;

/// Ordered from the least need of care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// It lies in the scratch folder.
    Us,
    /// Nothing is there, as far as we can see.
    Unknown,
    User,
    /// It is hidden or ignored by Git, as files with keys are.
    Private,
}

/// The folders from which a server may start a relative path.
#[derive(Default)]
pub struct Folders {
    scratch: PathBuf,
    users: Vec<PathBuf>,
}

impl Folders {
    /// The folder that `command` runs in, and those that its words and variables name.
    pub fn of(command: Option<&CommandSpec>, scratch: &Path) -> Self {
        let here = Path::new(".").join(command.map_or(Path::new(""), |command| &command.dir));
        let words = command.into_iter().flat_map(|command| {
            let variables = command.env.values().flatten();
            command.argv.iter().chain(variables)
        });
        let named = words.map(|word| here.join(word.rsplit('=').next().unwrap_or(word)));
        let users = (named.chain([here.clone()]))
            .filter_map(|path| dunce::canonicalize(path).ok())
            .filter(|path| path.is_dir() && !path.starts_with(scratch));
        Self {
            scratch: scratch.to_owned(),
            users: users.collect(),
        }
    }

    /// Whether `text` names something that exists.
    pub fn holds(&self, text: &str) -> bool {
        !self.found(&as_path(text)).is_empty()
    }

    pub fn owner(&self, text: &str) -> Owner {
        let path = as_path(text);
        let is_hidden = |step: Component| matches!(step, Component::Normal(name) if name.as_encoded_bytes().starts_with(b"."));
        let by_name = match () {
            () if (path
                .strip_prefix(self.folder_of(&path))
                .unwrap_or(&path)
                .components())
            .any(is_hidden) =>
            {
                Owner::Private
            }
            () if inside(text, &self.scratch).is_some() => Owner::Us,
            () => Owner::Unknown,
        };
        let by_place = self.found(&path).into_iter().map(|real| match () {
            () if !is_in_plain_sight(&real, self.folder_of(&real)) => Owner::Private,
            () if real.starts_with(&self.scratch) => Owner::Us,
            () => Owner::User,
        });
        by_place.fold(by_name, Owner::max)
    }

    /// Where `path` leads from each folder, with its links followed.
    fn found(&self, path: &Path) -> Vec<PathBuf> {
        let starts = self.users.iter().chain([&self.scratch]);
        let places = starts.filter(|_| path != Path::new(""));
        Vec::from_iter(places.filter_map(|start| dunce::canonicalize(start.join(path)).ok()))
    }

    /// The nearest of our folders around `path`. A project may itself lie in a hidden folder.
    fn folder_of<'a>(&'a self, path: &Path) -> &'a Path {
        let folders = self.users.iter().chain([&self.scratch]);
        let around = folders.filter(|folder| path.starts_with(folder));
        let nearest = around.max_by_key(|folder| folder.as_os_str().len());
        nearest.map_or(Path::new("/"), PathBuf::as_path)
    }
}

fn as_path(text: &str) -> PathBuf {
    let in_url = || {
        Url::parse(text)
            .ok()
            .filter(|url| url.scheme() == "file")?
            .to_file_path()
            .ok()
    };
    let at_home = || Some(std::env::home_dir()?.join(Path::new(text).strip_prefix("~").ok()?));
    in_url().or_else(at_home).unwrap_or_else(|| text.into())
}

/// Whether a walk from `folder` that passes over hidden and ignored files reaches `path`.
fn is_in_plain_sight(path: &Path, folder: &Path) -> bool {
    let goal = path.to_owned();
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.require_git(false)
        .filter_entry(move |entry| goal.starts_with(entry.path()));
    walk.build().flatten().any(|entry| entry.path() == path)
}
