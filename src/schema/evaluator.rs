//! A compiled schema, and where it runs: in this process if its cost is known to be small, and
//! otherwise in a [`worker`], since the validator cannot be interrupted.

use jsonschema::Validator;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::Document;
use super::{SchemaError, Violation, expansion, json, lower, pattern, violation, worker};

/// Without these keywords, each subschema is applied at most once to each part of a value.
const COSTLY: [&str; 6] = [
    "$ref",
    "$dynamicRef",
    "$recursiveRef",
    "patternProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// So that compiling cannot exhaust the caller's stack.
const PLAIN_DEPTH: usize = 24;
/// The weight of the schema times the size of the value.
const PLAIN_WORK: usize = 200_000;

#[derive(Clone, Copy, Deserialize, Serialize)]
pub enum Extent {
    Whole,
    /// For values like `{"7": value}`, which apply the document's node 7 to the value.
    Parts,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub enum Question {
    /// Whether the schema compiles.
    Usable,
    /// Answered with no violation, or with one that has no place.
    Valid,
    FirstViolation,
    Violations,
}

pub type Answer = Result<Vec<Violation>, SchemaError>;

#[derive(Debug)]
pub struct Evaluator {
    /// The extent and the schema, as a worker is sent them.
    source: String,
    /// The size of the schema, with what its patterns cost.
    weight: usize,
    here: Option<Validator>,
}

impl Evaluator {
    pub fn new(schema: &Value, extent: Extent) -> Result<Self, SchemaError> {
        let size = json::measure(schema, "$: the schema")?;
        let patterns = (size <= PLAIN_WORK).then(|| cost_of_patterns(schema, PLAIN_DEPTH));
        let weight = patterns.flatten().map_or(usize::MAX, |cost| size + cost);
        let here = (weight <= PLAIN_WORK)
            .then(|| compile(schema, extent))
            .transpose()?;
        let source = serde_json::to_string(&(extent, schema)).expect("JSON can be written");
        let evaluator = Self {
            source,
            weight,
            here,
        };
        evaluator.ask(Question::Usable, &Value::Null)?;
        Ok(evaluator)
    }

    pub fn ask(&self, question: Question, value: &Value) -> Answer {
        let work = self
            .weight
            .saturating_mul(json::measure(value, "the value")?);
        match &self.here {
            Some(validator) if work <= PLAIN_WORK => answer(validator, question, value),
            _ => worker::ask(&self.source, question, value),
        }
    }
}

/// `None` if nothing is known of the cost of `schema`.
fn cost_of_patterns(schema: &Value, depth: usize) -> Option<usize> {
    let is_plain = depth > 0 && COSTLY.iter().all(|keyword| schema.get(keyword).is_none());
    if !is_plain {
        return None;
    }
    let own = schema["pattern"].as_str().map_or(Some(0), pattern::cost);
    let members = json::members(schema).map(|member| cost_of_patterns(member, depth - 1));
    members.chain([own]).sum()
}

pub fn compile(schema: &Value, extent: Extent) -> Result<Validator, SchemaError> {
    let document = Document::read(schema)?;
    if let Some(fault) = document.fault {
        return Err(fault);
    }
    expansion::check(&document)?;
    match extent {
        Extent::Whole => lower::whole(&document),
        Extent::Parts => lower::parts(&document),
    }
}

pub fn answer(validator: &Validator, question: Question, value: &Value) -> Answer {
    let violations = match question {
        Question::Usable => Vec::new(),
        Question::Valid => Vec::from_iter((!validator.is_valid(value)).then(Violation::unlocated)),
        Question::FirstViolation => violation::explain(value, validator.validate(value).err()),
        Question::Violations => violation::explain(value, validator.iter_errors(value)),
    };
    pattern::take_failure().map_or(Ok(violations), Err)
}
