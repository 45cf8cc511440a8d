//! The ids and names of earlier calls and results, and which parameters they suit.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::purpose::{IDENTIFIERS, Purpose, Role};
use crate::json::items;
use crate::pattern::compiled;
use crate::schema::names::{Slot, among, mentions, words};
use crate::schema::prose;
use crate::secrets::is_secret_name;
use crate::text::excerpt;

/// The last word of a property that tells one state of a thing from another.
const STAMPS: &str = "hash sha checksum digest etag version revision rev";
const STAMP: &str = "stamp";
/// Properties that are a name without saying so.
const SCOPES: &str =
    "owner repo repository org organization project workspace namespace database bucket";
const WRAPPERS: &str = "data result item record row value entry node edge object content";
const FREE_TEXT: &str = "text content message query body comment description note";
/// These say which of two things is meant, rather than what it is.
const FRESH: &str = "new dst dest destination";
const SIDES: &str = "old src source target from to parent";
const MAX_FACTS: usize = 1_000;
const MAX_FACTS_OF_A_CALL: usize = 100;
const MAX_ITEMS: usize = 3;
const MAX_VALUE: usize = 200;
/// Only the start of a longer text is searched, and it is not parsed.
const MAX_TEXT: usize = 200_000;
const MAX_PROSE: usize = 4_000;

/// Ordered from the least trusted.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Origin {
    Sent,
    Shown,
    Made,
}

#[derive(PartialEq)]
struct Fact {
    /// One of [`IDENTIFIERS`], or [`STAMP`].
    kind: String,
    /// What it identifies: `user` for `userId`, and for the `id` that `create_user` gave.
    subjects: Vec<String>,
    value: Value,
    origin: Origin,
}

/// The latest call comes first.
#[derive(Default)]
pub struct Memory {
    facts: VecDeque<Fact>,
    /// Whether each value, as text, first came from the server rather than from us.
    told: HashMap<String, bool>,
}

fn spelled(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// The kind of identifier that these words name, and what they say it is of.
fn identifier(words: &[String]) -> Option<(&str, Vec<String>)> {
    let (last, rest) = words.split_last()?;
    let kind = if among("uuid guid identifier", last) {
        "id"
    } else {
        last
    };
    let subjects = rest
        .iter()
        .filter(|word| !among(FRESH, word) && !among(SIDES, word));
    among(IDENTIFIERS, kind).then(|| (kind, subjects.cloned().collect()))
}

fn is_stamp(words: &[String]) -> bool {
    words.last().is_some_and(|last| among(STAMPS, last))
}

impl Memory {
    /// Notes a call that succeeded.
    pub fn learn(&mut self, purpose: &Purpose, arguments: &Value, result: &Value) {
        // A name such as `inbox` does not say that its tool creates, but its answer may.
        let said = || words(result["content"][0]["text"].as_str().unwrap_or_default());
        let creates = purpose.creates()
            || purpose.role == Role::Changes && mentions(&said(), "created added");
        let origin = |usual| {
            if creates { Origin::Made } else { usual }
        };
        let mut reader = Reader {
            purpose,
            origin: origin(Origin::Shown),
            facts: Vec::new(),
        };
        reader.json(&result["structuredContent"], "", &purpose.nouns);
        let texts = items(&result["content"]).filter_map(|block| block["text"].as_str());
        texts.take(MAX_ITEMS).for_each(|text| reader.text(text));
        reader.facts.truncate(MAX_FACTS_OF_A_CALL / 2);
        reader.origin = if purpose.role == Role::Hides {
            Origin::Made
        } else {
            origin(Origin::Sent)
        };
        let shown = reader.facts.len();
        reader.json(arguments, "", &purpose.nouns);
        // Of an old name and a new one, the new one comes later and still holds.
        reader.facts[shown..].reverse();
        for (at, fact) in reader.facts.into_iter().enumerate().rev() {
            self.told.entry(spelled(&fact.value)).or_insert(at < shown);
            self.facts.retain(|known| *known != fact);
            self.facts.push_front(fact);
        }
        self.facts.truncate(MAX_FACTS);
    }

    pub fn was_told(&self, value: &Value) -> bool {
        self.told.get(&spelled(value)) == Some(&true)
    }

    /// The latest hashes or versions that the server gave, those most like the parameter first.
    pub fn stamps(&self, slot: &Slot) -> Vec<Value> {
        let is_told = |fact: &&Fact| {
            fact.kind == STAMP && is_stamp(&slot.words) && self.was_told(&fact.value)
        };
        let mut facts = Vec::from_iter(self.facts.iter().filter(is_told));
        facts.sort_by_key(|fact| {
            (
                fact.subjects.last() != slot.words.last(),
                fact.subjects != slot.words && fact.subjects.len() > 1,
            )
        });
        Vec::from_iter(facts.iter().take(MAX_ITEMS).map(|fact| fact.value.clone()))
    }

    /// Values for a parameter, best first.
    pub fn recall(&self, purpose: &Purpose, slot: &Slot) -> Vec<Value> {
        let described = described_identifier(&slot.description);
        let named = identifier(&slot.words);
        let is_bare = named.as_ref().is_some_and(|(_, of)| of.is_empty());
        let (kinds, subjects) = match (named, identifier(&described)) {
            (Some((kind, of)), _) if !of.is_empty() => (kind, of),
            (Some((kind, _)), described) => {
                let said = described.into_iter().flat_map(|(_, of)| of);
                let around = if slot.holder.is_empty() {
                    &purpose.nouns
                } else {
                    &slot.holder
                };
                (kind, said.chain(around.iter().cloned()).collect())
            }
            (None, Some(described)) => described,
            (None, None) if mentions(&slot.words, FREE_TEXT) => return Vec::new(),
            // A bare noun is a weaker link than its author's example.
            (None, None) if !prose::examples(&slot.description).is_empty() => return Vec::new(),
            (None, None) => ("name id", slot.words.last().cloned().into_iter().collect()),
        };
        let is_name = among(kinds, "name");
        if kinds == "name" && mentions(&slot.words, FRESH) && !purpose.creates() {
            return vec!["test2".into()];
        }
        let names_its_own = purpose.role == Role::Creates || purpose.creates() && kinds != "id";
        if names_its_own && subjects.contains(&purpose.object) {
            // The usual names of these are taken from the start.
            let is_taken = is_name && mentions(&subjects, "branch sheet worksheet");
            return Vec::from_iter(is_taken.then(|| "test".into()));
        }
        let suits = |fact: &Fact| fact.subjects.iter().any(|word| subjects.contains(word));
        // A bare `id` is most likely that of what was just made, whatever it was called.
        let may_suit = |fact: &Fact| is_bare && kinds != "path" && fact.origin == Origin::Made;
        let facts = self.facts.iter().filter(|fact| among(kinds, &fact.kind));
        let mut facts: Vec<_> = facts.filter(|fact| suits(fact) || may_suit(fact)).collect();
        facts.sort_by_key(|fact| {
            (
                !suits(fact),
                std::cmp::Reverse(fact.origin),
                fact.kind == "id",
            )
        });
        let spellings = facts.into_iter().take(MAX_ITEMS).flat_map(|fact| {
            let other = match &fact.value {
                Value::String(text) => text.parse::<u64>().ok().map(Value::from),
                number => Some(number.to_string().into()),
            };
            [Some(fact.value.clone()), other]
        });
        spellings.flatten().collect()
    }
}

/// `entity name`, from `The name of the entity where…` or `The entity name`.
fn described_identifier(description: &str) -> Vec<String> {
    let mut said = words(&excerpt(description, 60));
    said.retain(|word| !among("the a an unique existing", word));
    match &said[..] {
        [kind, of, thing, ..] if of == "of" && among("name id", kind) => {
            vec![thing.clone(), kind.clone()]
        }
        [thing, kind, ..] if among("name id", kind) => vec![thing.clone(), kind.clone()],
        _ => Vec::new(),
    }
}

struct Reader<'a> {
    purpose: &'a Purpose,
    origin: Origin,
    facts: Vec<Fact>,
}

impl Reader<'_> {
    /// `owners` are what the object that holds `key` is.
    fn json(&mut self, value: &Value, key: &str, owners: &[String]) {
        if self.facts.len() >= MAX_FACTS_OF_A_CALL {
            return;
        }
        let named = words(key);
        let wraps = named.iter().all(|word| among(WRAPPERS, word));
        match value {
            Value::Object(fields) => {
                let owners = if wraps { owners } else { &named };
                // An object's own id must not be crowded out by those of its parts.
                let (parts, own): (Vec<_>, Vec<_>) = fields
                    .iter()
                    .partition(|(_, it)| it.is_object() || it.is_array());
                for (key, field) in own.into_iter().chain(parts) {
                    self.json(field, key, owners);
                }
            }
            Value::Array(list) => {
                for item in list.iter().take(MAX_ITEMS) {
                    let is_name = wraps && item.is_string() && self.origin == Origin::Shown;
                    self.json(item, if is_name { "name" } else { key }, owners);
                }
            }
            Value::String(_) | Value::Number(_) if !is_secret_name(key) => {
                let is_thing = |word: &String| {
                    among(SCOPES, word) || *word == self.purpose.object && !among(FREE_TEXT, word)
                };
                let (kind, subjects) = match identifier(&named) {
                    Some((kind, of)) if of.is_empty() => (kind, owners.to_vec()),
                    Some(named) => named,
                    None if is_stamp(&named) => (STAMP, named.clone()),
                    None if named.last().is_some_and(is_thing) => {
                        ("name", named[named.len() - 1..].to_vec())
                    }
                    None => return,
                };
                if value
                    .as_str()
                    .is_none_or(|text| (1..=MAX_VALUE).contains(&text.len()))
                {
                    let (kind, value, origin) = (kind.to_owned(), value.clone(), self.origin);
                    self.facts.push(Fact {
                        kind,
                        subjects,
                        value,
                        origin,
                    });
                }
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        let owners = &self.purpose.nouns;
        let start = text.find(['{', '[']).filter(|_| text.len() <= MAX_TEXT);
        let parsed = start.and_then(|at| {
            let mut values = serde_json::Deserializer::from_str(&text[at..]).into_iter();
            values.next()?.ok()
        });
        let (known, is_data) = (self.facts.len(), parsed.is_some() && start == Some(0));
        self.json(&parsed.unwrap_or_default(), "", owners);
        if is_data || self.facts.len() > known {
            return;
        }
        let text = excerpt(text, MAX_PROSE);
        for (key, value) in labelled(&text, &self.purpose.object) {
            self.json(&value.into(), &key, owners);
        }
        let lines = text
            .split([',', '\n'])
            .map(|it| it.trim_matches([' ', '-', '*', '\r']));
        let names: Vec<_> = lines
            .filter(|it| !it.is_empty() && !it.ends_with(':'))
            .collect();
        let is_word = |name: &&str| {
            name.chars()
                .all(|c| c.is_alphanumeric() || "_-./".contains(c))
        };
        if self.purpose.role == Role::Reads && names.iter().all(is_word) {
            self.json(&names.into(), "", owners);
        }
    }
}

/// The pairs in prose like `Task ID: 7`, `name='a b'`, `with id x1` and `Created note #4`.
fn labelled<'a>(text: &'a str, object: &str) -> Vec<(String, &'a str)> {
    let tokens: Vec<_> = text.split_whitespace().collect();
    let has_digit = |value: &str| value.contains(|c: char| c.is_ascii_digit());
    let bare = |token: &'a str| token.trim_matches(|c: char| !c.is_alphanumeric());
    let mut pairs = Vec::new();
    if text.contains([':', '=']) {
        let pair = compiled!(
            r#"(?:([A-Za-z]+) )?([A-Za-z_]+)["'*]*[:=][* ]*(?:"([^"\n]+)"|'([^'\n]+)'|[`#]?([^ \t\r\n,;)}`<]+))"#
        );
        for found in pair.captures_iter(text) {
            let value = (3..=5)
                .find_map(|group| found.get(group))
                .map_or("", |it| it.as_str());
            let value = value.trim_end_matches('.');
            // The word before may be its subject, as in `Task ID`, or only prose, as in `with ID`.
            pairs.push((found[2].to_owned(), value));
            pairs.extend(
                found
                    .get(1)
                    .map(|it| (format!("{} {}", it.as_str(), &found[2]), value)),
            );
        }
    }
    for pair in tokens.windows(2).filter(|pair| has_digit(pair[1])) {
        let before = bare(pair[0]).to_lowercase();
        if before == "id" || before == object || pair[1].starts_with('#') {
            pairs.push(("id".to_owned(), bare(pair[1])));
        }
    }
    pairs
}
