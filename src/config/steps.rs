//! `[[server.test]]`: as it is written, and as it is run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use toml::Value;

use super::error::Problem;
use super::target::Draft;
use super::template;
use super::values::{Arguments, At, Names, Timeout, to_json};
use crate::outcome::Place;
use crate::secrets::secrets_of_arguments;
use crate::text::did_you_mean;

#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub name: String,
    pub steps: Vec<Step>,
    pub allow: Vec<Allowance>,
}

/// Where a test may call tools that write, although its server has `sandbox = true`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Allowance {
    /// Outside the sandbox, on your real files and with your real variables.
    Unconfined,
    /// Against an upstream that is live or being recorded.
    Live,
}

/// Its texts may hold `{name}`, for `tmp` and for what earlier steps save.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub place: Place,
    /// Its line, as written.
    pub source: String,
    pub action: Action,
    /// The tool's name, the resource's URI or the prompt's name.
    pub subject: String,
    pub args: Json,
    pub contains: Vec<String>,
    pub not_contains: Vec<String>,
    pub matches: Vec<String>,
    pub json: Option<Json>,
    /// Where it must end in an error: text that the error contains, which may be empty.
    pub error: Option<String>,
    pub save: Vec<(String, Capture)>,
    pub answers: Vec<Json>,
    pub retry: Duration,
    pub always: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Call,
    Read,
    Prompt,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as [[server.test]]")]
pub struct TestTable {
    /// Names the test in reports and for `--test`.
    name: At<String>,
    /// Run in order, in a process of the test's own. A failing step ends the test.
    steps: At<Vec<At<StepTable>>>,
    /// Lets its writing steps run where the sandbox cannot keep them from real data.
    #[serde(default)]
    allow: Vec<Allowance>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a step such as { call = \"TOOL\" }")]
struct StepTable {
    /// The tool to call.
    call: Option<At<String>>,
    /// The URI of the resource to read.
    read: Option<At<String>>,
    /// The prompt to get.
    prompt: Option<At<String>>,
    /// Its arguments. `{name}` is a saved value, `{tmp}` the process's folder, and `{{name}}` literal.
    args: Option<At<Arguments>>,
    /// Text that the result must contain: a string or a list.
    contains: Option<At<Names>>,
    /// Text that the result must not contain: a string or a list.
    not_contains: Option<At<Names>>,
    /// A regex that the result's text must match, or a list.
    matches: Option<At<Names>>,
    /// A subset of the structured result, or else of the JSON in its text.
    json: Option<At<Subset>>,
    /// The step must end in an error: `true`, or text that the error contains.
    error: Option<At<ExpectedError>>,
    /// Names for values of the result: a JSON pointer, or `{ matches = "id: (\\w+)" }`.
    save: Option<BTreeMap<String, At<Capture>>>,
    /// The contents for the forms that the server asks for, in order.
    answers: Option<Vec<At<Arguments>>>,
    /// How long to repeat the step until it holds, such as "5s".
    retry: Option<Timeout>,
    /// Run it even after an earlier step has failed, to clean up.
    always: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, extend("type" = ["object", "array", "string", "number", "boolean"]))]
struct Subset(#[schemars(with = "String")] Json);

impl TryFrom<Value> for Subset {
    type Error = String;

    /// TOML has no null, so a string may be JSON text.
    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text)
                if template::is_name(text.trim_matches(['{', '}'])) && text != "null" =>
            {
                Ok(json!(text))
            }
            Value::String(text) if text.trim_start().starts_with(['{', '[']) || text == "null" => {
                serde_json::from_str(&text)
                    .map_err(|error| format!("this string is not JSON: {error}"))
            }
            other => to_json(other),
        }
        .map(Self)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, extend("type" = ["string", "boolean"]))]
struct ExpectedError(#[schemars(with = "String")] Option<String>);

impl TryFrom<Value> for ExpectedError {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Boolean(expected) => Ok(Self(expected.then(String::new))),
            Value::String(text) => Ok(Self(Some(text))),
            _ => Err("`error` is true, or text that the error contains"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, untagged, deny_unknown_fields)]
pub enum Capture {
    Pointer(String),
    Text { matches: String },
}

impl TryFrom<Value> for Capture {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let is_pointer = crate::pattern::compiled!("^(?:/(?:[^~]|~[01])*)?$");
        match (&value, value.get("matches")) {
            (Value::String(text), _) if is_pointer.is_match(text) => Ok(Self::Pointer(text.clone())),
            (Value::String(text), _) => Err(format!(
                "`{text}` is not a JSON pointer; write one such as \"/items/0/id\", with ~0 for ~ and ~1 for /"
            )),
            (Value::Table(table), Some(Value::String(matches))) if table.len() == 1 => {
                Ok(Self::Text { matches: matches.clone() })
            }
            _ => Err(r#"a value is saved by a JSON pointer such as "/id", or by { matches = "id: (\\w+)" }"#.into()),
        }
    }
}

impl Draft<'_> {
    /// Those of `[defaults]` and the server's own, which replace any of the same name.
    pub fn tests(&mut self) -> Result<Vec<Test>, Problem> {
        let mut tests: Vec<Test> = Vec::new();
        for layer in self.layers() {
            let mut names = BTreeSet::new();
            for TestTable { name, steps, allow } in layer.test.iter().flatten().map(|it| &**it) {
                if name.trim().is_empty() || !names.insert(&**name) {
                    return Err(name.problem("each test needs a name of its own"));
                }
                if steps.is_empty() {
                    return Err(steps.problem("a test needs at least one step"));
                }
                let mut saved = BTreeSet::from(["tmp"]);
                let steps = steps.iter().map(|step| self.step(step, &mut saved));
                let steps = steps.collect::<Result<_, _>>()?;
                tests.retain(|test| test.name != **name);
                tests.push(Test {
                    name: name.to_string(),
                    steps,
                    allow: allow.clone(),
                });
            }
        }
        Ok(tests)
    }

    fn step<'t>(
        &mut self,
        step: &'t At<StepTable>,
        saved: &mut BTreeSet<&'t str>,
    ) -> Result<Step, Problem> {
        let (action, subject) = match (&step.call, &step.read, &step.prompt) {
            (Some(tool), None, None) => (Action::Call, tool),
            (None, Some(uri), None) => (Action::Read, uri),
            (None, None, Some(prompt)) => (Action::Prompt, prompt),
            _ => return Err(step.problem("a step has exactly one of `call`, `read` and `prompt`")),
        };
        let known = Known(saved);
        known.check(subject, &json!(**subject))?;
        if let Some(args) = &step.args {
            if action == Action::Read {
                return Err(args.problem(
                    "`read` takes no `args`; put values in its URI, as in \"note://{id}\"",
                ));
            }
            known.check(args, &args.0)?;
            self.expander.secrets.extend(secrets_of_arguments(&args.0));
        }
        for answer in step.answers.iter().flatten() {
            known.check(answer, &answer.0)?;
            self.expander
                .secrets
                .extend(secrets_of_arguments(&answer.0));
        }
        step.json.iter().try_for_each(|it| known.check(it, &it.0))?;
        step.error
            .iter()
            .try_for_each(|it| known.check(it, &json!(it.0)))?;
        let texts = |written: &Option<At<Names>>| {
            let Some(written) = written else {
                return Ok(Vec::new());
            };
            if written.as_slice().is_empty() || written.as_slice().iter().any(String::is_empty) {
                return Err(written.problem("an empty text or list asserts nothing"));
            }
            known
                .check(written, &json!(written.as_slice()))
                .map(|()| written.as_slice().to_vec())
        };
        let (contains, not_contains, matches) = (
            texts(&step.contains)?,
            texts(&step.not_contains)?,
            texts(&step.matches)?,
        );
        if let Some(written) = &step.matches {
            matches
                .iter()
                .try_for_each(|source| known.check_regex(written, source))?;
        }
        for (name, capture) in step.save.iter().flatten() {
            if name == "tmp" || !template::is_name(name) {
                return Err(capture.problem(format!(
                    "`{name}` cannot name a value; use letters, digits, `_` and `-`, but not `tmp`"
                )));
            }
            match &**capture {
                Capture::Pointer(pointer) => known.check(capture, &json!(pointer))?,
                Capture::Text { matches } => known.check_regex(capture, matches)?,
            }
        }
        saved.extend(step.save.iter().flatten().map(|(name, _)| name.as_str()));
        let (lines, span) = (self.context.lines, step.span());
        Ok(Step {
            place: Place {
                file: self.context.path.display().to_string(),
                line: lines.number(span.start),
            },
            source: lines.line_at(span.start).trim().to_owned(),
            action,
            subject: subject.to_string(),
            args: step.args.as_ref().map_or(json!({}), |it| it.0.clone()),
            contains,
            not_contains,
            matches,
            json: step.json.as_ref().map(|it| it.0.clone()),
            error: step.error.as_ref().and_then(|it| it.0.clone()),
            save: step
                .save
                .iter()
                .flatten()
                .map(|(name, it)| (name.clone(), (**it).clone()))
                .collect(),
            answers: step
                .answers
                .iter()
                .flatten()
                .map(|it| it.0.clone())
                .collect(),
            retry: step.retry.as_ref().map(|it| it.0).unwrap_or_default(),
            always: step.always == Some(true),
        })
    }
}

/// The names that a step may use.
struct Known<'a>(&'a BTreeSet<&'a str>);

impl Known<'_> {
    fn value_of<T>(&self, name: &str, place: &At<T>) -> Result<Json, Problem> {
        if self.0.contains(name) {
            return Ok(json!(1));
        }
        let mut advice = did_you_mean(name, self.0.iter().copied());
        if advice.is_empty() {
            advice = format!("; for literal braces write {{{{{name}}}}}");
        }
        Err(place.problem(format!("no earlier step saves `{name}`{advice}")))
    }

    fn check<T>(&self, place: &At<T>, value: &Json) -> Result<(), Problem> {
        template::fill_json(value, &|name| self.value_of(name, place)).map(drop)
    }

    fn check_regex<T>(&self, place: &At<T>, source: &str) -> Result<(), Problem> {
        let filled = template::fill(source, |name| {
            self.value_of(name, place).map(|it| it.to_string())
        })?;
        Regex::new(&filled).map(drop).map_err(|error| {
            let why = error.to_string();
            let why = why
                .lines()
                .next_back()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            place.problem(format!("this is not a valid regex: {why}"))
        })
    }
}
