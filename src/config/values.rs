//! Values that may be written in more than one way. Serde's `untagged` would spoil their errors.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use toml::Value;

use super::error::Problem;

/// A value that knows where it was written.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct At<T> {
    spanned: toml::Spanned<T>,
}

impl<T> At<T> {
    pub fn span(&self) -> Range<usize> {
        self.spanned.span()
    }

    pub(super) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.span(), message)
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.spanned.get_ref()
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        T::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, untagged)]
pub enum Command {
    Line(String),
    Words(Vec<String>),
}

impl TryFrom<Value> for Command {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(line) => Ok(Self::Line(line)),
            other => other
                .try_into()
                .map(Self::Words)
                .map_err(|_| "a command is a string, or a list of strings"),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, untagged)]
pub enum Build {
    One(Command),
    Several(Vec<Vec<String>>),
}

impl TryFrom<Value> for Build {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let several = value.clone().try_into().map(Self::Several);
        several
            .or_else(|_| Command::try_from(value).map(Self::One))
            .map_err(|_| "`build` and `setup` are each a string, a list of words, or a list of such lists")
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, untagged)]
pub enum Names {
    One(String),
    Several(Vec<String>),
}

impl Names {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

impl TryFrom<Value> for Names {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(name) => Ok(Self::One(name)),
            other => other
                .try_into()
                .map(Self::Several)
                .map_err(|_| "expected a string, or a list of strings"),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, extend("type" = ["string", "integer", "boolean"]))]
pub struct Scalar(pub String);

impl TryFrom<Value> for Scalar {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Integer(number) => Ok(Self(number.to_string())),
            Value::Boolean(flag) => Ok(Self(flag.to_string())),
            // 3.10 would arrive as 3.1.
            _ => Err("expected text; put the value in quotes"),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, extend("type" = ["string", "number"]))]
pub struct Timeout(#[schemars(with = "String")] pub Duration);

/// Longer limits mean nothing, and would overflow a deadline.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

impl TryFrom<Value> for Timeout {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => parse_timeout(&text),
            other => parse_timeout(&other.to_string()),
        }
        .map(Self)
    }
}

/// A bare number is seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_lowercase();
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text).ok(),
    };
    duration
        .filter(|duration| !duration.is_zero() && *duration <= LONGEST_TIMEOUT)
        .ok_or(r#"expected a time above zero and within a year, such as "30s" or "2m""#)
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, extend("type" = ["object", "string"]))]
pub struct Arguments(#[schemars(with = "String")] pub Json);

impl TryFrom<Value> for Arguments {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let arguments = match value {
            Value::String(text) => serde_json::from_str(&text).map_err(|error| {
                format!("a tool's arguments are a table or a string of JSON: {error}")
            })?,
            other => to_json(other)?,
        };
        if arguments.is_object() {
            Ok(Self(arguments))
        } else {
            Err(r#"a tool's arguments are a table, as in args.TOOL = { key = "value" }"#.into())
        }
    }
}

pub(super) fn to_json(value: Value) -> Result<Json, String> {
    Ok(match value {
        Value::String(text) => json!(text),
        Value::Integer(number) => json!(number),
        Value::Float(number) if number.is_finite() => json!(number),
        Value::Float(number) => return Err(format!("JSON cannot hold the number {number}")),
        Value::Boolean(flag) => json!(flag),
        Value::Datetime(moment) => json!(moment.to_string()),
        Value::Array(items) => items.into_iter().map(to_json).collect::<Result<_, _>>()?,
        Value::Table(table) => table
            .into_iter()
            .map(|(key, value)| to_json(value).map(|value| (key, value)))
            .collect::<Result<_, _>>()?,
    })
}

/// `name` as a key of a TOML table.
pub fn toml_key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare {
        name.to_owned()
    } else {
        Json::from(name).to_string()
    }
}

/// Arguments as `smoke.toml` has them. TOML has no null, so those with one are JSON text.
pub fn toml_arguments(arguments: &Json) -> String {
    let table = Value::try_from(arguments).unwrap_or_else(|_| arguments.to_string().into());
    table.to_string()
}
