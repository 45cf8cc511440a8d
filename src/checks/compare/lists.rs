//! What changed in the lists of a server.

use serde_json::Value;

use super::account::Account;
use super::values::{self, Difference, Doubt, Weight};
use crate::json::{entries, items};
use crate::mcp::Revision;
use crate::mcp::lists::{List, PROMPTS, RESOURCES, TOOLS};
use crate::pattern::compiled;
use crate::schema::compare::{self, Rules};
use crate::snapshot::drift::{self, Side};

/// Each difference with the name of its item. Both sides have read `list`.
pub fn differences(list: List, runs: &[&Account], now: &Account) -> Vec<(String, Difference)> {
    let (lists, listed) = (
        Vec::from_iter(runs.iter().map(|run| &run.lists[list.method])),
        &now.lists[list.method],
    );
    let noun = format!("the {}", list.noun);
    let mut found = Vec::new();
    for (name, old) in entries(lists[0]) {
        let Some(same): Option<Vec<_>> = lists.iter().map(|list| list.get(name)).collect() else {
            continue;
        };
        let changes = match listed.get(name) {
            Some(new) if same.contains(&new) => continue,
            Some(new) => {
                let side = |account: &Account, value| Side {
                    revision: account.revision.unwrap_or(Revision::MODERN),
                    value,
                };
                let broken = breaks(list, side(runs[0], old), side(now, new));
                if broken.is_empty() {
                    edits(&same, new)
                } else {
                    broken
                }
            }
            // Which resources there are is data, like the files in a folder.
            None if list == RESOURCES => vec![Difference::new(Weight::Changed, &noun, "is gone")],
            None => vec![Difference::new(Weight::Broke, &noun, "is gone")],
        };
        found.extend(
            changes
                .into_iter()
                .map(|difference| (name.clone(), difference)),
        );
    }
    let has_steady_names = lists
        .iter()
        .all(|list| entries(list).all(|(name, _)| lists[0].get(name).is_some()));
    let added =
        entries(listed).filter(|(name, _)| has_steady_names && lists[0].get(name).is_none());
    found.extend(added.map(|(name, _)| {
        (
            name.clone(),
            Difference::new(Weight::Added, &noun, "is new"),
        )
    }));
    found
}

/// The changes that break a contract, as snapshots define them.
fn breaks(list: List, old: Side, new: Side) -> Vec<Difference> {
    let mut changes = match list {
        TOOLS => drift::tool(old, new, Rules::Release),
        PROMPTS => drift::prompt(old.value, new.value),
        _ => Vec::new(),
    };
    changes.retain(|change| change.weight == compare::Weight::Break);
    let told = changes.into_iter().map(|change| Difference {
        shown: vec![
            format!("before: {}", change.before),
            format!("after:  {}", change.after),
        ],
        ..Difference::new(Weight::Broke, &change.path, change.what)
    });
    told.collect()
}

/// The other changes to a definition. Only a further argument or member is a mere addition.
fn edits(runs: &[&Value], now: &Value) -> Vec<Difference> {
    let (mut now, is_addition) = (
        now.clone(),
        compiled!(
            r"(?:\.properties|\$defs|\.definitions)(?:\.[^.\[]+|\[[^\]]+\])?$|^outputSchema$|^arguments$"
        ),
    );
    forget_new_requirements(runs[0], &mut now);
    let mut found = values::compare("", runs, &now).found;
    found.retain(|difference| {
        !(difference.doubt == Doubt::Order && difference.path.ends_with(".required"))
    });
    for difference in &mut found {
        let has_grown = difference.weight == Weight::Added
            || difference.path == "arguments"
                && difference
                    .shown
                    .iter()
                    .all(|line| line.starts_with("gained"));
        let is_added = has_grown && is_addition.is_match(&difference.path);
        difference.weight = if is_added {
            Weight::Added
        } else {
            Weight::Changed
        };
    }
    found
}

/// A new member of a result is an addition, also where the schema promises it.
fn forget_new_requirements(old: &Value, new: &mut Value) {
    let Value::Object(members) = new else { return };
    if let Some(Value::Array(required)) = members.get_mut("required") {
        let is_known = |name: &Value| {
            name.as_str()
                .is_some_and(|name| old["properties"].get(name).is_some())
        };
        required
            .retain(|name| is_known(name) || items(&old["required"]).any(|known| known == name));
        if required.is_empty() && old.get("required").is_none() {
            members.shift_remove("required");
        }
    }
    members
        .iter_mut()
        .for_each(|(name, member)| forget_new_requirements(&old[name], member));
}
