//! The build cache, the user's own build commands, and toolchains that are missing.

use std::process::Stdio;
use std::time::SystemTime;

use crate::edition::*;
use crate::support::{Project, run};

/// Copies `source.sh` to `out.run`, and counts its runs outside the target's folder.
fn copying(further: &str) -> Project {
    let build = format!("echo >> ../builds; cp source.sh out.run; {further}");
    project(
        "build = 'sh build.sh'\nrun = 'sh out.run'",
        &[
            ("app/build.sh", &build),
            ("app/source.sh", "echo edition 1 >&2"),
        ],
    )
}

#[test]
fn a_build_is_skipped_until_content_or_product_changes() {
    let project = copying("");
    assert_runs(&project, "1", BUILT);
    set_modified(&project, "app/source.sh", SystemTime::now());
    assert_runs(&project, "1", CACHED);
    edit_unseen(&project, "app/source.sh", "1", "2");
    assert_runs(&project, "2", BUILT);
    assert_runs(&project, "2", CACHED);
    let changes: [&dyn Fn(); 5] = [
        &|| remove(&project, "app/out.run"),
        &|| edit_unseen(&project, "app/out.run", "2", "9"),
        &|| _ = project.write("app/added.txt", ""),
        &|| remove(&project, "app/added.txt"),
        &|| edit_unseen(&project, "smoke.toml", "sh build.sh", "sh -e build.sh"),
    ];
    for change in changes {
        change();
        assert_runs(&project, "2", BUILT);
    }
    assert_ran(&project.smoke(&["--no-cache"]), "it", "2", BUILT);
    assert_eq!(project.read(".mcp-smoke/.gitignore"), "*\n");
}

#[test]
fn our_own_config_and_workflow_are_no_sources() {
    let project = copying("");
    let config = project.read("smoke.toml").replace("dir = \"app\"\n", "");
    project.write(
        "smoke.toml",
        config.replace("sh build.sh", "cp app/source.sh out.run"),
    );
    assert_runs(&project, "1", BUILT);
    project
        .write("smoke.toml", project.read("smoke.toml") + "timeout = '9s'")
        .write(".github/workflows/mcp-smoke.yml", "on: push");
    assert_runs(&project, "1", CACHED);
    edit_unseen(&project, "smoke.toml", "cp ", "cp -f ");
    assert_runs(&project, "1", BUILT);
}

#[test]
fn ignored_files_count_but_for_logs() {
    let project = copying("");
    project
        .write(".gitignore", "*.log\nprivate*\n")
        .write(
            "smoke.toml",
            project.read("smoke.toml") + "inputs = ['private.txt']",
        )
        .write("private.txt", "a");
    assert_runs(&project, "1", BUILT);
    project.write("app/server.log", "started");
    assert_runs(&project, "1", CACHED);
    for name in ["app/private.sh", "app/private.json", "private.txt"] {
        project.write(name, "b");
        assert_runs(&project, "1", BUILT);
    }
}

#[test]
fn an_edit_during_a_build_is_not_recorded_as_built() {
    let project = copying("echo 'echo edition 2 >&2' > source.sh");
    assert_runs(&project, "1", BUILT);
    assert_runs(&project, "2", BUILT);
}

#[test]
fn a_failed_build_is_never_reused_and_fails_its_target_alone() {
    let project =
        copying("test ! -e ../broken || { echo 'source.sh:1:4: error: no' >&2; exit 1; }");
    let other = "[[server]]\nname = 'other'\nrun = 'sh app/source.sh'";
    project
        .write("smoke.toml", project.read("smoke.toml") + other)
        .write("broken", "");
    for _ in 0..2 {
        let run = project.smoke(&[]);
        run.assert_finds(r"^fail build.compile : source.sh:1: error: no\n\$ sh build.sh");
        assert_ran(&run, "other", "1", None);
    }
    remove(&project, "broken");
    assert_runs(&project, "1", BUILT);
}

#[test]
fn a_build_with_no_visible_product_always_runs() {
    let project = project(
        "build = 'cp source.sh ../elsewhere'\nrun = 'sh start.sh'",
        &[
            ("app/source.sh", "echo edition 1 >&2"),
            ("app/start.sh", "sh ../elsewhere"),
        ],
    );
    assert_runs(&project, "1", BUILT);
    remove(&project, "elsewhere");
    assert_runs(&project, "1", BUILT);
}

#[test]
fn a_build_that_trusts_timestamps_sees_a_backdated_edit() {
    let project = copying("");
    project.write(
        "app/build.sh",
        "[ out.run -nt source.sh ] || cp source.sh out.run",
    );
    set_modified(&project, "app/source.sh", SystemTime::UNIX_EPOCH);
    assert_runs(&project, "1", BUILT);
    edit_unseen(&project, "app/source.sh", "1", "2");
    assert_runs(&project, "2", BUILT);
}

#[test]
fn runs_at_once_share_one_build_and_a_damaged_record_costs_another() {
    let project = copying("sleep 0.3");
    let start = |_| {
        project
            .command(&["smoke"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut child in [0, 1, 2].map(start) {
        child.wait().unwrap();
    }
    assert_eq!(project.read("builds"), "\n");
    assert_runs(&project, "1", CACHED);
    for build in project.path(".mcp-smoke/builds").read_dir().unwrap() {
        std::fs::write(build.unwrap().path().join("record.json"), "{\"reus").unwrap();
    }
    assert_runs(&project, "1", BUILT);
}

#[test]
fn a_replaced_build_tool_causes_a_build_and_an_unchanged_one_is_not_started() {
    let project = project("build = 'maker'\nrun = 'sh out.run'", &[("app/source", "")]);
    let path = format!("{}:/usr/bin:/bin", project.path("bin").display());
    let smoke = || {
        run(project
            .command(&["smoke", "--json", "-"])
            .env("PATH", &path))
    };
    for edition in ["1", "2"] {
        project.script(
            "bin/maker",
            &format!("echo >> ../calls; echo 'echo edition {edition} >&2' > out.run"),
        );
        assert_ran(&smoke(), "it", edition, BUILT);
        assert_ran(&smoke(), "it", edition, CACHED);
    }
    assert_eq!(project.read("calls"), "\n\n");
}

#[test]
fn an_empty_build_builds_nothing() {
    let files = [
        ("app/Cargo.toml", "not toml"),
        ("app/run.sh", "echo edition 1 >&2"),
    ];
    let project = project("build = []\nrun = 'sh run.sh'", &files);
    assert_runs(&project, "1", None);
    assert!(!project.path(".mcp-smoke").exists());
}

#[test]
fn a_missing_or_old_toolchain_is_a_skip_with_a_hint() {
    for (manifest, hint) in [
        ("go.mod", "go.dev"),
        ("Cargo.toml", "rustup"),
        ("package.json", "nodejs.org"),
        ("requirements.txt", "python.org"),
    ] {
        let project = project("", &[(&format!("app/{manifest}"), "")]);
        project.script("bin/node", "echo v18.0.0");
        let smoke = |args: &[&str]| {
            let mut command = project.command(&[&["smoke", "--json", "-"], args].concat());
            run(command
                .env("PATH", project.path("bin"))
                .env("MCP_SMOKE_CACHE_DIR", project.path("cache")))
        };
        smoke(&[]).assert_finds(&format!(
            "^skip build.toolchain .*(not found|was found|older than).*{hint}"
        ));
        smoke(&["it"]).assert_finds("^fail build.toolchain");
    }
}
