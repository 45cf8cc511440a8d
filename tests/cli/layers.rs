//! Imports point one way: down the layers of docs/architecture.md, or to the right within one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::{Project, repo};

/// A folder may use only those after it. That is a total order, so it also rules out every cycle.
const LAYERS: &[&[&str]] = &[
    &["lib", "cli", "serve"],
    &["init", "runner"],
    &["checks", "report"],
    &["toolchain", "mock", "upstream", "snapshot", "oauth"],
    &["config", "mcp"],
    &[
        "outcome", "lang", "secrets", "schema", "process", "net", "signs",
    ],
    &["testing", "yaml", "json", "files", "text", "pattern"],
];
const STRANGERS: [&str; 2] = ["checks", "report"];

/// The same order inside `checks`, where no circle of files is allowed either.
const CHECKS: &[&[&str]] = &[
    &["client", "compare"],
    &["suite", "drive", "judge", "vary"],
    &["parity", "snapshot", "package", "hosts", "upstream"],
    &["shape", "arguments", "diagnose", "trace", "tool"],
];

/// A path from the root, such as `["checks", "judge", "call"]`.
type Module = Vec<String>;

fn rank(order: &[&[&str]], folder: &str) -> Option<usize> {
    order.concat().iter().position(|name| *name == folder)
}

fn regex(source: &str) -> Regex {
    Regex::new(source).unwrap()
}

/// The code of a file, without comments, strings and inline test modules.
fn code_of(file: &Path) -> String {
    static NO_CODE: LazyLock<Regex> = LazyLock::new(|| {
        let tests = r"(?ms)^#\[cfg\((all\()?test\b[^\n]*\n(pub\S* )?mod \w+ \{$.*?^\}$";
        let prose = r##"(?s)//[^\n]*|'\\?"'|\br#".*?"#|\br"[^"]*"|"(\\.|[^"\\])*""##;
        regex(&format!("{prose}|{tests}"))
    });
    let text = std::fs::read_to_string(file).unwrap();
    NO_CODE.replace_all(&text, "").into_owned()
}

/// Every path that the `code` of `module` names, with the braces of a `use` multiplied out.
fn imports(code: &str, module: &Module) -> Vec<Module> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r"\w+(?:::\w+)*::(?:\{[^;]*|\w+|\*)"));
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| regex(r"\w+|,?\s*\}|[{,]"));
    let mut found = Vec::new();
    for written in PATH.find_iter(code) {
        let (mut path, mut outer) = (module.clone(), Vec::new());
        for token in TOKEN.find_iter(written.as_str()) {
            match token.as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                "{" => outer.push(path.clone()),
                "," => found.push(std::mem::replace(&mut path, outer.last().unwrap().clone())),
                end if end.ends_with('}') => drop(outer.pop()),
                name => path.push(name.to_owned()),
            }
        }
        found.push(path);
    }
    found
}

/// The files and folders that `#[cfg(test)] mod name;` declares, without their extension.
fn test_modules(file: &Path, code: &str) -> Vec<std::path::PathBuf> {
    static DECLARED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"#\[cfg\((?:all\()?test\b.*\s+(?:pub\S* )?mod (\w+);"));
    let folder = match file.file_stem().unwrap().to_str() {
        Some("mod" | "lib") => file.with_file_name(""),
        _ => file.with_extension(""),
    };
    let names = DECLARED.captures_iter(code);
    names.map(|found| folder.join(&found[1])).collect()
}

/// Each module that is no test, with its file's name and the paths that it names.
fn modules(src: &Path) -> BTreeMap<Module, (String, Vec<Module>)> {
    let paths = ignore::Walk::new(src).map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|it| it == "rs") && !path.ends_with("main.rs"))
        .map(|path| (code_of(&path), path))
        .collect();
    let tests = Vec::from_iter(files.iter().flat_map(|(code, it)| test_modules(it, code)));
    let mut modules = BTreeMap::new();
    for (code, path) in &files {
        let bare = path.with_extension("");
        if !tests.iter().any(|test| bare.starts_with(test)) {
            let parts = bare.strip_prefix(src).unwrap().iter();
            let parts = parts.map(|part| part.to_str().unwrap().to_owned());
            let module = Vec::from_iter(parts.filter(|part| part != "mod"));
            let file = path.strip_prefix(src).unwrap().display().to_string();
            let named = imports(code, &module);
            modules.insert(module, (file, named));
        }
    }
    modules
}

/// The files of `checks` that lead back to themselves by what they use.
fn circles(modules: &BTreeMap<Module, (String, Vec<Module>)>) -> Vec<String> {
    let used_by = |user: &Module| {
        let owners = modules[user].1.iter().filter_map(|path| {
            let mut starts = (1..=path.len()).rev().map(|end| &path[..end]);
            starts.find_map(|start| Some(modules.get_key_value(start)?.0))
        });
        BTreeSet::from_iter(owners.filter(|owner| *owner != user && owner[0] == "checks"))
    };
    let uses = BTreeMap::from_iter(modules.keys().map(|module| (module, used_by(module))));
    let leads_back = |start: &Module| {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(&uses[start]));
        while let Some(module) = pending.pop() {
            if seen.insert(*module) {
                pending.extend(&uses[module]);
            }
        }
        seen.contains(start)
    };
    let circling = modules.iter().filter(|(module, _)| leads_back(module));
    Vec::from_iter(circling.map(|(_, (file, _))| format!("{file} is in a circle")))
}

fn violations(src: &Path) -> Vec<String> {
    let modules = modules(src);
    let mut found = circles(&modules);
    for (module, (file, named)) in &modules {
        let is_in_checks = module[0] == "checks" && module.len() > 1;
        for (depth, order) in [(0, LAYERS)]
            .into_iter()
            .chain(is_in_checks.then_some((1, CHECKS)))
        {
            let from = &module[depth];
            if rank(order, from).is_none() {
                found.push(format!("{from} is in no layer"));
            }
            let beside = named
                .iter()
                .filter(|path| path.starts_with(&module[..depth]));
            // Any other name is a macro, or is in a folder that is reported above.
            for to in beside.filter_map(|path| path.get(depth)) {
                let is_above = rank(order, to).is_some() && rank(order, to) < rank(order, from);
                if is_above || STRANGERS == [from, to] {
                    found.push(format!("{file} uses {to}"));
                }
            }
        }
    }
    found.sort();
    found.dedup();
    found
}

#[test]
fn imports_follow_the_layers() {
    assert_eq!(violations(&repo("src")), [""; 0]);
}

#[test]
fn each_way_to_import_against_the_layers_is_found() {
    let tree = Project::with(&[
        ("net/mod.rs", "use crate::cli::Outcome;"),
        ("mcp/a.rs", "use crate::{net::{cli, b}, config::Target};"),
        ("mcp/b/mod.rs", "fn f() { super::super::runner::plan() }"),
        ("checks/mod.rs", "use crate::report;"),
        ("report/mod.rs", "use crate::checks;"),
        ("mock/mod.rs", "use crate::upstream;"),
        ("upstream/mod.rs", "use crate::mock as closes_a_cycle;"),
        ("text.rs", "#[cfg(test)]\nmod tests {\n}\nuse super::json;"),
        ("stray/mod.rs", ""),
        ("checks/judge/a.rs", "use crate::checks::{tool, drive::X};"),
        ("checks/loose.rs", ""),
        ("checks/tool/mod.rs", "pub use a::A;"),
        ("checks/tool/a.rs", "use super::{\n    b::B,\n};"),
        ("checks/tool/b.rs", "fn f() { super::A }"),
    ]);
    let expected = [
        "checks/judge/a.rs uses drive",
        "checks/mod.rs uses report",
        "checks/tool/a.rs is in a circle",
        "checks/tool/b.rs is in a circle",
        "checks/tool/mod.rs is in a circle",
        "loose is in no layer",
        "mcp/a.rs uses config",
        "mcp/b/mod.rs uses runner",
        "net/mod.rs uses cli",
        "report/mod.rs uses checks",
        "stray is in no layer",
        "text.rs uses json",
        "upstream/mod.rs uses mock",
    ];
    assert_eq!(violations(&tree.path("")), expected);
}

#[test]
fn imports_downward_and_in_tests_and_prose_are_allowed() {
    let tree = Project::with(&[
        ("cli/mod.rs", "use crate::{serve, net::{self, PORT}};"),
        ("net/mod.rs", "#[cfg(test)]\nmod cases;\n/// [`crate::cli`]"),
        ("net/cases.rs", "use crate::cli;"),
        (
            "net/a.rs",
            "use super::config; const A: &str = \"crate::cli\";",
        ),
        (
            "text.rs",
            "#[cfg(test)]\nmod tests {\n use crate::cli;\n}\n",
        ),
    ]);
    assert_eq!(violations(&tree.path("")), [""; 0]);
}
