//! Finding `smoke.toml`, and the commands that only read it.

use serde_json::{Value, json};

use crate::support::{Project, mcp_smoke, read_repo, repo, run};

fn project() -> Project {
    let project = Project::new();
    project
        .write("go/go.mod", "")
        .write("py/pyproject.toml", "")
        .write(
            "smoke.toml",
            "[[server]]\nname = 'a'\ndir = 'go'\n[[client]]\nname = 'b'\ndir = 'go'
         [[server]]\nname = 'c'\ndir = 'py'\n[[server]]\nname = 'remote'\nurl = 'http://localhost'",
        );
    project
}

#[test]
fn the_config_is_found_from_a_subfolder_or_by_name() {
    let project = project();
    let expected = "\
NAME    KIND    LANG        DIR
a       server  go          go
b       client  go          go
c       server  python      py
remote  server  other       .
";
    for args in [
        &["list"][..],
        &["list", "--config", "../smoke.toml"],
        &["list", "--config", ".."],
    ] {
        assert_eq!(
            run(mcp_smoke(args).current_dir(project.path("py"))).stdout,
            expected
        );
    }
}

#[test]
fn the_matrix_has_an_entry_for_each_language() {
    let matrix = project().run(&["list", "--format", "github-matrix"]);
    assert_eq!(matrix.stdout.lines().count(), 1);
    let expected = json!({"include": [
        {"lang": "go", "targets": "a b"},
        {"lang": "other", "targets": "remote"},
        {"lang": "python", "targets": "c"},
    ]});
    assert_eq!(matrix.report(), expected);
}

#[test]
fn languages_are_repeatable_and_have_aliases() {
    let listed = project().run(&["list", "--format=json", "--lang", "TS,Py", "--lang=rs"]);
    let expected =
        json!([{"name": "c", "kind": "server", "lang": "python", "dir": "py", "line": 7}]);
    assert_eq!(listed.report(), expected);
}

#[test]
fn bad_usage_and_bad_configs_exit_2_with_the_cause() {
    let project = project();
    project
        .write("bad.toml", "[[server]]\nnmae = 'a'")
        .write("utf16.toml", b"\xff\xfe[\0");
    for (args, cause) in [
        (&["list", "remot"][..], "did you mean `remote`?"),
        (&["list", "--lang", "pyton"], "did you mean `python`?"),
        (
            &["list", "--config", "bad.toml"],
            "bad.toml:2:1: unknown key",
        ),
        (&["list", "--config", "gone.toml"], "cannot read gone.toml"),
        (&["list", "--config", "utf16.toml"], "UTF-8"),
    ] {
        let refused = project.run(args);
        assert!(
            refused.code == 2 && refused.stderr.contains(cause),
            "{refused:#?}"
        );
    }
    assert!(
        Project::new()
            .run(&["list"])
            .stderr
            .contains("mcp-smoke init")
    );
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "PowerShell"] {
        let script = run(&mut mcp_smoke(&["completions", shell])).stdout;
        assert!(
            script.contains("mcp-smoke") && script.contains("lang"),
            "{shell}"
        );
    }
}

fn schema() -> Value {
    run(&mut mcp_smoke(&["schema"])).report()
}

#[test]
fn the_committed_schema_is_current() {
    let committed: Value = serde_json::from_str(&read_repo("docs/smoke.schema.json")).unwrap();
    assert!(
        committed == schema(),
        "run: cargo run -- schema > docs/smoke.schema.json"
    );
}

#[test]
fn the_schema_accepts_our_config_and_refuses_mistakes() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let accepts = |text: &str| validator.is_valid(&toml::from_str::<Value>(text).unwrap());
    assert!(accepts(&read_repo("smoke.toml")));
    for mistake in [
        "[server]\nname = 'a'",
        "[[server]]\nrun = 'a'",
        "[[server]]\nname = 'a'\nrun = 1",
        "[[server]]\nname = 'a'\ncall = 'some'",
        "[[client]]\nname = 'a'\nurl = 'http://a'",
        "[defaults]\nname = 'a'",
    ] {
        assert!(!accepts(mistake), "{mistake}");
    }
}

#[test]
fn the_repository_lists_its_eight_examples() {
    let listed = run(mcp_smoke(&["list", "--format=github-matrix"]).current_dir(repo("src")));
    let expected = ["go", "python", "rust", "typescript"]
        .map(|lang| json!({"lang": lang, "targets": format!("weather-{lang} client-{lang}")}));
    assert_eq!(listed.report()["include"], json!(expected));
}
