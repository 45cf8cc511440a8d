//! Decides whether a target needs building, and builds it once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::sync::OnceCell;

use super::job::{Job, Made};
use super::manifest::word;
use super::plan::{Layout, Lookups, Recipe, started_files};
use super::record::{Observed, Record};
use super::scratch::Scratch;
use super::sources::{Scan, digest};
use super::state::{self, Memo};
use super::tools::{self, Need};
use super::{BuildError, Built, Deps, launch};
use crate::config::{Role, Target};
use crate::process::blocking;

/// File times come from a clock that lags by up to a scheduler tick.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// Serves one run: what it has looked up or built, it does not look at again.
pub struct Builder {
    state: PathBuf,
    use_cache: bool,
    lookups: Arc<Lookups>,
    builds: Mutex<BTreeMap<Recipe, Arc<Build>>>,
    done: Memo<String, ()>,
    versions: Memo<(Need, Vec<PathBuf>), Result<String, String>>,
}

/// One recipe's progress through this run.
struct Build {
    recipe: Recipe,
    folder: PathBuf,
    survey: OnceCell<Survey>,
    fetched: OnceCell<()>,
    outcome: OnceCell<Result<Arc<Ready>, BuildError>>,
}

struct Survey {
    layout: Arc<Layout>,
    toolchain: String,
    /// Present when there is no work to do.
    ready: Option<Arc<Ready>>,
}

struct Ready {
    made: Made,
    cached: Option<bool>,
    fingerprint: String,
}

impl Ready {
    fn of(record: Record, cached: bool) -> Arc<Self> {
        Arc::new(Self {
            fingerprint: format!("{:?}", record.finished),
            made: record.made,
            cached: Some(cached),
        })
    }
}

impl Build {
    fn new(recipe: Recipe, state: &Path) -> Self {
        Self {
            folder: recipe.folder(state),
            recipe,
            survey: OnceCell::new(),
            fetched: OnceCell::new(),
            outcome: OnceCell::new(),
        }
    }
}

impl Builder {
    pub fn new(root: &Path, use_cache: bool) -> Self {
        Self {
            state: state::project_folder(root),
            use_cache,
            lookups: Arc::default(),
            builds: Mutex::default(),
            done: Memo::default(),
            versions: Memo::default(),
        }
    }

    /// Downloads what a locked build of `target` will need. Errors are left for [`Self::build`].
    pub async fn fetch(&self, target: &Target) {
        let build = self.shared(target);
        if build.recipe.steps.is_some() || !build.recipe.builds() {
            return;
        }
        let fetch = async {
            let survey = self.survey(&build).await;
            if survey.ready.is_some() {
                return Ok(());
            }
            let _turns = self.prepare(&build, &survey.layout).await?;
            if build.outcome.initialized() {
                return Ok(());
            }
            let (sources, previous) = (Scan::default(), Record::read(&build.folder));
            let job = self.job(&build, survey, &Deps::Locked, &sources, &previous);
            build.recipe.language().fetch(&job).await
        };
        build
            .fetched
            .get_or_init(|| async { drop(fetch.await) })
            .await;
    }

    pub async fn build(&self, target: &Target, deps: &Deps) -> Result<Built, BuildError> {
        let is_remote = matches!(&target.role, Role::Server(server) if server.url.is_some());
        if is_remote && target.run.is_none() {
            return Ok(Built {
                command: None,
                cached: None,
                fingerprint: String::new(),
                sdk: None,
                _scratch: None,
            });
        }
        let build = self.shared(target);
        if let Deps::Sdk(version) = deps
            && (build.recipe.lang.is_none() || !build.recipe.builds())
        {
            let message = format!("SDK {version} cannot be installed, since no manifest is built");
            return Err(BuildError::failed(message));
        }
        if *deps == Deps::Locked || !build.recipe.builds() {
            return self.built(&build, target, &Deps::Locked).await;
        }
        let layout = self.survey(&build).await.layout.clone();
        let sources = Record::read(&build.folder).made.sources(&layout);
        let scratch = blocking(move || Scratch::copy(&layout, sources)).await?;
        let copy = scratch.relocated(target);
        let build = Build::new(Recipe::of(&copy), scratch.folder.path());
        let built = self.built(&build, &copy, deps).await;
        let built = built.map_err(|error| scratch.restored(error))?;
        Ok(Built {
            _scratch: Some(scratch.folder),
            ..built
        })
    }

    fn shared(&self, target: &Target) -> Arc<Build> {
        let mut builds = self.builds.lock().expect("no holder panics");
        let entry = builds.entry(Recipe::of(target));
        entry
            .or_insert_with_key(|recipe| Arc::new(Build::new(recipe.clone(), &self.state)))
            .clone()
    }

    async fn built(
        &self,
        build: &Build,
        target: &Target,
        deps: &Deps,
    ) -> Result<Built, BuildError> {
        let outcome = build.outcome.get_or_init(|| async {
            let survey = self.survey(build).await;
            match &survey.ready {
                Some(ready) => Ok(ready.clone()),
                None => self.make(build, survey, target, deps).await,
            }
        });
        let ready = outcome.await.clone()?;
        let made = &ready.made;
        let command = launch::command(&build.recipe, target, made).await?;
        let name = command.argv.first();
        let program =
            name.and_then(|name| which::which_in(name, command.var("PATH"), &target.dir).ok());
        let program = tools::identity(program);
        let parts = (
            &ready.fingerprint,
            &command.argv,
            &target.dir,
            &target.env,
            program,
        );
        Ok(Built {
            fingerprint: digest(format!("{parts:?}")),
            command: Some(command),
            cached: ready.cached,
            sdk: made
                .sdk
                .as_ref()
                .map(|(name, version)| format!("{name} {version}")),
            _scratch: None,
        })
    }

    async fn survey<'a>(&self, build: &'a Build) -> &'a Survey {
        let survey = || {
            let (recipe, folder) = (build.recipe.clone(), build.folder.clone());
            let (lookups, use_cache) = (self.lookups.clone(), self.use_cache);
            blocking(move || survey(&recipe, &folder, &lookups, use_cache))
        };
        build.survey.get_or_init(survey).await
    }

    /// Checks the toolchain, and waits for the folders that the build installs into.
    async fn prepare(
        &self,
        build: &Build,
        layout: &Layout,
    ) -> Result<Vec<std::fs::File>, BuildError> {
        let dir = &build.recipe.dir;
        if !dir.is_dir() {
            return Err(BuildError::failed(format!(
                "the folder {} does not exist",
                dir.display()
            )));
        }
        // An unknown program may be one that an earlier step installs.
        let required = |need: &&Need| need.fallback.is_none() && need.hint != tools::OTHER_HINT;
        for need in layout.needs.iter().filter(required) {
            let key = (need.clone(), layout.settings.clone());
            let found = match self.versions.known(&key) {
                Some(found) => found,
                None => tools::examine(need, dir).await,
            };
            let found = self.versions.get(key, || found);
            found
                .and_then(|version| need.accepts(&version))
                .map_err(|why| need.unmet(why))?;
        }
        state::create(&self.state)?;
        std::fs::create_dir_all(&build.folder).map_err(BuildError::io(&build.folder))?;
        let mut turns = Vec::new();
        for home in &layout.homes {
            let locks = build.folder.with_file_name("locks");
            turns.push(state::lock(&locks.join(digest(word(home)))).await?);
        }
        Ok(turns)
    }

    fn job<'a>(
        &'a self,
        build: &'a Build,
        survey: &'a Survey,
        deps: &'a Deps,
        sources: &'a Scan,
        previous: &'a Record,
    ) -> Job<'a> {
        Job {
            recipe: &build.recipe,
            layout: &survey.layout,
            deps,
            folder: &build.folder,
            state: &self.state,
            lookups: &self.lookups,
            done: &self.done,
            use_cache: self.use_cache,
            toolchain: &survey.toolchain,
            sources,
            previous,
            changed: None,
        }
    }

    async fn make(
        &self,
        build: &Build,
        survey: &Survey,
        target: &Target,
        deps: &Deps,
    ) -> Result<Arc<Ready>, BuildError> {
        let (recipe, layout) = (&build.recipe, &survey.layout);
        let _turns = self.prepare(build, layout).await?;
        let scan = |made: &Made| {
            let sources = made.sources(layout);
            blocking(move || Scan::of(&sources))
        };
        // Another run may have built it while we waited.
        let mut record = Record::read(&build.folder);
        let started = SystemTime::now() - CLOCK_LAG;
        let mut before = scan(&record.made).await;
        let changed = record.changed(&before);
        let is_intact = self.use_cache && record.is_intact(&survey.toolchain);
        if is_intact && changed.is_empty() {
            return Ok(Ready::of(record, true));
        }
        record.reusable = false;
        record.write(&build.folder)?;
        if recipe.steps.is_some() {
            record.correct_timestamps(&before);
            before = scan(&record.made).await;
        }
        before.drop_stale_bytecode();
        let job = Job {
            changed: is_intact.then_some(&changed),
            ..self.job(build, survey, deps, &before, &record)
        };
        let made = recipe.language().build(&job).await;
        let made = made.and_then(|made| confirm_sdk(made, deps));
        let after = scan(made.as_ref().unwrap_or(&record.made)).await;
        let run = target.run.as_deref().unwrap_or_default();
        let seen = Observed {
            before: &before,
            after: &after,
            started,
            scripted: recipe.steps.is_some() || recipe.language().writes_among_sources(),
            started_files: &started_files(run, &recipe.dir).collect::<Vec<_>>(),
        };
        record.update(layout, &seen, made.as_ref().ok().cloned());
        if made.is_ok() {
            record.toolchain.clone_from(&survey.toolchain);
        }
        record.write(&build.folder)?;
        made.map(|_| Ready::of(record, false))
    }
}

fn survey(recipe: &Recipe, folder: &Path, lookups: &Lookups, use_cache: bool) -> Survey {
    let layout = recipe.layout(lookups);
    let toolchain = layout.toolchain(recipe);
    let ready = if recipe.builds() {
        let record = Record::read(folder);
        let is_unchanged = use_cache && record.is_intact(&toolchain) && {
            let now = Scan::of(&record.made.sources(&layout));
            now.drop_stale_bytecode();
            record.changed(&now).is_empty()
        };
        is_unchanged.then(|| Ready::of(record, true))
    } else {
        let contents = layout.sources.iter().map(|source| lookups.content(source));
        Some(Arc::new(Ready {
            made: Made::default(),
            cached: None,
            fingerprint: contents.chain([toolchain.clone()]).collect(),
        }))
    };
    Survey {
        layout: Arc::new(layout),
        toolchain,
        ready,
    }
}

/// A run that is named for an SDK version must not pass on another.
fn confirm_sdk(made: Made, deps: &Deps) -> Result<Made, BuildError> {
    let Deps::Sdk(wanted) = deps else {
        return Ok(made);
    };
    let wanted = wanted.trim_start_matches('v');
    let plain = |version: &str| format!("{}.", version.replace('-', ""));
    match &made.sdk {
        Some((_, version)) if plain(version).starts_with(&plain(wanted)) => Ok(made),
        Some((name, version)) => Err(BuildError::failed(format!(
            "{name} {wanted} was asked for, but the build installed {version}"
        ))),
        None => Err(BuildError::failed(format!(
            "SDK {wanted} was asked for, but the target does not depend on the official SDK"
        ))),
    }
}
