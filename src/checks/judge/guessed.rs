//! The verdict on a request that rests on a guessed reply: never a pass, and never a complaint.

use serde_json::json;

use super::wire;
use crate::checks::diagnose::unflagged::{self, Requests};
use crate::checks::tool::{output, policy};
use crate::checks::trace::{Attempt, Setting};
use crate::checks::upstream::declaration;
use crate::outcome::catalogue::upstream::GUESSED;
use crate::outcome::{Cause, Finding};
use crate::pattern::compiled;
use crate::text::excerpt;
use crate::upstream::Exchange;
use crate::upstream::guess::route_of;

/// Whether it ran to its end, and its result shows data of a guess or acknowledges a write.
pub fn is_exercised(attempt: &Attempt) -> bool {
    let Some(result) = attempt.result() else {
        return false;
    };
    let (request, text) = (&attempt.request, output::text(result));
    // A complaint may well quote the reply that it is about.
    let opening = json!({"content": [{"type": "text", "text": text.trim().lines().next()}]});
    let complains = unflagged::error(
        &request.subject,
        request.arguments(),
        &opening,
        Requests::SomeFailed,
    );
    let says_nothing_was_found =
        text.starts_with(|first: char| !"{[".contains(first)) && unflagged::is_empty_handed(result);
    (attempt.shows_guess() || acknowledges_write(attempt))
        && complains.is_none()
        && !says_nothing_was_found
        && result["resultType"] != "input_required"
        && !wire::break_protocol(&attempt.anomalies)
}

fn acknowledges_write(attempt: &Attempt) -> bool {
    let (Some(tool), Some(result)) = (&attempt.request.tool, attempt.result()) else {
        return false;
    };
    // Searches and logins are posted too, and their empty results acknowledge nothing.
    let is_post_a_write = !unflagged::is_empty_handed(result) && !has_gaps(attempt);
    let writes = |exchange: &Exchange| match route_of(&exchange.request).split_once(' ') {
        Some(("PUT" | "PATCH" | "DELETE", _)) => true,
        Some(("POST", url)) => is_post_a_write && !url.ends_with("token"),
        _ => false,
    };
    let mut guessed = attempt
        .exchanges
        .iter()
        .filter(|exchange| exchange.is_guessed());
    !policy::seems_to_read(&tool.definition) && guessed.any(writes)
}

/// Whether the result shows that the server missed a member of the reply.
pub fn has_gaps(attempt: &Attempt) -> bool {
    let gap =
        compiled!(r"\b(?:undefined|NaN|None|N/A|[Uu]nknown|Invalid Date)\b|\[object Object\]");
    attempt
        .result()
        .is_some_and(|result| gap.is_match(&output::text(result)))
}

/// `trouble` is what the request ended in, unless that was a success.
pub(super) fn skip(setting: &Setting, attempt: &Attempt, trouble: Option<&str>) -> Finding {
    let message = match (trouble, attempt.result()) {
        (Some(trouble), _) => format!(
            "not verified: no guessed reply got it through ({})",
            excerpt(trouble, 200)
        ),
        _ if is_exercised(attempt) => {
            "exercised, but not verified: it ran to its end on guessed replies".into()
        }
        _ => {
            "not verified: its result shows nothing of the replies that were guessed for it".into()
        }
    };
    let guessed = || {
        attempt
            .exchanges
            .iter()
            .filter(|exchange| exchange.is_guessed())
    };
    let remedy = match guessed().any(|exchange| !exchange.upstream.is_empty()) {
        true => "add a fixture for the request that the description lacks",
        false => "declare its API as an `upstream`, with fixtures or a description",
    };
    let lines = guessed().rev().find_map(|it| declaration(setting, it));
    GUESSED
        .skip(message)
        .because(Cause::Guessed)
        .remedy(remedy)
        .detail(lines.unwrap_or_default())
}

/// The skip for a server that broke down outside a call, if it had got a guess.
pub(super) fn for_breakdown(setting: &Setting, exchanges: &[Exchange]) -> Option<Finding> {
    let guessed = exchanges.iter().rfind(|exchange| exchange.is_guessed())?;
    let skip = GUESSED.skip(format!(
        "not verified: the guessed reply to {} may be the cause",
        route_of(&guessed.request)
    ));
    Some(
        skip.because(Cause::Guessed)
            .detail(declaration(setting, guessed).unwrap_or_default()),
    )
}
