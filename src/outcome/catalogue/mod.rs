//! Every check id, with the text behind `explain` and `docs/reference/checks.md`. Ids never change.

use crate::outcome::{Cause, Finding, Status};
use crate::text::did_you_mean;

#[derive(Debug)]
pub struct Check {
    pub id: &'static str,
    pub meaning: &'static str,
    /// The rule in the specification, or the reason where there is none.
    pub basis: &'static str,
    pub fix: &'static str,
}

impl Check {
    pub fn finding(&self, status: Status, message: impl Into<String>) -> Finding {
        Finding {
            id: self.id.to_owned(),
            subject: String::new(),
            status,
            message: message.into(),
            cause: Cause::Other,
            fault: None,
            detail: String::new(),
            place: None,
            test: String::new(),
            rerun: String::new(),
        }
    }

    pub fn pass(&self, message: impl Into<String>) -> Finding {
        self.finding(Status::Pass, message)
    }

    pub fn skip(&self, message: impl Into<String>) -> Finding {
        self.finding(Status::Skip, message)
    }

    pub fn warn(&self, message: impl Into<String>) -> Finding {
        self.finding(Status::Warn, message)
    }

    pub fn fail(&self, message: impl Into<String>) -> Finding {
        self.finding(Status::Fail, message)
    }
}

/// Declares a constant for each check, and `ALL`.
macro_rules! checks {
    ($($name:ident = $id:literal { meaning: $meaning:literal, basis: $basis:literal, fix: $fix:literal $(,)? })*) => {
        $(pub const $name: super::Check = super::Check { id: $id, meaning: $meaning, basis: $basis, fix: $fix };)*
        pub(super) const ALL: &[super::Check] = &[$($name),*];
    };
}

pub mod auth;
pub mod build;
pub mod client;
pub mod drift;
pub mod host;
pub mod package;
pub mod server;
pub mod tool;
pub mod upstream;
pub mod vary;
pub mod wire;

pub const SECTIONS: &[(&str, &[Check])] = &[
    ("Builds and runs", build::ALL),
    ("Packages", package::ALL),
    ("Messages and transports", wire::ALL),
    ("Authorization", auth::ALL),
    ("Servers", server::ALL),
    ("Tools", tool::ALL),
    ("Variations", vary::ALL),
    ("Upstream APIs", upstream::ALL),
    ("Clients, pairs and chats", client::ALL),
    ("Bases, snapshots and parity", drift::ALL),
];

pub fn all() -> impl Iterator<Item = &'static Check> {
    SECTIONS.iter().flat_map(|(_, checks)| *checks)
}

#[derive(Debug, thiserror::Error)]
#[error("there is no check `{id}`{suggestion}\n`mcp-smoke explain` lists them all")]
pub struct UnknownCheck {
    id: String,
    suggestion: String,
}

/// The check that someone typed.
pub fn look_up(id: &str) -> Result<&'static Check, UnknownCheck> {
    let wanted = id.trim().to_lowercase();
    find(&wanted).ok_or_else(|| {
        let ids = || all().map(|check| check.id);
        let suggestion = match ids().find(|id| id.ends_with(&format!(".{wanted}"))) {
            Some(whole) => did_you_mean(whole, [whole]),
            None => did_you_mean(&wanted, ids()),
        };
        UnknownCheck {
            id: id.to_owned(),
            suggestion,
        }
    })
}

pub fn find(id: &str) -> Option<&'static Check> {
    all().find(|check| check.id == id)
}
