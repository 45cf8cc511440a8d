//! What one plain call misses. Each server runs without faults, and then with many.

use serde_json::{Value, json};

use crate::bent::PYTHON;
use crate::coverage::has_sandbox;
use crate::support::{Project, Run, repo};

const DEEP: [&str; 3] = ["--deep", "--era", "legacy"];

fn project(words: &str, keys: &str) -> Project {
    let script = repo("tests/subjects/varied.py").display().to_string();
    let run = [&*PYTHON, "-BS", &script]
        .into_iter()
        .chain(words.split(' '));
    let run = Value::from_iter(run);
    let config = format!("[[server]]\nname = 's'\nsandbox = true\nrun = {run}\n{keys}\n");
    Project::with(&[("smoke.toml", &config)])
}

fn deep(words: &str) -> Option<Run> {
    has_sandbox().then(|| project(words, "").smoke(&DEEP))
}

fn api(words: &str) -> Option<Run> {
    let keys = "upstream = ['api']\nenv.API_KEY = 'k3y-5f1c9a70'\n\
        [upstream.api]\nurl = 'https://boats.test'\nenv = 'BASE'\nopenapi = 'api.json'";
    let object = |kind: Value, properties: Value| {
        let required = Vec::from_iter(properties.as_object().unwrap().keys());
        json!({"type": kind, "required": required, "properties": properties})
    };
    let owner = object(
        json!(["object", "null"]),
        json!({"mail": {"type": ["string", "null"]}}),
    );
    let boat = object(
        "object".into(),
        json!({"flag": {"type": ["string", "null"]}, "owner": owner}),
    );
    let boats = object(
        "object".into(),
        json!({"boats": {"type": "array", "items": boat}}),
    );
    let description = json!({"openapi": "3.1.0", "paths": {
        "/boats": {"get": {
            "parameters": [
                {"name": "q", "in": "query", "schema": {"type": "string"}},
                {"name": "order", "in": "query", "schema": {"enum": ["newest", "oldest"]}},
            ],
            "responses": {"200": {"content": {"application/json": {"schema": boats}}}},
        }},
        "/seen": {"put": {"responses": {"204": {}}}},
    }});
    let project = project(words, keys);
    project.write("api.json", description.to_string());
    has_sandbox().then(|| project.smoke(&DEEP))
}

#[test]
fn refusals_on_purpose_are_no_findings() {
    let runs = ["Values", "Texts", "Records"].map(deep);
    for run in runs.into_iter().chain([api("Api")]).flatten() {
        run.assert_clean();
    }
}

#[test]
fn the_report_counts_what_was_tried() {
    let Some(run) = deep("Values") else { return };
    let varied = &run.target("s")["tools"][0]["varied"];
    assert_eq!(
        [&varied["arguments_tried"], &varied["enum_values_tried"]],
        [2, 4]
    );
}

#[test]
fn values_that_the_schema_offers_must_be_handled() {
    let Some(run) = deep("Values branch crash empty falsy") else {
        return;
    };
    run.assert_only(&[
        r#"fail vary.argument get_report: with view.style = "long", the server does not know.*plain: +get_report \{\}"#,
        r"fail vary.argument get_mean: with verbose = true, the server exited with status 3.*args = \{ verbose = true \}",
        r"fail vary.argument get_mean: with scores = \[\], a programming error: .*division by zero",
        r"fail vary.argument get_warmth: with degrees = 0, .*left out.*also seen in get_warmth \(is_celsius\)",
    ]);
}

#[test]
fn garbled_results_show_without_deep() {
    let run = project("Values object undefined", "").smoke(&["--no-sandbox"]);
    run.assert_only(&[
        "warn tool.garbled get_greeting: .*the city that was sent",
        r"fail tool.garbled list_ports: .*\[object Object\]",
    ]);
}

#[test]
fn awkward_texts_and_dry_runs() {
    let Some(run) = deep("Texts sql shell parent dry") else {
        return;
    };
    run.assert_only(&[
        r#"fail vary.text find_notes: with word = "Bob's", a database"#,
        r#"fail vary.text get_size: with file = "\{tmp\}/my notes.txt", a file is not found"#,
        "fail vary.text get_size: .*a shell reads",
        r"fail vary.read-only delete_file: despite dry_run, the call changed \{tmp\}/test.txt",
        r#"warn vary.path save_page: with title = "../elsewhere""#,
    ]);
}

#[test]
fn overlapping_writes_must_all_survive() {
    let Some(run) = deep("Records race") else {
        return;
    };
    run.assert_only(&["fail vary.lost-write create_card: of 4 calls.*list_titles shows only"]);
}

#[test]
fn the_steps_of_a_finding_fail_as_a_test_until_it_is_mended() {
    let Some(run) = deep("Records erase late") else {
        return;
    };
    run.assert_only(&[
        r#"fail vary.argument delete_card: with mode = "hard""#,
        "fail vary.update update_card: an update of title erased tags",
    ]);
    for problem in run.problems() {
        let test = format!(
            "[[server.test]]\nname = 't'\n{}",
            &problem[problem.find("steps = [").unwrap()..]
        );
        let pasted = |words| project(words, &test).smoke(&["--test", "t"]);
        pasted("Records erase late").assert_only(&["fail test.step"]);
        pasted("Records").assert_clean();
    }
}

#[test]
fn requests_and_replies() {
    let Some(run) = api("Api leak swallow enum url put null") else {
        return;
    };
    run.assert_only(&[
        "warn upstream.weather find_boat: after a 401",
        r"warn vary.reply find_boat: the tool errs where \$.boats.0.owner.mail is null in",
        "warn vary.read-only find_boat: despite readOnlyHint, the call sent PUT /seen",
        r#"warn upstream.request find_boat: with order = "old""#,
        r#"warn vary.text find_boat: with name = "salt#hot", the text reaches the upstream cut"#,
        "fail tool.secret find_boat: an error gives the model the whole of API_KEY",
    ]);
    assert!(!run.stdout.contains("5f1c9a70"));
}

#[test]
fn a_tool_that_the_policy_leaves_out_is_not_varied_from_its_args() {
    let project = project(
        "Texts parent",
        "call = 'safe'\nargs.save_page = { title = 'a' }",
    );
    if has_sandbox() {
        let run = project.smoke(&DEEP);
        run.assert_clean();
        assert!(
            run.stdout.contains("not varied: the policy"),
            "{}",
            run.stdout
        );
    }
}
