//! Where a server is, and how it is started and awaited.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use url::Url;

use super::Authorizer;
use crate::net::{self, FreePort, PORT};
use crate::process::{CommandSpec, Daemon, SpawnError};
use crate::secrets::is_secret_name;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub enum Endpoint {
    Stdio(CommandSpec),
    Http(HttpEndpoint),
}

#[derive(Clone, Debug)]
pub struct HttpEndpoint {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub unix_socket: Option<PathBuf>,
    /// Starts the server; without it, the server is someone else's.
    pub command: Option<CommandSpec>,
    pub authorizer: Option<Rc<dyn Authorizer>>,
}

/// A server that we started, and its port, which is kept for it in case it binds anew.
pub struct Hosted {
    pub daemon: Daemon,
    _port: FreePort,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error("{0}")]
    Unusable(String),
    #[error(
        "something already listens at {0}, and would be tested in the server's place; use {{port}}"
    )]
    Taken(Url),
    #[error("the server did not listen at {url}")]
    NeverListened {
        url: Url,
        status: Option<ExitStatus>,
        stdout: String,
        stderr: String,
    },
}

impl HttpEndpoint {
    /// Whether one of the user's headers is a credential.
    pub fn has_credentials(&self) -> bool {
        let is_one = |name: &str| {
            ["authorization", "cookie"].contains(&&*name.to_ascii_lowercase())
                || is_secret_name(name)
        };
        self.headers.iter().any(|(name, _)| is_one(name))
    }

    /// Whether the server is on this machine.
    pub fn is_local(&self) -> bool {
        let url = net::parse_unfilled(&self.url);
        self.unix_socket.is_some() || url.is_ok_and(|url| net::is_loopback(&url))
    }

    pub(super) async fn start(&self, limit: Duration) -> Result<(Url, Option<Hosted>), StartError> {
        let parse = |url: &str| {
            Url::parse(url).map_err(|error| StartError::Unusable(format!("{url}: {error}")))
        };
        let Some(command) = &self.command else {
            return Ok((parse(&self.url)?, None));
        };
        let port = FreePort::find()
            .map_err(|error| StartError::Unusable(format!("no free port: {error}")))?;
        let url = parse(&self.url.replace(PORT, &port.number.to_string()))?;
        if tokio::time::timeout(limit, self.accepts(&url)).await == Ok(true) {
            return Err(StartError::Taken(url));
        }
        let command = command.clone().filled(PORT, &port.number.to_string());
        let mut daemon = Daemon::spawn(&command)?;
        let listening = async {
            while !self.accepts(&url).await {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        let status = tokio::select! {
            () = listening => return Ok((url, Some(Hosted { daemon, _port: port }))),
            status = daemon.child.exit_within(limit) => status,
        };
        daemon.child.end().await;
        let (stdout, stderr) = (daemon.stdout.text(), daemon.child.stderr().text());
        Err(StartError::NeverListened {
            url,
            status,
            stdout,
            stderr,
        })
    }

    async fn accepts(&self, url: &Url) -> bool {
        if let Some(socket) = &self.unix_socket {
            return tokio::net::UnixStream::connect(socket).await.is_ok();
        }
        let addresses = url.socket_addrs(|| None).unwrap_or_default();
        tokio::net::TcpStream::connect(&addresses[..]).await.is_ok()
    }
}
