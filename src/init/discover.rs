//! Tells which of a repository's programs are MCP servers and clients, by the code that each uses.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::code::{Code, Source};
use super::proposal::{Proposal, Target};
use super::settings;
use super::tree::{Tree, is_test};
use crate::lang::Lang;
use crate::lang::kit::manifest::{self, file_name, relative};
use crate::lang::kit::{Packages, Program, Project, Signs};
use crate::text::shell_line;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Server,
    Client,
}

struct Found {
    program: Program,
    kind: Kind,
    files: Vec<PathBuf>,
}

/// Reads each file once, and only when it is asked for.
struct Reader<'a> {
    packages: HashMap<Lang, Packages<'a>>,
    owners: HashMap<&'a PathBuf, &'a (Lang, Project)>,
    /// Each with the files that it imports.
    sources: HashMap<PathBuf, (Source, Vec<PathBuf>)>,
}

pub fn discover(root: &Path) -> Proposal {
    let tree = Tree::read(root);
    let owned = tree
        .projects
        .iter()
        .flat_map(|it| it.1.files.iter().map(move |file| (file, it)));
    let mut reader = Reader {
        packages: tree.packages(),
        owners: owned.collect(),
        sources: HashMap::new(),
    };
    let mut proposal = Proposal::default();
    proposal.root = root.to_owned();
    let mut used = BTreeSet::new();
    for &(lang, ref project) in &tree.projects {
        let place = relative(root, &project.dir);
        if is_test(&place) {
            continue;
        }
        let found = reader.mcp_programs(lang, project);
        for one in &found {
            let name = match (found.len(), one.program.name.as_str()) {
                (1, _) => file_name(&project.dir).to_owned(),
                (_, name) if place == "." => name.to_owned(),
                (_, name) => format!("{}-{name}", file_name(&project.dir)),
            };
            let code = reader.code(&one.files, lang);
            match target(&name, &place, project, one, &code, &mut proposal) {
                Ok(target) => proposal.add(target),
                Err(why) if found.len() == 1 => proposal.leave_out(&place, why),
                Err(why) => proposal.leave_out(&format!("{place} ({})", one.program.name), why),
            }
        }
        used.extend(found.into_iter().flat_map(|one| one.files));
    }

    for &(lang, ref project) in &tree.projects {
        let place = relative(root, &project.dir);
        let mut unused = project.files.iter().filter(|file| !used.contains(*file));
        if let Some(file) = unused.find(|file| uses_mcp(file, lang)) {
            let why = if is_test(&place) {
                "it looks like part of a test suite".to_owned()
            } else {
                format!(
                    "{} uses MCP, but no entry point leads to it; it needs `run`",
                    project.relative(file)
                )
            };
            proposal.leave_out(&place, why);
        }
    }
    for (lang, file) in &tree.strays {
        if uses_mcp(file, *lang) {
            let why = "no manifest lists its dependencies; it needs `run`";
            proposal.leave_out(&relative(root, file), why);
        }
    }
    for (dir, lang) in &tree.foreign {
        let why = format!("{lang} needs `build` and `run`");
        proposal.leave_out(&relative(root, dir), why);
    }
    if proposal.targets.is_empty() && proposal.left_out.is_empty() {
        for (lang, project) in &tree.projects {
            if let Some(program) = lang.programs(project).first() {
                let run = toml::Value::from(shell_line(&program.run));
                let why = format!(
                    "its code uses no MCP SDK that `init` knows; if it is a server, try run = {run}"
                );
                proposal.leave_out(&relative(root, &project.dir), why);
            }
        }
    }
    proposal
}

fn target(
    name: &str,
    place: &str,
    project: &Project,
    found: &Found,
    code: &Code,
    proposal: &mut Proposal,
) -> Result<Target, &'static str> {
    let is_server = found.kind == Kind::Server;
    let mut target = Target::new(if is_server { "server" } else { "client" }, name);
    if place != "." {
        target.set("dir", place);
    }
    if Lang::detect(&project.dir).len() > 1 {
        target.set("lang", code.lang.as_str());
    }
    if is_server {
        settings::server(&mut target, &found.program, code, proposal)?;
    } else {
        settings::client(&mut target, &found.program, code)?;
    }
    Ok(target)
}

fn uses_mcp(file: &Path, lang: Lang) -> bool {
    let Signs { server, client, .. } = lang.signs();
    let code = Source::read(file, lang).text;
    server.is_match(&code) || client.is_match(&code)
}

impl Reader<'_> {
    fn mcp_programs(&mut self, lang: Lang, project: &Project) -> Vec<Found> {
        let mut classify = |programs: Vec<Program>| -> Vec<Found> {
            let found = programs
                .into_iter()
                .filter_map(|program| self.classify(program, lang));
            found.collect()
        };
        let mut found = classify(lang.programs(project));
        // A script of a kind that the manifest already has is most likely a tool or a demo.
        let mut scripts = if found.iter().any(|one| one.kind == Kind::Server) {
            Vec::new()
        } else {
            classify(lang.scripts(project))
        };
        scripts.retain(|script| found.iter().all(|one| one.kind != script.kind));
        // A module that another script wraps is the same program.
        let wraps = |outer: &Found, inner: &Found| {
            outer.kind == inner.kind
                && outer.files.len() > inner.files.len()
                && outer.files.contains(&inner.program.entries[0])
        };
        let is_wrapped = |inner| scripts.iter().any(|outer| wraps(outer, inner));
        let mut wrapped = Vec::from_iter(scripts.iter().map(is_wrapped)).into_iter();
        scripts.retain(|_| wrapped.next() == Some(false));
        found.extend(scripts);
        found
    }

    fn classify(&mut self, program: Program, lang: Lang) -> Option<Found> {
        let mut files = manifest::reachable(&program.entries, |file| self.imports(file));
        files.retain(|file| self.sources.contains_key(file));
        let (all, own) = (self.code(&files, lang), self.code(&program.entries, lang));
        let Signs { server, client, .. } = all.signs;
        let kind = match (all.has(server), all.has(client)) {
            (false, false) => return None,
            (true, false) => Kind::Server,
            (false, true) => Kind::Client,
            // A library may hold both sides, and a proxy is a server to its host.
            _ if own.has(server) => Kind::Server,
            _ if own.has(client) || program.name.contains("client") => Kind::Client,
            _ => Kind::Server,
        };
        // Python's servers default to stdio. Elsewhere, code with no transport is a library.
        let connects =
            all.has(all.signs.stdio) || all.has(all.signs.http) || lang.facts().defaults_to_stdio;
        connects.then_some(Found {
            program,
            kind,
            files,
        })
    }

    fn imports(&mut self, file: &Path) -> Vec<PathBuf> {
        let Some(&&(lang, ref project)) = self.owners.get(&file.to_owned()) else {
            return Vec::new();
        };
        let (_, imports) = self.sources.entry(file.to_owned()).or_insert_with(|| {
            let source = Source::read(file, lang);
            let mut imports = lang.imports(file, &source.text, project, &self.packages[&lang]);
            imports.sort();
            imports.dedup();
            (source, imports)
        });
        imports.clone()
    }

    fn code(&self, files: &[PathBuf], lang: Lang) -> Code<'_> {
        let sources = files.iter().filter_map(|file| self.sources.get(file));
        Code {
            sources: sources.map(|(source, _)| source).collect(),
            signs: lang.signs(),
            lang,
        }
    }
}
