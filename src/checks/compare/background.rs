//! The requests that a server sends on its own, such as telemetry or the filling of a cache.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::account::Account;
use crate::json::items;

/// For each request's line, how often it was sent during each call.
type Counts<'a> = HashMap<&'a str, HashMap<&'a str, usize>>;

pub fn line(request: &Value) -> &str {
    request["line"].as_str().unwrap_or_default()
}

fn counts(run: &Account) -> Counts<'_> {
    let mut counts = Counts::new();
    for answer in &run.answers {
        for request in items(&answer.requests) {
            let calls = counts.entry(line(request)).or_default();
            *calls.entry(&answer.key).or_default() += 1;
        }
    }
    counts
}

/// The lines that fall during other calls from one run to the next.
pub fn lines(runs: &[&Account], now: &Account) -> HashSet<String> {
    let earlier = Vec::from_iter(runs.iter().map(|run| counts(run)));
    let (first, now) = (&earlier[0], counts(now));
    let sent_now = |line: &str, call: &str| now.get(line).and_then(|calls| calls.get(call));
    let losers = first.iter().flat_map(|(line, calls)| {
        let fewer = move |(call, count): &(&&str, &usize)| sent_now(line, call) < Some(count);
        calls.iter().filter(fewer).map(|(call, _)| *call)
    });
    let losers = HashSet::<&str>::from_iter(losers);
    let drifting = first.iter().filter(|(line, calls)| {
        let on_base: Option<Vec<_>> = earlier.iter().map(|run| run.get(*line)).collect();
        // A timer may keep its place in all runs of one side. A call that gains one request
        // and loses another has changed, as where two tools swap their addresses.
        let has_only_moved = |later: &HashMap<&str, usize>| {
            let mut gainers = later
                .iter()
                .filter(|(call, count)| calls.get(*call) < Some(count));
            later != *calls
                && later.values().sum::<usize>() == calls.values().sum::<usize>()
                && gainers.all(|(call, _)| !losers.contains(call))
        };
        on_base.is_some_and(|runs| runs.iter().any(|run| run != calls))
            || now.get(*line).is_some_and(has_only_moved)
    });
    drifting.map(|(line, _)| line.to_string()).collect()
}
