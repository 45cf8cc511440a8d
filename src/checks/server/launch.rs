//! A server's process, with the folder and the confinement that it gets.

use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::ServerRun;
use super::tmp::Tmp;
use crate::checks::arguments::Builder;
use crate::files::scratch_folder;
use crate::mcp::client::{Endpoint, Session};
use crate::oauth::{ISSUER, Issuer};
use crate::outcome::Finding;
use crate::outcome::catalogue::build::SETUP;
use crate::process::Sandbox;
use crate::upstream::CutOff;

/// The working folder of a start. In any but the usual one, the server's writes are confined, since
/// a relative path such as `tmp/` then names something else than its author meant.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Folder {
    #[default]
    Usual,
    Root,
    /// These two tell whether a start from the root failed for its folder, or for its confinement.
    Empty,
    UsualButConfined,
}

/// How a start differs from the usual one.
#[derive(Clone, Copy, Default)]
pub struct Conditions {
    /// For a server that blocks between its retries of a request that the sandbox refuses.
    pub skips_sleeps: bool,
    pub folder: Folder,
    pub with_bare_environment: bool,
    /// Whether the client declares that it fills forms.
    pub elicits: bool,
}

/// All that a process needs in order to start.
pub struct Launch {
    pub endpoint: Endpoint,
    pub tmp: Tmp,
    spare_folder: Option<TempDir>,
    issuer: Option<Rc<Issuer>>,
    /// Where its traffic begins in the upstreams' log.
    pub traffic_mark: usize,
    prepared: Instant,
}

impl Launch {
    pub async fn prepare(run: &ServerRun<'_>, conditions: Conditions) -> Result<Self, Finding> {
        let mut endpoint = run.endpoint.clone();
        let issuer = Issuer::attach(&mut endpoint, run.timeout, run.upstreams.redactor()).await;
        let issuer =
            issuer.map_err(|error| SETUP.fail(format!("{ISSUER} cannot be used: {error}")))?;
        let command = match &mut endpoint {
            Endpoint::Stdio(command) => Some(command),
            Endpoint::Http(http) => http.command.as_mut(),
        };
        let tmp = Tmp::prepare(run.server, command.as_deref(), run.timeout).await?;
        let spare_folder = (conditions.folder != Folder::Usual)
            .then(scratch_folder)
            .transpose();
        let spare_folder = spare_folder.map_err(|error| SETUP.fail(error.to_string()))?;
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
                command.sandbox = Some(Sandbox {
                    writable,
                    scratch: vec![tmp.path().into()],
                    ports: run.upstreams.ports(),
                    skips_sleeps: conditions.skips_sleeps,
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
                    Folder::Root => super::probes::host_starts::relocate(command, "/".as_ref()),
                    Folder::Empty => super::probes::host_starts::relocate(command, spare),
                    Folder::Usual | Folder::UsualButConfined => {}
                }
            }
            if conditions.with_bare_environment {
                super::probes::host_starts::strip_environment(command);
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
            prepared: Instant::now(),
        })
    }

    pub fn into_process(self, session: Session, is_sandboxed: bool) -> Process {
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
            met_outage: false,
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
    /// Up to where its traffic has been read for `met_outage`.
    pub traffic_mark: usize,
    /// Whether an outage or a made-up reply may have left it in a state that users never see.
    pub met_outage: bool,
    /// Held once it has had a call that must not reach a live upstream, now or later.
    pub cut_off: Option<CutOff>,
    /// Whether it may still be at work on calls that nobody waits for.
    pub has_abandoned_calls: bool,
}
