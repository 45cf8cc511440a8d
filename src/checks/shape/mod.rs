//! Reshapes guessed replies by what a server reads from them, and by what its errors ask for.

mod complaints;
pub mod declared;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};

use complaints::{Complaint, ITEM, Wanted};
use serde_json::{Value, json};

use crate::json::{entries, leaves};
use crate::upstream::guess::{Read, Usage, value};

/// A body stops growing at this many values.
const LARGEST_BODY: usize = 3_000;
const MOST_BLANKS: usize = 8;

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
    heard: HashSet<String>,
    /// Whether a complaint came again after the body itself had been changed for it.
    is_nested: bool,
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

    /// Takes what another call has learned of the same routes.
    pub fn adopt(&mut self, known: &Self) {
        for (route, shape) in &mut self.0 {
            if let Some(known) = known.0.get(route) {
                *shape = Shape {
                    evidence: known.evidence.clone(),
                    ..Shape::new(known.body.clone())
                };
            }
        }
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

    /// For a decoder that skips what it does not know, and cannot be watched: the reply is most
    /// likely wrapped in a noun of its route, and has the members that are blank in the `result`.
    pub fn mirror(&mut self, route: &str, result: &str) {
        let Some(shape) = self
            .0
            .get_mut(route)
            .filter(|shape| shape.may_grow() && !shape.was_read())
        else {
            return;
        };
        let is_plural = |step: &&str| {
            step.chars()
                .all(|next| next.is_ascii_alphabetic() || next == '_')
                && value::named(step).is_array()
        };
        let plural = route.rsplit('/').take(2).find(is_plural);
        let nouns = plural
            .into_iter()
            .flat_map(|plural| [plural, &plural[..plural.len() - 1]]);
        for noun in nouns {
            if shape.body.is_object() && shape.body.get(noun).is_none() {
                shape.heed(&Complaint::holder(noun));
            }
        }
        let result: Value = serde_json::from_str(result).unwrap_or_default();
        let blanks = leaves(&result)
            .into_iter()
            .filter(|(_, leaf)| leaf.is_null() || *leaf == "");
        for (pointer, leaf) in blanks.take(MOST_BLANKS) {
            let name = pointer.rsplit('/').next().unwrap_or_default();
            if name.starts_with(char::is_alphabetic)
                && !value::is_unwanted(name)
                && !shape.heard.contains(&pointer)
            {
                shape.is_nested = true;
                let wanted = Wanted::Kind(if leaf.is_null() {
                    Usage::Read
                } else {
                    Usage::Text
                });
                shape.heed(&Complaint {
                    path: vec![name.to_owned()],
                    wanted,
                    is_missing: true,
                });
                shape.heard.insert(pointer);
            }
        }
    }

    /// What to try for `route` when nothing more can be learned: a comparison with a constant, a
    /// test for a list and a search of a page all leave no trace. `declared` are tried first.
    pub fn gambles(&self, route: &str, declared: &[Value]) -> Vec<Self> {
        let Some(shape) = self.0.get(route) else {
            return Vec::new();
        };
        let states = [
            ("status", json!(["ok", "OK", "completed", 200])),
            ("code", json!([0, 200, "Ok"])),
            ("state", json!(["completed"])),
            ("err", json!([0])),
            ("errno", json!([0])),
            ("errcode", json!([0])),
            ("error_code", json!([0])),
        ];
        let mut bodies = declared.to_vec();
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
            heard: HashSet::new(),
            is_nested: false,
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
        if *usage == Usage::Read && path.last().is_some_and(|name| value::is_unwanted(name)) {
            return;
        }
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
            (Some(Value::Array(items)), new) if last == ITEM => {
                *items = new.map_or_else(Vec::new, |new| vec![new; items.len().max(1)]);
            }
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
        // Most often the whole reply was validated, and a small body is easier to get right.
        let is_first_time = self.heard.insert(format!("{path:?} {wanted:?}"));
        let needed = path.len().saturating_sub(usize::from(*is_missing));
        let fits_the_whole = match path.len() {
            0 => false,
            1 => *is_missing && self.body.is_object() && !self.is_nested,
            _ => part(&mut self.body, &path[..needed]).is_some(),
        };
        if is_first_time && fits_the_whole {
            starts.truncate(1);
        }
        self.is_nested |= !is_first_time && path.len() == 1;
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
                    let name = place.last().map_or("item", String::as_str);
                    let others = [
                        value::named(name),
                        Value::Null,
                        value::NUMBER.into(),
                        value::item(),
                        json!([value::item()]),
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
