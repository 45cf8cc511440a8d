//! Objects and arrays, built from members that were each found harmless already.

use serde_json::{Map, Value, json};

use super::shape::Shape;
use super::{EFFORT, Goal, Search};
use crate::json::entries;
use crate::schema::document::Id;
use crate::schema::json::{members, size};

/// Other values to try for each member, when the first choices do not fit together.
const SPARE: usize = 3;
const MAX_MEMBERS: usize = 2_000;

impl Search<'_> {
    pub(super) fn objects(
        &mut self,
        shape: &Shape,
        goal: &Goal,
        found: &mut Vec<Value>,
    ) -> Result<(), String> {
        let required = shape
            .all("required")
            .flat_map(members)
            .filter_map(Value::as_str);
        let also = self
            .also
            .iter()
            .filter_map(|name| match name.split_once('/') {
                Some((holder, inner)) => (holder == goal.slot.name).then(|| inner.to_owned()),
                None => goal.slot.is_root().then(|| name.clone()),
            });
        let mut required = Vec::from_iter(required.map(str::to_owned).chain(also));
        required.extend(self.overridden_paths(shape, goal)?);
        let required = with_dependents(shape, required);
        let (least, _) = shape.counts("minProperties", "maxProperties");
        if least.max(required.len()) > MAX_MEMBERS {
            self.blame(
                goal.slot,
                &format!("it needs more than {MAX_MEMBERS} properties"),
            );
            return Ok(());
        }
        // Optional properties come in only where the required ones do not suffice.
        for optional in 0..=SPARE {
            let count = least.max(required.len()) + optional;
            let names = self.filled(shape, goal, required.clone(), count)?;
            for choices in [goal.wanted, goal.wanted + SPARE] {
                let mut columns = Vec::new();
                for name in &names {
                    let schemas = self.property_schemas(shape, name)?;
                    let column = self.values(&schemas, &goal.slot.property(name), choices)?;
                    if column.is_empty() {
                        return Ok(());
                    }
                    columns.push(column);
                }
                let object = |row: Vec<Value>| names.iter().cloned().zip(row).collect::<Value>();
                self.keep(rows(&columns).map(object), goal, found, |_| None)?;
                if found.len() == goal.wanted {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The properties that take a path, and that the caller will not leave to their defaults.
    fn overridden_paths(&mut self, shape: &Shape, goal: &Goal) -> Result<Vec<String>, String> {
        let mut names = Vec::new();
        if !self.knowledge.fills_optional_paths() {
            return Ok(names);
        }
        for (name, _) in shape.all("properties").flat_map(entries) {
            let schemas = self.property_schemas(shape, name)?;
            let is_overridden = |shape: &Shape| {
                let slot = goal.slot.property(name).described(shape, self.hints);
                let kind = slot.path_kind(self.hints).filter(|_| !shape.is_closed());
                matches!(shape.types().first(), Some(&("string" | "array")))
                    && kind.is_some_and(|kind| self.knowledge.overrides(&slot, kind))
            };
            if (Shape::alternatives(self.document, &schemas).iter()).any(is_overridden) {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    /// `names`, with declared and then invented ones until there are `count`.
    fn filled(
        &mut self,
        shape: &Shape,
        goal: &Goal,
        mut names: Vec<String>,
        count: usize,
    ) -> Result<Vec<String>, String> {
        if names.len() >= count {
            return Ok(names);
        }
        let obstacle = self.obstacle.take();
        let keys = |keyword| {
            shape
                .all(keyword)
                .filter_map(Value::as_object)
                .flat_map(Map::keys)
        };
        let mut spare: Vec<_> = keys("properties").cloned().collect();
        for pattern in keys("patternProperties") {
            spare.extend(super::witness::matching(pattern, 1, usize::MAX, count));
        }
        let naming: Vec<_> = shape.under("propertyNames").collect();
        let invented = self.values(&naming, &goal.slot.property("key"), count)?;
        spare.extend(invented.iter().filter_map(Value::as_str).map(str::to_owned));
        for name in spare {
            if names.len() >= count {
                break;
            }
            let schemas = self.property_schemas(shape, &name)?;
            if !names.contains(&name)
                && self.accepts(&naming, &name.as_str().into())?
                && !self
                    .values(&schemas, &goal.slot.property(&name), 1)?
                    .is_empty()
            {
                names.push(name);
                names = with_dependents(shape, names);
            }
        }
        self.obstacle = obstacle;
        Ok(names)
    }

    pub(super) fn property_schemas(
        &mut self,
        shape: &Shape,
        name: &str,
    ) -> Result<Vec<Id>, String> {
        let mut all = Vec::new();
        for schema in shape.schemas() {
            let mut own: Vec<_> = schema["properties"].get(name).into_iter().collect();
            for (pattern, applied) in entries(&schema["patternProperties"]) {
                let missed = crate::schema::violations(&json!({"pattern": pattern}), &name.into());
                let missed = missed.map_err(|error| error.to_string())?;
                own.extend(missed.is_empty().then_some(applied));
            }
            if own.is_empty() {
                own.extend(schema.get("additionalProperties"));
            }
            all.extend(
                own.into_iter()
                    .filter_map(|schema| self.document.id(schema)),
            );
        }
        if all.is_empty() {
            all.extend(shape.under("unevaluatedProperties"));
        }
        Ok(all)
    }

    pub(super) fn arrays(
        &mut self,
        shape: &Shape,
        goal: &Goal,
        found: &mut Vec<Value>,
    ) -> Result<(), String> {
        let (least, most) = shape.counts("minItems", "maxItems");
        let (contained, _) = shape.counts("minContains", "maxContains");
        let contained = shape
            .under("contains")
            .next()
            .map_or(0, |_| contained.max(1));
        let least = least.max(contained);
        if least > MAX_MEMBERS {
            self.blame(
                goal.slot,
                &format!("it needs more than {MAX_MEMBERS} items"),
            );
            return Ok(());
        }
        // An empty list exercises little, so it comes last.
        let tuple = shape
            .schemas()
            .map(|schema| positional(schema).0.len())
            .max()
            .unwrap_or(0);
        let usual = least.max(tuple).max(1).min(most);
        let mut lengths = vec![usual, least.max(tuple + contained).min(most), least];
        lengths.dedup();
        for length in lengths {
            for choices in [goal.wanted, goal.wanted + SPARE] {
                if found.len() < goal.wanted {
                    let columns = self.item_columns(shape, goal, length, contained, choices)?;
                    self.keep(rows(&columns).map(Value::from), goal, found, |_| None)?;
                }
            }
        }
        Ok(())
    }

    /// The choices for each position. The last `contained` positions also satisfy `contains`.
    fn item_columns(
        &mut self,
        shape: &Shape,
        goal: &Goal,
        length: usize,
        contained: usize,
        choices: usize,
    ) -> Result<Vec<Vec<Value>>, String> {
        let unique = shape.all("uniqueItems").any(|flag| flag == true);
        let mut columns: Vec<Vec<Value>> = Vec::new();
        let (mut pool, mut pooled_for) = (Vec::new(), None);
        for index in 0..length {
            let applied = shape.schemas().filter_map(|schema| {
                let (tuple, rest) = positional(schema);
                self.document.id(tuple.get(index).or(rest)?)
            });
            let mut schemas: Vec<_> = applied.collect();
            if schemas.is_empty() {
                schemas.extend(shape.under("unevaluatedItems"));
            }
            schemas.extend(
                shape
                    .under("contains")
                    .filter(|_| index + contained >= length),
            );
            // The second of a pair may mean something else, as in `[longitude, latitude]`.
            if index == 1 || pooled_for.as_ref() != Some(&schemas) {
                let wanted = if unique {
                    choices + length - 1
                } else {
                    choices
                };
                pool = self.values(&schemas, &goal.slot.item(index), wanted)?;
                pool.retain(|value| !unique || columns.iter().all(|taken| taken[0] != *value));
                pooled_for = Some(schemas);
            }
            let column: Vec<_> = pool.iter().take(choices).cloned().collect();
            if column.is_empty() {
                return Ok(vec![column]);
            }
            self.spend(
                column
                    .iter()
                    .map(|value| size(value).unwrap_or(EFFORT))
                    .sum(),
            )?;
            columns.push(column);
            if unique {
                pool.remove(0);
            }
        }
        Ok(columns)
    }
}

/// The schemas of a tuple's positions, and that of the items after them.
fn positional(schema: &Value) -> (&[Value], Option<&Value>) {
    match (&schema["prefixItems"], &schema["items"]) {
        (_, Value::Array(tuple)) => (tuple, schema.get("additionalItems")),
        (Value::Array(tuple), _) => (tuple, schema.get("items")),
        _ => (&[], schema.get("items")),
    }
}

/// `names` without repeats, and with the properties that they require in turn.
fn with_dependents(shape: &Shape, mut names: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    let mut next = 0;
    while let Some(name) = names.get(next).cloned() {
        let rules = shape
            .all("dependentRequired")
            .chain(shape.all("dependencies"));
        let needed = rules.filter_map(|rule| rule[&name].as_array()).flatten();
        let needed = needed.filter_map(Value::as_str).map(str::to_owned);
        names.extend(needed.filter(|name| seen.insert(name.clone())));
        next += 1;
    }
    names
}

/// One value from each column: the first choices, then with one column varied, then with all.
fn rows(columns: &[Vec<Value>]) -> impl Iterator<Item = Vec<Value>> {
    let widest = columns.iter().map(Vec::len).max().unwrap_or(0);
    let one_varied = (0..columns.len())
        .flat_map(|varied| (1..columns[varied].len()).map(move |choice| (Some(varied), choice)));
    let picks = [(None, 0)]
        .into_iter()
        .chain(one_varied)
        .chain((1..widest).map(|n| (None, n)));
    picks.filter_map(|(varied, choice)| {
        let row = columns.iter().enumerate().map(|(index, column)| {
            let choice = if varied.is_none_or(|varied| varied == index) {
                choice
            } else {
                0
            };
            column.get(choice).or(column.last()).cloned()
        });
        row.collect()
    })
}
