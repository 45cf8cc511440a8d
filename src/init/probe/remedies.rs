//! What a server that would not start, or could not store anything, needs to be told.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::database::Database;
use crate::checks::arguments::REPOSITORY;
use crate::checks::diagnose::printed::missing_variables;
use crate::checks::suite::Explored;
use crate::config::{TMP, Target};
use crate::init::code::Source;
use crate::init::proposal::Upstream;
use crate::init::settings::{upstreams_of, variable_read};
use crate::lang::Lang;
use crate::lang::kit::extension;
use crate::outcome::{Cause, Finding};
use crate::pattern::compiled;
use crate::secrets::is_secret_name;
use crate::upstream::Exchange;

const MOST_SOURCES: usize = 500;
const MOST_TRIED: usize = 4;

/// What to set, by what the server printed.
pub fn advice(target: &Target, printed: &str) -> Option<String> {
    if let Some(database) = Database::needed(target, printed) {
        return Some(database.advice());
    }
    let lines = Vec::from_iter(unset(target, printed).iter().map(|name| match name {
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
    let usage = usage(printed)?;
    Some(format!(
        "it asks for arguments ({usage}); add them to `run`, with {TMP} for a folder"
    ))
}

pub fn usage(printed: &str) -> Option<&str> {
    let line = compiled!(r"(?im)^\W*usage(: +\S.*| of \S+:)").find(printed)?;
    Some(line.as_str().trim())
}

/// The variables that a server complains of, and that its target does not set.
pub fn unset(target: &Target, printed: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::from_iter(missing_variables(printed).into_iter().map(str::to_owned));
    // A library of settings names its field, which is the end of a variable's name.
    if compiled!(r"validation errors? for \w*(Settings|Config)").is_match(printed) {
        let sources = sources_in(&target.dir).join("\n");
        let prefix = compiled!(r#"env_prefix\W+(\w+)["']"#).captures(&sources);
        let prefix = prefix.as_ref().map_or("", |found| &found[1]);
        let fields = compiled!(r"(?m)^(\w+)\n\s+Field required").captures_iter(printed);
        names.extend(fields.map(|field| format!("{prefix}{}", &field[1]).to_uppercase()));
    }
    // Whatever the words around it, the last line may name one that the code reads.
    if let Some(last) = printed.lines().last().filter(|_| names.is_empty()) {
        let words = BTreeSet::from_iter(
            compiled!(r"\b[A-Z][A-Z0-9_]+\b")
                .find_iter(last)
                .map(|word| word.as_str().to_owned()),
        );
        if !words.is_empty() {
            names.extend(words.intersection(&variables_in(&target.dir)).cloned());
        }
    }
    names.retain(|name| !target.env.contains_key(name));
    names
}

/// Whether the probe has anything to try on a start that failed so.
pub fn can_mend(target: &Target, failure: &Finding) -> bool {
    let names = unset(target, &failure.detail);
    let explored = Explored {
        findings: vec![failure.clone()],
        ..Explored::default()
    };
    !names.is_empty() && names.iter().all(|name| is_secret_name(name))
        || !candidates(target, &explored).is_empty()
        || Database::needed(target, &failure.detail).is_some()
}

fn dummy(name: &str) -> String {
    format!("env.{name} = \"made-up-value\"")
}

/// Lines that give a made-up value to each credential that a start or a call asks for.
pub fn dummies(target: &Target, explored: &Explored) -> Vec<String> {
    let findings = explored
        .findings
        .iter()
        .filter(|it| !explored.has_started || it.cause == Cause::Needs);
    let names = BTreeSet::from_iter(findings.flat_map(|it| unset(target, &it.detail)));
    names
        .into_iter()
        .filter(|it| is_secret_name(it))
        .map(|name| dummy(&name))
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

fn files_in(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let mut walk = ignore::WalkBuilder::new(dir);
    let entries = walk
        .require_git(false)
        .max_filesize(Some(1 << 20))
        .filter_entry(|it| it.file_name() != "node_modules")
        .build();
    entries
        .flatten()
        .take(MOST_SOURCES)
        .map(ignore::DirEntry::into_path)
}

pub fn sources_in(dir: &Path) -> Vec<String> {
    files_in(dir).flat_map(std::fs::read_to_string).collect()
}

pub fn variables_in(dir: &Path) -> BTreeSet<String> {
    let sources = sources_in(dir);
    let reads = sources
        .iter()
        .flat_map(|text| variable_read().captures_iter(text));
    reads.map(|read| read[1].to_owned()).collect()
}

/// The APIs that the server tried to reach, each with the variable for it that the sources show.
pub fn upstreams(target: &Target, explored: &Explored, exchanges: &[Exchange]) -> Vec<Upstream> {
    let sent: String = explored
        .tools
        .iter()
        .map(|(_, arguments)| arguments.to_string())
        .collect();
    // Registries are asked for updates, and the others are ours, or of this machine.
    let is_no_api =
        compiled!(r"^(pypi\.org|registry\.npmjs\.org|localhost|(.*\.)?example\.(com|org|net))$");
    let origins = BTreeSet::from_iter(exchanges.iter().filter_map(Exchange::undeclared_origin));
    let urls = origins
        .iter()
        .filter_map(|origin| url::Url::parse(origin).ok());
    let urls = urls.filter(|url| {
        url.domain()
            .is_some_and(|host| !is_no_api.is_match(host) && !sent.contains(host))
    });
    let urls = Vec::from_iter(urls);
    if urls.is_empty() {
        return Vec::new();
    }
    let sources = files_in(&target.dir).filter_map(|file| {
        let lang = Lang::all().find(|lang| lang.facts().extensions.contains(&extension(&file)))?;
        Some(Source::read(&file, lang))
    });
    let sources = Vec::from_iter(sources);
    let written = upstreams_of(&Vec::from_iter(&sources));
    let upstreams = urls.into_iter().map(|url| {
        let known = written
            .iter()
            .find(|known| known.url.origin() == url.origin());
        known.cloned().unwrap_or(Upstream { url, env: None })
    });
    upstreams.collect()
}
