//! What the sandbox kept a process from doing.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

/// How many are kept after each mark, since a loop may be denied without end.
const KEPT_AFTER_A_MARK: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Denial {
    /// The host is the name that was looked up, or else the address, as a URL has it.
    Connection {
        host: String,
        port: u16,
    },
    /// A connection to a loopback port that is allowed, but on which nothing listens.
    Closed(u16),
    /// A local socket: its path, or `@` and its abstract name.
    Socket(String),
    /// A name that got no true answer, and to which no connection followed.
    LookUp(String),
    /// The target, as `kill` takes it.
    Signal(i32),
    /// A change to the limits or the priority of another process.
    Adjustment,
    /// A change of mode, owner, times or extended attributes.
    Attributes(PathBuf),
    Write(PathBuf),
}

impl Denial {
    /// Whether the process tried to reach another program.
    pub fn is_traffic(&self) -> bool {
        matches!(
            self,
            Self::Connection { .. } | Self::Closed(_) | Self::Socket(_) | Self::LookUp(_)
        )
    }

    /// What happened, as a clause.
    pub fn complaint(&self) -> String {
        match self {
            Self::Closed(port) => format!("nothing listens on the allowed port {port}"),
            _ => format!("the sandbox denied {self}"),
        }
    }

    /// What to do about it, and the lines of `smoke.toml` that allow it, if any do.
    pub fn remedy(&self) -> (&'static str, Option<String>) {
        match self {
            Self::Connection { host, port } if is_this_machine(host) => (
                "give the server a service of its own, or list the port in `ports` (for `check`, --port) if its data is disposable",
                Some(format!("ports = [{port}]")),
            ),
            Self::Connection { .. } | Self::LookUp(_) => (
                "declare the host as an upstream if it speaks HTTP, or else point the server at a service of its own",
                None,
            ),
            Self::Closed(_) => (
                "start the program that belongs there, or give the server a service of its own",
                None,
            ),
            Self::Socket(_) => ("point the server at a service of its own", None),
            Self::Signal(_) | Self::Adjustment => (
                "have the tool act on a process that the server started, or excuse it in `except`",
                None,
            ),
            Self::Attributes(path) | Self::Write(path) => {
                // Only a path that exists can be opened up, and a new file's folder may be the whole project.
                let is_new_file = path.extension().is_some() && !path.exists();
                let place = path.ancestors().find(|place| is_new_file || place.exists());
                let place = place.map(|place| toml::Value::from(place.to_string_lossy().as_ref()));
                let first = if is_new_file {
                    "  # create this file first"
                } else {
                    ""
                };
                (
                    "point the server at {tmp}, or list the path in `writable`",
                    place.map(|place| format!("writable = [{place}]{first}")),
                )
            }
        }
    }
}

fn is_this_machine(host: &str) -> bool {
    crate::net::parse_unfilled(&format!("http://{host}"))
        .is_ok_and(|url| crate::net::is_loopback(&url))
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connection { host, port } => write!(f, "a connection to {host}:{port}"),
            Self::Closed(port) => write!(f, "a connection to the closed port {port}"),
            Self::Socket(name) => write!(f, "a connection to the socket {name}"),
            Self::LookUp(name) => write!(f, "a look-up of {name}"),
            Self::Signal(-1) => write!(f, "a signal to every process"),
            Self::Signal(group @ ..0) => {
                write!(f, "a signal to the group {}", group.unsigned_abs())
            }
            Self::Signal(process) => write!(f, "a signal to the process {process}"),
            Self::Adjustment => write!(f, "a change to another process's limits or priority"),
            Self::Attributes(path) => {
                write!(
                    f,
                    "a change to the mode, owner or times of {}",
                    path.display()
                )
            }
            Self::Write(path) => write!(f, "a write to {}", path.display()),
        }
    }
}

/// The log of one confined process and its descendants. A clone shares the log.
#[derive(Clone, Debug, Default)]
pub struct Denials(Arc<Mutex<Log>>);

#[derive(Debug, Default)]
struct Log {
    /// A withdrawn entry leaves a gap, so that marks stay valid.
    entries: Vec<Option<Denial>>,
    last_mark: usize,
}

impl Denials {
    /// A position for [`Denials::since`].
    pub fn mark(&self) -> usize {
        let mut log = self.locked();
        log.last_mark = log.entries.len();
        log.last_mark
    }

    /// A denial is entered before the process learns of it, and once between two marks.
    pub fn since(&self, mark: usize) -> Vec<Denial> {
        let log = self.locked();
        log.entries.iter().skip(mark).flatten().cloned().collect()
    }

    fn locked(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
impl Denials {
    pub(super) fn add(&self, denial: Denial) {
        let mut log = self.locked();
        let (entry, recent) = (Some(denial), &log.entries[log.last_mark..]);
        if recent.iter().flatten().count() < KEPT_AFTER_A_MARK && !recent.contains(&entry) {
            log.entries.push(entry);
        }
    }

    /// Takes back the latest entry of `denial`.
    pub(super) fn withdraw(&self, denial: &Denial) {
        let mut log = self.locked();
        let mut recent = log.entries.iter_mut().rev().take(KEPT_AFTER_A_MARK);
        if let Some(entry) = recent.find(|entry| entry.as_ref() == Some(denial)) {
            *entry = None;
        }
    }
}

impl PartialEq for Denials {
    fn eq(&self, other: &Self) -> bool {
        self.since(0) == other.since(0)
    }
}
