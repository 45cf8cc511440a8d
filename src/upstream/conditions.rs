//! What a fixture asks of a request's body and headers, and what a recording keeps of them.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::body;
use super::fixture::{from_table, to_table};
use super::key::fits;
use super::relay::Outgoing;
use crate::json::{entries, shortened};
use crate::pattern::compiled;
use crate::secrets::{FIXTURE_MASK, Redactor};
use crate::text::words;

/// Last words of the headers that choose what a service does. Others identify the caller.
const CHOOSING_HEADERS: &str =
    "accept action language method operation prefer range soapaction target version";
/// Endings of the names of fields that differ in each request.
const CHANGING_FIELDS: [&str; 5] = [
    "nonce",
    "timestamp",
    "requestid",
    "idempotencykey",
    "mutationid",
];
const DEEPEST: usize = 100;

/// The parts `json`, `form` and `headers`: all of a request's, or a subset that it must have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Content(pub Map<String, Value>);

impl Content {
    pub fn of(request: &Outgoing) -> Self {
        let headers = request.headers.iter();
        let headers = headers.map(|(name, value)| {
            (
                name.to_string(),
                String::from_utf8_lossy(value.as_bytes()).into(),
            )
        });
        let json = serde_json::from_slice(&request.body)
            .ok()
            .map(|it| ("json".into(), it));
        let form = body::form(request).map(|it| ("form".into(), to_table(it).into()));
        Self(
            json.into_iter()
                .chain(form)
                .chain([("headers".into(), to_table(headers).into())])
                .collect(),
        )
    }

    /// As a fixture's file gives it.
    pub fn written(
        json: Option<&Value>,
        form: &Map<String, Value>,
        headers: &Map<String, Value>,
    ) -> Result<Self, String> {
        if json.is_some() && !form.is_empty() {
            return Err("give only one of `json` and `form`".into());
        }
        let headers = from_table(headers)?
            .into_iter()
            .map(|(name, value)| (name.to_lowercase(), value));
        let tables = [
            ("form", to_table(from_table(form)?)),
            ("headers", to_table(headers)),
        ];
        let tables = tables
            .into_iter()
            .filter(|(_, it)| !it.is_empty())
            .map(|(name, it)| (name.into(), it.into()));
        Ok(Self(
            json.map(|it| ("json".into(), it.clone()))
                .into_iter()
                .chain(tables)
                .collect(),
        ))
    }

    /// Where `sent` is not as this asks.
    pub fn differences(&self, sent: &Self) -> Vec<String> {
        let mut found = Vec::new();
        for (part, wanted) in &self.0 {
            compare(wanted, sent.0.get(part), &format!("{part} $"), &mut found);
        }
        found
    }

    /// How much it asks: its values, and then those that are no wildcard.
    pub fn specificity(&self) -> (usize, usize) {
        fn count(value: &Value, counts: fn(&Value) -> bool) -> usize {
            match value {
                Value::Object(fields) if !fields.is_empty() => {
                    fields.values().map(|it| count(it, counts)).sum()
                }
                Value::Array(items) if !items.is_empty() => {
                    items.iter().map(|it| count(it, counts)).sum()
                }
                _ => counts(value).into(),
            }
        }
        let total = |counts| self.0.values().map(|it| count(it, counts)).sum();
        (
            total(|_| true),
            total(|it| !it.as_str().is_some_and(|it| it.contains(FIXTURE_MASK))),
        )
    }

    pub fn masked(&self, redactor: &Redactor) -> Self {
        let mut masked = self.clone();
        masked.0.values_mut().for_each(|it| redactor.json(it));
        masked
    }

    /// What another run would send too: without secrets, times, random ids and scratch paths.
    pub fn lasting(&self, redactor: &Redactor) -> Self {
        let mut lasting = self.clone();
        if let Some(Value::Object(headers)) = lasting.0.get_mut("headers") {
            let chooses = |word: &str| CHOOSING_HEADERS.split(' ').any(|it| it == word);
            headers.retain(|name, _| name.rsplit('-').next().is_some_and(chooses));
        }
        lasting.0.values_mut().for_each(|it| blur(it, redactor, 0));
        lasting.masked(redactor)
    }

    /// One path serves every operation of a GraphQL API, so even a lone request needs its body.
    pub fn is_graphql(&self) -> bool {
        let query = self.0.get("json").and_then(|it| it["query"].as_str());
        query.is_some_and(|it| {
            compiled!(r"(?m)^\s*(\{|(query|mutation|subscription|fragment)\b[^{]*\{)").is_match(it)
        })
    }

    pub fn body(mut self) -> Self {
        self.0.shift_remove("headers");
        self
    }

    /// The fields in which any of `others` differs.
    pub fn apart_from(&self, others: &[&Self]) -> Self {
        Self(differing(
            &self.0,
            &Vec::from_iter(others.iter().map(|it| Some(&it.0))),
        ))
    }
}

fn differing(
    own: &Map<String, Value>,
    others: &[Option<&Map<String, Value>>],
) -> Map<String, Value> {
    let kept = own.iter().filter_map(|(name, value)| {
        let theirs: Vec<_> = others
            .iter()
            .map(|it| it.and_then(|it| it.get(name)))
            .collect();
        let kept = match value {
            _ if theirs.iter().all(|it| *it == Some(value)) => None,
            Value::Object(fields) => {
                let theirs: Vec<_> = theirs
                    .iter()
                    .map(|it| it.and_then(Value::as_object))
                    .collect();
                Some(differing(fields, &theirs))
                    .filter(|it| !it.is_empty())
                    .map(Value::from)
            }
            _ => Some(value.clone()),
        };
        Some((name.clone(), kept?))
    });
    kept.collect()
}

fn blur(value: &mut Value, redactor: &Redactor, depth: usize) {
    let changing = compiled!(
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9:.]+(Z|[+-][0-9:]+)?|[0-9a-fA-F-]{32,}|\b1[0-9]{9,12}\b|mcp-smoke-[0-9A-Za-z]{6}|127\.0\.0\.1:[0-9]+"
    );
    match value {
        _ if depth > DEEPEST => *value = FIXTURE_MASK.into(),
        // Masked first, or the rest of a secret that was blurred in part would not be known.
        Value::String(text) => {
            *text = changing
                .replace_all(&redactor.text(text), FIXTURE_MASK)
                .into_owned()
        }
        Value::Number(number)
            if changing.is_match(&number.to_string())
                || redactor.text(&number.to_string()) == FIXTURE_MASK =>
        {
            *value = FIXTURE_MASK.into();
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|it| blur(it, redactor, depth + 1)),
        Value::Object(fields) => {
            fields.retain(|name, _| {
                !CHANGING_FIELDS
                    .iter()
                    .any(|it| words(name).concat().ends_with(it))
            });
            fields
                .values_mut()
                .for_each(|it| blur(it, redactor, depth + 1));
        }
        _ => {}
    }
}

fn compare(wanted: &Value, sent: Option<&Value>, path: &str, found: &mut Vec<String>) {
    match (wanted, sent) {
        (Value::Object(fields), Some(sent @ Value::Object(_))) => {
            let before = found.len();
            for (name, field) in fields {
                compare(field, sent.get(name), &format!("{path}.{name}"), found);
            }
            // A field that is missing was often sent under another name.
            let others: BTreeSet<_> = entries(sent)
                .map(|(name, _)| name.as_str())
                .filter(|it| !fields.contains_key(*it))
                .take(8)
                .collect();
            if !path.starts_with("headers")
                && !others.is_empty()
                && fields.keys().any(|it| sent.get(it).is_none())
            {
                found[before] +=
                    &format!(" (it also sent `{}`)", Vec::from_iter(others).join("`, `"));
            }
        }
        (Value::Array(items), Some(Value::Array(theirs))) if items.len() == theirs.len() => {
            for (index, (item, their)) in items.iter().zip(theirs).enumerate() {
                compare(item, Some(their), &format!("{path}[{index}]"), found);
            }
        }
        (Value::String(pattern), Some(Value::String(text))) if fits(pattern, text) => {}
        (Value::Number(a), Some(Value::Number(b)))
            if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() => {}
        (_, Some(sent)) if wanted == sent || wanted == FIXTURE_MASK => {}
        _ => {
            let got = sent.map_or("nothing".into(), |it| shortened(it, 100));
            found.push(format!(
                "{path}: expected {}, got {got}",
                shortened(wanted, 100)
            ));
        }
    }
}
