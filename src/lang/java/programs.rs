//! Java: classes with a `main` method, and Spring applications, which their pom.xml makes servers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::pom::{MANIFEST, Pom};
use crate::lang::kit::manifest::{self, stem};
use crate::lang::kit::{Packages, Program, Project, Signs, extension, folder, words};
use crate::pattern::compiled;

const SPRING_SERVER: &str = "spring-ai-starter-mcp-server";
/// Any server on Spring AI's starters speaks stdio with these, and so can run in the sandbox.
const SPRING_ON_STDIO: [&str; 5] = [
    "--spring.ai.mcp.server.stdio=true",
    // The stateless one has no stdio.
    "--spring.ai.mcp.server.protocol=STREAMABLE",
    "--spring.main.web-application-type=none",
    "--spring.main.banner-mode=off",
    "--logging.pattern.console=",
];
const SPRING_LOG: &str = "--logging.file.name={tmp}/server.log";

pub fn signs() -> Signs {
    Signs {
        sdk: compiled!(r"^(mcp|mcp-core|mcp-spring-\w+|spring-ai-.*)$"),
        not_code: compiled!(r"(?m)^[ \t]*(//|/\*|\* ).*\n?|<!--(?s:.)*?-->"),
        subcommand: compiled!(r#"@Command\(\s*name\s*=\s*"(\w+)""#),
        runs_lone_subcommand: Some(compiled!(r"\bCommandLine\(")),
        server: compiled!(r"\bMcpServer\s*\.a?sync\(|>(spring-ai-starter|quarkus)-mcp-server"),
        client: compiled!(r"\bMcpClient\s*\.a?sync\(|>spring-ai-starter-mcp-client"),
        stdio: compiled!(r"Stdio(Server|Client)Transport|>spring-ai-starter-mcp-"),
        http: compiled!(r"Streamable|Sse(Server|Client)Transport"),
        reads_arguments: compiled!(r"\bargs\s*(\[\s*\w|\.length\b)"),
    }
}

/// A class that can be started.
pub struct Main {
    pub class: String,
    file: PathBuf,
    is_spring: bool,
}

/// The main classes among a module's `files`: the one that it names, or else its Spring
/// applications, or else all.
pub fn mains<'a>(pom: &Pom, files: impl Iterator<Item = &'a Path>) -> Vec<Main> {
    let elsewhere = [pom.output(), pom.dir.join("src/test")];
    let is_own = |file: &&Path| {
        extension(file) == "java"
            && !elsewhere.iter().any(|dir| file.starts_with(dir))
            && manifest::holder(file, MANIFEST).is_some_and(|dir| dir == pom.dir)
    };
    let main = |file: &Path| {
        let text = manifest::text(file);
        let code = signs().not_code.replace_all(&text, "");
        compiled!(r"\bvoid\s+main\s*\(").find(&code)?;
        let package = compiled!(r"(?m)^\s*package\s+([\w.]+)").captures(&code);
        let package = package.map(|found| format!("{}.", &found[1]));
        Some(Main {
            class: package.unwrap_or_default() + &stem(file),
            file: file.to_owned(),
            is_spring: code.contains("@SpringBootApplication"),
        })
    };
    let is_preferred = |main: &Main| {
        pom.main_class()
            .map_or(main.is_spring, |class| class == main.class)
    };
    let (preferred, others): (Vec<_>, _) = files
        .filter(is_own)
        .filter_map(main)
        .partition(is_preferred);
    if preferred.is_empty() {
        others
    } else {
        preferred
    }
}

pub fn programs(project: &Project) -> Vec<Program> {
    let pom = Pom::around(&project.dir);
    let mains = mains(&pom, project.files.iter().map(PathBuf::as_path));
    let program = |main: &Main| {
        let (mut run, mut entries) = (words(["java", &main.class]), vec![main.file.clone()]);
        if main.is_spring {
            // Spring finds the rest of the package by itself.
            entries.extend(project.files_under(folder(&main.file)).cloned());
            entries.push(pom.dir.join(MANIFEST));
            if pom
                .dependencies()
                .any(|name| name.starts_with(SPRING_SERVER))
            {
                run.extend(
                    words(SPRING_ON_STDIO)
                        .into_iter()
                        .chain([SPRING_LOG.into()]),
                );
            }
        }
        Program {
            name: stem(&main.file),
            is_default: mains.len() == 1 && run.len() == 2,
            entries,
            run,
        }
    };
    mains.iter().map(program).collect()
}

/// The classes that `code` names, among those of its own package and of the packages that it imports.
pub fn imports(file: &Path, code: &str, own: &Project, all: &Packages) -> Vec<PathBuf> {
    let pom = Pom::around(&own.dir);
    let projects = pom.dependencies().filter_map(|name| all.get(name).copied());
    let import = compiled!(r"(?m)^\s*import\s+(?:static\s+)?((?:[a-z_]\w*\.)+)");
    let packages = Vec::from_iter(
        import
            .captures_iter(code)
            .map(|found| found[1].replace('.', "/")),
    );
    let names = BTreeSet::from_iter(
        compiled!(r"\b[A-Z]\w*")
            .find_iter(code)
            .map(|name| name.as_str()),
    );
    let is_named = |other: &&PathBuf| {
        let is_visible = |dir: &Path| {
            dir == folder(file) || packages.iter().any(|package| dir.ends_with(package))
        };
        names.contains(stem(other).as_str()) && is_visible(folder(other))
    };
    let files = projects.chain([own]).flat_map(|project| &project.files);
    files.filter(is_named).cloned().collect()
}
