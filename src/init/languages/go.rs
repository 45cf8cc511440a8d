//! Go: the main packages of a module.

use std::path::{Path, PathBuf};

use super::{Language, Program, Signs, folder, words};
use crate::config::Lang;
use crate::init::tree::{Project, Tree};
use crate::pattern::compiled;
use crate::toolchain::manifest::{self, file_name};

pub struct Go;

impl Language for Go {
    fn extensions(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn signs(&self) -> Signs {
        Signs {
            server: compiled!(r"(mcp|sdk|mcp_golang)\.NewServer\(|\.NewMCPServer\("),
            client: compiled!(
                r"(mcp|mcpsdk|mcp_golang)\.NewClient\(|\.CommandTransport\b|\.New(StdioMCP|StreamableHttp|SSEMCP)Client\("
            ),
            stdio: compiled!(r"Stdio|IOTransport|CommandTransport"),
            http: compiled!(r"Streamable|NewSSE"),
            reads_arguments: compiled!(r"\bos\.Args\b|\b(flag|cobra)\."),
        }
    }

    fn package_name(&self, dir: &Path) -> Option<String> {
        let text = manifest::text(&dir.join("go.mod"));
        Some(compiled!(r#"(?m)^module\s+"?([^\s"]+)"#).captures(&text)?[1].to_owned())
    }

    fn programs(&self, project: &Project) -> Vec<Program> {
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
            let is_root = *dir == project.dir;
            let package = if is_root {
                ".".into()
            } else {
                format!("./{}", project.relative(dir))
            };
            Program {
                name: file_name(dir).to_owned(),
                entries: package_files(dir, project),
                run: words(["go", "run", &package]),
                is_default: is_root || folders.len() == 1,
            }
        });
        programs.collect()
    }

    fn imports(&self, _file: &Path, code: &str, _project: &Project, tree: &Tree) -> Vec<PathBuf> {
        let import = compiled!(r#"(?m)^\s*(?:import\s+)?(?:[\w.]+\s+)?"([\w./-]+)"\s*(?://.*)?$"#);
        let packages = import.captures_iter(code).filter_map(|import| {
            let path = Path::new(&import[1]);
            path.ancestors().find_map(|module| {
                let owner = tree.package(Lang::Go, module.to_str()?)?;
                Some(package_files(
                    &owner.dir.join(path.strip_prefix(module).ok()?),
                    owner,
                ))
            })
        });
        packages.flatten().collect()
    }
}

fn package_files(dir: &Path, project: &Project) -> Vec<PathBuf> {
    project
        .files_under(dir)
        .filter(|file| folder(file) == dir)
        .cloned()
        .collect()
}
