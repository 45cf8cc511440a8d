//! What hosts would refuse or rewrite in a server that is valid MCP.

mod breaches;
mod demand;
mod offer;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::mem::discriminant;

use breaches::Breach;
pub use demand::Demand;
use offer::Part;
pub use offer::{Answer, Offer};
use rules::{DATE, RULES, Rule};
use serde_json::Value;

use crate::outcome::catalogue::host::Host;
use crate::outcome::catalogue::tool::HOSTS;
use crate::outcome::{Finding, Status};
use crate::schema;
use crate::text::{count, excerpt};

/// More tools than this with one warning share a finding.
const MAX_ALIKE: usize = 3;
const LONGEST_NAME: usize = 200;

/// One thing to fix, and every rule that it breaks.
struct Fault<'a> {
    tool: &'a str,
    breaches: Vec<Breach>,
    rules: Vec<(&'static Rule, Status)>,
}

/// What the `named` hosts demand, each with its host.
pub fn demands(named: &[Host]) -> impl Iterator<Item = (Host, Demand)> {
    let named = Host::each_of(named);
    let rules = RULES.iter().filter(move |rule| named.contains(&rule.host));
    rules.map(|rule| (rule.host, rule.demand))
}

/// The findings, and a verdict for each of the `named` hosts.
pub fn judge(offer: &Offer, named: &[Host]) -> (Vec<Finding>, BTreeMap<String, Status>) {
    let named = Host::each_of(named);
    let mut rules: Vec<_> = (RULES.iter())
        .filter(|rule| rule.holds_on(offer.is_on_stdio))
        .filter_map(|rule| match named.contains(&rule.host) {
            true => Some((rule, rule.status())),
            false => rule.by_default.then_some((rule, Status::Warn)),
        })
        .collect();
    // The gravest rule gives a finding its words.
    rules.sort_by_key(|(_, status)| std::cmp::Reverse(*status));
    let mut faults = faults(offer, &rules);
    // `tool.name` has warned of these.
    faults.retain(|fault| {
        let is_named = fault
            .rules
            .iter()
            .any(|(rule, _)| named.contains(&rule.host));
        is_named || fault.breaches[0].path != "$.name" || breaches::is_valid_name(fault.tool)
    });
    let verdict = |host: &Host| {
        let broken = faults.iter().flat_map(|fault| &fault.rules);
        let worst = broken
            .filter(|(rule, _)| rule.host == *host)
            .map(|(_, status)| *status)
            .max();
        (host.to_string(), worst.unwrap_or_default())
    };
    (findings(&faults), named.iter().map(verdict).collect())
}

fn faults<'a>(offer: &'a Offer<'a>, rules: &[(&'static Rule, Status)]) -> Vec<Fault<'a>> {
    let name_of = |tool: &'a Value| tool["name"].as_str().unwrap_or_default();
    let by_name: HashMap<_, _> = offer
        .tools
        .iter()
        .map(|&tool| (name_of(tool), tool))
        .collect();
    let tools = (offer.tools.iter()).map(|&tool| {
        (
            name_of(tool),
            Part::Tool(tool, schema::subschemas(&tool["inputSchema"])),
        )
    });
    let results = offer.answers.iter().filter_map(|answer| {
        let name = answer.tool;
        Some((name, Part::Result(by_name.get(name)?, answer)))
    });
    let (mut faults, mut places) = (Vec::new(), HashMap::new());
    for (tool, part) in [("", Part::Server)].into_iter().chain(tools).chain(results) {
        for &(rule, status) in rules {
            let breaches = rule.demand.breaches(offer, &part);
            let Some(first) = breaches.first() else {
                continue;
            };
            let key = (tool, discriminant(&rule.demand), first.path.clone());
            let at = *places.entry(key).or_insert_with(|| {
                faults.push(Fault {
                    tool,
                    breaches,
                    rules: Vec::new(),
                });
                faults.len() - 1
            });
            if !faults[at]
                .rules
                .iter()
                .any(|(known, _)| known.host == rule.host)
            {
                faults[at].rules.push((rule, status));
            }
        }
    }
    faults
}

fn findings(faults: &[Fault]) -> Vec<Finding> {
    let first_rule = |fault: &Fault| std::ptr::from_ref(fault.rules[0].0);
    let mut alike: HashMap<_, Vec<&str>> = HashMap::new();
    for fault in faults {
        alike.entry(first_rule(fault)).or_default().push(fault.tool);
    }
    let mut findings = Vec::new();
    for fault in faults {
        let tools = &alike[&first_rule(fault)];
        // A failure stays with its tool, which it marks as failed.
        if tools.len() <= MAX_ALIKE || fault.rules[0].1 == Status::Fail {
            findings.push(fault.finding());
        } else if tools[0] == fault.tool {
            let (others, names) = (count(tools.len() - 1, "more tool"), tools[1..].join(", "));
            findings.push(
                fault
                    .finding()
                    .detail(format!("also in {others}: {}", excerpt(&names, 1_000))),
            );
        }
    }
    findings
}

impl Fault<'_> {
    fn finding(&self) -> Finding {
        let ((rule, status), Breach { path, what }) = (self.rules[0], &self.breaches[0]);
        let mut outcomes: Vec<(&str, Vec<_>)> = Vec::new();
        for (rule, _) in &self.rules {
            match outcomes
                .iter_mut()
                .find(|(outcome, _)| *outcome == rule.outcome())
            {
                Some((_, hosts)) => hosts.push(rule.host.title()),
                None => outcomes.push((rule.outcome(), vec![rule.host.title()])),
            }
        }
        let effects = outcomes
            .iter()
            .map(|(outcome, hosts)| format!("{} {outcome}", hosts.join(" or ")));
        let effects = effects.collect::<Vec<_>>().join(", and ");
        let others = self.breaches[1..]
            .iter()
            .map(|it| format!("also {} {}", it.path, it.what));
        let sources = self.rules.iter().map(|(other, _)| {
            let advice = Some(other.demand.advice()).filter(|it| *it != rule.demand.advice());
            let advice = advice.map(|it| format!("{it}; ")).unwrap_or_default();
            format!("{}, {DATE}: {advice}{}", other.host, other.source())
        });
        HOSTS
            .finding(
                status,
                format!("{path} {what}, so {effects}; {}", rule.demand.advice()),
            )
            .about(excerpt(self.tool, LONGEST_NAME))
            // Sizes and times differ from call to call, but the fix does not.
            .showing(format!("{} {path} {}", self.tool, rule.demand.advice()))
            .detail(others.chain(sources).collect::<Vec<_>>().join("\n"))
    }
}
