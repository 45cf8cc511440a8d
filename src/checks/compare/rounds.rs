//! Runs the two sides until their differences are either confirmed or shown to be noise.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::account::{Account, START};
use super::answers::{Comparison, Found};
use super::values::{Doubt, Weight};
use crate::checks::trace::{Case, Conditions};
use crate::mcp::Revision;
use crate::schema::off_thread;

/// With so many runs, a tossed coin passes for a change once in a thousand times.
const MOST_ROUNDS: usize = 5;
/// After this long two sightings suffice, except for a difference that chance often explains.
const PATIENCE: Duration = Duration::from_secs(10);

pub trait Sides {
    /// A run of the base. Without a `case`, it chooses its own calls.
    async fn base(&self, case: Option<&Case>) -> Account;
    async fn working_tree(&self, case: &Case) -> Account;
}

pub struct Settled {
    pub comparison: Comparison,
    /// The runs of the base that are worth keeping for the next time.
    pub lasting: Vec<Account>,
}

/// The comparison, if the ordinary test of the working tree shows no difference from these runs.
pub async fn agreement(runs: &[Account], tested: Option<&Account>) -> Option<Comparison> {
    let (runs, tested) = (runs.to_vec(), tested.filter(|_| !runs.is_empty())?.clone());
    off_thread(move || {
        let comparison =
            Comparison::has_same_calls(&runs, &tested).then(|| Comparison::of(&runs, &tested))?;
        comparison.found.is_empty().then_some(comparison)
    })
    .await
}

/// `stored` are earlier runs of the base, which `tested` does not agree with. An error says why the
/// base did not start, with the evidence.
pub async fn settle(
    sides: &impl Sides,
    stored: Vec<Account>,
    tested: Option<&Account>,
) -> Result<Settled, (String, String)> {
    let (was_stored, mut lasting) = (!stored.is_empty(), stored);
    let is_comparable = tested.is_some_and(|tested| tested.revision.is_some());
    while lasting.is_empty() || lasting.len() == 1 && is_comparable && !was_stored {
        lasting.push(started(sides.base(None).await)?);
        if let Some(comparison) = agreement(&lasting, tested).await {
            return Ok(Settled {
                comparison,
                lasting,
            });
        }
    }
    let case = Case {
        revision: lasting[0].revision.unwrap_or(Revision::MODERN),
        conditions: Conditions::default(),
        steps: lasting[0].steps.clone(),
    };
    let comparison = confirm(sides, &case, tested).await?;
    // Then it was the stored runs that had aged, as by a date in a result.
    if was_stored && is_comparable && comparison.found.is_empty() {
        lasting.clear();
    }
    Ok(Settled {
        comparison,
        lasting,
    })
}

fn started(account: Account) -> Result<Account, (String, String)> {
    match account.troubles.get(START) {
        Some(trouble) => Err((trouble.why.clone(), trouble.evidence.clone())),
        None => Ok(account),
    }
}

/// The sides take turns, and the base has the first and the last. So a clock or a counter that reads
/// the same in all of the base's runs has that reading in the working tree's too.
async fn confirm(
    sides: &impl Sides,
    case: &Case,
    tested: Option<&Account>,
) -> Result<Comparison, (String, String)> {
    let began = Instant::now();
    let (mut before, mut after) = (vec![started(sides.base(Some(case)).await)?], Vec::new());
    loop {
        after.push(sides.working_tree(case).await);
        before.push(started(sides.base(Some(case)).await)?);
        let tested = tested.filter(|_| after.len() == 1).cloned();
        let (comparison, seen_at_first);
        (comparison, seen_at_first, before, after) = off_thread(move || {
            let seen_at_first = tested.map(|tested| places(&Comparison::of(&before, &tested)));
            (in_every_run(&before, &after), seen_at_first, before, after)
        })
        .await;
        let is_settled = |found: &Found| {
            let is_seen_twice = after.len() > 1
                || seen_at_first
                    .as_ref()
                    .is_some_and(|places| places.contains(&place(found)));
            let patience = match found.difference.doubt {
                // Chance has little part in a list, or in a start.
                Doubt::None if found.asked.is_empty() => Duration::ZERO,
                Doubt::None => PATIENCE,
                Doubt::Order | Doubt::Measured => PATIENCE * 10,
            };
            found.difference.weight == Weight::Added || is_seen_twice && began.elapsed() > patience
        };
        if after.len() == MOST_ROUNDS || comparison.found.iter().all(is_settled) {
            return Ok(comparison);
        }
    }
}

fn place(found: &Found) -> String {
    let Found {
        key,
        subject,
        difference,
        ..
    } = found;
    // A measurement that the working tree's own runs disagree on is no change.
    let reading = (difference.doubt == Doubt::Measured).then_some(&difference.what);
    format!("{:?}", (key, subject, &difference.path, reading))
}

fn places(comparison: &Comparison) -> HashSet<String> {
    comparison.found.iter().map(place).collect()
}

/// The differences that each of the runs `after` shows.
pub(super) fn in_every_run(before: &[Account], after: &[Account]) -> Comparison {
    let comparisons = after.iter().map(|now| Comparison::of(before, now));
    let common = comparisons.reduce(|mut first, other| {
        let places = places(&other);
        first.found.retain(|found| places.contains(&place(found)));
        first
    });
    common.unwrap_or_default()
}
