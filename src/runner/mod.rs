//! Schedules targets, and tells what happens to them.

mod base;
mod build;
mod groups;
mod leftovers;
mod options;
mod packaged;
mod panic;
mod plan;
mod server;
mod standalone;
mod warm;

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

pub use base::Against;
use futures_util::{StreamExt, stream};
pub use options::Options;
pub use plan::{Job, kind_of, plan};
pub use standalone::Standalone;
use tokio::sync::{Mutex, OnceCell};
pub use warm::Pool;

use crate::config::{Config, Role, Target};
use crate::outcome::catalogue::build::VERIFIED;
use crate::outcome::{Event, Finding, Only, Phase, Place, Span, Status, TargetReport};
use crate::secrets::Redactor;
use crate::text::shell_line;
use crate::toolchain::{Builder, Built, Deps};

const DOWNLOADS_AT_ONCE: usize = 4;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Settings {
    pub options: Options,
    pub jobs: usize,
    pub use_cache: bool,
    pub deps: Deps,
    /// Whether a missing toolchain fails, rather than being skipped.
    pub requires_toolchains: bool,
    /// The words that run `smoke` on this config, and the flags that bear on verdicts.
    pub smoke_command: Vec<String>,
    pub rerun_flags: Vec<String>,
    pub against: Option<Against>,
}

impl Settings {
    /// With the locked dependencies and the cache, on every core.
    pub fn usual(options: Options, smoke_command: Vec<String>) -> Self {
        Self {
            options,
            jobs: default_jobs(),
            use_cache: true,
            deps: Deps::Locked,
            requires_toolchains: false,
            smoke_command,
            rerun_flags: Vec::new(),
            against: None,
        }
    }
}

/// Serves one run.
pub struct Runner<'a> {
    config: &'a Config,
    settings: &'a Settings,
    on_event: &'a dyn Fn(Event),
    /// Where servers are kept running, rather than stopped.
    pub pool: Option<&'a Pool>,
    /// For trying programs that nobody has chosen to run yet.
    pub confines_clients: bool,
    /// Held while a server listens on a port that the config fixes, since examples share such ports.
    fixed_ports: Mutex<()>,
    builder: Builder,
    /// By target name, since pairs and parity share the targets' builds.
    builds: HashMap<&'a str, OnceCell<Result<Built, Finding>>>,
    redactor: Redactor,
    /// The targets of this run.
    tested: RefCell<Vec<&'a Target>>,
    /// Copies of the user's settings in a checkout of the base, which go with the run.
    lent: RefCell<Vec<tempfile::TempPath>>,
    started: Instant,
}

impl<'a> Runner<'a> {
    pub fn new(config: &'a Config, settings: &'a Settings, on_event: &'a dyn Fn(Event)) -> Self {
        let redactor = Redactor::for_command(&[]);
        redactor.learn(config.targets.iter().flat_map(|it| it.secrets.clone()));
        Self {
            config,
            settings,
            on_event,
            pool: None,
            confines_clients: false,
            fixed_ports: Mutex::default(),
            builder: Builder::new(&config.root, settings.use_cache),
            builds: config
                .targets
                .iter()
                .map(|target| (target.name.as_str(), OnceCell::new()))
                .collect(),
            redactor,
            tested: RefCell::default(),
            lent: RefCell::default(),
            started: Instant::now(),
        }
    }

    /// The reports, in the order of `jobs`.
    pub async fn run(&self, jobs: &[Job<'a>]) -> Vec<TargetReport> {
        for job in jobs {
            (self.on_event)(Event::Queued {
                name: &job.name(),
                kind: job.kind(),
            });
        }
        self.tested
            .replace(jobs.iter().flat_map(Job::members).collect());
        self.reserve(jobs.iter().flat_map(Job::members)).await;
        // A job starts its clocks only once it has a slot.
        let working = stream::iter(jobs.iter().enumerate())
            .map(|(position, job)| async move { (position, self.perform(job).await) })
            .buffer_unordered(self.settings.jobs)
            .collect::<Vec<_>>();
        let waiting = jobs
            .iter()
            .skip(self.settings.jobs)
            .filter_map(|job| match job {
                Job::Target { target, sdk: None } if self.builds_in_place(target) => Some(*target),
                _ => None,
            });
        let downloading = async {
            stream::iter(waiting)
                .for_each_concurrent(DOWNLOADS_AT_ONCE, |target| self.builder.fetch(target))
                .await;
            std::future::pending().await
        };
        let mut reports = tokio::select! {
            biased;
            reports = working => reports,
            never = downloading => never,
        };
        // A later job may have learned a secret that an earlier one shows.
        reports
            .iter_mut()
            .for_each(|(_, report)| report.mask(&self.redactor));
        crate::process::end_strays();
        reports.sort_by_key(|(position, _)| *position);
        reports.into_iter().map(|(_, report)| report).collect()
    }

    async fn perform(&self, job: &Job<'a>) -> TargetReport {
        let started = Instant::now();
        let members = job.members();
        let names: Vec<_> = members.iter().map(|target| target.name.clone()).collect();
        let mut report = TargetReport {
            name: job.name(),
            kind: job.kind(),
            place: Some(Place {
                file: self.config.path.display().to_string(),
                line: members[0].line,
            }),
            rerun: shell_line(
                &[
                    &self.settings.smoke_command[..],
                    &names,
                    &self.settings.rerun_flags,
                ]
                .concat(),
            ),
            ..TargetReport::default()
        };
        let work = async {
            let _port = match members.iter().any(|target| has_fixed_port(target)) {
                true => Some(self.fixed_ports.lock().await),
                false => None,
            };
            let _turn = self.turn(&members, &mut report).await;
            match job {
                Job::Target { target, sdk } => {
                    self.build_and_test(target, *sdk, &mut report).await;
                    if sdk.is_none() && self.is_packaged(target) {
                        self.review_package(target, &mut report).await;
                    }
                }
                Job::Pair { client, server } => self.test_pair(client, server, &mut report).await,
                Job::Parity { members, .. } => self.test_parity(members, &mut report).await,
            }
        };
        if let Err(finding) = panic::caught(&job.name(), work).await {
            report.checks.push(finding);
        }
        report.seconds = started.elapsed().as_secs_f64();
        let ignored: Vec<_> = members
            .iter()
            .flat_map(|target| target.ignore.clone())
            .collect();
        self.settings
            .options
            .conclude(&mut report, &ignored, &self.redactor);
        narrow_rerun(&mut report, &self.settings.options.tests);
        (self.on_event)(Event::Finished(&report));
        report
    }

    async fn build_and_test(
        &self,
        target: &'a Target,
        sdk: Option<&str>,
        report: &mut TargetReport,
    ) {
        report.lang.clone_from(&target.label);
        let started = self.enter(report, Phase::Build);
        let built = match sdk {
            Some(version) => self.build(target, &Deps::Sdk(version.to_owned())).await,
            None => self.shared_build(target).await,
        };
        self.leave(report, Phase::Build, started);
        let built = match built {
            Ok(built) => built,
            Err(finding) => return report.checks.push(finding),
        };
        build::note(&built, report);
        if self.settings.options.build_only {
            report.only = Some(Only::Built);
            return report
                .checks
                .push(VERIFIED.skip("built but not tested, because of --build-only"));
        }
        let started = self.enter(report, Phase::Test);
        match (&target.role, self.pool) {
            (Role::Server(server), Some(pool)) if built.command.is_some() => {
                self.test_warm(pool, target, server, &built, Some(report))
                    .await
            }
            (Role::Server(server), _) => {
                self.test_server(target, server, &built, sdk.is_none(), report)
                    .await
            }
            (Role::Client(client), _) => self.test_client(target, client, &built, report).await,
        }
        self.leave(report, Phase::Test, started);
    }

    fn enter(&self, report: &TargetReport, phase: Phase) -> Instant {
        (self.on_event)(Event::Entered {
            name: &report.name,
            phase,
        });
        Instant::now()
    }

    fn leave(&self, report: &mut TargetReport, phase: Phase, entered: Instant) {
        let start = (entered - self.started).as_secs_f64();
        report.timeline.push(Span {
            phase,
            start,
            seconds: entered.elapsed().as_secs_f64(),
        });
    }

    /// Tells of a failure at once, so that an interruption does not lose it.
    fn tell_failure(&self, name: &str, target: &Target, finding: &Finding) {
        if !target.ignore.contains(&finding.id) {
            (self.on_event)(Event::Failed { name, finding });
        }
    }

    fn timeout(&self, target: &Target) -> Duration {
        self.settings
            .options
            .timeout
            .or(target.timeout)
            .unwrap_or(DEFAULT_TIMEOUT)
    }
}

/// Gives each finding of a test the command for that test alone, and the target too where only
/// tests failed.
fn narrow_rerun(report: &mut TargetReport, chosen: &[String]) {
    let with = |tests: &[String]| {
        let words = tests.iter().flat_map(|name| match name.starts_with('-') {
            true => vec![format!("--test={name}")],
            false => vec!["--test".to_owned(), name.clone()],
        });
        format!("{} {}", report.rerun, shell_line(&Vec::from_iter(words)))
            .trim_end()
            .to_owned()
    };
    for finding in report
        .checks
        .iter_mut()
        .filter(|it| it.status > Status::Pass && !it.test.is_empty())
    {
        finding.rerun = with(std::slice::from_ref(&finding.test));
    }
    let worst = report
        .checks
        .iter()
        .filter(|it| it.status == report.status && it.status > Status::Pass);
    let mut tests = Vec::from_iter(worst.map(|it| it.test.clone()));
    tests.sort();
    tests.dedup();
    report.rerun = with(if tests.first().is_some_and(|it| !it.is_empty()) {
        &tests
    } else {
        chosen
    });
}

fn has_fixed_port(target: &Target) -> bool {
    let Role::Server(server) = &target.role else {
        return false;
    };
    target.run.is_some() && (server.url.as_ref()).is_some_and(|url| !url.contains(crate::net::PORT))
}

pub fn default_jobs() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Whether the job got as far as starting its subject.
pub fn was_tested(report: &TargetReport) -> bool {
    report.timeline.iter().any(|span| span.phase == Phase::Test)
}
