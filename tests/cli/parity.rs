//! `parity` groups, of real processes.

use crate::snapshots::subject;
use crate::support::{Project, Run};

fn group(cases: &[&str]) -> Run {
    let table = |case: &&str| {
        let run = format!("run = ['python3', '{}', '{case}']", subject());
        format!("[[server]]\nname = '{case}'\nparity = 'weather'\n{run}\n")
    };
    let project = Project::new();
    project.write("smoke.toml", cases.iter().map(table).collect::<String>());
    project.smoke(&["--deep"])
}

fn parity_problems(run: &Run) -> Vec<String> {
    let all = run.problems().into_iter();
    all.filter(|line| line.contains(" parity.")).collect()
}

#[test]
fn spelling_and_era_do_not_matter() {
    let run = group(&["original", "respelled", "legacy"]);
    assert_eq!(parity_problems(&run), [""; 0]);
    assert!(
        run.stdout
            .contains("compared 2 tools of original, respelled, legacy, in 2025-11-25")
    );
    assert_eq!(run.code, 0, "{run:#?}");
}

#[test]
fn a_field_renamed_in_one_server_fails_and_is_named() {
    let run = group(&["renamed", "original", "respelled"]);
    run.assert_finds(
        r"fail parity.schema get_forecast: output \$.degrees is absent in renamed, but number in original, respelled.*\$.celsius",
    );
    run.assert_finds(r"fail parity.result get_forecast: structuredContent \$.degrees");
    assert_eq!((parity_problems(&run).len(), run.code), (2, 1));
}

#[test]
fn a_member_that_does_not_run_is_a_skip() {
    group(&["original", "respelled", "no-such-case"])
        .assert_finds("skip parity.members no-such-case");
}
