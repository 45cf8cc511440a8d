//! The scenarios about the result of a tool call. Each gives `None` if no call got that far.

use super::conversation::Call;
use super::record::RunRecord;
use crate::mock::{ERROR_TEXT, REQUEST_STATE};
use crate::outcome::Finding;
use crate::outcome::catalogue::client;
use crate::pattern::compiled;

/// A client may end with any status when its call has no result, but not hang or trip over it.
fn is_broken(run: &RunRecord) -> bool {
    let misread = compiled!(
        r"(?i)structured.?content|output.?schema|\b(Type|Key|Index|Attribute|Syntax|Validation|JSONDecode|Zod)Error\b|panic"
    );
    let ending = run.ending();
    run.status.is_none() || misread.is_match(&ending) && !ending.contains(ERROR_TEXT)
}

pub fn error_result(run: &RunRecord) -> Option<Finding> {
    run.calls_of("tools/call").find_map(Call::result)?;
    if !is_broken(run) {
        return Some(client::TOOL_ERROR.pass("the client coped with an error result"));
    }
    Some(run.with_output(client::TOOL_ERROR.fail(format!(
        "after an error result, which has no `structuredContent` although its tool has an `outputSchema`, the client {}",
        run.ending()
    ))))
}

pub fn input_required(run: &RunRecord) -> Option<Finding> {
    let is_put_off = |call: &Call| {
        call.result()
            .is_some_and(|it| it["resultType"] == "input_required")
    };
    let calls: Vec<_> = run.calls_of("tools/call").collect();
    let (first, later) = calls[calls.iter().position(|it| is_put_off(it))?..].split_first()?;
    let is_same = |call: &&&Call| {
        ["name", "arguments"]
            .iter()
            .all(|key| call.params[key] == first.params[key])
    };
    let retries = || later.iter().filter(is_same);
    let echo = retries().find(|call| call.params["requestState"] == REQUEST_STATE);
    let problem = match (echo, retries().next()) {
        (Some(retry), _) if retry.id == first.id => "retried the call under the same id".to_owned(),
        (Some(_), _) => {
            let pass =
                client::INPUT_REQUIRED.pass("the client retried the call with its `requestState`");
            return Some(run.basic_failure().unwrap_or(pass));
        }
        (None, Some(_)) => "retried the call without its exact `requestState`".to_owned(),
        (None, None) if is_broken(run) => format!("did not retry the call, and {}", run.ending()),
        (None, None) => {
            return Some(
                client::EXIT.pass("the client ended after `input_required`, with no retry"),
            );
        }
    };
    let message = format!("after an `input_required` result, the client {problem}");
    Some(run.with_output(client::INPUT_REQUIRED.fail(message)))
}
