//! Tries the forms of each program that was found, and keeps the first that works.

use super::{Outcome, Subject, parse, remedies};
use crate::config::{CallPolicy, Config, FILE_NAME, Role, Target};
use crate::init::proposal::{Candidate, Proposal};
use crate::outcome::catalogue::build::{REGISTRY, SANDBOX, TOOLCHAIN};
use crate::outcome::catalogue::client::{CONNECT, LISTS};
use crate::outcome::catalogue::server::SHUTDOWN;
use crate::outcome::{Cause, Finding, Status, TargetReport};
use crate::process::sandbox;
use crate::runner::{self, Options, Runner, Settings};
use crate::text::{count, excerpt};

const LONGEST_REASON: usize = 300;

enum Trial {
    Works,
    /// It answers as a server, but then finishes by itself, as a script that tests itself does.
    Finishes,
    /// This machine cannot tell, as for want of a toolchain.
    Untried,
    Fails(Failure),
}

#[derive(Clone)]
struct Failure {
    /// With what the user could do about it, where that is known.
    reason: String,
    shows: Shows,
}

/// What a failure tells of the program, from least to most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Shows {
    /// Silence or a usage message, as any program gives in a wrong form.
    WrongForm,
    Error,
    Need,
}

/// Leaves out what works in no form, unless nothing works and there is no `existing` config.
pub async fn try_forms(
    proposal: &mut Proposal,
    existing: Option<&str>,
    tell: impl Fn(String),
) -> Outcome<()> {
    let path = proposal.root.join(FILE_NAME);
    let all = &mut proposal.candidates;
    let mut open = Vec::from_iter((0..all.len()).filter(|at| !all[*at].forms.is_empty()));
    let mut reasons = vec![None::<Failure>; all.len()];
    let mut last_resorts = vec![None; all.len()];
    for round in 0.. {
        open.retain(|at| round < all[*at].forms.len());
        if open.is_empty() {
            break;
        }
        let how = if round == 0 { "" } else { " in another form" };
        tell(format!("trying {}{how}", count(open.len(), "program")));
        let forms: String = open
            .iter()
            .map(|at| all[*at].forms[round].render())
            .collect();
        let text = format!("{}\n{forms}", existing.unwrap_or_default());
        let config = parse(&text, &path)?;
        let targets = Vec::from_iter(&config.targets[config.targets.len() - open.len()..]);
        let trials = try_all(&text, &config, &targets).await;
        for (at, trial) in std::mem::take(&mut open).into_iter().zip(trials) {
            match trial {
                Trial::Works => {
                    keep(&mut all[at], round);
                    (reasons[at], last_resorts[at]) = (None, None);
                }
                Trial::Finishes => {
                    last_resorts[at].get_or_insert(round);
                    open.push(at);
                }
                Trial::Untried => {}
                Trial::Fails(failure) => {
                    if (reasons[at].as_ref()).is_none_or(|known| failure.shows > known.shows) {
                        reasons[at] = Some(failure);
                    }
                    open.push(at);
                }
            }
        }
    }
    for (at, round) in last_resorts.into_iter().enumerate() {
        if let Some(round) = round {
            keep(&mut all[at], round);
            reasons[at] = None;
        }
    }
    let is_kept = |(candidate, reason): (&Candidate, &Option<_>)| {
        candidate.left_out.is_none() && reason.is_none()
    };
    let has_a_target = existing.is_some() || all.iter().zip(&reasons).any(is_kept);
    for (candidate, reason) in all.iter_mut().zip(reasons) {
        if let Some(failure) = reason.filter(|_| has_a_target || candidate.left_out.is_some()) {
            candidate.left_out = Some(failure.reason);
        }
    }
    Ok(())
}

fn keep(candidate: &mut Candidate, round: usize) {
    let mut form = candidate.forms.swap_remove(round);
    // In the sandbox, the probe will see which of them it really calls.
    form.upstreams.retain(|_| sandbox::availability().is_err());
    (candidate.forms, candidate.left_out) = (vec![form], None);
}

async fn try_all(text: &str, config: &Config, targets: &[&Target]) -> Vec<Trial> {
    let options = Options {
        call: Some(CallPolicy::None),
        lingers: true,
        ..Options::default()
    };
    let reports = run(config, targets, options).await;
    let mut trials = Vec::new();
    for (target, report) in targets.iter().zip(&reports) {
        trials.push(judge(text, config, target, report).await);
    }
    trials
}

/// A report for each of `targets`, without the runs on other SDK versions.
async fn run(config: &Config, targets: &[&Target], options: Options) -> Vec<TargetReport> {
    let settings = Settings::usual(options, Vec::new());
    let mut runner = Runner::new(config, &settings, &|_| {});
    runner.confines_clients = true;
    let jobs = targets
        .iter()
        .map(|target| runner::Job::Target { target, sdk: None });
    runner.run(&Vec::from_iter(jobs)).await
}

async fn judge(text: &str, config: &Config, target: &Target, report: &TargetReport) -> Trial {
    let is_client = matches!(target.role, Role::Client(_));
    let problems = report
        .checks
        .iter()
        .filter(|finding| finding.status > Status::Pass);
    let problems = Vec::from_iter(
        problems.filter(|finding| finding.id != SANDBOX.id || finding.cause != Cause::Other),
    );
    let stops = |finding: &&&Finding| finding.status != Status::Warn;
    let is_untried =
        |finding: &&Finding| [TOOLCHAIN.id, REGISTRY.id].contains(&finding.id.as_str());
    if problems.iter().any(is_untried) || is_client && sandbox::availability().is_err() {
        return Trial::Untried;
    }
    if problems
        .iter()
        .any(|finding| finding.id == SHUTDOWN.id && finding.status == Status::Fail)
    {
        return Trial::Finishes;
    }
    // A server that opens is in the right form, and what else is wrong with it is for `smoke` to say.
    let Some(problem) = problems
        .iter()
        .find(stops)
        .filter(|_| is_client || report.protocol.is_none())
    else {
        return Trial::Works;
    };
    if let Role::Server(server) = &target.role {
        let subject = Subject {
            text,
            path: &config.path,
            target,
            exchanges: Default::default(),
        };
        // The probe goes on to declare the API that the start asked for.
        if problem.cause == Cause::Outage
            || problem.cause == Cause::Refused && subject.asks_an_api().await
        {
            return Trial::Works;
        }
        if remedies::can_mend(target, problem)
            && let Ok((_, explored)) = subject.remedied(server).await
            && explored.has_started
        {
            return Trial::Works;
        }
    }
    let root = format!("{}/", config.root.display());
    let mut reason = excerpt(&problem.problem().replace(&root, ""), LONGEST_REASON);
    let advice = remedies::advice(target, &problem.detail).filter(|_| !is_client);
    let is_silent = problem.cause == Cause::Timeout || problem.id == CONNECT.id;
    let wants_another_server = problem.id == LISTS.id && problem.status == Status::Skip;
    let shows = match &advice {
        _ if wants_another_server => Shows::WrongForm,
        _ if is_silent || remedies::usage(&problem.detail).is_some() => Shows::WrongForm,
        None if problem.status == Status::Fail => Shows::Error,
        _ => Shows::Need,
    };
    reason.extend(advice.map(|advice| format!("; {advice}")));
    Trial::Fails(Failure { reason, shows })
}

/// Why `smoke --packaged` would not pass, if it would not.
pub async fn packaging_fault(config: &Config) -> Option<String> {
    let options = Options {
        call: Some(CallPolicy::None),
        packaged: true,
        ..Options::default()
    };
    let reports = run(config, &Vec::from_iter(&config.targets), options).await;
    reports.iter().find_map(|report| {
        let is_fault = |finding: &&Finding| {
            finding.status == Status::Fail
                || [TOOLCHAIN.id, REGISTRY.id].contains(&finding.id.as_str())
        };
        let fault = report.checks.iter().find(is_fault)?;
        Some(format!(
            "{}: {}",
            report.name,
            excerpt(fault.problem(), LONGEST_REASON)
        ))
    })
}
