//! `report`: the JSON reports of several jobs as one verdict.

use std::path::{Path, PathBuf};
use std::{fs, io};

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

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot read {0}: {1}")]
    Unreadable(String, io::Error),
    #[error("{0} {1}")]
    Invalid(String, json::Error),
}

pub async fn run(args: Args) -> CommandResult {
    let parts = args
        .files
        .iter()
        .map(|path| read(path))
        .collect::<Result<_, _>>()?;
    let report = merge(parts)?;
    args.output.open()?.finish(&report)
}

fn read(path: &Path) -> Result<Part, Error> {
    let file = path.display().to_string();
    let text = fs::read_to_string(path).map_err(|error| Error::Unreadable(file.clone(), error))?;
    let report = json::parse(&text).map_err(|error| Error::Invalid(file.clone(), error))?;
    Ok(Part { file, report })
}
