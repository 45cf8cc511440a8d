//! The scripts behind action.yml and the release workflow, on a stand-in for a runner.

#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Project, Run, repo, run};

const ARCHIVE: &str = "site/o/r/releases/download/v1.2.3/mcp-smoke-Linux-X64.tar.gz";
const INSTALLED: &str = "temp/mcp-smoke/bin/mcp-smoke";

fn runner() -> Project {
    let runner = Project::new();
    for file in [
        "temp/output",
        "action/Cargo.toml",
        "action/Cargo.lock",
        "action/src/main.rs",
        "action/helpers/a b",
    ] {
        runner.write(file, "");
    }
    runner
}

/// Puts a shell script on the runner's PATH.
fn program(runner: &Project, name: &str, body: &str) {
    let name = format!("path/{name}");
    runner.write(&name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(runner.path(&name), PermissionsExt::from_mode(0o755)).unwrap();
}

fn script(runner: &Project, name: &str) -> Command {
    let site = url::Url::from_file_path(runner.path("site")).unwrap();
    let path = format!(
        "{}:{}",
        runner.path("path").display(),
        std::env::var("PATH").unwrap()
    );
    let mut command = Command::new("bash");
    command
        .arg(repo(".github/scripts").join(name))
        .current_dir(runner.path(""))
        .envs([
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
            ("ACTION_REPOSITORY", "o/r"),
        ])
        .envs([("GITHUB_SERVER_URL", site.as_str()), ("PATH", &path)])
        .env("RUNNER_TEMP", runner.path("temp"))
        .env("GITHUB_PATH", runner.path("temp/path"))
        .env("GITHUB_OUTPUT", runner.path("temp/output"))
        .env("GITHUB_ACTION_PATH", runner.path("action"));
    command
}

/// Releases version 1.2.3 under `tag`. Where BROKEN is set, that binary does not start.
fn release(runner: &Project, tag: &str) -> Run {
    program(
        runner,
        "mcp-smoke",
        r#"[ -z "$BROKEN" ] && echo mcp-smoke 1.2.3"#,
    );
    let folder = format!("site/o/r/releases/download/{tag}");
    run(script(runner, "package").args(["path/mcp-smoke", tag, &folder]))
}

fn download(runner: &Project, git_ref: &str) -> Run {
    runner.write("temp/output", "");
    run(script(runner, "download").env("ACTION_REF", git_ref))
}

#[test]
fn what_a_release_packages_is_what_the_action_installs() {
    let runner = runner();
    assert_eq!(release(&runner, "v1.2.3").code, 0);
    assert_eq!(download(&runner, "v1.2.3").code, 0);
    assert_eq!(runner.read("temp/output"), "");
    let installed = format!("{}/mcp-smoke", runner.read("temp/path").trim_end());
    assert_eq!(
        run(&mut Command::new(installed)).stdout,
        "mcp-smoke 1.2.3\n"
    );
}

#[test]
fn a_tag_that_is_not_the_version_is_not_released() {
    let refused = release(&runner(), "v2.0.0");
    assert!(
        refused.code == 1 && refused.stdout.contains("the binary is mcp-smoke 1.2.3"),
        "{refused:#?}"
    );
}

#[test]
fn a_damaged_download_is_not_installed() {
    let runner = runner();
    release(&runner, "v1.2.3");
    runner.write(ARCHIVE, "damaged");
    let refused = download(&runner, "v1.2.3");
    assert!(
        refused.code == 1 && refused.stdout.contains("does not match its checksum"),
        "{refused:#?}"
    );
    assert!(!runner.path(INSTALLED).exists());
}

#[test]
fn a_binary_that_does_not_start_gives_way_to_a_build() {
    let runner = runner();
    release(&runner, "v1.2.3");
    let downloaded =
        run(script(&runner, "download").envs([("ACTION_REF", "v1.2.3"), ("BROKEN", "1")]));
    assert_eq!(downloaded.code, 0);
    assert!(
        runner.read("temp/output").starts_with("build-key=") && !runner.path(INSTALLED).exists()
    );
}

#[test]
fn without_a_release_the_build_is_keyed_by_its_sources() {
    let runner = runner();
    let key = |git_ref| {
        assert_eq!(download(&runner, git_ref).code, 0);
        runner.read("temp/output")
    };
    let first = key("main");
    assert!(
        first.starts_with("build-key=mcp-smoke-Linux-X64-"),
        "{first}"
    );
    runner.write("action/README.md", "changed");
    assert_eq!(key(""), first);
    runner.write("action/helpers/a b", "changed");
    assert_ne!(key(""), first);
}

#[test]
fn the_build_installs_the_actions_own_sources_on_the_path() {
    let runner = runner();
    program(&runner, "cargo", r#"printf '%s\n' "$@""#);
    let words = run(&mut script(&runner, "build")).stdout;
    for (flag, folder) in [("--path", "action"), ("--root", "temp/mcp-smoke")] {
        assert!(
            words.contains(&format!("{flag}\n{}\n", runner.path(folder).display())),
            "{words}"
        );
    }
}

#[test]
fn arguments_are_split_but_never_expanded() {
    let runner = runner();
    program(&runner, "mcp-smoke", r#"printf '<%s>' "$@"; exit 3"#);
    let with = |args| run(script(&runner, "run").env("ACTION_ARGS", args));
    let ran = with("check --args 't={\"a\": 1}'\n  \"a b\" '' $(id);`id` *\n");
    assert_eq!(
        (ran.code, &*ran.stdout),
        (3, r#"<check><--args><t={"a": 1}><a b><><$(id);`id`><*>"#)
    );
    let refused = with("smoke 'open");
    assert!(
        refused.code == 2 && refused.stdout.contains("unmatched quote"),
        "{refused:#?}"
    );
}

#[test]
fn the_action_interpolates_nothing_into_a_script() {
    let action = std::fs::read_to_string(repo("action.yml")).unwrap();
    let scripts: Vec<_> = action
        .lines()
        .filter_map(|line| line.trim().strip_prefix("run: "))
        .collect();
    let expected = ["download", "build", "run"]
        .map(|name| format!("bash \"$GITHUB_ACTION_PATH/.github/scripts/{name}\""));
    assert_eq!(scripts, expected);
}

#[test]
fn the_template_and_the_docs_use_this_version() {
    for file in ["helpers/templates/workflow.yml", "docs/ci.md"] {
        let text = std::fs::read_to_string(repo(file)).unwrap();
        let current = text
            .matches(concat!("/mcp-smoke@v", env!("CARGO_PKG_VERSION"), "\n"))
            .count();
        assert!(
            current > 0 && current == text.matches("/mcp-smoke@").count(),
            "{file}"
        );
    }
}
