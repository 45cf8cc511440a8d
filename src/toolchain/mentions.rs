//! The files and variables that commands name, which no manifest tells of.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::config::{Role, Target};
use crate::lang::Lang;
use crate::lang::kit::manifest::{self, is_tool_folder};
use crate::lang::kit::sources::{HASHED_SIZE_LIMIT, is_code, is_script};
use crate::lang::kit::{Scan, Source, extension, file_name, folder, normalized};
use crate::pattern::compiled;

/// What `make` and `just` read without being told to.
const RULE_FILES: [&str; 4] = ["Makefile", "makefile", "GNUmakefile", "justfile"];
const SCRIPT_KINDS: [&str; 10] = [
    "sh", "bash", "mk", "cmake", "js", "mjs", "cjs", "ts", "py", "rb",
];

/// What a manifest's build scripts name, by themselves or through the scripts that they start.
#[derive(Default)]
pub struct Mentions {
    pub sources: BTreeSet<Source>,
    pub variables: BTreeSet<String>,
}

impl Mentions {
    /// Each command comes with the folder that it runs in. `root` is that of the config.
    pub fn of(commands: Vec<(PathBuf, String)>, root: &Path) -> Self {
        let mut found = Self::default();
        let mut seen = BTreeSet::new();
        let with_bases = |(dir, text): (PathBuf, _)| (vec![dir], text, true);
        let mut texts = Vec::from_iter(commands.into_iter().map(with_bases));
        while let Some((mut bases, text, is_command)) = texts.pop() {
            found.note_variables(&text);
            let dir = bases[0].clone();
            let mut words = words(&text);
            if compiled!(r"\b(g?make|just)\b").is_match(&text) {
                words.extend(RULE_FILES);
            }
            for word in words {
                // After `$(dirname "$0")` or `$ROOT`, a path looks absolute.
                let relative = word.trim_start_matches('/');
                let mut paths = BTreeSet::from_iter(bases.iter().map(|base| base.join(relative)));
                let whole = Path::new(word);
                if whole.starts_with(root) || is_command && whole.is_absolute() && whole.is_file() {
                    paths.insert(word.into());
                }
                for path in paths.iter().map(|path| normalized(path)) {
                    let is_awaited = word.starts_with("../") && !path.exists();
                    let mut below = path.ancestors().take_while(|it| !dir.starts_with(it));
                    if !(is_awaited || path.exists()) || below.any(is_tool_folder) {
                        continue;
                    }
                    let is_outside = !path.starts_with(&dir) && !dir.starts_with(&path);
                    if path.is_dir() {
                        // The script may go there, and name more from there.
                        if (path.starts_with(root) || is_outside) && !bases.contains(&path) {
                            bases.push(path.clone());
                        }
                        found
                            .sources
                            .extend(is_outside.then_some(Source::Tree(path)));
                        continue;
                    }
                    if can_be_run(&path) && seen.insert(path.clone()) {
                        let bases = vec![dir.clone(), folder(&path).to_owned()];
                        texts.push((bases, manifest::text(&path), false));
                    }
                    found
                        .sources
                        .extend(is_outside.then_some(Source::File(path)));
                }
            }
        }
        found
    }

    /// Any code may be run by the build, or have a variable put into it by a bundler.
    pub fn note_code(&mut self, sources: &Scan) {
        for file in sources.files.values() {
            if !file.ignored && is_code(&file.path) && file.metadata.len() <= HASHED_SIZE_LIMIT {
                self.note_variables(&manifest::text(&file.path));
            }
        }
    }

    fn note_variables(&mut self, text: &str) {
        let name = compiled!(r"(?-u)(?:\$[{(]?|\benv\.)([A-Za-z]\w*)|\b([A-Z][A-Z0-9_]+)\b");
        let names = name.captures_iter(text).map(|it| it.extract::<1>().1[0]);
        self.variables.extend(names.map(str::to_owned));
    }
}

/// What could be a path, in the order of `text` and once each.
fn words(text: &str) -> Vec<&str> {
    let quoted = compiled!(r#""[^"\n]* [^"\n]*"|'[^'\n]* [^'\n]*'"#).find_iter(text);
    let quoted = quoted.map(|it| it.as_str().trim_matches(['"', '\'']));
    let bare = compiled!(r"[\w./@+-]+")
        .find_iter(text)
        .map(|it| it.as_str());
    // As in `-I../include`.
    let bare = bare.map(|word| match word.find("../") {
        Some(start) if word.starts_with('-') => &word[start..],
        _ => word,
    });
    let mut seen = BTreeSet::new();
    let is_new = |word: &&str| !word.trim_matches('/').is_empty() && seen.insert(word.to_string());
    bare.chain(quoted).filter(is_new).collect()
}

fn can_be_run(file: &Path) -> bool {
    let is_small = |it: std::fs::Metadata| it.is_file() && it.len() <= HASHED_SIZE_LIMIT;
    let is_known = SCRIPT_KINDS.contains(&extension(file)) || RULE_FILES.contains(&file_name(file));
    file.metadata().is_ok_and(is_small) && (is_known || is_script(file))
}

/// The folders in which the target's `env` or `run` tells a runtime to look for code.
pub fn search_paths(target: &Target) -> Vec<Source> {
    let mut lists = Vec::new();
    for name in Lang::all().filter_map(|lang| lang.facts().search_path) {
        lists.extend(target.env.get(name).cloned().flatten());
        let run = target.run.iter().flatten();
        let words = run.flat_map(|text| shlex::split(text).unwrap_or_default());
        lists.extend(
            words.filter_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.into())),
        );
    }
    let folders = lists.iter().flat_map(std::env::split_paths);
    folders
        .map(|path| Source::Tree(normalized(&target.dir.join(path))))
        .collect()
}

/// What a running target reads besides the sources of its build. `root` is the config's folder.
pub fn read_at_run_time(target: &Target, root: &Path) -> Vec<Source> {
    let mut sources = search_paths(target);
    let (dir, run) = (normalized(&target.dir), target.run.iter().flatten());
    for text in run.chain(target.env.values().flatten()) {
        for word in words(text).into_iter().chain([text.as_str()]) {
            let path = normalized(&dir.join(word));
            if path.starts_with(&dir) || dir.starts_with(&path) {
                continue;
            } else if path.is_dir() && path.starts_with(root) {
                sources.push(Source::Tree(path));
            } else if path.is_file() {
                sources.push(Source::File(path));
            }
        }
    }
    let stored: Vec<_> = match &target.role {
        Role::Server(server) => {
            let upstreams = server.upstreams.iter().map(|it| &it.fixtures);
            upstreams.chain([&server.snapshot]).collect()
        }
        Role::Client(client) => client.chat.iter().map(|it| &it.upstream.fixtures).collect(),
    };
    sources.extend(stored.into_iter().flatten().cloned().map(Source::Listed));
    if let Role::Server(server) = &target.role {
        let described = server
            .upstreams
            .iter()
            .filter_map(|it| it.openapi.as_deref());
        sources.extend(
            described
                .flat_map(crate::upstream::description_files)
                .map(Source::File),
        );
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_leads_to_the_files_and_variables_that_it_and_its_helpers_name() {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [
            (
                "app/make.js",
                "const { FLAVOUR } = process.env; read('../shared/a.txt')",
            ),
            ("app/Makefile", "all: ; cc -I../include $(level)"),
            ("shared/a.txt", ""),
            ("include/a.h", ""),
            ("other/b.txt", ""),
        ] {
            crate::files::replace(&root.path().join(name), text.as_bytes()).unwrap();
        }
        let command = (root.path().join("app"), "node make.js && make".to_owned());
        let found = Mentions::of(vec![command], root.path());
        let names = found
            .sources
            .iter()
            .map(|source| manifest::relative(root.path(), source.path()));
        assert_eq!(Vec::from_iter(names), ["include", "shared/a.txt"]);
        assert_eq!(Vec::from_iter(found.variables), ["FLAVOUR", "level"]);
    }
}
