//! What a packaged run adds to a target's report.

use super::{Runner, build};
use crate::checks::package;
use crate::config::{Role, Target};
use crate::outcome::catalogue::build::{BUILD, ENTRY};
use crate::outcome::catalogue::package::INSTALL;
use crate::outcome::{Finding, Phase, Status, TargetReport};
use crate::toolchain::{Built, Deps, Shipping};
use crate::upstream::Mode;

impl Runner<'_> {
    pub(super) fn is_packaged(&self, target: &Target) -> bool {
        self.settings.options.packaged || target.packaged
    }

    pub(super) fn builds_in_place(&self, target: &Target) -> bool {
        self.settings.deps == Deps::Locked && !self.is_packaged(target)
    }

    /// Call it once the target has been built and tested.
    pub(super) async fn review_package(&self, target: &Target, report: &mut TargetReport) {
        let built = self.shared_build(target).await.ok();
        let shipped = match built.as_ref().and_then(|it| it.shipping.as_deref()) {
            Some(Shipping::Unpublished(why)) => {
                return report.checks.push(package::unpublished(why));
            }
            Some(Shipping::Installed(shipped)) => Some(&**shipped),
            None => None,
        };
        report
            .checks
            .extend(shipped.into_iter().flat_map(package::contents));
        let is_failure =
            |it: &&Finding| it.status == Status::Fail && !target.ignore.contains(&it.id);
        let is_of_build = |it: &&Finding| it.id == BUILD.id;
        let failures = report.checks.iter().filter(is_failure);
        // A missing toolchain or entry point is no fault of the package.
        let failures = Vec::from_iter(
            failures
                .filter(|it| shipped.is_some() || is_of_build(it))
                .cloned(),
        );
        // A second run must not be recorded over the first.
        if failures.is_empty() || self.settings.options.upstream == Some(Mode::Record) {
            return;
        }
        let started = self.enter(report, Phase::Build);
        let checkout = self.builder.unpackaged(target).await;
        self.leave(report, Phase::Build, started);
        let mut other = TargetReport::default();
        match checkout {
            Ok(built) => self.test_checkout(target, &built, report, &mut other).await,
            Err(error) => other.checks.push(build::finding(error, false)),
        }
        // The package may fail only for the step that we left out, so the checkout decides.
        if let Some(why) = shipped.and_then(|shipped| shipped.withheld.as_ref()) {
            other.checks.push(package::unpublished(why));
            (report.checks, report.tools) = (other.checks, other.tools);
            report.tools_verified = other.tools_verified;
            report.tools_exercised = other.tools_exercised;
            return;
        }
        let findings = other.checks;
        let own = findings.iter().find(is_failure);
        if shipped.is_none() && own.is_some_and(|it| is_of_build(&it)) {
            return;
        }
        // A checkout may lack an entry point that only the package declares.
        let untested = findings.iter().find(|it| {
            it.id == ENTRY.id || it.status == Status::Skip && it.id.starts_with("build.")
        });
        let checkout = untested.map_or(Ok(own), Err);
        let verdict = package::compared(&Vec::from_iter(&failures), checkout, shipped, &target.dir);
        for finding in &mut report.checks {
            if finding.id == BUILD.id && finding.status == Status::Fail {
                INSTALL.id.clone_into(&mut finding.id);
            }
        }
        report.checks.push(verdict);
    }

    async fn test_checkout(
        &self,
        target: &Target,
        built: &Built,
        report: &mut TargetReport,
        other: &mut TargetReport,
    ) {
        if self.settings.options.build_only {
            return other
                .checks
                .push(BUILD.skip("it builds, but --build-only starts nothing"));
        }
        let started = self.enter(report, Phase::Test);
        match &target.role {
            Role::Server(server) => self.test_server(target, server, built, false, other).await,
            Role::Client(client) => self.test_client(target, client, built, other).await,
        }
        self.leave(report, Phase::Test, started);
    }
}
