//! Waits for an edit to the inputs of some targets.
//!
//! Subjects write files too, and nothing tells who wrote one. So any change during a run causes
//! another, and only a file that changes in every run, and never between two, is taken for an echo.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::inputs::Look;
use crate::config::{Config, Target};
use crate::files;
use crate::lang::kit::sources::is_code;
use crate::lang::kit::{Source, extension, manifest, state, word};

/// Long enough for an editor to finish a save, and for a run's last output to reach its file.
const SETTLE: Duration = Duration::from_millis(150);
/// How often we look where the system cannot tell us of changes.
const POLL: Duration = Duration::from_secs(1);
/// Long enough for an editor that saves by itself to do so again.
const PAUSE: Duration = Duration::from_millis(1500);
/// How many runs in a row a file can cause by changing during the one before.
const RERUNS_FOR_USERS: usize = 8;
const RERUNS_FOR_NEW_DATA: usize = 2;

#[derive(Debug, Default)]
pub struct Changes {
    pub config_changed: bool,
    pub targets: BTreeSet<String>,
    /// Files that from now on cause a run only if they change between runs.
    pub echoes: BTreeSet<PathBuf>,
}

/// Make it before the first run, so that it sees an edit during that run too.
pub struct Watcher {
    /// With only the watched targets.
    config: Config,
    config_text: Option<Vec<u8>>,
    /// Files that we write ourselves.
    pub ours: Vec<PathBuf>,
    last: Look,
    /// Files that were there at the start, or were saved between runs.
    users: BTreeSet<PathBuf>,
    /// By [`Self::key`], the number of runs in a row during which a file changed.
    streaks: BTreeMap<PathBuf, usize>,
    /// By [`Self::key`], and kept from one watch to the next.
    echoes: BTreeSet<PathBuf>,
    events: Arc<Notify>,
    system: Option<RecommendedWatcher>,
}

impl Watcher {
    pub async fn new(config: &Config, targets: &[&Target]) -> Self {
        let mut config = config.clone();
        config.targets = targets.iter().copied().cloned().collect();
        let events = Arc::new(Notify::new());
        let waiting = events.clone();
        let system = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                waiting.notify_one();
            }
        });
        let last = Look::at(config.targets.clone(), config.root.clone()).await;
        let files = last.scans.values().flat_map(|scan| scan.files.values());
        Self {
            config_text: std::fs::read(&config.path).ok(),
            users: files.map(|file| file.path.clone()).collect(),
            streaks: BTreeMap::new(),
            echoes: serde_json::from_value(manifest::json(&echo_file(&config))).unwrap_or_default(),
            system: system.ok(),
            config,
            ours: Vec::new(),
            last,
            events,
        }
    }

    /// Call it once a run has ended and written its reports.
    pub async fn changed(&mut self) -> Changes {
        let mut changes = Changes::default();
        sleep(SETTLE).await;
        self.look(true, &mut changes).await;
        if self
            .streaks
            .values()
            .any(|&runs| runs > RERUNS_FOR_NEW_DATA)
        {
            sleep(PAUSE).await;
            self.look(false, &mut changes).await;
        }
        while !changes.config_changed && changes.targets.is_empty() && changes.echoes.is_empty() {
            let is_heard = self.listen();
            let listened = BTreeSet::from_iter(folders(&self.last).map(Path::to_owned));
            self.look(false, &mut changes).await;
            let is_quiet = !changes.config_changed && changes.targets.is_empty();
            if is_quiet && folders(&self.last).all(|folder| listened.contains(folder)) {
                let patience = if is_heard { Duration::MAX } else { POLL };
                let _ = tokio::time::timeout(patience, self.events.notified()).await;
                sleep(SETTLE).await;
            }
        }
        changes
    }

    /// Watches single folders, which leaves out node_modules and its like. Says whether it could.
    fn listen(&mut self) -> bool {
        let Some(system) = &mut self.system else {
            return false;
        };
        let mut folders = BTreeSet::from_iter(folders(&self.last));
        folders.insert(&self.config.root);
        let mut folders = folders.into_iter().filter(|folder| folder.is_dir());
        folders.all(|folder| system.watch(folder, RecursiveMode::NonRecursive).is_ok())
    }

    /// Data that first appeared during a run goes by its kind, since each run may name it anew.
    fn key(&self, file: &Path) -> (PathBuf, usize) {
        if self.users.contains(file) {
            return (file.to_owned(), RERUNS_FOR_USERS);
        }
        let limit = if is_code(file) {
            RERUNS_FOR_USERS
        } else {
            RERUNS_FOR_NEW_DATA
        };
        (kind(file), limit)
    }

    /// Adds what has changed since the last look.
    async fn look(&mut self, during_run: bool, changes: &mut Changes) {
        let now = Look::at(self.config.targets.clone(), self.config.root.clone()).await;
        let (known_echoes, mut streaks) = (self.echoes.clone(), BTreeMap::new());
        let mut edited = BTreeSet::<&Source>::new();
        for (source, file) in now.edits(&self.last) {
            let (path, name) = (&file.path, word(&file.path));
            let is_product = now.products.contains(&name) || self.last.products.contains(&name);
            if *path == self.config.path || self.ours.contains(path) {
                continue;
            } else if !during_run {
                self.streaks.clear();
                self.users.insert(path.clone());
                self.echoes
                    .retain(|echo| ![path, &kind(path)].contains(&echo));
                changes.echoes.remove(path);
            } else {
                let (key, limit) = self.key(path);
                if is_product
                    || file.is_log()
                    || known_echoes.contains(path)
                    || known_echoes.contains(&key)
                {
                    continue;
                }
                let runs = self.streaks.get(&key).map_or(1, |runs| runs + 1);
                if runs > limit {
                    self.echoes.extend([key, path.clone()]);
                    changes.echoes.insert(path.clone());
                    continue;
                }
                streaks.insert(key, runs);
            }
            edited.insert(source);
        }
        if during_run {
            self.streaks = streaks;
        }
        if self.echoes != known_echoes
            && state::create(&state::project_folder(&self.config.root)).is_ok()
        {
            let text = serde_json::to_vec(&self.echoes).unwrap_or_default();
            let _ = files::replace(&echo_file(&self.config), &text);
        }
        for (target, sources) in self.config.targets.iter().zip(&now.sources) {
            if sources.iter().any(|source| edited.contains(source)) {
                changes.targets.insert(target.name.clone());
            }
        }
        let config_text = std::fs::read(&self.config.path).ok();
        changes.config_changed |= config_text != self.config_text;
        (self.config_text, self.last) = (config_text, now);
    }
}

fn kind(file: &Path) -> PathBuf {
    file.with_file_name(format!("*.{}", extension(file)))
}

fn echo_file(config: &Config) -> PathBuf {
    state::project_folder(&config.root).join("written-by-runs.json")
}

/// The scanned folders, and those in which a source could appear or be replaced.
fn folders(look: &Look) -> impl Iterator<Item = &Path> {
    let scanned = look.scans.values().flat_map(|scan| &scan.folders);
    let above = look.scans.keys().map(|it| it.path().ancestors().skip(1));
    let holders = above.filter_map(|mut above| above.find(|dir| dir.is_dir()));
    scanned.map(PathBuf::as_path).chain(holders)
}
