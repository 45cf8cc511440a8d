//! An edit of a call that worked, and what came of it.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::attempt::Attempt;
use super::call::Call;
use super::case::Step;
use crate::upstream::Fault;

/// In the name of a file that a variation has the server write.
pub const STRAY_NAME: &str = "elsewhere";

#[derive(Clone)]
pub struct Variation {
    pub edit: Edit,
    /// The steps of a round are sent at once.
    pub rounds: Vec<Vec<Step>>,
    /// Calls that would show something other than the edit to be the cause of a finding.
    pub controls: Vec<Step>,
}

impl Variation {
    pub fn of(edit: Edit, step: Step) -> Self {
        Self {
            edit,
            rounds: vec![vec![step]],
            controls: Vec::new(),
        }
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.rounds.iter().flatten()
    }
}

#[derive(Clone)]
pub enum Edit {
    /// The plain call, in another process.
    None,
    Repeat,
    Unicode,
    /// Harmless calls at once. The controls are the same calls alone.
    Overlap,
    Argument(Change),
    Reply(Fault),
    /// Writes of the `together` texts at once, and reads. The controls do the same `in_turn`.
    Writes {
        together: Vec<String>,
        in_turn: Vec<String>,
    },
    /// A write, reads, an update of `field`, and the same reads again.
    Update {
        field: String,
        value: Value,
        /// The other fields, each with the text that the write gave it.
        others: Vec<(String, String)>,
        /// How many of those the update may have set under another name.
        may_replace: usize,
    },
}

#[derive(Clone)]
pub struct Change {
    pub pointer: String,
    /// As in `filter.tags[0]`.
    pub name: String,
    pub value: Value,
    pub kind: Kind,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Optional,
    /// One of these values of an `enum`.
    Listed(Vec<Value>),
    /// Zero or `false`, for an argument that is no id. The control leaves it out.
    Falsy,
    Edge,
    /// For these three, the control has a word that is not awkward.
    Text,
    FileName,
    ParentFolder,
}

/// A variation that was made.
pub struct Trial {
    pub plain: Arc<Call>,
    pub edit: Edit,
    /// What its process had been sent before, where it was confirmed in a fresh one.
    pub setup: Vec<Step>,
    pub calls: Vec<Made>,
    /// Most are made only once `calls` alone show a fault.
    pub controls: Vec<Made>,
    /// Other calls that showed the same fault, as in "get_label with `name`".
    pub also: Vec<String>,
}

impl Trial {
    pub fn new(plain: &Arc<Call>, edit: Edit, calls: Vec<Made>) -> Self {
        Self {
            plain: plain.clone(),
            edit,
            setup: Vec::new(),
            calls,
            controls: Vec::new(),
            also: Vec::new(),
        }
    }
}

pub struct Made {
    pub step: Step,
    pub attempt: Attempt,
    /// The files in its arguments that a call changed although it promised not to.
    pub changed: Vec<PathBuf>,
    /// The files with [`STRAY_NAME`] that appeared.
    pub strays: Vec<PathBuf>,
}

impl Made {
    pub fn new(step: Step, attempt: Attempt) -> Self {
        Self {
            step,
            attempt,
            changed: Vec::new(),
            strays: Vec::new(),
        }
    }
}
