//! Whether a call that promised to change nothing kept its word.

use crate::checks::tool::policy;
use crate::checks::trace::variation::{Made, Trial};
use crate::outcome::Finding;
use crate::outcome::catalogue::vary::READ_ONLY;
use crate::pattern::compiled;

pub fn judge(trial: &Trial, made: &Made) -> Option<Finding> {
    let tool = &trial.plain.tool;
    let promise = policy::promise_to_change_nothing(&tool.definition, &made.step.arguments)?;
    if let Some(path) = made.changed.first() {
        let message = format!("despite {promise}, the call changed {}", path.display());
        return Some(READ_ONLY.fail(message).showing(&tool.name));
    }
    // What follows a POST may only tidy up after it, as when a search's cursor is closed.
    let exchanges = made.attempt.exchanges.iter();
    let mut exchanges = exchanges.take_while(|exchange| {
        !exchange.request.starts_with("POST") || exchange.request.contains("token")
    });
    let write = exchanges.find(|exchange| {
        // The API itself may have been told to only try.
        let is_excused = compiled!(r"(?i)dry|validat|preview|simulat|what.?if|noop|check");
        let is_housekeeping = compiled!(r"(?i)/(?:tokens?|sessions?|scroll|logout)\b");
        let sent = format!(
            "{} {}",
            exchange.request,
            String::from_utf8_lossy(&exchange.body)
        );
        compiled!("^(?:PUT|PATCH|DELETE) ").is_match(&sent)
            && !is_housekeeping.is_match(&exchange.request)
            && (promise == "readOnlyHint" || !is_excused.is_match(&sent))
    })?;
    let message = format!("despite {promise}, the call sent {}", write.request);
    Some(READ_ONLY.warn(message).showing(&tool.name))
}
