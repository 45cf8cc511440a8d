//! One upstream, answering in its mode.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::{StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};

use super::conditions::Content;
use super::folder::Fixtures;
use super::gate::Gate;
use super::guess::Guesser;
use super::key::Key;
use super::links::Links;
use super::log::{Entry, Log, Matching, Objection};
use super::memory::{Asked, Memory};
use super::openapi::Description;
use super::recording::Recording;
use super::relay::{Events, Outgoing, Relay, Relayed};
use super::reply::{BODY_LIMIT, Reply};
use super::{Exchange, Fault, Mode, Outcome, UpstreamError, locked};
use crate::config::Upstream;
use crate::net;
use crate::process::blocking;
use crate::secrets::{Redactor, secrets_of_request, secrets_of_response};

pub const REFUSED: &str = "refused by `--upstream down`";

/// From a request's path, headers and body, the status and JSON with which its API refuses it.
pub type Refuse = Box<
    dyn Fn(&str, &http::HeaderMap, &[u8]) -> Option<(StatusCode, serde_json::Value)> + Send + Sync,
>;

/// What the upstreams of one run have in common.
#[derive(Default)]
pub struct Shared {
    pub log: Log,
    pub fault: Mutex<Option<Fault>>,
    /// Set once every upstream has its port.
    pub links: OnceLock<Links>,
    pub redactor: Redactor,
    pub gate: Gate,
    pub guesser: Option<Guesser>,
    pub memory: Mutex<Option<Memory>>,
    pub refuse: OnceLock<Refuse>,
}

impl Shared {
    fn links(&self) -> &Links {
        self.links.get_or_init(Links::default)
    }
}

pub struct Service {
    pub upstream: Upstream,
    pub mode: Mode,
    pub shared: Arc<Shared>,
    /// Whether any request has come.
    pub seen: AtomicBool,
    pub relay: Relay,
    pub recording: Mutex<Recording>,
    fixtures: Mutex<Fixtures>,
    /// Only where it stands in.
    pub description: Option<Description>,
}

impl Service {
    pub async fn load(
        upstream: &Upstream,
        mode: Option<Mode>,
        limit: Duration,
        shared: Arc<Shared>,
    ) -> Result<Self, UpstreamError> {
        let name = upstream.name.clone();
        let described = upstream
            .openapi
            .clone()
            .filter(|_| matches!(mode, None | Some(Mode::StandIn)));
        let read = |path: PathBuf| {
            Description::read(&path)
                .inspect(Description::look_ahead)
                .map_err(|reason| UpstreamError::InvalidDescription { path, reason })
        };
        let description = match described {
            Some(path) => Some(blocking(move || read(path)).await?),
            None => None,
        };
        // A recording reads them too, so that a broken one is named before the run and not after.
        let fixtures = match (mode, upstream.fixtures.clone()) {
            (Some(Mode::Live | Mode::Down), _) | (None, None) => Fixtures::default(),
            (_, None) if description.is_some() => Fixtures::default(),
            (Some(_), None) => return Err(UpstreamError::NoFixturesPath(name)),
            (_, Some(folder)) => {
                let (fixtures, folder) = blocking(|| (Fixtures::load(&folder), folder)).await;
                let fixtures = fixtures?;
                if mode == Some(Mode::StandIn) && fixtures.is_empty() && description.is_none() {
                    return Err(UpstreamError::NoFixtures {
                        upstream: name,
                        folder,
                    });
                }
                fixtures
            }
        };
        let default = if fixtures.is_empty() && description.is_none() {
            Mode::Live
        } else {
            Mode::StandIn
        };
        Ok(Self {
            upstream: upstream.clone(),
            mode: mode.unwrap_or(default),
            shared,
            seen: AtomicBool::new(false),
            relay: Relay::new(upstream.url.clone(), limit),
            recording: Mutex::default(),
            fixtures: Mutex::new(fixtures),
            description,
        })
    }

    pub fn needs_proxy(&self) -> bool {
        self.upstream.env.is_none() && self.mode != Mode::Live
    }

    pub fn rewind(&self) {
        locked(&self.fixtures).rewind();
        self.description.iter().for_each(Description::rewind);
        locked(&self.recording).next_pass();
    }

    pub fn log(&self, request: String, body: Bytes, outcome: Outcome) -> Entry {
        self.shared.log.add(Exchange {
            upstream: self.upstream.name.clone(),
            mode: self.mode,
            request,
            body,
            outcome,
            matching: Matching::default(),
        })
    }

    /// An error drops the connection.
    pub async fn answer(self: Arc<Self>, request: net::Request) -> io::Result<net::Response> {
        self.seen.store(true, Ordering::Relaxed);
        let is_withheld = self.shared.gate.is_shut();
        let mut request = match read(request).await? {
            Ok(request) => request,
            Err(refusal) => return Ok(refusal.into_response()),
        };
        request.query = request
            .query
            .map(|query| self.shared.links().restore(&query));
        let query = request.query.as_deref();
        let key = Key::parse(request.method.as_str(), &request.path, query);
        let redactor = &self.shared.redactor;
        redactor.learn(secrets_of_request(
            &request.headers,
            query.unwrap_or_default(),
            &request.body,
        ));
        let masked = key.masked(redactor);
        let entry = self.log(masked.to_string(), request.body.clone(), Outcome::Pending);
        if let Some(refuse) = self.shared.refuse.get()
            && let Some((status, error)) = refuse(&request.path, &request.headers, &request.body)
        {
            self.shared
                .log
                .settle(entry, Outcome::Answered(status.as_u16()));
            return Ok(Reply::new(status, "application/json", error.to_string()).into_response());
        }
        let (outcome, response) = match self.mode {
            Mode::StandIn => {
                let service = self.clone();
                let (outcome, reply, matching) =
                    blocking(move || service.stand_in(&key, &masked, &request)).await;
                self.shared.log.explain(entry, matching);
                (outcome, reply.map(|reply| self.respond(reply)))
            }
            Mode::Down => (Outcome::Unreachable(REFUSED.into()), None),
            _ if is_withheld => (Outcome::Withheld, None),
            Mode::Live | Mode::Record => match self.pass_on(request, key, entry).await {
                Ok(response) if net::is_rate_limit(response.status(), response.headers()) => (
                    Outcome::Unreachable("HTTP 403, a rate limit".into()),
                    Some(response),
                ),
                Ok(response) => (
                    Outcome::Answered(response.status().as_u16()),
                    Some(response),
                ),
                Err(reason) => (Outcome::Unreachable(redactor.text(&reason)), None),
            },
        };
        self.shared.log.settle(entry, outcome);
        response.ok_or_else(|| io::ErrorKind::ConnectionAborted.into())
    }

    fn stand_in(
        &self,
        key: &Key,
        masked: &Key,
        request: &Outgoing,
    ) -> (Outcome, Option<Reply>, Matching) {
        let mut matching = Matching::default();
        let fault = *locked(&self.shared.fault);
        if let Some(fault) = fault.filter(|fault| !matches!(fault, Fault::Lean(_))) {
            return (Outcome::InjectedFault, fault.reply(), matching);
        }
        let (url, content) = (&self.upstream.url, Content::of(request));
        let pinned = locked(&self.fixtures).answer(key, masked, &content);
        let mut reply = match (pinned, &self.description) {
            (Some(reply), description) => {
                matching.operation = description.as_ref().and_then(|it| it.operation(url, key));
                reply
            }
            (None, Some(description)) => {
                let (reply, found) = description.answer(url, key, request);
                matching = found;
                let nearest = locked(&self.fixtures).nearest(key, masked, &content);
                matching.other_body = nearest.filter(Objection::is_other_body);
                let is_lacking = matches!(matching.objection, Some(Objection::NoOperation { .. }));
                let host = url.host_str().unwrap_or_default();
                match &self.shared.guesser {
                    Some(guesser) if is_lacking && guesser.answers(host) => {
                        matching.is_guessed = true;
                        guesser.reply(&masked.to_string())
                    }
                    _ => reply,
                }
            }
            (None, None) => {
                matching.objection = locked(&self.fixtures).nearest(key, masked, &content);
                let reply = Reply::error(
                    StatusCode::NOT_FOUND,
                    &format!("mcp-smoke has no fixture for {masked}"),
                );
                return (Outcome::NoFixture, Some(reply), matching);
            }
        };
        if let (Some(Fault::Lean(lean)), Some(description)) = (fault, &self.description)
            && let Some(leaner) = description.leaner(url, key, &reply, lean)
        {
            (reply, matching.edits) = leaner;
            matching.is_made_up = true;
        }
        let outcome = match matching.objection {
            Some(Objection::Unusable(_)) => Outcome::NoFixture,
            _ => Outcome::Answered(reply.status.as_u16()),
        };
        (outcome, Some(reply), matching)
    }

    async fn pass_on(
        &self,
        mut request: Outgoing,
        key: Key,
        entry: Entry,
    ) -> Result<net::Response, String> {
        let relayed = if self.mode == Mode::Record {
            // A 304 is of no use to a later run, whose cache is empty.
            request.headers.remove(header::IF_NONE_MATCH);
            request.headers.remove(header::IF_MODIFIED_SINCE);
            let slot = locked(&self.recording).begin(key, Content::of(&request));
            let relayed = self.relay.send(request, Events::Collect).await?;
            locked(&self.recording).finish(slot, &relayed);
            relayed
        } else {
            self.ask_once(request, key).await?
        };
        Ok(match relayed {
            Relayed::Whole(reply) => {
                self.shared
                    .redactor
                    .learn(secrets_of_response(&reply.headers, &reply.body));
                self.respond(reply)
            }
            Relayed::Streamed(status, mut headers, body) => {
                self.shared
                    .links()
                    .localise_headers(&self.upstream.name, &mut headers);
                let shared = self.shared.clone();
                let body = body.map_err(move |error| {
                    shared
                        .log
                        .settle(entry, Outcome::Unreachable(error.to_string()));
                    error
                });
                net::response(status, headers, body.boxed_unsync())
            }
        })
    }

    async fn ask_once(&self, request: Outgoing, key: Key) -> Result<Relayed, String> {
        let asked = Asked {
            upstream: self.upstream.name.clone(),
            key,
            body: request.body.clone(),
        };
        if let Some(known) = locked(&self.shared.memory)
            .as_mut()
            .and_then(|memory| memory.recall(&asked))
        {
            return known.map(Relayed::Whole);
        }
        let relayed = self.relay.send(request, Events::PassOn).await;
        match (&mut *locked(&self.shared.memory), &relayed) {
            (Some(memory), Ok(Relayed::Whole(reply))) => memory.keep(asked, Ok(reply.clone())),
            (Some(memory), Err(why)) => memory.keep(asked, Err(why.clone())),
            _ => {}
        }
        relayed
    }

    fn respond(&self, reply: Reply) -> net::Response {
        let links = self.shared.links();
        links.localise(&self.upstream.name, reply).into_response()
    }
}

/// The whole request, or the reply that refuses it.
pub async fn read(request: net::Request) -> io::Result<Result<Outgoing, Reply>> {
    let (head, body) = request.into_parts();
    match Limited::new(body, BODY_LIMIT).collect().await {
        Ok(body) => Ok(Ok(Outgoing {
            method: head.method,
            path: head.uri.path().to_owned(),
            query: head.uri.query().map(str::to_owned),
            headers: head.headers,
            body: body.to_bytes(),
        })),
        Err(error) if error.is::<LengthLimitError>() => {
            let message = format!(
                "mcp-smoke takes request bodies of up to {} MiB",
                BODY_LIMIT >> 20
            );
            Ok(Err(Reply::error(StatusCode::PAYLOAD_TOO_LARGE, &message)))
        }
        Err(error) => Err(io::Error::other(error)),
    }
}
