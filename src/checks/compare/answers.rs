//! One run of the working tree against the runs of the base.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::account::{Account, Answered, Outage, START, Trouble};
use super::background::{self, line};
use super::lists;
use super::values::{self, Difference, Doubt, Weight};
use crate::json::{entries, items};
use crate::mcp::lists::{LISTS, TOOLS};

#[derive(Clone)]
pub(super) struct Found {
    /// Of the request, or the method of the list.
    pub key: String,
    pub subject: String,
    /// The request that shows it, if one does.
    pub asked: String,
    pub difference: Difference,
}

#[derive(Clone, Default)]
pub struct Comparison {
    pub(super) found: Vec<Found>,
    /// Each subject that an outage kept from being compared, with the evidence.
    pub(super) outages: Vec<(String, String)>,
    /// The tools that the base lists, and was not asked to run.
    pub(super) uncalled: BTreeSet<String>,
    /// The lines of requests that the server sends on its own, such as telemetry.
    background: HashSet<String>,
    pub(super) results: usize,
    /// In bytes of the base's results: all of them, and by subject those that vary.
    pub(super) size: usize,
    pub(super) hidden: HashMap<String, usize>,
}

fn by_key(account: &Account) -> HashMap<&str, &Answered> {
    account
        .answers
        .iter()
        .map(|answer| (answer.key.as_str(), answer))
        .collect()
}

impl Comparison {
    /// The server started in each of `runs`, of which there is at least one.
    pub(super) fn of(runs: &[Account], now: &Account) -> Self {
        let (runs, mut comparison) = (Vec::from_iter(runs), Self::default());
        let now = &*now.at_version_of(runs[0]);
        if let Some(trouble) = now.troubles.get(START) {
            comparison.lost(START, "", "", "the server started on the base", trouble);
            return comparison;
        }
        comparison.lists(&runs, now);
        let (earlier, answers) = (
            Vec::from_iter(runs.iter().map(|run| by_key(run))),
            by_key(now),
        );
        comparison.background = background::lines(&runs, now);
        let mut called = HashSet::new();
        for first in &runs[0].answers {
            let same: Option<Vec<_>> = earlier
                .iter()
                .map(|answers| answers.get(&*first.key).copied())
                .collect();
            let has_worked = same.iter().flatten().all(|answer| answer.trouble.is_none());
            let is_first_success = has_worked && called.insert(&first.subject);
            match (same, answers.get(&*first.key)) {
                (Some(same), Some(answer)) => comparison.answer(&same, answer, is_first_success),
                (Some(_), None)
                    if is_first_success
                        && !first.step.is_null()
                        && !now.was_cut_short
                        && now.lists[TOOLS.method].get(&first.subject).is_some() =>
                {
                    let what = "worked on the base, and may not be called now, since it seems to write or its schemas cannot be used";
                    comparison.note(first, Difference::new(Weight::Broke, "the tool", what));
                }
                _ => {}
            }
        }
        let asked =
            HashSet::<&String>::from_iter(runs[0].answers.iter().map(|answer| &answer.subject));
        let listed = entries(&runs[0].lists[TOOLS.method]).map(|(name, _)| name);
        comparison.uncalled = listed
            .filter(|name| !asked.contains(name))
            .cloned()
            .collect();
        comparison
    }

    /// Whether `now` made the calls of `runs`, so that equal answers mean an equal server.
    pub(super) fn has_same_calls(runs: &[Account], now: &Account) -> bool {
        let (earlier, answers) = (Vec::from_iter(runs.iter().map(by_key)), by_key(now));
        runs[0].answers.iter().all(|first| {
            let steps: Option<Vec<_>> = earlier
                .iter()
                .map(|answers| Some(&answers.get(&*first.key)?.step))
                .collect();
            let both = steps.zip(answers.get(&*first.key));
            both.is_some_and(|(steps, answer)| {
                values::compare("", &steps, &answer.step).found.is_empty()
            })
        })
    }

    fn note(&mut self, answer: &Answered, difference: Difference) {
        let Answered {
            key,
            subject,
            asked,
            ..
        } = answer;
        self.found.push(Found {
            key: key.clone(),
            subject: subject.clone(),
            asked: asked.clone(),
            difference,
        });
    }

    /// Something that worked on the base does not now. Only an outage that was seen excuses that.
    fn lost(&mut self, key: &str, subject: &str, asked: &str, formerly: &str, trouble: &Trouble) {
        if trouble.outage == Outage::Seen {
            return self.outages.push((subject.into(), trouble.why.clone()));
        }
        // The ordinary test has the evidence.
        let difference = Difference::new(
            Weight::Broke,
            formerly,
            format!("and does not now: {}", trouble.why),
        );
        self.found.push(Found {
            key: key.into(),
            subject: subject.into(),
            asked: asked.into(),
            difference,
        });
    }

    fn lists(&mut self, runs: &[&Account], now: &Account) {
        let texts = Vec::from_iter(runs.iter().map(|run| Value::from(&*run.instructions)));
        let mut found = Vec::from_iter(
            (values::compare(
                "the instructions",
                &Vec::from_iter(&texts),
                &now.instructions.as_str().into(),
            )
            .found)
                .into_iter()
                .map(|difference| {
                    (
                        "",
                        String::new(),
                        Difference {
                            weight: Weight::Changed,
                            ..difference
                        },
                    )
                }),
        );
        for list in LISTS {
            match (
                runs.iter().find_map(|run| run.troubles.get(list.method)),
                now.troubles.get(list.method),
            ) {
                (Some(trouble), _) if trouble.outage > Outage::None => {
                    self.outages.push((list.method.into(), trouble.why.clone()))
                }
                (Some(_), _) => {}
                (None, Some(trouble)) => self.lost(
                    list.method,
                    list.method,
                    "",
                    "the list could be read on the base",
                    trouble,
                ),
                (None, None) => found.extend(
                    lists::differences(list, runs, now)
                        .into_iter()
                        .map(|(name, difference)| (list.method, name, difference)),
                ),
            }
        }
        let found = found.into_iter().map(|(key, subject, difference)| Found {
            key: key.into(),
            subject,
            asked: String::new(),
            difference,
        });
        self.found.extend(found);
    }

    fn answer(&mut self, runs: &[&Answered], now: &Answered, is_first_success: bool) {
        let old = runs[0];
        let troubles = Vec::from_iter(runs.iter().flat_map(|run| &run.trouble));
        let on_base = troubles
            .iter()
            .copied()
            .find(|trouble| trouble.outage > Outage::None);
        if let Some(outage) = on_base.or(now
            .trouble
            .as_ref()
            .filter(|trouble| trouble.outage == Outage::Seen))
        {
            return self.outages.push((now.subject.clone(), outage.why.clone()));
        }
        let outcomes = values::compare(
            "",
            &Vec::from_iter(runs.iter().map(|run| &run.outcome)),
            &now.outcome,
        );
        let is_flaky = !troubles.is_empty() && troubles.len() < runs.len();
        (self.results, self.size) = (self.results + 1, self.size + outcomes.size);
        *self.hidden.entry(now.subject.clone()).or_default() += if is_flaky {
            outcomes.size
        } else {
            outcomes.hidden.min(outcomes.size)
        };
        let mut found = match (&old.trouble, &now.trouble) {
            _ if is_flaky => return,
            (None, None) if now.is_guessed && !old.is_guessed && is_first_success => {
                let what = "was verified on the base, and now asks for what no fixture answers";
                vec![Difference::new(Weight::Broke, "the call", what)]
            }
            (None, None) => without_copies(outcomes.found),
            (Some(refusal), Some(trouble)) if refusal.is_refusal && !trouble.is_refusal => {
                let what = format!(
                    "was refused on the base, and now breaks down: {}",
                    trouble.why
                );
                vec![
                    Difference::new(Weight::Changed, "the call", what)
                        .between(Some(&old.outcome), Some(&now.outcome)),
                ]
            }
            (Some(_), Some(_)) => outcomes
                .found
                .into_iter()
                .map(|difference| Difference {
                    weight: Weight::Changed,
                    path: format!("in its error, {}", difference.path),
                    ..difference
                })
                .collect(),
            (Some(_), None) => {
                return self.note(
                    now,
                    Difference::new(
                        Weight::Added,
                        "the call",
                        "ended in an error on the base, and now succeeds",
                    ),
                );
            }
            (None, Some(trouble)) => {
                // A server may start to refuse an odd value on purpose, but not to crash on it.
                let is_refusal = !is_first_success && trouble.is_refusal;
                let weight = if is_refusal {
                    Weight::Changed
                } else {
                    Weight::Broke
                };
                let difference = Difference::new(
                    weight,
                    "the call",
                    format!("worked on the base, and does not now: {}", trouble.why),
                );
                vec![difference.between(Some(&old.outcome), Some(&now.outcome))]
            }
        };
        if runs.iter().any(|run| run.is_guessed) {
            found
                .iter_mut()
                .for_each(|difference| difference.weight = Weight::Changed);
        }
        let own = |answer: &Answered| {
            let requests =
                items(&answer.requests).filter(|request| !self.background.contains(line(request)));
            Value::from_iter(requests.cloned())
        };
        let sent = Vec::from_iter(runs.iter().map(|run| own(run)));
        let requests = values::compare("requests", &Vec::from_iter(&sent), &own(now));
        // Requests that overlap arrive in any order.
        let requests = requests
            .found
            .into_iter()
            .filter(|difference| difference.doubt != Doubt::Order || difference.path != "requests");
        let requests = requests.map(|difference| Difference {
            weight: Weight::Changed,
            path: format!("upstream {}", difference.path),
            ..difference
        });
        // A request is the cause of what follows it, and so is told first.
        requests
            .chain(found)
            .for_each(|difference| self.note(now, difference));
    }
}

/// Most results hold their structured content once more as text.
fn without_copies(mut found: Vec<Difference>) -> Vec<Difference> {
    let is_structured = |difference: &Difference| difference.path.starts_with("structuredContent");
    let told = Vec::from_iter(
        found
            .iter()
            .filter(|difference| is_structured(difference))
            .map(|difference| difference.what.clone()),
    );
    found.retain(|difference| is_structured(difference) || !told.contains(&difference.what));
    found.sort_by_key(|difference| !is_structured(difference));
    found
}
