//! The variations that are one step simpler than one that showed a fault.

use std::path::Path;

use super::arguments::TEXTS;
use super::outline::{Outline, edited};
use crate::checks::trace::Step;
use crate::checks::trace::variation::{Change, Edit, Kind, Trial, Variation};
use crate::upstream::Fault;

/// The likeliest to show the same fault comes first. `trial` is what `variation` came to.
pub fn smaller(outline: &Outline, variation: &Variation, trial: &Trial) -> Vec<Variation> {
    let Some(step) = variation.steps().next() else {
        return Vec::new();
    };
    match &variation.edit {
        Edit::Argument(change) => {
            let mut all = simpler_texts(variation, step, change);
            all.extend(fewer_arguments(outline, variation, step, change));
            all
        }
        Edit::Reply(Fault::Lean(lean)) => {
            let exchanges = trial.calls.iter().flat_map(|made| &made.attempt.exchanges);
            let edits = exchanges.map(|exchange| exchange.matching.edits.len());
            let with = |half| super::replies::with_reply(step, half);
            let halves = lean.halves(edits.max().unwrap_or(0));
            halves.into_iter().flatten().map(with).collect()
        }
        _ => Vec::new(),
    }
}

fn simpler_texts(variation: &Variation, step: &Step, change: &Change) -> Vec<Variation> {
    let text = change.value.as_str().filter(|_| change.kind == Kind::Text);
    let parts = TEXTS.iter().flat_map(|(whole, parts)| {
        let extension = text.and_then(|text| text.strip_prefix(whole));
        (parts.iter()).filter_map(move |part| Some(format!("{part}{}", extension?)))
    });
    let with = |part: String| Variation {
        rounds: vec![vec![edited(
            step,
            &change.pointer,
            Some(part.as_str().into()),
        )]],
        edit: Edit::Argument(Change {
            value: part.into(),
            ..change.clone()
        }),
        controls: variation.controls.clone(),
    };
    parts.map(with).collect()
}

fn fewer_arguments(
    outline: &Outline,
    variation: &Variation,
    step: &Step,
    change: &Change,
) -> Vec<Variation> {
    let spare = outline.parameters.iter().filter(|parameter| {
        !parameter.is_required
            && step.arguments.pointer(&parameter.pointer).is_some()
            && !Path::new(&change.pointer).starts_with(&parameter.pointer)
    });
    let without = |pointer: &str| Variation {
        edit: variation.edit.clone(),
        rounds: vec![vec![edited(step, pointer, None)]],
        controls: (variation.controls.iter())
            .map(|control| edited(control, pointer, None))
            .collect(),
    };
    spare.map(|parameter| without(&parameter.pointer)).collect()
}
