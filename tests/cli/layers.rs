//! Imports point one way: down the layers of docs/architecture.md, or to the right within one.

use std::path::Path;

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

fn rank(folder: &str) -> Option<usize> {
    LAYERS.concat().iter().position(|it| *it == folder)
}

/// The code of a file, without comments, strings and inline test modules.
fn code_of(file: &Path) -> String {
    let tests = r"(?ms)^#\[cfg\((all\()?test\b[^\n]*\n(pub\S* )?mod \w+ \{$.*?^\}$";
    let prose = r##"(?s)//[^\n]*|'\\?"'|\br#".*?"#|\br"[^"]*"|"(\\.|[^"\\])*""##;
    let text = std::fs::read_to_string(file).unwrap();
    let code = Regex::new(&format!("{prose}|{tests}")).unwrap();
    code.replace_all(&text, "").into_owned()
}

/// The top-level modules that `code` names, in a module that is `depth` below the root.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let root = Regex::new(&format!(r"\b(crate::|(super::){{{depth}}})")).unwrap();
    let token = Regex::new(r"\w+|[{},]").unwrap();
    let mut found = Vec::new();
    for start in root.find_iter(code) {
        let (mut nesting, mut starts_path) = (0, true);
        for token in token.find_iter(&code[start.end()..]) {
            match token.as_str() {
                "{" => nesting += 1,
                "}" => nesting -= 1,
                "," => starts_path = nesting == 1,
                name if std::mem::take(&mut starts_path) => found.push(name.to_owned()),
                _ => {}
            }
            if nesting == 0 {
                break;
            }
        }
    }
    found
}

/// The files and folders that `#[cfg(test)] mod name;` declares, without their extension.
fn test_modules(file: &Path, code: &str) -> Vec<std::path::PathBuf> {
    let declared = Regex::new(r"#\[cfg\((?:all\()?test\b.*\s+(?:pub\S* )?mod (\w+);").unwrap();
    let folder = match file.file_stem().unwrap().to_str() {
        Some("mod" | "lib") => file.with_file_name(""),
        _ => file.with_extension(""),
    };
    let names = declared.captures_iter(code);
    names.map(|found| folder.join(&found[1])).collect()
}

fn violations(src: &Path) -> Vec<String> {
    let paths = ignore::Walk::new(src).map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|it| it == "rs") && !path.ends_with("main.rs"))
        .map(|path| (code_of(&path), path))
        .collect();
    let tests = Vec::from_iter(files.iter().flat_map(|(code, it)| test_modules(it, code)));
    let mut found = Vec::new();
    for (code, path) in &files {
        let module = path.with_extension("");
        if tests.iter().any(|test| module.starts_with(test)) {
            continue;
        }
        let parts = module.strip_prefix(src).unwrap().iter();
        let parts = Vec::from_iter(parts.filter(|part| *part != "mod"));
        let from = parts[0].to_str().unwrap();
        let file = path.strip_prefix(src).unwrap().display();
        if rank(from).is_none() {
            found.push(format!("{from} is in no layer"));
        }
        // Any other name is a macro, or is in a folder that is reported above.
        for to in imports(code, parts.len()) {
            let are_strangers = STRANGERS == [from, &to];
            if rank(&to).is_some() && rank(&to) < rank(from) || are_strangers {
                found.push(format!("{file} uses {to}"));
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
    ]);
    let expected = [
        "checks/mod.rs uses report",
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
