//! What a valid `smoke.toml` means. Paths are absolute and `[defaults]` has been applied.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::Test;
pub use crate::lang::Lang;
use crate::mcp::EraChoice;
use crate::net;
use crate::outcome::catalogue::host::Host;

#[derive(Clone, Debug)]
pub struct Config {
    pub path: PathBuf,
    /// The folder of `path`.
    pub root: PathBuf,
    /// In the order of the file.
    pub targets: Vec<Target>,
    /// Paths or globs, from `root`, of programs that need no target.
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub name: String,
    /// Of its `[[server]]` or `[[client]]` header, from 1.
    pub line: usize,
    pub dir: PathBuf,
    /// As configured or, where there is something to build, as the manifest in `dir` shows.
    pub lang: Option<Lang>,
    /// The name of `lang`, or the label that was given in its place.
    pub label: Option<String>,
    /// Commands that replace the language's own build, run in order.
    pub build: Option<Vec<Vec<String>>>,
    pub run: Option<Vec<String>>,
    /// Further files and folders that the build or the program reads.
    pub inputs: Vec<PathBuf>,
    /// For the subject's process, not its build. `None` removes a variable.
    pub env: BTreeMap<String, Option<String>>,
    pub timeout: Option<Duration>,
    pub ignore: Vec<String>,
    /// Released SDK versions, each of which is a further run.
    pub sdk_versions: Vec<String>,
    /// Whether its package is tested, rather than its checkout.
    pub packaged: bool,
    /// Variables that the target's settings refer to, but that are not set.
    pub missing_variables: Vec<String>,
    /// Values that no report may show: those of headers and of secret-looking variables.
    pub secrets: Vec<String>,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Server(Server),
    Client(Client),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Server {
    /// A Streamable HTTP endpoint. With `run` it may hold `{port}`.
    pub url: Option<String>,
    /// Whether it is we who start the server at `url`.
    pub has_command: bool,
    pub headers: Vec<(String, String)>,
    pub oauth: Option<super::OAuth>,
    pub unix_socket: Option<PathBuf>,
    pub upstreams: Vec<Upstream>,
    /// Every `[upstream.NAME]` of the config, so that a remedy asks for none of them again.
    pub upstream_tables: Arc<[Upstream]>,
    pub expect_tools: Vec<String>,
    /// Arguments that the user vouches for, as an object for each tool.
    pub args: BTreeMap<String, Value>,
    pub call: Option<CallPolicy>,
    /// The reason for each tool that is not to be called.
    pub except: BTreeMap<String, String>,
    pub hosts: Vec<Host>,
    pub sandbox: bool,
    pub writable: Vec<PathBuf>,
    pub services: Vec<super::Service>,
    /// On loopback, with data that the user declares disposable.
    pub ports: Vec<u16>,
    pub seed: Option<PathBuf>,
    pub setup: Vec<Vec<String>>,
    pub tests: Vec<Test>,
    pub era: Option<EraChoice>,
    pub snapshot: Option<PathBuf>,
    pub parity: Option<String>,
}

impl Server {
    /// Why no kernel could confine it, if none could.
    pub fn obstacle_to_sandbox(&self) -> Option<&'static str> {
        let url = self.url.as_deref()?;
        let may_create = |path: &PathBuf| {
            self.writable
                .iter()
                .any(|folder| path.starts_with(folder) && path != folder)
        };
        match &self.unix_socket {
            _ if !self.has_command => Some("it confines only a server that mcp-smoke starts"),
            Some(socket) if may_create(socket) => None,
            Some(_) => Some("the folder of `unix_socket` is not in `writable`"),
            None if net::parse_unfilled(url).is_ok_and(|url| net::is_loopback(&url)) => None,
            None => Some("the server's `url` is not on loopback"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Client {
    pub stdin: String,
    pub chat: Option<Chat>,
    /// For a client that brings its own server, the texts that it must print.
    pub standalone: Option<Vec<String>>,
    pub sandbox: bool,
}

/// A further run of a client, against a stand-in for its model's API.
#[derive(Clone, Debug, PartialEq)]
pub struct Chat {
    pub stdin: String,
    /// Applied over the target's own.
    pub env: BTreeMap<String, Option<String>>,
    pub upstream: Upstream,
    /// Tools of the mock that the client must call.
    pub expect_calls: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Upstream {
    pub name: String,
    pub url: Url,
    /// The variable from which servers read the base URL, if they do.
    pub env: Option<String>,
    pub fixtures: Option<PathBuf>,
    pub openapi: Option<PathBuf>,
    /// A path that answers whenever the service is up.
    pub health: String,
}

/// Which tools are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum CallPolicy {
    /// Only list them.
    None,
    /// Harmless ones, those given arguments, and structured ones that do not seem to write.
    Safe,
    /// Of the structured ones, those marked read-only or given arguments.
    ReadOnly,
    /// Those with an outputSchema or given arguments, destructive ones aside.
    Structured,
    /// Those without an outputSchema too, destructive ones still aside.
    All,
}
