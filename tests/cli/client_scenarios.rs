//! Each scenario that asks for more than a list, with clients that meet it and clients that do not.

use crate::clients::{check, command, over_http};
use crate::support::{Project, Run, assert_only_on_timeout, mcp_smoke, repo, run};

/// The one finding of a run, which may be a pass.
#[track_caller]
fn assert_verdict(run: &Run, pattern: &str) {
    let checks = run.report()["targets"][0]["checks"].clone();
    let [status, id, message] =
        ["status", "id", "message"].map(|key| checks[0][key].as_str().unwrap());
    let is_match = regex::Regex::new(pattern)
        .unwrap()
        .is_match(&format!("{status} {id} {message}"));
    assert!(
        is_match && checks[1].is_null(),
        "not just {pattern}: {checks:#}"
    );
}

#[test]
fn clients_on_stdio_are_told_apart() {
    for (scenario, name, verdict) in [
        ("empty-cursor", "healthy", "pass client.empty-cursor"),
        (
            "empty-cursor",
            "stops-at-empty-cursor",
            "warn client.empty-cursor .*for the end",
        ),
        (
            "empty-cursor",
            "drops-empty-cursor",
            "fail client.empty-cursor .*first page again",
        ),
        ("boolean-schema", "healthy", "pass client.tools-list"),
        (
            "boolean-schema",
            "object-schemas-only",
            "fail client.exit .*schema is `true`.*AttributeError",
        ),
        (
            "boolean-schema",
            "legacy",
            "skip client.scenarios .*2026-07-28",
        ),
        ("error-result", "calls", "pass client.tool-error"),
        (
            "error-result",
            "wants-structured-content",
            "fail client.tool-error .*KeyError",
        ),
        (
            "error-result",
            "healthy",
            "skip client.scenarios .*calls a tool",
        ),
        ("input-required", "calls", "pass client.input-required"),
        (
            "input-required",
            "never-retries",
            "pass client.exit .*no retry",
        ),
        (
            "input-required",
            "takes-any-result-as-complete",
            "fail client.input-required .*KeyError",
        ),
        (
            "input-required",
            "rewrites-state",
            "fail client.input-required .*exact `requestState`",
        ),
        (
            "input-required",
            "retries-under-the-same-id",
            "fail client.input-required .*same id",
        ),
        ("server-request", "healthy", "pass client.ping"),
        (
            "server-request",
            "modern-only",
            "pass client.exit .*legacy server",
        ),
        (
            "server-request",
            "ignores-requests",
            "fail client.ping .*did not answer",
        ),
        (
            "server-request",
            "matches-by-id-alone",
            "fail client.ping .*KeyError",
        ),
        (
            "server-request",
            "refuses-ping",
            "fail client.ping .*-32601",
        ),
        ("outlives-stdin", "kills-its-server", "pass client.shutdown"),
        ("protected", "healthy", r"skip client.scenarios .*\{url\}"),
    ] {
        assert_verdict(&check(name, &["--scenario", scenario]), verdict);
    }
}

#[test]
fn clients_on_http_are_told_apart() {
    for (scenario, fault, verdict) in [
        ("event-streams", "", "pass client.tools-list"),
        ("event-streams", "lf-only", "fail client.tools-list .*CRLF"),
        (
            "event-streams",
            "named-events-only",
            "fail client.tools-list .*unnamed",
        ),
        (
            "event-streams",
            "one-data-line",
            "fail client.tools-list .*many lines",
        ),
        (
            "event-streams",
            "parses-empty-data",
            "fail client.tools-list .*priming",
        ),
        ("server-request", "", "pass client.ping"),
        ("session-expired", "", "pass client.session"),
        (
            "session-expired",
            "ends-with-its-session",
            "pass client.exit .*expired",
        ),
        (
            "session-expired",
            "keeps-its-session",
            "fail client.session .*went on",
        ),
        (
            "session-expired",
            "reopens-with-old-id",
            "fail client.headers .*expired session",
        ),
        ("protected", "", "pass client.login"),
        ("protected", "no-oauth", "pass client.exit .*401"),
        ("protected", "no-pkce", "fail client.login .*PKCE"),
        ("protected", "no-resource", "fail client.login .*`resource`"),
        (
            "protected",
            "wrong-verifier",
            "fail client.login .*`code_verifier`",
        ),
        ("protected", "no-scheme", "fail client.login .*`Bearer`"),
        (
            "protected",
            "keeps-its-token",
            "fail client.login .*never sent it",
        ),
    ] {
        assert_verdict(
            &over_http("legacy", fault, &["--scenario", scenario]),
            verdict,
        );
    }
}

#[test]
fn waiting_is_judged_by_what_is_awaited() {
    let protected =
        |fault| move |timeout: &str| over_http("modern", fault, &[timeout, "--scenario=protected"]);
    let lingering = |timeout: &str| {
        check(
            "waits-for-its-server",
            &[timeout, "--scenario=outlives-stdin"],
        )
    };
    std::thread::scope(|scope| {
        scope.spawn(|| assert_only_on_timeout(protected("waits-at-401"), "fail client.exit .*401"));
        scope.spawn(|| {
            assert_only_on_timeout(protected("waits-for-a-user"), "skip client.login .*user")
        });
        scope.spawn(|| assert_only_on_timeout(lingering, "fail client.exit .*does not exit"));
    });
}

#[test]
fn a_server_that_is_left_running_warns_and_is_ended() {
    let project = Project::new();
    let flags = ["--scenario=outlives-stdin"];
    let mut leaving = command(
        &flags,
        "faulty_clients.py",
        &["only-closes-stdin", "{server}"],
    );
    assert_verdict(
        &run(leaving.env("PID_FILE", project.path("pid"))),
        "warn client.shutdown",
    );
    let probed = std::process::Command::new("sh")
        .args(["-c", r#"kill -0 "$0""#, &project.read("pid")])
        .output();
    assert!(!probed.unwrap().status.success());

    // KILL reaches only the script, which stands for the server.
    let words = ["kills-its-server", "node", "{server.js}"];
    assert_verdict(
        &run(&mut command(&flags, "faulty_clients.py", &words)),
        "pass client.shutdown",
    );
}

#[test]
fn a_client_on_the_go_sdk_is_not_blamed_for_an_empty_cursor() {
    let project = Project::new();
    project.write(
        "go.mod",
        "require github.com/modelcontextprotocol/go-sdk v1.9.1",
    );
    let mut command = project.command(&[
        "check-client",
        "--json=-",
        "--scenario=empty-cursor",
        "--",
        "python3",
        "-B",
    ]);
    command.arg(repo("tests/subjects/faulty_clients.py"));
    let checked = run(command.args(["stops-at-empty-cursor", "{server}"]));
    assert_verdict(&checked, "pass client.tools-list .*Go's SDK");
}

#[test]
fn the_mock_says_when_a_scenario_needs_http() {
    let refused = run(&mut mcp_smoke(&["mock", "--scenario", "protected"]));
    assert!(
        refused.code == 2 && refused.stderr.contains("--http"),
        "{refused:?}"
    );
}
