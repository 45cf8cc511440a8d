use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::*;
use crate::secrets::Redactor;
use crate::snapshot::model::MOST_CALLS_OF_A_TOOL;
use crate::snapshot::{Folder, Origin, Snapshot, files};

fn captured(seen: &Observation) -> Snapshot {
    Snapshot::of(seen, Origin::Record, &Redactor::default())
}

fn with_tools(results: Value) -> Snapshot {
    captured(&server(MODERN, results))
}

pub fn contents(dir: &Path) -> BTreeMap<String, String> {
    let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
    let read = |it: fs::DirEntry| {
        let text = fs::read_to_string(it.path()).unwrap();
        (it.file_name().into_string().unwrap(), text)
    };
    entries.map(read).collect()
}

fn written(snapshot: &Snapshot) -> (tempfile::TempDir, Folder) {
    let dir = tempfile::tempdir().unwrap();
    let folder = Folder::new(&dir.path().join("a snapshot"));
    assert!(folder.read().unwrap().is_none());
    assert!(folder.write(|_| snapshot.clone()).unwrap());
    (dir, folder)
}

#[test]
fn a_snapshot_reads_back_and_names_its_source() {
    let mut seen = server(MODERN, json!({"a": [1]}));
    seen.opening = json!({"capabilities": {}, "resultType": "complete", "ttlMs": 5, "cacheScope": "public",
        "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "s", "version": "1.2"}}});
    seen.calls
        .insert(0, call("a", json!({"n": 1}), json!({"z": 1, "y": 2})));
    seen.calls[0].result["_meta"] = json!({"ui": 1, "io.modelcontextprotocol/x": 2});
    seen.notifications
        .push(json!({"method": "n", "params": {"level": "info"}}));
    let snapshot = captured(&seen);
    let (_dir, folder) = written(&snapshot);
    let mut read = folder.read().unwrap().unwrap();
    read.samples.reverse();
    assert_eq!(read, snapshot);
    let files = contents(&folder.dir);
    let json = |name: &str| serde_json::from_str::<Value>(&files[name]).unwrap();
    assert_eq!(
        json("VERSION"),
        json!({"format": 1, "server": "s", "version": "1.2", "revision": "2026-07-28",
            "written_by": "record", "files": ["notifications.json", "opening.json",
            "result.a.2.json", "result.a.json", "tools.json"]})
    );
    assert_eq!(
        json("opening.json"),
        json!({"capabilities": {}, "serverInfo": {"name": "s", "version": "1.2"}})
    );
    assert_eq!(
        json("result.a.json")["result"].to_string(),
        r#"{"_meta":{"ui":1},"content":[],"structuredContent":{"y":2,"z":1}}"#
    );
}

#[test]
fn any_tool_name_gives_a_safe_file_of_its_own() {
    let long = "x".repeat(300);
    let names = [
        "a",
        "A",
        "a.2",
        "a_2",
        "../a",
        "/a",
        "",
        ".",
        "é",
        "ü",
        "a\0",
        &long,
        &long[1..],
    ];
    let snapshot = with_tools(names.into_iter().map(|name| (name, json!([1]))).collect());
    let (_dir, folder) = written(&snapshot);
    let files = contents(&folder.dir);
    let distinct: BTreeSet<_> = files.keys().map(|name| name.to_lowercase()).collect();
    assert_eq!(distinct.len(), names.len() + 3);
    assert_eq!(
        folder.read().unwrap().unwrap().samples_by_tool(),
        snapshot.samples_by_tool()
    );
}

#[test]
fn only_our_own_files_are_removed_or_replaced() {
    let (_dir, folder) = written(&with_tools(json!({"a": [1]})));
    fs::write(folder.dir.join("result.mine.json"), "mine").unwrap();
    folder.write(|_| with_tools(json!({"b": [1]}))).unwrap();
    let files = contents(&folder.dir);
    assert_eq!(
        Vec::from_iter(files.keys()),
        [
            "VERSION",
            "opening.json",
            "result.b.json",
            "result.mine.json",
            "tools.json"
        ]
    );
    let error = folder
        .write(|_| with_tools(json!({"mine": [1]})))
        .unwrap_err();
    assert!(
        error.to_string().contains("result.mine.json is in the way"),
        "{error}"
    );
    assert_eq!(contents(&folder.dir), files);
}

#[test]
fn files_saved_on_windows_are_the_same_snapshot() {
    let snapshot = with_tools(json!({"a": [1]}));
    let (_dir, folder) = written(&snapshot);
    for (name, text) in contents(&folder.dir) {
        fs::write(
            folder.dir.join(name),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        )
        .unwrap();
    }
    assert_eq!(folder.read().unwrap().unwrap(), snapshot);
    assert!(!folder.write(|_| snapshot).unwrap());
}

#[test]
fn a_damaged_snapshot_is_named_and_left_alone() {
    let snapshot = with_tools(json!({"a": [1]}));
    for (file, from, to, expected) in [
        (
            "VERSION",
            "\"format\": 1",
            "\"format\": 2",
            "has format 2, which is newer",
        ),
        (
            "VERSION",
            "\"format\": 1",
            "\"format\": 0",
            "there is no format 0",
        ),
        (
            "VERSION",
            "\"format\"",
            "\"form\"",
            "missing field `format`",
        ),
        (
            "VERSION",
            "2026-07-28",
            "1999",
            "`1999` is not a known revision",
        ),
        (
            "VERSION",
            "result.a.json",
            "result./../../a.json",
            "not the name of a snapshot file",
        ),
        (
            "VERSION",
            "tools.json",
            "Cargo.json",
            "not the name of a snapshot file",
        ),
        ("VERSION", "\"opening.json\",", "", "lacks opening.json"),
        (
            "VERSION",
            "tools.json",
            "prompts.json",
            "cannot read the snapshot file",
        ),
        (
            "tools.json",
            "[",
            "<<<<<<<",
            "tools.json is corrupt: it is not JSON",
        ),
        ("tools.json", "\"name\"", "\"nom\"", "item 1 has no `name`"),
        ("tools.json", "", "{}", "expected an array"),
        ("opening.json", "", "[]", "expected an object"),
        ("result.a.json", "\"result\"", "\"r\"", "expected `tool`"),
        ("result.a.json", "\"arguments\"", "\"a\"", "expected `tool`"),
    ] {
        let (_dir, folder) = written(&snapshot);
        let damaged = match from {
            "" => to.to_owned(),
            _ => contents(&folder.dir)[file].replacen(from, to, 1),
        };
        fs::write(folder.dir.join(file), damaged).unwrap();
        let before = contents(&folder.dir);
        for error in [
            folder.read().err(),
            folder.write(|_| snapshot.clone()).err(),
        ] {
            let error = error.expect(expected).to_string();
            assert!(error.contains(expected), "{error}");
        }
        assert_eq!(contents(&folder.dir), before);
    }
}

#[test]
fn a_write_that_is_cut_short_leaves_one_whole_set() {
    let (old, new) = (with_tools(json!({"a": [1]})), with_tools(json!({"b": [1]})));
    let (_dir, folder) = written(&old);
    fs::create_dir(folder.dir.join(".mcp-smoke-draft")).unwrap();
    fs::write(folder.dir.join(".mcp-smoke-draft/tools.json"), "[").unwrap();
    assert_eq!(folder.read().unwrap().unwrap(), old);

    folder.commit(&files::encode(&new)).unwrap();
    let moved = folder.dir.join(".mcp-smoke-committed/tools.json");
    fs::rename(moved, folder.dir.join("tools.json")).unwrap();
    assert_eq!(folder.read().unwrap().unwrap(), new);
    folder.write(|_| new.clone()).unwrap();
    assert_eq!(contents(&folder.dir), contents(&written(&new).1.dir));
}

#[test]
fn a_session_adds_to_earlier_captures() {
    let full = with_tools(json!({"a": [1], "b": [1]}));
    let mut probe = server(LEGACY, json!({}));
    probe.lists.clear();
    assert_eq!(captured(&probe).adding_to(Some(full.clone())), full);
    assert_eq!(full.clone().adding_to(Some(captured(&probe))), full);

    let mut later = server(MODERN, json!({"a": [2]}));
    later.opening = Value::Null;
    later.lists.clear();
    later
        .calls
        .extend((0..30).map(|n| call("a", json!({"n": n}), json!([]))));
    let all = captured(&later).adding_to(Some(full.clone()));
    assert_eq!((&all.opening, &all.lists), (&full.opening, &full.lists));
    let samples = all.samples_by_tool();
    assert_eq!(
        (samples["a"].len(), samples["b"].len()),
        (MOST_CALLS_OF_A_TOOL, 1)
    );
    assert_eq!(samples["a"][0].result["structuredContent"], json!([2]));

    for revision in [LEGACY, MODERN] {
        let mut other = server(revision, json!({"b": null}));
        other.opening["instructions"] = json!("new");
        let all = captured(&other).adding_to(Some(full.clone()));
        assert_eq!((all.revision, &all.opening), (revision, &other.opening));
        assert_eq!(Vec::from_iter(all.samples_by_tool().into_keys()), ["b"]);
    }
}
