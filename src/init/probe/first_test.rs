//! Calls that succeeded, written as a test with their ids chained.

use std::collections::HashSet;

use serde_json::Value;

use crate::checks::suite::Success;
use crate::config::template::{as_text, escaped};
use crate::config::{TMP, toml_arguments};
use crate::text::words;

pub const NAME: &str = "first calls";
pub const SKELETON_HEADING: &str = "# To verify the other tools, make these arguments work:";
const ID_WORDS: &str =
    "id ids uuid key handle token uri url path name names number slug ref sha hash";
/// Shorter text is found in any result.
const SHORTEST_ASSERTED: usize = 4;

/// One line for each call.
pub fn steps(calls: &[&Success]) -> Vec<String> {
    let mut saves: Vec<toml::Table> = vec![toml::Table::new(); calls.len()];
    let (mut names, mut written) = (Vec::<(Value, String)>::new(), Vec::new());
    let (mut ours, mut stored) = (Vec::<&Value>::new(), Vec::new());
    for (at, call) in calls.iter().enumerate() {
        let mut arguments = call.arguments.clone();
        let before = ours.len();
        for (pointer, value) in leaves(&call.arguments, "") {
            let key = last_key(&pointer);
            let mut name = names
                .iter()
                .find(|(known, _)| known == value && is_id(key))
                .map(|it| it.1.clone());
            if name.is_none()
                && !ours.contains(&value)
                && *value != TMP
                && let Some((source, capture)) = origin(&calls[..at], key, value)
            {
                let stem = Some(words(key).join("_"))
                    .filter(|it| it.is_ascii() && !it.is_empty() && it != "tmp");
                let stem = stem.unwrap_or("id".into());
                let taken = names
                    .iter()
                    .filter(|it| it.1.trim_end_matches(char::is_numeric) == stem)
                    .count();
                let new = if taken == 0 {
                    stem
                } else {
                    format!("{stem}{}", taken + 1)
                };
                saves[source].insert(new.clone(), capture);
                names.push((value.clone(), new.clone()));
                name = Some(new);
            }
            let slot = arguments
                .pointer_mut(&pointer)
                .expect("the pointer came from this value");
            match (name, value) {
                (Some(name), _) => *slot = format!("{{{name}}}").into(),
                (None, Value::String(text)) => {
                    *slot = escaped(text).into();
                    ours.push(value);
                }
                (None, _) => {}
            }
        }
        written.push(arguments);
        // Only what the test itself sent is known to be the same in every run.
        let mut sent = ours[before..]
            .iter()
            .chain(&ours[..before])
            .filter_map(|it| it.as_str());
        stored.push(sent.find(|it| {
            it.len() >= SHORTEST_ASSERTED && !it.contains(TMP) && shows(&call.answer.text, it)
        }));
    }
    let lines = calls.iter().zip(written).zip(stored).zip(saves);
    let line =
        |(((call, arguments), text), saves): (((&&Success, Value), Option<&str>), toml::Table)| {
            let contains = text.map(|text| format!(", contains = {}", Value::from(escaped(text))));
            let save =
                (!saves.is_empty()).then(|| format!(", save = {}", toml::Value::from(saves)));
            step(
                &call.tool,
                &arguments,
                &[contains, save].into_iter().flatten().collect::<String>(),
            )
        };
    lines.map(line).collect()
}

fn step(tool: &str, arguments: &Value, rest: &str) -> String {
    let has_some = arguments.as_object().is_some_and(|it| !it.is_empty());
    let arguments = has_some.then(|| format!(", args = {}", toml_arguments(arguments)));
    format!(
        "{{ call = {}{}{rest} }}",
        Value::from(escaped(tool)),
        arguments.unwrap_or_default()
    )
}

/// The test, and a commented one for those of `tools` that it leaves out.
pub fn render(calls: &[&Success], tools: &[(String, Value)]) -> String {
    let test = |name: &str, steps: Vec<String>| {
        let steps: String = steps.iter().map(|step| format!("  {step},\n")).collect();
        format!("[[server.test]]\nname = \"{name}\"\nsteps = [\n{steps}]\n")
    };
    let called: HashSet<_> = calls.iter().map(|call| &call.tool).collect();
    let others = tools.iter().filter(|(name, _)| !called.contains(name));
    let others = Vec::from_iter(others.map(|(name, arguments)| step(name, arguments, "")));
    let mut text = String::new();
    if !calls.is_empty() {
        text += &format!("\n{}", test(NAME, steps(calls)));
    }
    if !others.is_empty() {
        text += &format!("\n{SKELETON_HEADING}\n");
        text.extend(
            test("other tools", others)
                .lines()
                .map(|line| format!("# {line}\n")),
        );
    }
    text
}

/// As a word of its own.
fn shows(text: &str, value: &str) -> bool {
    text.match_indices(value).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + value.len()..].starts_with(char::is_alphanumeric)
    })
}

/// The first call whose result gave `value` as an id, and how to save it from there.
fn origin(earlier: &[&Success], key: &str, value: &Value) -> Option<(usize, toml::Value)> {
    earlier.iter().enumerate().find_map(|(at, call)| {
        let mut found = call.answer.values.iter().flat_map(|it| leaves(it, ""));
        let is_it = |(pointer, leaf): &(String, &Value)| {
            let (here, there) = (is_id(key), is_id(last_key(pointer)));
            *leaf == value
                && if value.is_string() {
                    here || there
                } else {
                    here && there
                }
        };
        if let Some((pointer, _)) = found.find(is_it) {
            return Some((at, escaped(&pointer).into()));
        }
        let (text, wanted) = (&call.answer.text, as_text(value));
        let start = text
            .find(&wanted)
            .filter(|_| is_id(key) && value.is_string() && shows(text, &wanted))?;
        let lead = crate::pattern::compiled!(r"\pL+[^\w\n]{1,4}$").find(&text[..start])?;
        let signs: String = "-./:@"
            .chars()
            .filter(|sign| wanted.contains(*sign) || wanted.contains(TMP))
            .collect();
        let regex = format!(
            r"{}([\w{}]+)",
            regex::escape(lead.as_str()),
            regex::escape(&signs)
        );
        Some((
            at,
            toml::Table::from_iter([("matches".to_owned(), regex.into())]).into(),
        ))
    })
}

fn is_id(key: &str) -> bool {
    words(key)
        .last()
        .is_some_and(|last| ID_WORDS.split(' ').any(|word| word == last))
}

fn last_key(pointer: &str) -> &str {
    pointer
        .rsplit('/')
        .find(|part| part.parse::<usize>().is_err())
        .unwrap_or_default()
}

/// Each string and number, with its JSON pointer.
fn leaves<'v>(value: &'v Value, pointer: &str) -> Vec<(String, &'v Value)> {
    let inside = |key: &str, inner| {
        leaves(
            inner,
            &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")),
        )
    };
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(at, it)| inside(&at.to_string(), it))
            .collect(),
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, it)| inside(key, it))
            .collect(),
        Value::String(_) | Value::Number(_) => vec![(pointer.to_owned(), value)],
        _ => Vec::new(),
    }
}
