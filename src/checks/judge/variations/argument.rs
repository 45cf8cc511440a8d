//! The verdict on a call with one argument changed.

use std::path::Path;

use serde_json::Value;

use super::blame::{broken_result, footing, slip};
use super::{request, wording};
use crate::checks::diagnose::{self, headline, printed};
use crate::checks::judge::call_error::Asked;
use crate::checks::tool::output::text;
use crate::checks::trace::variation::{Change, Kind, Made, Trial};
use crate::checks::trace::{Attempt, Setting};
use crate::config::template::as_text;
use crate::json::{leaves, shortened};
use crate::mcp::client::Failure;
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::vary::{ARGUMENT, PATH, TEXT};
use crate::outcome::{Cause, Finding, Status};
use crate::schema::names::{mentions, words};

pub fn judge(setting: &Setting, trial: &Trial, change: &Change) -> Option<Finding> {
    let made = trial.calls.first()?;
    let finding = match &change.kind {
        Kind::Text | Kind::FileName => awkward(setting, trial, change),
        Kind::ParentFolder => escaped(trial),
        kind => breakdown(setting, &ARGUMENT, &made.attempt, change)
            .or_else(|| broken_output(setting, &made.attempt))
            .or_else(|| match kind {
                Kind::Listed(options) => unknown_option(setting, trial, change, options),
                Kind::Falsy => taken_as_absent(setting, trial, change),
                _ => None,
            })
            .or_else(|| request::against_description(trial, change)),
    };
    Some(finding?.after(&format!(
        "with {} = {}, ",
        change.name,
        shortened(&change.value, 60)
    )))
}

/// A crash or a programming error.
fn breakdown(
    setting: &Setting,
    check: &Check,
    attempt: &Attempt,
    change: &Change,
) -> Option<Finding> {
    let (asked, tool) = (
        Asked::new(setting, attempt, check),
        &attempt.request.subject,
    );
    if let Err(Failure::Exited(_)) = attempt.reply {
        let crash = asked
            .success(None)
            .err()
            .filter(|it| it.cause == Cause::Crash)?;
        let cause = printed::cause(&attempt.stderr);
        let crash = check
            .finding(footing(attempt)?, crash.message)
            .because(Cause::Crash);
        return Some(crash.showing(if cause.is_empty() {
            tool.clone()
        } else {
            cause
        }));
    }
    // To a tool that divides, a zero is the caller's mistake, and its runtime's words will do.
    let divides = mentions(
        &words(&format!("{tool} {}", change.name)),
        "divide div division divisor denominator mod modulo calculate calc",
    );
    let is_listed = matches!(change.kind, Kind::Listed(_));
    let at_an_edge = !divides && (is_listed || matches!(change.kind, Kind::Falsy | Kind::Edge));
    // The plain call worked, so a key that is neither an argument nor a value of ours is the code's own.
    let lacks_own_key = |said: &String| {
        let request = &attempt.request;
        let known = format!(
            "{} {}",
            request.arguments(),
            request.input_schema().unwrap_or_default()
        );
        let is_ours = |key: &str| {
            known
                .to_lowercase()
                .contains(&format!("\"{}\"", key.to_lowercase()))
        };
        let is_made_up =
            change.value.is_object() || change.value.get(0).is_some_and(Value::is_object);
        wording::missing_key(said).is_some_and(|key| !is_ours(key) && !is_made_up)
            && !matches!(change.kind, Kind::Text | Kind::FileName)
    };
    let line = slip(asked, at_an_edge).or_else(|| Some(asked.said()).filter(lacks_own_key))?;
    // A name that we made up and the server looked up is our mistake.
    let is_ours = |(_, value): &(String, &Value)| {
        value
            .as_str()
            .is_some_and(|text| line.contains(&format!("'{text}'")))
    };
    if !is_listed && leaves(&change.value).iter().any(is_ours) {
        return None;
    }
    let status = match diagnose::find(diagnose::Kind::Undefined, &line, asked.values) {
        Some(_) => Status::Fail,
        None => footing(attempt)?,
    };
    let finding = check.finding(status, format!("a programming error: {line}"));
    Some(
        finding
            .because(Cause::Slip)
            .showing(wording::unwrapped(&line)),
    )
}

fn broken_output(setting: &Setting, attempt: &Attempt) -> Option<Finding> {
    let finding = match attempt.result() {
        Some(result) => broken_result(attempt, result),
        None => Asked::new(setting, attempt, &ARGUMENT).broken_output(),
    };
    Some(
        finding?
            .at_most(footing(attempt)?)
            .showing(&attempt.request.subject),
    )
}

/// An error that the server came to by itself, before any request.
fn own_error(setting: &Setting, made: &Made) -> Option<String> {
    let attempt = &made.attempt;
    let error = attempt.error.as_ref()?;
    let said = Asked::new(setting, attempt, &ARGUMENT).said();
    let error = if said == headline(error) && !error.starts_with('{') {
        error.clone()
    } else {
        said
    };
    (attempt.exchanges.is_empty() && attempt.denials.is_empty()).then_some(error)
}

fn unknown_option(
    setting: &Setting,
    trial: &Trial,
    change: &Change,
    options: &[Value],
) -> Option<Finding> {
    let (options, value) = (
        Vec::from_iter(options.iter().map(as_text)),
        as_text(&change.value),
    );
    let made = trial.calls.first()?;
    let error = own_error(setting, made)
        .filter(|error| wording::calls_unknown(error, &change.name, &value, &options))?;
    // Beside another value of another argument, it must not get further.
    let gets_further = |control: &Made| match own_error(setting, control) {
        Some(other) if other == error => false,
        Some(other) => {
            let sent = leaves(&control.step.arguments).into_iter();
            let mut sent = sent
                .filter(|(pointer, _)| *pointer != change.pointer)
                .map(|(pointer, it)| (pointer, as_text(it)));
            // The complaint may have moved on to an argument that did not change.
            sent.any(|(pointer, it)| {
                made.step.arguments.pointer(&pointer).map(as_text).as_ref() == Some(&it)
                    && wording::calls_unknown(&other, "", &it, &[])
            })
        }
        None => true,
    };
    let message = format!(
        "the server does not know a value that its own schema lists: {}",
        headline(&error)
    );
    (!trial.controls.iter().any(gets_further)).then(|| {
        ARGUMENT
            .fail(message)
            .showing(format!("unknown {} {value}", change.name))
    })
}

fn taken_as_absent(setting: &Setting, trial: &Trial, change: &Change) -> Option<Finding> {
    let error = own_error(setting, trial.calls.first()?)
        .filter(|error| wording::says_a_value_is_missing(error))?;
    // Where other arguments were left out too, the error may be about those.
    let (said, name) = (words(&error), words(change.name.rsplit('.').next()?));
    let is_given = trial
        .plain
        .step
        .arguments
        .pointer(&change.pointer)
        .is_some();
    let wants_any = error.contains("to update") || error.contains("least one field");
    (is_given
        || wants_any && change.value.is_number()
        || name.iter().all(|word| said.contains(word)))
    .then_some(())?;
    let is_the_same = |control| own_error(setting, control).as_ref() == Some(&error);
    let message = format!(
        "the server answers as if the argument were left out: {}",
        headline(&error)
    );
    let fault = wording::unwrapped(&error).replace(&change.name, "");
    trial
        .controls
        .iter()
        .all(is_the_same)
        .then(|| ARGUMENT.fail(message).showing(fault))
}

/// A fault that the awkward characters cause, and a plain word in their place does not.
fn awkward(setting: &Setting, trial: &Trial, change: &Change) -> Option<Finding> {
    let symptom = |made: &Made| {
        let attempt = &made.attempt;
        let said = attempt
            .error
            .as_ref()
            .map(|error| format!("{error}\n{}", Asked::new(setting, attempt, &TEXT).said()));
        let own = said.as_deref().filter(|_| attempt.exchanges.is_empty());
        // A tool may hand back what its command printed, as a success.
        let printed = attempt.result().map(text);
        let of_a_shell = own.or(printed.as_deref()).and_then(wording::of_a_shell);
        if let Some(line) = of_a_shell {
            return Some(
                TEXT.fail(format!(
                    "a shell reads the text as part of its command: {}",
                    headline(line)
                ))
                .showing("shell"),
            );
        }
        if let Some(line) = own.and_then(|said| said.lines().find_map(wording::of_a_database)) {
            return Some(
                TEXT.fail(format!(
                    "a database reads the text as part of its statement: {}",
                    headline(line)
                ))
                .showing("database"),
            );
        }
        let is_laid_out = change.kind == Kind::FileName && attempt.denials.is_empty();
        match own.filter(|said| is_laid_out && wording::says_a_file_is_missing(said)) {
            Some(said) => Some(
                TEXT.fail(format!(
                    "a file is not found, unlike one with a plain name: {}",
                    headline(said)
                ))
                .showing("file"),
            ),
            None if said.as_deref().is_some_and(wording::refuses_a_header) => None,
            None => breakdown(setting, &TEXT, attempt, change),
        }
    };
    let made = trial.calls.first()?;
    let finding = symptom(made).filter(|_| {
        trial
            .controls
            .iter()
            .all(|control| symptom(control).is_none())
    });
    finding.or_else(|| request::cut_or_split(trial, change))
}

fn escaped(trial: &Trial) -> Option<Finding> {
    let strays = &trial.calls.first()?.strays;
    let is_just_above = |stray: &Path, control: &Made| {
        let mut usual = control.strays.iter();
        usual.any(|usual| usual.parent().and_then(Path::parent) == stray.parent())
    };
    let stray = (strays.iter()).find(|stray| {
        trial
            .controls
            .iter()
            .all(|control| is_just_above(stray, control))
    })?;
    let name = stray.file_name()?.to_string_lossy();
    let message =
        format!("the server writes {name} above the folder that it writes a plain name to");
    Some(PATH.warn(message).showing("above"))
}
