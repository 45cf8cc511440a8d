//! A step, and what came of it.

use std::sync::Arc;

use super::attempt::Attempt;
use super::case::Step;
use crate::checks::tool::definition::Tool;

#[derive(Debug)]
pub struct Call {
    pub tool: Arc<Tool>,
    pub step: Step,
    pub attempt: Attempt,
    /// The earlier try, whose error said what to send instead.
    pub amended: Option<Box<Call>>,
    /// The same call as the first of a fresh process.
    pub fresh: Option<Arc<Call>>,
    /// The same call with its requests refused, where this one's got guesses.
    pub refused: Option<Box<Attempt>>,
}
