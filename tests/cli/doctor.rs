//! `doctor`, on stand-ins for the toolchains.

use crate::support::{Project, Run, run};

const CONFIG: &str = r#"
[[server]]
name = "gopher"
dir = "go"
[[server]]
name = "noder"
dir = "node"
"#;

/// Runs with a PATH that holds only programs that print these versions.
fn doctor(project: &Project, tools: &[(&str, &str)], args: &[&str]) -> Run {
    for (name, version) in tools {
        project.script(&format!("bin/{name}"), &format!("echo '{version}'"));
    }
    run(project
        .command(&[&["doctor"], args].concat())
        .env("PATH", project.path("bin"))
        .env("MCP_SMOKE_CACHE_DIR", project.path("cache")))
}

fn project() -> Project {
    let project = Project::new();
    project
        .write("smoke.toml", CONFIG)
        .write("go/go.mod", "module x\n\ngo 1.25.3\n")
        .write("node/package.json", "{}")
        .write("node/pnpm-lock.yaml", "");
    project
}

#[track_caller]
fn assert_row(run: &Run, row: &str) {
    let words = run.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains(row), "no {row:?} in {}", run.stdout);
}

#[test]
fn shows_only_what_the_targets_need() {
    let tools = [
        ("go", "go version go1.26.0 linux/amd64"),
        ("node", "v20.0.0"),
        ("pnpm", "9.1.0"),
    ];
    let run = doctor(&project(), &tools, &[]);
    assert_eq!(run.code, 0, "{run:#?}");
    assert_row(&run, "ok go 1.26.0 1.25.3 gopher");
    assert_row(&run, "ok node 20.0.0 20 noder");
    assert_row(&run, "ok pnpm 9.1.0 - noder");
    assert!(!run.stdout.contains("cargo"));
}

#[test]
fn an_old_or_missing_toolchain_fails_with_a_hint() {
    let project = project();
    let tools = [("go", "go version go1.26.0"), ("node", "v18.20.1")];
    let run = doctor(&project, &tools, &[]);
    assert_eq!(run.code, 1);
    assert_row(&run, "too old node 18.20.1 20");
    assert_row(&run, "https://nodejs.org");
    assert_row(&run, "missing pnpm");
    assert_row(&run, "corepack enable");
    assert_eq!(doctor(&project, &[], &["gopher"]).code, 0);
}

#[test]
fn without_a_config_only_named_languages_are_needed() {
    let project = Project::new();
    let run = doctor(&project, &[("python3", "Python 3.12.1")], &[]);
    assert_eq!(run.code, 0);
    assert_row(&run, "missing cargo");
    assert_row(&run, "optional uv");
    assert_eq!(doctor(&project, &[], &["--lang", "py"]).code, 0);
    assert_eq!(doctor(&project, &[], &["--lang", "rust"]).code, 1);
}
