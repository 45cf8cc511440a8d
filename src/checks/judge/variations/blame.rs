//! What an error or a result shows of the server's own code.

use serde_json::Value;

use super::wording;
use crate::checks::diagnose;
use crate::checks::judge::call_error::Asked;
use crate::checks::judge::output;
use crate::checks::trace::{Attempt, Hindered, traffic};
use crate::outcome::{Finding, Status};
use crate::upstream::Outcome;

/// The worst that an error of this call can be. `None` where something of our making may be its cause.
pub(super) fn footing(attempt: &Attempt) -> Option<Status> {
    let exchanges = &attempt.exchanges;
    let is_answered =
        |exchange| !traffic::is_down(exchange) && matches!(exchange.outcome, Outcome::Answered(_));
    (attempt.denials.is_empty() && !attempt.rests_on_guess() && exchanges.iter().all(is_answered))
        .then_some(())?;
    let is_made_up = exchanges
        .iter()
        .any(|it| it.is_made_up() || it.matching.objection.is_some());
    Some(match is_made_up || attempt.hindered != Hindered::Never {
        true => Status::Warn,
        false => Status::Fail,
    })
}

/// The line that shows a programming error in what the caller is told. A server may log an error
/// that it has caught, and then refuse on purpose. `at_an_edge`, a missing guard counts too.
pub(super) fn slip(asked: Asked, at_an_edge: bool) -> Option<String> {
    let (error, said) = (asked.attempt.error.as_deref()?, asked.said());
    let logged = wording::hides_its_cause(error).then_some(asked.attempt.stderr.as_str());
    let mut texts = [error, &said].into_iter().chain(logged);
    let sign = texts.find_map(|text| diagnose::slip(text, asked.values));
    let unguarded = || (at_an_edge && wording::lacks_a_guard(&said)).then(|| said.clone());
    let line = sign.map(|sign| sign.line).or_else(unguarded)?;
    (!wording::asks_to_install(error)).then_some(line)
}

pub(super) fn broken_result(attempt: &Attempt, result: &Value) -> Option<Finding> {
    let is_final = result["resultType"] != "input_required";
    let verdict = is_final.then(|| output::judge(attempt.request.output_schema(), result));
    verdict.filter(|verdict| verdict.status == Status::Fail)
}
