//! Python: declared scripts, or else files that run as `__main__`.

use std::path::{Path, PathBuf};

use super::project::{PYPROJECT, declared_scripts, is_package};
use crate::lang::kit::{Packages, Program, Project, Signs, file_name, folder, manifest, words};
use crate::pattern::compiled;

pub fn signs() -> Signs {
    Signs {
        sdk: compiled!("^(fast)?mcp$"),
        not_code: compiled!(r"(?m)^[ \t]*#.*\n?"),
        subcommand: compiled!(
            r#"(?x)
            # Not yet a subcommand; and what makes a Typer app want the name of its only one.
            @click\.command(?:\(\s*\)|\s) | \.callback\( | \.add_typer\(
            | (?: \.(?:command|add_parser)\(\s* (?:name\s*=\s*)? ["'] | \.add_command\(
                # Typer and Click name a command after its function.
                | @\w+\.command (?:\((?:\s*(?:short_)?help\s*=(?s:.)*?)?\))? \s+ (?:@(?s:.)*?)? \bdef\s+
            ) ([\w-]+)"#
        ),
        runs_lone_subcommand: Some(compiled!(r"\bTyper\(")),
        server: compiled!(r"(?m)^\s*(from|import)\s+(fast)?mcp\.server\b|\bFastMCP[(.]"),
        client: compiled!(
            r"(?m)^\s*(from|import)\s+(fast)?mcp\.client\b|^\s*from\s+(fast)?mcp\s+import\s+(\([^)]*|.*)\bClient(Session)?\b|\bmcp\.Client(Session)?\("
        ),
        stdio: compiled!(r"(?i)stdio|\.run(_async)?\(\s*\)"),
        http: compiled!(r#"(?i)streamable.?http|http_app\(|transport\s*=\s*["'](http|sse)"#),
        reads_arguments: compiled!(r"\bargv\b|\b(argparse|click|typer)\b"),
    }
}

pub fn programs(project: &Project) -> Vec<Program> {
    let pyproject = manifest::toml(&project.dir.join(PYPROJECT));
    let scripts = declared_scripts(&pyproject);
    let is_installed = is_package(&pyproject, &project.dir);
    let programs = scripts.iter().filter_map(|&(name, ref function)| {
        let (module, call) = function.as_ref()?;
        Some(Program {
            name: name.to_owned(),
            entries: module_files(module, &roots(project), project),
            run: if is_installed {
                words([name])
            } else {
                words(["python", "-c", call])
            },
            is_default: scripts.len() == 1,
        })
    });
    programs.collect()
}

pub fn scripts(project: &Project) -> Vec<Program> {
    let starts = compiled!(r#"(?m)^if\s+__name__\s*==\s*["']__main__|^[\w.]+\.run\(|^main\(\)"#);
    let runnable = project
        .files
        .iter()
        .filter(|file| file_name(file) == "__main__.py" || starts.is_match(&manifest::text(file)));
    let programs = runnable.map(|file| {
        let path = project.relative(file);
        let package = folder(file);
        let is_main = file_name(file) == "__main__.py" && package != project.dir;
        let is_module = is_main
            || package != project.dir && project.files.contains(&package.join("__init__.py"));
        // Relative imports work only in a module that is started as one.
        let module = module_name(&path);
        Program {
            name: module.trim_end_matches(".__main__").replace('.', "-"),
            entries: vec![file.clone()],
            run: if is_module {
                words(["python", "-m", module.trim_end_matches(".__main__")])
            } else {
                words(["python", &path])
            },
            is_default: false,
        }
    });
    programs.collect()
}

/// What `mcp run FILE` does, without the extra that installs that command.
pub fn launcher(file: &Path, project: &Project) -> Option<Program> {
    let text = manifest::text(file);
    let server = compiled!(r"(?m)^(\w+) *(?::.*)?= *(?:\w+\.)*(?:MCPServer|FastMCP)[(\[]");
    let variable = &server.captures(&text)?[1];
    let module = module_name(&project.relative(file));
    compiled!(r"^[\w.-]+$").find(&module)?;
    let code = format!("import importlib; importlib.import_module('{module}').{variable}.run()");
    Some(Program {
        name: module.replace('.', "-"),
        entries: vec![file.to_owned()],
        run: words(["python", "-c", &code]),
        is_default: false,
    })
}

fn module_name(path: &str) -> String {
    let inside = path.trim_start_matches("src/");
    inside.trim_end_matches(".py").replace('/', ".")
}

pub fn imports(file: &Path, code: &str, project: &Project, all: &Packages) -> Vec<PathBuf> {
    let statement = compiled!(r"(?m)^[ \t]*(?:from\s+(\.*)([\w.]*)\s+)?import\s+(\([^)]*|.*)");
    let mut found = Vec::new();
    for import in statement.captures_iter(code) {
        let [dots, base] = [1, 2].map(|group| import.get(group).map_or("", |text| text.as_str()));
        for name in compiled!(r"[\w.]+").find_iter(&import[3]) {
            let module = format!("{base}.{}", name.as_str());
            let module = module.trim_start_matches('.');
            if !dots.is_empty() {
                let package = file.ancestors().nth(dots.len()).unwrap_or(file);
                found.extend(module_files(module, &[package.to_owned()], project));
                continue;
            }
            let nearby = [roots(project), vec![folder(file).to_owned()]].concat();
            found.extend(module_files(module, &nearby, project));
            let top = module.split('.').next().unwrap_or_default();
            if let Some(other) = all.get(top) {
                found.extend(module_files(module, &roots(other), other));
            }
        }
    }
    found
}

fn roots(project: &Project) -> Vec<PathBuf> {
    vec![project.dir.clone(), project.dir.join("src")]
}

/// The files that importing `a.b.c` runs: those of `a`, `a.b` and `a.b.c`.
fn module_files(module: &str, roots: &[PathBuf], project: &Project) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for mut path in roots.iter().cloned() {
        for part in module.split('.') {
            path.push(part);
            files.extend([path.with_extension("py"), path.join("__init__.py")]);
        }
    }
    files.retain(|file| project.files.contains(file));
    files
}
