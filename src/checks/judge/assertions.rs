//! What a step asserts of its result, and what it saves from it.

use std::collections::HashMap;

use regex::Regex;
use serde_json::Value;

use super::subset::difference;
use crate::checks::trace::Answer;
use crate::config::template::{as_text, fill, fill_json};
use crate::config::{Capture, Step};
use crate::json::{leaves, shortened};
use crate::outcome::Finding;
use crate::outcome::catalogue::tool::STEP;
use crate::pattern::compiled;

const SHOWN: usize = 600;

/// What earlier steps saved, and `tmp`.
#[derive(Clone, Default)]
pub struct Saved(pub HashMap<String, Value>);

impl Saved {
    /// The error is the name.
    fn get(&self, name: &str) -> Result<Value, String> {
        self.0.get(name).cloned().ok_or_else(|| name.to_owned())
    }

    pub fn json(&self, value: &Value) -> Result<Value, String> {
        fill_json(value, &|name| self.get(name))
    }

    pub fn text(&self, text: &str) -> Result<String, String> {
        fill(text, |name| self.get(name).map(|value| as_text(&value)))
    }

    /// Text to look for, with each saved value passed through `written`. An empty one would be found anywhere.
    fn sought(&self, text: &str, written: fn(&str) -> String) -> Result<String, Finding> {
        fill(text, |name| match self.get(name).map_err(unsaved)? {
            value if value.is_null() || as_text(&value).trim().is_empty() => Err(STEP.fail(
                format!("`{name}` was saved as {value}, so to look for it asserts nothing"),
            )),
            value => Ok(written(&as_text(&value))),
        })
    }

    pub(super) fn phrase(&self, text: &str) -> Result<String, Finding> {
        self.sought(text, str::to_owned)
    }

    fn regex(&self, source: &str) -> Result<Regex, Finding> {
        Regex::new(&self.sought(source, regex::escape)?).map_err(|error| {
            STEP.fail("the saved values spoil the regex")
                .detail(error.to_string())
        })
    }
}

pub fn unsaved(name: impl AsRef<str>) -> Finding {
    STEP.fail(format!(
        "the step that saves `{}` did not run",
        name.as_ref()
    ))
}

/// A text, and what it reads as once JSON's escapes are undone, also those of JSON inside JSON.
pub fn spellings(text: &str) -> Vec<String> {
    let escapes = compiled!(r#"(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+"#);
    let unescaped = |text: &String| {
        let decoded = |found: &regex::Captures| {
            serde_json::from_str(&format!("\"{}\"", &found[0]))
                .unwrap_or_else(|_| found[0].to_owned())
        };
        Some(escapes.replace_all(text, decoded).into_owned()).filter(|plain| plain != text)
    };
    std::iter::successors(Some(text.to_owned()), unescaped)
        .take(3)
        .collect()
}

pub fn mismatch(what: &str, expected: &str, actual: &str) -> Finding {
    STEP.fail(what)
        .detail(format!("expected: {expected}\nactual:   {actual}"))
}

pub fn quoted(text: &str) -> String {
    shortened(&text.into(), SHOWN)
}

/// Holds `answer` to the step's assertions, and returns what the step saves.
pub fn check(step: &Step, answer: &Answer, saved: &Saved) -> Result<Vec<(String, Value)>, Finding> {
    let actual = || quoted(&answer.text);
    let texts = spellings(&answer.text);
    for wanted in &step.contains {
        let wanted = saved.phrase(wanted)?;
        if !texts.iter().any(|text| text.contains(&wanted)) {
            let wanted = quoted(&wanted);
            return Err(mismatch(
                &format!("the result does not contain {wanted}"),
                &format!("contains {wanted}"),
                &actual(),
            ));
        }
    }
    for unwanted in &step.not_contains {
        let unwanted = saved.phrase(unwanted)?;
        // A client gets the structured result too, which need not be the text's twin.
        let structured = answer
            .values
            .iter()
            .flat_map(leaves)
            .filter_map(|(_, leaf)| leaf.as_str());
        let mut all = texts.iter().map(String::as_str).chain(structured);
        if let Some((text, at)) = all.find_map(|text| Some((text, text.find(&unwanted)?))) {
            let start = text[..at]
                .char_indices()
                .nth_back(SHOWN / 4)
                .map_or(0, |(start, _)| start);
            let (unwanted, around) = (quoted(&unwanted), quoted(&text[start..]));
            return Err(mismatch(
                &format!("the result contains {unwanted}"),
                &format!("does not contain {unwanted}"),
                &around,
            ));
        }
    }
    let unmatched = |regex: &Regex| {
        mismatch(
            &format!("the result does not match /{regex}/"),
            &format!("matches /{regex}/"),
            &actual(),
        )
    };
    for source in &step.matches {
        let regex = saved.regex(source)?;
        texts
            .iter()
            .find(|text| regex.is_match(text))
            .ok_or_else(|| unmatched(&regex))?;
    }
    if let Some(expected) = &step.json {
        check_json(&saved.json(expected).map_err(unsaved)?, answer)?;
    }
    let captured = step.save.iter().map(|(name, capture)| {
        let value = match capture {
            Capture::Pointer(pointer) => {
                let pointer = saved.text(pointer).map_err(unsaved)?;
                let value = answer
                    .values
                    .iter()
                    .find_map(|value| value.pointer(&pointer))
                    .cloned();
                let whole = answer
                    .values
                    .first()
                    .map_or_else(actual, |it| shortened(it, SHOWN));
                value.ok_or_else(|| {
                    let problem = match answer.values.is_empty() {
                        true => format!("the result is text, not JSON; use `save = {{ {name} = {{ matches = 'id: (\\w+)' }} }}`"),
                        false => format!("the result has nothing at {pointer}"),
                    };
                    mismatch(
                        &problem,
                        &format!("a value at {pointer}"),
                        &whole,
                    )
                })
            }
            Capture::Text { matches } => {
                let regex = saved.regex(matches)?;
                let found = regex
                    .captures(&answer.text)
                    .and_then(|it| it.get(1).or(it.get(0)));
                found
                    .map(|it| it.as_str().into())
                    .ok_or_else(|| unmatched(&regex))
            }
        };
        Ok((
            name.clone(),
            value.map_err(|it: Finding| it.after(&format!("`{name}` cannot be saved: ")))?,
        ))
    });
    captured.collect()
}

fn check_json(expected: &Value, answer: &Answer) -> Result<(), Finding> {
    let differences: Option<Vec<_>> = answer
        .values
        .iter()
        .map(|value| difference(expected, Some(value), "$"))
        .collect();
    let Some(differences) = differences else {
        return Ok(());
    };
    // Of the readings, the one that agrees furthest.
    let Some(found) = differences
        .iter()
        .rev()
        .max_by_key(|it| (it.actual.is_some() && it.path != "$", it.path.len()))
    else {
        return Err(mismatch(
            "the result is not JSON",
            &shortened(expected, SHOWN),
            &quoted(&answer.text),
        ));
    };
    let show = |limit| {
        let actual = found
            .actual
            .map_or("nothing".into(), |it| shortened(it, limit));
        (shortened(found.expected, limit), actual)
    };
    let ((expected, actual), (wanted, got)) = (show(SHOWN), show(60));
    let finding = mismatch(
        &format!("{} is {got}, not {wanted}", found.path),
        &expected,
        &actual,
    );
    Err(match found.actual {
        Some(_) => finding,
        None => finding.detail(format!("result:   {}", shortened(&answer.values[0], SHOWN))),
    })
}
