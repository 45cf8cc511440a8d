//! What became of a varied argument on its way to an upstream.

use crate::checks::trace::variation::{Change, Kind, Trial};
use crate::json::leaves;
use crate::outcome::Finding;
use crate::outcome::catalogue::upstream::REQUEST;
use crate::outcome::catalogue::vary::TEXT;
use crate::pattern::compiled;
use crate::upstream::{Exchange, Objection};

/// What the description has against the varied request, and not against the plain one.
pub fn against_description(trial: &Trial, change: &Change) -> Option<Finding> {
    let is_advertised = match change.kind {
        Kind::Listed(_) => true,
        Kind::Optional => change.value.is_boolean(),
        _ => return None,
    };
    // A value that we made up may break a rule that the tool leaves to its caller, but not a type or a name.
    let is_made_up_text = leaves(&change.value).iter().any(|(_, it)| it.is_string());
    let is_the_servers = |fault: &&String| {
        let wrong_form = compiled!(r"expected an? (?:array|object|boolean)\b|undeclared");
        let wrong_type = compiled!(r"expected an? (?:string|integer|number)\b");
        is_advertised
            || !change.value.is_object()
                && wrong_form.is_match(fault)
                && (!is_made_up_text || change.value.is_array())
            || !is_made_up_text && wrong_type.is_match(fault)
    };
    let usual = Vec::from_iter(
        trial
            .plain
            .attempt
            .exchanges
            .iter()
            .filter_map(|it| it.matching.objection.as_ref()),
    );
    let is_new = |fault: &&String| {
        usual.iter().all(|known| !matches!(known, Objection::NotAllowed(all) | Objection::Undeclared(all) if all.contains(fault)))
    };
    trial
        .calls
        .first()?
        .attempt
        .exchanges
        .iter()
        .find_map(|exchange| {
            let objection = exchange
                .matching
                .objection
                .as_ref()
                .filter(|it| !usual.contains(it))?;
            let fault = match objection {
                Objection::NotAllowed(faults) => {
                    faults.iter().filter(is_new).find(is_the_servers)?.clone()
                }
                Objection::Undeclared(faults) if !change.value.is_object() => {
                    faults.iter().find(is_new)?.clone()
                }
                Objection::NoOperation { .. } if is_advertised => objection.to_string(),
                _ => return None,
            };
            let (name, operation) = (&exchange.upstream, exchange.operation().unwrap_or_default());
            let message =
                format!("the description of `{name}` does not allow {operation}: {fault}");
            Some(
                REQUEST
                    .warn(message)
                    .showing(format!("{name} {}", fault.split(", got").next()?)),
            )
        })
}

/// Whether a character of the text was left to mean what it means in a URL.
pub fn cut_or_split(trial: &Trial, change: &Change) -> Option<Finding> {
    let text = change
        .value
        .as_str()
        .filter(|_| change.kind == Kind::Text)?;
    let exchanges = &trial.calls.first()?.attempt.exchanges;
    let body_of = |exchange: &Exchange| String::from_utf8_lossy(&exchange.body).to_lowercase();
    let is_sent = |word| {
        (exchanges.iter())
            .any(|it| it.request.to_lowercase().contains(word) || body_of(it).contains(word))
    };
    let is_usual = |exchange: &Exchange| {
        let mut plain = trial.plain.attempt.exchanges.iter();
        exchange.matching.operation.is_some()
            && plain.any(|it| it.matching.operation == exchange.matching.operation)
    };
    for (at, mark) in text.match_indices(['&', '#', '?', '/']) {
        let before = text[..at].rsplit(|c: char| !c.is_alphabetic()).next()?;
        let after = text[at + 1..].split(|c: char| !c.is_alphabetic()).next()?;
        let is_harmed = |exchange: &&Exchange| {
            let request = exchange.request.to_lowercase();
            let (path, query) = request.split_once('?').unwrap_or((&request, ""));
            let pairs = || query.split('&').filter_map(|pair| pair.split_once('='));
            let opens_a_name = pairs().any(|(name, _)| name.starts_with(after));
            match mark {
                "#" => {
                    (path.ends_with(before) || pairs().any(|(_, it)| it.ends_with(before)))
                        && !is_sent(after)
                }
                "?" => path.ends_with(before) && opens_a_name,
                "&" => {
                    opens_a_name && pairs().any(|(_, it)| it.ends_with(before))
                        || is_split_form(&body_of(exchange), before, after)
                }
                _ => path.contains(&format!("{before}/{after}")) && !is_usual(exchange),
            }
        };
        if let Some(exchange) = exchanges.iter().find(is_harmed) {
            let how = if mark == "#" { "cut" } else { "split" };
            let message = format!(
                "the text reaches the upstream {how} at `{mark}`: {}",
                exchange.request
            );
            return Some(TEXT.warn(message).showing("url"));
        }
    }
    None
}

fn is_split_form(body: &str, before: &str, after: &str) -> bool {
    !body.starts_with(['{', '[', '<', '-']) && body.contains(&format!("={before}&{after}"))
}
