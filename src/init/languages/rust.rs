//! Rust: Cargo's binaries, or else its examples.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Language, Program, Signs, folder, stem, words};
use crate::config::Lang;
use crate::init::tree::{Project, Tree};
use crate::json::items;
use crate::pattern::compiled;
use crate::toolchain::manifest::{self, file_name, normalized, strings};

pub struct Rust;

impl Language for Rust {
    fn extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn signs(&self) -> Signs {
        Signs {
            server: compiled!(r"\bServerHandler\s+for\b|#\[(rmcp::)?tool_(router|handler)\b"),
            client: compiled!(
                r"\b(TokioChildProcess|StreamableHttpClientTransport)::|\bClientHandler\s+for\b"
            ),
            stdio: compiled!(r"\bstdio\(|\bstdin\(\),|StdioTransport|TokioChildProcess"),
            http: compiled!(r"StreamableHttp|SseServer"),
            reads_arguments: compiled!(r"\bargs(_os)?\(\)|\b(clap|argh)::"),
        }
    }

    fn package_name(&self, dir: &Path) -> Option<String> {
        let cargo = manifest::toml(&dir.join("Cargo.toml"));
        let name = cargo["lib"]["name"]
            .as_str()
            .or(cargo["package"]["name"].as_str())?;
        Some(name.replace('-', "_"))
    }

    fn programs(&self, project: &Project) -> Vec<Program> {
        cargo_targets(project, "bin", "src/bin")
    }

    fn scripts(&self, project: &Project) -> Vec<Program> {
        cargo_targets(project, "example", "examples")
    }

    fn imports(&self, file: &Path, code: &str, project: &Project, tree: &Tree) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for module in compiled!(r"\bmod\s+(\w+)\s*;").captures_iter(code) {
            for base in [folder(file), &file.with_extension("")] {
                let path = base.join(&module[1]);
                found.extend([path.with_extension("rs"), path.join("mod.rs")]);
            }
        }
        found.retain(|file| project.files.contains(file));
        let paths = compiled!(r"\b[a-z]\w*::").find_iter(code);
        let crates: BTreeSet<_> = paths
            .map(|path| path.as_str().trim_end_matches(':'))
            .collect();
        let local = crates
            .into_iter()
            .filter_map(|name| tree.package(Lang::Rust, name));
        found.extend(
            local.filter_map(|other| other.files.get(&other.dir.join("src/lib.rs")).cloned()),
        );
        found
    }
}

/// The targets of one kind: those in its conventional folder, and those that Cargo.toml lists.
fn cargo_targets(project: &Project, kind: &str, home: &str) -> Vec<Program> {
    let cargo = manifest::toml(&project.dir.join("Cargo.toml"));
    let Some(package) = cargo["package"]["name"].as_str() else {
        return Vec::new();
    };
    let home = project.dir.join(home);
    let mut names = BTreeMap::new();
    if kind == "bin" {
        names.insert(project.dir.join("src/main.rs"), package.to_owned());
    }
    for file in project.files_under(&home) {
        if folder(file) == home {
            names.insert(file.clone(), stem(file));
        } else if file_name(file) == "main.rs" && folder(folder(file)) == home {
            names.insert(file.clone(), stem(folder(file)));
        }
    }
    for listed in items(&cargo[kind]) {
        if let (Some(path), Some(name)) = (listed["path"].as_str(), listed["name"].as_str()) {
            names.insert(normalized(&project.dir.join(path)), name.to_owned());
        }
    }
    names.retain(|file, _| project.files.contains(file));
    let is_alone = kind == "bin" && names.len() == 1;
    let programs = names.into_iter().map(|(file, name)| {
        let listed = items(&cargo[kind]).filter(|listed| listed["name"] == name);
        let features: Vec<_> = listed
            .flat_map(|listed| strings(&listed["required-features"]))
            .collect();
        let mut run = words(["cargo", "run", &format!("--{kind}"), &name]);
        if !features.is_empty() {
            run.extend(words(["--features", &features.join(",")]));
        }
        run.push("--".into());
        Program {
            name,
            entries: vec![file],
            run,
            is_default: is_alone && features.is_empty(),
        }
    });
    programs.collect()
}
