//! Reshapes guessed replies by what a server reads from them, and by what its errors ask for.

mod complaints;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use complaints::{Complaint, Wanted};
use serde_json::{Value, json};

use crate::json::{entries, leaves};
use crate::upstream::guess::{Read, Usage, value};

/// A body stops growing at this many values.
const LARGEST_BODY: usize = 3_000;
const ITEM: &str = "0";

/// Why a part of a body has its kind. It changes again only for evidence that is as strong.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Evidence {
    Passed,
    Used,
    /// By an error with a path of this length. A longer path is less likely to mean another part.
    Told(usize),
}

/// One reply, as far as it has been learned.
#[derive(Clone)]
pub struct Shape {
    pub body: Value,
    evidence: HashMap<Vec<String>, Evidence>,
    /// How often each part has been complained of without a hint.
    tries: HashMap<Vec<String>, usize>,
    /// Members of the body itself that the server has read.
    seen: Vec<String>,
}

/// By route.
#[derive(Clone, Default)]
pub struct Shapes(pub BTreeMap<String, Shape>);

impl Shapes {
    pub fn bodies(&self) -> BTreeMap<String, Value> {
        let shapes = self.0.iter();
        shapes
            .map(|(route, shape)| (route.clone(), shape.body.clone()))
            .collect()
    }

    pub fn follow(&mut self, reads: &[Read]) {
        for (route, shape) in &mut self.0 {
            if shape.may_grow() {
                let own = reads.iter().filter(|read| read.route == *route);
                own.for_each(|read| shape.follow(read));
            }
        }
    }

    /// An error does not say which reply it is about, but most often that is the latest one.
    pub fn heed(&mut self, route: &str, error: &str) {
        if let Some(shape) = self.0.get_mut(route).filter(|shape| shape.may_grow()) {
            complaints::read(error)
                .iter()
                .for_each(|complaint| shape.heed(complaint));
        }
    }

    /// What to try for `route` when nothing more can be learned: a comparison with a constant, a
    /// test for a list and a search of a page all leave no trace.
    pub fn gambles(&self, route: &str) -> Vec<Self> {
        let Some(shape) = self.0.get(route) else {
            return Vec::new();
        };
        let states = [
            ("status", json!(["ok", "OK", "completed", 200])),
            ("code", json!([0, 200, "Ok"])),
            ("state", json!(["completed"])),
        ];
        let mut bodies = Vec::new();
        for (name, values) in states
            .iter()
            .filter(|(name, _)| shape.seen.iter().any(|seen| seen == name))
        {
            bodies.extend(
                crate::json::items(values)
                    .filter(|_| shape.body.is_object())
                    .map(|state| {
                        let mut body = shape.body.clone();
                        body[name] = state.clone();
                        body
                    }),
            );
        }
        bodies.extend(shape.body.is_object().then(|| json!([shape.body])));
        bodies.extend(shape.seen.is_empty().then(value::page));
        Vec::from_iter(bodies.into_iter().map(|body| {
            let mut shapes = self.clone();
            shapes.0.insert(route.to_owned(), Shape::new(body));
            shapes
        }))
    }
}

impl Shape {
    pub fn new(body: Value) -> Self {
        Self {
            body,
            evidence: HashMap::new(),
            tries: HashMap::new(),
            seen: Vec::new(),
        }
    }

    pub fn was_read(&self) -> bool {
        !self.seen.is_empty()
    }

    fn may_grow(&self) -> bool {
        !self.body.is_string() && leaves(&self.body).len() < LARGEST_BODY
    }

    fn follow(&mut self, Read { path, usage, .. }: &Read) {
        self.seen.extend(
            path.first()
                .filter(|name| !self.seen.contains(name))
                .cloned(),
        );
        for (depth, step) in path.iter().enumerate() {
            let holder = if step == ITEM {
                Usage::List
            } else {
                Usage::Object
            };
            if !self.make(&path[..depth], holder, Evidence::Passed) {
                return;
            }
        }
        self.make(path, *usage, Evidence::Used);
    }

    /// Makes the part at `path` of this `kind`, unless stronger evidence is against that.
    fn make(&mut self, path: &[String], kind: Usage, evidence: Evidence) -> bool {
        let name = path
            .iter()
            .rfind(|step| *step != ITEM)
            .map_or("item", String::as_str);
        let old = part(&mut self.body, path).cloned();
        let is_told = matches!(evidence, Evidence::Told(_));
        let current = old.clone().unwrap_or_else(|| value::named(name));
        let is_unwanted = value::is_unwanted(name);
        let new = match (kind, current) {
            (Usage::Read, any) => any,
            (_, Value::Null) if is_unwanted && (!is_told || old.is_none()) => Value::Null,
            (Usage::List, _) if is_unwanted => json!([]),
            (Usage::Text, _) if is_unwanted => "".into(),
            (Usage::Object, object @ Value::Object(_)) => object,
            (Usage::Object, Value::Array(items)) if items.first().is_some_and(Value::is_object) => {
                items[0].clone()
            }
            (Usage::Object, _) => value::item(),
            (Usage::List, list @ Value::Array(_)) => list,
            (Usage::List, other) => json!([other]),
            (Usage::Text, text @ Value::String(_)) => text,
            (Usage::Text, _) => value::text(name),
            (Usage::Number, number @ Value::Number(_)) => number,
            (Usage::Number, _) => value::NUMBER.into(),
            (Usage::Flag, _) => (!is_unwanted).into(),
        };
        if old.as_ref() == Some(&new) && (kind == Usage::Read || evidence == Evidence::Passed) {
            return true;
        }
        // A mere read says nothing of the kind, so any later evidence may change it.
        let evidence = (kind != Usage::Read || is_told).then_some(evidence);
        self.set(path, Some(new), evidence)
    }

    fn set(&mut self, path: &[String], new: Option<Value>, evidence: Option<Evidence>) -> bool {
        let known = self.evidence.get(path).copied();
        // Two reads that disagree would otherwise undo each other.
        if known > evidence || known == Some(Evidence::Passed) && known == evidence {
            return false;
        }
        self.evidence
            .extend(evidence.map(|evidence| (path.to_vec(), evidence)));
        let Some((last, above)) = path.split_last() else {
            // A reply is an object or a list.
            let new = new.filter(|new| new.is_object() || new.is_array());
            return new.map(|new| self.body = new).is_some();
        };
        match (part(&mut self.body, above), new) {
            (Some(Value::Object(members)), Some(new)) if last != ITEM => {
                drop(members.insert(last.clone(), new))
            }
            (Some(Value::Object(members)), None) => drop(members.shift_remove(last)),
            (Some(Value::Array(items)), new) if last == ITEM => *items = Vec::from_iter(new),
            _ => return false,
        }
        true
    }

    /// A validator's path starts at whichever part it was given, so each part that fits is changed.
    fn heed(
        &mut self,
        Complaint {
            path,
            wanted,
            is_missing,
        }: &Complaint,
    ) {
        let mut starts = Vec::new();
        holders(&self.body, Vec::new(), &mut starts);
        if path.is_empty() {
            let is_met = matches!(
                (wanted, &self.body),
                (Wanted::Kind(Usage::Object), Value::Object(_))
                    | (Wanted::Kind(Usage::List), Value::Array(_))
            );
            let is_for_a_holder = matches!(wanted, Wanted::Kind(Usage::Object | Usage::List));
            starts.retain(|start| {
                is_for_a_holder
                    && !is_missing
                    && start.len() == usize::from(is_met)
                    && *start != [ITEM]
            });
        }
        let evidence = Evidence::Told(path.len());
        for start in starts {
            let place = [&start[..], path].concat();
            if !is_missing && part(&mut self.body, &place).is_none() {
                continue;
            }
            match wanted {
                Wanted::Kind(kind) => drop(self.make(&place, *kind, evidence)),
                Wanted::Exactly(new) => drop(self.set(&place, Some(new.clone()), Some(evidence))),
                Wanted::Absent => {
                    self.set(&place, None, Some(evidence));
                    return;
                }
                Wanted::Other => {
                    let tries = self.tries.entry(place.clone()).or_default();
                    *tries += 1;
                    let others = [
                        Value::Null,
                        value::NUMBER.into(),
                        value::item(),
                        value::text("item"),
                    ];
                    if let Some(other) = others.into_iter().nth(*tries - 1) {
                        self.set(&place, Some(other), Some(evidence));
                    }
                }
            }
        }
    }
}

fn part<'a>(body: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter()
        .try_fold(body, |holder, step| match step == ITEM {
            true => holder.get_mut(0),
            false => holder.get_mut(step),
        })
}

/// The paths of the objects and lists in `value`, each before those inside it.
fn holders(value: &Value, path: Vec<String>, found: &mut Vec<Vec<String>>) {
    if value.is_object() || value.is_array() {
        found.push(path.clone());
        let members = entries(value).map(|(name, member)| (name.as_str(), member));
        for (step, inner) in members.chain(value.get(0).map(|item| (ITEM, item))) {
            holders(inner, [&path[..], &[step.to_owned()]].concat(), found);
        }
    }
}
