//! `report` on shards, and on files that it must refuse.

use serde_json::{Value, json};

use crate::support::{Project, Run};

fn report(names: &[&str], status: &str) -> Value {
    let check = json!({"id": "tool.output", "status": status, "message": "m"});
    let targets = names
        .iter()
        .map(|name| json!({"name": name, "kind": "server", "status": status, "checks": [check]}));
    json!({
        "format": 1,
        "summary": {"pass": 0, "warn": 0, "skip": 0, "fail": 0, "tools_verified": names.len()},
        "targets": targets.collect::<Value>(),
    })
}

fn shard(index: usize, count: usize, names: &[&str]) -> Value {
    let mut report = report(names, "pass");
    report["shard"] = json!({"index": index, "count": count, "planned": ["a", "b", "c"]});
    report
}

fn merge(files: &[impl ToString]) -> Run {
    let project = Project::new();
    let mut command = project.command(&["report", "--json", "-"]);
    for (n, content) in files.iter().enumerate() {
        project.write(&format!("{n}.json"), content.to_string());
        command.arg(format!("{n}.json"));
    }
    crate::support::run(&mut command)
}

#[track_caller]
fn assert_refused(run: Run, reason: &str) {
    assert_eq!((run.code, &*run.stdout), (2, ""), "{run:#?}");
    assert!(run.stderr.contains(reason), "{run:#?}");
}

#[test]
fn shards_merge_in_the_order_of_the_plan() {
    let merged = merge(&[shard(2, 2, &["b"]), shard(1, 2, &["a", "c"])]);
    let report = merged.assert_clean().report();
    let names = [0, 1, 2].map(|n| &report["targets"][n]["name"]);
    assert_eq!(names, ["a", "b", "c"]);
    assert_eq!(
        report["summary"],
        json!({"pass": 3, "warn": 0, "skip": 0, "fail": 0, "tools_verified": 3, "tools_exercised": 0, "tools_listed": 0})
    );
    assert_eq!(report.get("shard"), None);
}

#[test]
fn a_missing_shard_fails_even_if_it_had_no_runs() {
    let merged = merge(&[shard(1, 2, &["a", "c"])]);
    assert_eq!(
        merged
            .assert_finds("^fail run.missing .*shard 2/2.*\nb$")
            .code,
        1
    );
    let all = [
        shard(1, 4, &["a"]),
        shard(2, 4, &["b"]),
        shard(3, 4, &["c"]),
        shard(4, 4, &[]),
    ];
    merge(&all).assert_clean();
    assert_eq!(merge(&all[..3]).assert_finds("shard 4/4").code, 1);
}

#[test]
fn a_missing_run_fails() {
    let merged = merge(&[shard(1, 2, &["a"]), shard(2, 2, &["b"])]);
    assert_eq!(
        merged
            .assert_finds("shard 1/2, but is missing from 0.json")
            .code,
        1
    );
    assert_eq!(merged.target("c")["status"], "fail");
}

#[test]
fn reports_that_are_not_shards_merge_too() {
    let merged = merge(&[report(&["a"], "pass"), report(&["b"], "fail")]);
    assert_eq!(
        (merged.code, &merged.report()["summary"]["fail"]),
        (1, &json!(1))
    );
}

#[test]
fn duplicates_and_mixed_runs_are_refused() {
    let mut replanned = shard(2, 2, &["b"]);
    replanned["shard"]["planned"] = json!(["a", "b"]);
    for (other, reason) in [
        (
            shard(1, 2, &["a", "c"]),
            "0.json and 1.json both hold shard 1/2",
        ),
        (shard(2, 2, &["a", "b"]), "both hold the target `a`"),
        (shard(2, 3, &["b"]), "they are shards 1/2 and 2/3"),
        (report(&["b"], "pass"), "only one of them"),
        (replanned, "planned different targets"),
    ] {
        assert_refused(merge(&[shard(1, 2, &["a", "c"]), other]), reason);
    }
}

#[test]
fn damaged_and_newer_files_are_refused() {
    let good = report(&["a"], "pass").to_string();
    for (content, reason) in [
        (String::new(), "0.json is empty"),
        (good[..40].to_owned(), "line 1 column 40"),
        ("{}".to_owned(), "missing field `format`"),
        (
            r#"{"format": 2, "runs": []}"#.to_owned(),
            "has report format 2",
        ),
        (
            good.replacen(r#""status":"pass","#, "", 1),
            "missing field `status`",
        ),
        (
            good.replace(r#""fail":0"#, r#""fail":1"#),
            "counts more failures",
        ),
        (shard(1, 0, &["a"]).to_string(), "impossible `shard`"),
        (report(&[], "pass").to_string(), "no target ran"),
    ] {
        assert_refused(merge(&[content]), reason);
    }
    assert_refused(
        Project::new().run(&["report", "absent.json"]),
        "cannot read absent.json",
    );
}

#[test]
fn the_worse_of_a_status_and_its_checks_counts() {
    for place in ["/targets/0/status", "/targets/0/checks/0/status"] {
        let mut report = report(&["a"], "pass");
        *report.pointer_mut(place).unwrap() = json!("fail");
        assert_eq!(merge(&[report]).assert_finds("^fail").code, 1);
    }
}

#[test]
fn a_minimal_report_is_read_with_a_bom_and_crlf() {
    let minimal = r#"{"format": 1,
 "summary": {"pass": 7, "warn": 0, "skip": 0, "fail": 1, "tools_verified": 7},
 "targets": [{"name": "weather-go", "kind": "server", "lang": "go", "status": "fail",
              "protocol": "2026-07-28", "seconds": 0.04,
              "checks": [{"id": "tool.output", "subject": "get_alerts", "status": "fail",
                          "message": "the result is an object", "detail": "got {}"}]}]}"#;
    let clean = merge(&[minimal]);
    assert_eq!(
        clean
            .assert_finds("get_alerts: the result is an object")
            .code,
        1
    );
    let saved = merge(&[format!("\u{feff}{}", minimal.replace('\n', "\r\n"))]);
    assert_eq!(saved.stdout, clean.stdout);
}

/// Runs two shards of two targets that are skipped, each with its flags, and merges them.
fn merge_skipped(flags: [&[&str]; 2]) -> Run {
    let target = |name| format!("[[server]]\nname = '{name}'\nrun = 'x'\nenv.A = '${{NOT_SET}}'\n");
    let project = Project::with(&[("smoke.toml", &(target("a") + &target("b")))]);
    assert_eq!(project.smoke(&["--shard", "1/1"]).code, 2);
    let shards = [("1/2", flags[0]), ("2/2", flags[1])].map(|(shard, flags)| {
        let ran = project.smoke(&[&["--shard", shard], flags].concat());
        ran.assert_succeeded().report()
    });
    merge(&shards)
}

#[test]
fn shards_in_which_no_target_ran_are_no_pass() {
    let merged = merge_skipped([&[], &["--jobs", "1"]]);
    assert!(merged.stderr.contains("no target ran"), "{merged:#?}");
    assert_eq!(merged.code, 2);
    merge_skipped([&["--build-only"]; 2]).assert_succeeded();
}

#[test]
fn shards_that_ran_with_different_flags_are_refused() {
    for flag in ["--deep", "--call=none", "--era=legacy", "--build-only"] {
        let reason = format!("different flags, none and `{}`", flag.replace('=', " "));
        assert_refused(merge_skipped([&[], &[flag]]), &reason);
    }
}

#[test]
fn a_shard_that_names_no_flags_merges_with_any() {
    let mut newer = shard(2, 2, &["b"]);
    newer["shard"]["flags"] = json!(["--deep"]);
    merge(&[shard(1, 2, &["a", "c"]), newer]).assert_clean();
}
