//! Calls as data, which can be made again to another process.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::link::Link;
use crate::checks::tool::policy::Source;
use crate::mcp::Revision;
use crate::upstream::{Fault, Guesses};

#[derive(Clone, Debug)]
pub struct Case {
    pub revision: Revision,
    pub conditions: Conditions,
    pub steps: Vec<Step>,
}

/// One call to a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// What the links of later steps know it by.
    pub id: usize,
    pub tool: String,
    /// With `{tmp}` for the process's folder.
    pub arguments: Value,
    pub source: Source,
    pub links: Vec<Link>,
    /// Of the paths in generated arguments, those that are for the tool to make.
    pub new_paths: Vec<PathBuf>,
    /// What the stand-ins answer during this call, in place of their usual replies.
    pub fault: Option<Fault>,
    /// The replies to those of its requests that no fixture or description answers.
    pub guesses: Guesses,
}

impl Step {
    pub fn is_vouched(&self) -> bool {
        self.source == Source::Configured
    }

    /// The ids of the steps whose results it takes values from.
    pub fn origins(&self) -> impl Iterator<Item = usize> {
        (self.links.iter()).filter_map(|link| Some(link.origin.as_ref()?.step))
    }

    /// The same call with other arguments, for which nobody has vouched.
    pub fn with(&self, arguments: Value) -> Self {
        Self {
            arguments,
            source: Source::Generated,
            links: Vec::new(),
            ..self.clone()
        }
    }
}

/// The working folder of a start. In any but the usual one, the server's writes are confined, since
/// a relative path such as `tmp/` then names something else than its author meant.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Folder {
    #[default]
    Usual,
    Root,
    /// These two tell whether a start from the root failed for its folder, or for its confinement.
    Empty,
    UsualButConfined,
}

/// How a start differs from the usual one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// For a server that blocks between its retries of a request that the sandbox refuses.
    pub skips_sleeps: bool,
    pub folder: Folder,
    pub with_bare_environment: bool,
    /// Whether the client declares that it fills forms.
    pub elicits: bool,
    /// Whether requests outside calls, as at the start, are refused rather than guessed.
    pub refuses_at_start: bool,
    /// Whether it notes what it reads from guessed replies. No verdict rests on such a process.
    pub is_watched: bool,
}
