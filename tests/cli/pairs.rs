//! A real client against a real server, with one side broken at a time.

use serde_json::{Value, json};

use crate::support::{Project, Run, assert_only_on_timeout, repo, run};

fn pair_of(client: Value, server: Value, flags: &[&str]) -> Run {
    let project = Project::new();
    let config = format!(
        "[[client]]\nname = 'c'\nrun = {client}\n[[server]]\nname = 's'\nrun = {server}\nenv.SERVER_SETTING = 'set'"
    );
    // The pair is the last of the three runs.
    project
        .write("smoke.toml", config)
        .smoke(&[&["--deep", "--shard=3/3"], flags].concat())
}

fn subject(script: &str, words: &[&str]) -> Value {
    let path = repo("tests/subjects").join(script);
    json!(
        [
            &[crate::bent::PYTHON.as_str(), "-BS", path.to_str().unwrap()],
            words
        ]
        .concat()
    )
}

fn pair_with(client: &str, server: &str, flags: &[&str]) -> Run {
    pair_of(
        subject("faulty_clients.py", &[client, "{server}"]),
        subject("paired_servers.py", &[server]),
        flags,
    )
}

fn pair(client: &str, server: &str) -> Run {
    pair_with(client, server, &[])
}

#[test]
fn healthy_pairs_pass_with_their_revision() {
    for (client, server, protocol) in [
        ("probes-apart", "healthy", "2026-07-28"),
        ("healthy", "legacy", "2025-11-25"),
        ("legacy", "older", "2024-11-05"),
        ("passes-on-no-variables", "needs-its-settings", "2026-07-28"),
    ] {
        let pair = pair(client, server).target("c+s");
        assert_eq!(
            [&pair["status"], &pair["protocol"]],
            ["pass", protocol],
            "{pair:#}"
        );
    }
}

#[test]
fn the_side_at_fault_is_named() {
    for (client, server, cause) in [
        ("healthy", "banner", "fail wire.framing server: .*\"ready\""),
        (
            "healthy",
            "nameless-tool",
            r"fail wire.message server: .*tools\[0\].name",
        ),
        (
            "healthy",
            "dies",
            "fail pair.server server: .*before answering `tools/list`: OSError: disk on fire",
        ),
        (
            "healthy",
            "refuses-the-list",
            "fail pair.server server: .*database is locked",
        ),
        (
            "healthy",
            "unknown-revision",
            "fail pair.server server: .*1999-01-01",
        ),
        (
            "healthy",
            "no-tools",
            "skip client.tools-list server: .*declares no tools",
        ),
        ("skips-initialized", "healthy", "fail client.order client: "),
        ("never-lists", "legacy", "fail client.tools-list client: "),
        ("gives-up", "mute", "fail client.tools-list client: "),
        (
            "object-roots-only",
            "healthy",
            "fail client.exit client: .*KeyError",
        ),
    ] {
        pair(client, server).assert_only(&[cause]);
    }
    let missing = pair_of(
        subject("faulty_clients.py", &["healthy", "{server}"]),
        json!(["no-such-server"]),
        &[],
    );
    missing.assert_only(&["fail pair.server server: .*not found"]);
}

#[test]
fn a_server_that_keeps_its_client_waiting_is_at_fault() {
    for (server, cause) in [
        ("stringifies-id", "fail wire.id server: .*\"1\""),
        ("mute", "fail pair.server server: .*did not answer"),
    ] {
        assert_only_on_timeout(|timeout| pair_with("healthy", server, &[timeout]), cause);
    }
}

#[test]
fn sides_that_share_no_revision_are_told_so() {
    for (client, server) in [
        ("modern-only", "legacy"),
        ("legacy", "modern-only"),
        ("newest-legacy-only", "older"),
    ] {
        pair(client, server).assert_only(&["fail pair.revision .*share no revision"]);
    }
}

#[test]
fn only_its_owner_can_read_the_servers_settings() {
    let look =
        r#"dir=$(dirname "$1"); ls -ld "$dir" "$dir/command.json" | cut -c1-10 | xargs; exit 1"#;
    let pair = pair_of(
        json!(["sh", "-c", look, "sh", "{server}"]),
        json!(["true"]),
        &[],
    );
    pair.assert_only(&["fail client.connect client: .*drwx------ -rw-------"]);
}

#[test]
fn a_paired_server_gets_its_folder_its_stand_ins_and_its_sandbox() {
    let client = subject("faulty_clients.py", &["passes-on-no-variables", "{server}"]);
    let server = subject("paired_servers.py", &["reports-its-place"]);
    let fixtures = json!(repo("helpers/upstream/nws"));
    let config = format!(
        "[upstream.api]
        url = 'https://api.test'
        env = 'API_URL'
        fixtures = {fixtures}
        [[client]]
        name = 'c'
        run = {client}
        [[server]]
        name = 's'
        run = {server}
        upstream = 'api'
        env.STORE = '{{tmp}}'
        seed = 'seed'
        setup = 'touch {{tmp}}/made'"
    );
    let left_by = |flags: &[&str]| {
        let project = Project::with(&[("smoke.toml", &config), ("seed/seeded", "")]);
        let mut command = project.command(&["smoke", "--json=-", "--deep", "--shard=3/3"]);
        let pair = run(command.args(flags).env("OUR_SETTING", "ours")).target("c+s");
        assert_eq!(pair["status"], "pass", "{pair:#}");
        std::fs::read_to_string(project.path("left")).ok()
    };
    assert_eq!(left_by(&[]).as_deref(), Some("ours"));
    if crate::support::has_sandbox() {
        assert_eq!(left_by(&["--sandbox"]), None);
    }
}

fn http_pair(fault: &str, habits: &str, settings: &str) -> Run {
    let client = subject("faulty_http_client.py", &["{url}", "modern", fault]);
    let words: Vec<_> = ["{port}"].into_iter().chain(habits.split(' ')).collect();
    let server = subject("paired_http_server.py", &words);
    let config = format!(
        "[[client]]\nname = 'c'\nrun = {client}\n[[server]]\nname = 's'\nrun = {server}\nurl = 'http://127.0.0.1:{{port}}/mcp'\n{settings}"
    );
    Project::new()
        .write("smoke.toml", config)
        .smoke(&["--deep", "--shard=3/3"])
}

#[test]
fn a_client_that_takes_a_url_meets_each_kind_of_http_server() {
    let key = "headers.Authorization = 'Bearer synthetic'";
    for (habits, settings) in [
        ("stateless", ""),
        ("sessions streams", ""),
        ("needs-a-key", key),
    ] {
        let pair = http_pair("", habits, settings).target("c+s");
        assert_eq!(
            [&pair["status"], &pair["protocol"]],
            ["pass", "2025-11-25"],
            "{pair:#}"
        );
    }
}

#[test]
fn the_side_at_fault_is_named_over_http() {
    for (fault, habits, cause) in [
        (
            "",
            "streams nameless-tool",
            r"fail wire.message server: .*tools\[0\].name",
        ),
        (
            "",
            "breaks",
            "fail pair.server server: .*HTTP 500 database is locked",
        ),
        (
            "",
            "dies",
            "fail pair.server server: .*before answering `tools/list`: OSError: disk on fire",
        ),
        (
            "",
            "never-listens",
            "fail pair.server server: .*no port for me",
        ),
        (
            "no-oauth",
            "needs-a-key",
            "skip client.tools-list server: .*login",
        ),
        (
            "Mcp-Session-Id",
            "sessions",
            "fail client.headers client: .*without the `Mcp-Session-Id`",
        ),
        (
            "json-only",
            "streams",
            "fail client.tools-list client: .*JSONDecodeError",
        ),
    ] {
        http_pair(fault, habits, "").assert_only(&[cause]);
    }
}

#[test]
fn a_server_that_is_someone_elses_is_not_paired() {
    let config = "[[client]]\nname = 'c'\nrun = 'true {url}'\n[[server]]\nname = 's'\nurl = 'http://server.test/mcp'";
    let third = Project::new()
        .write("smoke.toml", config)
        .smoke(&["--deep", "--shard=3/3"]);
    assert_eq!(third.report()["targets"], json!([]));
}
