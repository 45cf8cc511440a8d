//! Tells which of a repository's programs are MCP servers and clients, by the code that each uses.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::code::{Code, Source};
use super::languages::{self, Program, Signs};
use super::proposal::{Proposal, Target};
use super::settings;
use super::tree::{Project, Tree, is_test, relative};
use crate::config::Lang;
use crate::toolchain::detect;
use crate::toolchain::manifest::{self, file_name};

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
    tree: &'a Tree,
    owners: HashMap<&'a Path, &'a Project>,
    /// Each with the files that it imports.
    sources: HashMap<PathBuf, (Source, Vec<PathBuf>)>,
}

pub fn discover(root: &Path) -> Proposal {
    let tree = Tree::read(root);
    let owned = tree.projects.iter().flat_map(|project| {
        project
            .files
            .iter()
            .map(move |file| (file.as_path(), project))
    });
    let mut reader = Reader {
        tree: &tree,
        owners: owned.collect(),
        sources: HashMap::new(),
    };
    let mut proposal = Proposal::default();
    let mut used = BTreeSet::new();
    for project in &tree.projects {
        let place = relative(root, &project.dir);
        if is_test(&place) {
            continue;
        }
        let found = reader.mcp_programs(project);
        for one in &found {
            let name = match (found.len(), one.program.name.as_str()) {
                (1, _) => file_name(&project.dir).to_owned(),
                (_, name) if place == "." => name.to_owned(),
                (_, name) => format!("{}-{name}", file_name(&project.dir)),
            };
            let code = reader.code(&one.files, project.lang);
            match target(&name, &place, project, one, &code, &mut proposal) {
                Ok(target) => proposal.add(target),
                Err(why) if found.len() == 1 => proposal.leave_out(&place, why),
                Err(why) => proposal.leave_out(&format!("{place} ({})", one.program.name), why),
            }
        }
        used.extend(found.into_iter().flat_map(|one| one.files));
    }

    for project in &tree.projects {
        let place = relative(root, &project.dir);
        let mut unused = project.files.iter().filter(|file| !used.contains(*file));
        if let Some(file) = unused.find(|file| uses_mcp(file, project.lang)) {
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
    for (_, file) in tree
        .strays
        .iter()
        .filter(|(lang, file)| uses_mcp(file, *lang))
    {
        let why = "no manifest lists its dependencies; it needs `run`";
        proposal.leave_out(&relative(root, file), why);
    }
    for (dir, lang) in &tree.foreign {
        proposal.leave_out(
            &relative(root, dir),
            format!("{lang} needs `build` and `run`"),
        );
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
    if detect(&project.dir).len() > 1 {
        target.set("lang", project.lang.as_str());
    }
    if is_server {
        settings::server(&mut target, &found.program, code, proposal)?;
    } else {
        settings::client(&mut target, &found.program, code)?;
    }
    Ok(target)
}

fn uses_mcp(file: &Path, lang: Lang) -> bool {
    let Signs { server, client, .. } = languages::of(lang).signs();
    let code = Source::read(file, lang).text;
    server.is_match(&code) || client.is_match(&code)
}

impl Reader<'_> {
    fn mcp_programs(&mut self, project: &Project) -> Vec<Found> {
        let language = languages::of(project.lang);
        let mut classify = |programs: Vec<Program>| -> Vec<Found> {
            let found = programs
                .into_iter()
                .filter_map(|program| self.classify(program, project.lang));
            found.collect()
        };
        let mut found = classify(language.programs(project));
        // A script of a kind that the manifest already has is most likely a tool or a demo.
        let mut scripts = if found.iter().any(|one| one.kind == Kind::Server) {
            Vec::new()
        } else {
            classify(language.scripts(project))
        };
        scripts.retain(|script| found.iter().all(|one| one.kind != script.kind));
        // A module that another script wraps is the same program.
        let wrapped: Vec<_> = scripts
            .iter()
            .map(|script| {
                let entry = &script.program.entries[0];
                scripts.iter().any(|other| {
                    other.kind == script.kind
                        && other.files.len() > script.files.len()
                        && other.files.contains(entry)
                })
            })
            .collect();
        found.extend(
            scripts
                .into_iter()
                .zip(wrapped)
                .filter(|(_, wrapped)| !wrapped)
                .map(|(script, _)| script),
        );
        found
    }

    fn classify(&mut self, program: Program, lang: Lang) -> Option<Found> {
        let start = Path::new("");
        let mut files = manifest::reachable(start, |file| {
            if file == start {
                program.entries.clone()
            } else {
                self.imports(file)
            }
        });
        files.retain(|file| self.sources.contains_key(file));
        let (all, own) = (self.code(&files, lang), self.code(&program.entries, lang));
        let Signs {
            server,
            client,
            stdio,
            http,
            ..
        } = &all.signs;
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
        let connects = all.has(stdio) || all.has(http) || lang == Lang::Python;
        connects.then_some(Found {
            program,
            kind,
            files,
        })
    }

    fn imports(&mut self, file: &Path) -> Vec<PathBuf> {
        let Some(project) = self.owners.get(file) else {
            return Vec::new();
        };
        let (_, imports) = self.sources.entry(file.to_owned()).or_insert_with(|| {
            let source = Source::read(file, project.lang);
            let mut imports =
                languages::of(project.lang).imports(file, &source.text, project, self.tree);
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
            signs: languages::of(lang).signs(),
            lang,
        }
    }
}
