//! `report`: the JSON reports of several jobs as one verdict.

use std::fs;
use std::path::PathBuf;

use super::CommandResult;
use super::output::{OutputArgs, unless_none_ran};
use crate::outcome::Report;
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
    // A run that was not split has had this verdict already.
    let must_have_run = parts.iter().all(|part| part.report.shard.is_some())
        && !parts.iter().any(|part| is_build_only(&part.report));
    let report = merge(parts)?;
    match args.output.open()?.finish(&report)? {
        outcome if must_have_run => unless_none_ran(outcome, &report),
        outcome => Ok(outcome),
    }
}

fn is_build_only(report: &Report) -> bool {
    let flags = report.shard.iter().flat_map(|it| it.flags.iter().flatten());
    // Where a report has no flags, its skips name this one.
    let findings = report.targets.iter().flat_map(|target| &target.checks);
    let mut texts = flags.chain(findings.map(|finding| &finding.message));
    texts.any(|text| text.ends_with("--build-only"))
}
