//! All that happened with a server in one revision, in order.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::attempt::{Attempt, FailedStart, Unanswered};
use super::call::Call;
use super::probes::Probe;
use super::setting::Setting;
use super::variation::Trial;
use crate::checks::tool::definition::Tool;
use crate::config;
use crate::mcp::Revision;
use crate::mcp::client::{Anomaly, Failure, ProbeTrouble, Shutdown};
use crate::mcp::lists::List;
use crate::outcome::Varied;
use crate::schema::Violation;
use crate::upstream::Exchange;

pub struct Trace {
    pub setting: Arc<Setting>,
    pub entries: Vec<Entry>,
}

impl Trace {
    pub fn new(setting: &Arc<Setting>) -> Self {
        Self {
            setting: setting.clone(),
            entries: Vec::new(),
        }
    }

    /// The revision and the result of the opening, if the server started.
    pub fn opening(&self) -> Option<(Revision, &Value)> {
        self.entries.iter().find_map(|entry| match entry {
            Entry::Opened {
                revision, opening, ..
            } => Some((*revision, opening)),
            _ => None,
        })
    }

    /// Whether the server answered the opening with an error.
    pub fn was_turned_down(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::Unopened { start, .. } if matches!(start.opening(), Some((_, Failure::Error(_) | Failure::Http(_))))))
    }

    /// The items of a list other than that of tools, if it could be read whole.
    pub fn listed(&self, wanted: List) -> Option<&[Value]> {
        self.entries.iter().find_map(|entry| match entry {
            Entry::Listed { list, items } if *list == wanted => Some(&items[..]),
            _ => None,
        })
    }

    pub fn tools(&self) -> Option<&[Arc<Tool>]> {
        self.entries.iter().find_map(|entry| match entry {
            Entry::Tools { tools, .. } => Some(&tools[..]),
            _ => None,
        })
    }

    pub fn calls(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Called(call) => Some(call),
            _ => None,
        })
    }
}

pub enum Entry {
    Opened {
        revision: Revision,
        opening: Value,
        trouble: Option<ProbeTrouble>,
        exchanges: Vec<Exchange>,
    },
    /// Unless `is_promised`, the server may turn the era down.
    Unopened {
        start: Box<FailedStart>,
        is_promised: bool,
    },
    /// A restart failed, so nothing more was asked.
    Lost(Box<FailedStart>),
    /// What was odd on the wire, while `subject` was being asked.
    Odd {
        subject: String,
        anomalies: Vec<Anomaly>,
    },
    /// With no `pages`, the server was not asked, or has no such list.
    Tools {
        tools: Vec<Arc<Tool>>,
        pages: usize,
    },
    Listed {
        list: List,
        items: Vec<Value>,
    },
    Unlisted {
        list: List,
        why: Unlisted,
    },
    Called(Arc<Call>),
    /// Made only to be compared with the base.
    Further(Vec<Arc<Call>>),
    LeftOut {
        tool: Arc<Tool>,
        why: LeftOut,
    },
    /// A request for a resource, a prompt or the like, with the values that we made up for it.
    Read {
        of: Reading,
        values: Value,
        attempt: Box<Attempt>,
    },
    Probed(Box<Probe>),
    Varied(Box<Trial>),
    /// How far the variations of each tool went.
    Tallied(Vec<(String, Varied)>),
    Hosts(HostTrial),
    HostStarts(Box<HostStarts>),
    Tested(TestRun),
    /// The first notification of each method, from one process.
    Notified(Vec<Value>),
    /// `stderr` is what came after stdin was closed.
    Ended {
        shutdown: Shutdown,
        stderr: String,
        is_first_process: bool,
    },
}

impl Entry {
    /// Its requests whose replies a host would pass on to a model.
    pub fn attempts(&self) -> Vec<&Attempt> {
        match self {
            Self::Called(call) => {
                let calls = call.amended.as_deref().into_iter().chain([&**call]);
                calls.map(|call| &call.attempt).collect()
            }
            Self::Read { attempt, .. } => vec![attempt],
            Self::Varied(trial) => trial.calls.iter().map(|made| &made.attempt).collect(),
            Self::Tested(test) => {
                let tries = test.steps.iter().flat_map(|(.., tries)| tries);
                let sent = tries.filter_map(|tried| match tried {
                    Try::Sent(attempt) => Some(&**attempt),
                    _ => None,
                });
                sent.collect()
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Debug)]
pub enum Unlisted {
    Failed {
        is_first_page: bool,
        request: Box<Unanswered>,
    },
    RepeatedCursor(Value),
    TooManyTools,
    TooManyPages,
}

pub enum LeftOut {
    /// By the user's own choice, or for a reason that another finding tells.
    Quietly(String),
    /// With arguments that would meet its schema.
    Unasked {
        reason: String,
        suggestion: Value,
    },
    NeedsSandbox,
    OnlyAsTask,
    AfterTimeouts,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Resource,
    Prompt,
    Template,
    /// A method that a capability promises.
    Declared,
    /// The user interface that a tool names.
    Interface,
}

/// What was tried only because a host would do it.
#[derive(Default)]
pub struct HostTrial {
    /// The tools that fail when given an argument that they do not declare.
    pub strict: Vec<String>,
    /// How long a further process took to answer a host's opening.
    pub start: Option<Result<Duration, Box<FailedStart>>>,
    /// Whether that opening was in another revision.
    pub is_other_revision: bool,
}

/// Further processes, started as desktop hosts start them. Most are there only if the trouble of
/// an earlier one called for them.
#[derive(Default)]
pub struct HostStarts {
    pub can_move: bool,
    /// From the root folder with few variables, and then under each condition alone.
    pub as_host: Option<Trace>,
    pub usual: Option<Trace>,
    pub from_root: Option<Trace>,
    pub with_few_variables: Option<Trace>,
    /// Confined as in the root folder, but from other folders.
    pub confined: Vec<Trace>,
    pub first_copy: Option<Box<FailedStart>>,
    pub second_copy: Option<Trace>,
    /// Alone again, after the second copy.
    pub alone: Option<Trace>,
}

pub struct TestRun {
    pub name: String,
    /// Those that were run, each with its number.
    pub steps: Vec<(usize, Arc<config::Step>, Vec<Try>)>,
    /// False where the server could not be started again.
    pub is_whole: bool,
}

/// One try of a test's step.
#[derive(Clone)]
pub enum Try {
    Sent(Arc<Attempt>),
    /// Why nobody has consented to it.
    Barred(String),
    /// The name that it uses, whose step did not run.
    Unsaved(String),
    Unlisted {
        hint: String,
    },
    UnusableSchemas,
    BreaksSchema {
        arguments: Value,
        violation: Violation,
    },
}
