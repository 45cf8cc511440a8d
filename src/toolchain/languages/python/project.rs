//! A Python project, its uv workspace, and what it installs from this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::{MANIFESTS, PYPROJECT, REQUIREMENTS};
use crate::json::{entries, items};
use crate::toolchain::entry_points::is_python_package;
use crate::toolchain::manifest::{self, strings};
use crate::toolchain::plan::Lookups;

pub struct Project {
    pub dir: PathBuf,
    /// Of its workspace, or else `dir`.
    pub root: PathBuf,
    pub pyproject: Value,
    /// Its own folder, and the folders and files on this machine that it installs from.
    pub local: Vec<PathBuf>,
}

impl Project {
    pub fn around(dir: &Path, lookups: &Lookups) -> Self {
        let has_manifest = |dir: &&Path| MANIFESTS.iter().any(|name| dir.join(name).is_file());
        let dir = dir.ancestors().find(has_manifest).unwrap_or(dir);
        let workspace = dir.ancestors().find_map(|root| {
            let members = workspace_members(root, lookups)?;
            (root == dir || members.values().any(|member| member == dir)).then_some((root, members))
        });
        let (root, members) = workspace.unwrap_or((dir, Arc::default()));
        let local = manifest::reachable(dir, |path| {
            if path.is_dir() {
                let listed = Some(dir.join(REQUIREMENTS)).filter(|_| path == dir);
                local_dependencies(path, root, &members)
                    .into_iter()
                    .chain(listed)
                    .collect()
            } else {
                local_requirements(path, dir)
            }
        });
        Self {
            pyproject: manifest::toml(&dir.join(PYPROJECT)),
            dir: dir.to_path_buf(),
            root: root.to_path_buf(),
            local,
        }
    }

    pub fn is_package(&self) -> bool {
        is_python_package(&self.pyproject, &self.dir)
    }
}

/// The name of a package as PyPI compares it, from the start of a requirement.
pub fn package_name(requirement: &str) -> String {
    let mut parts = requirement
        .trim()
        .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    parts
        .next()
        .unwrap_or_default()
        .to_lowercase()
        .replace(['_', '.'], "-")
}

fn workspace_members(root: &Path, lookups: &Lookups) -> Option<Arc<BTreeMap<String, PathBuf>>> {
    let file = root.join(PYPROJECT);
    let pyproject = manifest::toml(&file);
    let workspace = pyproject["tool"]["uv"].get("workspace")?;
    Some(lookups.members.get(file.clone(), || {
        let included = strings(&workspace["members"])
            .into_iter()
            .map(str::to_owned);
        let excluded = strings(&workspace["exclude"])
            .into_iter()
            .map(|glob| format!("!{glob}"));
        let globs: Vec<_> = included.chain(excluded).collect();
        let files = manifest::members(root, &globs, PYPROJECT)
            .into_iter()
            .chain([file]);
        let named = files.filter_map(|file| {
            let name = package_name(manifest::toml(&file)["project"]["name"].as_str()?);
            Some((name, file.parent()?.to_path_buf()))
        });
        Arc::new(named.collect())
    }))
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

fn local_dependencies(
    dir: &Path,
    root: &Path,
    members: &BTreeMap<String, PathBuf>,
) -> Vec<PathBuf> {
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
        let specs = sources.chain(entries(&tool["poetry"]["dependencies"]));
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
            "-r" | "-c" | "--requirement" | "--constraint" => {
                Some(file.with_file_name("").join(rest.trim()))
            }
            _ if line.contains("file:") => file_url(line),
            "-e" | "--editable" => Some(dir.join(rest.trim().split('[').next()?)),
            _ => line
                .starts_with(['.', '/'])
                .then(|| dir.join(line.split('[').next().unwrap_or(line))),
        }
    };
    manifest::text(file).lines().filter_map(path).collect()
}
