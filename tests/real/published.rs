//! Published servers, from tests/published.

use std::process::Command;

use crate::support::{BINARY, Project, outside_ci, repo, run, turn};

#[test]
#[ignore = "needs `unshare` and `ip`, to run other people's servers without a network"]
fn none_fails_and_ten_tools_are_verified_with_no_arguments() {
    let _turn = turn();
    let scratch = Project::new();
    scratch.write("README.md", "Synthetic data.\n");
    assert_eq!(
        run(Command::new("git").arg("init").arg(scratch.path(""))).code,
        0
    );
    let smoke = |wrapper: &[&str], flags: &[&str]| {
        let mut command = outside_ci("env");
        command
            .args(wrapper)
            .args([BINARY, "smoke", "--json", "-"])
            .args(flags);
        run(command
            .current_dir(repo("tests/published"))
            .env("SCRATCH", scratch.path(""))
            .env("TMPDIR", scratch.path("")))
    };
    let built = smoke(&[], &["--build-only"]);
    assert_eq!(built.code, 0, "{built:#?}");
    let offline = [
        "unshare",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        r#"ip link set lo up && exec "$@""#,
        "sh",
    ];
    for flags in [&[][..], &["--deep"]] {
        let tested = smoke(&offline, flags);
        let report = tested.report();
        assert_eq!(tested.code, 0, "{:#?}", tested.problems());
        assert!(
            report["targets"]
                .as_array()
                .unwrap()
                .iter()
                .all(|target| target["protocol"].is_string())
        );
        assert!(
            report["summary"]["tools_verified"].as_u64().unwrap() >= 10,
            "{:#?}",
            tested.problems()
        );
        println!("{}", tested.stderr);
    }
}
