//! Runs a client against the mock, a real server or a stand-in model, and judges it.

mod chat;
mod conversation;
mod model;
mod pair;
mod reader;
mod scenario;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod trial;

use std::collections::BTreeSet;
use std::time::Duration;

use self::trial::{Opponent, Trial};
use crate::config;
use crate::mcp::Revision;
use crate::mock::{Scenario, launchers};
use crate::outcome::catalogue::{client, upstream};
use crate::outcome::{Finding, Status, has_failure};
use crate::process::CommandSpec;
use crate::secrets::Redactor;
use crate::upstream::{Mode, Upstreams};

pub struct ClientRun<'a> {
    /// With its placeholders still in it.
    pub command: &'a CommandSpec,
    pub stdin: &'a str,
    /// For each whole run of the client.
    pub timeout: Duration,
}

#[derive(Default)]
pub struct Observed {
    pub findings: Vec<Finding>,
    pub protocol: Option<Revision>,
    pub transcript: Vec<String>,
}

impl Observed {
    fn only(finding: Finding) -> Self {
        Self {
            findings: vec![finding],
            ..Self::default()
        }
    }

    fn about(mut self, subject: &str) -> Self {
        self.findings = self
            .findings
            .into_iter()
            .map(|it| it.about(subject))
            .collect();
        self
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
        let one = match Trial::run(run, Opponent::Mock(scenario)).await {
            Ok(trial) => {
                let findings = scenario::judge(scenario, &trial);
                trial.observed(findings).about(&scenario.to_string())
            }
            Err(unstarted) => return unstarted,
        };
        let is_hopeless = scenario == Scenario::Basic && has_failure(&one.findings);
        all.protocol = all.protocol.or(one.protocol);
        all.transcript.push(format!("scenario {scenario}"));
        all.transcript.extend(one.transcript);
        for finding in one.findings {
            let is_repeat = all
                .findings
                .iter()
                .any(|earlier| earlier.message == finding.message);
            if finding.status == Status::Pass || !is_repeat {
                all.findings.push(finding);
            }
        }
        if is_hopeless && !chosen.is_empty() {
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
    match Trial::run(run, Opponent::Real(server)).await {
        Ok(trial) => {
            let findings = pair::judge(&trial);
            trial.observed(findings)
        }
        Err(unstarted) => unstarted.about("client"),
    }
}

pub async fn chat(run: &ClientRun<'_>, chat: &config::Chat, secrets: &Redactor) -> Observed {
    let (Ok(mut observed) | Err(mut observed)) = try_chat(run, chat, secrets).await;
    observed.transcript.insert(0, "chat".to_owned());
    observed.about("chat")
}

async fn try_chat(
    run: &ClientRun<'_>,
    chat: &config::Chat,
    secrets: &Redactor,
) -> Result<Observed, Observed> {
    let declared = std::slice::from_ref(&chat.upstream);
    let model = Upstreams::start(declared, Some(Mode::StandIn), run.timeout, secrets).await;
    let model = model.map_err(|error| Observed::only(upstream::FIXTURE.fail(error.to_string())))?;
    let uses = chat.upstream.fixtures.as_deref().map(model::scripted_uses);
    let expected = chat::expectations(chat, uses.unwrap_or_default()).map_err(Observed::only)?;

    let mut command = run.command.clone();
    command.env.extend(chat.env.clone());
    let command = model.apply(command);
    let run = ClientRun {
        command: &command,
        stdin: &chat.stdin,
        timeout: run.timeout,
    };
    let trial = Trial::run(&run, Opponent::Mock(Scenario::Basic)).await?;
    let exchanges = model.since(0);
    let findings = chat::judge(&trial, chat, &expected, &exchanges);
    let mut observed = trial.observed(findings);
    let requests = exchanges
        .iter()
        .map(|it| format!("to the model: {}", it.request));
    observed.transcript.extend(requests.take(20));
    Ok(observed)
}
