//! One call that worked into its variations, and a failing variation into smaller ones.
//! Nothing here is random, so each run tries the same calls in the same order.

mod arguments;
mod outline;
mod records;
mod replies;
mod smaller;
#[cfg(test)]
mod tests;

pub use arguments::{MOST_OF_A_TOOL, of_arguments};
pub use outline::Outline;
pub use records::{makers, of_records};
pub use replies::of_replies;
pub use smaller::smaller;

use crate::checks::tool::definition::Tool;
use crate::checks::trace::Step;
use crate::checks::trace::variation::{Change, Edit, Kind, Variation};

/// The calls that differ from `plain` in one argument: an optional one or an enum's value, and if
/// `is_deep` any other. They may write, whatever the tool is named. This evaluates schemas, so call
/// it off the runtime's thread.
pub fn steps(tool: &Tool, plain: &Step, is_deep: bool) -> impl Iterator<Item = Step> + use<> {
    let is_wanted = move |variation: &Variation| {
        is_deep
            || matches!(
                &variation.edit,
                Edit::Argument(Change {
                    kind: Kind::Optional | Kind::Listed(_),
                    ..
                })
            )
    };
    let variations = of_arguments(tool, &Outline::of(tool, plain));
    variations
        .into_iter()
        .filter(is_wanted)
        .flat_map(|variation| variation.rounds.into_iter().flatten())
}
