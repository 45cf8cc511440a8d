//! What a build depends on, worked out from files alone so that an unchanged one starts no process.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::config::Target;
use crate::lang::Lang;
use crate::lang::kit::{
    Facts, Layout, Lookups, Need, Scan, Source, digest, file_name, holder, manifest, normalized,
    programs, tools,
};

/// Files by which asdf and mise choose any language's toolchain.
const VERSION_FILES: &str = ".tool-versions mise.toml .mise.toml";
const C_VARIABLES: &str = "CC CXX CFLAGS CXXFLAGS LDFLAGS";

/// The part of a target that decides its build. Targets with the same recipe share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub dir: PathBuf,
    pub lang: Option<Lang>,
    /// The user's own commands.
    pub steps: Option<Vec<Vec<String>>>,
    /// What `run` asks of the language's build, such as `--release`.
    pub options: Vec<String>,
    pub inputs: Vec<Source>,
}

impl Recipe {
    pub fn of(target: &Target) -> Self {
        let dir = normalized(&target.dir);
        let run = target.run.as_deref().unwrap_or_default();
        let is_above = |name: &&str| holder(&dir, name).is_some();
        let lang = target
            .lang
            .filter(|lang| lang.facts().manifests.iter().any(is_above));
        let listed = target.inputs.iter().map(|path| normalized(path));
        let mut inputs: Vec<_> = listed.map(Source::Listed).collect();
        if target.build.is_some() || !lang.is_some_and(|lang| lang.facts().makes_executables) {
            let is_plain_source = |file: &PathBuf| {
                let inner = file.strip_prefix(&dir);
                inner.is_ok_and(|inner| !inner.iter().any(|part| part == "target"))
            };
            let unseen = started_files(run, &dir).filter(|file| !is_plain_source(file));
            inputs.extend(unseen.map(Source::File));
        }
        Self {
            options: lang.map(|lang| lang.options(run)).unwrap_or_default(),
            dir,
            lang,
            steps: target.build.clone(),
            inputs,
        }
    }

    pub fn facts(&self) -> Facts {
        self.lang.map(|lang| lang.facts()).unwrap_or_default()
    }

    pub fn builds(&self) -> bool {
        match &self.steps {
            Some(steps) => !steps.is_empty(),
            None => self.lang.is_some(),
        }
    }

    /// Whether the build runs the user's scripts, which may read and write anything.
    pub fn is_scripted(&self) -> bool {
        self.steps.is_some() || self.facts().writes_among_sources
    }

    /// Where its record and products are kept, within the project's `state` folder.
    pub fn folder(&self, state: &Path) -> PathBuf {
        let key = digest(format!("{self:?}"));
        let name = format!("{}-{}", file_name(&self.dir), &key[..12]);
        state.join("builds").join(name)
    }

    pub fn layout(&self, lookups: &Lookups) -> Layout {
        let surveyed = self.lang.map(|lang| lang.survey(&self.dir, lookups));
        let mut layout = surveyed.unwrap_or_default();
        layout.sources.insert(Source::Tree(self.dir.clone()));
        // Naming its own folder adds nothing, and must not turn ignored products into sources.
        let further = self.inputs.iter().filter(|input| input.path() != self.dir);
        layout.sources.extend(further.cloned());
        layout
            .settings
            .extend(manifest::upwards(&self.dir, VERSION_FILES));
        layout.settings.retain(|file| file.is_file());
        if layout.homes.is_empty() {
            layout.homes.insert(self.dir.clone());
        }
        if let Some(steps) = &self.steps {
            let needs = steps.iter().flat_map(|step| needs_of(step, &layout.needs));
            layout.needs = needs.collect();
        }
        layout
    }

    /// A digest of the toolchain and of what configures it.
    pub fn toolchain(&self, layout: &Layout) -> String {
        let needed = layout.needs.iter().map(|need| need.program.as_str());
        let called = self.steps.iter().flatten().flat_map(|step| programs(step));
        let needed = needed.chain(called.filter(|name| !name.contains('/')));
        let programs = BTreeSet::from_iter(needed.chain(self.facts().runtimes.iter().copied()));
        let identity = |program| tools::identity(tools::locate(program, &self.dir));
        let programs = Vec::from_iter(programs.into_iter().map(identity));
        let settings = Vec::from_iter(layout.settings.iter().cloned().map(Source::File));
        let settings = Scan::of(&settings).digest();
        let variables = [self.facts().variables, C_VARIABLES].join(" ");
        let variables = tools::variables(variables.split_whitespace());
        let version = env!("CARGO_PKG_VERSION");
        digest(format!("{programs:?} {settings} {variables} {version}"))
    }
}

/// What a command of the user's needs, given what its language usually does.
pub fn needs_of(command: &[String], usual: &[Need]) -> Vec<Need> {
    let programs = programs(command);
    let mut needs = usual.to_vec();
    needs.retain(|need| programs.contains(&need.program.as_str()) && need.fallback.is_none());
    needs.extend(Lang::all().filter_map(|lang| lang.supplied(command)));
    // A program given by path may be one that the build makes.
    if needs.is_empty() && !command[0].contains('/') {
        needs.push(Need::unknown(&command[0]));
    }
    needs
}

/// The paths that the program and its script would have, if `run` gives them as files.
pub fn started_files(run: &[String], dir: &Path) -> impl Iterator<Item = PathBuf> {
    let words = run.iter().filter(|word| !word.starts_with(['-', '{']));
    words.take(2).map(|word| normalized(&dir.join(word)))
}
