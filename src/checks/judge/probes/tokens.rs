//! Requests with no token or a bad one, to a server that trusts our issuer.

use super::http::shown;
use crate::checks::judge::lifecycle::unanswered;
use crate::checks::trace::Setting;
use crate::checks::trace::probes::{Edited, Tokens};
use crate::mcp::client::{Failure, HttpFailure};
use crate::outcome::Finding;
use crate::outcome::catalogue::auth::TOKEN;

const OPENINGS: [&str; 2] = ["initialize", "server/discover"];

pub fn judge(setting: &Setting, seen: &Tokens) -> Vec<Finding> {
    let guards_opening = seen
        .first_guarded
        .as_deref()
        .is_some_and(|method| OPENINGS.contains(&method));
    // A server may list for everyone, and then have public tools beside guarded ones.
    let should_be_guarded = |listed_by: Option<&str>| match listed_by {
        _ if seen.guarded.is_empty() => guards_opening || seen.first_guarded.is_none(),
        Some(list) => guards_opening || seen.guards(list),
        None => false,
    };
    if let Some((request, _)) = seen
        .open
        .iter()
        .find(|(_, listed_by)| should_be_guarded(*listed_by))
    {
        return vec![TOKEN.fail(format!("the server serves {request} with no token"))];
    }
    for (position, (method, answers)) in seen.guarded.iter().enumerate() {
        let place = if position > 0 {
            format!("in {method}, ")
        } else {
            String::new()
        };
        let faults = faults(setting, &place, answers);
        if !faults.is_empty() {
            return faults;
        }
    }
    vec![if seen.guarded.is_empty() {
        TOKEN.skip("not verified: no list or harmless call that has worked needs a token")
    } else if seen.are_calls_unknown {
        TOKEN.skip("not verified: that tools/call needs a token, since no harmless call has worked")
    } else {
        TOKEN.pass("refuses no token, and an expired, forged, unsigned or foreign one")
    }]
}

/// What is wrong with the answers to one request.
fn faults(setting: &Setting, place: &str, answers: &[Edited]) -> Vec<Finding> {
    let (mut findings, mut accepted, mut misanswered) = (Vec::new(), Vec::new(), Vec::new());
    for answer @ Edited {
        what,
        outcome,
        status,
    } in answers
    {
        match outcome {
            _ if *status == Some(401) => {}
            _ if answer.is_served() => accepted.push(what.as_str()),
            Err(refusal)
                if status.is_none()
                    || matches!(
                        refusal.failure,
                        Failure::Http(HttpFailure::Throttled { .. })
                    ) =>
            {
                findings.push(unanswered(
                    setting,
                    &TOKEN,
                    &format!("a request with {what}"),
                    refusal,
                ));
            }
            _ => misanswered.push(format!("{what} gets {}", shown(*status))),
        }
    }
    if !accepted.is_empty() {
        findings.push(TOKEN.fail(format!("{place}the server accepts {}", accepted.join(", "))));
    }
    if !misanswered.is_empty() {
        let refusals = misanswered.join(", ");
        findings.push(TOKEN.warn(format!(
            "{place}{refusals}, not the 401 that tells clients to log in again"
        )));
    }
    findings
}
