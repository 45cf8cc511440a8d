//! Holds what a session showed against the rules of hosts, and tries what only they would do.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::attempt::Attempt;
use super::calling::Called;
use super::driver::Driver;
use super::launch::{Conditions, Launch};
use super::probes::calls::can_repeat;
use super::{excuse, failure};
use crate::checks::hosts::{self, Answer, Demand, Offer};
use crate::mcp::Revision;
use crate::mcp::client::{self, Endpoint, Wanted};
use crate::mcp::lists::TOOLS;
use crate::outcome::catalogue::tool::{HOSTS, SCHEMA};
use crate::outcome::{Finding, Status};
use crate::schema;

pub type Verdicts = BTreeMap<String, Status>;

/// Keeps the result of a call to `tool` for the next judgement.
pub fn note(server: &mut Driver<'_>, tool: &str, attempt: &Attempt) {
    server
        .answers
        .extend(attempt.reply.iter().map(|result| Answer {
            tool: tool.to_owned(),
            result: result.clone(),
            took: attempt.took,
        }));
}

/// Adds the findings, and worsens the verdicts of earlier sessions where it must.
pub async fn judge(server: &mut Driver<'_>, called: &[Called], verdicts: &mut Verdicts) {
    let run = server.run;
    let (mut tried, mut revision, mut may_be_late) = (Offer::default(), None, false);
    for (_, demand) in hosts::demands(run.hosts) {
        match demand {
            Demand::Tolerates(key) => tried.strict = refusing(server, called, key).await,
            Demand::Opens(asked) if asked != server.seen.revision => revision = Some(asked),
            // Otherwise the start that has worked was within the limit.
            Demand::StartSeconds(most) => may_be_late |= run.timeout > Duration::from_secs(most),
            _ => {}
        }
    }
    if revision.is_some() || may_be_late && matches!(run.endpoint, Endpoint::Stdio(_)) {
        let asked = revision.unwrap_or(server.seen.revision);
        let mut opened = open(server, asked).await;
        if opened.is_err() {
            // It may only be unable to run twice at once.
            server.close().await;
            opened = open(server, asked).await;
        }
        match opened {
            Ok(took) => tried.start = took,
            Err(finding) if finding.status == Status::Fail && revision.is_some() => {
                tried.refusal = Some(finding.message);
            }
            Err(finding) => server.add_once(finding),
        }
    }
    conclude(server, tried, verdicts).await;
}

/// The same, for the calls that tests have made since.
pub async fn judge_tests(server: &mut Driver<'_>, verdicts: &mut Verdicts) {
    if !server.answers.is_empty() {
        conclude(server, Offer::default(), verdicts).await;
    }
}

async fn conclude(server: &mut Driver<'_>, tried: Offer, verdicts: &mut Verdicts) {
    let Some(tools) = server.seen.lists.get(TOOLS.method).cloned() else {
        return;
    };
    let live = server.process.iter().map(|it| &it.session.notifications);
    let reports_progress = (live.chain([&server.seen.notifications]).flatten())
        .any(|it| it["method"] == "notifications/progress");
    let offer = Offer {
        opening: server.seen.opening.clone(),
        tools,
        pages: server.tool_pages,
        is_on_stdio: matches!(server.run.endpoint, Endpoint::Stdio(_)),
        reports_progress,
        answers: std::mem::take(&mut server.answers),
        ..tried
    };
    let named = server.run.hosts.to_vec();
    let (mut findings, found) = schema::off_thread(move || hosts::judge(&offer, &named)).await;
    // No host is known to take a schema that is itself at fault.
    let is_unsound = server
        .findings
        .iter()
        .any(|it| it.id == SCHEMA.id && it.status != Status::Pass);
    let best = if is_unsound {
        Status::Skip
    } else {
        Status::Pass
    };
    for (host, status) in found {
        let verdict = verdicts.entry(host).or_default();
        *verdict = status.max(best).max(*verdict);
    }
    // Sizes and times differ from call to call, but the fix does not.
    let fix = |it: &Finding| {
        (
            it.subject.clone(),
            it.message.rsplit("; ").next().map(str::to_owned),
        )
    };
    let known = server.findings.iter().filter(|it| it.id == HOSTS.id);
    let known: std::collections::HashSet<_> = known.map(fix).collect();
    findings.retain(|it| !known.contains(&fix(it)));
    server.add(findings);
}

/// How long a further process takes to answer an opening in `revision`.
async fn open(server: &Driver<'_>, revision: Revision) -> Result<Duration, Finding> {
    let (run, wanted) = (server.run, Wanted::Revision(revision));
    let launch = Launch::prepare(run, Conditions::default()).await?;
    let started = Instant::now();
    let opened = client::open(&launch.endpoint, wanted, false, run.timeout, server.log).await;
    let took = started.elapsed();
    let outcome = match opened {
        Ok((session, _)) => {
            session.close().await;
            Ok(took)
        }
        Err(error) => {
            Err(
                excuse::for_opening(run, &error, &run.upstreams.since(launch.traffic_mark))
                    .unwrap_or_else(|| failure::of_opening(run, error)),
            )
        }
    };
    // The wire is judged in the revision under test.
    server.log.take_anomalies();
    outcome
}

/// The harmless tools that fail with the argument `key` added, and work again without it.
async fn refusing(server: &mut Driver<'_>, called: &[Called], key: &str) -> Vec<String> {
    let works = |it: Attempt| it.reply.is_ok() && it.error.is_none();
    let mut names = Vec::new();
    for call in called.iter().filter(|it| can_repeat(it)) {
        let mut arguments = call.arguments.clone();
        arguments[key] = true.into();
        if call.again(server, &arguments).await.map(works) == Some(false)
            && call.again(server, &call.arguments).await.is_some_and(works)
        {
            names.push(call.tool.name.clone());
        }
    }
    names
}
