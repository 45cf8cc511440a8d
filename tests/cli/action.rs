//! The scripts behind action.yml and the release workflow, on a stand-in for a runner.

#![cfg(unix)]

use std::process::Command;

use crate::support::github::{download, release, runner, script};
use crate::support::{read_repo, run};

const ARCHIVE: &str = "site/o/r/releases/download/v1.2.3/mcp-smoke-Linux-X64.tar.gz";
const INSTALLED: &str = "temp/mcp-smoke/bin/mcp-smoke";
/// Version 1.2.3, which does not start where BROKEN is set.
const PROGRAM: &str = r#"[ -z "$BROKEN" ] && echo mcp-smoke 1.2.3"#;

#[test]
fn what_a_release_packages_is_what_the_action_installs() {
    let runner = runner();
    assert_eq!(release(&runner, "v1.2.3", PROGRAM).code, 0);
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
    let refused = release(&runner(), "v2.0.0", PROGRAM);
    assert!(
        refused.code == 1 && refused.stdout.contains("the binary is mcp-smoke 1.2.3"),
        "{refused:#?}"
    );
}

#[test]
fn a_damaged_download_is_not_installed() {
    let runner = runner();
    release(&runner, "v1.2.3", PROGRAM);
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
    release(&runner, "v1.2.3", PROGRAM);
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
    runner.script("path/cargo", r#"printf '%s\n' "$@""#);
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
    runner.script("path/mcp-smoke", r#"printf '<%s>' "$@"; exit 3"#);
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
    let action = read_repo("action.yml");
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
        let text = read_repo(file);
        let current = text
            .matches(concat!("/mcp-smoke@v", env!("CARGO_PKG_VERSION"), "\n"))
            .count();
        assert!(
            current > 0 && current == text.matches("/mcp-smoke@").count(),
            "{file}"
        );
    }
}
