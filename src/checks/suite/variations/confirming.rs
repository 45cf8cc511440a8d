//! Shows each suspected fault again in a fresh process, with as little as it takes.

use super::stage::{Outcome, Stage, Suspect};
use crate::checks::trace::variation::{Edit, Variation};
use crate::checks::trace::{Entry, Step};
use crate::checks::vary::{self, Outline};

/// Each takes a start of the server, or two.
const MOST_CONFIRMATIONS: usize = 20;
/// Of the suspects that show one fault.
const MOST_WITNESSES: usize = 2;
const MOST_SHRINKING_CALLS: usize = 16;

pub struct Sighting<'o> {
    pub suspect: Box<Suspect>,
    pub outline: &'o Outline,
    /// The steps that had prepared its process.
    pub setup: Vec<Step>,
}

/// Writes down one trial for each fault. Returns the ids of the steps whose suspects were left.
pub async fn confirm(
    stage: &mut Stage<'_, '_>,
    mut sightings: Vec<Sighting<'_>>,
    all: &[Outline],
) -> Vec<usize> {
    sightings.sort_by_key(|sighting| std::cmp::Reverse(sighting.suspect.finding.status));
    for _ in 0..MOST_CONFIRMATIONS {
        let Some(fault) = sightings.first().map(|first| first.suspect.finding.clone()) else {
            break;
        };
        if stage.is_lost {
            break;
        }
        let alike = Vec::from_iter(sightings.extract_if(.., |other| other.suspect.shows(&fault)));
        for (position, witness) in alike.iter().enumerate().take(MOST_WITNESSES) {
            if let Some(mut confirmed) = smallest(stage, witness, all).await {
                let own = place_of(witness);
                for other in alike[position..].iter().map(place_of) {
                    if other != own && !confirmed.trial.also.contains(&other) {
                        confirmed.trial.also.push(other);
                    }
                }
                stage.server.note(Entry::Varied(Box::new(confirmed.trial)));
                break;
            }
        }
    }
    Vec::from_iter(sightings.iter().map(|left| left.outline.step.id))
}

fn place_of(sighting: &Sighting) -> String {
    let tool = &sighting.outline.step.tool;
    match &sighting.suspect.variation.edit {
        Edit::Argument(change) => format!("{tool} ({})", change.name),
        _ => tool.clone(),
    }
}

async fn again(
    stage: &mut Stage<'_, '_>,
    seen: &Sighting<'_>,
    variation: &Variation,
) -> Option<Box<Suspect>> {
    let plain = &stage.called[seen.outline.step.id];
    match stage.try_out(plain, variation).await {
        Outcome::Faulty(mut suspect) if suspect.shows(&seen.suspect.finding) => {
            suspect.trial.setup.clone_from(&stage.setup);
            Some(suspect)
        }
        _ => None,
    }
}

async fn smallest(
    stage: &mut Stage<'_, '_>,
    seen: &Sighting<'_>,
    all: &[Outline],
) -> Option<Box<Suspect>> {
    // First in the state in which the plain call is known to work.
    stage.reset(seen.setup.clone()).await;
    let mut best = again(stage, seen, &seen.suspect.variation).await?;
    let mut calls = 0..MOST_SHRINKING_CALLS;
    'shrinking: loop {
        let candidates = vary::smaller(seen.outline, &best.variation, &best.trial);
        for (candidate, _) in candidates.iter().zip(&mut calls) {
            if let Some(smaller) = again(stage, seen, candidate).await {
                best = smaller;
                continue 'shrinking;
            }
        }
        break;
    }
    let needed = needed_for(
        &best.variation,
        &seen.setup,
        &vary::makers(seen.outline, all),
    );
    if needed.len() < seen.setup.len() {
        stage.reset(needed).await;
        best = again(stage, seen, &best.variation).await.unwrap_or(best);
    }
    Some(best)
}

/// The steps of `setup` that made what `variation` acts on, or gave it an id.
fn needed_for(variation: &Variation, setup: &[Step], makers: &[Step]) -> Vec<Step> {
    let mut ids = Vec::from_iter(variation.steps().flat_map(Step::origins));
    ids.extend(makers.iter().map(|maker| maker.id));
    for step in setup.iter().rev() {
        if ids.contains(&step.id) {
            ids.extend(step.origins());
        }
    }
    Vec::from_iter(setup.iter().filter(|step| ids.contains(&step.id)).cloned())
}
