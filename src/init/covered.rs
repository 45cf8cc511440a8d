//! Which of a repository's programs a config already accounts for.

use std::collections::HashSet;
use std::path::Path;

use ignore::gitignore::GitignoreBuilder;

use super::proposal::{Candidate, Proposal};
use crate::config::{Config, Role, Target};
use crate::lang::kit::manifest::normalized;
use crate::pattern::compiled;

impl Proposal {
    /// Keeps what is neither a target of `config` nor in its `exclude`.
    pub fn retain_missing(&mut self, config: &Config) {
        let mut covered = HashSet::new();
        let mut vague = Vec::new();
        for target in &config.targets {
            let candidates = self.candidates.iter().enumerate();
            let named = candidates.filter(|(_, candidate)| names(target, candidate, &config.root));
            let named = Vec::from_iter(named.map(|(position, _)| position));
            vague.extend(named.is_empty().then_some(target));
            covered.extend(named);
        }
        // A command such as `npm start` or `./run.sh` starts one of the programs of its folder.
        for target in vague {
            let fitting = (0..self.candidates.len()).filter(|position| {
                !covered.contains(position) && fits(target, &self.candidates[*position])
            });
            let is_default = |position: &usize| {
                let program = self.candidates[*position].program.as_ref();
                program.is_some_and(|(_, program)| program.is_default)
            };
            covered.extend(fitting.min_by_key(|position| !is_default(position)));
        }

        let mut globs = GitignoreBuilder::new("");
        // The brackets in the name of a file that exists are no pattern.
        for pattern in config
            .exclude
            .iter()
            .filter(|entry| !config.root.join(entry).exists())
        {
            // What is no glob may still be a path.
            let _ = globs.add_line(None, &format!("/{}", pattern.trim_start_matches("./")));
        }
        let globs = globs.build().ok();
        let is_excluded = |path: &str| {
            let whole = config.root.join(path);
            let is_under = |entry: &String| whole.starts_with(normalized(&config.root.join(entry)));
            config.exclude.iter().any(is_under)
                || (globs.as_ref()).is_some_and(|globs| {
                    globs
                        .matched_path_or_any_parents(path, whole.is_dir())
                        .is_ignore()
                })
        };
        let all = std::mem::take(&mut self.candidates).into_iter().enumerate();
        let missing = all.filter(|(position, candidate)| {
            !covered.contains(position) && !is_excluded(&candidate.path)
        });
        self.candidates = missing.map(|(_, candidate)| candidate).collect();
        self.name_apart(
            config
                .targets
                .iter()
                .map(|target| target.name.clone())
                .collect(),
        );
    }
}

/// Whether the target's command names the candidate: by its file, its folder or its own command.
fn names(target: &Target, candidate: &Candidate, root: &Path) -> bool {
    let pieces = (target.run.iter().flatten()).flat_map(|word| {
        let pieces = compiled!(r#"[^\s=;&|()'"]+"#).find_iter(word);
        pieces.map(|piece| piece.as_str()).chain([word.as_str()])
    });
    let words = Vec::from_iter(pieces.map(|word| word.trim_start_matches("./")));
    let paths = Vec::from_iter(words.iter().map(|word| normalized(&target.dir.join(word))));
    let own = normalized(&root.join(&candidate.path));
    let Some((dir, program)) = &candidate.program else {
        // The folder of a project in another language, or a file that only a command can start.
        let is_manifest = own.is_file() && !is_source(&own);
        let folder = own.parent().filter(|_| is_manifest).unwrap_or(&own);
        let module = own
            .strip_prefix(&target.dir)
            .map(|path| path.with_extension(""));
        let module = module.map(|path| {
            path.to_string_lossy()
                .trim_start_matches("src/")
                .replace('/', ".")
        });
        return target.dir == folder
            || paths
                .iter()
                .any(|path| path.starts_with(folder) && path.exists())
            || module.is_ok_and(|module| {
                words
                    .iter()
                    .any(|word| word.split(':').next() == Some(&module))
            });
    };
    let arguments = program.run.iter().skip(1).filter(|word| *word != "--");
    let arguments = Vec::from_iter(arguments.map(|word| word.trim_start_matches("./")));
    let has_command = !arguments.is_empty() && arguments.iter().all(|word| words.contains(word));
    let is_name = |word: &&str| word.rsplit('/').next() == Some(&program.name);
    paths.contains(&own)
        || target.dir == *dir
            && (has_command
                || words.iter().any(is_name)
                || target.run.is_none() && program.is_default)
}

fn is_source(file: &Path) -> bool {
    let extension = crate::lang::kit::extension(file);
    crate::lang::Lang::all().any(|lang| lang.facts().extensions.contains(&extension))
}

fn fits(target: &Target, candidate: &Candidate) -> bool {
    let kind = match &target.role {
        Role::Server(server) if server.url.is_some() && target.run.is_none() => return false,
        Role::Server(_) => "server",
        Role::Client(_) => "client",
    };
    (candidate.program.as_ref()).is_some_and(|(dir, _)| *dir == target.dir)
        && candidate.forms.first().is_none_or(|form| form.kind == kind)
}
