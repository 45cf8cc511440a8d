//! Arguments for a tool: plausible values are proposed, and the validator picks among them.

mod containers;
mod invalid;
pub mod names;
mod numbers;
mod parameters;
pub mod prose;
mod safety;
mod shape;
mod strings;
mod witness;

use std::path::Path;
use std::time::{Duration, Instant};

pub use invalid::invalid_arguments;
use names::{PathKind, Slot};
pub use parameters::{Parameter, parameters};
use serde_json::{Value, json};
use shape::Shape;

use super::document::{Document, Id, ROOT};
use super::evaluator::{Evaluator, Extent, Question};
use super::inspect::declared_types;
use super::{Schema, json, on_roomy_stack};

/// The values that may be tried for one tool, in [`json::size`].
const EFFORT: usize = 100_000;
/// Each validation has a limit, but many slow ones would add up.
const LONGEST_SEARCH: Duration = Duration::from_secs(30);
const MAX_NESTING: usize = 100;

pub struct Hints<'a> {
    pub tool_name: &'a str,
    pub description: &'a str,
    pub read_only: bool,
    /// An empty folder, for the paths of a tool that may write.
    pub scratch: &'a Path,
}

/// What the caller knows beyond the schema. The defaults know nothing.
pub trait Knowledge: Sync {
    /// Values to try ahead of the schema's own, where no list or object is expected.
    fn suggest(&self, _: &Slot) -> Vec<Value> {
        Vec::new()
    }

    /// The optional properties to send too. `params/id` is one of the object `params`.
    fn wanted(&self) -> &[String] {
        &[]
    }

    /// Whether a value that only a description names may be sent.
    fn admits(&self, _: &str) -> bool {
        true
    }

    /// Whether a text would name a file that the tool must not get.
    fn forbids(&self, _: &str, _: &Slot) -> bool {
        false
    }

    /// Whether to ask [`Self::overrides`] about each optional path, at any depth.
    fn fills_optional_paths(&self) -> bool {
        false
    }

    /// Whether to send this optional path, rather than leave the tool to its default.
    fn overrides(&self, _: &Slot, _: PathKind) -> bool {
        false
    }

    /// Whether the tool cannot write outside scratch folders, whatever path it gets.
    fn is_confined(&self) -> bool {
        false
    }
}

impl Knowledge for () {}

/// Valid arguments, the same on every run, or why there are none.
pub fn arguments(input_schema: &Value, compiled: &Schema, hints: &Hints) -> Result<Value, String> {
    arguments_with(input_schema, compiled, hints, &())
}

pub fn arguments_with(
    input_schema: &Value,
    compiled: &Schema,
    hints: &Hints,
    knowledge: &dyn Knowledge,
) -> Result<Value, String> {
    let violations = |value: &Value| {
        compiled
            .violations(value)
            .map_err(|error| error.to_string())
    };
    let build = |also: &[String]| {
        if also.is_empty()
            && !knowledge.fills_optional_paths()
            && violations(&json!({}))?.is_empty()
        {
            return Ok(json!({}));
        }
        let document = Document::read(input_schema).map_err(|error| error.to_string())?;
        let search = || Search::new(&document, hints, knowledge, also)?.root();
        let built = on_roomy_stack(search).map_err(|error| error.to_string())??;
        match violations(&built)?.first() {
            Some(violation) => Err(violation.to_string()),
            None => Ok(built),
        }
    };
    match build(knowledge.wanted()) {
        Err(_) if !knowledge.wanted().is_empty() => build(&[]),
        built => built,
    }
}

/// Values that fit. An error ends the whole search; an empty list only this branch of it.
type Found = Result<Vec<Value>, String>;

struct Search<'a> {
    document: &'a Document<'a>,
    hints: &'a Hints<'a>,
    knowledge: &'a dyn Knowledge,
    /// Optional properties that count as required.
    also: &'a [String],
    parts: Evaluator,
    started: Instant,
    effort: usize,
    /// The shapes being built, outermost first.
    open: Vec<Vec<Id>>,
    /// The innermost reason why the latest value could not be built.
    obstacle: Option<String>,
}

impl<'a> Search<'a> {
    fn new(
        document: &'a Document<'a>,
        hints: &'a Hints<'a>,
        knowledge: &'a dyn Knowledge,
        also: &'a [String],
    ) -> Result<Self, String> {
        Ok(Search {
            document,
            hints,
            knowledge,
            also,
            parts: Evaluator::new(document.nodes[ROOT].value, Extent::Parts)
                .map_err(|error| error.to_string())?,
            started: Instant::now(),
            effort: EFFORT,
            open: Vec::new(),
            obstacle: None,
        })
    }

    fn root(mut self) -> Result<Value, String> {
        let found = self.values(&[ROOT], &Slot::root(), 1)?.pop();
        found.ok_or_else(|| self.obstacle.unwrap_or_default())
    }

    /// Up to `wanted` different values, best first, that satisfy all of `schemas`.
    fn values(&mut self, schemas: &[Id], slot: &Slot, wanted: usize) -> Found {
        let mut found = Vec::new();
        self.obstacle = None;
        let shapes = Shape::alternatives(self.document, schemas);
        let is_number = |name: &str| matches!(name, "number" | "integer");
        let mut declared = shapes
            .iter()
            .flat_map(Shape::schemas)
            .flat_map(declared_types);
        let numeric = declared.any(is_number);
        // Each shape gets its likeliest type before any gets another.
        let likeliest = shapes.iter().map(|shape| (shape, true));
        let others = shapes
            .iter()
            .filter(|shape| !slot.is_root() && shape.types().len() > 1);
        for (shape, likeliest) in likeliest.chain(others.map(|shape| (shape, false))) {
            self.spend(shape.ids.len())?;
            if self.open.contains(&shape.ids) || self.open.len() == MAX_NESTING {
                self.blame(slot, "its schema requires itself without end");
                continue;
            }
            self.open.push(shape.ids.clone());
            let mut described = slot.described(shape, self.hints);
            described.numeric = numeric;
            let goal = Goal {
                schemas,
                slot: &described,
                wanted,
            };
            let mut types = if slot.is_root() {
                vec!["object"]
            } else {
                shape.types()
            };
            if likeliest {
                if !matches!(types.first(), Some(&("object" | "array"))) {
                    self.offer(self.knowledge.suggest(&described), &goal, &mut found)?;
                }
                self.offer(authored(shape, &described, &types), &goal, &mut found)?;
                types.truncate(1);
            } else {
                types.remove(0);
            }
            if !shape.is_closed() {
                self.invent(shape, &types, &goal, &mut found)?;
            }
            self.open.pop();
            if found.len() == wanted {
                break;
            }
        }
        if found.is_empty() {
            self.blame(slot, "no value was found that meets its schema");
        }
        Ok(found)
    }

    fn invent(
        &mut self,
        shape: &Shape,
        types: &[&str],
        goal: &Goal,
        found: &mut Vec<Value>,
    ) -> Result<(), String> {
        for &kind in types {
            if found.len() == goal.wanted {
                break;
            }
            match kind {
                "object" => self.objects(shape, goal, found)?,
                "array" => self.arrays(shape, goal, found)?,
                "string" => match strings::candidates(
                    shape,
                    goal.slot,
                    self.hints,
                    self.knowledge,
                    goal.wanted,
                ) {
                    Ok(texts) => self.offer(texts.map(Value::from), goal, found)?,
                    Err(why) => self.blame(goal.slot, &why),
                },
                "boolean" => self.offer([json!(false), json!(true)], goal, found)?,
                "null" => self.offer([Value::Null], goal, found)?,
                _ => self.offer(
                    numbers::candidates(shape, goal.slot, goal.wanted),
                    goal,
                    found,
                )?,
            }
        }
        Ok(())
    }

    /// Keeps the candidates that are valid, harmless and new, until there are enough.
    fn offer(
        &mut self,
        candidates: impl IntoIterator<Item = Value>,
        goal: &Goal,
        found: &mut Vec<Value>,
    ) -> Result<(), String> {
        let (hints, knowledge) = (self.hints, self.knowledge);
        self.keep(candidates, goal, found, |value| {
            safety::objection(value, goal.slot, hints, knowledge)
        })
    }

    fn keep(
        &mut self,
        candidates: impl IntoIterator<Item = Value>,
        goal: &Goal,
        found: &mut Vec<Value>,
        objection: impl Fn(&Value) -> Option<&'static str>,
    ) -> Result<(), String> {
        let mut candidates = candidates.into_iter();
        while found.len() < goal.wanted
            && let Some(candidate) = candidates.next()
        {
            self.spend(json::size(&candidate).unwrap_or(EFFORT))?;
            if found.contains(&candidate) || !self.accepts(goal.schemas, &candidate)? {
                continue;
            }
            match objection(&candidate) {
                Some(why) => self.blame(goal.slot, why),
                None => found.push(candidate),
            }
        }
        Ok(())
    }

    fn accepts(&mut self, schemas: &[Id], value: &Value) -> Result<bool, String> {
        let probe: Value = schemas
            .iter()
            .map(|id| (id.to_string(), value.clone()))
            .collect();
        if self.started.elapsed() > LONGEST_SEARCH {
            return Err("the search for a value that fits takes too long".into());
        }
        let violations = self.parts.ask(Question::Valid, &probe);
        Ok(violations.map_err(|error| error.to_string())?.is_empty())
    }

    fn spend(&mut self, effort: usize) -> Result<(), String> {
        self.effort = (self.effort.checked_sub(effort))
            .ok_or_else(|| format!("the schema calls for more than {EFFORT} values to be tried"))?;
        Ok(())
    }

    fn blame(&mut self, slot: &Slot, why: &str) {
        self.obstacle
            .get_or_insert_with(|| format!("{}: {why}", slot.path));
    }
}

struct Goal<'a> {
    schemas: &'a [Id],
    slot: &'a Slot,
    wanted: usize,
}

/// The values that the schema itself names.
fn authored(shape: &Shape, slot: &Slot, types: &[&str]) -> Vec<Value> {
    // A null says nothing to a tool, and the root's examples would hold optional properties.
    let suggested = (shape.all("default"))
        .chain(shape.all("examples").flat_map(json::members))
        .chain(shape.all("example"))
        .filter(|value| !value.is_null() && !slot.is_root());
    let mut described = prose::structures(&slot.description);
    described.extend(slot.outlines());
    described.retain(|value| !slot.is_root() && types.first() == Some(&json::json_type(value)));
    shape
        .all("const")
        .chain(suggested)
        .chain(shape.options())
        .cloned()
        .chain(described)
        .collect()
}
