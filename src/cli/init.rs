//! `init`: writes a first `smoke.toml`, and a workflow if asked.

use std::path::{Path, PathBuf};

use super::{CommandResult, print};
use crate::config::FILE_NAME;
use crate::files;
use crate::init::{self, Proposal};
use crate::lang::Lang;
use crate::process::blocking;
use crate::text::{count, printable};

const WORKFLOW_FILE: &str = ".github/workflows/mcp-smoke.yml";
const WORKFLOW: &str = include_str!("../../helpers/templates/workflow.yml");

/// Find the servers and clients in this folder, and write a smoke.toml for them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcp-smoke init
  mcp-smoke init --probe
  mcp-smoke init --github
  mcp-smoke init --from .vscode/mcp.json")]
pub struct Args {
    /// Import the servers of a host's config (`mcpServers` or `servers`) instead
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,

    /// Build and start each server, and add its tools and a first test; to an existing smoke.toml too
    #[arg(long)]
    probe: bool,

    /// Also write a GitHub Actions workflow; only that, if there is a smoke.toml
    #[arg(long)]
    github: bool,

    /// Replace files that exist; with --github or --probe, never the config
    #[arg(long)]
    force: bool,
}

pub async fn run(args: Args) -> CommandResult {
    let exists = |file: &str| Path::new(file).symlink_metadata().is_ok();
    // A file without a single setting, such as an empty one, has nothing to lose.
    let is_blank = std::fs::read(FILE_NAME).is_ok_and(|text| !text.contains(&b'='));
    let only_adds = (args.github || args.probe) && args.from.is_none() && exists(FILE_NAME);
    let keeps_config = only_adds && !(args.force && is_blank);
    let wanted = [(FILE_NAME, !keeps_config), (WORKFLOW_FILE, args.github)];
    let refusal = match wanted.map(|(file, is_wanted)| (is_wanted && exists(file)).then_some(file))
    {
        [Some(a), Some(b)] => Some(format!(
            "{a} and {b} exist, so nothing was written; --force replaces both"
        )),
        [a, b] => a
            .or(b)
            .map(|it| format!("{it} exists, so nothing was written; --force replaces it")),
    };
    if let Some(refusal) = refusal.filter(|_| !args.force) {
        return Err(refusal.into());
    }

    let root = dunce::canonicalize(".")?;
    let mut said = format!("Kept {FILE_NAME}.\n");
    if !keeps_config {
        let folder = root.clone();
        let proposal = match args.from {
            Some(file) => init::import(&file, &root)?,
            None => blocking(move || init::discover(&folder)).await,
        };
        if proposal.targets.is_empty() {
            return Err(format!(
                "found no MCP server or client that runs as it is, so nothing was written\n{}\n\
                 A {FILE_NAME} can be this short:\n  [[server]]\n  name = \"mine\"\n  run = \"./my-server\"\n  sandbox = true",
                left_out(&proposal)
            )
            .into());
        }
        write(FILE_NAME, &proposal.render())?;
        said = summary(&proposal);
    }
    if args.github {
        write(WORKFLOW_FILE, &workflow())?;
        said += &format!("\nWrote {WORKFLOW_FILE}.\n");
        if WORKFLOW.contains("OWNER/") {
            said += "In it, replace OWNER with the account that hosts mcp-smoke.\n";
        }
        if !exists(".git") && root.ancestors().any(|dir| dir.join(".git").exists()) {
            said += "GitHub reads workflows only at the repository's root: move it there, and point it at this smoke.toml.\n";
        }
    }
    if args.github && keeps_config && !args.probe {
        return print(format!(
            "{said}\nNext: commit {FILE_NAME} and the workflow\n"
        ));
    }
    if !args.probe {
        return print(format!("{said}\nNext: mcp-smoke smoke\n"));
    }
    print(format!("{said}\nBuilding and starting each server:\n"))?;
    let tell = |line| drop(print(format!("  {line}\n")));
    let all_started = init::probe(Path::new(FILE_NAME), tell).await?;
    print(if all_started {
        "\nNext: mcp-smoke smoke\n"
    } else {
        "\nNext: mend that, and run mcp-smoke init --probe again\n"
    })
}

fn write(file: &str, text: &str) -> Result<(), String> {
    files::replace(Path::new(file), text.as_bytes())
        .map_err(|error| format!("cannot write {file}: {error}"))
}

fn summary(proposal: &Proposal) -> String {
    let mut text = format!(
        "Wrote {FILE_NAME} with {}:\n",
        count(proposal.targets.len(), "target")
    );
    for target in &proposal.targets {
        text += &format!("  {}  {}\n", target.kind, target.name);
    }
    if !proposal.variables.is_empty() {
        text += "\nSecrets were not copied. Set these variables:\n";
        for (name, purpose) in &proposal.variables {
            text += &format!("  {name}: {}\n", printable(purpose));
        }
    }
    text + &left_out(proposal)
}

fn left_out(proposal: &Proposal) -> String {
    let mut text = String::new();
    if !proposal.left_out.is_empty() {
        text += "\nLeft out:\n";
    }
    for (what, why) in &proposal.left_out {
        text += &format!("  {what}: {why}\n");
    }
    text
}

/// The template, with the steps that languages supply themselves.
fn workflow() -> String {
    let lines = Lang::all().flat_map(|lang| lang.facts().workflow_steps.lines());
    let steps = String::from_iter(lines.map(|line| format!("      {line}\n")));
    WORKFLOW.replace("      # Further toolchains\n", &steps)
}
