//! `init`: writes `smoke.toml` or adds to it, and writes a workflow if asked.

use std::error::Error;
use std::path::{Path, PathBuf};

use super::{CommandResult, Outcome, print};
use crate::config::{self, Config, FILE_NAME};
use crate::files;
use crate::init::{self, Proposal, workflow};
use crate::pattern::compiled;
use crate::process::blocking;
use crate::text::{count, printable, shell_line};

const WORKFLOW_FILE: &str = ".github/workflows/mcp-smoke.yml";

/// Find the servers and clients in this folder, and write them into smoke.toml
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcp-smoke init
  mcp-smoke init --probe examples
  mcp-smoke init --check
  mcp-smoke init --github
  mcp-smoke init --from .vscode/mcp.json")]
pub struct Args {
    /// Search only these files and folders
    #[arg(value_name = "PATH", conflicts_with = "from")]
    paths: Vec<String>,

    /// Import the servers of a host's config (`mcpServers` or `servers`) instead
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,

    /// Build and try each program, keep the form that works, and give each server a first test
    #[arg(long)]
    probe: bool,

    /// Write nothing, and exit 1 if a program is neither a target nor in `exclude`
    #[arg(long, conflicts_with_all = ["from", "probe", "github", "force"])]
    check: bool,

    /// Also write a GitHub Actions workflow; only that, if there is a smoke.toml
    #[arg(long)]
    github: bool,

    /// Where the workflow finds mcp-smoke
    #[arg(long, value_name = "OWNER/REPO@REF", requires = "github", value_parser = action)]
    action: Option<String>,

    /// Replace files that exist; with --github or --probe, never the config
    #[arg(long)]
    force: bool,
}

fn action(text: &str) -> Result<String, &'static str> {
    match compiled!(r"^[\w.-]+/[\w./-]+@[\w./-]+$").is_match(text) {
        true => Ok(text.to_owned()),
        false => Err("expected a repository and a ref, such as acme/mcp-smoke@main"),
    }
}

fn exists(file: &str) -> bool {
    Path::new(file).symlink_metadata().is_ok()
}

pub async fn run(args: Args) -> CommandResult {
    if args.check {
        return args.check(&config::load(None)?).await;
    }
    let keeps_config = args.keeps_config()?;
    let tell = |line| drop(print(format!("  {line}\n")));
    if keeps_config && args.github && !args.probe {
        print(format!("Kept {FILE_NAME}.\n"))?;
    } else {
        args.write_config(keeps_config, tell).await?;
    }
    let mut next = match args.github && keeps_config {
        true => format!("commit {FILE_NAME} and the workflow"),
        false => "mcp-smoke smoke".to_owned(),
    };
    if args.probe {
        print("\nBuilding and starting each server:\n")?;
        if !init::probe(Path::new(FILE_NAME), tell).await? {
            next = "mend that, and run mcp-smoke init --probe again".to_owned();
        }
    }
    if args.github {
        print(args.write_workflow().await?)?;
    }
    print(format!("\nNext: {next}\n"))
}

impl Args {
    /// Whether there is a config to add to. Refuses to replace a file unasked.
    fn keeps_config(&self) -> Result<bool, String> {
        // A file without a single setting, such as an empty one, has nothing to lose.
        let is_blank = std::fs::read(FILE_NAME).is_ok_and(|text| !text.contains(&b'='));
        let is_replaced =
            self.from.is_some() || self.force && (is_blank || !self.github && !self.probe);
        let keeps_config = exists(FILE_NAME) && !is_replaced;
        let wanted = [(FILE_NAME, !keeps_config), (WORKFLOW_FILE, self.github)];
        match wanted.map(|(file, is_wanted)| (is_wanted && exists(file)).then_some(file)) {
            [Some(a), Some(b)] if !self.force => Err(format!(
                "{a} and {b} exist, so nothing was written; --force replaces both"
            )),
            [Some(file), _] | [_, Some(file)] if !self.force => Err(format!(
                "{file} exists, so nothing was written; --force replaces it"
            )),
            _ => Ok(keeps_config),
        }
    }

    /// What the search finds, but for what `config` accounts for.
    async fn discover(&self, config: Option<&Config>) -> Result<Proposal, Box<dyn Error>> {
        let root = config.map_or_else(
            || dunce::canonicalize("."),
            |config| Ok(config.root.clone()),
        )?;
        let mut paths = Vec::new();
        for typed in &self.paths {
            let path = dunce::canonicalize(typed)
                .map_err(|error| format!("cannot search {typed}: {error}"))?;
            if !path.starts_with(&root) {
                return Err(format!(
                    "{typed} is outside {}; run `init` in a folder above it",
                    root.display()
                )
                .into());
            }
            paths.push(path);
        }
        let mut proposal = blocking(move || init::discover(&root, &paths)).await;
        config.inspect(|config| proposal.retain_missing(config));
        Ok(proposal)
    }

    fn command(&self) -> String {
        format!("mcp-smoke init {}", shell_line(&self.paths))
            .trim_end()
            .to_owned()
    }

    async fn check(&self, config: &Config) -> CommandResult {
        let missing = self.discover(Some(config)).await?.candidates;
        if missing.is_empty() {
            return print("Every program is a target, or is in `exclude`.\n");
        }
        let mut text = "Neither a target nor in `exclude`:\n".to_owned();
        text.extend(
            missing
                .iter()
                .map(|candidate| format!("  {}\n", printable(&candidate.path))),
        );
        // `init` writes in the current folder, while the config may lie above it.
        let place = match dunce::canonicalize(".")? == config.root {
            true => String::new(),
            false => format!(", in {}", config.root.display()),
        };
        print(format!("{text}\nNext{place}: {}\n", self.command()))?;
        Ok(Outcome::Failure)
    }

    async fn write_config(&self, keeps_config: bool, tell: impl Fn(String)) -> CommandResult {
        let path = Path::new(FILE_NAME);
        let read = || {
            keeps_config
                .then(|| std::fs::read_to_string(path).ok())
                .flatten()
        };
        let config = keeps_config.then(|| config::load(Some(path))).transpose();
        let config = config
            .map_err(|error| format!("{error}\nMend it, or replace it with `init --force`."))?;
        let existing = read();
        let mut proposal = match &self.from {
            Some(file) => init::import(file, &dunce::canonicalize(".")?)?,
            None => self.discover(config.as_ref()).await?,
        };
        if keeps_config && proposal.candidates.is_empty() {
            return print(format!(
                "Kept {FILE_NAME}, which accounts for every program.\n"
            ));
        }
        if self.probe && self.from.is_none() {
            print("Finding out how each program runs:\n")?;
            init::try_forms(&mut proposal, existing.as_deref(), tell).await?;
            print("\n")?;
        }
        if !keeps_config && proposal.targets().next().is_none() {
            return Err(format!(
                "found no MCP server or client that runs as it is, so nothing was written\n{}\n\
                 A {FILE_NAME} can be this short:\n  [[server]]\n  name = \"mine\"\n  run = \"./my-server\"\n  sandbox = true",
                left_out(&proposal)
            )
            .into());
        }
        let text = proposal.added_to(existing.as_deref()).unwrap_or_default();
        if let Err(error) = config::parse(&text, path, &|name| std::env::var(name).ok())
            && keeps_config
        {
            return Err(
                format!("nothing was added, since that would break {FILE_NAME}: {error}").into(),
            );
        }
        if read() != existing {
            return Err(format!("{FILE_NAME} changed meanwhile, so nothing was added").into());
        }
        write(FILE_NAME, &text)?;
        print(summary(&proposal, keeps_config))
    }

    /// Returns what to say of it.
    async fn write_workflow(&self) -> Result<String, Box<dyn Error>> {
        let config = config::load(Some(Path::new(FILE_NAME))).ok();
        let not_packaged = match config.as_ref().filter(|_| self.probe) {
            Some(config) => (init::packaging_fault(config).await)
                .map(|fault| format!("it fails for {}", printable(&fault))),
            None => Some("only `init --github --probe` tries that".to_owned()),
        };
        let action = self.action.as_deref().unwrap_or(workflow::UNKNOWN_ACTION);
        write(
            WORKFLOW_FILE,
            &workflow::render(action, not_packaged.is_none(), &self.paths),
        )?;
        let mut said = format!("\nWrote {WORKFLOW_FILE}.\n");
        if self.action.is_none() {
            said += "In it, replace OWNER with the account that hosts mcp-smoke.\n";
        }
        said.extend(not_packaged.map(|why| format!("It does not use --packaged, since {why}.\n")));
        if let Some(config) = &config {
            for (toolchain, target) in workflow::missing_toolchains(config) {
                let toolchain = printable(&toolchain);
                said += &format!(
                    "It does not set up {toolchain}, which {target} needs: add a step for that.\n"
                );
            }
            if let missing @ 1.. = self.discover(Some(config)).await?.candidates.len() {
                let (programs, init) = (count(missing, "program"), self.command());
                said += &format!(
                    "It will fail until {FILE_NAME} accounts for {programs} more: run {init}.\n"
                );
            }
        }
        let root = dunce::canonicalize(".")?;
        if !exists(".git") && root.ancestors().any(|dir| dir.join(".git").exists()) {
            said += "GitHub reads workflows only at the repository's root: move it there, and point it at this smoke.toml.\n";
        }
        Ok(said)
    }
}

fn write(file: &str, text: &str) -> Result<(), String> {
    files::replace(Path::new(file), text.as_bytes())
        .map_err(|error| format!("cannot write {file}: {error}"))
}

fn summary(proposal: &Proposal, is_addition: bool) -> String {
    let targets = count(proposal.targets().count(), "target");
    let mut text = match is_addition {
        true => format!("Added {targets} to {FILE_NAME}:\n"),
        false => format!("Wrote {FILE_NAME} with {targets}:\n"),
    };
    for target in proposal.targets() {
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
    let all = [proposal.exclusions(), proposal.notes.clone()].concat();
    let mut text = String::from(if all.is_empty() { "" } else { "\nLeft out:\n" });
    for (what, why) in &all {
        text += &format!("  {}: {}\n", printable(what), printable(why));
    }
    text
}
