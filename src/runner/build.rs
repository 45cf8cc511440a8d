//! Builds as the runner sees them: a command to start, or the finding that says why there is none.

use super::Runner;
use crate::config::Target;
use crate::outcome::catalogue::build::{BUILD, ENTRY, REGISTRY, TOOLCHAIN, VARIABLES};
use crate::outcome::{Finding, Place, Status, TargetReport};
use crate::toolchain::{BuildError, Built, Deps};

impl<'a> Runner<'a> {
    pub(super) async fn shared_build(&self, target: &Target) -> &Result<Built, Finding> {
        self.builds[target.name.as_str()]
            .get_or_init(|| self.build(target, &self.settings.deps))
            .await
    }

    pub(super) async fn build(&self, target: &Target, deps: &Deps) -> Result<Built, Finding> {
        if !target.missing_variables.is_empty() {
            let names = target.missing_variables.join(", ");
            return Err(VARIABLES.skip(format!(
                "not run: its settings refer to variables that are not set; set {names}"
            )));
        }
        self.builder
            .build(target, deps)
            .await
            .map_err(|error| match error {
                BuildError::MissingToolchain { message, hint } => {
                    let status = if self.settings.requires_toolchains {
                        Status::Fail
                    } else {
                        Status::Skip
                    };
                    TOOLCHAIN.finding(status, format!("{message}; {hint}"))
                }
                BuildError::NoEntry { message } => ENTRY.fail(message),
                BuildError::Unreachable { message, output } => {
                    REGISTRY.skip(message).detail(output)
                }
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
            })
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
