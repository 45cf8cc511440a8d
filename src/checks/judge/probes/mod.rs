//! The verdict on each probe.

mod calls;
mod clients;
mod http;
mod requests;
mod tokens;

pub use requests::is_go_sdk_refusal;
pub(super) use requests::without_legacy_era;

use super::lifecycle::unanswered;
use crate::checks::trace::Setting;
use crate::checks::trace::probes::Probe;
use crate::mcp::{Era, Revision};
use crate::outcome::Finding;
use crate::outcome::catalogue::server::{CANCEL, IDS, NOTIFICATION, SHUTDOWN, UNKNOWN_TOOL};

pub(super) fn judge(setting: &Setting, revision: Revision, probe: &Probe) -> Vec<Finding> {
    let is_modern = revision.era() == Era::Modern;
    let verdict = match probe {
        Probe::UnknownMethod(outcome) => {
            Some(requests::unknown_method(setting, is_modern, outcome))
        }
        Probe::UnknownTool(outcome) => Some(requests::refusal(
            setting,
            &UNKNOWN_TOOL,
            "a call to an unknown tool",
            outcome,
        )),
        Probe::BadArguments(attempt) => requests::bad_arguments(setting, attempt),
        Probe::Ids { request, outcome } => Some(match outcome {
            Ok(()) => IDS.pass(format!("answers {request}")),
            Err(failure) => unanswered(setting, &IDS, request, failure),
        }),
        Probe::Ping(outcome) => Some(requests::ping(setting, outcome)),
        Probe::Without { key, outcome } => requests::without(setting, key, outcome),
        Probe::Subscription { id, outcome } => Some(requests::subscription(setting, id, outcome)),
        Probe::UnknownNotification { next } => Some(match next {
            Ok(()) => NOTIFICATION.pass("goes on after an unknown notification"),
            Err(failure) => unanswered(
                setting,
                &NOTIFICATION,
                "the request after an unknown notification",
                failure,
            ),
        }),
        Probe::Malformed { what, served, next } => {
            Some(requests::malformed(setting, what, served.as_ref(), next))
        }
        Probe::FutureRevision(opened) => {
            Some(requests::future_revision(setting, is_modern, opened))
        }
        Probe::OldestRevision(opened) => Some(requests::oldest_revision(setting, opened)),
        Probe::Last { method, death } => {
            let request = format!("a last {method}, although nothing asked it to stop");
            Some(unanswered(setting, &SHUTDOWN, &request, death))
        }
        Probe::Cancelled { tool, next } => Some(
            match next {
                Ok(()) => CANCEL.pass("goes on after a call is cancelled"),
                Err(failure) => unanswered(
                    setting,
                    &CANCEL,
                    "the request after a call was cancelled",
                    failure,
                ),
            }
            .about(tool),
        ),
        Probe::Logs(attempt) => calls::logs(setting, attempt),
        Probe::Origin(outcome) => Some(http::origin(setting, outcome)),
        Probe::Get(status, media_type) => http::get(*status, media_type),
        Probe::Headers(requests) => Some(http::mismatches(setting, requests)),
        Probe::Statuses(errors) => http::statuses(errors),
        Probe::Clients { trouble, stderr } => {
            Some(clients::several(setting, trouble.as_ref(), stderr))
        }
        Probe::EndedSession(status) => Some(clients::ended_session(*status)),
        Probe::Tokens(seen) => return tokens::judge(setting, seen),
    };
    Vec::from_iter(verdict)
}
