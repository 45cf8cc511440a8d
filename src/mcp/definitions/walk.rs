//! Compares a value with a shape and words the differences.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::{Map, Value};

use super::Flaw;
use super::shape::{Field, Shape};
use crate::mcp::Revision;
use crate::text::excerpt;

const FLAW_LIMIT: usize = 20;
const NULL_HINT: &str = "leave an unset field out rather than sending null";
const NULL_LIST_HINT: &str = "an empty list is `[]`, and Go writes a nil slice as null";

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    /// With the item's `name`, which says more to a reader than its position.
    Item(usize, Option<&'a str>),
}

pub struct Walk<'a> {
    revision: Revision,
    path: Vec<Step<'a>>,
    flaws: Vec<Flaw>,
    /// The depth of the deepest value that was wrong, which tells the alternative that was meant.
    reach: usize,
}

impl<'a> Walk<'a> {
    pub fn new(revision: Revision) -> Self {
        Self {
            revision,
            path: Vec::new(),
            flaws: Vec::new(),
            reach: 0,
        }
    }

    /// Overlapping shapes can find fault with one value twice; the first wording is kept.
    pub fn finish(mut self) -> Vec<Flaw> {
        let mut seen = HashSet::new();
        self.flaws.retain(|flaw| seen.insert(flaw.path.clone()));
        self.flaws
    }

    pub fn flaw_at(&mut self, keys: &[&'a str], problem: &str) {
        self.path.extend(keys.iter().copied().map(Step::Key));
        self.flaw(problem.to_owned(), None);
        self.path.truncate(self.path.len() - keys.len());
    }

    fn flaw(&mut self, mut message: String, hint: Option<&str>) {
        if self.flaws.len() == FLAW_LIMIT {
            return;
        }
        let (mut path, mut owner) = (String::new(), None);
        for step in &self.path {
            let _ = match *step {
                Step::Item(index, name) => {
                    owner = owner.or(name);
                    write!(path, "[{index}]")
                }
                Step::Key(key) if !is_plain(key) => write!(path, "[{:?}]", excerpt(key, 80)),
                Step::Key(key) if path.is_empty() => write!(path, "{key}"),
                Step::Key(key) => write!(path, ".{key}"),
            };
        }
        if let Some(name) = owner {
            let _ = write!(message, " (in `{}`)", excerpt(name, 80).escape_debug());
        }
        if let Some(hint) = hint {
            let _ = write!(message, "; {hint}");
        }
        self.flaws.push(Flaw { path, message });
    }

    pub fn check(&mut self, shape: &Shape, value: &'a Value, hint: Option<&str>) {
        if self.flaws.len() == FLAW_LIMIT {
            return;
        }
        match (shape, value) {
            (Shape::ListOfAtMost(limit, _), Value::Array(items)) if items.len() > *limit => {
                let problem = format!("expected at most {limit} items, got {}", items.len());
                self.flaw(problem, hint);
            }
            (Shape::List(each) | Shape::ListOfAtMost(_, each), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.descend(Step::Item(index, item["name"].as_str()), each, item, hint);
                }
            }
            (Shape::Map(each), Value::Object(entries)) => {
                for (key, entry) in entries {
                    self.descend(Step::Key(key), each, entry, hint);
                }
            }
            (Shape::Object(fields), Value::Object(entries)) => {
                for field in *fields {
                    self.field(field, entries);
                }
            }
            (Shape::Tagged(key, variants), Value::Object(_)) => self.tagged(key, variants, value),
            (Shape::AllOf(parts), Value::Object(_)) => {
                for part in *parts {
                    self.check(part, value, hint);
                }
            }
            (Shape::AnyOf(choices), _) => self.any_of(choices, value, hint),
            _ if is_scalar_of(shape, value) => {}
            _ => self.mismatch(&expectation(shape), value, hint),
        }
    }

    fn descend(&mut self, step: Step<'a>, shape: &Shape, value: &'a Value, hint: Option<&str>) {
        self.path.push(step);
        self.check(shape, value, hint);
        self.path.pop();
    }

    fn mismatch(&mut self, expected: &str, got: &Value, hint: Option<&str>) {
        self.reach = self.reach.max(self.path.len());
        self.flaw(format!("expected {expected}, got {}", describe(got)), hint);
    }

    fn missing(&mut self, expected: &str, hint: Option<&str>) {
        self.flaw(format!("missing, expected {expected}"), hint);
    }

    pub fn field(&mut self, field: &Field, entries: &'a Map<String, Value>) {
        if !field.exists.has(self.revision) {
            return;
        }
        self.path.push(Step::Key(field.name));
        match (entries.get(field.name), &field.shape) {
            (None, shape) if field.required => self.missing(&expectation(shape), field.hint),
            (None, _) => {}
            (Some(null @ Value::Null), shape) if !field.required => {
                self.check(shape, null, Some(NULL_HINT));
            }
            (Some(null @ Value::Null), list @ Shape::List(_)) => {
                self.check(list, null, Some(NULL_LIST_HINT));
            }
            (Some(value), shape) => self.check(shape, value, field.hint),
        }
        self.path.pop();
    }

    fn tagged(&mut self, key: &'static str, variants: &[Field], value: &'a Value) {
        let revision = self.revision;
        let current = || variants.iter().filter(|each| each.exists.has(revision));
        if let Some(variant) = current().find(|each| value[key] == each.name) {
            return self.check(&variant.shape, value, None);
        }
        let expected = one_of(current().map(|each| each.name));
        let later = variants.iter().find(|each| value[key] == each.name);
        let hint = later.map(|each| format!("that exists from {} on", each.exists.0));
        self.path.push(Step::Key(key));
        match value.get(key) {
            Some(tag) => self.mismatch(&expected, tag, hint.as_deref()),
            None => self.missing(&expected, None),
        }
        self.path.pop();
    }

    fn any_of(&mut self, choices: &[Shape], value: &'a Value, hint: Option<&str>) {
        let mut closest: Option<Self> = None;
        for choice in choices {
            let mut trial = Self::new(self.revision);
            trial.path.clone_from(&self.path);
            trial.check(choice, value, hint);
            if trial.flaws.is_empty() {
                return;
            }
            let is_another_type = trial.reach == self.path.len();
            if !is_another_type && closest.as_ref().is_none_or(|best| trial.reach > best.reach) {
                closest = Some(trial);
            }
        }
        match closest {
            Some(trial) => {
                self.reach = self.reach.max(trial.reach);
                let room = FLAW_LIMIT - self.flaws.len();
                self.flaws.extend(trial.flaws.into_iter().take(room));
            }
            None => self.mismatch(&alternatives(choices), value, hint),
        }
    }
}

fn is_plain(key: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
    (1..=80).contains(&key.len()) && key.chars().all(is_word)
}

fn is_scalar_of(shape: &Shape, value: &Value) -> bool {
    let whole = value.as_f64().filter(|number| number.fract() == 0.0);
    match shape {
        Shape::Any => true,
        Shape::Null => value.is_null(),
        Shape::Boolean => value.is_boolean(),
        Shape::Text => value.is_string(),
        Shape::Base64 => value.as_str().is_some_and(is_base64),
        Shape::Integer => whole.is_some(),
        Shape::Count => whole.is_some_and(|number| number >= 0.0),
        Shape::Number => value.is_number(),
        Shape::Fraction => value.as_f64().is_some_and(|n| (0.0..=1.0).contains(&n)),
        Shape::Id => value.is_string() || whole.is_some(),
        Shape::Word(words) => words.iter().any(|word| value == word),
        _ => false,
    }
}

/// As forgiving as JavaScript's `atob`, by which the TypeScript SDK judges.
fn is_base64(text: &str) -> bool {
    let data = text.trim_ascii_end().trim_end_matches('=');
    let mut digits = data.bytes().filter(|byte| !byte.is_ascii_whitespace());
    digits.clone().count() % 4 != 1
        && digits.all(|byte| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/')
}

fn one_of<'w>(words: impl Iterator<Item = &'w str>) -> String {
    let quoted: Vec<_> = words.map(|word| format!("{word:?}")).collect();
    match quoted.as_slice() {
        [only] => only.clone(),
        several => format!("one of {}", several.join(", ")),
    }
}

fn alternatives(choices: &[Shape]) -> String {
    let mut each: Vec<_> = choices.iter().map(expectation).collect();
    each.dedup();
    each.join(" or ")
}

fn expectation(shape: &Shape) -> String {
    match shape {
        Shape::Word(words) => return one_of(words.iter().copied()),
        Shape::AnyOf(choices) => return alternatives(choices),
        Shape::Any => "a value",
        Shape::Null => "null",
        Shape::Boolean => "a boolean",
        Shape::Text => "a string",
        Shape::Base64 => "standard base64 with no `data:` prefix",
        Shape::Integer => "an integer",
        Shape::Count => "an integer of 0 or more",
        Shape::Number => "a number",
        Shape::Fraction => "a number from 0 to 1",
        Shape::Id => "a string or an integer",
        Shape::List(_) | Shape::ListOfAtMost(..) => "an array",
        Shape::Map(_) | Shape::Object(_) | Shape::Tagged(..) | Shape::AllOf(_) => "an object",
    }
    .to_owned()
}

fn describe(value: &Value) -> String {
    match value {
        Value::Array(_) => "an array".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) => format!("{:?}", excerpt(text, 40)),
        scalar => scalar.to_string(),
    }
}
