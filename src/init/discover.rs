//! Tells which of a repository's programs are MCP servers and clients, by the code that each uses.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::code::{Code, Source};
use super::proposal::{Candidate, PROBE_LOOKS, Proposal, Target};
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
    /// Whether its code names a transport, or needs none. Other code is likely a library.
    connects: bool,
    /// Whether its entry point itself uses the SDK's side for its kind.
    is_whole: bool,
}

/// Reads each file once, and only when it is asked for.
struct Reader<'a> {
    packages: HashMap<Lang, Packages<'a>>,
    owners: HashMap<&'a PathBuf, &'a (Lang, Project)>,
    /// Each with the files that it imports.
    sources: HashMap<PathBuf, (Source, Vec<PathBuf>)>,
}

/// Searches under `paths`, or everywhere if there are none.
pub fn discover(root: &Path, paths: &[PathBuf]) -> Proposal {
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
    let (mut candidates, mut used) = (Vec::new(), BTreeSet::new());
    for &(lang, ref project) in &tree.projects {
        let place = relative(root, &project.dir);
        if is_test(&place) {
            continue;
        }
        let found = reader.mcp_programs(lang, project);
        let is_alone = found.len() == 1;
        for one in found {
            let name = match is_alone {
                true => file_name(&project.dir).to_owned(),
                false => name_among_others(root, project, &one.program),
            };
            let code = reader.code(&one.files, lang);
            used.extend(one.files.iter().cloned());
            candidates.push(candidate(&name, root, &project.dir, one, &code));
        }
    }

    for &(lang, ref project) in &tree.projects {
        let place = relative(root, &project.dir);
        let unused = project.files.iter().filter(|file| !used.contains(*file));
        let mut unused = unused.filter(|file| uses_mcp(file, lang));
        if !is_test(&place) {
            let files = reader.outermost(unused.collect());
            candidates.extend(reader.guesses(root, lang, project, &files));
        } else if unused.next().is_some() {
            candidates.push(Candidate::left_out(
                place,
                "it looks like part of a test suite",
            ));
        }
    }
    for (lang, file) in tree
        .strays
        .iter()
        .filter(|(lang, file)| uses_mcp(file, *lang))
    {
        let script = script_with_dependencies(root, file, *lang);
        let why = "no manifest lists its dependencies; it needs `run`";
        candidates.push(script.unwrap_or_else(|| Candidate::left_out(relative(root, file), why)));
    }
    for (manifest, lang) in &tree.foreign {
        candidates.push(Candidate::left_out(
            relative(root, manifest),
            format!("{lang} needs `build` and `run`"),
        ));
    }

    let mut proposal = Proposal::default();
    for (lang, project) in tree.projects.iter().filter(|_| candidates.is_empty()) {
        if let Some(program) = lang.programs(project).first() {
            let run = toml::Value::from(shell_line(&program.run));
            let why = format!(
                "its code uses no MCP SDK that `init` knows; if it is a server, try run = {run}"
            );
            proposal.notes.push((relative(root, &project.dir), why));
        }
    }
    candidates.retain(|candidate| {
        paths.is_empty()
            || paths
                .iter()
                .any(|path| root.join(&candidate.path).starts_with(path))
    });
    (proposal.candidates, proposal.root) = (candidates, root.to_owned());
    proposal.name_apart(Default::default());
    proposal
}

fn name_among_others(root: &Path, project: &Project, program: &Program) -> String {
    match project.dir == root {
        true => program.name.clone(),
        false => format!("{}-{}", file_name(&project.dir), program.name),
    }
}

fn candidate(name: &str, root: &Path, dir: &Path, found: Found, code: &Code) -> Candidate {
    let start = |kind| {
        let mut target = Target::new(kind, name);
        if dir != root {
            target.set("dir", relative(root, dir));
        }
        if Lang::detect(dir).len() > 1 {
            target.set("lang", code.lang.as_str());
        }
        target
    };
    let entry = entry_point(&found.program).unwrap_or(dir);
    let forms_of = |program: &Program, start: &dyn Fn(&'static str) -> Target| {
        let mut forms = match found.kind {
            Kind::Server => settings::server(&start("server"), program, code),
            Kind::Client => settings::client(&start("client"), program, code),
        };
        // A client may import the server's side for its types, or to hold a server of its own.
        if found.kind == Kind::Server && code.has(code.signs.client) {
            forms
                .all
                .extend(settings::standalone(&start("client"), program, code));
        }
        forms
    };
    let mut forms = forms_of(&found.program, &start);
    if let Some((build, program)) = settings::own_environment(entry, dir) {
        let built = |kind| {
            let mut target = start(kind);
            target.set("build", build.as_str());
            target
        };
        let isolated = forms_of(&program, &built);
        forms.all.retain(|_| !Lang::detect(dir).is_empty());
        forms.all.extend(isolated.all);
    }
    Candidate {
        path: relative(root, entry),
        forms: forms.all,
        left_out: forms.doubt,
        program: Some((dir.to_owned(), found.program)),
    }
}

/// Of the files at which a program starts, the one that is most its own.
fn entry_point(program: &Program) -> Option<&Path> {
    let is = |file: &Path, name: &str| file.file_stem().is_some_and(|stem| stem == name);
    let entry = program.entries.iter().max_by_key(|file| {
        (
            is(file, &program.name),
            file.iter().count(),
            is(file, "main"),
        )
    });
    entry.map(PathBuf::as_path)
}

/// A script with no manifest that lists its dependencies itself.
fn script_with_dependencies(root: &Path, file: &Path, lang: Lang) -> Option<Candidate> {
    let dir = file.parent()?;
    settings::own_environment(file, dir)?;
    let files = BTreeSet::from([file.to_owned()]);
    let program = lang
        .scripts(&Project {
            dir: dir.to_owned(),
            files,
        })
        .pop()?;
    let source = Source::read(file, lang);
    let code = Code {
        sources: vec![&source],
        signs: lang.signs(),
        lang,
    };
    let kind = if code.has(code.signs.server) {
        Kind::Server
    } else {
        Kind::Client
    };
    let (name, files) = (program.name.clone(), vec![file.to_owned()]);
    Some(candidate(
        &name,
        root,
        dir,
        Found {
            program,
            kind,
            files,
            connects: true,
            is_whole: true,
        },
        &code,
    ))
}

fn uses_mcp(file: &Path, lang: Lang) -> bool {
    let Signs { server, client, .. } = lang.signs();
    let code = Source::read(file, lang).text;
    server.is_match(&code) || client.is_match(&code)
}

impl Reader<'_> {
    /// For `files` that no entry point leads to. Only the probe can tell whether a guess starts one.
    fn guesses(
        &mut self,
        root: &Path,
        lang: Lang,
        project: &Project,
        files: &[&PathBuf],
    ) -> Vec<Candidate> {
        if files.is_empty() {
            return Vec::new();
        }
        let mut programs = lang.programs(project);
        programs.extend(lang.scripts(project));
        let mut guesses = Vec::new();
        for file in files {
            let own = programs
                .iter()
                .position(|program| program.entries.contains(file));
            let program = own.map(|position| programs.swap_remove(position));
            let program = program.or_else(|| lang.launcher(file, project));
            let why = "it uses MCP, but no entry point leads to it; it needs `run`";
            guesses.push(
                match program.and_then(|program| self.classify(program, lang)) {
                    None => Candidate::left_out(relative(root, file), why),
                    Some(found) => {
                        let name = name_among_others(root, project, &found.program);
                        let code = self.code(&found.files, lang);
                        Candidate {
                            path: relative(root, file),
                            left_out: Some(format!("{why}, {PROBE_LOOKS}")),
                            ..candidate(&name, root, &project.dir, found, &code)
                        }
                    }
                },
            );
        }
        guesses
    }

    fn mcp_programs(&mut self, lang: Lang, project: &Project) -> Vec<Found> {
        let mut classify = |programs: Vec<Program>| -> Vec<Found> {
            let found = programs
                .into_iter()
                .filter_map(|program| self.classify(program, lang));
            found.filter(|found| found.connects).collect()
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
                && !outer.is_whole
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
        let connects =
            all.has(all.signs.stdio) || all.has(all.signs.http) || lang.facts().defaults_to_stdio;
        let is_whole = own.has(if kind == Kind::Server { server } else { client });
        Some(Found {
            program,
            kind,
            files,
            connects,
            is_whole,
        })
    }

    /// Those of `files` that no other of them leads to.
    fn outermost<'f>(&mut self, files: Vec<&'f PathBuf>) -> Vec<&'f PathBuf> {
        let mut reach = |file: &PathBuf| {
            manifest::reachable(std::slice::from_ref(file), |file| self.imports(file))
        };
        let mut reaches = Vec::from_iter(files.into_iter().map(|file| (file, reach(file))));
        reaches.sort_by_key(|(_, reached)| std::cmp::Reverse(reached.len()));
        let (mut outermost, mut seen) = (Vec::new(), BTreeSet::new());
        for (file, reached) in reaches {
            if !seen.contains(file) {
                outermost.push(file);
                seen.extend(reached);
            }
        }
        outermost.sort();
        outermost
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
