//! The targets that `init` proposes, and their text in `smoke.toml`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::editing;
use crate::config::{self, usable_name};
use crate::lang::kit::Program;
use crate::pattern::compiled;
use crate::text::{printable, unused};

pub const PROBE_LOOKS: &str = "which `init --probe` looks for unless it is in `exclude`";

#[derive(Default)]
pub struct Proposal {
    pub candidates: Vec<Candidate>,
    /// What has no target and needs no entry in `exclude`, each with the reason.
    pub notes: Vec<(String, String)>,
    /// Variables that stand for secrets, each with what it replaces.
    pub variables: BTreeMap<String, String>,
    pub root: PathBuf,
}

/// What looks like a server or a client.
#[derive(Default)]
pub struct Candidate {
    /// Its entry point or its folder, from the root.
    pub path: String,
    /// The ways in which it might run, the likeliest first.
    pub forms: Vec<Target>,
    /// Why it gets no target. Without a reason, it gets its first form.
    pub left_out: Option<String>,
    /// The folder of its project, and what that starts.
    pub(super) program: Option<(PathBuf, Program)>,
}

impl Candidate {
    pub fn left_out(path: String, why: impl Into<String>) -> Self {
        Self {
            path,
            left_out: Some(why.into()),
            ..Self::default()
        }
    }
}

#[derive(Clone)]
pub struct Target {
    pub kind: &'static str,
    pub name: String,
    lines: Vec<String>,
    pub(super) upstreams: Vec<Upstream>,
}

#[derive(Clone, PartialEq)]
pub struct Upstream {
    pub url: url::Url,
    pub env: Option<String>,
}

impl Target {
    pub fn new(kind: &'static str, name: &str) -> Self {
        let name = Some(usable_name(name)).filter(|name| !name.is_empty());
        Self {
            kind,
            name: name.unwrap_or_else(|| kind.to_owned()),
            lines: Vec::new(),
            upstreams: Vec::new(),
        }
    }

    pub fn set(&mut self, key: &str, value: impl Into<toml::Value>) {
        self.lines.push(format!("{key} = {}", value.into()));
    }

    /// Writes nothing for an empty table.
    pub fn set_table(&mut self, key: &str, pairs: Vec<(String, String)>) {
        let table: toml::Table = pairs
            .into_iter()
            .map(|(name, value)| (name, value.into()))
            .collect();
        if !table.is_empty() {
            self.set(key, table);
        }
    }

    /// As a string where that reads back as the same words, and otherwise as a list.
    pub fn set_run(&mut self, words: Vec<String>) {
        let is_plain = |word: &String| compiled!(r"^[\w./@:{}+-]+$").is_match(word);
        if words.iter().all(is_plain) {
            self.set("run", words.join(" "));
        } else {
            self.set("run", words);
        }
    }

    pub fn comment(&mut self, text: &str) {
        self.lines.push(comment(text));
    }

    pub(super) fn render(&self) -> String {
        let mut text = format!("\n[[{}]]\nname = \"{}\"\n", self.kind, self.name);
        text.extend(self.lines.iter().map(|line| format!("{line}\n")));
        text
    }

    /// Why a config that holds only this target would be refused.
    pub fn fault(&self, root: &Path) -> Option<String> {
        match config::parse(&self.render(), &root.join(config::FILE_NAME), &|_| None) {
            Err(config::ConfigError::Invalid { message, .. }) => Some(message),
            _ => None,
        }
    }
}

const HEADING: &str = "\
# `mcp-smoke smoke` builds and tests these targets. Paths are relative to this file.
# A server can also have expect_tools = [\"search\"] and args.search = { query = \"tides\" }.
";

impl Proposal {
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        let kept = self
            .candidates
            .iter()
            .filter(|candidate| candidate.left_out.is_none());
        kept.filter_map(|candidate| candidate.forms.first())
    }

    /// Each path that gets no target, with the reason. Never its folder, which would hide a new program there.
    pub fn exclusions(&self) -> Vec<(String, String)> {
        let entry = |candidate: &Candidate| {
            Some((
                candidate.path.clone(),
                printable(candidate.left_out.as_ref()?),
            ))
        };
        self.candidates.iter().filter_map(entry).collect()
    }

    /// Gives each candidate a name that neither another one nor `taken` has.
    pub(super) fn name_apart(&mut self, mut taken: HashSet<String>) {
        let (kept, doubtful): (Vec<_>, Vec<_>) =
            (self.candidates.iter_mut()).partition(|candidate| candidate.left_out.is_none());
        for candidate in kept.into_iter().chain(doubtful) {
            let Some(first) = candidate.forms.first() else {
                continue;
            };
            let name = unused(&first.name, |name| taken.contains(name));
            candidate
                .forms
                .iter_mut()
                .for_each(|form| form.name.clone_from(&name));
            taken.insert(name);
        }
    }

    /// `existing`, or a new config, with what is proposed. `None` where it is not TOML.
    pub fn added_to(&self, existing: Option<&str>) -> Option<String> {
        let text = existing.unwrap_or(HEADING);
        let mut upstreams = UpstreamTables::of(text, &self.root);
        let mut targets = String::new();
        for target in self.targets() {
            targets += &target.render();
            targets.extend(upstreams.declare(&target.upstreams).map(|line| line + "\n"));
        }
        if !self.notes.is_empty() && existing.is_none() {
            targets += "\n# Left out:\n";
            for (what, why) in &self.notes {
                targets += &format!("#   {}: {}\n", printable(what), printable(why));
            }
        }
        let exclusions = self.exclusions().into_iter();
        let lines = exclusions.map(|(path, why)| format!("{}, # {why}", toml::Value::from(path)));
        let text = editing::append(text, &(upstreams.added + &targets));
        editing::exclude(&text, &Vec::from_iter(lines))
    }
}

/// The `[upstream.NAME]` tables of a config, and the text of those that it gains.
pub(super) struct UpstreamTables<'a> {
    known: Vec<(String, Option<Upstream>)>,
    root: &'a Path,
    pub added: String,
}

impl<'a> UpstreamTables<'a> {
    pub fn of(text: &str, root: &'a Path) -> Self {
        let config = text
            .trim_start_matches('\u{feff}')
            .parse::<toml::Table>()
            .unwrap_or_default();
        let tables = config.get("upstream").and_then(toml::Value::as_table);
        let known = tables.into_iter().flatten().map(|(name, table)| {
            let text = |key| table.get(key).and_then(toml::Value::as_str);
            let env = text("env").map(str::to_owned);
            let url = text("url").and_then(|url| url.parse().ok());
            (name.clone(), url.map(|url| Upstream { url, env }))
        });
        Self {
            known: known.collect(),
            root,
            added: String::new(),
        }
    }

    /// The line that gives a server these upstreams, if there are any.
    pub fn declare(&mut self, upstreams: &[Upstream]) -> Option<String> {
        let names = Vec::from_iter(upstreams.iter().map(|upstream| self.name_of(upstream)));
        (!names.is_empty()).then(|| format!("upstream = {}", toml::Value::from(names)))
    }

    /// Targets with the same upstream share its table.
    fn name_of(&mut self, upstream: &Upstream) -> String {
        let mut known = self.known.iter();
        if let Some((name, _)) = known.find(|(_, known)| known.as_ref() == Some(upstream)) {
            return name.clone();
        }
        let Upstream { url, env } = upstream;
        let mut labels = url.domain().unwrap_or_default().split('.');
        let label = labels.find(|label| !["api", "www", ""].contains(label));
        let is_taken = |name: &str| self.known.iter().any(|(taken, _)| taken == name);
        let name = unused(label.unwrap_or("api"), is_taken);
        self.known.push((name.clone(), Some(upstream.clone())));

        let text = &mut self.added;
        *text += "\n# While it is down, its callers' errors are skips.\n";
        let openapi = super::openapi::description_of(url, self.root).map(toml::Value::from);
        let url = toml::Value::from(url.as_str().trim_end_matches('/'));
        *text += &format!("[upstream.{name}]\nurl = {url}\n");
        text.extend(openapi.map(|path| format!("openapi = {path}\n")));
        text.extend(env.iter().map(|env| format!("env = \"{env}\"\n")));
        *text += &format!(
            "# fixtures = \"fixtures/{name}\"  # to test offline; fill it with `smoke --upstream record`\n"
        );
        name
    }
}

fn comment(text: &str) -> String {
    format!("# {}", printable(text))
}
