//! What a step asserts of its result, and what it saves from it.

use std::collections::HashMap;

use regex::Regex;
use serde_json::Value;

use super::subset::difference;
use crate::config::template::{as_text, fill, fill_json};
use crate::config::{Capture, Step};
use crate::json::{items, shortened};
use crate::outcome::Finding;
use crate::outcome::catalogue::tool::STEP;

const SHOWN: usize = 600;

/// What earlier steps saved, and `tmp`.
#[derive(Default)]
pub struct Saved(pub HashMap<String, Value>);

impl Saved {
    fn get(&self, name: &str) -> Result<Value, Finding> {
        let value = self.0.get(name).cloned();
        value.ok_or_else(|| STEP.fail(format!("the step that saves `{name}` did not run")))
    }

    pub fn json(&self, value: &Value) -> Result<Value, Finding> {
        fill_json(value, &|name| self.get(name))
    }

    pub fn text(&self, text: &str) -> Result<String, Finding> {
        fill(text, |name| self.get(name).map(|it| as_text(&it)))
    }

    fn regex(&self, source: &str) -> Result<Regex, Finding> {
        let source = fill(source, |name| {
            self.get(name).map(|it| regex::escape(&as_text(&it)))
        })?;
        Regex::new(&source).map_err(|error| {
            STEP.fail("the saved values spoil the regex")
                .detail(error.to_string())
        })
    }
}

/// A result of any kind, as assertions see it.
pub struct Answer {
    pub text: String,
    /// Its readings as JSON, the usual one first. Eras and SDKs wrap lists in different ways.
    pub values: Vec<Value>,
}

impl Answer {
    pub fn of(result: &Value) -> Self {
        let messages = items(&result["messages"]).map(|message| &message["content"]);
        let blocks = items(&result["content"])
            .chain(items(&result["contents"]))
            .chain(messages);
        let texts = Vec::from_iter(
            blocks.filter_map(|it| it["text"].as_str().or(it["resource"]["text"].as_str())),
        );
        let parsed = Vec::from_iter(
            texts
                .iter()
                .filter_map(|text| serde_json::from_str::<Value>(text).ok()),
        );
        let mut values = match result.get("structuredContent") {
            Some(value) => vec![value.clone()],
            // Python's SDK writes a block for each item of a list.
            None if parsed.len() > 1 => [vec![parsed.clone().into()], parsed].concat(),
            None => parsed,
        };
        let is_wrapper = |value: &&Value| value.as_object().is_some_and(|it| it.len() == 1);
        if let Some(inner) = values
            .first()
            .filter(is_wrapper)
            .and_then(|it| it.get("result").or(it.get("content")))
            .cloned()
        {
            values.extend(
                inner
                    .as_str()
                    .and_then(|text| serde_json::from_str(text).ok()),
            );
            values.push(inner);
        }
        let text = match values.first() {
            Some(value) if texts.is_empty() => value.to_string(),
            _ => texts.join("\n"),
        };
        Self { text, values }
    }

    pub fn of_error(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            values: Vec::new(),
        }
    }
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
    for wanted in &step.contains {
        let wanted = saved.text(wanted)?;
        if !answer.text.contains(&wanted) {
            let wanted = quoted(&wanted);
            return Err(mismatch(
                &format!("the result does not contain {wanted}"),
                &format!("contains {wanted}"),
                &actual(),
            ));
        }
    }
    for unwanted in &step.not_contains {
        let unwanted = saved.text(unwanted)?;
        if let Some(at) = answer.text.find(&unwanted) {
            let start = answer.text[..at]
                .char_indices()
                .nth_back(SHOWN / 4)
                .map_or(0, |(start, _)| start);
            let (unwanted, around) = (quoted(&unwanted), quoted(&answer.text[start..]));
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
        regex.find(&answer.text).ok_or_else(|| unmatched(&regex))?;
    }
    if let Some(expected) = &step.json {
        check_json(&saved.json(expected)?, answer)?;
    }
    let captured = step.save.iter().map(|(name, capture)| {
        let value = match capture {
            Capture::Pointer(pointer) => {
                let pointer = saved.text(pointer)?;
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
