//! What each scenario of the mock asks of a client.

use super::trial::Trial;
use crate::mcp::definitions::Sender;
use crate::mock::{Scenario, UNKNOWN_REVISION, large};
use crate::outcome::catalogue::client;
use crate::outcome::{Finding, has_failure};
use crate::text::excerpt;

pub fn judge(scenario: Scenario, trial: &Trial) -> Vec<Finding> {
    if let Some(verdict) = against_a_failing_server(scenario, trial) {
        return vec![verdict];
    }
    let mut findings = trial.faults_of(Sender::Client);
    if !has_failure(&findings) {
        findings.push(against_a_working_server(scenario, trial));
    }
    findings
}

/// `None` in other scenarios, and where the client did not get as far as the failure.
fn against_a_failing_server(scenario: Scenario, trial: &Trial) -> Option<Finding> {
    let has_sent = |method| trial.calls_of(method).next().is_some();
    let was_refused = trial.calls().any(|call| call.error().is_some());
    let event = match scenario {
        Scenario::LegacyOnly | Scenario::UnsupportedVersion
            if was_refused && !has_sent("initialize") =>
        {
            "a legacy server refused its modern request"
        }
        Scenario::UnsupportedVersion
            if trial.conversations.iter().any(|it| it.accepted_handshake) =>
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
        Scenario::Silent if trial.calls().next().is_some() => "the server gave no answer",
        _ => return None,
    };
    let ending = trial.ending();
    let waits = format!("the client kept waiting after {event}: it {ending}");
    let finding = match (scenario, trial.status) {
        (Scenario::Silent, None) => client::EXIT.warn(waits),
        (_, None) => client::EXIT.fail(waits),
        (Scenario::LegacyOnly, Some(_)) => client::FALLBACK.warn(format!(
            "the client has no fallback to `initialize`: after {event} with -32602, it {ending}"
        )),
        (_, Some(_)) => return Some(client::EXIT.pass(format!("the client ended after {event}"))),
    };
    Some(trial.with_output(finding))
}

fn against_a_working_server(scenario: Scenario, trial: &Trial) -> Finding {
    if let Some(finding) = damage(scenario, trial) {
        return finding;
    }
    if trial
        .calls_of("tools/list")
        .next()
        .is_some_and(|first| first.left_on_a_notification)
    {
        let message = format!(
            "the client took a notification for the answer to `tools/list`, and {}; match replies by their id",
            trial.ending()
        );
        return trial.with_output(client::LISTS.fail(message));
    }
    if let Some(mut finding) = trial.shortfall() {
        if let Some(condition) = condition(scenario).filter(|_| trial.calls().next().is_some()) {
            finding.message = format!("{condition}, {}", finding.message);
        }
        return finding;
    }
    if scenario != Scenario::Pagination {
        return client::LISTS.pass("the client listed the tools and exited 0");
    }
    let mut pages = trial
        .calls_of("tools/list")
        .filter_map(|call| call.result());
    if pages.any(|page| page.get("nextCursor").is_none()) {
        client::PAGINATION.pass("the client fetched every page of tools")
    } else {
        client::PAGINATION.warn(
            "the client did not follow `nextCursor`, so it misses the tools after the first page",
        )
    }
}

/// What the client did not cope with.
fn condition(scenario: Scenario) -> Option<&'static str> {
    match scenario {
        Scenario::LegacyOnly => Some("with a legacy server"),
        Scenario::Notifications => Some("with notifications before the replies"),
        Scenario::LargeMessage => Some("with a large message of 1 MB, split inside characters"),
        Scenario::Pagination => Some("with the tools on two pages"),
        _ => None,
    }
}

/// Signs that what the mock sent did not come through the client unchanged.
fn damage(scenario: Scenario, trial: &Trial) -> Option<Finding> {
    let refused = trial
        .calls_of("tools/list")
        .filter(|call| call.error().is_some());
    let cursor = refused
        .into_iter()
        .find_map(|call| call.params["cursor"].as_str());
    let prints_damage = [&trial.stdout, &trial.stderr]
        .iter()
        .any(|text| text.contains(large::DAMAGED_DESCRIPTION));
    let message = match cursor {
        _ if scenario == Scenario::LargeMessage && (prints_damage || cursor.is_some_and(|it| it.contains('\u{FFFD}'))) => {
            "the client damaged a UTF-8 character that was split between two chunks; join the bytes of a line before decoding them".to_owned()
        }
        Some(cursor) => format!("the client sent the cursor {:?}, which the server never gave it; a cursor goes back unchanged", excerpt(cursor, 60)),
        None => return None,
    };
    Some(client::LISTS.fail(message))
}
