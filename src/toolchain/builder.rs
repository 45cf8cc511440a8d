//! Decides whether a target needs building, and builds it once.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use tokio::sync::OnceCell;

use super::checkup::Versions;
use super::launch;
use super::plan::{Recipe, started_files};
use super::record::{Observed, Record};
use super::scratch::Scratch;
use crate::config::{Role, Target};
use crate::lang::Lang;
use crate::lang::kit::{
    BuildError, Deps, Job, Layout, Lookups, Made, Memo, Need, Scan, Source, digest, state, tools,
    word,
};
use crate::process::{CommandSpec, blocking};

/// File times come from a clock that lags by up to a scheduler tick.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// A target that is ready to start. Keep it while the command runs, since it owns any scratch copy.
#[derive(Clone, Debug, Default)]
pub struct Built {
    /// `None` for a bare `url`.
    pub command: Option<CommandSpec>,
    /// Whether the build was skipped as unchanged; `None` with nothing to build.
    pub cached: Option<bool>,
    /// Changes whenever the inputs, the command or the toolchain do.
    pub fingerprint: String,
    /// The SDK as really installed, such as `mcp 2.4.0`.
    pub sdk: Option<String>,
    _scratch: Option<Arc<tempfile::TempDir>>,
}

/// Changes whenever a file in one of these folders does.
pub async fn digest_of(folders: impl IntoIterator<Item = PathBuf>) -> String {
    let sources: Vec<_> = folders.into_iter().map(Source::Listed).collect();
    blocking(move || Scan::of(&sources).digest()).await
}

/// Serves one run: what it has looked up or built, it does not look at again.
#[derive(Default)]
pub struct Builder {
    state: PathBuf,
    use_cache: bool,
    lookups: Arc<Lookups>,
    contents: Arc<Contents>,
    builds: Memo<Recipe, Arc<Build>>,
    done: Memo<String, ()>,
    versions: Versions,
}

/// The digests of sources that are run as they are.
type Contents = Memo<Source, Arc<OnceLock<String>>>;

/// One recipe's progress through this run.
#[derive(Default)]
struct Build {
    recipe: Recipe,
    folder: PathBuf,
    survey: OnceCell<Survey>,
    fetched: OnceCell<()>,
    outcome: OnceCell<Result<Arc<Record>, BuildError>>,
}

impl Build {
    fn new(recipe: Recipe, state: &Path) -> Self {
        Self {
            folder: recipe.folder(state),
            recipe,
            ..Self::default()
        }
    }
}

struct Survey {
    layout: Arc<Layout>,
    /// A digest of it, and of the sources too where they are run as they are.
    toolchain: String,
    /// Present when there is no work to do.
    ready: Option<Arc<Record>>,
}

impl Builder {
    pub fn new(root: &Path, use_cache: bool) -> Self {
        Self {
            state: state::project_folder(root),
            use_cache,
            ..Self::default()
        }
    }

    /// Downloads what a locked build of `target` will need. Errors are left for [`Self::build`].
    pub async fn fetch(&self, target: &Target) {
        let build = self.shared(target);
        let (Some(lang), None) = (build.recipe.lang, &build.recipe.steps) else {
            return;
        };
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
            lang.fetch(&job).await
        };
        build
            .fetched
            .get_or_init(|| async { drop(fetch.await) })
            .await;
    }

    pub async fn build(&self, target: &Target, deps: &Deps) -> Result<Built, BuildError> {
        let is_remote = matches!(&target.role, Role::Server(server) if server.url.is_some());
        if is_remote && target.run.is_none() {
            return Ok(Built::default());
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
        let recipe = Recipe::of(target);
        self.builds
            .get(recipe.clone(), || Arc::new(Build::new(recipe, &self.state)))
    }

    async fn built(
        &self,
        build: &Build,
        target: &Target,
        deps: &Deps,
    ) -> Result<Built, BuildError> {
        let survey = self.survey(build).await;
        let outcome = build.outcome.get_or_init(|| async {
            match &survey.ready {
                Some(ready) => Ok(ready.clone()),
                None => self.make(build, survey, target, deps).await,
            }
        });
        let ready = outcome.await.clone()?;
        let made = &ready.made;
        let command = launch::command(&build.recipe, target, made).await?;
        let program = which::which_in(&command.argv[0], command.var("PATH"), &target.dir);
        let program = tools::identity(program.ok());
        let parts = (&survey.toolchain, ready.finished, &command, program);
        let sdk = made.sdk.as_ref();
        Ok(Built {
            fingerprint: digest(format!("{parts:?}")),
            command: Some(command),
            cached: build.recipe.builds().then_some(!ready.is_new),
            sdk: sdk.map(|(name, version)| format!("{name} {version}")),
            _scratch: None,
        })
    }

    async fn survey<'a>(&self, build: &'a Build) -> &'a Survey {
        let survey = || {
            let (recipe, folder) = (build.recipe.clone(), build.folder.clone());
            let (lookups, contents) = (self.lookups.clone(), self.contents.clone());
            let use_cache = self.use_cache;
            blocking(move || survey(&recipe, &folder, &lookups, &contents, use_cache))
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
            let message = format!("the folder {} does not exist", dir.display());
            return Err(BuildError::failed(message));
        }
        // An unknown program may be one that an earlier step installs.
        let required = |need: &&Need| need.fallback.is_none() && need.question.is_some();
        for need in layout.needs.iter().filter(required) {
            let found = self.versions.of(need, layout, dir).await;
            let accepted = found.and_then(|version| need.accepts(&version));
            accepted.map_err(|why| need.unmet(why))?;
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
            dir: &build.recipe.dir,
            steps: build.recipe.steps.as_deref(),
            supplied: Vec::new(),
            installers: Lang::all()
                .flat_map(|lang| lang.facts().installers)
                .copied()
                .collect(),
            options: &build.recipe.options,
            layout: &survey.layout,
            deps,
            folder: &build.folder,
            state: &self.state,
            lookups: &self.lookups,
            done: &self.done,
            use_cache: self.use_cache,
            toolchain: &survey.toolchain,
            sources,
            last_built: previous.finished,
            old_products: previous.old_products(sources),
            changed: None,
        }
    }

    async fn make(
        &self,
        build: &Build,
        survey: &Survey,
        target: &Target,
        deps: &Deps,
    ) -> Result<Arc<Record>, BuildError> {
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
            return Ok(Arc::new(record));
        }
        record.reusable = false;
        record.write(&build.folder)?;
        if recipe.steps.is_some() {
            record.correct_timestamps(&before);
            before = scan(&record.made).await;
        }
        drop_stale_caches(&before);
        let steps = recipe.steps.as_deref().unwrap_or_default();
        let mut supplied = Vec::new();
        for step in steps {
            supplied.extend(launch::supply(step).await?);
        }
        let job = Job {
            supplied,
            changed: is_intact.then_some(&changed),
            ..self.job(build, survey, deps, &before, &record)
        };
        let made = match recipe.lang {
            Some(lang) => lang.build(&job).await,
            None => job.run_steps(steps, &[]).await.map(|()| Made::default()),
        };
        let made = made.and_then(|made| confirm_sdk(made, deps));
        let after = scan(made.as_ref().unwrap_or(&record.made)).await;
        let run = target.run.as_deref().unwrap_or_default();
        let seen = Observed {
            before: &before,
            after: &after,
            started,
            scripted: recipe.steps.is_some() || recipe.facts().writes_among_sources,
            started_files: &started_files(run, &recipe.dir).collect::<Vec<_>>(),
        };
        record.update(layout, &seen, made.as_ref().ok().cloned());
        if made.is_ok() {
            record.toolchain.clone_from(&survey.toolchain);
        }
        record.write(&build.folder)?;
        record.is_new = true;
        made.map(|_| Arc::new(record))
    }
}

fn survey(
    recipe: &Recipe,
    folder: &Path,
    lookups: &Lookups,
    contents: &Contents,
    use_cache: bool,
) -> Survey {
    let layout = recipe.layout(lookups);
    let mut toolchain = recipe.toolchain(&layout);
    let ready = if recipe.builds() {
        let record = Record::read(folder);
        let is_unchanged = use_cache && record.is_intact(&toolchain) && {
            let now = Scan::of(&record.made.sources(&layout));
            drop_stale_caches(&now);
            record.changed(&now).is_empty()
        };
        is_unchanged.then(|| Arc::new(record))
    } else {
        let contents = layout.sources.iter().map(|source| {
            let read = || {
                let scan = Scan::of([source]);
                drop_stale_caches(&scan);
                scan.digest()
            };
            contents
                .get(source.clone(), Arc::default)
                .get_or_init(read)
                .clone()
        });
        toolchain.extend(contents);
        Some(Arc::default())
    };
    Survey {
        layout: Arc::new(layout),
        toolchain,
        ready,
    }
}

fn drop_stale_caches(sources: &Scan) {
    Lang::all().for_each(|lang| lang.drop_stale_caches(sources));
}

/// A run that is named for an SDK version must not pass on another.
fn confirm_sdk(made: Made, deps: &Deps) -> Result<Made, BuildError> {
    let Deps::Sdk(wanted) = deps else {
        return Ok(made);
    };
    let wanted = wanted.trim_start_matches('v');
    let plain = |version: &str| format!("{}.", version.replace('-', ""));
    let problem = match &made.sdk {
        Some((_, version)) if plain(version).starts_with(&plain(wanted)) => return Ok(made),
        Some((name, version)) => {
            format!("{name} {wanted} was asked for, but the build installed {version}")
        }
        None => format!(
            "SDK {wanted} was asked for, but the target does not depend on the official SDK"
        ),
    };
    Err(BuildError::failed(problem))
}
