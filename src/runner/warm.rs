//! Servers that stay running between runs, for as long as nothing that they depend on changes.

use std::cell::RefCell;
use std::collections::HashMap;

use super::Runner;
use super::server::{open_snapshot, with_snapshot};
use crate::checks::suite::{self, Process};
use crate::config::{Config, Role, Server, Target};
use crate::outcome::TargetReport;
use crate::toolchain::{self, Built};
use crate::upstream::Upstreams;

#[derive(Default)]
pub struct Pool(RefCell<HashMap<String, Running>>);

struct Running {
    target: Target,
    /// Of the build and the files that it was started with.
    fingerprint: [String; 2],
    process: Process,
    upstreams: Upstreams,
}

impl Pool {
    /// Ends the servers that `config` no longer describes.
    pub fn retain(&self, config: &Config) {
        self.0
            .borrow_mut()
            .retain(|_, running| config.targets.contains(&running.target));
    }

    pub fn end(&self, name: &str) {
        self.0.borrow_mut().remove(name);
    }
}

impl Runner<'_> {
    /// Builds and starts a server without testing it.
    pub async fn prewarm(&self, pool: &Pool, target: &Target) {
        let _turn = self.builder.turn(&[target]).await;
        if let Role::Server(server) = &target.role
            && let Ok(built) = self.shared_build(target).await
            && built.command.is_some()
        {
            self.test_warm(pool, target, server, &built, None).await;
        }
    }

    pub(super) async fn test_warm(
        &self,
        pool: &Pool,
        target: &Target,
        server: &Server,
        built: &Built,
        report: Option<&mut TargetReport>,
    ) {
        let fingerprint = [
            built.fingerprint.clone(),
            toolchain::digest_of(target, &self.config.root).await,
        ];
        // Out of the pool while in use, so that a cancelled run ends a server that is in mid-call.
        let mut running = pool.0.borrow_mut().remove(&target.name);
        running.take_if(|it| {
            it.target != *target || it.fingerprint != fingerprint || it.process.session.has_exited()
        });
        let (process, upstreams) = match running {
            Some(running) => (Some(running.process), running.upstreams),
            None => match self.start_upstreams(target, server, false).await {
                Ok(upstreams) => (None, upstreams),
                Err(finding) => {
                    if let Some(report) = report {
                        report.checks.push(finding);
                    }
                    return;
                }
            },
        };
        upstreams.rewind();
        let was_warm = process.is_some();
        let smoke_command = self.smoke_command(target);
        let mut run = self.settings.options.run_of(
            server,
            built.command.as_ref(),
            &upstreams,
            self.timeout(target),
        );
        run.smoke_command = Some(&smoke_command);
        run.ignore = &target.ignore;
        let pinned = open_snapshot(&mut run, false);
        let (result, process) = suite::test_warm(&run, process, report.is_none()).await;
        self.redactor.absorb(upstreams.redactor());
        if let Some(report) = report {
            self.settings.options.note(
                server,
                with_snapshot(result, pinned, &target.ignore, &self.redactor),
                report,
            );
            report.warm = Some(was_warm);
        }
        if let Some(process) = process {
            let running = Running {
                target: target.clone(),
                fingerprint,
                process,
                upstreams,
            };
            pool.0.borrow_mut().insert(target.name.clone(), running);
        }
    }
}
