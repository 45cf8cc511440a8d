//! Waits for an edit to the inputs of some targets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;

use super::plan::Recipe;
use super::record::Record;
use crate::config::{Config, Role, Target};
use crate::lang::kit::sources::{changed_at, is_code};
use crate::lang::kit::{Lookups, Scan, Source, state, word};
use crate::process::blocking;

/// Long enough for an editor to finish a save, and for a run's last output to reach its file.
const SETTLE: Duration = Duration::from_millis(150);
/// How often we look where the system cannot tell us of changes.
const POLL: Duration = Duration::from_secs(1);
/// A file that changes during this many runs in a row is taken to be written by them.
const ECHO_LIMIT: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    pub config_changed: bool,
    /// In the order of the config.
    pub targets: Vec<String>,
}

/// Make it before the first run, so that it sees an edit during that run too.
pub struct Watcher {
    watched: Arc<Watched>,
    last: Look,
    /// For each file, the number of runs in a row during which it changed.
    echoes: BTreeMap<String, usize>,
    events: Arc<Notify>,
    system: Option<RecommendedWatcher>,
}

/// What lay between two looks.
#[derive(Clone, Copy, PartialEq)]
enum Period {
    Run,
    /// A log of the run may still be growing.
    JustAfter,
    Idle,
}

struct Watched {
    config: PathBuf,
    state: PathBuf,
    /// Each target's name, recipe and fixtures.
    targets: Vec<(String, Recipe, Vec<Source>)>,
}

/// The inputs at one moment.
struct Look {
    time: SystemTime,
    config: Option<Vec<u8>>,
    scans: BTreeMap<Source, Scan>,
    /// For each target.
    sources: Vec<Vec<Source>>,
    products: BTreeSet<String>,
}

impl Watched {
    fn look(&self) -> Look {
        let lookups = Lookups::default();
        let mut look = Look {
            time: SystemTime::now(),
            config: std::fs::read(&self.config).ok(),
            scans: BTreeMap::new(),
            sources: Vec::new(),
            products: BTreeSet::new(),
        };
        for (_, recipe, fixtures) in &self.targets {
            let (layout, record) = (
                recipe.layout(&lookups),
                Record::read(&recipe.folder(&self.state)),
            );
            let mut sources = record.made.sources(&layout);
            sources.extend(
                layout
                    .settings
                    .into_iter()
                    .map(Source::File)
                    .chain(fixtures.clone()),
            );
            for source in &sources {
                look.scans
                    .entry(source.clone())
                    .or_insert_with(|| Scan::of([source]));
            }
            look.sources.push(sources);
            look.products.extend(record.written);
        }
        look
    }
}

impl Look {
    /// The inputs within `source` that differ from an earlier look, and whether git ignores each.
    fn edits<'a>(&'a self, earlier: &'a Self, source: &Source) -> Vec<(&'a String, bool)> {
        let (now, before) = (&self.scans[source], earlier.scans.get(source));
        let edited = now.files.iter().filter(|(name, file)| match before {
            Some(before) => before
                .files
                .get(*name)
                .is_none_or(|old| old.digest != file.digest),
            // A build has told us of this source since.
            None => changed_at(&file.metadata) > earlier.time,
        });
        let before = before.into_iter().flat_map(|before| &before.files);
        let deleted = before.filter(|(name, _)| !now.files.contains_key(*name));
        let is_product =
            |name: &String| self.products.contains(name) || earlier.products.contains(name);
        edited
            .chain(deleted)
            .filter(|(name, file)| file.is_input() && !is_product(name))
            .map(|(name, file)| (name, file.ignored))
            .collect()
    }
}

impl Watcher {
    pub async fn new(config: &Config, targets: impl IntoIterator<Item = &Target>) -> Self {
        let targets = targets
            .into_iter()
            .map(|target| (target.name.clone(), Recipe::of(target), fixtures(target)));
        let watched = Arc::new(Watched {
            config: config.path.clone(),
            state: state::project_folder(&config.root),
            targets: targets.collect(),
        });
        let events = Arc::new(Notify::new());
        let waiting = events.clone();
        let system = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                waiting.notify_one();
            }
        });
        Self {
            last: look(&watched).await,
            watched,
            echoes: BTreeMap::new(),
            events,
            system: system.ok(),
        }
    }

    /// Call it once a run has ended and written its reports.
    pub async fn changed(&mut self) -> Changes {
        let mut period = Period::Run;
        loop {
            let is_heard = self.listen();
            let now = look(&self.watched).await;
            let changes = self.compare(&now, period);
            let has_new_folders = folders(&now) != folders(&self.last);
            self.last = now;
            if changes != Changes::default() {
                return changes;
            }
            period = if period == Period::Run {
                Period::JustAfter
            } else {
                Period::Idle
            };
            if period == Period::Idle && !has_new_folders {
                let patience = if is_heard { Duration::MAX } else { POLL };
                let _ = tokio::time::timeout(patience, self.events.notified()).await;
            }
            tokio::time::sleep(SETTLE).await;
        }
    }

    /// Watches single folders, which leaves out node_modules and its like. Says whether it could.
    fn listen(&mut self) -> bool {
        let Some(system) = &mut self.system else {
            return false;
        };
        let mut folders = folders(&self.last);
        folders.extend(self.watched.config.parent());
        let mut folders = folders.into_iter().filter(|folder| folder.is_dir());
        folders.all(|folder| system.watch(folder, RecursiveMode::NonRecursive).is_ok())
    }

    /// Builds, subjects and reports write files too, so during a run only code and `inputs` count.
    fn compare(&mut self, now: &Look, period: Period) -> Changes {
        let during_run = period == Period::Run;
        let config = word(&self.watched.config);
        let mut echoes = BTreeMap::new();
        let mut edited = BTreeSet::new();
        for source in now.scans.keys() {
            for (name, ignored) in now.edits(&self.last, source) {
                let is_users =
                    matches!(source, Source::Listed(_)) || (is_code(Path::new(name)) && !ignored);
                let runs = self.echoes.get(name).map_or(1, |runs| runs + 1);
                if during_run {
                    echoes.insert(name.clone(), runs);
                }
                let counts = match period {
                    Period::Run => is_users && runs < ECHO_LIMIT,
                    Period::JustAfter => is_users || runs == 1,
                    Period::Idle => true,
                };
                if counts && *name != config {
                    edited.insert(source);
                }
            }
        }
        if during_run {
            self.echoes = echoes;
        }
        let targets = self.watched.targets.iter().zip(&now.sources);
        Changes {
            config_changed: now.config != self.last.config,
            targets: targets
                .filter(|(_, sources)| sources.iter().any(|source| edited.contains(source)))
                .map(|((name, ..), _)| name.clone())
                .collect(),
        }
    }
}

async fn look(watched: &Arc<Watched>) -> Look {
    let watched = watched.clone();
    blocking(move || watched.look()).await
}

/// The scanned folders, and those in which a source could appear or be replaced.
fn folders(look: &Look) -> BTreeSet<&Path> {
    let scanned = look
        .scans
        .values()
        .flat_map(|scan| &scan.folders)
        .map(PathBuf::as_path);
    let holders = look
        .scans
        .keys()
        .filter_map(|source| source.path().ancestors().skip(1).find(|dir| dir.is_dir()));
    scanned.chain(holders).collect()
}

fn fixtures(target: &Target) -> Vec<Source> {
    let folders: Vec<_> = match &target.role {
        Role::Server(server) => {
            let upstreams = server.upstreams.iter().map(|upstream| &upstream.fixtures);
            upstreams.chain([&server.snapshot]).collect()
        }
        Role::Client(client) => client
            .chat
            .iter()
            .map(|chat| &chat.upstream.fixtures)
            .collect(),
    };
    folders
        .into_iter()
        .flatten()
        .cloned()
        .map(Source::Tree)
        .collect()
}
