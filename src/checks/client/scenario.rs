//! What each scenario of the mock asks of a client.

use super::conversation::Call;
use super::record::RunRecord;
use super::{calls, connection};
use crate::mcp::Era;
use crate::mcp::definitions::Sender;
use crate::mock::{Scenario, UNKNOWN_REVISION, large};
use crate::outcome::catalogue::client;
use crate::outcome::{Finding, Status, has_failure};
use crate::text::excerpt;

pub fn judge(scenario: Scenario, run: &RunRecord) -> Vec<Finding> {
    if let Some(verdict) = against_a_failing_server(scenario, run) {
        return vec![verdict];
    }
    let mut findings = run.faults_of(Sender::Client);
    if !has_failure(&findings) {
        let own = match scenario {
            Scenario::ErrorResult => calls::error_result(run),
            Scenario::InputRequired => calls::input_required(run),
            Scenario::ServerRequest => connection::server_request(run),
            Scenario::SessionExpired => connection::session_expired(run),
            Scenario::OutlivesStdin => connection::outlives_stdin(run),
            Scenario::Protected => connection::protected(run),
            _ => None,
        };
        findings.push(own.unwrap_or_else(|| against_a_working_server(scenario, run)));
    }
    findings
}

/// `None` in other scenarios, and where the client did not get as far as the failure.
fn against_a_failing_server(scenario: Scenario, run: &RunRecord) -> Option<Finding> {
    let has_sent = |method| run.has_sent(method);
    let was_refused = run.calls().any(|call| call.error().is_some());
    let event = match scenario {
        _ if scenario.is_legacy() && was_refused && !has_sent("initialize") => {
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
    let mut finding = run.must_end(event);
    match (scenario, run.status) {
        (Scenario::Silent, None) => finding.status = Status::Warn,
        (Scenario::LegacyOnly, Some(_)) => {
            finding = run.with_output(client::FALLBACK.warn(format!(
                "the client has no fallback to `initialize`: after {event} with -32602, it {}",
                run.ending()
            )));
        }
        _ => {}
    }
    Some(finding)
}

/// Why a scenario cannot show anything of a client that behaved as in `run`.
pub fn out_of_reach(scenario: Scenario, run: &RunRecord) -> Option<&'static str> {
    let is_modern = |call: &Call| call.revision.era() == Era::Modern;
    let is_about_the_list = matches!(
        scenario,
        Scenario::LargeMessage
            | Scenario::Pagination
            | Scenario::EmptyCursor
            | Scenario::BooleanSchema
            | Scenario::ServerRequest
            | Scenario::SessionExpired
            | Scenario::ServerExits
    );
    let mut about_tools = run.calls().filter(|call| call.method.starts_with("tools/"));
    if is_about_the_list && !run.has_sent("tools/list") {
        Some("a client that lists the tools")
    } else if scenario.needs_modern_client() && !about_tools.any(is_modern) {
        Some("a client that speaks 2026-07-28")
    } else if scenario.needs_a_call() && !run.calls_of("tools/call").any(|it| it.result().is_some())
    {
        Some("a client that calls a tool")
    } else {
        None
    }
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
    if let Some(need) = out_of_reach(scenario, run) {
        return client::SCENARIOS.skip(format!("`{scenario}` needs {need}"));
    }
    let has_last_page = run.pages().any(|page| page.get("nextCursor").is_none());
    match (scenario, has_last_page) {
        (Scenario::Pagination, true) => client::PAGINATION.pass("the client fetched every page of tools"),
        (Scenario::Pagination, false) => client::PAGINATION.warn(
            "the client did not follow `nextCursor`, so it misses the tools after the first page",
        ),
        (Scenario::EmptyCursor, true) => client::EMPTY_CURSOR.pass("the client followed an empty cursor"),
        (Scenario::EmptyCursor, false) if run.pages().count() > 1 => client::EMPTY_CURSOR.fail(
            "the client left an empty `nextCursor` out of its next request, so it got the first page again",
        ),
        (Scenario::EmptyCursor, false) => client::EMPTY_CURSOR.warn(
            "the client took an empty `nextCursor` for the end, so it misses the tools after it",
        ),
        _ => client::LISTS.pass(format!("the client {} and exited 0", run.use_of_tools())),
    }
}

/// What the client did not cope with.
fn difficulty(scenario: Scenario) -> Option<&'static str> {
    match scenario {
        Scenario::LegacyOnly => Some("with a legacy server"),
        Scenario::Notifications => Some("with notifications before the replies"),
        Scenario::LargeMessage => Some("with a large message of 1 MB, split inside characters"),
        Scenario::Pagination => Some("with the tools on two pages"),
        Scenario::EmptyCursor => Some("with an empty cursor"),
        Scenario::EventStreams => Some(
            "with event streams that have CRLF, unnamed events, data on many lines and, in 2025-11-25, a priming event",
        ),
        Scenario::BooleanSchema => Some("with a property whose schema is `true`"),
        Scenario::ServerRequest => Some("with a request from the server"),
        Scenario::SessionExpired => Some("with a session that expires"),
        Scenario::Protected => Some("with a server that asks for a login"),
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
