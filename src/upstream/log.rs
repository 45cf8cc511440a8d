//! What the subject asked of its upstreams, and what came of it.

use std::fmt;
use std::sync::Mutex;

use bytes::Bytes;

use super::{Mode, locked};

#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    pub upstream: String,
    pub mode: Mode,
    /// Such as `GET /alerts?area=CA`, with credentials masked.
    pub request: String,
    /// Of the request.
    pub body: Bytes,
    pub outcome: Outcome,
    pub matching: Matching,
}

/// How a request compares with the fixtures and the description.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matching {
    pub is_made_up: bool,
}

impl Exchange {
    /// Whether the reply was built from a description, so that no real service ever gave it.
    #[allow(dead_code, reason = "for the verdict on a call")]
    pub fn is_made_up(&self) -> bool {
        self.matching.is_made_up
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match &self.outcome {
            Outcome::Answered(status) => &format!("HTTP {status}"),
            Outcome::Unreachable(cause) => cause,
            Outcome::Pending => "timed out",
            Outcome::NoFixture => "no fixture",
            Outcome::UndeclaredHost(_) => "not a declared host",
            Outcome::Withheld => "withheld from the live service",
            Outcome::CertificateRefused => "certificate refused",
            Outcome::InjectedFault => "failed on purpose",
        };
        write!(f, "{}: {outcome}", self.request)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Answered(u16),
    /// Refused, unresolved, timed out or dropped, or the mode is `down`.
    Unreachable(String),
    /// The real service has not answered yet, or had not when the subject gave up.
    Pending,
    NoFixture,
    /// The proxy refused this host. The exchange names the upstream that the proxy is there for, if any.
    UndeclaredHost(String),
    /// Not passed on to the real service, since live requests were not allowed.
    Withheld,
    CertificateRefused,
    InjectedFault,
}

/// A withdrawn entry leaves a gap, so that marks stay valid.
#[derive(Default)]
pub struct Log(Mutex<Vec<Option<Exchange>>>);

#[derive(Clone, Copy)]
pub struct Entry(usize);

impl Log {
    pub fn add(&self, exchange: Exchange) -> Entry {
        let mut entries = locked(&self.0);
        entries.push(Some(exchange));
        Entry(entries.len() - 1)
    }

    pub fn settle(&self, entry: Entry, outcome: Outcome) {
        if let Some(exchange) = &mut locked(&self.0)[entry.0] {
            exchange.outcome = outcome;
        }
    }

    pub fn withdraw(&self, entry: Entry) {
        locked(&self.0)[entry.0] = None;
    }

    pub fn mark(&self) -> usize {
        locked(&self.0).len()
    }

    pub fn since(&self, mark: usize) -> Vec<Exchange> {
        let entries = locked(&self.0);
        entries.iter().skip(mark).flatten().cloned().collect()
    }
}
