//! TypeScript and JavaScript, whose manifest names built files rather than their sources.

use std::path::{Path, PathBuf};

use super::imports::{EXTENSIONS, package_of, specifiers};
use super::manager::Manager;
use super::package::{default_bin, npm_bins, npm_name};
use crate::lang::kit::manifest::{self, stem};
use crate::lang::kit::{Packages, Program, Project, Signs, extension, folder, normalized, words};
use crate::pattern::compiled;

pub fn signs() -> Signs {
    Signs {
        sdk: compiled!("^(fastmcp|@modelcontextprotocol/(sdk|server|client))$"),
        not_code: compiled!(r"(?m)^[ \t]*(//|/\*|\* ).*\n?"),
        subcommand: compiled!(r#"\.command\(["'](\w+)["']"#),
        runs_lone_subcommand: None,
        server: compiled!(
            r#"(from|require\(|import\()\s*["'](@modelcontextprotocol/(sdk/)?server[/"']|(fastmcp|mcp-framework)["'])"#
        ),
        client: compiled!(
            r#"(from|require\(|import\()\s*["']@modelcontextprotocol/(sdk/)?client[/"']"#
        ),
        stdio: compiled!(r"(?i)stdio"),
        http: compiled!(r"StreamableHTTP|SSE(Server|Client)Transport|createMcpHandler|httpStream"),
        reads_arguments: compiled!(r"\bargv\b|\b(commander|yargs|parseArgs)\b"),
    }
}

/// By `bin`, or else the `start` script, or else `main`, as the build decides.
pub fn programs(project: &Project) -> Vec<Program> {
    let package = manifest::json(&project.dir.join("package.json"));
    let name = npm_name(&package).to_owned();
    let mut bins = npm_bins(&package);
    bins.sort_by_key(|(_, file)| *file);
    bins.dedup_by_key(|(_, file)| *file);
    let program = |name: &str, file: &str, run| Program {
        name: name.to_owned(),
        // A bundler may name its output anything.
        entries: source_of(&project.dir.join(file), project).map_or_else(
            || project.files.iter().cloned().collect(),
            |source| vec![source],
        ),
        run,
        is_default: bins.len() < 2 || default_bin(&package) == Some(name),
    };
    if !bins.is_empty() {
        let named = bins
            .iter()
            .map(|(name, file)| program(name, file, words(["node", file])));
        return named.collect();
    }
    if let Some(script) = package["scripts"]["start"].as_str() {
        let is_source = |word: &&str| EXTENSIONS.contains(&extension(Path::new(word)));
        let file = script
            .split_whitespace()
            .rfind(is_source)
            .unwrap_or_default();
        return vec![program(&name, file, words(["npm", "start", "--"]))];
    }
    let main = package["main"].as_str().unwrap_or_default();
    let source = source_of(&project.dir.join(main), project).filter(|_| !main.is_empty());
    let program = source.and_then(|source| script(&source, project));
    Vec::from_iter(program.map(|program| Program {
        name,
        is_default: true,
        ..program
    }))
}

pub fn scripts(project: &Project) -> Vec<Program> {
    let connects = compiled!(r"\.connect\(|\bserveStdio\(|\.listen\(|\.start\(");
    let is_module = compiled!(r"(?m)^export\s|\bmodule\.exports\b");
    let connects_on_load =
        compiled!(r"(?m)^(?:await |void )?(?:[\w.]+\.(?:connect|listen|start)|serveStdio)\(");
    let runnable = project.files.iter().filter(|file| {
        let code = manifest::text(file);
        code.starts_with("#!")
            || connects_on_load.is_match(&code)
            || ["index", "main", "cli", "server"].contains(&stem(file).as_str())
                && !is_module.is_match(&code)
            || connects.is_match(&code) && !is_module.is_match(&code)
    });
    runnable.filter_map(|file| script(file, project)).collect()
}

pub fn imports(file: &Path, code: &str, project: &Project, all: &Packages) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for name in specifiers(code) {
        if name.starts_with('.') {
            found.extend(source_of(&folder(file).join(name), project));
        } else if let Some(aliased) = name.strip_prefix("@/").or(name.strip_prefix("~/")) {
            found.extend(source_of(&project.dir.join("src").join(aliased), project));
        } else if let Some(other) = all.get(package_of(name)) {
            found.extend(other.files.iter().cloned());
        }
    }
    found
}

/// The source of a path that an import or the manifest names, which may be a built file.
fn source_of(path: &Path, project: &Project) -> Option<PathBuf> {
    let path = normalized(path);
    let mut bare = path.strip_prefix(&project.dir).ok()?.to_owned();
    if EXTENSIONS.contains(&extension(&bare)) {
        bare.set_extension("");
    }
    let unbuilt: PathBuf = bare.iter().skip(1).collect();
    let src = Path::new("src");
    let mut places = vec![bare.clone(), bare.join("index"), src.join(&bare)];
    places.extend([src.join(&unbuilt), unbuilt]);
    let candidates = places.into_iter().flat_map(|place| {
        EXTENSIONS.map(|kind| project.dir.join(format!("{}.{kind}", place.display())))
    });
    std::iter::once(path)
        .chain(candidates)
        .find(|file| project.files.contains(file))
}

fn script(source: &Path, project: &Project) -> Option<Program> {
    let path = project.relative(source);
    let tsconfig = manifest::json(&project.dir.join("tsconfig.json"));
    let options = &tsconfig["compilerOptions"];
    let out_dir = options["outDir"]
        .as_str()
        .filter(|_| options["noEmit"] != true);
    let run = if extension(source).ends_with("js") {
        words(["node", &path])
    } else if let Some(out_dir) = out_dir {
        let root = normalized(
            &project
                .dir
                .join(options["rootDir"].as_str().unwrap_or("src")),
        );
        let inside = source.strip_prefix(root).unwrap_or(Path::new(&path));
        let built = project.dir.join(out_dir).join(inside);
        let built =
            built.with_extension(extension(source).replace("tsx", "ts").replace("ts", "js"));
        words(["node", &project.relative(&normalized(&built))])
    } else if manifest::text(&project.dir.join("package.json")).contains("\"tsx\"") {
        words(["tsx", &path])
    } else if Manager::of(&project.dir) == Manager::Bun {
        words(["bun", &path])
    } else {
        return None;
    };
    Some(Program {
        name: stem(source),
        entries: vec![source.to_owned()],
        run,
        is_default: false,
    })
}
