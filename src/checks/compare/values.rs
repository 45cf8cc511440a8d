//! Where a JSON value differs from the base's, leaving out what the base's own runs differ in.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::steady::{DURATION, TIME, hole};
use super::texts::Unsteady;
use crate::json::{entries, items, shortened, with_article};
use crate::schema::json_type;
use crate::text::count;

/// Of the items of a list that have no equal, at most this many are paired by likeness.
const MOST_PAIRED: usize = 100;
const MOST_DIFFERENCES: usize = 200;

/// Ordered from the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Broke,
    Changed,
    Added,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub weight: Weight,
    pub path: String,
    /// Reads on from the path, as in `is gone`.
    pub what: String,
    /// Before beside after.
    pub shown: Vec<String>,
    pub doubt: Doubt,
}

/// Why chance could explain a difference more easily than most.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    None,
    Order,
    /// It is in a number, and other numbers of the result are measurements that vary.
    Measured,
}

impl Difference {
    pub fn new(weight: Weight, path: &str, what: impl Into<String>) -> Self {
        Self {
            weight,
            path: path.into(),
            what: what.into(),
            shown: Vec::new(),
            doubt: Doubt::None,
        }
    }

    pub fn between(mut self, before: Option<&Value>, after: Option<&Value>) -> Self {
        let sides = [("before:", before), ("after: ", after)].into_iter();
        self.shown = sides
            .filter_map(|(side, value)| Some(format!("{side} {}", shortened(value?, 200))))
            .collect();
        self
    }
}

/// The differences in one value, and its bytes: all of them, and those that are not compared.
#[derive(Default)]
pub struct Differ {
    pub found: Vec<Difference>,
    pub size: usize,
    pub hidden: usize,
    has_varying_number: bool,
}

/// `runs` has the value of each run of the base, and is not empty.
pub fn compare(path: &str, runs: &[&Value], now: &Value) -> Differ {
    let mut differ = Differ {
        size: size_of(runs[0]),
        ..Differ::default()
    };
    differ.value(path, runs, now);
    if !differ.has_varying_number {
        let numbers = differ
            .found
            .iter_mut()
            .filter(|difference| difference.doubt == Doubt::Measured);
        numbers.for_each(|difference| difference.doubt = Doubt::None);
    }
    differ
}

/// The bytes of its texts, with a few for each other leaf.
pub fn size_of(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(list) => list.iter().map(size_of).sum(),
        Value::Object(members) => members.values().map(size_of).sum(),
        _ => 4,
    }
}

/// The object or list that a text spells.
pub fn json_in(text: &str) -> Option<Value> {
    text.trim_start()
        .starts_with(['{', '['])
        .then(|| serde_json::from_str(text).ok())?
}

fn member_path(path: &str, name: &str) -> String {
    match name
        .chars()
        .all(|next| next.is_alphanumeric() || "_$-".contains(next))
        && !name.is_empty()
    {
        true if path.is_empty() => name.into(),
        true => format!("{path}.{name}"),
        false => format!("{path}[{}]", shortened(&name.into(), 60)),
    }
}

impl Differ {
    fn note(&mut self, difference: Difference) {
        if self.found.len() < MOST_DIFFERENCES
            || difference.weight < self.found[self.found.len() - 1].weight
        {
            self.found.push(difference);
        }
    }

    fn value(&mut self, path: &str, runs: &[&Value], now: &Value) {
        let (old, known) = (runs[0], self.found.len());
        let is_a_hole = |value: &&Value| **value == DURATION;
        if runs.iter().chain([&now]).any(is_a_hole)
            || runs.iter().any(|run| json_type(run) != json_type(old))
        {
            self.hidden += size_of(old);
            return;
        }
        match (old, now) {
            (Value::Object(_), Value::Object(_)) => self.object(path, runs, now),
            (Value::Array(_), Value::Array(list)) => self.list(path, runs, list),
            (Value::String(_), Value::String(text)) => self.text(path, runs, text),
            // The mask of the time stands for a number too.
            _ if [old, now]
                .iter()
                .all(|value| value.is_number() || **value == TIME)
                && old.is_number() != now.is_number() =>
            {
                let what = format!("was {old}, and is now {now}");
                self.note(
                    Difference::new(Weight::Changed, path, what).between(Some(old), Some(now)),
                );
            }
            _ if json_type(old) != json_type(now) => {
                // A value in place of none, or JSON in place of prose, takes nothing from a client.
                let is_block = path.starts_with("content[") && !path.contains('.');
                let is_mild = old.is_null() || is_block && old.is_string();
                let [was, is] = [old, now].map(|value| with_article(json_type(value)));
                let weight = if is_mild {
                    Weight::Changed
                } else {
                    Weight::Broke
                };
                self.note(
                    Difference::new(weight, path, format!("was {was}, and is now {is}"))
                        .between(Some(old), Some(now)),
                );
            }
            _ if runs.iter().any(|run| *run != old) => {
                self.hidden += size_of(old);
                self.has_varying_number |= old.is_number();
            }
            // 1 and 1.0 are one number.
            _ if old == now || old.is_f64() != now.is_f64() && old.as_f64() == now.as_f64() => {}
            _ => {
                let difference = Difference::new(
                    Weight::Changed,
                    path,
                    format!("was {old}, and is now {now}"),
                );
                self.note(Difference {
                    doubt: Doubt::Measured,
                    ..difference.between(Some(old), Some(now))
                });
            }
        }
        if self.found.len() > known && runs.contains(&now) {
            self.found.truncate(known);
        }
    }

    fn text(&mut self, path: &str, runs: &[&Value], now: &str) {
        let texts = Vec::from_iter(runs.iter().filter_map(|run| run.as_str()));
        if texts.iter().all(|text| *text == now) {
            self.hidden += hole()
                .find_iter(now)
                .map(|found| found.len())
                .sum::<usize>();
            return;
        }
        let parsed: Option<Vec<_>> = texts.iter().map(|text| json_in(text)).collect();
        if let (Some(parsed), Some(now)) = (parsed, json_in(now)) {
            return self.value(path, &Vec::from_iter(&parsed), &now);
        }
        let old = Unsteady::of(&texts);
        self.hidden += old.hidden();
        self.has_varying_number |= old.has_varying_number();
        if let Some(change) = old.compare(now) {
            self.note(Difference {
                shown: change.shown,
                doubt: if change.is_of_order {
                    Doubt::Order
                } else if change.is_of_numbers {
                    Doubt::Measured
                } else {
                    Doubt::None
                },
                ..Difference::new(Weight::Changed, path, change.what)
            });
        }
    }

    fn object(&mut self, path: &str, runs: &[&Value], now: &Value) {
        let is_steady = |name: &str| runs.iter().all(|run| run.get(name).is_some());
        for (name, old) in entries(runs[0]).filter(|(name, _)| is_steady(name)) {
            let path = member_path(path, name);
            match now.get(name) {
                Some(new) => self.value(
                    &path,
                    &Vec::from_iter(runs.iter().map(|run| &run[name])),
                    new,
                ),
                None => self.note(
                    Difference::new(Weight::Broke, &path, "is gone").between(Some(old), None),
                ),
            }
        }
        let others = |value| entries(value).filter(|(name, _)| !is_steady(name));
        if runs.iter().all(|run| others(run).next().is_none()) {
            for (name, new) in others(now) {
                self.note(
                    Difference::new(Weight::Added, &member_path(path, name), "is new")
                        .between(None, Some(new)),
                );
            }
            return;
        }
        // Members that come and go, or whose names are random ids, are a list in all but form.
        let listed = |value| Value::from_iter(others(value).map(|(_, member)| member.clone()));
        let lists = Vec::from_iter(runs.iter().map(|run| listed(run)));
        self.value(&format!("{path}.*"), &Vec::from_iter(&lists), &listed(now));
    }

    fn list(&mut self, path: &str, runs: &[&Value], new: &[Value]) {
        let lists = Vec::from_iter(
            runs.iter()
                .map(|run| run.as_array().map_or(&[][..], Vec::as_slice)),
        );
        let (old, known) = (lists[0], self.found.len());
        if new.is_empty() && lists.iter().all(|list| !list.is_empty()) {
            let what = format!("had {}, and is now empty", count(old.len(), "item"));
            return self.note(
                Difference::new(Weight::Broke, path, what)
                    .between(Some(runs[0]), Some(&Value::Array(Vec::new()))),
            );
        }
        if lists.iter().any(|list| list.len() != old.len()) {
            self.hidden += size_of(runs[0]);
            return;
        }
        let (partners, twins) = (
            Vec::from_iter(lists.iter().map(|list| pair(old, list))),
            pair(old, new),
        );
        let lengths = format!(
            "had {}, and now has {}",
            count(old.len(), "item"),
            new.len()
        );
        if let Some(lost) = twins.iter().position(Option::is_none) {
            self.note(Difference {
                shown: vec![format!("lost:   {}", shortened(&old[lost], 200))],
                ..Difference::new(Weight::Changed, path, &lengths)
            });
        }
        let paired = HashSet::<&usize>::from_iter(twins.iter().flatten());
        if let Some(gained) = (0..new.len()).find(|at| !paired.contains(at)) {
            self.note(Difference {
                shown: vec![format!("gained: {}", shortened(&new[gained], 200))],
                ..Difference::new(Weight::Changed, path, &lengths)
            });
        }
        for (at, twin) in twins.iter().enumerate() {
            let same = lists
                .iter()
                .zip(&partners)
                .filter_map(|(list, partners)| list.get(partners[at]?));
            if let Some(twin) = twin {
                self.value(&format!("{path}[{at}]"), &Vec::from_iter(same), &new[*twin]);
            }
        }
        if self.found.len() == known
            && !twins.is_sorted()
            && partners.iter().all(|partners| partners.is_sorted())
        {
            let difference = Difference::new(Weight::Changed, path, "is in another order");
            self.note(Difference {
                doubt: Doubt::Order,
                ..difference.between(Some(runs[0]), Some(&new.into()))
            });
        }
    }
}

/// For each item of `old`, the position of its counterpart in `new`: an equal, or else the most alike.
fn pair(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    if old.len() == new.len() && (old.len() == 1 || old == new) {
        return (0..old.len()).map(Some).collect();
    }
    let mut unpaired = HashMap::<_, VecDeque<_>>::new();
    new.iter()
        .enumerate()
        .for_each(|(at, item)| unpaired.entry(item).or_default().push_back(at));
    let mut partners = Vec::from_iter(old.iter().map(|item| unpaired.get_mut(item)?.pop_front()));
    let lonely = Vec::from_iter((0..old.len()).filter(|&at| partners[at].is_none()));
    let mut free = Vec::from_iter(unpaired.into_values().flatten());
    free.sort_unstable();
    if lonely.len().max(free.len()) > MOST_PAIRED {
        lonely
            .into_iter()
            .zip(free)
            .for_each(|(from, to)| partners[from] = Some(to));
        return partners;
    }
    let free = Vec::from_iter(free.into_iter().map(|at| (at, words(&new[at]))));
    let mut candidates = Vec::new();
    for from in lonely {
        let own = words(&old[from]);
        let likeness = |(to, other): &(usize, HashSet<&str>)| {
            (own.difference(other).count(), from.abs_diff(*to), from, *to)
        };
        candidates.extend(free.iter().map(likeness));
    }
    candidates.sort_unstable();
    let mut taken = HashSet::new();
    for (.., from, to) in candidates {
        if partners[from].is_none() && taken.insert(to) {
            partners[from] = Some(to);
        }
    }
    partners
}

/// Those of its names and texts.
fn words(value: &Value) -> HashSet<&str> {
    let own = value
        .as_str()
        .into_iter()
        .flat_map(|text| text.split(|next: char| !next.is_alphanumeric()));
    let inner = items(value)
        .chain(entries(value).map(|(_, member)| member))
        .flat_map(words);
    own.chain(entries(value).map(|(name, _)| name.as_str()))
        .chain(inner)
        .collect()
}
