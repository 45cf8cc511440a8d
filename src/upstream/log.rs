//! What the subject asked of its upstreams, and what came of it.

use std::fmt;
use std::sync::Mutex;

use bytes::Bytes;

use super::{Mode, locked};

#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    pub upstream: String,
    pub mode: Mode,
    /// Such as `GET /alerts?area=CA`, with credentials masked. For an undeclared host, the whole URL.
    pub request: String,
    /// Of the request.
    pub body: Bytes,
    pub outcome: Outcome,
    pub matching: Matching,
}

/// How a request compares with the fixtures and the description.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matching {
    /// As the description names it, such as `GET /repos/{owner}/{repo}`.
    pub operation: Option<String>,
    pub is_made_up: bool,
    pub is_guessed: bool,
    pub objection: Option<Objection>,
    /// Where a description answered, the fixture that pins another body for this path.
    pub other_body: Option<Objection>,
    /// What was taken out of the reply on request, as in `$.title is null`.
    pub edits: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    /// No fixture answers it, and this one is the most like it.
    NearFixture {
        file: String,
        differences: Vec<String>,
        is_other_body: bool,
    },
    NoOperation {
        nearest: Option<String>,
    },
    /// Where the credential belongs.
    NoCredential(String),
    /// Each fault, as in `body $.title: expected a string, got 3`.
    NotAllowed(Vec<String>),
    /// It was answered, but has these fields, which its operation does not list.
    Undeclared(Vec<String>),
    /// Why the description of its operation cannot be used.
    Unusable(String),
}

impl Objection {
    pub fn is_other_body(&self) -> bool {
        matches!(self, Self::NearFixture { is_other_body, .. } if *is_other_body)
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = |faults: &[String]| faults[..faults.len().min(3)].join("; ");
        match self {
            Self::NearFixture {
                file, differences, ..
            } => write!(f, "the nearest is {file}: {}", first(differences)),
            Self::NoOperation { nearest: None } => write!(f, "there is no such operation"),
            Self::NoOperation { nearest: Some(it) } => {
                write!(f, "there is no such operation; the nearest is {it}")
            }
            Self::NoCredential(place) => write!(f, "it needs a credential in {place}"),
            Self::NotAllowed(faults) | Self::Undeclared(faults) => f.write_str(&first(faults)),
            Self::Unusable(why) => f.write_str(why),
        }
    }
}

impl Exchange {
    /// Whether the reply was built from a description, so that no real service ever gave it.
    pub fn is_made_up(&self) -> bool {
        self.matching.is_made_up
    }

    pub fn is_guessed(&self) -> bool {
        self.matching.is_guessed
    }

    /// The scheme, host and port of an undeclared host, whose reply was guessed or which was refused.
    pub fn undeclared_origin(&self) -> Option<String> {
        if let Outcome::UndeclaredHost(host) = &self.outcome {
            let is_tls = self.request.starts_with("CONNECT") && !self.request.ends_with(":80");
            return Some(format!(
                "{}://{host}",
                if is_tls { "https" } else { "http" }
            ));
        }
        let (_, target) = self.request.split_once(' ').filter(|_| self.is_guessed())?;
        Some(url::Url::parse(target).ok()?.origin().ascii_serialization())
    }

    /// Its operation, or else its method and path. A request that reached no upstream has none.
    pub fn operation(&self) -> Option<&str> {
        let target = self
            .request
            .split('?')
            .next()
            .filter(|_| matches!(self.outcome, Outcome::Answered(_)));
        self.matching.operation.as_deref().or(target)
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match &self.outcome {
            _ if self.is_guessed() => "guessed",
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

    pub fn explain(&self, entry: Entry, matching: Matching) {
        if let Some(exchange) = &mut locked(&self.0)[entry.0] {
            exchange.matching = matching;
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
