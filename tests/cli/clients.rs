//! `check-client`, on its scenarios, launchers and flags.

use crate::support::{Project, Run, assert_only_on_timeout, mcp_smoke, repo, run};

pub fn command(flags: &[&str], script: &str, words: &[&str]) -> std::process::Command {
    let mut command = mcp_smoke(&[&["check-client", "--json", "-"], flags].concat());
    command
        .args(["--", &crate::bent::PYTHON, "-BS"])
        .arg(repo("tests/subjects").join(script))
        .args(words);
    command
}

pub fn check(name: &str, flags: &[&str]) -> Run {
    run(&mut command(
        flags,
        "faulty_clients.py",
        &[name, "{server}"],
    ))
}

pub fn over_http(era: &str, fault: &str, flags: &[&str]) -> Run {
    run(&mut command(
        flags,
        "faulty_http_client.py",
        &["{url}", era, fault],
    ))
}

fn passes(run: &Run) -> usize {
    run.assert_clean().report()["targets"][0]["checks"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn healthy_clients_pass_every_scenario() {
    for (name, era, protocol, [on_stdio, on_http]) in [
        ("healthy", "modern", "2026-07-28", [13, 16]),
        ("legacy", "legacy", "2025-11-25", [12, 14]),
    ] {
        for (run, scenarios) in [
            (check(name, &["--deep"]), on_stdio),
            (over_http(era, "", &["--deep"]), on_http),
        ] {
            assert_eq!(passes(&run), scenarios);
            assert_eq!(run.report()["targets"][0]["protocol"], protocol);
        }
    }
}

#[test]
fn harmless_habits_pass() {
    for name in [
        "probes-apart",
        "kills-its-server",
        "passes-on-no-variables",
        "always-id-one",
    ] {
        check(name, &[]).assert_clean();
    }
    check("gives-up", &["--scenario", "silent"]).assert_clean();
    check("wants-quit", &["--stdin", "hello", "--stdin", "quit"]).assert_clean();
}

#[test]
fn clients_that_do_not_finish_the_job_fail() {
    for (name, cause) in [
        (
            "does-nothing",
            "fail client.connect basic: the client never started",
        ),
        ("sends-nothing", "fail client.connect .*sent it nothing"),
        (
            "never-lists",
            "fail client.tools-list .*never called `tools/list`",
        ),
        (
            "stops-reading",
            "fail client.tools-list .*did not wait for the answer",
        ),
        (
            "future-only",
            "fail client.tools-list .*refused with -32022",
        ),
        (
            "invents-cursor",
            r#"fail client.tools-list .*the cursor "0""#,
        ),
        (
            "object-roots-only",
            "fail client.exit .*status 1: KeyError: 'properties'\n.*Traceback",
        ),
        ("wants-quit", "fail client.exit "),
        ("floods", "fail wire.limit .*20000 messages"),
    ] {
        check(name, &[]).assert_only(&[cause]);
    }
}

#[test]
fn each_scenario_finds_what_basic_does_not() {
    for (name, scenario, cause) in [
        ("modern-only", "legacy-only", "warn client.fallback "),
        (
            "answers-notifications",
            "notifications",
            "fail client.id .*answering a notification",
        ),
        (
            "takes-any-line-for-the-reply",
            "notifications",
            "fail client.tools-list .*took a notification",
        ),
        (
            "decodes-each-chunk",
            "large-message",
            "fail client.tools-list .*UTF-8",
        ),
        (
            "short-lines-only",
            "large-message",
            "fail client.exit .*large message",
        ),
        (
            "first-page-only",
            "pagination",
            "warn client.pagination .*nextCursor",
        ),
        (
            "accepts-any-version",
            "unsupported-version",
            "warn client.version .*1999-01-01",
        ),
    ] {
        let run = check(name, &["--scenario", "basic", "--scenario", scenario]);
        run.assert_only(&[cause]);
        run.assert_finds(&format!(" {scenario}: "));
    }
}

#[test]
fn a_hang_is_reported_by_its_cause() {
    let cases = [
        (
            "hangs-after-listing",
            "basic",
            "fail client.exit .*did not exit",
        ),
        ("no-newline", "basic", "fail client.framing .*no newline"),
        (
            "leaves-stderr-unread",
            "stderr-flood",
            "fail client.exit .*does not read the server's stderr",
        ),
        (
            "waits-after-failure",
            "server-exits",
            "fail client.exit .*after the server exited",
        ),
        (
            "waits-after-failure",
            "init-error",
            "fail client.exit .*answered with an error",
        ),
        ("healthy", "silent", "warn client.exit .*no answer"),
    ];
    std::thread::scope(|scope| {
        for (name, scenario, cause) in cases {
            let run = move |timeout: &str| check(name, &[timeout, "--scenario", scenario]);
            scope.spawn(move || assert_only_on_timeout(run, cause));
        }
    });
}

#[test]
fn a_scenario_that_was_never_reached_does_not_pass() {
    check("does-nothing", &["--scenario", "init-error,silent"])
        .assert_only(&["fail client.connect"]);
    check("never-lists", &["--scenario", "server-exits"]).assert_only(&["fail client.tools-list"]);
}

#[test]
fn a_failure_in_basic_is_not_repeated() {
    let run = check("never-lists", &["--deep"]);
    run.assert_finds("^fail client.tools-list basic")
        .assert_finds("^skip client.scenarios .*pagination");
    assert_eq!(run.problems().len(), 2);
}

#[test]
fn launchers_work_in_an_awkward_folder_and_in_either_module_system() {
    let project = Project::new();
    let subject = repo("tests/subjects/faulty_clients.py");
    for (folder, module_system, server) in [
        ("it's \"$a\"", "commonjs", "{server}"),
        ("py é", "commonjs", "python3 '{server.py}'"),
        ("cjs", "commonjs", "node \"{server.js}\""),
        ("esm", "module", "node {server.js}"),
    ] {
        project.write(
            &format!("{folder}/package.json"),
            format!(r#"{{"type": "{module_system}"}}"#),
        );
        let script = format!("python3 -B \"$0\" healthy {server}");
        let mut command =
            project.command(&["check-client", "--json", "-", "--", "sh", "-c", &script]);
        run(command.arg(&subject).env("TMPDIR", project.path(folder))).assert_clean();
        assert_eq!(
            project.path(folder).read_dir().unwrap().count(),
            1,
            "scratch files are left"
        );
    }
}

#[test]
fn bad_usage_is_told_apart_from_a_bad_client() {
    let unplaced = run(&mut mcp_smoke(&[
        "check-client",
        "--",
        "python3",
        "client.py",
    ]));
    assert_eq!(unplaced.code, 2);
    assert!(unplaced.stderr.contains("{server.py}"), "{unplaced:?}");
    assert_eq!(check("healthy", &["--scenario", "paging"]).code, 2);
    let missing = [
        "check-client",
        "--deep",
        "--json",
        "-",
        "--",
        "no-such-client",
        "{server}",
    ];
    run(&mut mcp_smoke(&missing)).assert_only(&["fail run.start .*not found"]);
}

#[test]
fn a_check_can_be_ignored_and_secrets_stay_out() {
    let ignoring = check(
        "first-page-only",
        &["--deep", "--ignore", "client.pagination"],
    );
    assert_eq!(
        ignoring.assert_clean().report()["targets"][0]["ignored"][0],
        "client.pagination"
    );
    let leaky = [
        "check-client",
        "--json",
        "-",
        "--",
        "sh",
        "-c",
        "echo $MY_TOKEN; exit 1",
        "{url}",
    ];
    let leaked = run(mcp_smoke(&leaky).env("MY_TOKEN", "hunter2-hunter2"));
    leaked.assert_finds(r"\[redacted\]");
    assert!(!leaked.stdout.contains("hunter2"));
}
