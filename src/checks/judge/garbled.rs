//! Successes whose text is a runtime's stand-in for the data.

use serde_json::Value;

use crate::checks::trace::{Answer, Attempt};
use crate::config::template::as_text;
use crate::json::{entries, leaves};
use crate::outcome::Finding;
use crate::outcome::catalogue::tool::GARBLED;
use crate::pattern::compiled;
use crate::schema::names::{among, mentions, words};
use crate::text::excerpt;

/// A longer text may be a document that is about such things.
const LONGEST_SENTENCE: usize = 200;

pub fn judge(attempt: &Attempt) -> Option<Finding> {
    stringified(attempt).or_else(|| undefined(attempt))
}

/// The texts of a success, unless the call asked for code to be run, or for such a text.
fn texts(attempt: &Attempt, sign: fn(&str) -> bool) -> Option<Vec<String>> {
    let answer = Answer::of(attempt.result()?);
    (sign(&answer.text) && !attempt.rests_on_guess() && !attempt.follows_guess).then_some(())?;
    let arguments = attempt.request.arguments();
    let runs_code = |(name, _): (&String, _)| {
        mentions(
            &words(name),
            "code script expression expr function template",
        )
    };
    let is_asked_for = sign(&arguments.to_string()) || entries(arguments).any(runs_code);
    (!is_asked_for).then(|| match answer.values.first() {
        Some(value) => Vec::from_iter(
            leaves(value)
                .into_iter()
                .filter_map(|(_, leaf)| Some(leaf.as_str()?.to_owned())),
        ),
        None => vec![answer.text],
    })
}

/// Apart from labels and a heading, the result has nothing but `[object Object]` or its like.
pub fn stringified(attempt: &Attempt) -> Option<Finding> {
    let texts = texts(attempt, |text| {
        text.contains("[object ") || text.contains(" at 0x")
    })?;
    let stand_in = compiled!(
        r"\[object (?:Object|Promise|Response|Map|Set)\]|<(?:[\w.]+ object|(?:coroutine|generator) object [\w.<>]+) at 0x[0-9a-f]+>"
    );
    let is_short = |text: &str| text.split_whitespace().count() <= 8;
    let is_empty_of_data = |(position, line): (usize, &str)| {
        let (label, rest) = match stand_in.find(line) {
            Some(first) => line.split_at(first.start()),
            None => return line.trim().is_empty() || position == 0 && is_short(line),
        };
        let is_label = !label.contains(char::is_alphabetic)
            || is_short(label) && label.trim_end_matches([' ', '*', '[']).ends_with(':');
        is_label && !stand_in.replace_all(rest, "").contains(char::is_alphabetic)
    };
    let is_made_of_it =
        |text: &String| stand_in.is_match(text) && text.lines().enumerate().all(is_empty_of_data);
    let first = texts.first().filter(|_| texts.iter().all(is_made_of_it))?;
    let message = format!(
        "the result holds no data, only {}",
        stand_in.find(first)?.as_str().split(" at 0x").next()?
    );
    let tool = &attempt.request.subject;
    Some(
        GARBLED
            .fail(message)
            .about(tool)
            .showing(tool)
            .detail(format!("got {}", excerpt(first, 300))),
    )
}

/// A sentence with `undefined` where a value stands, which lacks a value that was sent.
fn undefined(attempt: &Attempt) -> Option<Finding> {
    // A reply that we made up may lack what the sentence was to show.
    attempt
        .exchanges
        .iter()
        .all(|exchange| !exchange.is_made_up())
        .then_some(())?;
    let texts = texts(attempt, |text| text.contains("undefined"))?;
    let (arguments, whole) = (
        attempt.request.arguments(),
        Answer::of(attempt.result()?).text,
    );
    let is_unshown = |(_, value): &(String, &Value)| {
        (value.is_string() || value.is_number()) && !whole.contains(&as_text(value))
    };
    let unshown = Vec::from_iter(leaves(arguments).into_iter().filter(is_unshown));
    let (pointer, _) = unshown.first()?;
    let place = compiled!(
        r#"(\w+)(,?|:) +["'`#]?undefined["'`]?(?:[.,:!?)]|$| (?:to|in|at|for|from|with|and|on|by|is|was|has|created|added|saved|updated|deleted|successfully)\b)"#
    );
    let stands_for_a_value = |found: regex::Captures| {
        let before = found[1].to_lowercase();
        match &found[2] {
            ":" => {
                among("created added saved updated deleted removed", &before)
                    || unshown
                        .iter()
                        .any(|(name, _)| name.to_lowercase().ends_with(&before))
            }
            _ => !among(SPEAK_OF_IT, &before),
        }
    };
    let is_sentence = |text: &&String| {
        text.len() <= LONGEST_SENTENCE
            && !text.trim().contains('\n')
            && !compiled!(r"\bnull\b|JavaScript|TypeError|typeof").is_match(text)
    };
    // In data of many texts, the sentence may be anyone's.
    let own = texts
        .iter()
        .filter(|_| texts.len() <= 2)
        .filter(is_sentence);
    let sentence = { own }.find(|text| place.captures_iter(text).any(stands_for_a_value))?;
    let message = format!(
        "the result says `undefined`, and does not show the {} that was sent: {sentence}",
        &pointer[1..]
    );
    Some(GARBLED.warn(message).about(&attempt.request.subject))
}

/// After these words, `undefined` is what a text is about.
const SPEAK_OF_IT: &str = "is are was were be been being as or not an the returns return returned gives yields \
    equals becomes remains left stays means still word value called";
