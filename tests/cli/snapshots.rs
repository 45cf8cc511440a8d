//! `--snapshot` and `--update-snapshots`, against real processes.

use std::collections::BTreeMap;

use crate::support::{Project, Run, repo};

pub fn subject() -> String {
    repo("tests/subjects/drifting.py").display().to_string()
}

/// Checks a case of `drifting.py` against the folder `snap`.
pub fn check(project: &Project, case: &str, flags: &[&str]) -> Run {
    let start = ["check", "--json", "-", "--snapshot", "snap"];
    project.run(
        &[
            &start,
            flags,
            &["--", &crate::bent::PYTHON, &subject(), case],
        ]
        .concat(),
    )
}

pub fn files(project: &Project) -> BTreeMap<String, String> {
    let entries = std::fs::read_dir(project.path("snap")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .map(|name| (name.clone(), project.read(&format!("snap/{name}"))))
        .collect()
}

fn pinned(case: &str) -> Project {
    let project = Project::new();
    check(&project, case, &["--update-snapshots"]).assert_clean();
    project
}

#[test]
fn a_missing_snapshot_fails_and_names_the_flag() {
    let project = Project::new();
    let run = check(&project, "original", &[]);
    assert_eq!(
        run.assert_finds("fail snapshot.files.*--update-snapshots")
            .code,
        1
    );
    assert!(!project.path("snap").exists());
}

#[test]
fn data_spelling_and_additions_pass() {
    let project = pinned("original");
    check(&project, "respelled", &[]).assert_clean();
    let run = check(&project, "extended", &[]);
    assert!(
        run.assert_clean()
            .stdout
            .contains("output $.humidity was added")
    );
}

#[test]
fn a_renamed_field_fails_until_it_is_accepted() {
    let project = pinned("original");
    let run = check(&project, "renamed", &[]);
    run.assert_finds(
        r"fail snapshot.contract get_forecast: output \$.degrees was removed \(before: number",
    );
    run.assert_finds(r"fail snapshot.result get_forecast: structuredContent \$.degrees");
    assert_eq!(run.code, 1);
    check(&project, "renamed", &["--update-snapshots"]).assert_clean();
    check(&project, "renamed", &[]).assert_clean();
}

#[test]
fn the_other_era_is_compared_by_meaning() {
    for (before, after) in [("legacy", "modern-only"), ("modern-only", "legacy")] {
        let run = check(&pinned(before), after, &[]);
        assert!(
            run.assert_clean()
                .stdout
                .contains("2 tools and 2 results match")
        );
    }
    check(&pinned("legacy"), "renamed", &[]).assert_finds("fail snapshot.contract get_forecast");
}

#[test]
fn neither_a_repeat_nor_an_outage_changes_a_byte() {
    let project = pinned("original");
    let before = files(&project);
    assert_eq!(files(&pinned("original")), before);
    let run = check(&project, "offline", &["--update-snapshots"]);
    assert_eq!(run.assert_finds("skip .* get_forecast").code, 0);
    assert_eq!(files(&project), before);
    check(&project, "offline", &[]).assert_finds("skip .* get_forecast");
    check(&project, "original", &["--call", "none"]).assert_finds("skip .* get_forecast");
}

#[test]
fn a_corrupt_or_newer_snapshot_is_left_as_it_is() {
    for (file, text, expected) in [
        ("snap/tools.json", "[{", "tools.json is corrupt"),
        (
            "snap/VERSION",
            r#"{"format": 99}"#,
            "format 99, which is newer",
        ),
    ] {
        let project = pinned("original");
        let before = files(project.write(file, text));
        for flags in [&[][..], &["--update-snapshots"]] {
            assert_eq!(
                check(&project, "original", flags)
                    .assert_finds(expected)
                    .code,
                1
            );
        }
        assert_eq!(files(&project), before);
    }
}

#[test]
fn a_target_names_its_snapshot_relative_to_the_config() {
    let project = Project::new();
    let config = |case| {
        let run = format!("run = ['python3', '{}', '{case}']", subject());
        project.write(
            "sub/smoke.toml",
            format!("[[server]]\nname = 's'\nsnapshot = '../snap'\n{run}"),
        );
    };
    config("original");
    let updated = project.smoke(&["--config", "sub/smoke.toml", "--update-snapshots"]);
    assert!(!updated.assert_clean().stderr.contains("writes nothing"));
    assert!(files(&project)["VERSION"].contains(r#""server": "weather""#));
    config("renamed");
    project
        .smoke(&["--config", "sub/smoke.toml"])
        .assert_finds("fail snapshot.contract");
}

#[test]
fn updating_says_when_no_target_has_a_snapshot() {
    let run = crate::smoke::project(&[("a", "pass")], "").smoke(&["--update-snapshots"]);
    assert!(
        run.assert_clean()
            .stderr
            .contains("no chosen server has a `snapshot` folder")
    );
}
