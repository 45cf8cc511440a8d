//! Rust: Cargo's binaries, or else its examples.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::json::items;
use crate::lang::kit::manifest::{self, stem, strings};
use crate::lang::kit::{Packages, Program, Project, Signs, file_name, folder, normalized, words};
use crate::pattern::compiled;

pub fn signs() -> Signs {
    Signs {
        sdk: compiled!("^rmcp$"),
        // Tests come last, and often hold the other side of the protocol.
        not_code: compiled!(r"(?m)^[ \t]*(//|/\*|\* ).*\n?|^#\[cfg\(test\)\]\nmod tests \{(?s:.*)"),
        subcommand: compiled!(r#"\.subcommand\(\s*(?:clap::)?Command::new\("(\w+)""#),
        runs_lone_subcommand: None,
        server: compiled!(r"\bServerHandler\s+for\b|#\[(rmcp::)?tool_(router|handler)\b"),
        client: compiled!(
            r"\b(TokioChildProcess|StreamableHttpClientTransport)::|\bClientHandler\s+for\b"
        ),
        stdio: compiled!(r"\bstdio\(|\bstdin\(\),|StdioTransport|TokioChildProcess"),
        http: compiled!(r"StreamableHttp|SseServer"),
        reads_arguments: compiled!(r"\bargs(_os)?\(\)|\b(clap|argh)::"),
    }
}

pub fn programs(project: &Project) -> Vec<Program> {
    cargo_targets(project, "bin", "src/bin")
}

pub fn scripts(project: &Project) -> Vec<Program> {
    cargo_targets(project, "example", "examples")
}

pub fn imports(file: &Path, code: &str, project: &Project, all: &Packages) -> Vec<PathBuf> {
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
    let local = crates.into_iter().filter_map(|name| all.get(name));
    found.extend(local.filter_map(|other| other.files.get(&other.dir.join("src/lib.rs")).cloned()));
    found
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
