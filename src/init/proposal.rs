//! The targets that `init` proposes, and their text in `smoke.toml`.

use std::collections::{BTreeMap, HashSet};

use crate::config::{self, usable_name};
use crate::pattern::compiled;
use crate::text::printable;

#[derive(Default)]
pub struct Proposal {
    pub targets: Vec<Target>,
    upstreams: Vec<(String, Upstream)>,
    /// What looks like a server or client but has no target, each with the reason.
    pub left_out: Vec<(String, String)>,
    /// Variables that stand for secrets, each with what it replaces.
    pub variables: BTreeMap<String, String>,
    names: HashSet<String>,
    /// Of the repository in which descriptions of upstreams are looked for.
    pub root: std::path::PathBuf,
}

pub struct Target {
    pub kind: &'static str,
    pub name: String,
    lines: Vec<String>,
}

#[derive(PartialEq)]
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

    fn render(&self) -> String {
        let mut text = format!("\n[[{}]]\nname = \"{}\"\n", self.kind, self.name);
        text.extend(self.lines.iter().map(|line| format!("{line}\n")));
        text
    }

    /// Why a config that holds only this target would be refused.
    pub fn fault(&self, root: &std::path::Path) -> Option<String> {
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
    pub fn add(&mut self, mut target: Target) {
        target.name = unused(&target.name, |name| self.names.contains(name));
        self.names.insert(target.name.clone());
        self.targets.push(target);
    }

    pub fn leave_out(&mut self, what: &str, why: impl Into<String>) {
        let [what, why] = [what, &why.into()].map(printable);
        self.left_out.push((what, why));
    }

    /// Returns the name of its table, which targets with the same upstream share.
    pub fn declare(&mut self, upstream: Upstream) -> String {
        if let Some((name, _)) = self.upstreams.iter().find(|(_, known)| *known == upstream) {
            return name.clone();
        }
        let mut labels = upstream.url.domain().unwrap_or_default().split('.');
        let label = labels.find(|label| !["api", "www", ""].contains(label));
        let is_taken = |name: &str| self.upstreams.iter().any(|(taken, _)| taken == name);
        let name = unused(label.unwrap_or("api"), is_taken);
        self.upstreams.push((name.clone(), upstream));
        name
    }

    pub fn render(&self) -> String {
        let mut text = HEADING.to_owned();
        for (name, Upstream { url, env }) in &self.upstreams {
            text += "\n# Found in the sources. While it is down, its callers' errors are skips.\n";
            let openapi = super::openapi::description_of(url, &self.root).map(toml::Value::from);
            let url = toml::Value::from(url.as_str().trim_end_matches('/'));
            text += &format!("[upstream.{name}]\nurl = {url}\n");
            text.extend(openapi.map(|path| format!("openapi = {path}\n")));
            text.extend(env.iter().map(|env| format!("env = \"{env}\"\n")));
            text += &format!(
                "# fixtures = \"fixtures/{name}\"  # to test offline; fill it with `smoke --upstream record`\n"
            );
        }
        text.extend(self.targets.iter().map(Target::render));
        if !self.left_out.is_empty() {
            text += "\n# Left out:\n";
            for (what, why) in &self.left_out {
                text += &format!("#   {what}: {why}\n");
            }
        }
        text
    }
}

fn comment(text: &str) -> String {
    format!("# {}", printable(text))
}

fn unused(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut number) = (wanted.to_owned(), 1);
    while is_taken(&name) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}
