//! Whose fault it is when a real client and a real server do not get on.

use std::collections::BTreeSet;

use super::conversation::{Call, Conversation};
use super::trial::{Trial, refusal};
use crate::checks::printed;
use crate::json::shortened;
use crate::mcp::definitions::Sender;
use crate::mcp::{Revision, code, meta};
use crate::outcome::catalogue::client;
use crate::outcome::{Finding, Status, has_failure};
use crate::text::excerpt;

/// A client that leaves sooner than this has not given its server a chance.
const FAIR_WAIT_MILLIS: u64 = 1000;

pub fn judge(trial: &Trial) -> Vec<Finding> {
    let mut findings = Vec::new();
    for side in [Sender::Client, Sender::Server] {
        findings.extend(
            trial
                .faults_of(side)
                .into_iter()
                .map(|fault| fault.about(side.to_string())),
        );
    }
    if !has_failure(&findings) {
        findings.push(outcome(trial));
    }
    findings
}

fn outcome(trial: &Trial) -> Finding {
    let Some(shortfall) = trial.shortfall() else {
        // The client may have shrugged off a later page's error, or a crash.
        let failure = trial
            .conversations
            .last()
            .and_then(|last| server_failure(trial, last));
        return failure.unwrap_or_else(|| {
            client::LISTS.pass("the client listed the server's tools and exited 0")
        });
    };
    let elsewhere = trial
        .conversations
        .iter()
        .rfind(|it| !it.calls.is_empty() || it.server_end.is_some());
    let cause = no_shared_revision(trial).or_else(|| server_failure(trial, elsewhere?));
    match cause.or_else(|| without_tools(trial)) {
        Some(finding) => trial.with_output(finding),
        None => shortfall.about("client"),
    }
}

fn is_opening(call: &Call) -> bool {
    matches!(call.method.as_str(), "initialize" | "server/discover")
}

fn asked_version(call: &Call) -> Option<&str> {
    let params = &call.params;
    params["protocolVersion"]
        .as_str()
        .or(params["_meta"][meta::PROTOCOL_VERSION].as_str())
}

fn no_shared_revision(trial: &Trial) -> Option<Finding> {
    let last = trial
        .calls()
        .next_back()
        .filter(|_| !trial.has_listed_tools())?;
    let asked: BTreeSet<_> = trial.calls().filter_map(asked_version).collect();
    let tried_one_era = trial
        .calls()
        .all(|call| call.revision.era() == last.revision.era());
    let answer = if let Some(error) = last.error() {
        let means_another_era = matches!(
            error["code"].as_i64(),
            Some(code::INVALID_REQUEST | code::METHOD_NOT_FOUND | code::INVALID_PARAMS)
        );
        let is_about_versions =
            error["code"] == code::UNSUPPORTED_VERSION || tried_one_era && means_another_era;
        if !is_about_versions || trial.calls().any(|call| call.result().is_some()) {
            return None;
        }
        format!("refused `{}` with {}", last.method, refusal(error))
    } else {
        let result = last.result().filter(|_| is_opening(last))?;
        let offered = match result["supportedVersions"].as_array() {
            Some(versions) => versions.iter().filter_map(|it| it.as_str()).collect(),
            None => vec![Revision::of_handshake(result)?.as_str()],
        };
        if offered.iter().any(|it| asked.contains(it))
            || trial.conversations.iter().any(|it| it.accepted_handshake)
        {
            return None;
        }
        format!("offered {}", offered.join(", "))
    };
    let asked = excerpt(&Vec::from_iter(asked).join(" and "), 80);
    let message = format!(
        "the client and the server share no revision: the client asked for {asked}, and the server {answer}"
    );
    Some(client::PAIR_REVISION.fail(message))
}

fn server_failure(trial: &Trial, conversation: &Conversation) -> Option<Finding> {
    let Conversation {
        calls,
        server_end,
        server_stderr,
        ..
    } = conversation;
    // A refused or ignored probe is no fault once the client has gone on to something else.
    let last = calls
        .iter()
        .rfind(|call| is_opening(call) || call.method == "tools/list");
    let unanswered = last.filter(|call| call.reply.is_none());
    let crash = server_end
        .as_ref()
        .filter(|end| end.unasked && (!end.cleanly || !trial.has_listed_tools()));
    let mut evidence = String::new();
    let what = if let Some(end) = crash {
        let when = unanswered.map(|call| format!(" before answering `{}`", call.method));
        let why = printed::cause(server_stderr);
        format!("{}{}{}", end.how, when.unwrap_or_default(), why)
    } else if let Some(call) = unanswered {
        let waited = conversation
            .closed_at
            .map(|closed| closed.saturating_sub(call.asked_at));
        if waited.is_some_and(|millis| millis < FAIR_WAIT_MILLIS) {
            return None;
        }
        format!("did not answer `{}`", call.method)
    } else {
        let call = last?;
        match (call.error(), call.result()) {
            (Some(_), _) if call.method == "tools/list" && lacks_tools(trial) => return None,
            (Some(error), _) => {
                evidence = shortened(error, 2000);
                format!("refused `{}` with {}", call.method, refusal(error))
            }
            (_, Some(result))
                if call.method == "initialize" && Revision::of_handshake(result).is_none() =>
            {
                format!(
                    "answered `initialize` with {}, which is no revision of that handshake",
                    shortened(&result["protocolVersion"], 40)
                )
            }
            _ => return None,
        }
    };
    let finding = client::PAIR_SERVER
        .fail(format!("the server {what}"))
        .about("server");
    Some(
        finding
            .detail(evidence)
            .output("the server's stderr", &tail(server_stderr)),
    )
}

fn tail(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .rev()
        .take(40)
        .map(|line| excerpt(line, 400))
        .collect();
    Vec::from_iter(lines.into_iter().rev()).join("\n")
}

fn lacks_tools(trial: &Trial) -> bool {
    let opening = trial
        .calls()
        .filter(|call| is_opening(call))
        .filter_map(Call::result)
        .next_back();
    opening.is_some_and(|result| result["capabilities"].get("tools").is_none())
}

fn without_tools(trial: &Trial) -> Option<Finding> {
    let message = "the server declares no tools, and a pair is verified by listing them";
    (lacks_tools(trial) && !trial.has_listed_tools() && trial.status.is_some())
        .then(|| client::LISTS.finding(Status::Skip, message).about("server"))
}
