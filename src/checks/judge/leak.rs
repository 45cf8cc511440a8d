//! Whether a reply gives the model one of the server's own credentials.

use crate::checks::trace::{Attempt, Setting};
use crate::mcp::client::Failure;
use crate::outcome::Finding;
use crate::outcome::catalogue::tool::SECRET;
use crate::secrets::MASK;

/// How much of the reply is shown before the secret.
const CONTEXT: usize = 120;

pub fn judge(setting: &Setting, attempt: &Attempt) -> Option<Finding> {
    setting.credentials.first()?;
    let reply = match &attempt.reply {
        Ok(result) => result.to_string(),
        Err(Failure::Error(error)) => error.to_string(),
        Err(_) => return None,
    };
    let sent = attempt.request.params.to_string();
    let mut unsent = setting
        .credentials
        .iter()
        .filter(|(_, secret)| !sent.contains(secret));
    let (name, at) = unsent.find_map(|(name, secret)| Some((name, reply.find(secret)?)))?;
    let before = Vec::from_iter(reply[..at].chars().rev().take(CONTEXT));
    let kind = if attempt.error.is_some() {
        "an error"
    } else {
        "a result"
    };
    let finding = SECRET.fail(format!("{kind} gives the model the whole of {name}"));
    let before = String::from_iter(before.into_iter().rev());
    Some(
        finding
            .about(&attempt.request.subject)
            .showing(name)
            .detail(format!("got …{before}{MASK}…")),
    )
}
