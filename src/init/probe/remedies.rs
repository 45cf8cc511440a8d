//! What a server that would not start, or could not store anything, needs to be told.

use std::collections::BTreeSet;
use std::path::Path;

use crate::checks::arguments::REPOSITORY;
use crate::checks::diagnose::printed::missing_variables;
use crate::checks::suite::Explored;
use crate::config::{TMP, Target};
use crate::init::settings::variable_read;
use crate::outcome::{Cause, Finding};
use crate::pattern::compiled;
use crate::secrets::is_secret_name;

const MOST_SOURCES: usize = 500;
const MOST_TRIED: usize = 4;

/// What to set, by what the server printed.
pub fn advice(target: &Target, printed: &str) -> Option<String> {
    let lines = Vec::from_iter(unset(target, printed).map(|name| match name {
        _ if is_secret_name(name) => dummy(name),
        _ if names_a_path(name) => format!("env.{name} = \"{TMP}\""),
        _ => format!("env.{name} = \"…\""),
    }));
    if !lines.is_empty() {
        return Some(format!(
            "it asks for a variable; set {}",
            lines.join(" and ")
        ));
    }
    let usage = compiled!(r"(?im)^\W*usage:.*")
        .find(printed)?
        .as_str()
        .trim();
    Some(format!(
        "it asks for arguments ({usage}); add them to `run`, with {TMP} for a folder"
    ))
}

fn unset<'a>(target: &'a Target, printed: &'a str) -> impl Iterator<Item = &'a str> {
    let names = missing_variables(printed).into_iter();
    names.filter(|it| !target.env.contains_key(*it))
}

fn dummy(name: &str) -> String {
    format!("env.{name} = \"made-up-value\"")
}

/// Lines that give a made-up value to each credential that a server would not start without.
pub fn dummies(target: &Target, explored: &Explored) -> Vec<String> {
    let findings = explored.findings.iter().filter(|_| !explored.has_started);
    let names = BTreeSet::from_iter(findings.flat_map(|it| unset(target, &it.detail)));
    names
        .into_iter()
        .filter(|it| is_secret_name(it))
        .map(dummy)
        .collect()
}

fn names_a_path(name: &str) -> bool {
    compiled!("(?:^|_)(?:PATH|FILE|DIR|DIRECTORY|FOLDER|ROOT|DB|STORE)$").is_match(name)
        && name != "PATH"
}

/// Lines of config that may give the server a place for its files.
pub fn candidates(target: &Target, explored: &Explored) -> Vec<String> {
    let details = explored.findings.iter().map(|it| &it.detail);
    let usage = compiled!(r"(?im)^\W*usage: +(?:\S*/)?([\w.@-]+) [^\n]*(?:dir|folder|path)");
    let program = details
        .chain([&explored.stderr])
        .find_map(|text| usage.captures(text));
    let run = program
        .filter(|_| target.run.is_none())
        .map(|it| format!("run = \"{} {TMP}\"", &it[1]));
    run.into_iter()
        .chain(stores(target, &explored.findings))
        .collect()
}

/// The line that makes a git repository in each process, where calls worked on our sample one.
pub fn repository(explored: &Explored) -> Option<String> {
    let sample = format!("\"{TMP}/{REPOSITORY}\"");
    let mut sent = explored.calls.iter().map(|it| it.arguments.to_string());
    sent.any(|it| it.contains(&sample)).then(|| {
        let commands = [
            "init -q -b main",
            "config user.name test",
            "config user.email test@example.com",
            "commit -q --allow-empty --no-gpg-sign --no-verify -m first",
        ];
        let words = |rest: &str| {
            Vec::from_iter(
                ["git", "-C", TMP]
                    .into_iter()
                    .chain(rest.split(' '))
                    .map(str::to_owned),
            )
        };
        let lines = commands.map(|it| format!("  {},\n", toml::Value::from(words(it))));
        format!("setup = [\n{}]", lines.concat())
    })
}

/// Where the sandbox denied something: lines of `env` that may move it into `{tmp}`.
fn stores(target: &Target, findings: &[Finding]) -> Vec<String> {
    let Some(denial) = findings
        .iter()
        .find(|finding| finding.cause == Cause::Denied)
    else {
        return Vec::new();
    };
    let file = compiled!(r#"/([\w-]+\.\w+)[\w.-]*;"#).captures(&denial.message);
    let line = |name: String| match compiled!("(?:DIR|DIRECTORY|FOLDER|ROOT)$").is_match(&name) {
        false => format!(
            "env.{name} = \"{TMP}/{}\"",
            file.as_ref().map_or("store", |it| &it[1])
        ),
        true => format!("env.{name} = \"{TMP}\""),
    };
    let names = variables_in(&target.dir).into_iter();
    names
        .filter(|it| names_a_path(it) && !target.env.contains_key(it))
        .take(MOST_TRIED)
        .map(line)
        .collect()
}

fn variables_in(dir: &Path) -> BTreeSet<String> {
    let mut walk = ignore::WalkBuilder::new(dir);
    let entries = walk
        .require_git(false)
        .max_filesize(Some(1 << 20))
        .filter_entry(|it| it.file_name() != "node_modules")
        .build();
    let texts = entries
        .flatten()
        .take(MOST_SOURCES)
        .filter_map(|it| std::fs::read_to_string(it.path()).ok());
    texts
        .flat_map(|text| {
            Vec::from_iter(
                variable_read()
                    .captures_iter(&text)
                    .map(|it| it[1].to_owned()),
            )
        })
        .collect()
}
