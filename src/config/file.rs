//! `smoke.toml` as it is written. The doc comments are what editors show.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::CallPolicy;
use super::services::ServiceTable;
use super::steps::TestTable;
use super::values::{Arguments, At, Build, Command, Names, Scalar, Timeout};
use crate::mcp::EraChoice;
use crate::outcome::catalogue::host::Host;

pub type Variables = BTreeMap<String, At<Scalar>>;

/// The MCP servers and clients that mcp-smoke builds and tests. Paths are relative to this file.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "smoke.toml")]
pub struct File {
    /// Files and folders whose programs need no target, for `init`. Globs are allowed.
    pub exclude: Vec<String>,
    /// Keys that targets share. A target's own key wins, and tables merge.
    pub defaults: Entry,
    /// The HTTP APIs that targets depend on, by name.
    pub upstream: BTreeMap<String, At<UpstreamTable>>,
    /// Programs such as databases that servers depend on, by name.
    pub service: BTreeMap<String, At<ServiceTable>>,
    /// The servers to test.
    pub server: Vec<At<Entry>>,
    /// The clients to test.
    pub client: Vec<At<Entry>>,
}

// One type serves all three tables; `layout` knows which keys belong in which.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Names the target on the command line and in reports: letters, digits, `-`, `_` and `.`.
    pub name: Option<At<String>>,
    /// The folder in which it is built and run. The default is the folder of this file.
    pub dir: Option<At<PathBuf>>,
    /// Its language, where the manifest in `dir` does not settle it. Any other is a label for `--lang`.
    pub lang: Option<At<String>>,
    /// Replaces the language's own build: a command, or a list of commands. `[]` builds nothing.
    pub build: Option<At<Build>>,
    /// The command that starts it. Optional where the manifest names one entry point.
    pub run: Option<At<Command>>,
    /// Further files and folders that the build or the program reads.
    pub inputs: Option<Vec<At<PathBuf>>>,
    /// Variables for its process. `${NAME}` and `${NAME:-default}` come from the environment.
    pub env: Option<Variables>,
    /// Variables to remove from its environment.
    pub unset: Option<At<Names>>,
    /// The limit on each wait for it, such as "30s". A number is seconds.
    pub timeout: Option<Timeout>,
    /// Ids of checks to silence. The report says that they were ignored.
    pub ignore: Option<Vec<At<String>>>,
    /// Released versions of the MCP SDK, each of which is a further run.
    pub sdk_versions: Option<Vec<At<String>>>,
    /// Test the package that users install, not the checkout.
    pub packaged: Option<bool>,

    /// A Streamable HTTP endpoint. With `run` it may hold `{port}`, which becomes a free port.
    pub url: Option<At<String>>,
    /// Sent with each request to `url`. Their values appear in no report.
    pub headers: Option<At<Variables>>,
    /// Log in to `url`: true, or the client to do it as.
    pub oauth: Option<At<super::oauth::OAuthSetting>>,
    /// A local socket through which `url` is reached.
    pub unix_socket: Option<At<PathBuf>>,
    /// The `[upstream.NAME]` tables that its tools depend on.
    pub upstream: Option<At<Names>>,
    /// Tools that it must list.
    pub expect_tools: Option<Vec<String>>,
    /// For each tool, arguments with which it must succeed: a table, or a string of JSON.
    pub args: Option<BTreeMap<String, Arguments>>,
    /// Which tools are called.
    pub call: Option<CallPolicy>,
    /// Tools that are not called, each with the reason, as in `{ send_fax = "costs money" }`.
    pub except: Option<BTreeMap<String, At<String>>>,
    /// Hosts all of whose rules apply. What one of them would lose fails.
    pub hosts: Option<Vec<Host>>,
    /// Confine it to scratch folders and stand-ins, and call every tool.
    pub sandbox: Option<At<bool>>,
    /// Further files and folders that it may change in the sandbox.
    pub writable: Option<Vec<At<PathBuf>>>,
    /// The `[service.NAME]` tables to start afresh for each process. `{NAME.port}` is the port of each.
    pub services: Option<At<Names>>,
    /// Ports on this machine that it may reach from the sandbox. Their data must be disposable.
    pub ports: Option<Vec<At<i64>>>,
    /// A folder whose content is copied into `{tmp}`, the fresh folder of each process.
    pub seed: Option<At<PathBuf>>,
    /// A command, or a list of commands, to run before each process starts.
    pub setup: Option<At<Build>>,
    /// Tests with steps and assertions. Those in `[defaults]` run on every server.
    pub test: Option<Vec<At<TestTable>>>,
    /// Which eras of the protocol are tested.
    pub era: Option<EraChoice>,
    /// A folder of snapshots that its lists and results are compared with.
    pub snapshot: Option<PathBuf>,
    /// A group of servers that must offer the same tools, under `--deep`.
    pub parity: Option<String>,

    /// Written to its standard input, which is then closed.
    pub stdin: Option<String>,
    /// A further run under `--deep`, against a stand-in for its model's API.
    pub chat: Option<At<ChatTable>>,
    /// It brings its own server. Only its exit status and `contains` are checked.
    pub standalone: Option<At<bool>>,
    /// Text, or a list of texts, that a standalone client must print.
    pub contains: Option<At<Names>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct ChatTable {
    /// What the user types.
    pub stdin: Option<String>,
    /// Applied over the client's own variables.
    pub env: Option<Variables>,
    /// The `[upstream.NAME]` whose fixtures stand in for the model.
    pub upstream: Option<At<String>>,
    /// Tools of the mock server that the client must call.
    pub expect_calls: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as [upstream.NAME]")]
pub struct UpstreamTable {
    /// The base URL of the real service.
    pub url: At<String>,
    /// The variable from which targets read the base URL, if they do.
    pub env: Option<At<String>>,
    /// The folder of fixtures that stand in for the service.
    pub fixtures: Option<At<PathBuf>>,
    /// An OpenAPI 3.0 or 3.1 description, in JSON or YAML, that answers where no fixture does.
    pub openapi: Option<At<PathBuf>>,
    /// A path that answers whenever the service is up. The default is `/`.
    pub health: Option<At<String>>,
}
