//! The eight examples, as they are and with each one broken on purpose.

use crate::support::{
    Project, Run, has_sandbox, mcp_smoke, outside_ci, read_repo, repo, run, turn,
};

#[test]
fn all_eight_pass_with_nothing_skipped() {
    let _turn = turn();
    let smoke = run(mcp_smoke(&["smoke", "--json", "-"]).current_dir(repo("")));
    smoke.assert_only(&[]).assert_verified(8);
    assert_eq!(smoke.report()["summary"]["pass"], 8);
}

#[test]
fn the_go_example_is_exercised_on_replies_in_the_shape_of_its_structs() {
    if !has_sandbox() {
        return;
    }
    let (_turn, project) = (turn(), Project::new());
    project.copy_from_repo(&["examples/weather-server-go"]);
    let config = "[[server]]\nname = 's'\ndir = 'examples/weather-server-go'\nsandbox = true";
    project.write("smoke.toml", config);
    project
        .smoke(&[])
        .assert_finds("skip upstream.guessed get_alerts: exercised");
}

#[test]
fn a_copy_of_each_folder_ignores_its_secrets_and_stands_alone() {
    let folders = repo("examples")
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path());
    let folders: Vec<_> = folders.filter(|it| it.join("README.md").exists()).collect();
    assert_eq!(folders.len(), 8);
    for folder in folders {
        let (rules, error) = ignore::gitignore::Gitignore::new(folder.join(".gitignore"));
        assert!(
            error.is_none() && rules.matched(".env", false).is_ignore(),
            "{folder:?}"
        );
        // What is inherited from our workspace would be missing from a copy.
        let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
        assert!(!manifest.contains("workspace"), "{folder:?}");
    }
}

#[test]
fn each_uses_its_sdk_as_its_own_role_needs() {
    let has = |file: &str, text| read_repo(&format!("examples/{file}")).contains(text);
    assert!(!has("client-rust/Cargo.toml", r#""server""#));
    assert!(!has("weather-server-rust/Cargo.toml", "child-process"));
    assert!(has("weather-server-go/main.go", "&mcp.StdioTransport{}"));
}

/// A scratch copy of the examples, with `from` replaced by `to` in each named file.
fn smoke_with(edits: &[(&str, &str, &str)], args: &[&str]) -> Run {
    let project = Project::new();
    project.copy_from_repo(&["smoke.toml", "helpers", "examples"]);
    for (file, from, to) in edits {
        let file = format!("examples/{file}");
        assert!(project.read(&file).contains(from), "{file} has no {from}");
        project.write(&file, project.read(&file).replace(from, to));
    }
    let mut command = project.command(&["smoke", "--json", "-"]);
    // The dependencies are compiled there already.
    command
        .env("CARGO_TARGET_DIR", repo("target"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    run(command.args(args))
}

#[test]
#[ignore = "builds a copy of every example"]
fn each_one_broken_fails_with_its_own_cause() {
    let _turn = turn();
    let edits = [
        (
            "weather-server-python/weather.py",
            "instruction: str | None",
            "instruction: str",
        ),
        (
            "weather-server-typescript/src/index.ts",
            "structuredContent: value,",
            "structuredContent: { result: value },",
        ),
        (
            "weather-server-rust/src/main.rs",
            "let weather = Weather {",
            "println!(\"ready\");\nlet weather = Weather {",
        ),
        (
            "weather-server-go/main.go",
            "periods := outlook",
            "periods := outlok",
        ),
        (
            "client-python/client.py",
            "tools = await list_tools(mcp)",
            "tools = []",
        ),
        (
            "client-typescript/src/index.ts",
            "await listTools(mcp);",
            "await listTool(mcp);",
        ),
        (
            "client-rust/src/main.rs",
            "session.cancel().await?;",
            "session.cancel().await?;\nNone::<()>.context(\"oops\")?;",
        ),
        (
            "client-go/main.go",
            "if len(args) == 0 {",
            "if len(args) == 1 {\nreturn nil\n} else if len(args) == 0 {",
        ),
    ];
    smoke_with(&edits, &[]).assert_only(&[
        "fail tool.output get_alerts",
        "fail test.step known weather: step 1",
        "fail tool.output get_alerts",
        "fail tool.output get_forecast",
        "fail test.step known weather: step 1",
        "fail wire.framing .*ready",
        "fail build.compile .*outlok",
        "fail client.* .*tools/list",
        "fail build.compile .*listTool",
        "fail client.* .*oops",
        "fail client.* .*start",
    ]);
}

#[test]
#[ignore = "builds two copies of three examples"]
fn a_wrong_value_that_no_test_looks_at_is_named_against_the_base() {
    let _turn = turn();
    let (project, cache) = (Project::new(), Project::new());
    project.copy_from_repo(&["smoke.toml", "helpers", "examples"]);
    let start = "git init -q && git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm Start";
    run(outside_ci("sh")
        .args(["-c", start])
        .current_dir(project.path("")))
    .assert_succeeded();
    for (file, from, to) in [
        (
            "python/weather.py",
            r#"period["temperatureUnit"]"#,
            r#""C""#,
        ),
        (
            "typescript/src/index.ts",
            "period.temperatureUnit",
            r#""C""#,
        ),
        ("go/main.go", "p.TemperatureUnit,", r#""C","#),
    ] {
        let file = format!("examples/weather-server-{file}");
        project.write(&file, project.read(&file).replace(from, to));
    }
    let mut command = project.command(&[
        "smoke",
        "--json=-",
        "--base=HEAD",
        "weather-python",
        "weather-typescript",
        "weather-go",
    ]);
    let named = r#"warn base.changed get_forecast: structuredContent.periods.0..temperature_unit had "F", and now has "C""#;
    run(command.env("MCP_SMOKE_CACHE_DIR", cache.path(""))).assert_only(&[named; 3]);
}

#[test]
#[ignore = "builds a copy of two examples"]
fn a_field_renamed_in_one_language_breaks_parity_and_its_snapshot() {
    let _turn = turn();
    let rename = (
        "weather-server-go/main.go",
        r#"json:"area""#,
        r#"json:"region""#,
    );
    smoke_with(&[rename], &["--deep", "weather-typescript", "weather-go"])
        .assert_finds("^fail parity.* get_alerts: .*area")
        .assert_finds("^fail snapshot.* get_alerts: .*area");
}
