//! A package.json, its workspace, and the local packages that it depends on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::install::Manager;
use crate::json::entries;
use crate::process::CommandSpec;
use crate::toolchain::manifest::{self, normalized, strings};
use crate::toolchain::plan::Lookups;
use crate::toolchain::tools;

pub const MANIFEST: &str = "package.json";
pub const DEPENDENCY_KINDS: [&str; 4] = [
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "peerDependencies",
];

type Members = Arc<BTreeMap<String, PathBuf>>;

pub struct Package {
    pub dir: PathBuf,
    /// Of its workspace, or else `dir`.
    pub root: PathBuf,
    pub manifest: Value,
    pub members: Members,
}

impl Package {
    fn read(dir: &Path, lookups: &Lookups) -> Self {
        let workspace = dir.ancestors().find_map(|root| {
            let members = members(root, lookups);
            let belongs = members.values().any(|member| member == dir);
            belongs.then_some((root, members))
        });
        let (root, members) = workspace.unwrap_or_else(|| (dir, members(dir, lookups)));
        Self {
            dir: dir.to_path_buf(),
            root: root.to_path_buf(),
            manifest: manifest::json(&dir.join(MANIFEST)),
            members,
        }
    }

    /// In the order in which they are built, which ends with the package that holds `dir`.
    pub fn with_local_dependencies(dir: &Path, lookups: &Lookups) -> Vec<Self> {
        let own = manifest::holder(dir, MANIFEST).unwrap_or_else(|| dir.to_path_buf());
        let folders = manifest::reachable(&own, |dir| {
            let package = Self::read(dir, lookups);
            let members = package
                .dependencies()
                .filter_map(|(name, _)| package.members.get(name).cloned());
            members
                .chain(package.paths().filter(|path| path.join(MANIFEST).is_file()))
                .collect()
        });
        folders.iter().map(|dir| Self::read(dir, lookups)).collect()
    }

    pub fn dependencies(&self) -> impl Iterator<Item = (&String, &Value)> {
        DEPENDENCY_KINDS
            .iter()
            .flat_map(|kind| entries(&self.manifest[kind]))
    }

    /// The folders and archives that it depends on by path.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.dependencies().filter_map(|(_, spec)| {
            let spec = spec.as_str()?;
            let prefixed = ["file:", "link:", "portal:"]
                .iter()
                .find_map(|prefix| spec.strip_prefix(prefix));
            let path = prefixed.or(spec.starts_with(['.', '/']).then_some(spec))?;
            Some(normalized(&self.dir.join(path)))
        })
    }

    pub fn archives(&self) -> impl Iterator<Item = PathBuf> {
        self.paths().filter(|path| path.is_file())
    }

    pub fn manager(&self) -> Manager {
        Manager::of(&self.root)
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str()
    }

    pub fn run(&self, script: &str) -> CommandSpec {
        tools::command([self.manager().program(), "run", script], &self.dir)
    }

    pub fn bin_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![
            self.dir.join("node_modules/.bin"),
            self.root.join("node_modules/.bin"),
        ];
        folders.dedup();
        folders
    }

    /// What an install leaves behind.
    pub fn installed(&self) -> [PathBuf; 4] {
        let in_root = |name| self.root.join(name);
        [
            self.dir.join("node_modules"),
            in_root("node_modules"),
            in_root("node_modules/.package-lock.json"),
            in_root(".pnp.cjs"),
        ]
    }
}

fn members(root: &Path, lookups: &Lookups) -> Members {
    lookups.members.get(root.join(MANIFEST), || {
        let workspaces = &manifest::json(&root.join(MANIFEST))["workspaces"];
        let listed = strings(workspaces.get("packages").unwrap_or(workspaces));
        let pnpm = manifest::yaml(&root.join("pnpm-workspace.yaml"));
        let listed = listed.into_iter().chain(strings(&pnpm["packages"]));
        let globs: Vec<_> = listed.map(str::to_owned).collect();
        let named = manifest::members(root, &globs, MANIFEST)
            .into_iter()
            .filter_map(|file| {
                let dir = file.parent()?;
                let name = manifest::json(&file)["name"].as_str().map(str::to_owned);
                Some((
                    name.unwrap_or_else(|| manifest::word(dir)),
                    dir.to_path_buf(),
                ))
            });
        Arc::new(named.collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pnpm_members_are_read_however_the_yaml_is_written() {
        let root = tempfile::tempdir().unwrap();
        for name in ["a", "b", "old"] {
            let manifest = format!(r#"{{"name": "{name}"}}"#);
            let file = root.path().join("apps").join(name).join(MANIFEST);
            crate::files::replace(&file, manifest.as_bytes()).unwrap();
        }
        for yaml in [
            "\u{feff}packages:\r\n  # apps\r\n  - 'apps/*'\r\n  - \"!apps/old\"\r\ncatalog:\r\n  - no\r\n",
            "packages: [apps/a, 'apps/b']",
            "\"packages\":\n- apps/{a,b}",
        ] {
            std::fs::write(root.path().join("pnpm-workspace.yaml"), yaml).unwrap();
            let members = members(root.path(), &Lookups::default());
            assert_eq!(Vec::from_iter(members.keys()), ["a", "b"], "{yaml}");
        }
    }
}
