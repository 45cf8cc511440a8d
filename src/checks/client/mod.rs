//! Runs a client against the mock, a real server or a stand-in model, and judges it.

mod chat;
mod conversation;
mod model;
mod pair;
mod reader;
mod record;
mod run;
mod scenario;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::collections::BTreeSet;

use self::record::RunRecord;
pub use self::run::ClientRun;
use self::run::Server;
use crate::config;
use crate::mcp::Revision;
use crate::mock::{Scenario, launchers};
use crate::outcome::catalogue::{client, upstream};
use crate::outcome::{Finding, Status, has_failure};
use crate::process::{CommandSpec, describe_exit};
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
pub async fn scenarios(run: &ClientRun<'_>, scenarios: &[Scenario]) -> Observed {
    let mut all = Observed::default();
    let mut chosen: BTreeSet<_> = scenarios.iter().copied().collect();
    if !launchers::are_used_by(run.command) {
        chosen.remove(&Scenario::StderrFlood);
    }
    while let Some(scenario) = chosen.pop_first() {
        let record = match run.against(Server::Mock(scenario)).await {
            Ok(record) => record,
            Err(not_started) => return Observed::only(not_started),
        };
        for finding in scenario::judge(scenario, &record) {
            let is_repeat = all.findings.iter().any(|it| it.message == finding.message);
            if finding.status == Status::Pass || !is_repeat {
                all.findings.push(finding.about(scenario.to_string()));
            }
        }
        all.transcript.push(format!("scenario {scenario}"));
        all.add_transcript(record);
        if scenario == Scenario::Basic && has_failure(&all.findings) && !chosen.is_empty() {
            let rest: Vec<_> = chosen.iter().map(Scenario::to_string).collect();
            let message = format!("not run until `basic` passes: {}", rest.join(", "));
            all.findings.push(client::SCENARIOS.skip(message));
            break;
        }
    }
    all
}

/// A finding's subject is `client` or `server`, whichever is at fault.
pub async fn pair(run: &ClientRun<'_>, server: &CommandSpec) -> Observed {
    if run.command.mentions(launchers::URL) {
        let message =
            "a pair needs a client that starts its server; give it `{server}` rather than `{url}`";
        return Observed::only(client::CONNECT.skip(message).about("client"));
    }
    let mut observed = Observed::default();
    match run.against(Server::Real(server)).await {
        Ok(record) => {
            observed.findings = pair::judge(&record);
            observed.add_transcript(record);
        }
        Err(not_started) => observed.findings.push(not_started.about("client")),
    }
    observed
}

pub async fn chat(run: &ClientRun<'_>, chat: &config::Chat, secrets: &Redactor) -> Observed {
    let mut observed = Observed::default();
    observed.transcript.push("chat".to_owned());
    let findings = try_chat(run, chat, secrets, &mut observed).await;
    let findings = findings.unwrap_or_else(|not_started| vec![not_started]);
    observed.findings = findings.into_iter().map(|it| it.about("chat")).collect();
    observed
}

async fn try_chat(
    run: &ClientRun<'_>,
    chat: &config::Chat,
    secrets: &Redactor,
    observed: &mut Observed,
) -> Result<Vec<Finding>, Finding> {
    let declared = std::slice::from_ref(&chat.upstream);
    let model = Upstreams::start(declared, Some(Mode::StandIn), run.timeout, secrets, false).await;
    let model = model.map_err(|error| upstream::FIXTURE.fail(error.to_string()))?;
    let uses = chat.upstream.fixtures.as_deref().map(model::scripted_uses);
    let expected = chat::expectations(chat, uses.unwrap_or_default())?;

    let mut command = run.command.clone();
    command.env.extend(chat.env.clone());
    let run = ClientRun {
        command: &model.apply(command),
        stdin: &chat.stdin,
        timeout: run.timeout,
    };
    let record = run.against(Server::Mock(Scenario::Basic)).await?;
    let exchanges = model.since(0);
    let findings = chat::judge(&record, chat, &expected, &exchanges);
    observed.add_transcript(record);
    let requests = exchanges.iter().take(20).map(|it| &it.request);
    (observed.transcript).extend(requests.map(|it| format!("to the model: {it}")));
    Ok(findings)
}
