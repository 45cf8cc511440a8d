//! `smoke`: builds and tests the targets of `smoke.toml`.

use std::num::NonZeroUsize;

use super::depth::{Depth, flag};
use super::output::{OutputArgs, unless_none_ran};
use super::selection::Selection;
use super::watch::{Standing, watch};
use super::{CommandResult, help, invocation, say};
use crate::config::{Config, Role, Target};
use crate::outcome::{Event, Report, Shard, ShardPlan};
use crate::runner::{self, Against, Job, Options, Runner, Settings};
use crate::toolchain::Deps;
use crate::upstream::Mode;

const EXAMPLES: &str = "\
Examples:
  mcp-smoke smoke                        everything in smoke.toml
  mcp-smoke smoke --base main            what answers differently than on main
  mcp-smoke smoke weather-go -v          one target, with its transcript
  mcp-smoke smoke --lang py,ts --watch   again after each edit
  mcp-smoke smoke --test 'round trip'    one test, and no other call
  mcp-smoke smoke --packaged             what users would install
  mcp-smoke smoke --deep --strict        all checks, and no warning or skip";

/// Build and test the targets of smoke.toml
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten, next_help_heading = help::TARGETS)]
    selection: Selection,
    #[command(flatten)]
    depth: Depth,
    /// Compare each server's answers with those of the commit where HEAD left this ref
    #[arg(long, value_name = "REF", conflicts_with = "build_only", help_heading = help::CHECKS)]
    base: Option<String>,
    /// Accept what has changed in this tool or target since the base. Repeatable
    #[arg(long, value_name = "NAME", requires = "base", help_heading = help::CHECKS)]
    accept: Vec<String>,
    /// Run only this test of smoke.toml, and make no other call. Repeatable
    #[arg(long = "test", value_name = "NAME", conflicts_with_all = ["update_snapshots", "build_only"], help_heading = help::CALLS)]
    tests: Vec<String>,
    /// Where servers' API requests go [default: stand-in with fixtures or `openapi`, else live]
    #[arg(long, value_name = "MODE", ignore_case = true, help_heading = help::CHECKS)]
    upstream: Option<Mode>,
    /// Which versions of the dependencies to build on
    #[arg(long, default_value = "locked", ignore_case = true, help_heading = help::BUILDS)]
    deps: DepsChoice,
    /// Pack each target as for publishing, install it afresh, and test that
    #[arg(long, help_heading = help::BUILDS)]
    packaged: bool,
    /// How many targets run at once [default: one for each core]
    #[arg(short, long, value_name = "N", help_heading = help::TARGETS)]
    jobs: Option<NonZeroUsize>,
    /// Run only part K of N; `report` merges the parts
    #[arg(long, value_name = "K/N", conflicts_with = "watch", help_heading = help::TARGETS)]
    shard: Option<Shard>,
    /// Keep running, and test a target again when its inputs change
    #[arg(long, help_heading = help::TARGETS)]
    watch: bool,
    /// Build even what has not changed
    #[arg(long, help_heading = help::BUILDS)]
    no_cache: bool,
    /// Build, and test nothing
    #[arg(long, conflicts_with_all = ["deep", "strict", "update_snapshots"], help_heading = help::BUILDS)]
    build_only: bool,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DepsChoice {
    /// Those of the lock files
    Locked,
    /// The newest that the manifests allow, in a scratch copy
    Latest,
}

pub async fn run(args: Args) -> CommandResult {
    let run = async |config: &Config, targets: &[&Target], standing: &mut Standing| {
        args.run_once(config, targets, standing).await
    };
    if args.watch {
        let reports =
            [&args.output.json, &args.output.junit, &args.output.html].map(Option::as_ref);
        return watch(&args.selection, &reports, run).await;
    }
    let config = args.selection.load()?;
    run(
        &config,
        &args.selection.targets(&config)?,
        &mut Standing::default(),
    )
    .await
}

impl Args {
    fn settings(&self, keep_transcripts: bool, against: Option<Against>) -> Settings {
        let is_latest = self.deps == DepsChoice::Latest;
        let is_ci = crate::process::user::is_ci();
        Settings {
            options: Options {
                upstream: self.upstream,
                tests: self.tests.clone(),
                build_only: self.build_only,
                packaged: self.packaged,
                ..self.depth.options(keep_transcripts)
            },
            jobs: self
                .jobs
                .map_or_else(runner::default_jobs, NonZeroUsize::get),
            use_cache: !self.no_cache,
            deps: if is_latest {
                Deps::Latest
            } else {
                Deps::Locked
            },
            requires_toolchains: is_ci
                || !self.selection.names.is_empty()
                || !self.selection.langs.is_empty(),
            smoke_command: invocation::smoke(self.selection.config.as_deref()),
            rerun_flags: [
                self.depth.words(),
                flag("--upstream", self.upstream),
                flag("--deps", is_latest.then_some(self.deps)),
                Vec::from_iter(self.packaged.then(|| "--packaged".into())),
                Vec::from_iter(
                    self.base
                        .iter()
                        .flat_map(|base| ["--base".into(), base.clone()]),
                ),
                Vec::from_iter(self.accept.iter().map(|name| format!("--accept={name}"))),
            ]
            .concat(),
            against,
        }
    }

    async fn run_once(
        &self,
        config: &Config,
        targets: &[&Target],
        standing: &mut Standing,
    ) -> CommandResult {
        let output = self.output.open()?;
        let has_snapshot = |target: &&Target| matches!(&target.role, Role::Server(server) if server.snapshot.is_some());
        if self.depth.update_snapshots && !targets.iter().any(has_snapshot) {
            say(
                "note: --update-snapshots writes nothing, since no chosen server has a `snapshot` folder",
            );
        }
        if self.base.is_some() && self.upstream == Some(Mode::Record) {
            return Err(
                "--base cannot be used with `--upstream record`; record first, and then compare"
                    .into(),
            );
        }
        let against = Against::find(self.base.as_deref(), &self.accept, &config.root).await?;
        let settings = self.settings(output.wants_transcripts(), against);
        let targets = crate::config::with_tests(targets, &self.tests)?;
        let planned = runner::plan(&targets, self.depth.deep && self.tests.is_empty());
        let names = planned.iter().map(Job::name).collect();
        let is_ours =
            |(position, _): &(usize, Job)| self.shard.is_none_or(|shard| shard.holds(*position));
        let jobs: Vec<_> = planned
            .into_iter()
            .enumerate()
            .filter(is_ours)
            .map(|(_, job)| job)
            .filter(|job| standing.is_due(job))
            .collect();
        let shard = self.shard.map(|shard| {
            let mut flags = settings.rerun_flags.clone();
            flags.extend(self.tests.iter().map(|name| format!("--test={name}")));
            flags.extend(self.build_only.then(|| "--build-only".into()));
            flags.extend((self.depth.update_snapshots).then(|| "--update-snapshots".into()));
            ShardPlan {
                shard,
                planned: names,
                flags: Some(flags),
            }
        });
        let fresh = {
            let on_event = |event: Event| output.event(event);
            let runner = Runner::new(config, &settings, &on_event);
            output.expect(runner.redactor(), shard.clone());
            runner.run(&jobs).await
        };
        let report = Report {
            shard,
            ..Report::new(standing.with(fresh))
        };
        let outcome = output.finish(&report)?;
        // One shard of several may well be empty; `report` judges them together.
        if self.shard.is_some_and(|it| it.count > 1) || self.watch || self.build_only {
            return Ok(outcome);
        }
        unless_none_ran(outcome, &report)
    }
}
