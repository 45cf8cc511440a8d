//! The APIs that a subject calls: stood in for, relayed, recorded or refused. This only observes.

mod authority;
mod body;
mod conditions;
mod environment;
mod fault;
mod fixture;
mod folder;
mod gate;
pub mod guess;
mod key;
mod links;
mod log;
mod memory;
mod openapi;
mod proxy;
mod recording;
mod relay;
mod reply;
mod service;
#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use environment::Interception;
pub use environment::{keep_bytecode, keep_loopback_direct};
pub use fault::{Fault, Lean};
pub use folder::response_bodies;
use futures_util::future::join_all;
pub use gate::CutOff;
use guess::Guesser;
pub use guess::Guesses;
use links::Links;
pub use log::{Exchange, Objection, Outcome};
pub use openapi::{Description, SIZE_LIMIT as DESCRIPTION_LIMIT, files_of as description_files};
pub use recording::Saved;
use service::{Service, Shared};

use crate::config::Upstream;
use crate::net;
use crate::process::CommandSpec;
use crate::secrets::Redactor;

/// Where a server's requests to its upstream APIs go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Served on loopback from the fixtures or the OpenAPI description.
    StandIn,
    /// To the real service. An outage is a skip.
    Live,
    /// To the real service, and saved as fixtures.
    Record,
    /// Refused.
    Down,
}

/// Why an upstream without `env` may explain an error, although none of its traffic was seen.
#[derive(Clone, Debug, PartialEq)]
pub enum Unseen {
    Down { upstream: String, evidence: String },
    NotIntercepted { upstream: String },
}

#[derive(Debug, thiserror::Error)]
pub enum UpstreamError {
    #[error("the upstream `{0}` has no `fixtures` folder; name one in its table")]
    NoFixturesPath(String),
    #[error(
        "the upstream `{upstream}` has no fixtures in {}; record them with `--upstream record`",
        folder.display()
    )]
    NoFixtures { upstream: String, folder: PathBuf },
    #[error("the fixture {} is invalid: {reason}", path.display())]
    InvalidFixture { path: PathBuf, reason: String },
    #[error("the OpenAPI description {} cannot be used: {reason}", path.display())]
    InvalidDescription { path: PathBuf, reason: String },
    #[error("the fixtures {} and {} both answer {request}; remove one", first.display(), second.display())]
    DuplicateFixture {
        first: PathBuf,
        second: PathBuf,
        request: String,
    },
    #[error("{} could not be read: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("{} could not be written: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
    #[error("nothing was recorded, since the answer to {request} {reason}")]
    Unrecordable { request: String, reason: String },
    #[error("the upstreams could not be set up on loopback: {0}")]
    Setup(io::Error),
}

/// The upstreams of one target run. They stop on drop.
#[derive(Default)]
pub struct Upstreams {
    shared: Arc<Shared>,
    services: Vec<Arc<Service>>,
    /// One for each upstream with `env`.
    listeners: Vec<Listener>,
    interception: Option<Interception>,
}

struct Listener {
    variable: String,
    base_url: String,
    server: net::Server,
}

impl Upstreams {
    /// Without a `mode`, an upstream is stood in for if it has fixtures or a description, and is live otherwise.
    /// When `sealed`, all traffic comes through the proxy, which guesses or refuses for every other address.
    pub async fn start(
        declared: &[Upstream],
        mode: Option<Mode>,
        limit: Duration,
        redactor: &Redactor,
        sealed: bool,
    ) -> Result<Self, UpstreamError> {
        let guesser = (sealed && mode != Some(Mode::Down)).then(Guesser::new);
        let shared = Arc::new(Shared {
            guesser: guesser.transpose().map_err(UpstreamError::Setup)?,
            redactor: redactor.for_fixtures(),
            ..Shared::default()
        });
        let mut upstreams = Self {
            shared,
            ..Self::default()
        };
        let mut links = Links::default();
        for upstream in declared {
            let service = Service::load(upstream, mode, limit, upstreams.shared.clone()).await?;
            let service = Arc::new(service);
            upstreams.services.push(service.clone());
            let Some(variable) = upstream.env.clone() else {
                continue;
            };
            let handler = move |request| service.clone().answer(request);
            let server = net::Server::bind(net::ANY_LOOPBACK_PORT, handler)
                .await
                .map_err(UpstreamError::Setup)?;
            let origin = format!("http://{}", server.address);
            let base_path = Some(upstream.url.path()).filter(|path| *path != "/");
            upstreams.listeners.push(Listener {
                variable,
                base_url: format!("{origin}{}", base_path.unwrap_or_default()),
                server,
            });
            links.add(upstream, origin);
        }
        upstreams.shared.links.get_or_init(|| links);
        if sealed || upstreams.services.iter().any(|it| it.needs_proxy()) {
            let interception = Interception::start(&upstreams, limit, sealed).await;
            upstreams.interception = Some(interception.map_err(UpstreamError::Setup)?);
        }
        Ok(upstreams)
    }

    /// The command with the variables that lead it here.
    pub fn apply(&self, mut command: CommandSpec) -> CommandSpec {
        for listener in &self.listeners {
            command = command.with_env(&listener.variable, &listener.base_url);
        }
        match &self.interception {
            Some(interception) => interception.apply(command),
            None if self.listeners.is_empty() => command,
            None => environment::keep_loopback_direct(command),
        }
    }

    /// The loopback ports that a confined server must be able to reach.
    pub fn ports(&self) -> Vec<u16> {
        let listeners = self.listeners.iter().map(|it| it.server.address.port());
        listeners
            .chain(self.interception.iter().flat_map(|it| it.proxy.ports()))
            .collect()
    }

    /// From now on no request is passed on to a real service, until [`Upstreams::reconnect`].
    pub fn cut_off(&self) -> CutOff {
        self.shared.gate.shut()
    }

    /// Lets requests through again, unless a process that was cut off still holds its [`CutOff`].
    pub async fn reconnect(&self) {
        self.shared.gate.reopen().await;
    }

    /// There is one in the sandbox, unless the mode is `down`.
    pub fn guesser(&self) -> Option<&Guesser> {
        self.shared.guesser.as_ref()
    }

    /// It has learned the secrets of all traffic so far.
    pub fn redactor(&self) -> &Redactor {
        &self.shared.redactor
    }

    /// Puts an API's own rules in front of its fixtures.
    pub fn refuse_with(&self, refuse: service::Refuse) {
        self.shared.refuse.get_or_init(|| refuse);
    }

    /// A position for [`Upstreams::since`].
    pub fn mark(&self) -> usize {
        self.shared.log.mark()
    }

    /// The requests begun since `mark`, those in flight included.
    pub fn since(&self, mark: usize) -> Vec<Exchange> {
        self.shared.log.since(mark)
    }

    /// Starts the response sequences again, for a fresh process.
    pub fn rewind(&self) {
        locked(&self.shared.memory)
            .iter_mut()
            .for_each(memory::Memory::rewind);
        for service in &self.services {
            service.rewind();
        }
    }

    /// From now on the replies of live services are kept. While `is_serving`, a service is asked
    /// only for what no kept reply answers.
    pub fn remember_live_replies(&self, is_serving: bool) {
        locked(&self.shared.memory)
            .get_or_insert_default()
            .is_serving = is_serving;
    }

    pub fn has_live(&self) -> bool {
        self.services
            .iter()
            .any(|it| matches!(it.mode, Mode::Live | Mode::Record))
    }

    pub fn has_stand_in(&self) -> bool {
        self.services.iter().any(|it| it.mode == Mode::StandIn)
    }

    pub fn are_down_on_purpose(&self) -> bool {
        self.services.iter().any(|it| it.mode == Mode::Down)
    }

    /// What the stand-ins answer instead of their fixtures.
    pub fn inject_fault(&self, fault: Option<Fault>) {
        *locked(&self.shared.fault) = fault;
    }

    /// Ask after an error: a live upstream is probed each time.
    pub async fn unseen(&self) -> Vec<Unseen> {
        let services = self.services.iter();
        let unseen =
            services.filter(|it| it.upstream.env.is_none() && !it.seen.load(Ordering::Relaxed));
        let explained = join_all(unseen.map(|service| async {
            let upstream = service.upstream.name.clone();
            let evidence = match service.mode {
                Mode::StandIn | Mode::Record => return Some(Unseen::NotIntercepted { upstream }),
                Mode::Down => service::REFUSED.to_owned(),
                Mode::Live => service.relay.probe(&service.upstream.health).await?,
            };
            let evidence = self.shared.redactor.text(&evidence);
            Some(Unseen::Down { upstream, evidence })
        }));
        explained.await.into_iter().flatten().collect()
    }

    /// Writes what `record` mode has seen.
    pub fn save_recording(&self) -> Result<Saved, UpstreamError> {
        let recorded = self.services.iter().filter(|it| it.mode == Mode::Record);
        let held: Vec<_> = recorded
            .filter_map(|it| Some((it.upstream.fixtures.as_deref()?, locked(&it.recording))))
            .collect();
        let folders: Vec<_> = held
            .iter()
            .map(|(folder, recording)| (*folder, &**recording))
            .collect();
        recording::save(&folders, &self.shared.redactor)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}
