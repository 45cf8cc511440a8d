//! What real runs show as they go, and what they leave for `report`.

use std::process::Command;

use serde_json::json;

use crate::support::{BINARY, Project, repo, run};

/// Three healthy servers, of which the first has a build.
fn project() -> Project {
    let project = Project::new();
    project.write(
        "scripted.py",
        std::fs::read(repo("tests/subjects/scripted.py")).unwrap(),
    );
    project.write("server.py", "import scripted\nscripted.Server().run()\n");
    let server = |name| format!("[[server]]\nname = '{name}'\nrun = 'python3 server.py'\n");
    project.write(
        "smoke.toml",
        format!(
            "{}build = 'python3 -V'\n{}{}",
            server("one"),
            server("two"),
            server("three")
        ),
    );
    project
}

/// What `smoke` writes to a pseudo-terminal.
fn on_a_terminal(variables: &[(&str, &str)]) -> String {
    let project = project();
    let shown = run(Command::new("python3")
        .args([
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            BINARY,
            "smoke",
        ])
        .current_dir(project.path(""))
        .env_clear()
        .envs([
            ("PATH", &*std::env::var("PATH").unwrap()),
            ("TERM", "xterm"),
        ])
        .envs(variables.iter().copied()));
    assert!(shown.stdout.contains("3 passed"), "{shown:#?}");
    shown.stdout
}

#[test]
fn a_pipe_gets_plain_lines() {
    let shown = project().run(&["smoke", "--jobs", "1"]).stdout;
    assert!(
        shown.starts_with("building one\n[1/3] ✓ pass one ("),
        "{shown}"
    );
    assert!(
        shown.contains("\n[3/3] ✓ pass three (") && !shown.contains(['\x1b', '\r']),
        "{shown}"
    );
}

#[test]
fn a_terminal_gets_a_live_list_that_is_cleared_before_the_report() {
    let shown = on_a_terminal(&[]);
    let (live, report) = shown.rsplit_once("\x1b[2K").unwrap();
    assert!(
        live.contains(" of 3 done") && !live.contains("[1/3]"),
        "{live:?}"
    );
    assert!(
        report.contains("\x1b[32m✓ pass") && !report.contains(" done"),
        "{report:?}"
    );
}

#[test]
fn a_terminal_in_ci_without_colour_gets_no_escapes() {
    let shown = on_a_terminal(&[("CI", "true"), ("NO_COLOR", "1")]);
    assert!(
        shown.contains("[1/3]") && !shown.contains('\x1b'),
        "{shown:?}"
    );
}

#[test]
fn real_shards_merge_into_the_whole_run_with_transcripts() {
    let project = project();
    let files = ["1.json", "2.json", "3.json", "4.json"];
    for (file, k) in files.iter().zip(1..) {
        assert_eq!(
            project
                .run(&["smoke", "--shard", &format!("{k}/4"), "--json", file])
                .code,
            0
        );
    }
    let merge = |files: &[&str]| {
        project.run(&[&["report", "--json", "-", "--html", "out.html"], files].concat())
    };
    let whole = project.smoke(&[]);
    assert_eq!(
        merge(&files).assert_clean().report()["summary"],
        whole.report()["summary"]
    );
    assert!(project.read("out.html").contains("tools/list"));
    assert_eq!(whole.target("one")["transcript"], json!(null));
    assert_eq!(merge(&files[1..]).assert_finds("shard 1/4.*\none$").code, 1);
}

#[test]
fn a_secret_that_a_server_prints_is_in_no_format() {
    let project = project();
    project.write(
        "server.py",
        "import os, sys\nsys.exit('bad key ' + os.environ['API_KEY'])\n",
    );
    project.write(
        "smoke.toml",
        "[[server]]\nname = 'a'\nrun = 'python3 server.py'\nenv.API_KEY = 'made-up-0123456789'\n",
    );
    let log = run(project
        .command(&[
            "smoke", "-v", "--json", "json", "--junit", "xml", "--html", "html",
        ])
        .envs([("GITHUB_ACTIONS", "true"), ("GITHUB_STEP_SUMMARY", "md")]));
    let files = ["json", "xml", "html", "md"].map(|name| project.read(name));
    for output in files.iter().chain([&log.stdout]) {
        assert!(
            output.contains("bad key [redacted]") && !output.contains("made-up-0"),
            "{output}"
        );
    }
}
