//! Files that the first release wrote, from a synthetic server, still open whole.

use serde_json::Value;

use crate::support::{Project, Run, read_repo, run};

fn in_released_project(args: &[&str]) -> Run {
    let project = Project::new();
    project.copy_from_repo(&["tests/released"]).write(
        "tests/released/scripted.py",
        read_repo("tests/subjects/scripted.py"),
    );
    run(project
        .command(args)
        .current_dir(project.path("tests/released")))
}

#[test]
fn its_config_fixtures_and_snapshot_still_pass() {
    let former = in_released_project(&["smoke", "--json=-", "--strict", "--call=structured"]);
    assert!(
        former
            .assert_clean()
            .assert_verified(3)
            .stdout
            .contains("\"snapshot.")
    );
    in_released_project(&["smoke", "--json=-"]).assert_only(&["skip tool.not-called send_alert"]);
}

#[test]
fn its_report_keeps_every_field() {
    let old: Value = serde_json::from_str(&read_repo("tests/released/report.json")).unwrap();
    let new = in_released_project(&["report", "report.json", "--json=-"]).report();
    for part in ["/summary", "/targets/0"] {
        for (key, value) in old.pointer(part).unwrap().as_object().unwrap() {
            assert_eq!(&new.pointer(part).unwrap()[key], value, "{key}");
        }
    }
}
