//! Builds as the runner sees them: a command to start, or the finding that says why there is none.

use std::io::Write;

use tokio::sync::MutexGuard;

use super::Runner;
use crate::config::Target;
use crate::outcome::catalogue::build::{BUILD, ENTRY, REGISTRY, TOOLCHAIN, VARIABLES};
use crate::outcome::{Finding, Phase, Place, Status, TargetReport};
use crate::toolchain::{BuildError, Built, Deps};

impl<'a> Runner<'a> {
    /// Keeps other runs from rebuilding what these targets are tested on. Call it first.
    pub async fn reserve(&self, targets: impl IntoIterator<Item = &Target>) {
        let mut targets = Vec::from_iter(targets);
        targets.retain(|it| it.missing_variables.is_empty() && self.builds_in_place(it));
        let note = b"waiting for another run that uses the same folders\n";
        let on_wait = || drop(std::io::stderr().write_all(note));
        self.builder.reserve(&targets, on_wait).await;
    }

    /// Keeps this run's other builds from the products of `targets`, while the result is held.
    pub(super) async fn turn(
        &self,
        targets: &[&Target],
        report: &mut TargetReport,
    ) -> Option<MutexGuard<'_, ()>> {
        if !targets.iter().any(|target| self.builder.is_crowded(target)) {
            return None;
        }
        let started = self.enter(report, Phase::Build);
        let turn = self.builder.turn(targets).await;
        self.leave(report, Phase::Build, started);
        turn
    }

    pub(super) async fn shared_build(&self, target: &Target) -> Result<Built, Finding> {
        let build = || self.build(target, &self.settings.deps);
        if self.builder.has_rivals(target) {
            return build().await;
        }
        self.builds[target.name.as_str()]
            .get_or_init(build)
            .await
            .clone()
    }

    pub(super) async fn build(&self, target: &Target, deps: &Deps) -> Result<Built, Finding> {
        if !target.missing_variables.is_empty() {
            let names = target.missing_variables.join(", ");
            return Err(VARIABLES.skip(format!(
                "not run: its settings refer to variables that are not set; set {names}"
            )));
        }
        let built = match self.is_packaged(target) && !matches!(deps, Deps::Sdk(_)) {
            true => self.builder.packaged(target, deps).await,
            false => self.builder.build(target, deps).await,
        };
        built.map_err(|error| finding(error, self.settings.requires_toolchains))
    }
}

pub fn finding(error: BuildError, requires_toolchains: bool) -> Finding {
    match error {
        BuildError::MissingToolchain { message, hint } => {
            let status = if requires_toolchains {
                Status::Fail
            } else {
                Status::Skip
            };
            TOOLCHAIN.finding(status, format!("{message}; {hint}"))
        }
        BuildError::NoEntry { message } => ENTRY.fail(message),
        BuildError::Unreachable { message, output } => REGISTRY.skip(message).detail(output),
        BuildError::Failed {
            message,
            output,
            place,
        } => Finding {
            place: place.map(|(file, line)| Place {
                file: file.display().to_string(),
                line,
            }),
            ..BUILD.fail(message).detail(output)
        },
    }
}

pub fn note(built: &Built, report: &mut TargetReport) {
    report.sdk.clone_from(&built.sdk);
    report.build_cached = built.cached;
    report.checks.extend(built.cached.map(|cached| {
        BUILD.pass(if cached {
            "unchanged since the last build"
        } else {
            "built"
        })
    }));
}
