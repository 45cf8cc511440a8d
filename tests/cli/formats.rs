//! Each format, and where it is written. The HTML page has its tests in tests/browser.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, Run, run};

const SAMPLE: &str = include_str!("../reports/synthetic.json");

fn project(report: impl ToString) -> Project {
    let project = Project::new();
    project.write("in.json", report.to_string());
    project
}

fn render(project: &Project, args: &[&str]) -> Command {
    project.command(&[&["report", "in.json"], args].concat())
}

fn on_github(project: &Project, args: &[&str]) -> Run {
    run(render(project, args)
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", project.path(""))
        .env("GITHUB_STEP_SUMMARY", project.path("summary.md")))
}

/// The sample with only the target called `name`.
fn only(name: &str) -> Value {
    let mut report: Value = serde_json::from_str(SAMPLE).unwrap();
    report["targets"]
        .as_array_mut()
        .unwrap()
        .retain(|it| it["name"] == name);
    report["summary"]["fail"] = json!(0);
    report["summary"]["tools_verified"] =
        json!(report["targets"][0]["tools_verified"].as_u64().unwrap_or(0));
    report
}

/// Parses JUnit XML with another parser than ours, and evaluates Python on its `root`.
fn query_xml(project: &Project, expression: &str) -> String {
    let script = format!(
        "import sys, xml.etree.ElementTree as x; root = x.parse(sys.argv[1]).getroot(); print({expression})"
    );
    let parsed = run(Command::new("python3")
        .args(["-c", &script])
        .arg(project.path("out.xml")));
    assert_eq!(parsed.code, 0, "{parsed:#?}");
    parsed.stdout.trim().to_owned()
}

#[test]
fn the_terminal_shows_causes_then_tables_then_the_verdict() {
    let shown = run(&mut render(&project(SAMPLE), &[]));
    assert_eq!(shown.stdout, include_str!("../reports/synthetic.txt"));
    assert_eq!((shown.code, &*shown.stderr), (1, ""));
}

#[test]
fn verbose_adds_passing_checks_and_transcripts() {
    let shown = run(&mut render(&project(SAMPLE), &["-v"])).stdout;
    assert!(
        shown.contains("✓ tool.output  get_alerts: the result conforms"),
        "{shown}"
    );
    assert!(
        shown.contains(r#"│ -> {"id":1,"method":"server/discover"}"#),
        "{shown}"
    );
}

#[test]
fn no_color_beats_forced_colour() {
    let project = project(SAMPLE);
    let is_coloured = |no_color| {
        let mut command = render(&project, &[]);
        run(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color))
            .stdout
            .contains('\x1b')
    };
    assert_eq!([is_coloured(""), is_coloured("1")], [true, false]);
}

#[test]
fn says_when_servers_verified_no_tool() {
    for (name, said) in [
        ("weather-remote", true),
        ("weather-go", false),
        ("client-go", false),
    ] {
        let shown = run(&mut render(&project(only(name)), &[])).stdout;
        assert_eq!(shown.contains("No tool was verified"), said, "{shown}");
    }
}

#[test]
fn strict_says_why_it_failed_and_junit_agrees() {
    let project = project(only("weather-go"));
    let counts = "root.get('failures'), root.get('skipped')";
    let lenient = run(&mut render(&project, &["--junit", "out.xml"]));
    assert_eq!(
        (lenient.code, lenient.stdout.contains("--strict")),
        (0, false)
    );
    assert_eq!(query_xml(&project, counts), "0 1");
    let strict = run(&mut render(&project, &["--junit", "out.xml", "--strict"]));
    assert_eq!(strict.code, 1);
    assert!(
        strict
            .stdout
            .contains("--strict fails the run for the warnings or skips of weather-go.")
    );
    assert_eq!(query_xml(&project, counts), "1 1");
}

#[test]
fn a_wide_grid_is_split() {
    let mut report = only("client-go+weather-go");
    let pair = report["targets"][0].take();
    let pairs = (0..30).map(|n| {
        let mut pair = pair.clone();
        pair["name"] = json!(n.to_string());
        pair["pair"]["server"] = json!(format!("server-{n}"));
        pair
    });
    report["targets"] = pairs.collect();
    let shown = run(&mut render(&project(report), &[])).stdout;
    assert_eq!(shown.matches("✓ 2025-11-25").count(), 30);
    assert!(
        shown.lines().all(|line| line.chars().count() <= 120),
        "{shown}"
    );
}

#[test]
fn junit_has_a_case_of_its_own_for_each_finding() {
    let mut report = only("weather-rust");
    let mut again = report["targets"][0]["checks"][0].clone();
    again["status"] = json!("pass");
    report["targets"][0]["checks"]
        .as_array_mut()
        .unwrap()
        .push(again);
    let project = project(report);
    run(&mut render(&project, &["--junit", "out.xml"]));
    let cases = query_xml(
        &project,
        "[(c.get('classname'), c.get('name'), len(c)) for c in root.iter('testcase')]",
    );
    assert_eq!(
        cases,
        "[('weather-rust', 'build.compile', 1), ('weather-rust', 'build.compile (2)', 0)]"
    );
    let evidence = query_xml(&project, "root.find('.//failure').text");
    assert!(
        evidence.contains("E0425") && evidence.ends_with("rerun: mcp-smoke smoke weather-rust")
    );
}

#[test]
fn github_gets_folded_logs_annotations_and_a_summary() {
    let project = project(SAMPLE);
    project.write("summary.md", "earlier\n");
    let log = on_github(&project, &[]).stdout;
    for line in [
        "::group::✗ weather-rust\n",
        "\n::error file=rust/src/main.rs,line=7,title=weather-rust%3A build.compile::cannot find value `state` in this scope%0Aerror[E0425]",
        "\n::warning file=smoke.toml,line=9,title=weather-go%3A http.origin::",
        "\n::notice title=weather-remote%3A http.credentials::",
    ] {
        assert!(log.contains(line), "no {line} in {log}");
    }
    assert_eq!(
        ["::group::", "::endgroup::"].map(|it| log.matches(it).count()),
        [10, 10]
    );
    let summary = project.read("summary.md");
    assert!(summary.starts_with("earlier\n## ❌ mcp-smoke"), "{summary}");
    assert!(
        summary.contains("| client-go | ✅ 2026-07-28 | ✅ 2025-11-25 |  |"),
        "{summary}"
    );
}

#[test]
fn a_place_outside_the_workspace_gives_way_to_the_targets() {
    let project = Project::new();
    let mut report = only("weather-rust");
    report["targets"][0]["checks"][0]["place"]["file"] = json!("/elsewhere/lib.rs");
    report["targets"][0]["place"]["file"] = json!(project.path("a,b/smoke.toml"));
    project.write("in.json", report.to_string());
    let log = on_github(&project, &[]).stdout;
    assert!(
        log.contains("::error file=a%2Cb/smoke.toml,line=14,"),
        "{log}"
    );
}

#[test]
fn a_huge_report_fits_the_step_summary() {
    let mut report = only("weather-rust");
    report["targets"][0]["checks"][0]["detail"] = json!("evidence\n".repeat(120_000));
    let project = project(report);
    on_github(&project, &[]);
    let summary = project.read("summary.md");
    assert!(summary.len() < 1 << 20 && summary.contains("does not fit"));
}

#[test]
fn a_format_on_stdout_has_it_alone() {
    let project = project(SAMPLE);
    for (flag, first, last) in [
        ("--json", "{", "}"),
        ("--junit", "<?xml", "</testsuites>"),
        ("--html", "<!doctype", "</html>"),
    ] {
        let Run { stdout, stderr, .. } = on_github(&project, &[flag, "-"]);
        assert!(
            stdout.starts_with(first) && stdout.trim_end().ends_with(last),
            "{stdout}"
        );
        assert!(
            stderr.contains("::error") && stderr.contains("5 passed"),
            "{stderr}"
        );
    }
}

#[test]
fn text_from_a_subject_stays_text_in_every_format() {
    let text = "::error::x\n  ::stop-commands::x\r::debug::x ##[error]x %0A \x1b[2J\x1b]0;x\x07\u{9b}\0\u{202e}\u{ffff} ]]><img src=x> | [a](b)\n```\n<img>";
    let place = json!({"file": text, "line": 1});
    let target = json!({
        "name": text, "kind": "server", "lang": text, "status": "fail", "protocol": text, "sdk": text,
        "rerun": text, "ignored": [text], "transcript": [text], "place": place,
        "checks": [{"id": text, "subject": text, "status": "fail", "message": text, "detail": text, "place": place}],
    });
    let mut report = only("weather-rust");
    report["targets"] = json!([target, target]);
    report["targets"][1]["name"] = json!("pair");
    report["targets"][1]["pair"] = json!({"client": text, "server": text});
    let project = project(report);
    let log = on_github(
        &project,
        &[
            "-v", "--json", "out.json", "--junit", "out.xml", "--html", "out.html",
        ],
    )
    .stdout;
    let [json, xml, html, summary] =
        ["out.json", "out.xml", "out.html", "summary.md"].map(|name| project.read(name));

    let commands = |output: &str| {
        output
            .lines()
            .filter(|line| line.trim_start().starts_with("::"))
            .count()
    };
    // Our own: a group's start and end, and an annotation, for each target.
    assert_eq!(
        [&log, &json, &xml, &html, &summary].map(|it| commands(it)),
        [6, 0, 0, 0, 0]
    );
    for output in [&log, &json, &xml, &html, &summary] {
        let is_active = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
        assert!(
            !output.contains(is_active) && !output.contains("##["),
            "{output}"
        );
    }
    assert!(log.contains("%250A"));
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()["targets"][0]["name"],
        text
    );
    assert_eq!(query_xml(&project, "len(root.findall('.//failure'))"), "2");
    assert!(!html.contains("<img"));
    let outside_code: String = summary.split("\n````").step_by(2).collect();
    assert!(
        !outside_code.contains("<img") && !outside_code.contains(" [a]"),
        "{summary}"
    );
}

#[test]
fn files_are_written_with_their_folders_and_nothing_beside() {
    let project = project(SAMPLE);
    run(&mut render(&project, &["--json", "new/deep er/out.json"]));
    assert_eq!(project.path("new/deep er").read_dir().unwrap().count(), 1);
    let permissions = |name| project.path(name).metadata().unwrap().permissions();
    assert_eq!(permissions("new/deep er/out.json"), permissions("in.json"));
    let again = project.run(&["report", "new/deep er/out.json"]);
    assert_eq!(again.stdout, include_str!("../reports/synthetic.txt"));
}

#[test]
fn a_link_is_written_through() {
    let project = project(SAMPLE);
    project.write("real.json", "old");
    std::os::unix::fs::symlink("real.json", project.path("link.json")).unwrap();
    run(&mut render(&project, &["--json", "link.json"]));
    assert!(project.path("link.json").is_symlink() && project.read("real.json").starts_with('{'));
}

#[test]
fn a_bad_destination_is_a_usage_error_that_loses_nothing() {
    let project = project(SAMPLE);
    project.write("kept", "old");
    for (args, reason) in [
        (
            ["--json", "-", "--html", "-"],
            "--json and --html cannot both write to stdout",
        ),
        (["--json", "new", "--junit", "./new"], "cannot both write"),
        (["--json", "kept", "--html", "."], "it is a folder"),
        (["--json", "kept", "--html", "out/"], "it is a folder"),
        (
            ["--json", "kept", "--html", "kept/x.html"],
            "--html cannot write to kept/x.html",
        ),
    ] {
        let refused = run(&mut render(&project, &args));
        assert_eq!((refused.code, &*refused.stdout), (2, ""));
        assert!(refused.stderr.contains(reason), "{refused:#?}");
        assert_eq!(project.read("kept"), "old");
    }
}

#[test]
fn a_closed_stdout_leaves_the_verdict_alone() {
    let project = project(only("client-go"));
    for args in [&[][..], &["--json", "-"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(run(render(&project, args).stdout(writer)).code, 0);
    }
}
