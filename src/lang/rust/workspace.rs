//! What Cargo.toml and Cargo.lock say.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::json::{entries, items};
use crate::lang::kit::{Job, command, manifest, normalized, word};
use crate::process::CommandSpec;

pub const MANIFEST: &str = "Cargo.toml";
const SDK: &str = "rmcp";

pub fn cargo(job: &Job, words: &[&str]) -> CommandSpec {
    let spec = command([&["cargo"], words].concat(), job.dir);
    if job.is_scratch() && job.steps.is_none() {
        // Shared between scratch copies, so that each release of a dependency compiles once.
        return spec.with_env("CARGO_TARGET_DIR", word(&job.state.join("cargo")));
    }
    apart(job, spec)
}

/// In a target folder that all of the user's checkouts share, cargo would take the base's products
/// for the working tree's.
pub fn apart(job: &Job, spec: CommandSpec) -> CommandSpec {
    if !job.is_of_base {
        return spec;
    }
    let own = word(&workspace_root(job.dir).join("target"));
    spec.with_env("CARGO_TARGET_DIR", &own)
        .with_env("CARGO_BUILD_BUILD_DIR", &own)
}

pub fn manifests<'a>(job: &'a Job) -> impl Iterator<Item = &'a Path> {
    job.files(&["toml"]).filter(|file| file.ends_with(MANIFEST))
}

pub fn workspace_root(package: &Path) -> PathBuf {
    let own = manifest::toml(&package.join(MANIFEST));
    if let Some(root) = own["package"]["workspace"].as_str() {
        return normalized(&package.join(root));
    }
    let root = package.ancestors().find(|root| {
        let workspace = &manifest::toml(&root.join(MANIFEST))["workspace"];
        let excluded = manifest::strings(&workspace["exclude"]);
        workspace.is_object()
            && !excluded
                .iter()
                .any(|dir| package.starts_with(root.join(dir)))
    });
    root.unwrap_or(package).to_path_buf()
}

pub fn path_dependencies(package: &Path, root: &Path) -> Vec<PathBuf> {
    let [own, shared] = [package, root].map(|dir| manifest::toml(&dir.join(MANIFEST)));
    let platforms = entries(&own["target"])
        .map(|(_, tables)| tables)
        .chain([&own]);
    let kinds = ["dependencies", "build-dependencies", "dev-dependencies"];
    let declared =
        platforms.flat_map(|tables| kinds.iter().flat_map(|kind| entries(&tables[kind])));
    let declared = declared.map(|(name, spec)| match spec["workspace"].as_bool() {
        Some(true) => (root, &shared["workspace"]["dependencies"][name]),
        _ => (package, spec),
    });
    let patches = entries(&shared["patch"]).flat_map(|(_, registry)| entries(registry));
    declared
        .chain(patches.map(|(_, spec)| (root, spec)))
        .filter_map(|(base, spec)| Some(base.join(spec["path"].as_str()?)))
        .collect()
}

pub fn locked_sdk(lock_file: &Path, own_name: &Value) -> Option<(String, String)> {
    let lock = manifest::toml(lock_file);
    let named = |name: Value| items(&lock["package"]).find(move |package| package["name"] == name);
    // Where several versions are locked, a dependency is listed with its own.
    let own = named(own_name.clone()).map(|own| manifest::strings(&own["dependencies"]));
    let chosen = own
        .into_iter()
        .flatten()
        .find_map(|entry| entry.strip_prefix("rmcp ")?.split(' ').next());
    let version = chosen.or_else(|| named(SDK.into())?["version"].as_str())?;
    Some((SDK.to_owned(), version.to_owned()))
}

pub fn pin_sdk(table: &mut toml::Table, requirement: &str) {
    for (key, value) in table.iter_mut() {
        let toml::Value::Table(inner) = value else {
            continue;
        };
        if !key.ends_with("dependencies") {
            pin_sdk(inner, requirement);
            continue;
        }
        for (name, spec) in inner.iter_mut() {
            let package = spec.get("package").and_then(toml::Value::as_str);
            if package.unwrap_or(name) != SDK || spec.get("workspace").is_some() {
                continue;
            }
            let mut pinned = spec.as_table().cloned().unwrap_or_default();
            pinned.retain(|key, _| !["git", "branch", "tag", "rev", "path"].contains(&key));
            pinned.insert("version".to_owned(), requirement.into());
            *spec = pinned.into();
        }
    }
}
