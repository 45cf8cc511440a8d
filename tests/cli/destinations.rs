//! What happens to the files that were there before a command wrote.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::bent::{PYTHON, source};
use crate::support::{BINARY, Project, Run, outside_ci, run};

const REPORTS: [&str; 5] = ["--json", "r.json", "--junit=r.xml", "--html", "r.html"];
const WORKFLOW: &str = ".github/workflows/mcp-smoke.yml";

fn project() -> Project {
    let config = format!("[[server]]\nname = 's'\nrun = '{} -S s.py'\n", *PYTHON);
    Project::with(&[("smoke.toml", &config), ("s.py", &source("Server", "pass"))])
}

/// Runs a shell line in which `$0` is the binary.
fn shell(project: &Project, line: &str) -> Run {
    let mut command = outside_ci("sh");
    run(command
        .args(["-c", line, BINARY])
        .current_dir(project.path("")))
}

fn reports_left(project: &Project) -> [bool; 3] {
    ["r.json", "r.xml", "r.html"].map(|name| project.path(name).exists())
}

#[test]
fn a_log_behind_a_stream_is_added_to() {
    let project = project();
    symlink("/dev/stderr", project.path("link")).unwrap();
    for ending in [
        "/dev/stderr 2>>log",
        "/dev/fd/2 2>>log",
        "link 2>>log",
        "log 2>>log",
        "/dev/fd/1 >>log",
        "/dev/fd/3 3>>log",
    ] {
        project.write("log", "earlier\n");
        shell(&project, &format!("\"$0\" smoke --json {ending}")).assert_succeeded();
        let log = project.read("log");
        let is_whole = log.starts_with("earlier\n") && log.contains("\"summary\"");
        assert!(is_whole, "{ending}: {log}");
    }
}

#[test]
fn a_report_never_replaces_an_input() {
    let project = project();
    project.write("other.toml", project.read("smoke.toml"));
    project.write("below/keep", "");
    symlink("smoke.toml", project.path("link")).unwrap();
    project
        .run(&["smoke", "--json", "r.json"])
        .assert_succeeded();
    for (line, file) in [
        ("\"$0\" smoke --json smoke.toml", "smoke.toml"),
        ("\"$0\" smoke --junit link", "smoke.toml"),
        ("cd below; \"$0\" smoke --html ../smoke.toml", "smoke.toml"),
        (
            "\"$0\" smoke --config=other.toml --json ./other.toml",
            "other.toml",
        ),
        ("\"$0\" check --json s.py -- python3 s.py", "s.py"),
        ("\"$0\" report r.json --html r.json", "r.json"),
    ] {
        let before = project.read(file);
        let refused = shell(&project, line);
        assert!(refused.stderr.contains("which is an input"), "{refused:#?}");
        assert_eq!((refused.code, project.read(file)), (2, before));
    }
    project
        .run(&["report", "r.json", "--json", "r.json"])
        .assert_succeeded();
}

#[test]
fn a_report_keeps_its_mode() {
    let project = project();
    for mode in [0o600, 0o666] {
        project.write("r.json", "old");
        fs::set_permissions(project.path("r.json"), Permissions::from_mode(mode)).unwrap();
        project
            .run(&["smoke", "--json", "r.json"])
            .assert_succeeded();
        let kept = project.path("r.json").metadata().unwrap().permissions();
        assert_eq!(kept.mode() & 0o777, mode);
        assert!(project.read("r.json").starts_with('{'));
    }
}

#[test]
fn a_run_without_a_verdict_removes_the_last_reports() {
    let project = project();
    project.write("broken.toml", "[[server");
    for start in [
        &["smoke", "no-such-target"][..],
        &["smoke", "--config", "broken.toml"],
        &["smoke", "--no-such-flag"],
        &["check", "--url", "ftp://localhost"],
        &["report", "absent.json"],
    ] {
        project
            .run(&[&["smoke"][..], &REPORTS].concat())
            .assert_succeeded();
        assert_eq!(reports_left(&project), [true; 3]);
        assert_eq!(project.run(&[start, &REPORTS].concat()).code, 2);
        assert_eq!(reports_left(&project), [false; 3], "{start:?}");
    }
}

#[test]
fn only_a_stale_report_is_removed() {
    let project = project();
    project
        .run(&["smoke", "--json", "r.json"])
        .assert_succeeded();
    project.write("r.xml", "mine").write("r.html", "mine");
    for args in [
        &["smoke", "nope", "--junit", "r.xml", "--html", "r.html"][..],
        &["smoke", "--json", "r.json", "--help"],
        &["report", "--json", "r.json"],
        &["report", "r.json", "absent.json", "--json", "r.json"],
        &["check", "--url", "x", "--", "server", "--json", "r.json"],
    ] {
        project.run(args);
        assert_eq!(reports_left(&project), [true; 3], "{args:?}");
    }
    let skipped = project.read("smoke.toml") + "env.A = '${NOT_SET_ANYWHERE}'";
    project.write("smoke.toml", skipped);
    assert_eq!(project.run(&["smoke", "--json", "r.json"]).code, 2);
    assert!(project.read("r.json").contains("NOT_SET_ANYWHERE"));
}

fn host_config() -> Project {
    let project = project();
    project.write("host.json", r#"{"mcpServers": {"a": {"command": "a"}}}"#);
    project.write(WORKFLOW, "mine");
    project
}

#[test]
fn force_replaces_only_what_the_refusal_named() {
    let project = host_config();
    let config = project.read("smoke.toml") + "half typed [";
    project.write("smoke.toml", &config);
    let advice = project.run(&["init", "--github"]).stderr;
    assert!(advice.contains(WORKFLOW) && !advice.contains("smoke.toml"));
    project
        .run(&["init", "--github", "--force"])
        .assert_succeeded();
    assert_eq!(project.read("smoke.toml"), config);
    assert!(project.read(WORKFLOW).contains("runs-on"));

    let advice = project
        .run(&["init", "--github", "--from", "host.json"])
        .stderr;
    assert!(advice.contains(WORKFLOW) && advice.contains("smoke.toml"));
}

#[test]
fn a_failed_write_leaves_the_config_whole() {
    let project = host_config();
    let config = project.read("smoke.toml");
    let failed = shell(
        &project,
        "ulimit -f 0; \"$0\" init --force --from host.json",
    );
    assert!(
        failed.stderr.contains("cannot write smoke.toml"),
        "{failed:#?}"
    );
    assert_eq!((failed.code, project.read("smoke.toml")), (2, config));
}

#[test]
fn a_report_never_replaces_what_the_config_or_a_manifest_names() {
    let config = "[upstream.api]\nurl = 'http://127.0.0.1:1'\nopenapi = 'api.json'\nfixtures = 'fx'\n\
        [[server]]\nname = 's'\ndir = 'app'\nbuild = []\nrun = 'sh -c \"cat \\\"my data\\\"; ./start\"'\n\
        env.STORE = '${PWD}/store.json'\nsetup = 'load --from=rows.json'";
    let description = r#"{"openapi": "3.0.3", "info": {}, "paths": {"/a": {"$ref": "part.json"}}}"#;
    let project = Project::with(&[("smoke.toml", config), ("api.json", description)]);
    let others = "part.json|fx/a.json|app/start|app/my data|store.json|app/rows.json|app/package.json|app/lib.py";
    for file in others.split('|') {
        project.write(file, "{}");
    }
    for file in others.split('|').chain(["api.json"]) {
        let before = project.read(file);
        let refused = shell(&project, &format!("\"$0\" smoke --json '{file}'"));
        assert!(refused.stderr.contains("which is an input"), "{file}");
        assert_eq!((refused.code, project.read(file)), (2, before));
    }
    project.write("app/r.json", "old");
    project.run(&["smoke", "--json", "app/r.json"]);
    assert!(project.read("app/r.json").contains("\"summary\""));
}
