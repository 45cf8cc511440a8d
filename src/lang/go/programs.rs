//! Go: the main packages of a module.

use std::path::{Path, PathBuf};

use crate::lang::kit::{Packages, Program, Project, Signs, file_name, folder, manifest, words};
use crate::pattern::compiled;

pub fn signs() -> Signs {
    Signs {
        sdk: compiled!("/(go-sdk|mcp-go)$"),
        not_code: compiled!(r"(?m)^[ \t]*(//|/\*|\* ).*\n?"),
        subcommand: compiled!(r#"\bUse:\s*"(\w+)""#),
        runs_lone_subcommand: None,
        server: compiled!(r"(mcp|sdk|mcp_golang)\.NewServer\(|\.NewMCPServer\("),
        client: compiled!(
            r"(mcp|mcpsdk|mcp_golang)\.NewClient\(|\.CommandTransport\b|\.New(StdioMCP|StreamableHttp|SSEMCP)Client\("
        ),
        stdio: compiled!(r"Stdio|IOTransport|CommandTransport"),
        http: compiled!(r"Streamable|NewSSE"),
        reads_arguments: compiled!(r"\bos\.Args\b|\b(flag|cobra)\."),
    }
}

pub fn programs(project: &Project) -> Vec<Program> {
    let starts = compiled!(r"(?m)^func main\(");
    let is_ignored = compiled!(r"(?m)^//go:build ignore");
    let mains = project.files.iter().filter(|file| {
        let code = manifest::text(file);
        starts.is_match(&code) && !is_ignored.is_match(&code)
    });
    let mut folders: Vec<_> = mains.map(|file| folder(file)).collect();
    folders.sort();
    folders.dedup();
    let programs = folders.iter().map(|dir| {
        let package = format!("./{}", project.relative(dir));
        Program {
            name: file_name(dir).to_owned(),
            entries: package_files(dir, project),
            run: words(["go", "run", package.trim_end_matches("/.")]),
            is_default: *dir == project.dir || folders.len() == 1,
        }
    });
    programs.collect()
}

pub fn imports(_file: &Path, code: &str, _project: &Project, all: &Packages) -> Vec<PathBuf> {
    let import = compiled!(r#"(?m)^\s*(?:import\s+)?(?:[\w.]+\s+)?"([\w./-]+)"\s*(?://.*)?$"#);
    let packages = import.captures_iter(code).filter_map(|import| {
        let path = Path::new(&import[1]);
        path.ancestors().find_map(|module| {
            let owner = all.get(module.to_str()?)?;
            let dir = owner.dir.join(path.strip_prefix(module).ok()?);
            Some(package_files(&dir, owner))
        })
    });
    packages.flatten().collect()
}

fn package_files(dir: &Path, project: &Project) -> Vec<PathBuf> {
    let below = project.files_under(dir);
    below.filter(|file| folder(file) == dir).cloned().collect()
}
