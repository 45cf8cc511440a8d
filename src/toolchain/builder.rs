//! The builds of one run, and the turns that they take.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::{Mutex, MutexGuard};

use super::build::{Build, Shared, Survey};
use super::launch;
use super::mentions::search_paths;
use super::plan::Recipe;
use super::scratch::Scratch;
use super::turns::{Claim, neighbourhoods};
use crate::config::{Role, Target};
use crate::lang::kit::{BuildError, Deps, Memo, digest, state, tools};
use crate::process::{CommandSpec, blocking};

/// A target that is ready to start. Keep it while the command runs, since it owns any scratch copy.
#[derive(Clone, Debug, Default)]
pub struct Built {
    /// `None` for a bare `url`.
    pub command: Option<CommandSpec>,
    /// Whether the build was skipped as unchanged; `None` with nothing to build.
    pub cached: Option<bool>,
    /// Changes whenever the product, the command or the toolchain does.
    pub fingerprint: String,
    /// The SDK as really installed, such as `mcp 2.4.0`.
    pub sdk: Option<String>,
    /// Present if its package was asked for.
    pub shipping: Option<Arc<super::Shipping>>,
    pub(super) _scratch: Option<Arc<tempfile::TempDir>>,
    pub(super) _install: Option<Arc<super::kept::Kept>>,
}

/// Serves one run: what it has looked up or built, it does not look at again.
pub struct Builder {
    pub(super) shared: Arc<Shared>,
    builds: Memo<Recipe, Arc<Build>>,
    reserved: OnceCell<(Claim, Vec<Crowd>)>,
    /// Held while the product of a build that has rivals is tested.
    turn: Mutex<()>,
}

/// Builds that write to one place, of which some have work to do.
struct Crowd {
    builds: Vec<Arc<Build>>,
    /// Whether one overwrote what another made.
    are_rivals: tokio::sync::OnceCell<bool>,
}

impl Builder {
    pub fn new(root: &Path, use_cache: bool) -> Self {
        Self::of(root, use_cache, false)
    }

    pub fn for_base(root: &Path, use_cache: bool) -> Self {
        Self::of(root, use_cache, true)
    }

    fn of(root: &Path, use_cache: bool, is_of_base: bool) -> Self {
        let shared = Shared {
            root: root.to_owned(),
            state: state::project_folder(root),
            use_cache,
            is_of_base,
            ..Shared::default()
        };
        Self {
            shared: Arc::new(shared),
            builds: Memo::default(),
            reserved: OnceCell::new(),
            turn: Mutex::default(),
        }
    }

    /// Keeps other runs from rebuilding these targets until it is dropped. Call it first.
    pub async fn reserve(&self, targets: &[&Target], on_wait: impl Fn()) {
        let state = &self.shared.state;
        let mut has_waited = false;
        loop {
            let mut builds = Vec::new();
            let mut known = HashSet::new();
            for target in targets {
                let build = Build::new(target, &self.shared, state);
                if build.recipe.builds() && known.insert(build.recipe.clone()) {
                    builds.push(build);
                }
            }
            let surveys = join_all(builds.iter().map(Build::survey)).await;
            let wanted = surveys.iter().map(|it| (&it.places, it.ready.is_none()));
            let Some(claim) = Claim::try_take(state, wanted.clone()) else {
                if !std::mem::replace(&mut has_waited, true) {
                    on_wait();
                }
                while Claim::try_take(state, wanted.clone()).is_none() {
                    tokio::time::sleep(state::LOCK_POLL).await;
                }
                // The other run may have built some of them, or undone that.
                continue;
            };
            let surveyed = builds.iter().zip(&surveys);
            let scripted = surveyed.filter(|(build, _)| build.recipe.is_scripted());
            // The user's own build would take what another writes below its folder for its product.
            let places_of = |(build, survey): (&Arc<Build>, &&Survey)| {
                let all = surveys.iter().flat_map(|other| &other.places);
                let below = all.filter(|place| {
                    build.recipe.steps.is_some() && place.starts_with(&build.recipe.dir)
                });
                survey.places.iter().chain(below).cloned().collect()
            };
            let mut groups = neighbourhoods(scripted.map(|pair| (places_of(pair), pair)));
            groups.retain(|group| group.len() > 1 && group.iter().any(|it| it.1.ready.is_none()));
            let crowds = groups.into_iter().map(|group| Crowd {
                builds: group.iter().map(|it| it.0.clone()).collect(),
                are_rivals: Default::default(),
            });
            let _ = self.reserved.set((claim, crowds.collect()));
            for build in &builds {
                self.builds.get(build.recipe.clone(), || build.clone());
            }
            return;
        }
    }

    fn crowd(&self, target: &Target) -> Option<&Crowd> {
        let (_, crowds) = self.reserved.get().filter(|it| !it.1.is_empty())?;
        let recipe = Recipe::of(target);
        crowds
            .iter()
            .find(|crowd| crowd.builds.iter().any(|it| it.recipe == recipe))
    }

    /// Whether [`Self::turn`] has work to do for this target.
    pub fn is_crowded(&self, target: &Target) -> bool {
        self.crowd(target).is_some()
    }

    /// Whether another target's build overwrites this one's product, so that it is made for each use.
    pub fn has_rivals(&self, target: &Target) -> bool {
        self.crowd(target)
            .is_some_and(|crowd| crowd.are_rivals.get() == Some(&true))
    }

    /// Waits until no build of this run will disturb these targets, for as long as the result is held.
    pub async fn turn(&self, targets: &[&Target]) -> Option<MutexGuard<'_, ()>> {
        let mut has_rivals = false;
        for crowd in targets.iter().filter_map(|target| self.crowd(target)) {
            let build_all = || async {
                let mut records = Vec::new();
                for build in &crowd.builds {
                    records.extend(build.outcome(&Deps::Locked).await);
                }
                blocking(move || records.iter().any(|record| record.was_overwritten())).await
            };
            has_rivals |= crowd.are_rivals.get_or_init(build_all).await;
        }
        match has_rivals {
            true => Some(self.turn.lock().await),
            false => None,
        }
    }

    /// Downloads what a locked build of `target` will need. Errors are left for [`Self::build`].
    pub async fn fetch(&self, target: &Target) {
        self.build_of(target).fetch().await;
    }

    pub async fn build(&self, target: &Target, deps: &Deps) -> Result<Built, BuildError> {
        let is_remote = matches!(&target.role, Role::Server(server) if server.url.is_some());
        if is_remote && target.run.is_none() {
            return Ok(Built::default());
        }
        let build = self.build_of(target);
        if let Deps::Sdk(version) = deps
            && (build.recipe.lang.is_none() || !build.recipe.builds())
        {
            let message = format!("SDK {version} cannot be installed, since no manifest is built");
            return Err(BuildError::failed(message));
        }
        if *deps == Deps::Locked || !build.recipe.builds() {
            return self.built(&build, target, &Deps::Locked).await;
        }
        let layout = build.survey().await.layout.clone();
        let scratch = blocking(move || Scratch::copy(&layout, build.sources(&layout))).await?;
        let copy = scratch.relocated(target);
        let build = Build::new(&copy, &self.shared, scratch.folder.path());
        let built = self.built(&build, &copy, deps).await;
        let built = built.map_err(|error| scratch.restored(error))?;
        Ok(Built {
            _scratch: Some(scratch.folder),
            ..built
        })
    }

    pub(super) fn build_of(&self, target: &Target) -> Arc<Build> {
        let new = || Build::new(target, &self.shared, &self.shared.state);
        self.builds.get(Recipe::of(target), new)
    }

    pub(super) async fn built(
        &self,
        build: &Arc<Build>,
        target: &Target,
        deps: &Deps,
    ) -> Result<Built, BuildError> {
        let (survey, builds) = (build.survey().await, build.recipe.builds());
        let mut record = build.outcome(deps).await?;
        let mut is_new = record.is_new;
        if self.has_rivals(target) {
            record = build.make(deps, &Memo::default()).await?;
            is_new |= record.is_new;
        }
        let unbuilt = survey.layout.sources.iter().filter(|_| !builds).cloned();
        for source in unbuilt.chain(search_paths(target)) {
            self.shared.tidy(source).await;
        }
        let command = launch::command(&build.recipe, target, &record.made).await?;
        let program = which::which_in(&command.argv[0], command.var("PATH"), &target.dir);
        let program = tools::identity(program.ok());
        let parts = (&survey.toolchain, record.finished, &command, program);
        let sdk = record.made.sdk.as_ref();
        Ok(Built {
            fingerprint: digest(format!("{parts:?}")),
            command: Some(command),
            cached: builds.then_some(!is_new),
            sdk: sdk.map(|(name, version)| format!("{name} {version}")),
            ..Built::default()
        })
    }
}
