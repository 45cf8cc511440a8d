//! Runs a client against the mock, a real server or a stand-in model, and judges it.

mod calls;
mod chat;
mod connection;
mod conversation;
mod limits;
mod messages_api;
mod model;
mod pair;
mod reader;
mod record;
mod run;
mod scenario;
mod standalone;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

pub use self::limits::CallLimits;
use self::record::RunRecord;
pub use self::run::ClientRun;
use self::run::Server;
pub use self::standalone::standalone;
use crate::config;
use crate::mcp::Revision;
use crate::mcp::client::Endpoint;
use crate::mock::{Scenario, launchers};
use crate::outcome::catalogue::{client, upstream};
use crate::outcome::{Finding, Status, has_failure};
use crate::process::describe_exit;
use crate::secrets::Redactor;
use crate::upstream::{Mode, Upstreams};

const MOST_TRANSCRIPT_LINES: usize = 200;

#[derive(Default)]
pub struct Observed {
    pub findings: Vec<Finding>,
    pub protocol: Option<Revision>,
    pub transcript: Vec<String>,
}

impl Observed {
    fn only(finding: Finding) -> Self {
        let mut observed = Self::default();
        observed.findings.push(finding);
        observed
    }

    /// One fault is one finding, however many runs show it.
    fn add(&mut self, finding: Finding) {
        let is_repeat = self.findings.iter().any(|it| it.message == finding.message);
        if finding.status == Status::Pass || !is_repeat {
            self.findings.push(finding);
        }
    }

    fn add_transcript(&mut self, record: RunRecord) {
        let protocol = record.conversations.iter().find_map(|it| it.protocol);
        self.protocol = self.protocol.or(protocol);
        let lines = (record.conversations.into_iter()).flat_map(|it| it.transcript);
        self.transcript.extend(lines.take(MOST_TRANSCRIPT_LINES));
        let end = (record.status).map_or("ran out of time".to_owned(), describe_exit);
        self.transcript.push(format!("the client {end}"));
    }
}

/// One run for each scenario, in turn. After a failure in `basic` the rest would only repeat it.
pub async fn scenarios(
    run: &ClientRun<'_>,
    scenarios: &[Scenario],
    on_failure: &dyn Fn(&Finding),
) -> Observed {
    let mut all = Observed::default();
    let mut chosen: BTreeSet<_> = scenarios.iter().copied().collect();
    // One that cannot apply is a skip only if it was picked out.
    let is_deep = Scenario::deep().iter().all(|it| chosen.contains(it));
    chosen.retain(|scenario| {
        let need = match scenario {
            it if it.needs_stdio() && !launchers::are_used_by(run.command) => "{server}",
            it if it.needs_http() && !run.command.mentions(launchers::URL) => "{url}",
            _ => return true,
        };
        let skip =
            client::SCENARIOS.skip(format!("`{scenario}` needs a client that takes `{need}`"));
        all.findings
            .extend((!is_deep).then(|| skip.about(scenario.to_string())));
        false
    });
    while let Some(scenario) = chosen.pop_first() {
        let record = match run.against(Server::Mock(scenario)).await {
            Ok(record) => record,
            Err(not_started) => return Observed::only(not_started),
        };
        for mut finding in scenario::judge(scenario, &record) {
            if finding.id == client::EMPTY_CURSOR.id
                && finding.status == Status::Warn
                && run.is_on_go_sdk().await
            {
                finding = client::LISTS.pass(
                    "the client listed the first page; Go's SDK cannot follow an empty cursor",
                );
            }
            if finding.id == client::PAGINATION.id && finding.status != Status::Pass && is_deep {
                chosen.remove(&Scenario::EmptyCursor);
            }
            let finding = finding.about(scenario.to_string());
            if finding.status == Status::Fail {
                on_failure(&finding);
            }
            all.add(finding);
        }
        let is_stuck = has_failure(&all.findings) || record.basic_failure().is_some();
        if scenario == Scenario::Basic && is_stuck && !chosen.is_empty() {
            let rest: Vec<_> = std::mem::take(&mut chosen)
                .iter()
                .map(Scenario::to_string)
                .collect();
            let message = format!("not run until `basic` passes: {}", rest.join(", "));
            all.findings.push(client::SCENARIOS.skip(message));
        } else if scenario == Scenario::Basic && is_deep {
            chosen.retain(|later| scenario::out_of_reach(*later, &record).is_none());
        }
        all.transcript.push(format!("scenario {scenario}"));
        all.add_transcript(record);
    }
    all
}

/// A finding's subject is `client` or `server`, whichever is at fault.
pub async fn pair(run: &ClientRun<'_>, server: &Endpoint, limits: &CallLimits) -> Observed {
    let server = match server {
        Endpoint::Http(server) => Server::Http(server, limits),
        Endpoint::Stdio(_) if run.command.mentions(launchers::URL) => {
            let message =
                "a stdio server needs a client that starts it; give it `{server}` and no `{url}`";
            return Observed::only(client::CONNECT.skip(message).about("client"));
        }
        Endpoint::Stdio(server) => Server::Stdio(server, limits),
    };
    let mut observed = Observed::default();
    match run.against(server).await {
        Ok(record) => {
            observed.findings = pair::judge(&record);
            observed.add_transcript(record);
        }
        Err(fault) if fault.subject.is_empty() => observed.findings.push(fault.about("client")),
        Err(fault) => observed.findings.push(fault),
    }
    observed
}

/// A chat in `basic`. If that holds, one in each scenario that needs a call.
pub async fn chat(run: &ClientRun<'_>, chat: &config::Chat, secrets: &Redactor) -> Observed {
    let mut all = Observed::default();
    let mut chosen = BTreeSet::from([
        Scenario::Basic,
        Scenario::ErrorResult,
        Scenario::InputRequired,
    ]);
    while let Some(scenario) = chosen.pop_first() {
        let subject = match scenario {
            Scenario::Basic => "chat".to_owned(),
            other => format!("chat, {other}"),
        };
        let (record, findings, requests) = match chat_once(run, scenario, chat, secrets).await {
            Ok(outcome) => outcome,
            Err(not_started) => return Observed::only(not_started.about(subject)),
        };
        if scenario == Scenario::Basic {
            let holds = !has_failure(&findings);
            chosen.retain(|later| holds && scenario::out_of_reach(*later, &record).is_none());
        }
        findings
            .into_iter()
            .for_each(|it| all.add(it.about(&subject)));
        all.transcript.push(subject);
        all.add_transcript(record);
        all.transcript.extend(requests);
    }
    all
}

/// The run, its findings, and a line for each request to the model.
async fn chat_once(
    run: &ClientRun<'_>,
    scenario: Scenario,
    chat: &config::Chat,
    secrets: &Redactor,
) -> Result<(RunRecord, Vec<Finding>, Vec<String>), Finding> {
    let declared = std::slice::from_ref(&chat.upstream);
    let model = Upstreams::start(declared, Some(Mode::StandIn), run.timeout, secrets, false).await;
    let model = model.map_err(|error| upstream::FIXTURE.fail(error.to_string()))?;
    let uses = chat.upstream.fixtures.as_deref().map(model::scripted_uses);
    let expected = chat::expectations(chat, uses.unwrap_or_default())?;
    let first_refusal = Arc::new(OnceLock::new());
    let noted = first_refusal.clone();
    model.refuse_with(Box::new(move |path, headers, body| {
        let refusal = messages_api::refusal(path, headers, body)?;
        noted.get_or_init(|| refusal.reason.clone());
        Some((refusal.status, refusal.body()))
    }));

    let mut command = run.command.clone();
    command.env.extend(chat.env.clone());
    let run = ClientRun {
        command: &model.apply(command),
        stdin: &chat.stdin,
        timeout: run.timeout,
    };
    let record = run.against(Server::Mock(scenario)).await?;
    let exchanges = model.since(0);
    let mut findings = chat::judge(&record, chat, &expected, &exchanges);
    if let Some(reason) = first_refusal.get() {
        chat::blame_refusal(&mut findings, &record, reason, &exchanges);
    }
    if scenario != Scenario::Basic {
        findings = chat::in_scenario(scenario::judge(scenario, &record), findings);
    }
    let requests = exchanges
        .iter()
        .take(20)
        .map(|it| format!("to the model: {}", it.request));
    Ok((record, findings, requests.collect()))
}
