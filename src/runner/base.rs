//! A server against the same server at the base commit.

use std::path::Path;
use std::time::SystemTime;

use super::{Runner, build};
use crate::checks::compare::{self, Account, Circumstances, Comparison, Review, Sides};
use crate::checks::suite::{self, Case, Comparing, ServerRun, Trace};
use crate::config::{Role, Server, Target};
use crate::files;
use crate::outcome::catalogue::drift::CHANGED;
use crate::outcome::{Finding, ToolReport};
use crate::process::blocking;
use crate::schema::off_thread;
use crate::toolchain::{Baseline, BuildError, Builder, Built, Checkout, version_of};
use crate::upstream::Upstreams;

/// What `--base` and `--accept` ask for.
pub struct Against {
    pub baseline: Baseline,
    pub accepted: Vec<String>,
}

impl Against {
    /// `None` without a `reference`. `root` is the config's folder.
    pub async fn find(
        reference: Option<&str>,
        accepted: &[String],
        root: &Path,
    ) -> Result<Option<Self>, String> {
        let Some(reference) = reference else {
            return Ok(None);
        };
        Ok(Some(Self {
            baseline: Baseline::find(reference, root).await?,
            accepted: accepted.to_vec(),
        }))
    }
}

/// A server of the working tree, after its ordinary test.
pub(super) struct Tested<'a> {
    pub target: &'a Target,
    pub built: &'a Built,
    pub upstreams: &'a Upstreams,
    pub started: SystemTime,
    pub tools: &'a [ToolReport],
}

struct BothSides<'a, 'r> {
    runner: &'a Runner<'r>,
    checkout: &'a Checkout,
    tested: &'a Tested<'a>,
    base: (&'a Target, &'a Built),
}

impl Sides for BothSides<'_, '_> {
    async fn base(&self, case: Option<&Case>) -> Account {
        self.run(self.base, case).await
    }

    async fn working_tree(&self, case: &Case) -> Account {
        self.run((self.tested.target, self.tested.built), Some(case))
            .await
    }
}

impl BothSides<'_, '_> {
    async fn run(&self, (target, built): (&Target, &Built), case: Option<&Case>) -> Account {
        let (runner, started) = (self.runner, SystemTime::now());
        let (Role::Server(server), Role::Server(own)) = (&target.role, &self.tested.target.role)
        else {
            unreachable!("only servers are compared");
        };
        let mut command = built.command.clone();
        // `setup` lays out the data, which must be the same for both sides.
        command
            .iter_mut()
            .for_each(|command| command.project = Some(self.tested.target.dir.clone()));
        let run = runner.settings.options.run_of(
            server,
            command.as_ref(),
            self.tested.upstreams,
            runner.timeout(target),
        );
        let comparing = runner.comparing(own).map(|comparing| Comparing {
            is_witness: true,
            ..comparing
        });
        let trace = suite::witness(
            &ServerRun {
                deep: false,
                comparing,
                ignore: &target.ignore,
                ..run
            },
            case,
        )
        .await;
        runner.account(trace, target, self.checkout, started).await
    }
}

fn not_compared(why: impl std::fmt::Display) -> Finding {
    CHANGED.skip(format!("not compared, since {why}"))
}

fn unbuilt(stage: &str, error: BuildError) -> Finding {
    let finding = build::finding(error, false);
    not_compared(format_args!("the base {stage}: {}", finding.message)).detail(finding.detail)
}

impl Runner<'_> {
    pub(super) fn comparing(&self, server: &Server) -> Option<Comparing> {
        let (options, top) = (
            &self.settings.options,
            &self.settings.against.as_ref()?.baseline.top,
        );
        let writes_elsewhere = server
            .writable
            .iter()
            .any(|path| !crate::lang::kit::normalized(path).starts_with(top));
        Some(Comparing {
            is_contained: options.sandbox_of(server) == Ok(true)
                && server.ports.is_empty()
                && !writes_elsewhere,
            is_deep: options.deep,
            is_witness: false,
        })
    }

    async fn account(
        &self,
        trace: Trace,
        target: &Target,
        checkout: &Checkout,
        started: SystemTime,
    ) -> Account {
        let tops = self
            .settings
            .against
            .iter()
            .map(|against| &against.baseline.top);
        let circumstances = Circumstances {
            // The cache may lie inside the repository.
            roots: [&checkout.top]
                .into_iter()
                .chain(tops)
                .map(|top| top.display().to_string())
                .collect(),
            version: version_of(target),
            period: started..=SystemTime::now(),
            redactor: self.redactor.clone(),
        };
        off_thread(move || Account::of(&trace, circumstances)).await
    }

    /// `trace` is that of the ordinary test.
    pub(super) async fn hold_against_base(
        &self,
        against: &Against,
        tested: &Tested<'_>,
        trace: Option<Trace>,
    ) -> Vec<Finding> {
        let comparison = match self.compare(&against.baseline, tested, trace).await {
            Ok(comparison) => comparison,
            Err(skip) => return vec![skip],
        };
        let mut accepted = against.accepted.clone();
        if comparison.has_changes() {
            accepted.extend(against.baseline.accepted().await);
        }
        let review = Review {
            target: &tested.target.name,
            base: &against.baseline.name(),
            accepted: &accepted,
            is_same_code: against.baseline.is_working_tree().await,
            tools: tested.tools,
        };
        review.findings(&comparison)
    }

    async fn compare(
        &self,
        baseline: &Baseline,
        tested: &Tested<'_>,
        trace: Option<Trace>,
    ) -> Result<Comparison, Finding> {
        let (target, settings) = (tested.target, self.settings);
        if tested.built.command.is_none() {
            return Err(not_compared(
                "the server is not started from this repository",
            ));
        }
        let checkout = Checkout::open(baseline)
            .await
            .map_err(|error| unbuilt("has no folder", error))?;
        // The probes of a deep run come between its calls, and may change their results.
        let ours = match trace.filter(|_| !settings.options.deep) {
            Some(trace) => Some(self.account(trace, target, &checkout, tested.started).await),
            None => None,
        };
        let file = checkout
            .file_for(
                target,
                format!("{:?} {:?}", settings.options, settings.deps),
            )
            .await;
        let may_store = !tested.upstreams.has_live();
        let stored = if may_store && settings.use_cache {
            read(&file).await
        } else {
            Vec::new()
        };
        if let Some(comparison) = compare::agreement(&stored, ours.as_ref()).await {
            return Ok(comparison);
        }
        checkout
            .fill()
            .await
            .map_err(|error| unbuilt("could not be checked out", error))?;
        let base = checkout
            .relocated(target)
            .ok_or_else(|| not_compared("the base lacks the folder of this target"))?;
        let lent = checkout
            .lend_settings(&[&target.dir, &self.config.root])
            .await;
        self.lent.borrow_mut().extend(lent);
        let root = checkout
            .place(&self.config.root)
            .filter(|root| root.is_dir());
        let builder = Builder::for_base(root.as_ref().unwrap_or(&checkout.top), settings.use_cache);
        if self.builds_in_place(&base) {
            builder.reserve(&[&base], || {}).await;
        }
        let built = match self.is_packaged(&base) {
            true => builder.packaged(&base, &settings.deps).await,
            false => builder.build(&base, &settings.deps).await,
        };
        let mut built = built.map_err(|error| unbuilt("does not build", error))?;
        built
            .command
            .iter_mut()
            .try_for_each(|command| checkout.detach(command))
            .map_err(not_compared)?;
        tested.upstreams.remember_live_replies(true);
        let sides = BothSides {
            runner: self,
            checkout: &checkout,
            tested,
            base: (&base, &built),
        };
        let settled = compare::settle(&sides, stored, ours.as_ref()).await;
        let settled = settled.map_err(|(why, evidence)| {
            not_compared(format_args!("the base does not start: {why}")).detail(evidence)
        })?;
        if may_store {
            self.store(&file, settled.lasting).await;
        }
        Ok(settled.comparison)
    }

    /// Replaces the target's stored runs. What cannot be stored is only run again.
    async fn store(&self, file: &Path, runs: Vec<Account>) {
        let (file, redactor) = (file.to_owned(), self.redactor.clone());
        blocking(move || {
            let _ = std::fs::remove_dir_all(file.with_file_name(""));
            let text = serde_json::to_string(&runs).unwrap_or_default();
            // The steps are kept as they were sent, and `args` may hold a secret.
            if runs.iter().all(Account::is_lasting) && !redactor.knows_any_in(&text) {
                let _ = files::replace(&file, text.as_bytes());
            }
        })
        .await;
    }
}

/// A file that is absent or damaged holds no runs.
async fn read(file: &Path) -> Vec<Account> {
    let file = file.to_owned();
    blocking(move || {
        serde_json::from_slice(&std::fs::read(file).unwrap_or_default()).unwrap_or_default()
    })
    .await
}
