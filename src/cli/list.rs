//! `list`: the targets of `smoke.toml`, for people and for CI.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::selection::Selection;
use super::{CommandResult, print};
use crate::config::Target;
use crate::runner::kind_of;
use crate::text::printable;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcp-smoke list
  mcp-smoke list --lang py,ts --format json
  echo \"matrix=$(mcp-smoke list --format github-matrix)\" >> \"$GITHUB_OUTPUT\"")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,

    /// How to print them
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Aligned columns
    Table,
    /// An array with the name, kind, language, folder and line of each target
    Json,
    /// One line for a workflow's `strategy.matrix`, with an entry for each language
    GithubMatrix,
}

pub async fn run(args: Args) -> CommandResult {
    let config = args.selection.load()?;
    let targets = args.selection.targets(&config)?;
    print(match args.format {
        Format::Table => table(&targets, &config.root),
        Format::Json => format!("{:#}\n", array(&targets, &config.root)),
        Format::GithubMatrix => format!("{}\n", matrix(&targets)),
    })
}

fn lang(target: &Target) -> &str {
    target.label.as_deref().unwrap_or("other")
}

fn dir(target: &Target, root: &Path) -> String {
    match target.dir.strip_prefix(root) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        inside => inside.unwrap_or(&target.dir).display().to_string(),
    }
}

fn table(targets: &[&Target], root: &Path) -> String {
    let names = targets.iter().map(|target| target.name.chars().count());
    let width = names.fold("NAME".len(), usize::max);
    let row = |name: &str, kind: &str, lang: &str, dir: &str| {
        format!("{name:width$}  {kind:6}  {lang:10}  {dir}\n")
    };
    let mut table = row("NAME", "KIND", "LANG", "DIR");
    for target in targets {
        let dir = printable(&dir(target, root));
        table += &row(
            &target.name,
            kind_of(target).as_str(),
            &printable(lang(target)),
            &dir,
        );
    }
    table
}

fn array(targets: &[&Target], root: &Path) -> Value {
    let entries = targets.iter().map(|target| {
        json!({
            "name": target.name,
            "kind": kind_of(target).as_str(),
            "lang": target.label,
            "dir": dir(target, root),
            "line": target.line,
        })
    });
    entries.collect()
}

fn matrix(targets: &[&Target]) -> Value {
    let mut by_lang = BTreeMap::<_, Vec<_>>::new();
    for target in targets {
        by_lang
            .entry(lang(target))
            .or_default()
            .push(target.name.as_str());
    }
    let entries = by_lang
        .into_iter()
        .map(|(lang, names)| json!({"lang": lang, "targets": names.join(" ")}));
    json!({"include": entries.collect::<Value>()})
}
