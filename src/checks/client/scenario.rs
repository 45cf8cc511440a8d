//! What each scenario of the mock asks of a client.

use super::record::RunRecord;
use crate::mcp::definitions::Sender;
use crate::mock::{Scenario, UNKNOWN_REVISION, large};
use crate::outcome::catalogue::client;
use crate::outcome::{Finding, has_failure};
use crate::text::excerpt;

pub fn judge(scenario: Scenario, run: &RunRecord) -> Vec<Finding> {
    if let Some(verdict) = against_a_failing_server(scenario, run) {
        return vec![verdict];
    }
    let mut findings = run.faults_of(Sender::Client);
    if !has_failure(&findings) {
        findings.push(against_a_working_server(scenario, run));
    }
    findings
}

/// `None` in other scenarios, and where the client did not get as far as the failure.
fn against_a_failing_server(scenario: Scenario, run: &RunRecord) -> Option<Finding> {
    let has_sent = |method| run.has_sent(method);
    let was_refused = run.calls().any(|call| call.error().is_some());
    let event = match scenario {
        Scenario::LegacyOnly | Scenario::UnsupportedVersion
            if was_refused && !has_sent("initialize") =>
        {
            "a legacy server refused its modern request"
        }
        Scenario::UnsupportedVersion
            if run.conversations.iter().any(|it| it.accepted_handshake) =>
        {
            let message = format!(
                "the client went on after `initialize` was answered with the unknown revision {UNKNOWN_REVISION}"
            );
            return Some(client::VERSION.warn(message));
        }
        Scenario::UnsupportedVersion if has_sent("initialize") => {
            "the server named an unknown revision"
        }
        Scenario::InitError if was_refused => "its opening was answered with an error",
        Scenario::ServerExits if has_sent("tools/list") => {
            "the server exited without answering `tools/list`"
        }
        Scenario::Silent if run.calls().next().is_some() => "the server gave no answer",
        _ => return None,
    };
    let ending = run.ending();
    let waits = format!("the client kept waiting after {event}: it {ending}");
    let finding = match (scenario, run.status) {
        (Scenario::Silent, None) => client::EXIT.warn(waits),
        (_, None) => client::EXIT.fail(waits),
        (Scenario::LegacyOnly, Some(_)) => client::FALLBACK.warn(format!(
            "the client has no fallback to `initialize`: after {event} with -32602, it {ending}"
        )),
        (_, Some(_)) => return Some(client::EXIT.pass(format!("the client ended after {event}"))),
    };
    Some(run.with_output(finding))
}

fn against_a_working_server(scenario: Scenario, run: &RunRecord) -> Finding {
    if let Some(finding) = damage(scenario, run) {
        return finding;
    }
    let first = run.calls_of("tools/list").next();
    if first.is_some_and(|it| it.left_on_a_notification) {
        let ending = run.ending();
        let message = format!(
            "the client took a notification for the answer to `tools/list`, and {ending}; match replies by their id"
        );
        return run.with_output(client::LISTS.fail(message));
    }
    if let Some(mut finding) = run.basic_failure() {
        if let Some(difficulty) = difficulty(scenario).filter(|_| run.calls().next().is_some()) {
            finding.message = format!("{difficulty}, {}", finding.message);
        }
        return finding;
    }
    if scenario != Scenario::Pagination {
        return client::LISTS.pass("the client listed the tools and exited 0");
    }
    if run.pages().any(|page| page.get("nextCursor").is_none()) {
        client::PAGINATION.pass("the client fetched every page of tools")
    } else {
        client::PAGINATION.warn(
            "the client did not follow `nextCursor`, so it misses the tools after the first page",
        )
    }
}

/// What the client did not cope with.
fn difficulty(scenario: Scenario) -> Option<&'static str> {
    match scenario {
        Scenario::LegacyOnly => Some("with a legacy server"),
        Scenario::Notifications => Some("with notifications before the replies"),
        Scenario::LargeMessage => Some("with a large message of 1 MB, split inside characters"),
        Scenario::Pagination => Some("with the tools on two pages"),
        _ => None,
    }
}

/// Signs that what the mock sent did not come through the client unchanged.
fn damage(scenario: Scenario, run: &RunRecord) -> Option<Finding> {
    let mut refused = (run.calls_of("tools/list")).filter(|call| call.error().is_some());
    let cursor = refused.find_map(|call| call.params["cursor"].as_str());
    let prints_damage = (run.stdout.clone() + &run.stderr).contains(large::DAMAGED_DESCRIPTION);
    let message = match cursor {
        _ if scenario == Scenario::LargeMessage && (prints_damage || cursor.is_some_and(|it| it.contains('\u{FFFD}'))) => {
            "the client damaged a UTF-8 character that was split between two chunks; join the bytes of a line before decoding them".to_owned()
        }
        Some(cursor) => format!("the client sent the cursor {:?}, which the server never gave it; a cursor goes back unchanged", excerpt(cursor, 60)),
        None => return None,
    };
    Some(client::LISTS.fail(message))
}
