//! Resources, templates and prompts, and the methods that a server declares around them.

use serde_json::Value;

use super::call_error::Asked;
use crate::checks::trace::{Attempt, Reading, Setting};
use crate::checks::upstream;
use crate::config::template::as_text;
use crate::json::entries;
use crate::mcp::code;
use crate::outcome::Finding;
use crate::outcome::catalogue::server::{DECLARED, PROMPT, RESOURCE, TEMPLATE};
use crate::outcome::catalogue::tool::UI;
use crate::pattern::compiled;

pub fn judge(setting: &Setting, of: Reading, values: &Value, attempt: &Attempt) -> Vec<Finding> {
    let asked = |check| Asked {
        setting,
        attempt,
        check,
        values,
    };
    let verdict = match of {
        Reading::Resource => Some(judge_listed(asked(&RESOURCE))),
        Reading::Prompt => Some(judge_listed(asked(&PROMPT))),
        Reading::Template => judge_guess(asked(&TEMPLATE)),
        Reading::Declared => judge_guess(asked(&DECLARED)),
        Reading::Interface => Some(judge_interface(asked(&UI))),
    };
    let remarks = upstream::against_description(&attempt.exchanges, Some(&attempt.request.params));
    let all = remarks.into_iter().chain(verdict);
    all.map(|finding| finding.about(&attempt.request.subject))
        .collect()
}

/// What is listed must be served, unless it refuses an argument that we made up.
fn judge_listed(asked: Asked) -> Finding {
    let attempt = asked.attempt;
    let text = attempt.error.as_deref().unwrap_or_default().to_lowercase();
    let mentions = |(name, value): (&String, &Value)| {
        [name, value.as_str().unwrap_or(name)]
            .iter()
            .any(|word| text.contains(&word.to_lowercase()))
    };
    let sounds_like_it = attempt.error_code() == Some(code::INVALID_PARAMS)
        || compiled!("valid|must be|not found|unknown|no such").is_match(&text);
    let is_missing = attempt.error_code() == Some(code::METHOD_NOT_FOUND)
        || compiled!(r"unknown prompt|prompt \S* ?not found").is_match(&text);
    let refuses_one =
        !is_missing && entries(asked.values).any(|value| sounds_like_it || mentions(value));
    let remedy = || "put an example in their descriptions".to_owned();
    let verdict = asked.success(refuses_one.then_some(&remedy as _)).err();
    verdict.unwrap_or_else(|| asked.check.pass("it was served"))
}

/// A request with made-up values may be refused, but its method must exist and must not break.
fn judge_guess(asked: Asked) -> Option<Finding> {
    let (check, method) = (asked.check, asked.attempt.request.method);
    if asked.attempt.error_code() == Some(code::METHOD_NOT_FOUND) {
        return Some(check.fail(format!(
            "the server declares it, but has no {method} method"
        )));
    }
    match asked.attempt.error {
        Some(_) => asked.known_cause(),
        None => Some(
            asked
                .success(None)
                .err()
                .unwrap_or_else(|| check.pass(format!("{method} succeeded"))),
        ),
    }
}

fn judge_interface(asked: Asked) -> Finding {
    let finding = match asked.success(None) {
        Ok(result) if result["contents"][0].is_null() => UI.fail("it has no contents"),
        Ok(_) => UI.pass("it was served"),
        Err(finding) => finding,
    };
    finding.after(&format!(
        "reading its ui resource {}, ",
        as_text(&asked.attempt.request.params["uri"])
    ))
}
