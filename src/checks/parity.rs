//! Servers that should be the same, against each other.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::snapshot::summarised;
use crate::mcp::Revision;
use crate::mcp::observation::Observation;
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::drift::{
    PARITY_MEMBERS, PARITY_RESULT, PARITY_SCHEMA, PARITY_TOOLS,
};
use crate::outcome::{Finding, Status};
use crate::schema::compare::{Change, Rules, Weight};
use crate::secrets::Redactor;
use crate::snapshot::{Origin, Sample, Snapshot, TOOLS, drift};
use crate::text::count;

struct Member<'a> {
    name: &'a str,
    snapshot: &'a Snapshot,
    tools: BTreeMap<&'a str, &'a Value>,
    samples: BTreeMap<&'a str, Vec<&'a Sample>>,
}

/// A member with no observation did not run.
pub fn compare(members: &[(&str, &[Observation])]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut ran = Vec::new();
    for &(name, seen) in members {
        let usable: Vec<_> = seen.iter().filter(|it| has_tools(it)).collect();
        let why = match (seen, &usable[..]) {
            ([], _) => "it did not run",
            (_, []) => "its tools could not be listed",
            _ => {
                ran.push((name, usable));
                continue;
            }
        };
        let skip = PARITY_MEMBERS.skip(format!("{name} was not compared, since {why}"));
        findings.push(skip.about(name));
    }
    if ran.len() < 2 {
        findings.push(PARITY_MEMBERS.skip("fewer than two servers are left to compare"));
        return findings;
    }
    let shared = Revision::ALL.into_iter().rfind(|revision| {
        (ran.iter()).all(|(_, seen)| seen.iter().any(|it| it.revision == *revision))
    });
    let snapshots: Vec<_> = (ran.iter())
        .filter_map(|(name, seen)| {
            let best = (seen.iter()).max_by_key(|it| (Some(it.revision) == shared, it.revision))?;
            let snapshot = Snapshot::of(best, Origin::UpdateSnapshots, &Redactor::default());
            Some((name, snapshot))
        })
        .collect();
    let group: Vec<_> = (snapshots.iter())
        .map(|(name, snapshot)| Member {
            name,
            snapshot,
            tools: snapshot.tools(),
            samples: snapshot.samples_by_tool(),
        })
        .collect();
    let tools: BTreeSet<_> = group.iter().flat_map(|it| it.tools.keys()).collect();
    for tool in &tools {
        findings.extend(
            compare_tool(tool, &group)
                .into_iter()
                .map(|it| it.about(**tool)),
        );
    }
    let spoken = shared.map_or("each in its newest revision".into(), |it| {
        format!("in {it}")
    });
    findings.push(PARITY_MEMBERS.pass(format!(
        "compared {} of {}, {spoken}",
        count(tools.len(), "tool"),
        names(&group)
    )));
    findings
}

fn has_tools(seen: &Observation) -> bool {
    seen.lists.contains_key(TOOLS) || seen.opening["capabilities"].get("tools").is_none()
}

fn names<'a>(members: impl IntoIterator<Item = &'a Member<'a>>) -> String {
    let names: Vec<_> = members.into_iter().map(|member| member.name).collect();
    names.join(", ")
}

fn compare_tool<'a>(tool: &str, group: &'a [Member<'a>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let (offering, lacking): (Vec<_>, Vec<_>) =
        group.iter().partition(|it| it.tools.contains_key(tool));
    if !lacking.is_empty() {
        let (have, lack) = (names(offering.clone()), names(lacking.clone()));
        findings.push(PARITY_TOOLS.fail(match offering.len() < lacking.len() {
            true => format!("offered only by {have}, and not by {lack}"),
            false => format!("missing from {lack}, but offered by {have}"),
        }));
    }
    findings.extend(odd_ones(&PARITY_SCHEMA, &offering, |one, other| {
        let [one, other] = [one, other].map(|it| it.snapshot.side(it.tools[tool]));
        drift::tool(one, other, Rules::Port)
    }));
    let (called, silent): (Vec<_>, Vec<_>) = offering
        .iter()
        .partition(|it| it.samples.contains_key(tool));
    // Where none gave a result, each server's own report says why.
    if !called.is_empty() && !silent.is_empty() {
        let message = format!("no result from {} to compare", names(silent));
        findings.push(PARITY_RESULT.skip(message));
    }
    findings.extend(odd_ones(&PARITY_RESULT, &called, |one, other| {
        let (theirs, schema) = (&other.samples[tool], other.tools[tool].get("outputSchema"));
        let changes = one.samples[tool].iter().flat_map(|mine| {
            let same = theirs.iter().find(|it| it.arguments == mine.arguments);
            drift::result(mine.side(), same.unwrap_or(&theirs[0]).side(), schema)
        });
        changes.collect()
    }));
    findings
}

/// Holds each member against the one that most others agree with.
fn odd_ones<'a>(
    check: &Check,
    members: &[&'a Member<'a>],
    changes: impl Fn(&Member, &Member) -> Vec<Change>,
) -> Vec<Finding> {
    let against = |one: &Member| -> Vec<_> {
        let others = members.iter();
        others
            .map(|other| both_ways(changes(one, other), changes(other, one)))
            .collect()
    };
    let rows = members.iter().map(|one| against(one));
    let Some(row) = rows.min_by_key(|row| row.iter().filter(|it| !it.is_empty()).count()) else {
        return Vec::new();
    };
    let compared = || members.iter().zip(&row);
    let agreeing = compared().filter(|(_, changes)| changes.is_empty());
    let usual = names(agreeing.map(|(member, _)| *member));
    let mut findings = Vec::new();
    for (member, changes) in compared() {
        let (name, mut differences, mut unknown) = (member.name, Vec::new(), Vec::new());
        for change in changes {
            let (path, before, after) = (&change.path, &change.before, &change.after);
            match change.weight {
                Weight::Unknown => unknown.push(format!("{name}: {change}")),
                _ => differences.push(format!(
                    "{path} is {after} in {name}, but {before} in {usual}"
                )),
            }
        }
        findings.extend(summarised(check, Status::Fail, &differences));
        findings.extend(summarised(check, Status::Skip, &unknown));
    }
    findings
}

/// What either lacks of the other, once for each path. With the same data, a doubt is a difference.
fn both_ways(forward: Vec<Change>, backward: Vec<Change>) -> Vec<Change> {
    let reversed = backward.into_iter().map(|change| Change {
        before: change.after,
        after: change.before,
        ..change
    });
    let mut paths = BTreeSet::new();
    let all = forward.into_iter().chain(reversed);
    all.filter(|it| it.weight < Weight::Harmless && paths.insert(it.path.clone()))
        .collect()
}
