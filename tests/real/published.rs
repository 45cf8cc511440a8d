//! Published servers, from tests/published.

use std::process::Command;

use crate::support::{BINARY, Project, outside_ci, repo, run, turn};

pub const OFFLINE: [&str; 7] = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    r#"ip link set lo up && exec "$@""#,
    "sh",
];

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
    for flags in [&[][..], &["--deep"]] {
        let tested = smoke(&OFFLINE, flags);
        let report = tested.report();
        // Some of these servers can verify nothing without a network or an account.
        assert!([0, 3].contains(&tested.code), "{:#?}", tested.problems());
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

#[test]
#[ignore = "needs `unshare` and `ip`, to run other people's servers without a network"]
fn round_trips_pass_and_fail_at_the_step_that_a_bug_breaks() {
    let _turn = turn();
    let copy = Project::new();
    copy.copy_from_repo(&["tests/published"]);
    let smoke = |wrapper: &[&str], flags: &[&str]| {
        let mut command = outside_ci("env");
        command
            .args(wrapper)
            .args([BINARY, "smoke", "--config=tests.toml", "--json=-"]);
        run(command
            .args(flags)
            .current_dir(copy.path("tests/published")))
    };
    smoke(&[], &["--build-only"]).assert_succeeded();
    let whole = smoke(&OFFLINE, &[]);
    let verified = |name| {
        whole.assert_succeeded().target(name)["tools_verified"]
            .as_u64()
            .unwrap()
    };
    assert!(
        verified("memory") == 9 && verified("filesystem") >= 12,
        "{:#?}",
        whole.problems()
    );

    let mut files = ignore::WalkBuilder::new(copy.path(""));
    let files = Vec::from_iter(
        files
            .standard_filters(false)
            .build()
            .flatten()
            .map(|it| it.into_path()),
    );
    for (file, sound, broken) in [
        (
            "server-memory/dist/index.js",
            "!entityNames.includes(e.name)",
            "true",
        ),
        (
            "server-filesystem/dist/lib.js",
            "await fs.readFile(filePath, encoding)",
            "(await fs.readFile(filePath, encoding)).slice(1)",
        ),
        ("mcp_server_git/server.py", "repo.index.reset()", "pass"),
    ] {
        let path = files.iter().find(|path| path.ends_with(file)).unwrap();
        let text = std::fs::read_to_string(path).unwrap();
        assert!(text.contains(sound), "{file}");
        // An installer may have linked the file to its cache.
        std::fs::remove_file(path).unwrap();
        std::fs::write(path, text.replace(sound, broken)).unwrap();
    }
    smoke(&OFFLINE, &["--test=round trip"]).assert_only(&[
        "fail test.step round trip: step 4, call read_graph",
        r#"fail test.step round trip: step 2, call read_text_file: \$.content is "ide""#,
        "fail test.step round trip: step 4, call git_diff_staged",
    ]);
}
