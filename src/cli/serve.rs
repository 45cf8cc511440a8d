//! `serve`: the runner as an MCP server.

use std::path::PathBuf;

use super::{CommandResult, Outcome, invocation};
use crate::config;

/// Offer the runner as a warm MCP server on stdio, for editors and agents
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mcp-smoke serve --prewarm --config path/to/smoke.toml")]
pub struct Args {
    /// The config file [default: smoke.toml, here or in a parent folder]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Build and start the servers now, so that the first run is warm too
    #[arg(long)]
    prewarm: bool,
}

pub async fn run(args: Args) -> CommandResult {
    let path = config::load(args.config.as_deref())?.path;
    let smoke_command = invocation::smoke(Some(&path));
    crate::serve::serve(path, smoke_command, args.prewarm).await;
    Ok(Outcome::Success)
}
