//! Whose fault it is when a real client and a real server do not get on.

use std::collections::BTreeSet;
use std::time::Duration;

use super::conversation::{Call, Conversation};
use super::record::RunRecord;
use crate::checks::diagnose::printed;
use crate::json::shortened;
use crate::mcp::definitions::Sender;
use crate::mcp::{Revision, code, meta};
use crate::mock::gate::WITHHELD;
use crate::outcome::catalogue::client;
use crate::outcome::{Finding, has_failure};
use crate::text::excerpt;

/// A client that leaves sooner than this has not given its server a chance.
const FAIR_WAIT: Duration = Duration::from_secs(1);

pub fn judge(run: &RunRecord) -> Vec<Finding> {
    let mut findings = Vec::new();
    for side in [Sender::Client, Sender::Server] {
        let faults = run.faults_of(side).into_iter();
        findings.extend(faults.map(|fault| fault.about(side.to_string())));
    }
    if !has_failure(&findings) {
        findings.push(outcome(run));
    }
    findings
}

fn outcome(run: &RunRecord) -> Finding {
    let mut latest = run.conversations.iter().rev();
    let Some(failure) = run.basic_failure() else {
        // The client may have shrugged off a later page's error, or a crash.
        let failure = latest.next().and_then(|last| server_failure(run, last));
        let pass = client::LISTS.pass(format!("the client {} and exited 0", run.use_of_tools()));
        return failure.unwrap_or(pass);
    };
    if run.conversations.iter().any(|it| !it.login.is_empty()) && !run.has_listed_tools() {
        let message = "the server asks for a login; give it an `Authorization` header in `headers`";
        return client::LISTS.skip(message).about("server");
    }
    let is_withheld = |call: &&Call| {
        call.error()
            .is_some_and(|error| error["message"] == WITHHELD)
    };
    if let Some(call) = run.calls().find(is_withheld) {
        let message = format!(
            "the client {} after we withheld its call of {}; a client may call any tool of a server with `sandbox = true` and no live upstream, but for those in `except`",
            run.ending(),
            shortened(&call.params["name"], 80)
        );
        return run.with_output(client::LISTS.skip(message).about("client"));
    }
    let used = latest.find(|it| !it.calls.is_empty() || it.early_end.is_some());
    let cause = no_shared_revision(run).or_else(|| server_failure(run, used?));
    match cause.or_else(|| without_tools(run)) {
        Some(finding) => run.with_output(finding),
        None => failure.about("client"),
    }
}

fn is_opening(call: &Call) -> bool {
    matches!(call.method.as_str(), "initialize" | "server/discover")
}

fn asked_version(call: &Call) -> Option<&str> {
    let modern = call.params["_meta"][meta::PROTOCOL_VERSION].as_str();
    call.params["protocolVersion"].as_str().or(modern)
}

fn no_shared_revision(run: &RunRecord) -> Option<Finding> {
    let last = (run.calls().next_back()).filter(|_| !run.has_listed_tools())?;
    let asked: BTreeSet<_> = run.calls().filter_map(asked_version).collect();
    let tried_one_era = (run.calls()).all(|it| it.revision.era() == last.revision.era());
    let answer = if let Some(error) = last.error() {
        let means_another_era = matches!(
            error["code"].as_i64(),
            Some(code::INVALID_REQUEST | code::METHOD_NOT_FOUND | code::INVALID_PARAMS)
        );
        let is_about_versions =
            error["code"] == code::UNSUPPORTED_VERSION || tried_one_era && means_another_era;
        if !is_about_versions || run.calls().any(|call| call.result().is_some()) {
            return None;
        }
        format!("refused `{}` with {}", last.method, last.refusal()?)
    } else {
        let result = last.result().filter(|_| is_opening(last))?;
        let offered = match result["supportedVersions"].as_array() {
            Some(versions) => versions.iter().filter_map(|it| it.as_str()).collect(),
            None => vec![Revision::of_handshake(result)?.as_str()],
        };
        if offered.iter().any(|it| asked.contains(it))
            || run.conversations.iter().any(|it| it.accepted_handshake)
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

fn server_failure(run: &RunRecord, seen: &Conversation) -> Option<Finding> {
    // A refused or ignored probe is no fault once the client has gone on to something else.
    let last = (seen.calls.iter()).rfind(|it| is_opening(it) || it.method == "tools/list");
    let unanswered = last.filter(|call| call.reply.is_none());
    let mut evidence = String::new();
    let what = if let Some((how, cleanly)) = &seen.early_end
        && !(*cleanly && run.has_listed_tools())
    {
        let when = unanswered.map(|call| format!(" before answering `{}`", call.method));
        let why = printed::cause(&seen.server_stderr);
        format!("{how}{}{why}", when.unwrap_or_default())
    } else if let Some(call) = unanswered {
        let waited_fairly = (seen.closed_at).is_none_or(|at| at >= call.asked_at + FAIR_WAIT);
        waited_fairly.then(|| format!("did not answer `{}`", call.method))?
    } else if let Some(error) = last?.error() {
        let call = last.filter(|it| it.method != "tools/list" || !lacks_tools(run))?;
        evidence = shortened(error, 2000);
        format!("refused `{}` with {}", call.method, call.refusal()?)
    } else {
        let result = last.filter(|it| it.method == "initialize")?.result();
        let result = result.filter(|it| Revision::of_handshake(it).is_none())?;
        let version = shortened(&result["protocolVersion"], 40);
        format!("answered `initialize` with {version}, which is no revision of that handshake")
    };
    let lines = Vec::from_iter(seen.server_stderr.lines().map(|line| excerpt(line, 400)));
    let tail = lines[lines.len().saturating_sub(40)..].join("\n");
    let finding = client::PAIR_SERVER.fail(format!("the server {what}"));
    let finding = finding.about("server").detail(evidence);
    Some(finding.output("the server's stderr", &tail))
}

fn lacks_tools(run: &RunRecord) -> bool {
    let openings = run.calls().rev().filter(|call| is_opening(call));
    let mut capabilities = openings.filter_map(|call| Some(&call.result()?["capabilities"]));
    capabilities
        .next()
        .is_some_and(|it| it.get("tools").is_none())
}

fn without_tools(run: &RunRecord) -> Option<Finding> {
    let message = "the server declares no tools, and a pair is verified by listing them";
    (lacks_tools(run) && !run.has_listed_tools() && run.status.is_some())
        .then(|| client::LISTS.skip(message).about("server"))
}
