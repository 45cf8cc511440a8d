//! The files that a command may read, which no report may replace.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::{self, FILE_NAME};
use crate::lang::Lang;
use crate::lang::kit::{extension, file_name};
use crate::pattern::compiled;
use crate::upstream::description_files;

/// Whether `file` is source code or a manifest, or `arguments` or a config name it or its folder.
pub fn is_read(file: &Path, arguments: &[PathBuf]) -> bool {
    let Some(file) = dunce::canonicalize(file).ok().filter(|path| path.is_file()) else {
        return false;
    };
    let here = dunce::canonicalize(".").unwrap_or_default();
    let folders = here.ancestors().chain(file.parent());
    let folders = folders.chain(arguments.iter().map(PathBuf::as_path));
    let given = arguments.iter().filter(|path| extension(path) == "toml");
    let configs = (folders.map(|folder| folder.join(FILE_NAME))).chain(given.cloned());
    let mut named = Named {
        texts: Vec::from_iter(arguments.iter().map(|path| path.display().to_string())),
        bases: vec![here.clone()],
    };
    configs.for_each(|config| named.add_config(&config));
    is_part_of_a_program(&file) || named.includes(&file)
}

/// A manifest names such files, or is read, with no word of it in the config.
fn is_part_of_a_program(file: &Path) -> bool {
    let is_settings = compiled!(r"^\.env|^tsconfig|[.-]lock(\.json|\.yaml)?$|^go\.sum$");
    is_settings.is_match(file_name(file))
        || Lang::all().any(|lang| {
            let facts = lang.facts();
            facts.manifests.contains(&file_name(file))
                || facts.extensions.contains(&extension(file))
        })
}

struct Named {
    /// Any of them may be a path, or hold some.
    texts: Vec<String>,
    /// The folders that relative paths may start from.
    bases: Vec<PathBuf>,
}

impl Named {
    /// Takes every string, so that no key can be forgotten.
    fn add_config(&mut self, path: &Path) {
        let Some(path) = std::path::absolute(path).ok().filter(|path| path.is_file()) else {
            return;
        };
        self.texts.push(path.display().to_string());
        let text = fs::read_to_string(&path).unwrap_or_default();
        let table = text.trim_start_matches('\u{feff}').parse::<toml::Table>();
        self.add_strings("", &table.unwrap_or_default().into(), &path);
        let Ok(config) = config::load(Some(&path)) else {
            return;
        };
        self.bases.push(config.root);
        for target in config.targets {
            self.bases.push(target.dir);
            // These have their variables filled in.
            self.texts.extend(target.run.into_iter().flatten());
            self.texts.extend(target.env.into_values().flatten());
        }
    }

    fn add_strings(&mut self, key: &str, value: &toml::Value, config: &Path) {
        match value {
            toml::Value::String(path) if key == "openapi" => {
                let parts = description_files(&config.with_file_name(path));
                (self.texts).extend(parts.iter().map(|part| part.display().to_string()));
            }
            toml::Value::String(text) => self.texts.push(text.clone()),
            toml::Value::Array(items) => {
                (items.iter()).for_each(|item| self.add_strings(key, item, config))
            }
            toml::Value::Table(table) => {
                (table.iter()).for_each(|(key, member)| self.add_strings(key, member, config))
            }
            _ => {}
        }
    }

    fn includes(&self, file: &Path) -> bool {
        let words = self.texts.iter().flat_map(|text| {
            let pieces = compiled!(r#"[^\s=,:;&|<>()'"]+"#).find_iter(text);
            let pieces = pieces.map(|piece| piece.as_str().to_owned());
            let quoted = text.split(['"', '\'', '=']).map(str::to_owned);
            let unescaped = shlex::split(text).unwrap_or_default();
            pieces.chain(quoted).chain(unescaped).chain([text.clone()])
        });
        let paths = words.flat_map(|word| self.bases.iter().map(move |base| base.join(&word)));
        // A project's own folder is named too, and is where reports usually go.
        let is_project = |path: &Path| self.bases.iter().any(|base| base.starts_with(path));
        (paths.flat_map(dunce::canonicalize))
            .any(|path| file.starts_with(&path) && !is_project(&path))
    }
}
