//! A call that has worked, made again with logs.

use crate::checks::judge::lifecycle::{dies_unasked, unanswered};
use crate::checks::trace::{Attempt, Setting};
use crate::mcp::client::Failure;
use crate::outcome::Finding;
use crate::outcome::catalogue::wire::LOG;

/// The logs themselves are judged with the rest of the wire.
pub fn logs(setting: &Setting, attempt: &Attempt) -> Option<Finding> {
    let failure = attempt
        .reply
        .clone()
        .err()
        .filter(|failure| matches!(failure, Failure::Exited(_) | Failure::TimedOut))?;
    let finding = dies_unasked(setting, attempt.idle.as_ref()).unwrap_or_else(|| {
        unanswered(
            setting,
            &LOG,
            "a call that asked for logs",
            &attempt.unanswered(failure),
        )
    });
    Some(finding.about(&attempt.request.subject))
}
