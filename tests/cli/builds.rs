//! The build cache, the user's own build commands, and toolchains that are missing.

use std::process::Stdio;
use std::time::SystemTime;

use crate::edition::*;
use crate::support::{Project, run};

/// Copies `source.sh` to `out.run`, and counts its runs outside the target's folder.
fn copying(further: &str) -> Project {
    let build = format!("echo >> ../builds; cp source.sh out.run; {further}");
    project(
        "build = 'sh build.sh'\nrun = 'sh out.run'\ninputs = ['app']",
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
    let changes: [&dyn Fn(); 3] = [
        &|| remove(&project, "app/out.run"),
        &|| edit_unseen(&project, "app/out.run", "2", "9"),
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
fn a_build_runs_every_time_until_its_inputs_are_named() {
    let files = [
        (".gitignore", "private*"),
        ("private.sh", "echo edition $FLAVOUR >&2"),
        ("app/a", ""),
    ];
    let project = project(
        "build = 'cp ../private.sh out.run'\nrun = 'sh out.run'",
        &files,
    );
    let smoke = |flavour, edition, cached| {
        let mut command = project.command(&["smoke", "--json", "-"]);
        assert_ran(&run(command.env("FLAVOUR", flavour)), "it", edition, cached);
    };
    smoke("a", "a", BUILT);
    smoke("a", "a", BUILT);
    remove(&project, "app/out.run");
    project.write(
        "smoke.toml",
        project.read("smoke.toml") + "inputs = ['private.sh']",
    );
    smoke("a", "a", BUILT);
    smoke("a", "a", CACHED);
    smoke("b", "b", BUILT);
    edit_unseen(&project, "private.sh", "$", "x$");
    smoke("b", "xb", BUILT);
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
        "build = 'cp source.sh ../elsewhere'\nrun = 'sh start.sh'\ninputs = ['app']",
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
fn a_build_that_trusts_timestamps_sees_a_backdated_edit_and_no_time_is_changed() {
    let rules = "[ a.o -nt source.sh ] || cp source.sh a.o; [ out.run -nt a.o ] || cp a.o out.run";
    let project = copying("");
    project.write("app/build.sh", rules);
    set_modified(&project, "app/source.sh", SystemTime::UNIX_EPOCH);
    assert_runs(&project, "1", BUILT);
    edit_unseen(&project, "app/source.sh", "1", "2");
    assert_runs(&project, "2", BUILT);
    let source = project.path("app/source.sh").metadata().unwrap();
    assert_eq!(source.modified().unwrap(), SystemTime::UNIX_EPOCH);
}

#[test]
fn a_file_that_the_user_adds_during_a_build_is_not_lost() {
    let project = copying("[ -e ../saved ] || { touch ../saved; echo mine > notes.md; }");
    assert_runs(&project, "1", BUILT);
    edit_unseen(&project, "app/source.sh", "1", "2");
    assert_runs(&project, "2", BUILT);
    assert_eq!(project.read("app/notes.md"), "mine\n");
}

#[test]
fn runs_at_once_share_one_build_and_a_damaged_record_costs_another() {
    let project = copying("");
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
    let project = project(
        "build = 'maker'\nrun = 'sh out.run'\ninputs = ['app']",
        &[("app/source", "")],
    );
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

#[test]
fn a_server_is_not_blamed_for_a_file_in_the_folder_of_another_target() {
    // A file's time may lag behind the clock by a tick of the kernel.
    let project = project(
        "run = ['sh', '-c', 'sleep 0.1; touch inner/left']\n[[server]]\nname = 'inner'\ndir = 'app/inner'\nrun = 'true'",
        &[("app/inner/a", "")],
    );
    let is_blamed = |names| {
        project
            .smoke(names)
            .target("it")
            .to_string()
            .contains("run.leftovers")
    };
    assert!(!is_blamed(&[]));
    remove(&project, "app/inner/left");
    assert!(is_blamed(&["it"]));
}
