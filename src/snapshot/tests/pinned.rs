use std::path::Path;
use std::slice::from_ref;

use tempfile::{TempDir, tempdir};

use super::folder::contents;
use super::*;
use crate::checks::snapshot::Pinned;
use crate::outcome::catalogue::upstream::{FIXTURE, OUTAGE};
use crate::secrets::Redactor;
use crate::snapshot::{Folder, Origin, Snapshot};

const NONE: [&str; 0] = [];

fn judge(dir: &Path, update: bool, seen: &[Observation], run: &[Finding]) -> Vec<Finding> {
    let redactor = Redactor::new(vec!["hunter22".to_owned()]);
    Pinned::open(dir, update)
        .unwrap()
        .judge(seen, run, &redactor)
}

fn update(dir: &TempDir, seen: &Observation) -> Finding {
    judge(dir.path(), true, from_ref(seen), &[]).remove(0)
}

fn pin(seen: &Observation) -> TempDir {
    let dir = tempdir().unwrap();
    assert!(
        update(&dir, seen)
            .message
            .starts_with("wrote the snapshot in")
    );
    dir
}

fn record(seen: &Observation) -> TempDir {
    let dir = tempdir().unwrap();
    let snapshot = Snapshot::of(
        seen,
        Origin::Record,
        &Redactor::new(vec!["hunter22".into()]),
    );
    Folder::new(dir.path()).write(|_| snapshot).unwrap();
    dir
}

fn compare(dir: &TempDir, seen: &Observation) -> Vec<Finding> {
    judge(dir.path(), false, from_ref(seen), &[])
}

#[test]
fn a_missing_snapshot_names_the_flag() {
    let dir = tempdir().unwrap();
    let finding = Pinned::open(dir.path(), false).err().unwrap();
    assert_eq!(finding.status, Status::Fail);
    assert!(
        finding
            .message
            .ends_with("write one with --update-snapshots")
    );
}

#[test]
fn additions_pass_and_are_listed() {
    let seen = server(MODERN, json!({"a": {"x": 1}, "b": null}));
    let dir = pin(&seen);
    let same = compare(&dir, &seen);
    assert_eq!(
        (same.len(), &*same[0].message),
        (1, "2 tools and 1 result match the snapshot")
    );
    let grown = compare(
        &dir,
        &server(LEGACY, json!({"c": [], "b": [], "a": {"x": 2, "y": 3}})),
    );
    assert_eq!(problems(&grown), NONE);
    assert!(
        grown[0]
            .message
            .contains("snapshot, which is of 2026-07-28; c: the tool was added")
    );
    assert_eq!(
        grown[0].detail,
        "c: the tool was added (before: absent; after: listed)\n\
         a: structuredContent $.y was added (before: absent; after: number)\n\
         b: the snapshot has no result to compare with"
    );
}

#[test]
fn each_kind_of_change_has_its_finding() {
    let mut before = server(
        MODERN,
        json!({"a": {"x": 1, "y": 1}, "b": [], "c": null, "d": null}),
    );
    before.opening["instructions"] = json!("i");
    let mut after = server(MODERN, json!({"a": {}, "c": null, "d": null}));
    let tools = after.lists.get_mut("tools/list").unwrap();
    tools[1]["inputSchema"] = json!({"type": "object", "required": ["q"], "not": {}});
    tools[2]["inputSchema"] = json!({"$ref": "#"});
    let findings = compare(&pin(&before), &after);
    let expected = [
        "fail snapshot.opening opening: $.instructions was removed",
        "fail snapshot.contract b: the tool was removed",
        "fail snapshot.contract c: input $.q is newly required",
        "warn snapshot.uncertain c: input $ may refuse",
        "skip snapshot.contract d: input $ was not compared",
        "fail snapshot.result a: structuredContent $.x was removed (before: number; after: absent), and 1 more",
    ];
    let found = problems(&findings);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (line, start) in found.iter().zip(expected) {
        assert!(line.starts_with(start), "{line}");
    }
    assert!(findings[5].detail.contains("$.y was removed"));
    assert_eq!(
        findings[6].message,
        "compared 4 tools and 1 result with the snapshot"
    );
}

#[test]
fn prompts_and_templates_are_matched_by_name_and_resources_are_data() {
    let with = |prompt: Value, template: &str, resource: Value| {
        let mut seen = server(MODERN, json!({}));
        let template = json!({"uriTemplate": template});
        seen.lists.insert("prompts/list".into(), vec![prompt]);
        seen.lists
            .insert("resources/templates/list".into(), vec![template]);
        seen.lists.insert("resources/list".into(), vec![resource]);
        seen
    };
    let prompt = json!({"name": "p", "arguments": [{"name": "x"}]});
    let dir = pin(&with(
        prompt.clone(),
        "t/{a}",
        json!({"uri": "a", "size": 1}),
    ));
    let other_data = with(prompt, "t/{a}", json!({"uri": "b", "size": 2}));
    assert_eq!(problems(&compare(&dir, &other_data)), NONE);
    assert_eq!(
        problems(&compare(
            &dir,
            &with(json!({"name": "p"}), "u", json!({"uri": "a"}))
        )),
        [
            "fail snapshot.contract p: arguments $.x was removed (before: string; after: absent)",
            "fail snapshot.contract resources/list: $[].size was removed (before: number; after: absent)",
            "fail snapshot.contract t/{a}: the resource template was removed (before: listed; after: absent)",
        ]
    );
    let gone = problems(&compare(&dir, &server(MODERN, json!({}))));
    assert!(gone[0].starts_with("fail snapshot.contract p: the prompt was removed"));
}

#[test]
fn what_was_not_seen_is_never_a_silent_pass() {
    let dir = pin(&server(MODERN, json!({"a": [1]})));
    let mut silent = server(MODERN, json!({"a": null}));
    let after =
        |seen: &[Observation], run: Finding| problems(&judge(dir.path(), false, seen, &[run]));
    assert_eq!(after(from_ref(&silent), OUTAGE.skip("").about("a")), NONE);
    for unrelated in [OUTAGE.skip("").about("b"), OUTAGE.pass("").about("a")] {
        let found = after(from_ref(&silent), unrelated);
        assert!(found[0].starts_with("skip snapshot.result a: its result was not compared"));
    }
    assert!(after(&[], FIXTURE.fail(""))[0].starts_with("skip snapshot.files : not compared"));
    silent.lists.clear();
    assert_eq!(
        after(from_ref(&silent), FIXTURE.fail("")),
        ["skip snapshot.contract tools/list: not compared, since the list could not be read"]
    );
    assert!(after(&[silent], FIXTURE.pass(""))[0].contains("the tool was removed"));
}

#[test]
fn a_list_that_was_skipped_is_neither_empty_nor_written() {
    let dir = pin(&server(MODERN, json!({"a": [1]})));
    let mut seen = [server(MODERN, json!({}))];
    seen[0].lists.clear();
    let after = |update, run: Finding| problems(&judge(dir.path(), update, &seen, &[run])).concat();
    let skipped = || FIXTURE.skip("").about("tools/list");
    assert!(after(false, skipped()).contains("the list could not be read"));
    assert!(after(true, skipped()).contains("not written"));
    for unrelated in [
        FIXTURE.skip("").about("a"),
        FIXTURE.pass("").about("tools/list"),
    ] {
        assert!(after(false, unrelated).contains("the tool was removed"));
    }
}

#[test]
fn the_nearest_revision_is_compared() {
    let good = |revision| server(revision, json!({"a": {"x": 1}}));
    let bad = |revision| server(revision, json!({"a": {}}));
    let dir = pin(&good(LEGACY));
    assert_eq!(
        Pinned::open(dir.path(), false).unwrap().revision(),
        Some(LEGACY)
    );
    assert_eq!(Pinned::open(dir.path(), true).unwrap().revision(), None);
    let older = Revision::V2025_06_18;
    for seen in [[bad(older), good(LEGACY)], [bad(MODERN), good(older)]] {
        assert_eq!(problems(&judge(dir.path(), false, &seen, &[])), NONE);
    }
}

#[test]
fn an_update_writes_only_what_changed_in_shape() {
    let dir = pin(&server(MODERN, json!({"a": [{"x": 1}], "b": []})));
    let files = contents(dir.path());
    let mut same = server(MODERN, json!({"b": [], "a": [{"x": 2}, {"x": 3}]}));
    same.notifications
        .push(json!({"method": "notifications/message"}));
    assert!(update(&dir, &same).message.ends_with("is up to date"));
    let outage = update(&dir, &server(MODERN, json!({"a": null, "b": []})));
    assert_eq!(outage.detail, "a gave no result, and keeps its old one");
    let broken = [server(MODERN, json!({}))];
    for (seen, run) in [(&broken[..], vec![FIXTURE.fail("")]), (&[], vec![])] {
        let found = problems(&judge(dir.path(), true, seen, &run));
        assert_eq!(
            found,
            ["skip snapshot.files : not written, since the run did not succeed"]
        );
    }
    assert_eq!(contents(dir.path()), files);

    update(&dir, &server(MODERN, json!({"b": [7]})));
    let files = contents(dir.path());
    assert!(files["result.b.json"].contains('7') && !files.contains_key("result.a.json"));
    let mut seen = server(MODERN, json!({"b": ["first"]}));
    update(&dir, &seen);
    seen.calls = vec![call("b", json!({"q": 1}), json!(["other arguments"]))];
    update(&dir, &seen);
    assert!(contents(dir.path())["result.b.json"].contains("other arguments"));
    seen.calls[0].result["structuredContent"] = json!(["other schema"]);
    seen.lists.get_mut("tools/list").unwrap()[0]["outputSchema"] = json!({});
    update(&dir, &seen);
    assert!(contents(dir.path())["result.b.json"].contains("other schema"));
}

#[test]
fn scratch_folders_and_secrets_stay_out_of_the_files() {
    let in_scratch = |name: &str| {
        let path = std::env::temp_dir()
            .join(name)
            .join("f.txt")
            .display()
            .to_string();
        let mut seen = server(MODERN, json!({"a": null}));
        let arguments = json!({"paths": [format!("file://{path}")], "key": "hunter22"});
        seen.calls.push(call(
            "a",
            arguments,
            json!({"said": format!("read {path} with hunter22")}),
        ));
        seen
    };
    let dir = pin(&in_scratch("one"));
    let files = contents(dir.path());
    assert_eq!(files, contents(pin(&in_scratch("two")).path()));
    assert!(files["result.a.json"].contains("f.txt with [redacted]"));
    assert!(!files["result.a.json"].contains("hunter22"));
    assert_eq!(problems(&compare(&dir, &in_scratch("two"))), NONE);
    assert!(contents(record(&in_scratch("one")).path())["result.a.json"].contains("one"));
}

#[test]
fn captured_calls_are_matched_by_their_arguments() {
    let mut seen = server(LEGACY, json!({"a": {"x": 1}}));
    assert_eq!(
        Pinned::open(pin(&seen).path(), false)
            .unwrap()
            .captured_calls(),
        []
    );
    let mut reconfigured = seen.clone();
    reconfigured.calls = vec![call("a", json!({"q": 2}), json!({}))];
    assert!(problems(&compare(&pin(&seen), &reconfigured))[0].contains("$.x was removed"));

    seen.calls
        .insert(0, call("a", json!({"q": 1}), json!({"y": 1})));
    let repeatable = seen.calls.clone();
    seen.calls
        .push(call("a", json!({"key": "hunter22"}), json!({})));
    let dir = record(&seen);
    let mut calls = Pinned::open(dir.path(), false).unwrap().captured_calls();
    calls.sort_by_key(|call| call.arguments == json!({}));
    assert_eq!(calls, repeatable);
    assert_eq!(problems(&compare(&dir, &seen)), NONE);
    let found = problems(&compare(&dir, &reconfigured));
    assert_eq!(
        found
            .iter()
            .filter(|it| it.contains("the call was not made"))
            .count(),
        2
    );
    assert_eq!(
        found
            .iter()
            .filter(|it| it.contains("arguments are masked"))
            .count(),
        1
    );
}

#[test]
fn a_partial_capture_is_compared_as_far_as_it_goes() {
    let whole = server(MODERN, json!({"a": [1]}));
    let mut partial = whole.clone();
    partial.lists.clear();
    assert!(problems(&compare(&record(&partial), &whole))[0].contains("has no list of tools"));
    partial.opening = Value::Null;
    let note = |method, params| json!({"method": method, "params": params});
    partial.notifications = vec![note("m", json!({"logger": "l"})), note("n", json!({}))];
    let dir = record(&partial);
    let mut after = server(MODERN, json!({"b": null}));
    after.notifications.push(note("m", json!({})));
    let findings = compare(&dir, &after);
    assert_eq!(
        problems(&findings),
        [
            "fail snapshot.contract a: the tool was removed (before: called; after: absent)",
            "warn snapshot.uncertain m: params $.logger was removed (before: string; after: absent)"
        ]
    );
    assert_eq!(findings[2].detail, "n was not sent this time");
}
