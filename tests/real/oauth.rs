//! Authorization against the official SDKs' servers and the conformance suite.

use std::process::Command;

use crate::support::{BINARY, Project, mcp_smoke, read_repo, repo, run, turn};

#[test]
fn the_loopback_issuer_tells_strict_sdk_servers_from_lax_ones() {
    let _turn = turn();
    let smoke = |args: &[&str]| {
        run(mcp_smoke(&["smoke", "--json", "-"])
            .args(args)
            .current_dir(repo("tests/sdk")))
    };
    smoke(&["--deep", "strict-python", "strict-typescript"])
        .assert_clean()
        .assert_verified(2);
    smoke(&["lax-python", "lax-typescript"])
        .assert_only(&["fail auth.token : the server accepts a token for another audience\n"; 2]);
}

#[test]
fn logs_in_to_an_sdk_server_that_is_its_own_issuer_and_refreshes() {
    let _turn = turn();
    let args = ["smoke", "--json", "-", "--era", "both", "login-python"];
    run(mcp_smoke(&args).current_dir(repo("tests/sdk")))
        .assert_clean()
        .assert_verified(1);
}

#[test]
#[ignore = "installs Node 22 and the conformance suite"]
fn the_login_passes_the_conformance_suite() {
    let _turn = turn();
    let client = read_repo("tests/subjects/oauth_conformance.py");
    let project = Project::with(&[("package.json", "{}"), ("client.py", &client)]);
    let packages = ["node@22.24.0", "@modelcontextprotocol/conformance@0.1.16"];
    run(Command::new("npm")
        .args(["install", "--no-audit"])
        .args(packages)
        .current_dir(project.path("")))
    .assert_succeeded();
    let conformance = |args: &[&str]| {
        let mut node = Command::new(project.path("node_modules/.bin/node"));
        node.arg("node_modules/.bin/conformance").args(args);
        run(node.env("MCP_SMOKE", BINARY).current_dir(project.path("")))
    };
    let listed = conformance(&["list", "--client"]).stdout;
    let released = regex::Regex::new(r"(auth/\S+) \[\d").unwrap();
    let mut scenarios = Vec::from_iter(released.captures_iter(&listed).map(|it| it[1].to_owned()));
    assert_eq!(scenarios.len(), 16, "{listed}");
    scenarios.extend(["auth/client-credentials-basic".to_owned()]);
    let client = |command, scenario: &str| {
        conformance(&["client", "--command", command, "--scenario", scenario])
    };
    // Without the suite's own client id we register, which it passes but for a warning.
    let plain = client(r#""$MCP_SMOKE" check --oauth --url"#, "auth/basic-cimd");
    assert!(
        plain.stderr.contains(" 0 failed, 1 warnings"),
        "{}",
        plain.stderr
    );
    for scenario in scenarios {
        let ran = client("python3 client.py", &scenario);
        assert!(
            ran.code == 0 && ran.stderr.contains("OVERALL: PASSED"),
            "{scenario}: {}",
            ran.stderr
        );
    }
}
