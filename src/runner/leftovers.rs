//! Files that a server created in its project while it ran unconfined.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Runner;
use crate::config::{Role, Server, Target};
use crate::outcome::Finding;
use crate::outcome::catalogue::build::LEFTOVERS;
use crate::process::{CommandSpec, blocking};
use crate::text::count;

/// Beyond this many entries the folder is hardly a project, and is not searched further.
const MOST_ENTRIES: usize = 5000;
const FILES_NAMED: usize = 5;
/// Toolchains and runtimes keep their own files here, and in hidden folders.
const CACHES: [&str; 4] = ["node_modules", "__pycache__", "target", "venv"];

impl Runner<'_> {
    pub(super) async fn leftovers(
        &self,
        target: &Target,
        server: &Server,
        since: SystemTime,
    ) -> Option<Finding> {
        let mut expected = server.writable.clone();
        for other in &self.config.targets {
            if let Role::Server(server) = &other.role {
                expected.extend(stores_of(server));
            }
        }
        // Nothing tells which target wrote a file, so the folders of the others are left out.
        let tested = self.tested.borrow().clone();
        let others = tested.iter().filter(|other| other.name != target.name);
        expected.extend(others.map(|other| other.dir.clone()));
        if expected.contains(&target.dir) {
            return None;
        }
        judge(
            &target.dir,
            &created(target.dir.clone(), expected, since).await,
        )
    }
}

/// With no config, the project is the current folder, unless the command names a file elsewhere.
pub async fn of_command(
    command: &CommandSpec,
    server: &Server,
    since: SystemTime,
) -> Option<Finding> {
    let here = dunce::canonicalize(".").ok()?;
    let is_shared = here.parent().is_none()
        || [std::env::home_dir(), Some(std::env::temp_dir())].contains(&Some(here.clone()));
    let is_elsewhere =
        |word: &String| Path::new(word).is_file() && !here.join(word).starts_with(&here);
    let is_here = |word: &String| here.join(word).exists() && here.join(word).starts_with(&here);
    if is_shared
        || command.argv.iter().any(is_elsewhere)
            && !command.argv.iter().any(is_here)
            && !is_bare(&here)
    {
        return None;
    }
    let expected = server
        .writable
        .iter()
        .cloned()
        .chain(stores_of(server))
        .map(|it| here.join(it));
    judge(
        &here,
        &created(here.clone(), expected.collect(), since).await,
    )
}

/// Whether nobody else is likely to be working in the folder.
fn is_bare(folder: &Path) -> bool {
    !folder.join(".git").exists()
}

/// The folders that we write to ourselves.
fn stores_of(server: &Server) -> impl Iterator<Item = PathBuf> {
    let fixtures = server.upstreams.iter().filter_map(|it| it.fixtures.clone());
    fixtures.chain(server.snapshot.clone())
}

async fn created(project: PathBuf, expected: Vec<PathBuf>, since: SystemTime) -> Vec<PathBuf> {
    let is_searched = move |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let is_cache = is_folder && (name.starts_with('.') || CACHES.contains(&&*name));
        let is_an_editors =
            name.ends_with('~') || name.ends_with(".swp") || name.starts_with(".tmp");
        !is_cache && !is_an_editors && !expected.iter().any(|path| entry.path() == path)
    };
    blocking(move || {
        let mut walk = ignore::WalkBuilder::new(project);
        let entries = walk
            .standard_filters(false)
            .filter_entry(is_searched)
            .build();
        let files = entries.take(MOST_ENTRIES).flatten().filter_map(|entry| {
            let time = entry
                .metadata()
                .ok()
                .filter(|it| it.is_file())?
                .created()
                .ok()?;
            (time >= since).then(|| entry.into_path())
        });
        let mut files = Vec::from_iter(files);
        files.sort();
        files
    })
    .await
}

fn judge(project: &Path, files: &[PathBuf]) -> Option<Finding> {
    let name = |path: &PathBuf| {
        path.strip_prefix(project)
            .unwrap_or(path)
            .display()
            .to_string()
    };
    let names = Vec::from_iter(files.iter().take(FILES_NAMED).map(name)).join(", ");
    (!files.is_empty()).then(|| {
        let files = count(files.len(), "file");
        LEFTOVERS.warn(format!(
            "the server left {files} in its project ({names}); point it at {{tmp}}, or list the path in `writable`"
        ))
    })
}
