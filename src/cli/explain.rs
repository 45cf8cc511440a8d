//! `explain`: the catalogue of checks, in the terminal.

use console::style;

use super::{CommandResult, print};
use crate::outcome::catalogue::{self, Check, SECTIONS};
use crate::text::excerpt;

const WIDTH: usize = 100;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcp-smoke explain wire.framing
  mcp-smoke explain")]
pub struct Args {
    /// The id that a report shows. Without one, all checks are listed
    id: Option<String>,
}

pub async fn run(args: Args) -> CommandResult {
    print(match args.id {
        Some(id) => describe(catalogue::look_up(&id)?),
        None => list(),
    })
}

fn describe(check: &Check) -> String {
    let [id, basis, fix] = [check.id, "Basis:", "Fix:"].map(|text| style(text).bold());
    format!(
        "{id}\n\n{}\n\n{basis} {}\n\n{fix} {}\n",
        check.meaning, check.basis, check.fix
    )
}

fn list() -> String {
    let width = catalogue::all()
        .map(|check| check.id.len())
        .max()
        .unwrap_or(0);
    let mut text = String::new();
    for &(title, checks) in SECTIONS {
        text += &format!("{}\n", style(title).bold());
        for check in checks {
            text += &excerpt(
                &format!("  {:width$}  {}", check.id, check.meaning),
                WIDTH - 1,
            );
            text.push('\n');
        }
        text.push('\n');
    }
    text + "`mcp-smoke explain ID` describes one in full.\n"
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const INTRODUCTION: &str = "# Checks

<!-- Made from src/outcome/catalogue by `UPDATE_DOCS=1 cargo test checks_page`. -->

Every finding carries one of these ids, and ids never change. `mcp-smoke explain ID` prints the same text. `ignore = [\"ID\"]` on a target silences a check, and the report says so.

| Status | Meaning |
|---|---|
| fail | A MUST of the specification is broken in a way that clients meet in ordinary use, or an official SDK client rejects it. |
| warn | A SHOULD is broken, or some hosts refuse it, and the author can fix it. |
| skip | The check applies but could not be made. The finding says why, and what would make it possible. |
| pass | It was verified. |

A target's status is that of its worst check, in the order above. `--strict` fails a run on warnings and skips too, but for `upstream.outage`.
";

    fn page() -> String {
        let mut page = INTRODUCTION.to_owned();
        for &(title, checks) in SECTIONS {
            page += &format!("\n## {title}\n");
            for Check {
                id,
                meaning,
                basis,
                fix,
            } in checks
            {
                page += &format!(
                    "\n### `{id}`\n\n{meaning}\n\n- **Basis:** {basis}\n- **Fix:** {fix}\n"
                );
            }
        }
        page
    }

    #[test]
    fn checks_page_matches_the_catalogue() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/checks.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, page()).unwrap();
        }
        let saved = std::fs::read_to_string(path).unwrap();
        assert!(
            saved.lines().eq(page().lines()),
            "docs/reference/checks.md is stale: run `UPDATE_DOCS=1 cargo test checks_page`"
        );
    }

    #[test]
    fn ids_are_unique_and_can_be_typed() {
        let form = regex::Regex::new(r"^[a-z]+\.[a-z0-9]+([-_.][a-z0-9]+)*$").unwrap();
        let mut seen = HashSet::new();
        for Check { id, .. } in catalogue::all() {
            assert!(seen.insert(id), "{id} is declared twice");
            assert!(form.is_match(id), "{id} is not like area.name");
        }
    }
}
