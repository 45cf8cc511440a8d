//! A server's process, with the folder and the confinement that it gets.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::relocation::{relocate, strip_environment};
use super::run::ServerRun;
use super::tmp::Tmp;
use crate::checks::arguments::Builder;
use crate::checks::trace::{
    Answer, Conditions, FailedStart, Folder, Hindered, SetupError, StartFailure,
};
use crate::files::scratch_folder;
use crate::mcp::client::{self, Endpoint, Log, OpenError, ProbeTrouble, Session, Wanted};
use crate::oauth::{ISSUER, Issuer};
use crate::process::Sandbox;
use crate::process::sandbox::Denials;
use crate::upstream::CutOff;

/// All that a process needs in order to start.
pub struct Launch {
    pub endpoint: Endpoint,
    pub tmp: Tmp,
    spare_folder: Option<TempDir>,
    issuer: Option<Rc<Issuer>>,
    /// Where its traffic begins in the upstreams' log.
    traffic_mark: usize,
    denials: Denials,
    prepared: Instant,
}

impl Launch {
    pub async fn prepare(run: &ServerRun<'_>, conditions: Conditions) -> Result<Self, SetupError> {
        let mut endpoint = run.endpoint.clone();
        let issuer = Issuer::attach(&mut endpoint, run.timeout, run.upstreams.redactor()).await;
        let issuer = issuer.map_err(|error| format!("{ISSUER} cannot be used: {error}"))?;
        let command = match &mut endpoint {
            Endpoint::Stdio(command) => Some(command),
            Endpoint::Http(http) => http.command.as_mut(),
        };
        let tmp = Tmp::prepare(run.server, command.as_deref(), run.timeout).await?;
        let spare_folder = (conditions.folder != Folder::Usual)
            .then(scratch_folder)
            .transpose();
        let spare_folder = spare_folder.map_err(|error| error.to_string())?;
        let denials = Denials::default();
        if let Some(command) = command {
            if run.is_sandboxed {
                let writable = run.server.writable.clone();
                // Only what exists can be opened up, and an empty file may not be what it expects.
                for path in writable
                    .iter()
                    .filter(|path| !path.exists() && path.extension().is_none())
                {
                    let _ = fs::create_dir_all(path);
                }
                let mut ports = run.upstreams.ports();
                ports.extend(issuer.as_deref().map(Issuer::port));
                command.sandbox = Some(Sandbox {
                    writable,
                    scratch: vec![tmp.path().into()],
                    ports,
                    database_ports: tmp.ports().chain(run.server.ports.clone()).collect(),
                    skips_sleeps: conditions.skips_sleeps,
                    denials: denials.clone(),
                    ..Sandbox::default()
                });
                // A launcher would otherwise wait long for a registry that it cannot reach.
                for name in ["npm_config_offline", "UV_OFFLINE"] {
                    command
                        .env
                        .entry(name.into())
                        .or_insert(Some("true".into()));
                }
            }
            if let Some(spare) = &spare_folder {
                let (spare, own) = (spare.path(), [spare.path().into(), tmp.path().into()]);
                if let Some(sandbox) = &mut command.sandbox {
                    sandbox.writable.push(spare.into());
                } else {
                    command.writes_only_in = Some([&run.server.writable[..], &own].concat());
                    command
                        .env
                        .insert("TMPDIR".into(), Some(spare.display().to_string()));
                }
                match conditions.folder {
                    Folder::Root => relocate(command, "/".as_ref()),
                    Folder::Empty => relocate(command, spare),
                    Folder::Usual | Folder::UsualButConfined => {}
                }
            }
            if conditions.with_bare_environment {
                strip_environment(command);
            }
            if let Some(guesser) = run.upstreams.guesser() {
                guesser.between_calls(conditions.refuses_at_start);
                if conditions.is_watched {
                    guesser.watch(command);
                }
            }
            *command = run.upstreams.apply(tmp.command(command.clone()));
        }
        run.upstreams.reconnect().await;
        Ok(Self {
            endpoint,
            tmp,
            spare_folder,
            issuer,
            traffic_mark: run.upstreams.mark(),
            denials,
            prepared: Instant::now(),
        })
    }

    /// What is known of a start that got as far as `error`.
    pub fn failed(&self, run: &ServerRun, error: OpenError) -> Box<FailedStart> {
        Box::new(FailedStart {
            failure: StartFailure::Open(error),
            exchanges: run.upstreams.since(self.traffic_mark),
            denials: self.denials.since(0),
        })
    }

    fn into_process(self, session: Session, is_sandboxed: bool) -> Process {
        let command = match &self.endpoint {
            Endpoint::Stdio(command) => Some(command),
            Endpoint::Http(http) => http.command.as_ref(),
        };
        Process {
            session,
            opened_in: self.prepared.elapsed(),
            arguments: Builder::new(Path::new(self.tmp.path()), is_sandboxed).started_by(command),
            tmp: self.tmp,
            _spare_folder: self.spare_folder,
            issuer: self.issuer,
            traffic_mark: self.traffic_mark,
            denials: self.denials,
            past: Past {
                traffic_read: self.traffic_mark,
                ..Past::default()
            },
            results: Results::default(),
            cut_off: None,
            has_abandoned_calls: false,
        }
    }
}

pub struct Process {
    // First, so that it ends before its folders go.
    pub session: Session,
    pub opened_in: Duration,
    pub arguments: Builder,
    pub tmp: Tmp,
    _spare_folder: Option<TempDir>,
    pub issuer: Option<Rc<Issuer>>,
    /// Where its traffic begins in the upstreams' log.
    pub traffic_mark: usize,
    pub denials: Denials,
    pub past: Past,
    pub results: Results,
    /// Held once it has had a call that must not reach a live upstream, now or later.
    pub cut_off: Option<CutOff>,
    /// Whether it may still be at work on calls that nobody waits for.
    pub has_abandoned_calls: bool,
}

/// Of the steps that succeeded, by id, for the links of later ones. As text they take a tenth of the memory.
#[derive(Default)]
pub struct Results(HashMap<usize, String>);

impl Results {
    pub fn keep(&mut self, step: usize, result: &Value) {
        self.0.insert(step, result.to_string());
    }

    pub fn answer(&self, step: usize) -> Option<Answer> {
        Some(Answer::of(&serde_json::from_str(self.0.get(&step)?).ok()?))
    }
}

/// What a process had met before its latest request.
#[derive(Default)]
pub struct Past {
    pub hindered: Hindered,
    pub got_guess: bool,
    /// Up to where the upstreams' log has been read for those two.
    pub traffic_read: usize,
    /// What it had printed when its first request came; `None` until then.
    pub start_stderr: Option<String>,
}

pub async fn start(
    run: &ServerRun<'_>,
    log: &Log,
    wanted: Wanted,
    conditions: Conditions,
) -> Result<(Process, Option<ProbeTrouble>), Box<FailedStart>> {
    let launch = Launch::prepare(run, conditions).await?;
    match client::open(
        &launch.endpoint,
        wanted,
        conditions.elicits,
        run.timeout,
        log,
    )
    .await
    {
        Ok((session, trouble)) => Ok((launch.into_process(session, run.is_sandboxed), trouble)),
        Err(error) => Err(launch.failed(run, error)),
    }
}
