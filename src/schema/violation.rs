//! Validation errors as sentences: where, what was expected, what came, and the usual cause.

use std::cmp::Reverse;
use std::fmt;

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::{json_type, members, pointer_path, quote, show};
use crate::json::with_article;
use crate::text::count;

const MAX_VIOLATIONS: usize = 10;
const MAX_LISTED: usize = 8;

type Branch = Vec<ValidationError<'static>>;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Violation {
    /// Like `$.periods[0].name`.
    pub path: String,
    pub message: String,
}

impl Violation {
    pub(super) fn unlocated() -> Self {
        Violation {
            path: "$".to_owned(),
            message: "does not conform, and is too large or too intricate to say where".to_owned(),
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.message)
    }
}

pub fn explain<'a>(
    root: &Value,
    errors: impl IntoIterator<Item = ValidationError<'a>>,
) -> Vec<Violation> {
    let mut found = Vec::new();
    for error in errors {
        collect(root, &error, &mut found);
    }
    found
}

fn collect(root: &Value, error: &ValidationError, found: &mut Vec<Violation>) {
    if found.len() == MAX_VIOLATIONS {
        return;
    }
    if let Some(branch) = branches(error).and_then(|all| intended_branch(error, all)) {
        return branch.iter().for_each(|inner| collect(root, inner, found));
    }
    let pointer = error.instance_path().as_str();
    let violation = Violation {
        path: pointer_path(root, pointer),
        message: message(
            error,
            root.pointer(pointer).unwrap_or_else(|| error.instance()),
        ),
    };
    if !found.contains(&violation) {
        found.push(violation);
    }
}

fn branches<'a>(error: &'a ValidationError) -> Option<&'a [Branch]> {
    match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => Some(context),
        _ => None,
    }
}

/// How many levels below the value of `outer` an error lies.
fn depth_below(outer: &ValidationError, inner: &ValidationError) -> usize {
    let depth = |error: &ValidationError| error.instance_path().as_str().matches('/').count();
    depth(inner).saturating_sub(depth(outer))
}

/// What an error asks for instead, if it rejects its value outright.
fn wanted(error: &ValidationError) -> Option<Vec<String>> {
    match error.kind() {
        Kind::Type {
            kind: TypeKind::Single(only),
        } => Some(vec![with_article(&only.to_string())]),
        Kind::Type {
            kind: TypeKind::Multiple(set),
        } => {
            let mut names: Vec<_> = set
                .iter()
                .map(|name| with_article(&name.to_string()))
                .collect();
            names.sort();
            Some(names)
        }
        Kind::Constant { expected_value } => Some(vec![show(expected_value)]),
        Kind::Enum { options } => Some(members(options).take(MAX_LISTED + 1).map(show).collect()),
        Kind::FalseSchema => Some(Vec::new()),
        Kind::Not { schema } if *schema == json!({}) => Some(Vec::new()),
        _ => {
            let mut all = Vec::new();
            for branch in branches(error)? {
                for option in rejection(error, branch)? {
                    if all.len() <= MAX_LISTED && !all.contains(&option) {
                        all.push(option);
                    }
                }
            }
            Some(all)
        }
    }
}

/// The most specific thing that a branch asks for, if it rejects the union's value outright.
fn rejection(union: &ValidationError, branch: &Branch) -> Option<Vec<String>> {
    branch
        .iter()
        .rev()
        .filter(|error| depth_below(union, error) == 0)
        .find_map(wanted)
}

/// The branch that the value was most likely meant for, unless all reject it outright.
fn intended_branch<'a>(union: &ValidationError, all: &'a [Branch]) -> Option<&'a Branch> {
    let plausible = all
        .iter()
        .filter(|branch| rejection(union, branch).is_none());
    plausible.min_by_key(|branch| {
        let wrong_tag = branch.iter().any(|error| {
            let is_tag = match error.kind() {
                Kind::Enum { options } => members(options).count() == 1,
                kind => matches!(kind, Kind::Constant { .. }),
            };
            is_tag && depth_below(union, error) == 1
        });
        let depths = || branch.iter().map(|error| depth_below(union, error));
        let misshapen = depths().filter(|&depth| depth == 0).count();
        (wrong_tag, misshapen, Reverse(depths().max()), branch.len())
    })
}

fn list(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    let mut items: Vec<_> = items.into_iter().take(MAX_LISTED + 1).collect();
    if let Some(overflow) = items.get_mut(MAX_LISTED) {
        *overflow = "…".to_owned();
    }
    items.join(separator)
}

fn message(error: &ValidationError, value: &Value) -> String {
    let got = show(value);
    let expected = |what: String| format!("expected {what}, got {got}");
    let size = value
        .as_str()
        .map_or_else(|| members(value).count(), |text| text.chars().count());
    let sized = |bound: &str, limit: &u64, noun: &str| {
        format!(
            "expected {bound} {}, got {size}: {got}",
            count(*limit as usize, noun)
        )
    };
    match error.kind() {
        Kind::Required { property } => missing(property, value),
        Kind::AdditionalProperties { unexpected } => extra(unexpected, "additionalProperties"),
        Kind::UnevaluatedProperties { unexpected } => extra(unexpected, "unevaluatedProperties"),
        Kind::Format { format } => {
            expected(format!("the format {format}")) + format_cause(format, value)
        }
        Kind::Custom { message, .. } => expected(message.clone()),
        Kind::Minimum { limit } => expected(format!("at least {limit}")),
        Kind::Maximum { limit } => expected(format!("at most {limit}")),
        Kind::ExclusiveMinimum { limit } => expected(format!("more than {limit}")),
        Kind::ExclusiveMaximum { limit } => expected(format!("less than {limit}")),
        Kind::MultipleOf { multiple_of } => expected(format!("a multiple of {multiple_of}")),
        Kind::MinLength { limit } => sized("at least", limit, "character"),
        Kind::MaxLength { limit } => sized("at most", limit, "character"),
        Kind::MinItems { limit } => sized("at least", limit, "item"),
        Kind::MaxItems { limit } => sized("at most", limit, "item"),
        Kind::AdditionalItems { limit } => sized("at most", &(*limit as u64), "item"),
        Kind::MinProperties { limit } => sized("at least", limit, "key"),
        Kind::MaxProperties { limit } => sized("at most", limit, "key"),
        Kind::UniqueItems => expected("items that all differ".to_owned()),
        Kind::Contains => expected("an item that matches `contains`".to_owned()),
        Kind::MinContains { limit } => expected(format!("at least {limit} to match `contains`")),
        Kind::MaxContains { limit } => expected(format!("at most {limit} to match `contains`")),
        Kind::UnevaluatedItems { .. } => expected("no items beyond the declared ones".to_owned()),
        Kind::Not { .. } if wanted(error).is_none() => {
            expected("a value that `not` does not rule out".to_owned())
        }
        Kind::PropertyNames { error } => {
            format!(
                "a property name is not allowed: {}",
                message(error, error.instance())
            )
        }
        Kind::OneOfMultipleValid { .. } => format!(
            "expected exactly one `oneOf` branch to match, but several match {got}; \
             alternatives that overlap need `anyOf`"
        ),
        _ => match wanted(error) {
            Some(options) if options.is_empty() => expected("no value here".to_owned()),
            Some(options) => mismatch(options, value),
            None => error.masked_with(got).to_string(),
        },
    }
}

fn mismatch(options: Vec<String>, value: &Value) -> String {
    let wants = |name: &str| options.contains(&with_article(name));
    let cause = match value {
        Value::Null if wants("array") => {
            "; an empty list that was never initialised, such as a nil slice, is sent as null"
        }
        Value::Null => {
            "; usually a null passed through from upstream: leave the field out, or allow null"
        }
        Value::String(text) => match serde_json::from_str(text) {
            Ok(Value::Number(_)) if wants("number") || wants("integer") => {
                "; the number was sent as a string"
            }
            Ok(parsed @ (Value::Bool(_) | Value::Array(_) | Value::Object(_)))
                if wants(json_type(&parsed)) =>
            {
                "; the value was encoded as JSON twice"
            }
            _ => "",
        },
        _ => "",
    };
    let got = match value {
        Value::Null => "null".to_owned(),
        _ => format!("the {} {}", json_type(value), show(value)),
    };
    format!("expected {}, got {got}{cause}", list(options, " or "))
}

fn missing(property: &Value, object: &Value) -> String {
    let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let name = letters(property.as_str().unwrap_or_default());
    let mut keys = object.as_object().into_iter().flat_map(|map| map.keys());
    let cause = keys.find(|key| letters(key) == name).map_or_else(
        || format!(" from {}", show(object)),
        |key| format!("; it was sent as {}", quote(key)),
    );
    format!("the required property {} is missing{cause}", show(property))
}

fn extra(names: &[String], keyword: &str) -> String {
    let names = list(names.iter().map(|name| quote(name)), ", ");
    format!("got the undeclared {names}, which `{keyword}` forbids; declare it or leave it out")
}

fn format_cause(format: &str, value: &Value) -> &'static str {
    let text = value.as_str().unwrap_or_default();
    let clock = text.split_once(':').map(|(_, clock)| clock);
    let lacks_offset = clock.is_some_and(|clock| !clock.contains(['Z', 'z', '+', '-']));
    match format {
        _ if text.is_empty() => "; leave the field out when it has no value",
        "date-time" | "time" if lacks_offset => "; it has no UTC offset, such as Z or +02:00",
        "date-time" => "; write it like 2025-01-15T12:00:00Z",
        "date" => "; write it like 2025-01-15",
        "uri" if !text.contains(':') => "; a relative address needs the format uri-reference",
        _ => "",
    }
}
