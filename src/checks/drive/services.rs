//! The programs, such as databases, that each process of a server gets afresh.

use std::path::Path;
use std::time::Duration;

use humantime::format_duration;
use tempfile::TempDir;
use tokio::net::TcpStream;

use super::relocation::relocate;
use super::setup::run_setup;
use crate::checks::diagnose::printed;
use crate::checks::trace::SetupError;
use crate::config::{self, TMP};
use crate::files::scratch_folder;
use crate::net::{FreePort, PORT};
use crate::pattern::compiled;
use crate::process::{self, Account, CommandSpec, Daemon, describe_exit};

const POLL: Duration = Duration::from_millis(20);
/// These load a dump from their working folder, and replace it when they stop.
const STORE_WHERE_THEY_RUN: [&str; 2] = ["redis-server", "valkey-server"];

/// Stopped on drop.
pub struct Service {
    /// What stands for `port` in the settings of the server.
    pub placeholder: String,
    pub port: FreePort,
    daemon: Daemon,
    _folder: TempDir,
}

impl Service {
    /// Its commands may name the ports of `earlier` services.
    pub async fn start(
        settings: &config::Service,
        earlier: &[Self],
        limit: Duration,
    ) -> Result<Self, SetupError> {
        let mut started = Self::start_as(Account::Ours, settings, earlier, limit).await;
        if started.as_ref().is_err_and(refuses_root) {
            started = Self::start_as(Account::Nobody, settings, earlier, limit).await;
        }
        started.map_err(|error| SetupError {
            problem: format!(
                "the service `{}` did not start, so the server was not tested: {}",
                settings.name, error.problem
            ),
            ..error
        })
    }

    async fn start_as(
        account: Account,
        settings: &config::Service,
        earlier: &[Self],
        limit: Duration,
    ) -> Result<Self, SetupError> {
        let unprepared = |error| format!("it could not be given a folder and a port: {error}");
        let folder = scratch_folder().map_err(unprepared)?;
        let port = FreePort::find().map_err(unprepared)?;
        account.take_over(folder.path());
        let command_of = |words: &[String]| {
            let command = CommandSpec {
                service_account: Some(account),
                ..CommandSpec::new(words, &settings.dir)
            };
            with_ports(command, earlier)
                .filled(PORT, &port.number.to_string())
                .filled(&settings.placeholder(), &port.number.to_string())
                .filled(TMP, &folder.path().to_string_lossy())
        };
        for words in &settings.setup {
            run_setup(&command_of(words), words, limit).await?;
        }
        let mut command = command_of(&settings.run);
        let program = Path::new(&settings.run[0]);
        if (STORE_WHERE_THEY_RUN.iter()).any(|name| program.ends_with(name)) {
            relocate(&mut command, folder.path());
        }
        let ready = settings.ready.as_deref().map(command_of);
        let mut service = Self {
            placeholder: settings.placeholder(),
            port,
            daemon: Daemon::spawn(&command).map_err(|error| error.to_string())?,
            _folder: folder,
        };
        service.await_ready(ready.as_ref(), limit).await?;
        Ok(service)
    }

    async fn await_ready(
        &mut self,
        ready: Option<&CommandSpec>,
        limit: Duration,
    ) -> Result<(), SetupError> {
        let (port, child) = (self.port.number, &mut self.daemon.child);
        let mut obstacle = match ready {
            Some(_) => "`ready` did not end".to_owned(),
            None => format!("nothing listened at 127.0.0.1:{port}"),
        };
        let asking = async {
            loop {
                if let Some(ready) = ready {
                    let asked = process::output(ready).await?;
                    if asked.succeeded() {
                        return Ok::<_, process::SpawnError>(());
                    }
                    let cause = printed::cause(&(asked.stdout + &asked.stderr));
                    obstacle = format!("`ready` {}{cause}", describe_exit(asked.status));
                } else if TcpStream::connect(("127.0.0.1", port)).await.is_ok() {
                    return Ok(());
                }
                tokio::time::sleep(POLL).await;
            }
        };
        let status = tokio::select! {
            asked = asking => return asked.map_err(|error| error.to_string().into()),
            status = child.exit_within(limit) => status,
        };
        child.end().await;
        self.daemon.stdout.settle().await;
        let (stdout, stderr) = (self.daemon.stdout.text(), child.stderr().text());
        let problem = match status {
            None => format!("after {}, {obstacle}", format_duration(limit)),
            Some(status) if status.success() => {
                "`run` ended before it was ready; it must stay in the foreground".into()
            }
            Some(status) => format!("`run` {}{}", describe_exit(status), printed::cause(&stderr)),
        };
        Err(SetupError {
            problem,
            stdout,
            stderr,
        })
    }

    pub fn has_exited(&mut self) -> bool {
        self.daemon.child.has_exited().is_some()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.daemon.stop();
    }
}

pub fn with_ports(command: CommandSpec, services: &[Service]) -> CommandSpec {
    services.iter().fold(command, |command, service| {
        command.filled(&service.placeholder, &service.port.number.to_string())
    })
}

/// As PostgreSQL, MySQL and memcached do.
fn refuses_root(error: &SetupError) -> bool {
    let refusal = compiled!(r#"\bas root\b|"root""#);
    refusal.is_match(&error.stderr) || refusal.is_match(&error.stdout)
}
