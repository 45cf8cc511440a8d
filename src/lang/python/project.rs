//! A Python project, its uv workspace, and what it installs from this machine.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::json::{entries, items};
use crate::lang::kit::Made;
use crate::lang::kit::manifest::{self, Lookups, Members, folder, strings};

pub const PYPROJECT: &str = "pyproject.toml";
pub const REQUIREMENTS: &str = "requirements.txt";
pub const MANIFESTS: [&str; 3] = [PYPROJECT, REQUIREMENTS, "setup.py"];

pub struct Pyproject {
    pub dir: PathBuf,
    /// Of its workspace, or else `dir`.
    pub root: PathBuf,
    pub toml: Value,
    pub members: Members,
    /// Its own folder, and the folders and files on this machine that it installs from.
    pub local: Vec<PathBuf>,
}

impl Pyproject {
    pub fn around(dir: &Path, lookups: &Lookups) -> Self {
        let has_manifest = |dir: &&Path| MANIFESTS.iter().any(|name| dir.join(name).is_file());
        let dir = dir.ancestors().find(has_manifest).unwrap_or(dir);
        let (mut root, mut members) = lookups.workspace(dir, PYPROJECT, member_globs, name_in);
        if is_nested(dir, &root) && dir.join("uv.lock").is_file() {
            (root, members) = (dir.to_owned(), Members::default());
        }
        let local = manifest::reachable([dir], |path| {
            if !path.is_dir() {
                return local_requirements(path, dir);
            }
            let mut found = local_dependencies(path, &root, &members);
            found.extend((path == dir).then(|| dir.join(REQUIREMENTS)));
            found
        });
        Self {
            toml: manifest::toml(&dir.join(PYPROJECT)),
            dir: dir.to_path_buf(),
            root,
            members,
            local,
        }
    }

    pub fn uses_poetry(&self) -> bool {
        // A package with no lock file says all that pip needs to know.
        let poetry = &self.toml["tool"]["poetry"];
        let is_beyond_pip = poetry["group"].is_object()
            || poetry["source"].is_array()
            || poetry["dependencies"].is_object() && !is_package(&self.toml, &self.dir);
        let has_other_list = self.dir.join(REQUIREMENTS).is_file();
        !self.root.join("uv.lock").is_file()
            && (self.dir.join("poetry.lock").is_file() || is_beyond_pip && !has_other_list)
    }
}

/// Whether another project lies between a member and its root. uv's search for the root ends there.
pub fn is_nested(member: &Path, root: &Path) -> bool {
    let above = member.ancestors().skip(1);
    let mut between = above.take_while(|dir| dir.starts_with(root) && *dir != root);
    between.any(|dir| dir.join(PYPROJECT).is_file())
}

/// Whether the project in `dir` is itself installed, and its scripts with it.
pub fn is_package(pyproject: &Value, dir: &Path) -> bool {
    let has_backend = pyproject["build-system"].is_object() || dir.join("setup.py").is_file();
    let tool = &pyproject["tool"];
    let opted = [&tool["uv"]["package"], &tool["poetry"]["package-mode"]];
    opted
        .into_iter()
        .find_map(Value::as_bool)
        .unwrap_or(has_backend)
}

/// Each script's name, with its module and what `python -c` runs where nothing installs it.
pub fn declared_scripts(pyproject: &Value) -> Vec<(&str, Option<(&str, String)>)> {
    let tables = [&pyproject["project"], &pyproject["tool"]["poetry"]];
    let declared = tables
        .into_iter()
        .flat_map(|table| entries(&table["scripts"]));
    let scripts = declared.map(|(name, function)| {
        let parts = function.as_str().and_then(|text| text.split_once(':'));
        let code =
            |module, function| format!("import sys, {module}; sys.exit({module}.{function}())");
        (
            name.as_str(),
            parts.map(|(module, function)| (module, code(module, function))),
        )
    });
    scripts.collect()
}

/// The name at the start of a requirement, in the one spelling that is also a module's.
pub fn package_name(requirement: &str) -> String {
    let is_end = |c: char| !c.is_alphanumeric() && !"-_.".contains(c);
    let name = requirement.trim().split(is_end).next().unwrap_or_default();
    name.to_lowercase().replace(['-', '.'], "_")
}

/// The script that `uvx NAME` starts, given the name as [`package_name`] spells it.
pub fn script_named(made: &Made, name: &str) -> Option<String> {
    let mut scripts = made.programs.keys();
    scripts.find(|script| package_name(script) == name).cloned()
}

pub fn name_in(dir: &Path) -> Option<String> {
    let pyproject = manifest::toml(&dir.join(PYPROJECT));
    pyproject["project"]["name"].as_str().map(package_name)
}

fn member_globs(root: &Path) -> Vec<String> {
    let workspace = &manifest::toml(&root.join(PYPROJECT))["tool"]["uv"]["workspace"];
    let mut globs = Vec::from_iter(workspace.is_object().then(|| ".".to_owned()));
    for (key, sign) in [("members", ""), ("exclude", "!")] {
        globs.extend(
            strings(&workspace[key])
                .iter()
                .map(|glob| format!("{sign}{glob}")),
        );
    }
    globs
}

fn requirements_of(pyproject: &Value) -> Vec<&str> {
    let project = &pyproject["project"];
    let lists = [
        &project["dependencies"],
        &project["optional-dependencies"],
        &pyproject["dependency-groups"],
    ];
    lists.into_iter().flat_map(strings).collect()
}

fn local_dependencies(dir: &Path, root: &Path, members: &Members) -> Vec<PathBuf> {
    let [own, shared] = [dir, root].map(|dir| manifest::toml(&dir.join(PYPROJECT)));
    let requirements = requirements_of(&own);
    let names: Vec<_> = requirements.iter().map(|text| package_name(text)).collect();
    let mut found: Vec<_> = names
        .iter()
        .filter_map(|name| members.get(name).cloned())
        .collect();
    found.extend(requirements.iter().filter_map(|text| file_url(text)));
    for (base, pyproject) in [(dir, &own), (root, &shared)] {
        let tool = &pyproject["tool"];
        let sources =
            entries(&tool["uv"]["sources"]).filter(|(name, _)| names.contains(&package_name(name)));
        let groups = entries(&tool["poetry"]["group"]).map(|(_, group)| group);
        let groups = groups.chain([&tool["poetry"]]);
        let specs = sources.chain(groups.flat_map(|group| entries(&group["dependencies"])));
        let specs = specs.flat_map(|(_, spec)| items(spec).chain([spec]));
        found.extend(specs.filter_map(|spec| Some(base.join(spec["path"].as_str()?))));
    }
    found
}

fn file_url(requirement: &str) -> Option<PathBuf> {
    let url = requirement[requirement.find("file:")?..]
        .split_whitespace()
        .next()?;
    url::Url::parse(url).ok()?.to_file_path().ok()
}

/// The files that a requirements file includes, and the paths that it installs when run in `dir`.
fn local_requirements(file: &Path, dir: &Path) -> Vec<PathBuf> {
    let path = |line: &str| {
        let line = line.split(" #").next()?.trim();
        let (flag, rest) = line.split_once([' ', '=']).unwrap_or_default();
        match flag {
            "-r" | "-c" | "--requirement" | "--constraint" => Some(folder(file).join(rest.trim())),
            _ if line.contains("file:") => file_url(line),
            "-e" | "--editable" => Some(dir.join(rest.trim().split('[').next()?)),
            _ => line
                .starts_with(['.', '/'])
                .then(|| dir.join(line.split('[').next().unwrap_or(line))),
        }
    };
    manifest::text(file).lines().filter_map(path).collect()
}
