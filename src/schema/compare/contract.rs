//! Two schemas, compared by what they allow.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::outline::{
    DEEPEST, Form, LOWER_BOUNDS, Outline, Place, UPPER_BOUNDS, Unreadable, types_of,
};
use super::{ABSENT, Change, Root, Weight, gravest, under, unknown};
use crate::schema::json::{key_step, show};
use crate::schema::types::Types;
use crate::text::excerpt;

/// A bound this far out only spells the range of a machine integer.
const MACHINE_BOUND: f64 = i32::MAX as f64;
const LONGEST_LIST: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Must go on accepting what it accepted.
    Input,
    /// Must go on promising what it promised.
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rules {
    /// One server, earlier and later.
    Release,
    /// Servers in different languages, which differ in how they say "may be missing", and in
    /// whether they have integers.
    Port,
}

type Found = Result<Vec<Change>, Unreadable>;

pub fn contracts(before: Root, after: Root, role: Role, rules: Rules) -> Vec<Change> {
    if before == after {
        return Vec::new();
    }
    let compare = || {
        let mut walk = Walk {
            before: Outline::read(before)?,
            after: Outline::read(after)?,
            role,
            rules,
            known: HashMap::new(),
            sound: Vec::new(),
        };
        walk.places(&walk.before.root.clone(), &walk.after.root.clone(), DEEPEST)
    };
    compare().map_or_else(unknown, |changes| under("$", changes).collect())
}

struct Walk<'a> {
    before: Outline<'a>,
    after: Outline<'a>,
    role: Role,
    rules: Rules,
    /// A pair that is still being compared counts as unchanged, which ends recursion.
    known: HashMap<(Place, Place), Vec<Change>>,
    /// The pairs found to have no break, in order.
    sound: Vec<(Place, Place)>,
}

fn breaks(changes: &[Change]) -> usize {
    let broken = changes.iter().filter(|it| it.weight == Weight::Break);
    broken.count()
}

impl<'a> Walk<'a> {
    fn places(&mut self, before: &Place, after: &Place, levels: usize) -> Found {
        self.before.spend(1)?;
        let pair = (before.clone(), after.clone());
        if let Some(known) = self.known.get(&pair) {
            return Ok(known.clone());
        }
        let levels = levels.checked_sub(1).ok_or(Unreadable::TooIntricate)?;
        self.known.insert(pair.clone(), Vec::new());
        let (old, new) = (self.before.forms(before)?, self.after.forms(after)?);
        let mut changes = Vec::from_iter(self.types(types_of(&old), types_of(&new)));
        if breaks(&changes) == 0 {
            changes.extend(self.values(&old, &new));
        }
        if (self.role, self.rules) == (Role::Input, Rules::Release) {
            changes.extend(constraints(&old, &new));
        }
        for kind in [Types::OBJECT, Types::ARRAY] {
            changes.extend(self.alternatives(&old, &new, kind, levels)?);
        }
        let changes = gravest(changes);
        if breaks(&changes) == 0 {
            self.sound.push(pair.clone());
        }
        self.known.insert(pair, changes.clone());
        Ok(changes)
    }

    fn types(&self, before: Types, after: Types) -> Option<Change> {
        let meant = |types: Types| match (self.rules, self.role) {
            (Rules::Release, _) => types,
            (Rules::Port, Role::Input) => types.or(Types::NULL),
            (Rules::Port, Role::Output) => types.or(Types::NULL).with_fractions(),
        };
        let (old, new) = (meant(before), meant(after));
        let (weight, what) = match self.role {
            _ if old == new => return None,
            Role::Input if new.covers(old) => (Weight::Harmless, "accepts more types"),
            Role::Output if old.covers(new) => (Weight::Harmless, "has fewer types"),
            _ => (Weight::Break, "changed type"),
        };
        Some(Change::new(weight, what, before, after))
    }

    fn values(&self, before: &[Form], after: &[Form]) -> Option<Change> {
        let (old, new) = (Allowed::by(before), Allowed::by(after));
        let (weight, what) = if self.role == Role::Input && old.exceeds(&new) {
            (Weight::Break, "allows fewer values")
        } else if new.exceeds(&old) {
            (Weight::Harmless, "allows more values")
        } else {
            return None;
        };
        Some(Change::new(weight, what, old.show(&new), new.show(&old)))
    }

    /// Compares each old object or array form with the new one that suits it best.
    fn alternatives(
        &mut self,
        before: &[Form<'a>],
        after: &[Form<'a>],
        kind: Types,
        levels: usize,
    ) -> Found {
        let mut candidates = Vec::new();
        for new in after.iter().filter(|form| form.types.covers(kind)) {
            candidates.push((new, tags(&mut self.after, new)?));
        }
        let mut unmatched = vec![true; candidates.len()];
        let mut changes = Vec::new();
        let olds = before.iter().filter(|form| form.types.covers(kind));
        for old in olds.clone() {
            self.before.spend(candidates.len())?;
            let old_tags = tags(&mut self.before, old)?;
            let is_kin = |at: &usize| !clash(&old_tags, &candidates[*at].1);
            let (kin, others): (Vec<_>, Vec<_>) = (0..candidates.len()).partition(is_kin);
            let tried = if kin.is_empty() { others } else { kin };
            let mut trials = Vec::new();
            for &at in &tried {
                let mark = self.sound.len();
                let found = match kind {
                    Types::OBJECT => self.objects(old, candidates[at].0, levels)?,
                    _ => self.arrays(old, candidates[at].0, levels)?,
                };
                // What seemed sound may have leant on this pairing, which may now be dropped.
                if tried.len() > 1 && breaks(&found) > 0 {
                    for pair in self.sound.split_off(mark) {
                        self.known.remove(&pair);
                    }
                }
                trials.push((at, found));
            }
            let cost = |(_, found): &(usize, Vec<Change>)| (breaks(found), found.len());
            if let Some((at, found)) = trials.into_iter().min_by_key(cost) {
                unmatched[at] = false;
                changes.extend(found);
            }
        }
        if olds.clone().next().is_some() && unmatched.contains(&true) {
            let (old, new) = (olds.count(), candidates.len());
            changes.push(Change::new(Weight::Harmless, "has new variants", old, new));
        }
        Ok(changes)
    }

    fn objects(&mut self, old: &Form<'a>, new: &Form<'a>, levels: usize) -> Found {
        let mut changes = Vec::new();
        let names = old.properties.keys().chain(new.properties.keys());
        let names = names.chain(&new.required).copied();
        for name in BTreeSet::from_iter(names) {
            let found = self.property(name, old, new, levels)?;
            changes.extend(under(&key_step(name), found));
        }
        // A map that names no type for its values is just an open object.
        if !old.entries.is_empty() && (self.role == Role::Output || !new.entries.is_empty()) {
            let found = self.places(&old.entries, &new.entries, levels)?;
            changes.extend(under(".*", found));
        }
        Ok(changes)
    }

    fn property(&mut self, name: &str, old: &Form<'a>, new: &Form<'a>, levels: usize) -> Found {
        let (was_required, is_required) =
            (old.required.contains(name), new.required.contains(name));
        let demanded = self.role == Role::Input && is_required && !was_required;
        let demand = |before| Change::new(Weight::Break, "is newly required", before, "required");
        let loosen = |weight| Change::new(weight, "became optional", "required", "optional");
        match (old.properties.get(name), new.properties.get(name)) {
            (Some(before), Some(after)) => {
                let mut changes = self.places(before, after, levels)?;
                if demanded {
                    changes.push(demand("optional"));
                } else if was_required && !is_required {
                    // Generators disagree on whether a field that may be null is required.
                    let promised = (self.role, self.rules) == (Role::Output, Rules::Release)
                        && !types_of(&self.before.forms(before)?).meets(Types::NULL);
                    changes.push(loosen(match promised {
                        true => Weight::Break,
                        false => Weight::Harmless,
                    }));
                }
                Ok(changes)
            }
            (Some(before), None) => {
                let types = types_of(&self.before.forms(before)?);
                Ok(vec![Change::removed(types)])
            }
            (None, _) if demanded => Ok(vec![demand(ABSENT)]),
            (None, Some(after)) => Ok(vec![Change::added(types_of(&self.after.forms(after)?))]),
            (None, None) => Ok(Vec::new()),
        }
    }

    fn arrays(&mut self, old: &Form<'a>, new: &Form<'a>, levels: usize) -> Found {
        let mut changes = Vec::new();
        for at in 0..old.tuple.len().max(new.tuple.len()) {
            let before = old.tuple.get(at).unwrap_or(&old.items);
            let after = new.tuple.get(at).unwrap_or(&new.items);
            let found = self.places(before, after, levels)?;
            changes.extend(under(&format!("[{at}]"), found));
        }
        // A tuple that says nothing of further items has none.
        let is_closed = |form: &Form| !form.tuple.is_empty() && form.items.is_empty();
        if !is_closed(old) && !is_closed(new) {
            changes.extend(under("[]", self.places(&old.items, &new.items, levels)?));
        }
        Ok(changes)
    }
}

/// The properties with one possible value, which tell the variants of a union apart.
type Tags<'a> = BTreeMap<&'a str, String>;

fn tags<'a>(outline: &mut Outline<'a>, form: &Form<'a>) -> Result<Tags<'a>, Unreadable> {
    let mut tags = Tags::new();
    for (name, place) in &form.properties {
        if let [only] = &*outline.forms(place)?
            && let Some(values) = only.values.as_ref().filter(|values| values.len() == 1)
        {
            tags.extend(values.keys().map(|value| (*name, value.clone())));
        }
    }
    Ok(tags)
}

fn clash(old: &Tags, new: &Tags) -> bool {
    old.iter()
        .any(|(name, value)| new.get(name).is_some_and(|other| other != value))
}

/// The values that some forms allow between them, null aside.
struct Allowed<'f> {
    types: Types,
    /// The types of which every value is allowed.
    open: Types,
    listed: BTreeMap<&'f str, Types>,
}

impl<'f> Allowed<'f> {
    fn by(forms: &'f [Form]) -> Self {
        let lists = forms.iter().filter_map(|form| form.values.as_ref());
        let listed: BTreeMap<_, _> = (lists.flatten())
            .map(|(text, types)| (text.as_str(), *types))
            .collect();
        let open = forms.iter().filter(|form| form.values.is_none());
        let mut open: Types = open.map(|form| form.types).collect();
        if ["true", "false"].iter().all(|it| listed.contains_key(it)) {
            open = open.or(Types::BOOLEAN);
        }
        Self {
            types: types_of(forms).without(Types::NULL),
            open,
            listed,
        }
    }

    /// Whether it allows a value that `other` does not, of a type that `other` has.
    fn exceeds(&self, other: &Self) -> bool {
        let limited = other.types.without(other.open);
        let mut listed = self.listed.iter();
        self.open.meets(limited)
            || listed.any(|(text, types)| types.meets(limited) && !other.listed.contains_key(text))
    }

    /// What `other` lacks comes first, so that a cut does not hide it.
    fn show(&self, other: &Self) -> String {
        let mut values: Vec<_> = self.listed.keys().map(ToString::to_string).collect();
        values.sort_by_key(|text| other.listed.contains_key(text.as_str()));
        if self.open.meets(self.types) {
            values.insert(0, format!("any {}", self.open));
        }
        excerpt(&values.join(", "), LONGEST_LIST)
    }
}

/// Bounds that tightened and conditions that changed, where each side has one form but for null.
fn constraints(before: &[Form], after: &[Form]) -> Vec<Change> {
    let [old, new] = [before, after].map(|forms| {
        let forms = forms.iter().filter(|form| form.types != Types::NULL);
        forms.collect::<Vec<_>>()
    });
    let ([old], [new]) = (&old[..], &new[..]) else {
        return Vec::new();
    };
    let mut changes = Vec::new();
    for (keyword, &now) in &new.constraints {
        let was = old.constraints.get(keyword).copied();
        if is_tighter(keyword, was, now) {
            let spell = |value| format!("{keyword} {}", show(value));
            let was = was.map_or_else(|| format!("no {keyword}"), spell);
            let what = "may refuse values that it accepted";
            changes.push(Change::new(Weight::Doubt, what, was, spell(now)));
        }
    }
    changes
}

fn is_tighter(keyword: &str, was: Option<&Value>, now: &Value) -> bool {
    let unbounded = match keyword {
        "minLength" | "minItems" => 0.0,
        _ if LOWER_BOUNDS.contains(&keyword) => -MACHINE_BOUND,
        _ if UPPER_BOUNDS.contains(&keyword) => MACHINE_BOUND,
        _ => return was != Some(now),
    };
    let was = was.and_then(Value::as_f64).unwrap_or(unbounded);
    now.as_f64()
        .is_some_and(|now| match UPPER_BOUNDS.contains(&keyword) {
            true => now < was,
            false => now > was,
        })
}
