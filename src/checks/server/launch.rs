//! A server's process, with the folder and the confinement that it gets.

use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::ServerRun;
use super::arguments::Builder;
use crate::checks::printed;
use crate::config::{Server, TMP};
use crate::files::scratch_folder;
use crate::mcp::client::{Endpoint, Session};
use crate::oauth::{ISSUER, Issuer};
use crate::outcome::Finding;
use crate::outcome::catalogue::build::SETUP;
use crate::process::{self, CommandSpec, Sandbox, describe_exit};
use crate::text::shell_line;

/// What `{tmp}` stands for in one process.
pub struct Tmp {
    path: String,
    _folder: TempDir,
}

impl Tmp {
    /// A fresh folder with the server's `seed` in it, after its `setup` has run beside `command`.
    pub async fn prepare(
        server: &Server,
        command: Option<&CommandSpec>,
        limit: Duration,
    ) -> Result<Self, Finding> {
        let failed = |error| SETUP.fail(format!("{TMP} could not be prepared: {error}"));
        let folder = scratch_folder().map_err(failed)?;
        // Servers compare real paths, and the system's folder may lie behind a link.
        let path = dunce::canonicalize(folder.path()).map_err(failed)?;
        let tmp = Self {
            path: path.display().to_string(),
            _folder: folder,
        };
        if let Some(seed) = server.seed.clone() {
            process::blocking(move || copy_folder(&seed, &path))
                .await
                .map_err(failed)?;
        }
        for words in &server.setup {
            let mut step = command.cloned().unwrap_or_default();
            step.argv.clone_from(words);
            step.dir = step.project.take().unwrap_or(step.dir);
            let shown = shell_line(words);
            let step = tmp.command(step);
            let done = tokio::time::timeout(limit, process::output(&step)).await;
            let done = done.map_err(|_| SETUP.fail(format!("`{shown}` did not end in time")))?;
            let done = done.map_err(|error| SETUP.fail(error.to_string()))?;
            if !done.succeeded() {
                let (exit, cause) = (describe_exit(done.status), printed::cause(&done.stderr));
                let finding = SETUP.fail(format!("`{shown}` {exit}{cause}"));
                return Err(finding
                    .output("stdout", &done.stdout)
                    .output("stderr", &done.stderr));
            }
        }
        Ok(tmp)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn command(&self, command: CommandSpec) -> CommandSpec {
        command.filled(TMP, &self.path)
    }

    pub fn filled(&self, value: &Value) -> Value {
        replaced(value, TMP, &self.path)
    }

    /// With `{tmp}` for the folder, so that it holds in the next process too.
    pub fn portable(&self, value: &Value) -> Value {
        replaced(value, &self.path, TMP)
    }
}

/// Links stay links, and files keep their modes.
fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, copy) = (entry.path(), to.join(entry.file_name()));
        match entry.file_type()? {
            kind if kind.is_dir() => {
                fs::create_dir(&copy).and_then(|()| copy_folder(&source, &copy))?
            }
            kind if kind.is_symlink() => std::os::unix::fs::symlink(fs::read_link(source)?, copy)?,
            kind if kind.is_file() => drop(fs::copy(source, copy)?),
            _ => {}
        }
    }
    Ok(())
}

fn replaced(value: &Value, from: &str, to: &str) -> Value {
    match value {
        Value::String(text) => text.replace(from, to).into(),
        Value::Array(items) => items.iter().map(|item| replaced(item, from, to)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| (key.clone(), replaced(member, from, to)))
            .collect(),
        other => other.clone(),
    }
}

/// How a start differs from the usual one.
#[derive(Clone, Copy, Default)]
pub struct Conditions {
    /// For a server that blocks between its retries of a request that the sandbox refuses.
    pub skips_sleeps: bool,
    pub from_root_folder: bool,
    pub with_bare_environment: bool,
    /// Whether the client declares that it fills forms.
    pub elicits: bool,
}

/// All that a process needs in order to start.
pub struct Launch {
    pub endpoint: Endpoint,
    pub tmp: Tmp,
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
        if let Some(command) = command {
            if run.is_sandboxed {
                let mut writable = run.server.writable.clone();
                // Only what exists can be opened up, and an empty file may not be what it expects.
                for path in writable
                    .iter()
                    .filter(|path| !path.exists() && path.extension().is_none())
                {
                    let _ = fs::create_dir_all(path);
                }
                writable.push(tmp.path().into());
                command.sandbox = Some(Sandbox {
                    writable,
                    ports: run.upstreams.ports(),
                    skips_sleeps: conditions.skips_sleeps,
                });
                // A launcher would otherwise wait long for a registry that it cannot reach.
                for name in ["npm_config_offline", "UV_OFFLINE"] {
                    command
                        .env
                        .entry(name.into())
                        .or_insert(Some("true".into()));
                }
            }
            super::probes::host_starts::apply(conditions, command);
            *command = run.upstreams.apply(tmp.command(command.clone()));
        }
        run.upstreams.allow_live(true);
        Ok(Self {
            endpoint,
            tmp,
            issuer,
            traffic_mark: run.upstreams.mark(),
            prepared: Instant::now(),
        })
    }

    pub fn into_process(self, session: Session, is_sandboxed: bool) -> Process {
        Process {
            session,
            opened_in: self.prepared.elapsed(),
            arguments: Builder::new(Path::new(self.tmp.path()), is_sandboxed),
            tmp: self.tmp,
            issuer: self.issuer,
            traffic_mark: self.traffic_mark,
            met_outage: false,
            is_cut_off: false,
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
    pub issuer: Option<Rc<Issuer>>,
    /// Up to where its traffic has been read for `met_outage`.
    pub traffic_mark: usize,
    /// Whether an outage or a made-up reply may have left it in a state that users never see.
    pub met_outage: bool,
    /// Whether it had a call that must not reach a live upstream, now or later.
    pub is_cut_off: bool,
    /// Whether it may still be at work on calls that nobody waits for.
    pub has_abandoned_calls: bool,
}
