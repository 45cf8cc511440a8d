//! Whether the server's own readers still show what was written.

use crate::checks::trace::variation::{Edit, Made, Trial};
use crate::config::template::as_text;
use crate::outcome::Finding;
use crate::outcome::catalogue::vary::{LOST_WRITE, UPDATE};
use crate::pattern::compiled;

/// All of a success, in lower case.
fn shown(made: &Made) -> Option<String> {
    Some(made.attempt.result()?.to_string().to_lowercase())
}

pub fn lost_writes(trial: &Trial) -> Option<Finding> {
    let Edit::Writes { together, in_turn } = &trial.edit else {
        return None;
    };
    let (writes, reads) = trial.calls.split_at_checked(together.len())?;
    let is_put_off = compiled!(r"busy|locked|conflict|retry|again|in progress");
    let is_saved =
        |(write, _): &(&Made, _)| shown(write).is_some_and(|said| !is_put_off.is_match(&said));
    let saved = Vec::from_iter(
        writes
            .iter()
            .zip(together)
            .filter(is_saved)
            .map(|(_, text)| text),
    );
    reads.iter().enumerate().find_map(|(position, read)| {
        let first = shown(read).filter(|_| saved.len() > 1)?;
        let mut lost = Vec::from_iter(saved.iter().filter(|text| !first.contains(**text)));
        if let Some(later) = trial.controls.get(in_turn.len() + position) {
            // A reader may lag, or show only a few, and a tool may keep only its last value.
            let later = shown(later).filter(|later| in_turn.iter().all(|text| later.contains(text)))?;
            lost.retain(|text| !later.contains(**text));
        }
        let message = format!(
            "of {} calls at once that all reported success, {} shows only {}; made in turn, all survive",
            saved.len(),
            read.step.tool,
            saved.len() - lost.len()
        );
        (!lost.is_empty()).then(|| LOST_WRITE.fail(message).showing("overlap"))
    })
}

pub fn erased_fields(trial: &Trial) -> Option<Finding> {
    let Edit::Update {
        field,
        value,
        others,
        may_replace,
    } = &trial.edit
    else {
        return None;
    };
    let (before, after) = trial.calls.split_at(trial.calls.len() / 2);
    let ((_, before), (update, after)) = (before.split_first()?, after.split_first()?);
    update.attempt.result()?;
    let others = Vec::from_iter(
        others
            .iter()
            .map(|(name, text)| (name, text.to_lowercase())),
    );
    let everywhere = Vec::from_iter(after.iter().filter_map(shown)).concat();
    let new = as_text(value.get(0).unwrap_or(value)).to_lowercase();
    before.iter().zip(after).find_map(|(earlier, read)| {
        let (earlier, later) = (shown(earlier)?, shown(read)?);
        // An update may rightly take the whole record out of a list.
        let is_the_record =
            value.is_string() && new.len() > 5 && later.contains(&new) && !earlier.contains(&new)
                || read
                    .step
                    .origins()
                    .any(|id| update.step.origins().any(|own| own == id))
                    && later.contains(&field.to_lowercase());
        let erased = others
            .iter()
            .filter(|(_, text)| earlier.contains(text) && !everywhere.contains(text));
        let erased = Vec::from_iter(erased.map(|(name, _)| name.as_str()));
        let message = format!(
            "an update of {field} erased {}, as {} shows",
            erased.join(" and "),
            read.step.tool
        );
        (is_the_record && erased.len() > *may_replace)
            .then(|| UPDATE.fail(message).showing(&update.step.tool))
    })
}
