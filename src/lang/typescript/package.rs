//! A package.json, its workspace, and the local packages that it depends on.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::manager::{MANIFEST, Manager, PNPM_AS_IT_IS};
use crate::json::entries;
use crate::lang::kit::command;
use crate::lang::kit::manifest::{self, Lookups, Members, normalized, strings};
use crate::process::CommandSpec;

pub const SDKS: [&str; 3] = [
    "@modelcontextprotocol/server",
    "@modelcontextprotocol/client",
    "@modelcontextprotocol/sdk",
];
pub const DEPENDENCY_KINDS: [&str; 4] = [
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "peerDependencies",
];

pub struct Package {
    pub dir: PathBuf,
    /// Of its workspace, or else `dir`.
    pub root: PathBuf,
    pub manifest: Value,
    pub members: Members,
}

impl Package {
    fn read(dir: &Path, lookups: &Lookups) -> Self {
        let (root, members) = lookups.workspace(dir, MANIFEST, member_globs, name_in);
        Self {
            dir: dir.to_path_buf(),
            root,
            manifest: manifest::json(&dir.join(MANIFEST)),
            members,
        }
    }

    /// In the order in which they are built, which ends with the package that holds `dir`.
    pub fn with_local_dependencies(dir: &Path, lookups: &Lookups) -> Vec<Self> {
        Self::with_those_used(dir, lookups, |_| Vec::new())
    }

    /// The same, with the `further` folders that each package uses.
    pub fn with_those_used(
        dir: &Path,
        lookups: &Lookups,
        further: fn(&Self) -> Vec<PathBuf>,
    ) -> Vec<Self> {
        let own = manifest::holder(dir, MANIFEST).unwrap_or_else(|| dir.to_path_buf());
        let folders = manifest::reachable([&own], |dir| {
            let package = Self::read(dir, lookups);
            let members = package
                .dependencies()
                .filter_map(|(name, _)| package.members.get(name).cloned());
            members
                .chain(further(&package))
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

    /// The scripts that installing and building run.
    pub fn scripts_used(&self) -> Vec<&str> {
        let mut calls = "install prepare build".to_owned();
        let mut left = Vec::from_iter(entries(&self.manifest["scripts"]).map(|(name, _)| name));
        let mut used = Vec::new();
        // `build` stands for `prebuild` and `build:server` too.
        let is_called = |name: &str, calls: &str| {
            let name = name.split(':').next().unwrap_or(name);
            let bare = name.strip_prefix("pre").or(name.strip_prefix("post"));
            calls
                .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c))
                .any(|word| word == name || Some(word) == bare)
        };
        while let Some(next) = left.iter().position(|name| is_called(name, &calls)) {
            let text = self.script(left.swap_remove(next)).unwrap_or_default();
            calls = format!("{calls} {text}");
            used.push(text);
        }
        used
    }

    pub fn run(&self, script: &str) -> CommandSpec {
        let spec = command([self.manager().program(), "run", script], &self.dir);
        let [verifying, locking] = PNPM_AS_IT_IS;
        let spec = spec.with_env(verifying, "false");
        // A script that installs needs the lock file.
        match self
            .script(script)
            .is_some_and(|text| text.contains("install"))
        {
            true => spec,
            false => spec.with_env(locking, "false"),
        }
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

fn member_globs(root: &Path) -> Vec<String> {
    let workspaces = &manifest::json(&root.join(MANIFEST))["workspaces"];
    let pnpm = manifest::yaml(&root.join("pnpm-workspace.yaml"));
    let lists = [
        workspaces.get("packages").unwrap_or(workspaces),
        &pnpm["packages"],
    ];
    lists
        .into_iter()
        .flat_map(strings)
        .map(str::to_owned)
        .collect()
}

pub fn name_in(dir: &Path) -> Option<String> {
    let package = manifest::json(&dir.join(MANIFEST));
    package["name"].as_str().map(str::to_owned)
}

/// The name in a package.json, without its scope.
pub fn npm_name(package: &Value) -> &str {
    let name = package["name"].as_str().unwrap_or_default();
    name.rsplit('/').next().unwrap_or_default()
}

/// The name and the file of each `bin` in a package.json.
pub fn npm_bins(package: &Value) -> Vec<(&str, &str)> {
    let bin = &package["bin"];
    let named = entries(bin).map(|(name, file)| (name.as_str(), file));
    let all = named.chain([(npm_name(package), bin)]);
    all.filter_map(|(name, file)| Some((name, file.as_str()?.trim_start_matches("./"))))
        .collect()
}

/// The `bin` that `npx NAME` starts: the only program, or else the one of the package's name.
pub fn default_bin(package: &Value) -> Option<&str> {
    let bins = npm_bins(package);
    let is_one_program = bins.iter().all(|(_, file)| *file == bins[0].1);
    let mut names = bins.iter().map(|(name, _)| *name);
    names.find(|name| is_one_program || *name == npm_name(package))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn npx_starts_the_only_program_or_the_one_of_the_package_s_name() {
        for (bin, started) in [
            (serde_json::json!("a.js"), Some("tides")),
            (serde_json::json!({"a": "a.js", "b": "./a.js"}), Some("a")),
            (
                serde_json::json!({"a": "a.js", "tides": "b.js"}),
                Some("tides"),
            ),
            (serde_json::json!({"a": "a.js", "b": "b.js"}), None),
        ] {
            let package = serde_json::json!({"name": "@sea/tides", "bin": bin});
            assert_eq!(default_bin(&package), started, "{package}");
        }
    }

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
            let members = Package::read(root.path(), &Lookups::default()).members;
            assert_eq!(Vec::from_iter(members.keys()), ["a", "b"], "{yaml}");
        }
    }
}
