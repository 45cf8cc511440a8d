//! One recipe in one run: whether it needs building, and building it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::OnceCell;

use super::checkup::Versions;
use super::mentions::Mentions;
use super::plan::{Recipe, started_files};
use super::record::{Observed, Record};
use super::scratch::{is_shared_folder, repository};
use super::turns::Places;
use super::{launch, reuse};
use crate::config::{Role, Target};
use crate::lang::Lang;
use crate::lang::kit::{
    Attic, BuildError, Deps, Job, Layout, Lookups, Made, Memo, Need, Scan, Source, digest, state,
    word,
};
use crate::process::blocking;

/// File times come from a clock that lags by up to a scheduler tick.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// What the builds of one run share.
#[derive(Default)]
pub struct Shared {
    /// The config's folder.
    pub root: PathBuf,
    pub state: PathBuf,
    pub use_cache: bool,
    pub is_of_base: bool,
    pub lookups: Lookups,
    pub done: Memo<String, ()>,
    pub versions: Versions,
    pub tidied: Memo<Source, Arc<OnceCell<()>>>,
}

pub type Outcome = Result<Arc<Record>, BuildError>;

pub struct Build {
    shared: Arc<Shared>,
    pub recipe: Recipe,
    folder: PathBuf,
    scratch: Option<PathBuf>,
    /// The files that its target's command names.
    started: Vec<PathBuf>,
    /// False for the user's own commands without `inputs`, since those may read anything.
    may_be_skipped: bool,
    survey: OnceCell<Survey>,
    fetched: OnceCell<()>,
    outcome: OnceCell<Outcome>,
}

pub struct Survey {
    pub layout: Arc<Layout>,
    pub places: Places,
    pub toolchain: String,
    /// Present when there is no work to do.
    pub ready: Option<Arc<Record>>,
}

impl Build {
    /// Its record and products are kept below `state`.
    pub fn new(target: &Target, shared: &Arc<Shared>, state: &Path) -> Arc<Self> {
        let recipe = Recipe::of(target);
        let run = target.run.as_deref().unwrap_or_default();
        let is_seed = |path| matches!(&target.role, Role::Server(server) if server.seed.iter().any(|seed| seed == path));
        Arc::new(Self {
            may_be_skipped: target.build.is_none() || !target.inputs.iter().all(is_seed),
            shared: shared.clone(),
            folder: recipe.folder(state),
            scratch: (state != shared.state).then(|| state.to_owned()),
            started: started_files(run, &recipe.dir).collect(),
            recipe,
            survey: OnceCell::new(),
            fetched: OnceCell::new(),
            outcome: OnceCell::new(),
        })
    }

    pub async fn survey(self: &Arc<Self>) -> &Survey {
        let build = self.clone();
        self.survey
            .get_or_init(|| blocking(move || build.look()))
            .await
    }

    fn look(&self) -> Survey {
        let layout = self.recipe.layout(&self.shared.lookups);
        let toolchain = self.recipe.toolchain(&layout);
        let mut places = layout.homes.clone();
        places.extend(layout.outputs.iter().cloned());
        if self.recipe.steps.is_some() {
            places.extend(
                self.started
                    .iter()
                    .filter(|it| it.starts_with(&self.shared.root))
                    .cloned(),
            );
        }
        let ready = if self.recipe.builds() {
            let record = Record::read(&self.folder);
            let is_unchanged =
                self.shared.use_cache && self.may_be_skipped && record.is_intact(&toolchain) && {
                    let now = Scan::of(&record.made.sources(&layout));
                    drop_stale_caches(&now);
                    record.changed(&now).is_empty()
                };
            is_unchanged.then_some(record)
        } else {
            Some(Record::default())
        };
        Survey {
            layout: Arc::new(layout),
            places,
            toolchain,
            ready: ready.map(Arc::new),
        }
    }

    /// What a copy of the project holds. A script may read from anywhere in the repository.
    pub fn sources(&self, layout: &Layout) -> Vec<Source> {
        let mut sources = Record::read(&self.folder).made.sources(layout);
        sources.extend(layout.homes.iter().cloned().map(Source::Tree));
        let top = repository(&self.recipe.dir).or(Some(&self.shared.root));
        let top = top.filter(|top| !is_shared_folder(top));
        sources.extend(top.map(|top| Source::Repository(top.to_owned())));
        sources
    }

    /// Downloads what a locked build will need. Errors are left for the build.
    pub async fn fetch(self: &Arc<Self>) {
        let (Some(lang), None) = (self.recipe.lang, &self.recipe.steps) else {
            return;
        };
        let fetch = async {
            let survey = self.survey().await;
            if survey.ready.is_some() {
                return Ok(());
            }
            let _turns = self.prepare(&survey.layout).await?;
            if self.outcome.initialized() {
                return Ok(());
            }
            let (sources, attic) = (Scan::default(), Attic::default());
            lang.fetch(&self.job(survey, &sources, &attic)).await
        };
        self.fetched
            .get_or_init(|| async { drop(fetch.await) })
            .await;
    }

    /// Builds if need be, once.
    pub async fn outcome(self: &Arc<Self>, deps: &Deps) -> Outcome {
        let survey = self.survey().await;
        let outcome = self.outcome.get_or_init(|| async {
            match &survey.ready {
                Some(ready) => Ok(ready.clone()),
                None => self.make(deps, &self.shared.done).await,
            }
        });
        outcome.await.clone()
    }

    /// Checks the toolchain, and waits for the folders that the build installs into.
    pub async fn prepare(&self, layout: &Layout) -> Result<Vec<std::fs::File>, BuildError> {
        let dir = &self.recipe.dir;
        if !dir.is_dir() {
            let message = format!("the folder {} does not exist", dir.display());
            return Err(BuildError::failed(message));
        }
        // An unknown program may be one that an earlier step installs.
        let required = |need: &&Need| need.fallback.is_none() && need.question.is_some();
        for need in layout.needs.iter().filter(required) {
            let found = self.shared.versions.of(need, layout, dir).await;
            let accepted = found.and_then(|version| need.accepts(&version));
            accepted.map_err(|why| need.unmet(why))?;
        }
        state::create(&self.shared.state)?;
        std::fs::create_dir_all(&self.folder).map_err(BuildError::io(&self.folder))?;
        let mut turns = Vec::new();
        for home in &layout.homes {
            let locks = self.folder.with_file_name("locks");
            turns.push(state::lock(&locks.join(digest(word(home)))).await?);
        }
        Ok(turns)
    }

    pub fn job<'a>(&'a self, survey: &'a Survey, sources: &'a Scan, attic: &'a Attic) -> Job<'a> {
        let installers = Lang::all().flat_map(|lang| lang.facts().installers);
        Job {
            dir: &self.recipe.dir,
            steps: self.recipe.steps.as_deref(),
            supplied: Vec::new(),
            installers: installers.copied().collect(),
            options: &self.recipe.options,
            layout: &survey.layout,
            deps: &Deps::Locked,
            folder: &self.folder,
            state: &self.shared.state,
            scratch: self.scratch.as_deref(),
            is_of_base: self.shared.is_of_base,
            lookups: &self.shared.lookups,
            done: &self.shared.done,
            use_cache: self.shared.use_cache,
            toolchain: &survey.toolchain,
            sources,
            last_built: None,
            old_products: Vec::new(),
            attic,
            changed: None,
            last_made: None,
            current_packages: BTreeSet::new(),
        }
    }

    /// Builds unless the record holds. `done` has the steps that need not be taken again.
    pub async fn make(self: &Arc<Self>, deps: &Deps, done: &Memo<String, ()>) -> Outcome {
        let survey = self.survey().await;
        let (recipe, layout) = (&self.recipe, &survey.layout);
        let _turns = self.prepare(layout).await?;
        let scan = |made: &Made| {
            let sources = made.sources(layout);
            blocking(move || Scan::of(&sources))
        };
        let mut record = Record::read(&self.folder);
        let started = SystemTime::now() - CLOCK_LAG;
        let before = scan(&record.made).await;
        let changed = record.changed(&before);
        let is_intact = self.shared.use_cache && record.is_intact(&survey.toolchain);
        if is_intact && changed.is_empty() && self.may_be_skipped {
            return Ok(Arc::new(record));
        }
        let compilers = match recipe.steps {
            None => reuse::compilers(&self.folder, &record.made.sources(layout)),
            Some(_) => Vec::new(),
        };
        (compilers.iter()).for_each(|other| record.adopt_products(other, &before));
        let since_built = record.finished.map_or(&[][..], |_| &changed);
        let current_packages = self.current_packages(compilers, since_built).await;
        record.reusable = false;
        record.write(&self.folder)?;
        let old_products = record.old_products(&before);
        drop_stale_caches(&before);
        let mut attic = Attic::new(self.folder.join("old"));
        if recipe.steps.is_some() {
            let places = layout.homes.iter().chain(&self.started);
            let is_own = |file: &PathBuf| places.clone().any(|place| file.starts_with(place));
            let possible = record.possible_products(&before, &self.started);
            possible
                .into_iter()
                .filter(is_own)
                .for_each(|file| attic.borrow(file));
            old_products
                .iter()
                .filter(|file| is_own(file))
                .for_each(|file| attic.take(file));
        }
        let job = Job {
            deps,
            done,
            last_built: record.finished,
            old_products,
            changed: is_intact.then_some(&changed),
            last_made: Some(&record.made),
            current_packages,
            ..self.job(survey, &before, &attic)
        };
        let made = self.run(job).await;
        drop(attic);
        let after = scan(made.as_ref().unwrap_or(&record.made)).await;
        let seen = Observed {
            before: &before,
            after: &after,
            started,
            scripted: recipe.is_scripted(),
            started_files: &self.started,
        };
        record.update(layout, &seen, made.as_ref().ok().cloned());
        if made.is_ok() {
            record.toolchain.clone_from(&survey.toolchain);
        }
        record.write(&self.folder)?;
        made?;
        reuse::offer(&self.folder, &record)?;
        record.is_new = true;
        Ok(Arc::new(record))
    }

    async fn current_packages(
        self: &Arc<Self>,
        compilers: Vec<Record>,
        changed: &[PathBuf],
    ) -> BTreeSet<PathBuf> {
        if !self.shared.use_cache || compilers.is_empty() {
            return BTreeSet::new();
        }
        let Recipe { dir, inputs, .. } = &self.recipe;
        let listed = inputs
            .iter()
            .filter(|input| matches!(input, Source::Listed(_)));
        let suspects = listed
            .map(Source::path)
            .chain(changed.iter().map(PathBuf::as_path));
        let suspects = Vec::from_iter(
            suspects
                .filter(|path| !path.starts_with(dir))
                .map(Path::to_owned),
        );
        let toolchain = self.survey().await.toolchain.clone();
        blocking(move || reuse::current_packages(compilers, &toolchain, &suspects)).await
    }

    async fn run(&self, mut job: Job<'_>) -> Result<Made, BuildError> {
        let steps = job.steps.unwrap_or_default();
        for step in steps {
            job.supplied.extend(launch::supply(step, job.dir).await?);
        }
        let mut made = match self.recipe.lang {
            Some(lang) => lang.build(&job).await?,
            None => job.run_steps(steps, &[]).await.map(|()| Made::default())?,
        };
        confirm_sdk(&made, job.deps)?;
        job.attic.keep();
        if job.steps.is_some() {
            made.variables.push("*".to_owned());
        } else if self.recipe.is_scripted() {
            let commands = std::mem::take(&mut made.commands);
            let (root, sources) = (self.shared.root.clone(), job.sources.clone());
            let mentions = blocking(move || {
                let mut mentions = Mentions::of(commands, &root);
                mentions.note_code(&sources);
                mentions
            });
            let mentions = mentions.await;
            made.read.extend(mentions.sources);
            made.variables.extend(mentions.variables);
        }
        Ok(made)
    }
}

impl Shared {
    /// Rids sources that are run as they are of what a runtime has cached of their last edition.
    pub async fn tidy(&self, source: Source) {
        let once = self.tidied.get(source.clone(), Arc::default);
        once.get_or_init(|| blocking(move || drop_stale_caches(&Scan::of([&source]))))
            .await;
    }
}

fn drop_stale_caches(sources: &Scan) {
    Lang::all().for_each(|lang| lang.drop_stale_caches(sources));
}

/// A run that is named for an SDK version must not pass on another.
fn confirm_sdk(made: &Made, deps: &Deps) -> Result<(), BuildError> {
    let Deps::Sdk(wanted) = deps else {
        return Ok(());
    };
    let wanted = wanted.trim_start_matches('v');
    let plain = |version: &str| format!("{}.", version.replace('-', ""));
    let problem = match &made.sdk {
        Some((_, version)) if plain(version).starts_with(&plain(wanted)) => return Ok(()),
        Some((name, version)) => {
            format!("{name} {wanted} was asked for, but the build installed {version}")
        }
        None => format!(
            "SDK {wanted} was asked for, but the target does not depend on the official SDK"
        ),
    };
    Err(BuildError::failed(problem))
}
