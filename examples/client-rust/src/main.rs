//! A command-line chat in which Claude uses the tools of an MCP server.

mod chat;
mod claude;

use std::{env, path::Path, process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::{RoleClient, transport::TokioChildProcess};
use tokio::{process::Command, time::timeout};

const START_TIMEOUT: Duration = Duration::from_secs(20);
/// All that the server gets of our environment, which holds secrets. The last four are for Windows.
const SERVER_VARIABLES: [&str; 10] = [
    "HOME",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "USER",
    "APPDATA",
    "SYSTEMROOT",
    "TEMP",
    "USERPROFILE",
];

type Session = RunningService<RoleClient, ClientConfig>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    if let Err(error) = run().await {
        eprintln!("Error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    let [program, args @ ..] = args.as_slice() else {
        bail!("usage: client-rust COMMAND [ARG...]");
    };
    if Path::new(".env").is_file() {
        // The parser's own message would quote the line, and with it the key.
        dotenvy::from_path(".env").map_err(|error| match error {
            dotenvy::Error::Io(error) => anyhow!("reading .env: {error}"),
            _ => anyhow!("reading .env: expected lines of NAME=value"),
        })?;
    }
    let session = timeout(START_TIMEOUT, connect(program, args))
        .await
        .context("the server did not answer")??;
    let outcome = list_and_chat(&session).await;
    session.cancel().await?;
    outcome
}

async fn connect(program: &str, args: &[String]) -> Result<Session> {
    let extension = Path::new(program).extension().unwrap_or_default();
    let interpreter = match extension.to_ascii_lowercase().to_str() {
        Some("py") if args.is_empty() => Some("python3"),
        Some("js") if args.is_empty() => Some("node"),
        _ => None,
    };
    let mut command = Command::new(interpreter.unwrap_or(program));
    command.args(interpreter.map(|_| program)).args(args);
    let passed = SERVER_VARIABLES.map(|name| Some((name, env::var_os(name)?)));
    command.env_clear().envs(passed.into_iter().flatten());
    let transport = TokioChildProcess::new(command).context(format!("starting {program}"))?;

    let identity = Implementation::new("client-rust", "1.0.0");
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    ClientConfig::new(ClientCapabilities::default(), identity)
        .serve_with_lifecycle(transport, lifecycle)
        .await
        .map_err(|error| match error {
            // This variant's own message leaves out the cause.
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => *fallback,
            error => error,
        })
        .context("connecting to the server")
}

async fn list_and_chat(session: &Session) -> Result<()> {
    let tools = timeout(START_TIMEOUT, session.list_all_tools())
        .await
        .context("the server did not list its tools")?
        .context("listing tools")?;
    let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_ref()).collect();
    println!("Tools: {}", names.join(", "));

    let Some(claude) = claude::Claude::from_env() else {
        println!("ANTHROPIC_API_KEY is not set. Set it, or put it in .env, to chat.");
        return Ok(());
    };
    chat::run(&claude, session, &tools).await
}
