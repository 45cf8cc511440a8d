//! The optional properties that a tool needs after all, and the values that its errors ask for.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::files::format_asked_for;
use crate::json::{entries, items};
use crate::pattern::compiled;
use crate::schema::names::{mentions, words};
use crate::schema::prose;

const MAX_WANTED: usize = 4;

/// How a call differs from the plainest one.
#[derive(Clone, Default, PartialEq)]
pub struct Options {
    pub wanted: Vec<String>,
    /// Values to try first, by property.
    pub values: HashMap<String, Vec<String>>,
    /// Whether paths lie in the server's own folder, rather than in the scratch folder.
    pub tries_own_folder: bool,
    /// Whether a reader gets the scratch folder for an optional path, as a writer always does.
    pub fills_paths: bool,
    /// Whether a hash or a version is the latest that the server has shown.
    pub uses_stamps: bool,
    /// The extension of a file, by property.
    pub formats: HashMap<String, String>,
    /// Properties that exclude another one.
    pub unwanted: Vec<String>,
    /// Properties that must be true, such as `force`.
    pub flags: Vec<String>,
}

/// Where the words of `name` follow each other in `said`.
fn position(said: &[String], name: &str) -> Option<usize> {
    let name = words(name);
    said.windows(name.len().max(1))
        .position(|window| window == name)
}

fn optional(input: &Value) -> impl Iterator<Item = (&String, &Value)> {
    // One with a default is never missing.
    entries(&input["properties"]).filter(|(name, schema)| {
        schema["default"].is_null() && !items(&input["required"]).any(|it| it == name.as_str())
    })
}

/// The arguments with a member in their empty object, where `error` names it and calls it empty.
pub fn with_a_member(sent: &Value, error: &str) -> Option<Value> {
    let said = words(error);
    let is_blamed = |(name, value): &(&String, &Value)| {
        **value == json!({}) && mentions(&said, "empty") && position(&said, name).is_some()
    };
    let (name, _) = entries(sent).find(is_blamed)?;
    let mut filled = sent.clone();
    filled[name] = json!({"test": "test"});
    Some(filled)
}

/// Whether an error wants some optional property, as that of an update with no change does.
fn asks_for_any(error: &str) -> bool {
    compiled!(
        r"(?i)at least one|nothing to (?:update|change)|no (?:\w+ )?(?:fields|updates|changes)\b"
    )
    .is_match(error)
}

/// An optional property that is not yet sent; a plain text, if there is one.
fn any_field(input: &Value, sent: &Value) -> Option<String> {
    let unsent = optional(input)
        .map(|(name, _)| name)
        .filter(|name| sent.get(name).is_none());
    let is_plain =
        |name: &&String| mentions(&words(name), "name title description label text note");
    unsent.min_by_key(|name| !is_plain(name)).cloned()
}

/// What a property's description lists in passing, unless the `refused` value is from that list.
fn other_options(schema: &Value, refused: &str) -> Vec<String> {
    let listed = prose::options(schema["description"].as_str().unwrap_or_default(), false);
    match listed.iter().any(|value| value == refused) {
        true => Vec::new(),
        false => listed,
    }
}

impl Options {
    /// With the first of the properties of which the descriptions demand one.
    pub fn described(tool: &Value) -> Self {
        let input = &tool["inputSchema"];
        let text = |it: &Value| {
            it["description"]
                .as_str()
                .unwrap_or_default()
                .to_lowercase()
        };
        let stands_in = |(_, schema): &(&String, &Value)| {
            let said = text(schema);
            said.contains("required unless")
                || (said.contains("required if") || said.contains("required when"))
                    && mentions(&words(&said), "no not omitted absent missing")
        };
        let texts = [tool]
            .into_iter()
            .chain(optional(input).map(|(_, it)| it))
            .map(text);
        let mut choices = texts.filter_map(|text| {
            let cue = ["either ", "least one of", "exactly one of"]
                .iter()
                .find_map(|it| text.find(it))?;
            let said = words(text[cue..].split(['.', '\n']).next()?);
            let mut named = optional(input).filter(|(name, _)| {
                position(&said, name)
                    .or(position(&said, &name.to_lowercase()))
                    .is_some()
            });
            named.next().filter(|_| named.next().is_some())
        });
        let first = optional(input).find(stands_in).or_else(|| choices.next());
        Self {
            wanted: Vec::from_iter(first.map(|(name, _)| name.clone())),
            ..Self::default()
        }
    }

    /// `built` without the unwanted properties, and with the flags set.
    pub fn adjusted(&self, built: &Value) -> Value {
        let mut adjusted = built.clone();
        if let Some(members) = adjusted.as_object_mut() {
            members.retain(|name, _| !self.unwanted.contains(name));
            members.extend(self.flags.iter().map(|name| (name.clone(), true.into())));
        }
        adjusted
    }

    /// Takes what an error says about the arguments that were `sent`.
    pub fn heed(&mut self, input: &Value, sent: &Value, error: &str) {
        // Some tools take all their arguments in one object, such as `params`.
        if let [(name, schema)] = Vec::from_iter(entries(&input["properties"]))[..]
            && schema["properties"].is_object()
        {
            let mut inner = Self::default();
            inner.heed(schema, &sent[name], error);
            self.wanted
                .extend(inner.wanted.iter().map(|wanted| format!("{name}/{wanted}")));
        }
        let said = words(error);
        if mentions(&said, "true") {
            let flags =
                entries(&input["properties"]).filter(|(_, schema)| schema["type"] == "boolean");
            let named = flags.filter_map(|(name, _)| Some((position(&said, name)?, name.clone())));
            self.flags.extend(named.min().map(|(_, name)| name));
        }
        // Code that tests for truth calls a `false` missing.
        if mentions(&said, "missing required") {
            let denied = entries(sent)
                .filter(|(name, value)| **value == false && position(&said, name).is_some());
            self.flags.extend(denied.map(|(name, _)| name.clone()));
        }
        let is_conflict =
            compiled!(r"(?i)not both|mutually exclusive|only one of|cannot (?:\w+ ){1,2}both")
                .is_match(error);
        let mut rivals = Vec::from_iter(
            entries(sent)
                .map(|(name, _)| name)
                .filter(|name| position(&said, name).is_some()),
        );
        rivals.sort_by_key(|name| optional(input).any(|(other, _)| other == *name));
        if is_conflict && rivals.len() > 1 {
            self.unwanted
                .extend(rivals[1..].iter().map(|name| name.to_string()));
        } else if asks_for_any(error)
            || mentions(
                &said,
                "required require missing provide provided specify specified need needed pass supply either",
            )
        {
            let mut named: Vec<_> = optional(input)
                .filter(|(name, _)| sent.get(name).is_none())
                .filter_map(|(name, _)| Some((position(&said, name)?, name.clone())))
                .collect();
            named.sort();
            let is_choice = mentions(&said, "or either one");
            if named.is_empty() && self.wanted.is_empty() && asks_for_any(error) {
                named.extend(any_field(input, sent).map(|name| (0, name)));
            }
            named.truncate(if is_choice { 1 } else { MAX_WANTED });
            self.wanted.extend(named.into_iter().map(|(_, name)| name));
        }
        let texts = || entries(sent).filter_map(|(name, value)| Some((name, value.as_str()?)));
        let named = texts()
            .filter_map(|(name, _)| Some((position(&said, name)?, name)))
            .min();
        let formats = texts()
            .filter_map(|(name, text)| Some((name.to_owned(), format_asked_for(error, text)?)));
        self.formats.extend(formats.take(1));
        let mut offered = prose::examples(error);
        offered.retain(|value| texts().all(|(_, text)| text != value));
        // An error that names no property may quote the value, which several can share.
        let is_blamed =
            |name, text| named.map_or_else(|| error.contains(text), |(_, it)| it == name);
        for (name, text) in texts().filter(|(name, text)| is_blamed(*name, *text)) {
            let values = match offered.is_empty() && error.contains(text) {
                true => other_options(&input["properties"][name], text),
                false => offered.clone(),
            };
            if !values.is_empty() {
                self.values.insert(name.clone(), values);
            }
        }
    }
}
