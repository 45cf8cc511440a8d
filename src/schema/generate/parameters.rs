//! Each place in a call that takes a value, and the values that its schema singles out.

use serde_json::{Value, json};

use super::names::{PathKind, Slot};
use super::shape::Shape;
use super::{Hints, Knowledge, Search};
use crate::json::{entries, pointer_to, set_at};
use crate::schema::document::{Document, Id, ROOT};
use crate::schema::on_roomy_stack;

const DEEPEST: usize = 4;
const MOST_PARAMETERS: usize = 500;
/// A larger bound is that of a number's type, or asks for more work than a test should.
const LARGEST_BOUND: f64 = 10_000.0;

/// An argument, a member of one, or the first item of a list.
#[derive(Clone)]
pub struct Parameter {
    pub pointer: String,
    pub slot: Slot,
    /// The call's arguments, with the optional objects and lists that hold this parameter.
    pub around: Value,
    pub is_given: bool,
    pub is_required: bool,
    /// The value that was given, or else one that fits.
    pub value: Value,
    /// The members of its `enum`, but for null.
    pub options: Vec<Value>,
    /// Zero, `false`, the empty value and the declared bounds, where they are valid.
    pub edges: Vec<Value>,
    pub has_format: bool,
    pub path_kind: Option<PathKind>,
}

/// In the schema's order. Where the search meets its limits, the rest is left out.
pub fn parameters(
    input_schema: &Value,
    arguments: &Value,
    hints: &Hints,
    knowledge: &dyn Knowledge,
) -> Vec<Parameter> {
    let survey = || {
        let document = Document::read(input_schema).ok()?;
        let mut search = Search::new(&document, hints, knowledge, &[]).ok()?;
        let (mut found, slot) = (Vec::new(), Slot::root());
        let root = Holder {
            pointer: "",
            slot: &slot,
            arguments,
            is_given: true,
        };
        let _ = search.parts_of(&[ROOT], &root, &mut found);
        Some(found)
    };
    on_roomy_stack(survey).ok().flatten().unwrap_or_default()
}

/// An object or a list within `arguments`.
struct Holder<'a> {
    pointer: &'a str,
    slot: &'a Slot,
    arguments: &'a Value,
    is_given: bool,
}

impl<'a> Search<'a> {
    /// The alternative that `value` takes.
    fn shape_of(&mut self, schemas: &[Id], value: &Value) -> Result<Option<Shape<'a>>, String> {
        let shapes = Shape::alternatives(self.document, schemas);
        let is_only = shapes.len() == 1;
        for shape in shapes {
            if is_only || self.accepts(&shape.ids, value)? {
                return Ok(Some(shape));
            }
        }
        Ok(None)
    }

    fn parts_of(
        &mut self,
        schemas: &[Id],
        holder: &Holder,
        found: &mut Vec<Parameter>,
    ) -> Result<(), String> {
        let value = holder.arguments.pointer(holder.pointer).unwrap_or_default();
        let is_open = holder.pointer.matches('/').count() < DEEPEST
            && (value.is_object() || value.get(0).is_some());
        if !is_open {
            return Ok(());
        }
        let Some(shape) = self.shape_of(schemas, value)? else {
            return Ok(());
        };
        if value.is_array() {
            let schemas = Vec::from_iter(shape.under("items").take(1));
            return self.parameter(&schemas, holder, ("0", holder.slot.item(0)), true, found);
        }
        let mut seen = std::collections::HashSet::new();
        for (name, _) in shape.all("properties").flat_map(entries) {
            if seen.insert(name) && found.len() < MOST_PARAMETERS {
                let mut required = shape.all("required").flat_map(crate::json::items);
                let is_required = required.any(|required| required == name.as_str());
                let (schemas, slot) = (
                    self.property_schemas(&shape, name)?,
                    holder.slot.property(name),
                );
                self.parameter(&schemas, holder, (name, slot), is_required, found)?;
            }
        }
        Ok(())
    }

    fn parameter(
        &mut self,
        schemas: &[Id],
        holder: &Holder,
        (key, slot): (&str, Slot),
        is_required: bool,
        found: &mut Vec<Parameter>,
    ) -> Result<(), String> {
        let pointer = pointer_to(holder.pointer, key);
        let given = holder.arguments.pointer(&pointer);
        let value = match given {
            Some(given) => Some(given.clone()),
            None => self.values(schemas, &slot, 1)?.pop(),
        };
        let Some(value) = value.filter(|value| !value.is_null()) else {
            return Ok(());
        };
        let Some(shape) = self.shape_of(schemas, &value)? else {
            return Ok(());
        };
        let mut options = Vec::new();
        for branch in Shape::alternatives(self.document, schemas) {
            options.extend(branch.options().into_iter().chain(branch.all("const")));
        }
        options.retain(|option| !option.is_null());
        let mut edges = Vec::new();
        for edge in edges_of(&shape, &value) {
            if !shape.is_closed() && !edges.contains(&edge) && self.accepts(schemas, &edge)? {
                edges.push(edge);
            }
        }
        let (slot, mut arguments) = (slot.described(&shape, self.hints), holder.arguments.clone());
        set_at(&mut arguments, &pointer, Some(value.clone()));
        let inner = Holder {
            pointer: &pointer,
            slot: &slot,
            arguments: &arguments,
            is_given: holder.is_given && given.is_some(),
        };
        found.push(Parameter {
            pointer: pointer.clone(),
            slot: slot.clone(),
            around: holder.arguments.clone(),
            is_given: inner.is_given,
            is_required,
            value,
            options: options.into_iter().cloned().collect(),
            edges,
            has_format: shape.all("format").next().is_some(),
            path_kind: slot.path_kind(self.hints),
        });
        self.parts_of(schemas, &inner, found)
    }
}

fn edges_of(shape: &Shape, value: &Value) -> Vec<Value> {
    let bounds = |keyword| {
        let declared = shape.all(keyword).cloned();
        declared.filter(|bound| bound.as_f64().is_some_and(|it| it.abs() <= LARGEST_BOUND))
    };
    match value {
        Value::Number(_) => {
            let declared = bounds("minimum").chain(bounds("maximum"));
            // Typed SDKs refuse `1.0` for an integer.
            let whole = declared.map(|bound| match bound.as_f64() {
                Some(number) if number.fract() == 0.0 => json!(number as i64),
                _ => bound,
            });
            [json!(0)].into_iter().chain(whole).collect()
        }
        Value::String(_) => {
            let longest = bounds("maxLength").filter_map(|bound| bound.as_u64());
            let longest = longest.map(|length| "x".repeat(length as usize).into());
            [json!("")].into_iter().chain(longest).collect()
        }
        Value::Bool(_) => vec![json!(false)],
        Value::Array(_) => vec![json!([])],
        _ => vec![json!({})],
    }
}
