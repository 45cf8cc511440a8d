//! Two values, compared by property names, types and nesting.
//!
//! The elements of an array are pooled, so each step compares all that was seen at one path before
//! with all that is seen there now. That takes linear time, and ignores order and number.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::outline::{Form, Outline, Place, Unreadable, types_of};
use super::{Change, Root, Weight, gravest, under, unknown};
use crate::schema::json::key_step;
use crate::schema::types::Types;

/// With more sets of keys than this at one path, only the keys that all of them have are expected.
const MOST_LAYOUTS: usize = 64;

type Found = Result<Vec<Change>, Unreadable>;
type Object = Map<String, Value>;
/// The keys of one object.
type Layout<'v> = BTreeSet<&'v str>;

/// How `after` falls short of `before`, or goes beyond it. `schema` describes `after`, and tells
/// data from shape: nulls, unions, optional fields and the keys of maps.
pub fn shapes(before: &Value, after: &Value, schema: Option<Root>) -> Vec<Change> {
    let compare = || {
        let mut outline = Outline::read(schema.unwrap_or(Root::from(&Value::Bool(true))))?;
        let root = schema.map(|_| outline.root.clone());
        pools(&mut outline, &[before], &[after], root.iter().collect())
    };
    compare().map_or_else(unknown, |changes| under("$", changes).collect())
}

fn types_in(values: &[&Value]) -> Types {
    values.iter().map(|value| Types::of(value)).collect()
}

/// `places` are the subschemas of which one describes each value; none, if it is undeclared.
fn pools(
    outline: &mut Outline,
    before: &[&Value],
    after: &[&Value],
    places: BTreeSet<&Place>,
) -> Found {
    if after.is_empty() {
        return Ok(Vec::new());
    }
    let (old, new) = (types_in(before), types_in(after));
    if Types::NULL.covers(old) {
        let filled = Change::new(Weight::Filled, "was filled", old, new);
        return Ok(Vec::from_iter((!old.covers(new)).then_some(filled)));
    }
    let mut described = Vec::new();
    for place in places {
        described.push(outline.forms(place)?);
    }
    let declared = described.iter().map(|forms| types_of(forms)).collect();
    let mut changes = Vec::from_iter(types(old, new, declared));
    let forms = |kind| {
        let all = described.iter().flat_map(|forms| forms.iter());
        all.filter(move |form| form.types.covers(kind))
    };
    let items = forms(Types::ARRAY).flat_map(|form| form.tuple.iter().chain([&form.items]));
    let items = items.filter(|place| !place.is_empty()).collect();
    if old.meets(Types::ARRAY) {
        let found = pools(outline, &elements(before), &elements(after), items)?;
        changes.extend(under("[]", found));
    }
    if old.and(new).meets(Types::OBJECT) {
        let forms: Vec<_> = forms(Types::OBJECT).collect();
        changes.extend(fields(outline, &objects(before), &objects(after), &forms)?);
    }
    Ok(gravest(changes))
}

fn types(before: Types, after: Types, declared: Types) -> Option<Change> {
    let allowed = match declared.with_fractions() {
        // A field of any type is where the snapshot is the only word on its type.
        Types::ANY => Types::NULL,
        union if union.covers(before.without(Types::NULL)) => union,
        other => other.and(Types::NULL),
    };
    let broken = !before.or(allowed).covers(after);
    broken.then(|| Change::new(Weight::Break, "changed type", before, after))
}

fn elements<'v>(values: &[&'v Value]) -> Vec<&'v Value> {
    let arrays = values.iter().filter_map(|value| value.as_array());
    arrays.flatten().collect()
}

fn objects<'v>(values: &[&'v Value]) -> Vec<&'v Object> {
    values.iter().filter_map(|it| it.as_object()).collect()
}

/// What some objects hold between them.
#[derive(Default)]
struct Contents<'v> {
    fields: BTreeMap<&'v str, Vec<&'v Value>>,
    layouts: BTreeSet<Layout<'v>>,
    /// The values under keys that are data.
    entries: Vec<&'v Value>,
}

impl<'v> Contents<'v> {
    fn of(objects: &[&'v Object], is_field: impl Fn(&str) -> bool) -> Self {
        let mut contents = Self::default();
        for object in objects {
            let mut layout = Layout::new();
            for (key, value) in *object {
                if is_field(key) {
                    layout.insert(key);
                    contents.fields.entry(key).or_default().push(value);
                } else {
                    contents.entries.push(value);
                }
            }
            contents.layouts.insert(layout);
        }
        contents
    }
}

fn fields(outline: &mut Outline, before: &[&Object], after: &[&Object], forms: &[&Form]) -> Found {
    let mut entries = BTreeSet::new();
    for form in forms {
        // `additionalProperties: {}` only says that the object is open.
        if types_of(&outline.forms(&form.entries)?) != Types::ANY {
            entries.insert(&form.entries);
        }
    }
    let places = |key: &str| -> BTreeSet<_> {
        let declared = forms.iter().filter_map(|form| form.properties.get(key));
        declared.collect()
    };
    let is_field = |key: &str| entries.is_empty() || !places(key).is_empty();
    let (old, new) = (
        Contents::of(before, is_field),
        Contents::of(after, is_field),
    );
    let mut presence = BTreeMap::new();
    for &key in old.fields.keys() {
        presence.insert(key, Presence::of(key, forms, outline)?);
    }
    let mut changes = missing(&old, &new, &presence);
    for (key, values) in &new.fields {
        let found = match old.fields.get(key) {
            Some(earlier) => pools(outline, earlier, values, places(key))?,
            None => vec![Change::added(types_in(values))],
        };
        changes.extend(under(&key_step(key), found));
    }
    let found = pools(outline, &old.entries, &new.entries, entries)?;
    changes.extend(under(".*", found));
    Ok(changes)
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Expected,
    Optional,
    /// Required in some variants of a union and unknown to the rest, so validation watches it.
    ByVariant,
}

impl Presence {
    fn of(key: &str, forms: &[&Form], outline: &mut Outline) -> Result<Self, Unreadable> {
        let mut declaring = 0;
        for form in forms {
            let Some(place) = form.properties.get(key) else {
                continue;
            };
            declaring += 1;
            // A schema that requires nothing has not said that this field comes and goes.
            let nullable = types_of(&outline.forms(place)?).meets(Types::NULL);
            if !form.required.contains(key) && (nullable || !form.required.is_empty()) {
                return Ok(Self::Optional);
            }
        }
        Ok(match (1..forms.len()).contains(&declaring) {
            true => Self::ByVariant,
            false => Self::Expected,
        })
    }
}

/// Each new object must have the expected keys of some old one. A key that only some had, or that
/// is optional, raises a doubt once no object has it.
fn missing(old: &Contents, new: &Contents, presence: &BTreeMap<&str, Presence>) -> Vec<Change> {
    let mut expected: Vec<_> = (old.layouts.iter())
        .map(|layout| only(layout, |key| presence[key] == Presence::Expected))
        .collect();
    if expected.len() > MOST_LAYOUTS {
        expected = Vec::from_iter(expected.into_iter().reduce(|all, next| &all & &next));
    }
    let mut lost = Layout::new();
    for layout in &new.layouts {
        // One lost key is enough to fail, and a wide object must not be walked for each new one.
        if !expected.iter().any(|keys| keys.is_subset(layout)) {
            let lacking = expected.iter().map(|keys| keys - layout);
            lost = lacking.min_by_key(Layout::len).unwrap_or_default();
            break;
        }
    }
    let known: BTreeSet<_> = (new.layouts.iter())
        .map(|layout| only(layout, |key| old.fields.contains_key(key)))
        .collect();
    let is_gone = |key: &str| !new.fields.contains_key(key);
    let mut doubted = Layout::new();
    for layout in &old.layouts {
        // Where nothing like the rest of the object is left, a whole variant is absent.
        let remains = known.contains(&only(layout, |key| !is_gone(key)));
        doubted.extend(only(layout, |key| match presence[key] {
            Presence::Expected => is_gone(key) && remains,
            Presence::Optional => is_gone(key),
            Presence::ByVariant => false,
        }));
    }
    let change = |key: &&str| {
        let removed = Change::removed(types_in(&old.fields[key])).under(&key_step(key));
        let (weight, what) = match (lost.contains(key), is_gone(key)) {
            (true, true) => return removed,
            (true, false) => (Weight::Break, "is missing from some elements"),
            (false, _) => (Weight::Doubt, "is optional, and no longer appears"),
        };
        Change {
            weight,
            what,
            ..removed
        }
    };
    lost.union(&doubted).map(change).collect()
}

fn only<'v>(layout: &Layout<'v>, keep: impl Fn(&str) -> bool) -> Layout<'v> {
    layout.iter().copied().filter(|key| keep(key)).collect()
}
