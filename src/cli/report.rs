//! `report`: the JSON reports of several jobs as one verdict.

use std::fs;
use std::path::PathBuf;

use super::CommandResult;
use super::output::OutputArgs;
use crate::report::json;
use crate::report::merge::{Part, merge};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcp-smoke report shard-*.json --strict
  mcp-smoke report smoke.json --html smoke.html")]
pub struct Args {
    /// Reports written by --json. A shard that is not among them fails the run
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

pub async fn run(args: Args) -> CommandResult {
    let mut parts = Vec::new();
    for path in &args.files {
        let file = path.display().to_string();
        let text = fs::read_to_string(path).map_err(|why| format!("cannot read {file}: {why}"))?;
        let report = json::parse(&text).map_err(|why| format!("{file} {why}"))?;
        parts.push(Part { file, report });
    }
    let report = merge(parts)?;
    args.output.open()?.finish(&report)
}
