//! `doctor`: the toolchains that the targets need, and whether they will do.

use super::selection::Selection;
use super::{CommandResult, Outcome, print};
use crate::config::{ConfigError, Lang};
use crate::process::sandbox;
use crate::text::{count, printable};
use crate::toolchain::{self, Checkup};

const NAMES_SHOWN: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcp-smoke doctor
  mcp-smoke doctor --lang go

Exits 1 if a toolchain that is needed is missing or too old. Without a smoke.toml it shows every
language, and only those given with --lang count as needed.")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(Args { selection }: Args) -> CommandResult {
    let (checkups, are_needed) = match selection.load() {
        Ok(config) => (
            toolchain::check_targets(&selection.targets(&config)?).await,
            true,
        ),
        Err(ConfigError::NotFound(here)) if selection.names.is_empty() => {
            let are_named = !selection.langs.is_empty();
            let named = selection.langs.iter().map(|name| name.parse::<Lang>());
            let mut langs = named.collect::<Result<Vec<_>, _>>()?;
            langs.extend(Lang::all().filter(|_| !are_named));
            (toolchain::check_languages(&langs, &here).await, are_named)
        }
        Err(error) => return Err(error.into()),
    };
    let faults = checkups.iter().filter(|checkup| is_fault(checkup)).count();
    let verdict = match faults {
        0 if checkups.is_empty() => "No toolchain is needed.".to_owned(),
        0 => "Every toolchain is ready.".to_owned(),
        _ => format!("{} to install or update.", count(faults, "toolchain")),
    };
    let sandbox = match sandbox::availability() {
        Ok(()) => "The sandbox is available.".to_owned(),
        Err(why) => format!("The sandbox is not available: {why}."),
    };
    print(format!("{}{sandbox}\n{verdict}\n", table(&checkups)))?;
    Ok(if faults > 0 && are_needed {
        Outcome::Failure
    } else {
        Outcome::Success
    })
}

fn is_fault(checkup: &Checkup) -> bool {
    checkup.problem.is_some() && checkup.need.fallback.is_none()
}

fn table(checkups: &[Checkup]) -> String {
    if checkups.is_empty() {
        return String::new();
    }
    let names = checkups.iter().map(|checkup| checkup.need.program.len());
    let width = names.fold("TOOL".len(), usize::max);
    let line = |text: String| printable(&text) + "\n";
    let row = |[status, tool, version, minimum, users]: [&str; 5]| {
        line(format!(
            "{status:8} {tool:width$}  {version:8}  {minimum:7}  {users}"
        ))
    };
    let mut table = row(["STATUS", "TOOL", "VERSION", "MINIMUM", "NEEDED BY"]);
    for checkup in checkups {
        let Checkup {
            need,
            version,
            problem,
            needed_by,
        } = checkup;
        let status = match (problem, version) {
            (None, _) => "ok",
            _ if !is_fault(checkup) => "optional",
            (_, Some(_)) => "too old",
            (_, None) => "missing",
        };
        let version = version.as_deref().filter(|version| !version.is_empty());
        let minimum = need.minimum.as_deref().unwrap_or("-");
        let mut users = needed_by[..needed_by.len().min(NAMES_SHOWN)].join(", ");
        if needed_by.len() > NAMES_SHOWN {
            users += &format!(" and {} more", needed_by.len() - NAMES_SHOWN);
        }
        table += &row([
            status,
            &need.program,
            version.unwrap_or("-"),
            minimum,
            &users,
        ]);
        if let Some(problem) = problem {
            table += &line(format!(
                "{:9}{problem}; {}",
                "",
                need.fallback.unwrap_or(need.hint)
            ));
        }
    }
    table + "\n"
}
