//! `check-client`, on clients that each have one fault or one oddity.

use crate::support::{Project, Run, mcp_smoke, repo, run};

fn command(flags: &[&str], script: &str, words: &[&str]) -> std::process::Command {
    let mut command = mcp_smoke(&[&["check-client", "--json", "-"], flags].concat());
    command
        .args(["--", "python3", "-B"])
        .arg(repo("tests/subjects").join(script))
        .args(words);
    command
}

fn check(name: &str, flags: &[&str]) -> Run {
    run(&mut command(
        flags,
        "faulty_clients.py",
        &[name, "{server}"],
    ))
}

fn over_http(era: &str, fault: &str, flags: &[&str]) -> Run {
    run(&mut command(
        flags,
        "faulty_http_client.py",
        &["{url}", era, fault],
    ))
}

/// The cause is named, and nothing that follows from it.
#[track_caller]
pub fn assert_only(run: &Run, pattern: &str) {
    run.assert_finds(&format!("^{pattern}"));
    assert_eq!(run.problems().len(), 1, "{:#?}", run.problems());
    assert_eq!(run.code, i32::from(pattern.starts_with("fail")));
}

/// For subjects that hang. A short timeout does, unless a busy machine starts them too slowly.
pub fn assert_only_on_timeout(run_with: impl Fn(&str) -> Run, pattern: &str) {
    let wanted = regex::Regex::new(pattern).unwrap();
    let quick = run_with("--timeout=2s");
    if quick.problems().iter().any(|it| wanted.is_match(it)) {
        assert_only(&quick, pattern);
    } else {
        assert_only(&run_with("--timeout=20s"), pattern);
    }
}

fn passes(run: &Run) -> usize {
    run.assert_clean().report()["targets"][0]["checks"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn healthy_clients_pass_every_scenario() {
    for (name, era, protocol) in [
        ("healthy", "modern", "2026-07-28"),
        ("legacy", "legacy", "2025-11-25"),
    ] {
        for (run, scenarios) in [
            (check(name, &["--deep"]), 9),
            (over_http(era, "", &["--deep"]), 8),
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
        assert_only(&check(name, &[]), cause);
    }
}

#[test]
fn broken_rules_of_the_protocol_are_named() {
    for (name, cause) in [
        (
            "no-meta",
            "fail client.order .*neither a successful `initialize`",
        ),
        (
            "forgets-meta",
            "fail client.message .*params._meta: missing",
        ),
        (
            "no-capabilities",
            "fail client.message .*clientCapabilities.*missing",
        ),
        (
            "null-cursor",
            "fail client.message .*params.cursor: expected a string, got null",
        ),
        (
            "skips-initialized",
            "fail client.order .*never sent `notifications/initialized`",
        ),
        (
            "confirms-late",
            "fail client.order .*before `notifications/initialized`",
        ),
        (
            "confirms-first",
            "fail client.order .*no successful `initialize`",
        ),
        (
            "confirms-with-id",
            "fail client.message .*is a notification",
        ),
        ("initializes-twice", "fail client.order .*twice"),
        ("does-not-wait", "warn client.order .*without waiting"),
        (
            "shares-an-id",
            "fail client.id .*unanswered `server/discover`",
        ),
        ("legacy-always-id-one", "warn client.id .*twice"),
    ] {
        assert_only(&check(name, &[]), cause);
    }
}

#[test]
fn garbage_on_the_servers_stdin_is_named() {
    for (bytes, cause) in [
        (&b"connecting...\n"[..], "not JSON: \"connecting"),
        (b"Content-Length: 9\r\n\r\n", "no `Content-Length` header"),
        (b"{\n", "spread over lines"),
        (b"\xef\xbb\xbf{}\n", "byte order mark"),
        (b"\"caf\xe9\"\n", "not UTF-8"),
        (b"\n", "empty line"),
        (b"[]\n", "batch"),
        (b"{\"id\":1}\n", "no `method`"),
    ] {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let mut command = command(&[], "faulty_clients.py", &["writes", "{server}"]);
        assert_only(
            &run(command.env("WRITES", hex)),
            &format!("fail client.framing .*{cause}"),
        );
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
        assert_only(&run, cause);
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
    assert_only(
        &check("does-nothing", &["--scenario", "init-error,silent"]),
        "fail client.connect",
    );
    assert_only(
        &check("never-lists", &["--scenario", "server-exits"]),
        "fail client.tools-list",
    );
}

#[test]
fn a_failure_in_basic_is_not_repeated() {
    let run = check("never-lists", &["--deep"]);
    run.assert_finds("^fail client.tools-list basic")
        .assert_finds("^skip client.scenarios .*pagination");
    assert_eq!(run.problems().len(), 2);
}

#[test]
fn broken_rules_of_http_are_named() {
    for (era, fault, cause) in [
        (
            "modern",
            "Mcp-Method",
            "fail client.headers .*no `Mcp-Method`",
        ),
        (
            "modern",
            "Mcp-Name=other",
            "fail client.headers .*`Mcp-Name` header \"other\"",
        ),
        (
            "modern",
            "Mcp-Param-Topic",
            "fail client.headers .*no `Mcp-Param-Topic`",
        ),
        (
            "modern",
            "MCP-Protocol-Version",
            "fail client.headers .*no `MCP-Protocol-Version`",
        ),
        (
            "modern",
            "Accept=application/json",
            "fail client.headers .*must list",
        ),
        (
            "legacy",
            "Content-Type=text/plain",
            "fail client.headers .*text/plain",
        ),
        (
            "legacy",
            "Mcp-Session-Id",
            "fail client.headers .*without the `Mcp-Session-Id`",
        ),
        (
            "legacy",
            "Mcp-Session-Id=stale",
            "fail client.headers .*unknown or ended",
        ),
        (
            "legacy",
            "MCP-Protocol-Version",
            "warn client.headers .*after agreeing",
        ),
        ("legacy", "get-first", "fail client.connect .*GET /mcp"),
    ] {
        assert_only(&over_http(era, fault, &[]), cause);
    }
    let json_only = over_http(
        "modern",
        "json-only",
        &["--scenario", "basic,notifications"],
    );
    assert_only(
        &json_only,
        "fail client.tools-list notifications: .*JSONDecodeError",
    );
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
    assert_only(&run(&mut mcp_smoke(&missing)), "fail run.start .*not found");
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
