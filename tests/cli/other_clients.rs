//! Clients that take a config file, call without listing, or bring their own server.

use crate::bent::PYTHON;
use crate::support::{Project, Run, mcp_smoke, repo, run};

/// `script` gets the client's command, without its arguments, as `"$@"`.
fn check(flags: &[&str], script: &str) -> Run {
    let mut command = mcp_smoke(&["check-client", "--json=-"]);
    command
        .env("ARGUMENTS", r#"{"prefix": "a"}"#)
        .args(flags)
        .args(["--", "sh", "-c", script, "sh", &PYTHON]);
    run(command.arg(repo("tests/subjects/calling_client.py")))
}

#[test]
fn a_client_may_call_without_listing() {
    let called = check(&["--deep"], r#""$@" {server} list_tags"#);
    assert!(!called.stdout.contains("client.pagination"), "{called:#?}");
    assert!(called.stdout.contains("called a tool and exited 0"));
    let is_about_listing = |problem: &String| problem.contains("tools/list");
    assert!(
        !called.problems().iter().any(is_about_listing),
        "{called:#?}"
    );
    check(&[], r#""$@" {server} list_tags; exit 4"#)
        .assert_only(&["fail client.exit.*after `tools/call`"]);
    check(&[], r#""$@" {server} add"#)
        .assert_only(&["skip client.tools-list.*written for another server"]);
}

#[test]
fn a_config_file_lists_the_mock() {
    let command =
        r#"import json, sys; print(json.load(sys.stdin)["mcpServers"]["mock"]["command"])"#;
    check(
        &[],
        &format!(r#"server=$("$1" -c '{command}' < {{config}}); "$@" "$server" LIST"#),
    )
    .assert_clean();
}

#[test]
fn a_client_that_never_connects_is_told_from_a_usage_error() {
    check(
        &[],
        r#""$1" -c 'import argparse; argparse.ArgumentParser().parse_args()' {server}"#,
    )
    .assert_only(&["fail client.connect.*usage error .*unrecognized arguments"]);
    check(&[], ": {server}")
        .assert_only(&["fail client.connect.*never started.*standalone = true"]);
}

fn standalone(script: &str, more: &str) -> Project {
    let config = "[[client]]\nname = 'demo'\nlang = 'Ruby'\nrun = 'sh demo'\nstandalone = true\n";
    Project::with(&[("smoke.toml", &format!("{config}{more}")), ("demo", script)])
}

#[test]
fn a_standalone_client_must_exit_0_and_print_what_is_asked() {
    let contains = "contains = ['42 tides', 'done']";
    let works = standalone("seq 9000; echo 42 tides; seq 9000; echo done >&2", contains);
    let said = works.run(&["smoke", "--deep", "--lang=ruby"]);
    assert!(
        said.assert_succeeded()
            .stdout
            .contains("no more was checked")
    );
    assert_eq!(works.smoke(&[]).target("demo")["lang"], "ruby");
    assert_eq!(works.run(&["smoke", "--lang=rubi"]).code, 2);
    for (script, more, problem) in [
        ("echo 42 tides", contains, "did not print \"done\""),
        (
            "echo 42 tides done; exit 4",
            contains,
            "exited with status 4",
        ),
        ("echo 'Usage: demo SERVER'", "", "usage error"),
    ] {
        let pattern = format!("fail client.standalone.*{problem}");
        standalone(script, more).smoke(&[]).assert_only(&[&pattern]);
    }
}

#[test]
fn a_standalone_client_keeps_the_promise_of_the_sandbox() {
    let project = standalone("touch escaped", "sandbox = true");
    project.smoke(&[]).assert_finds("skip run.sandbox");
    let mut command = project.command(&["smoke", "--json=-"]);
    run(command.env("MCP_SMOKE_SANDBOX_UNAVAILABLE", "1"))
        .assert_finds("skip run.sandbox : not run");
    assert!(!project.path("escaped").exists());
    project.smoke(&["--no-sandbox"]).assert_clean();
}
