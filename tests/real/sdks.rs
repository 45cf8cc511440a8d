//! Servers and clients on the official SDKs, from tests/sdk.

use std::process::Command;

use crate::support::{BINARY, Project, Run, bent, mcp_smoke, repo, run, turn};

fn smoke(args: &[&str]) -> Run {
    run(mcp_smoke(&["smoke", "--json", "-"])
        .args(args)
        .current_dir(repo("tests/sdk")))
}

/// The Python of the subjects' own environment.
fn python() -> Command {
    smoke(&["broken-python", "--build-only"]);
    let state = ignore::WalkBuilder::new(repo("tests/sdk/.mcp-smoke"))
        .standard_filters(false)
        .max_depth(Some(3))
        .build();
    let venv = state
        .flatten()
        .find(|entry| entry.file_name() == "venv")
        .unwrap();
    let mut python = Command::new(venv.path().join("bin/python"));
    python.current_dir(repo("tests/sdk/python"));
    python
}

#[test]
fn a_result_that_breaks_its_schema_fails_on_every_sdk() {
    let _turn = turn();
    smoke(&[
        "broken-python",
        "broken-typescript",
        "broken-rust",
        "broken-go",
    ])
    .assert_only(&["fail tool.output"; 4])
    .assert_verified(0);
}

#[test]
fn http_servers_pass_in_both_eras_and_both_reply_styles() {
    let _turn = turn();
    let names = [
        "json-python",
        "sse-python",
        "json-typescript",
        "sse-typescript",
        "json-go",
        "sse-go",
    ];
    let all = [&names[..], &["stock-go"]].concat();
    smoke(&all).assert_only(&[]).assert_verified(11);
    let deep = smoke(&[&all[..], &["--deep"]].concat());
    deep.assert_only(&[]).assert_verified(11);
    for name in names {
        let target = deep.target(name).to_string();
        assert!(
            target.contains("speaks 2026-07-28") && target.contains("speaks 2025-11-25"),
            "{target}"
        );
    }
}

#[test]
fn an_sdk_server_that_asks_for_input_or_closes_its_stream_is_followed() {
    let _turn = turn();
    for era in ["modern", "legacy"] {
        smoke(&["--era", era, "rounds-python"])
            .assert_clean()
            .assert_verified(2);
    }
}

#[test]
fn http_clients_pass_every_scenario() {
    let _turn = turn();
    let deep = smoke(&[
        "--deep",
        "auto-python",
        "legacy-python",
        "auto-typescript",
        "legacy-typescript",
        "auto-go",
    ]);
    deep.assert_only(&[]);
    assert_eq!(deep.target("auto-go")["protocol"], "2026-07-28");
    assert_eq!(deep.target("legacy-python")["protocol"], "2025-11-25");
}

#[test]
fn http_clients_pair_with_the_servers_of_other_sdks() {
    let _turn = turn();
    for (client, server) in [
        ("legacy-python", "sse-typescript"),
        ("auto-typescript", "json-go"),
        ("auto-go", "sse-python"),
    ] {
        // The pair is the last of the three runs.
        let pair = smoke(&["--deep", "--shard=3/3", client, server]);
        assert_eq!(
            pair.assert_only(&[]).target(&format!("{client}+{server}"))["status"],
            "pass"
        );
    }
}

#[test]
fn the_chat_fixture_has_the_shape_of_the_apis_own_types() {
    let _turn = turn();
    let fixture = repo("helpers/upstream/anthropic/messages.json");
    let checked = run(python().arg("check_chat_fixtures.py").arg(&fixture));
    assert_eq!(checked.code, 0, "{checked:?}");

    let project = Project::new();
    project.write(
        "bad.json",
        std::fs::read_to_string(fixture)
            .unwrap()
            .replace("stop_reason", "stopReason"),
    );
    assert_eq!(
        run(python()
            .arg("check_chat_fixtures.py")
            .arg(project.path("bad.json")))
        .code,
        1
    );
}

#[test]
fn serve_works_from_an_sdk_client_in_both_eras() {
    let _turn = turn();
    let project = Project::new();
    project.write("server.py", bent::source("Server", "pass"));
    project.write(
        "smoke.toml",
        "[[server]]\nname = 'a'\nrun = 'python3 server.py'",
    );
    for (mode, revision) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        let used = run(python()
            .args(["serve_client.py", mode, BINARY, "serve", "--config"])
            .arg(project.path("smoke.toml")));
        assert_eq!(
            used.stdout,
            format!("{revision}\npass False\npass True\n"),
            "{used:?}"
        );
    }
}

#[test]
#[ignore = "compiles the Rust SDK once more, with its HTTP server"]
fn rust_http_servers_pass_in_both_reply_styles() {
    let _turn = turn();
    for depth in [&[][..], &["--deep", "--era", "both"]] {
        smoke(&[depth, &["json-rust", "sse-rust"]].concat())
            .assert_clean()
            .assert_verified(2);
    }
}
