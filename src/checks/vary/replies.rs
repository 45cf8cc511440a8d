//! A call that worked, with less in the replies of its upstream.

use crate::checks::trace::Step;
use crate::checks::trace::variation::{Edit, Variation};
use crate::upstream::{Fault, Lean};

/// `plain`, with each kind of reply that has less in it than the usual one.
pub fn of_replies(plain: &Step) -> impl Iterator<Item = Variation> {
    Lean::all().map(|lean| with_reply(plain, lean))
}

pub(super) fn with_reply(step: &Step, lean: Lean) -> Variation {
    let fault = Fault::Lean(lean);
    let step = Step {
        fault: Some(fault),
        ..step.clone()
    };
    Variation::of(Edit::Reply(fault), step)
}
