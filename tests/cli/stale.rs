//! Runs that could be green on an old product, or on another target's.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::edition::*;
use crate::support::{Background, Project, Run, run, wait_until};

fn says(edition: &str) -> String {
    format!("echo edition {edition} >&2")
}

fn with_variable(project: &Project, name: &str, value: &str) -> Run {
    run(project.command(&["smoke", "--json", "-"]).env(name, value))
}

#[test]
fn a_variable_counts_if_a_command_or_script_names_it() {
    let script = "require('fs').writeFileSync('out.run', 'echo edition ' + FLAVOUR + ' >&2')";
    let make = format!("const {{ FLAVOUR }} = process.env; {script}");
    let manifest = |script| format!(r#"{{"scripts": {{"build": "{script}"}}}}"#);
    for (build, file, content) in [
        (
            "build = 'cp ${FLAVOUR}.sh out.run'",
            "app/none",
            String::new(),
        ),
        (
            "build = 'sh ../b'",
            "b",
            "#!/bin/sh\ncp $FLAVOUR.sh out.run".into(),
        ),
        ("", "app/package.json", manifest("cp $FLAVOUR.sh out.run")),
        ("", "app/package.json", manifest("node make.js")),
    ] {
        let files = [
            (file, &*content),
            ("app/a.sh", &says("a")),
            ("app/b.sh", &says("b")),
        ];
        let project = project(&format!("{build}\nrun = 'sh out.run'"), &files);
        if content.contains("make.js") {
            project.write("app/make.js", &make);
        }
        assert_ran(&with_variable(&project, "FLAVOUR", "a"), "it", "a", BUILT);
        assert_ran(&with_variable(&project, "FLAVOUR", "b"), "it", "b", BUILT);
        let mut unrelated = project.command(&["smoke", "--json", "-"]);
        unrelated.envs([("FLAVOUR", "b"), ("UNRELATED", "1")]);
        assert_ran(&run(&mut unrelated), "it", "b", CACHED);
    }
}

#[test]
fn scripts_outside_the_folder_count_and_so_does_what_they_name() {
    let manifest = r#"{"scripts": {"build": "npm run make", "make": "sh '../my tools/make.sh'"}}"#;
    for (build, file) in [
        ("build = ['../my tools/make.sh']", ("app/none", "")),
        ("", ("app/package.json", manifest)),
    ] {
        let files = [
            file,
            ("parts/source.sh", &says("1")),
            ("my tools/part.sh", ""),
        ];
        let project = project(&format!("{build}\nrun = 'sh out.run'"), &files);
        let body = "cd \"$(dirname \"$0\")/..\"\ncat parts/* 'my tools/part.sh' > app/out.run";
        project
            .script("my tools/make.sh", body)
            .write("other/file", "");
        assert_runs(&project, "1", BUILT);
        project.write("other/file", "edited");
        assert_runs(&project, "1", CACHED);
        edit_unseen(&project, "parts/source.sh", "1", "2");
        assert_runs(&project, "2", BUILT);
        project.script("my tools/make.sh", "exit 1");
        project.smoke(&[]).assert_finds("^fail build.compile");
    }
}

#[test]
fn an_executable_bit_counts() {
    let project = project("build = './make'\nrun = 'sh out.run'", &[]);
    project.script("app/make", "echo 'echo edition 1 >&2' > out.run");
    assert_runs(&project, "1", BUILT);
    std::fs::set_permissions(project.path("app/make"), PermissionsExt::from_mode(0o644)).unwrap();
    project.smoke(&[]).assert_finds("^fail build.compile");
}

#[test]
fn an_ignored_file_that_is_saved_during_a_build_is_no_product() {
    let build =
        "cp private.txt out.run; test -e ../saved || echo 'echo edition 2 >&2' > private.txt";
    let files = [
        (".gitignore", "private.txt"),
        ("app/private.txt", &*says("1")),
        ("app/build.sh", build),
    ];
    let project = project("build = 'sh build.sh'\nrun = 'sh out.run'", &files);
    assert_runs(&project, "1", BUILT);
    project.write("saved", "");
    assert_runs(&project, "2", BUILT);
}

#[test]
fn go_follows_a_workspace_however_it_is_written() {
    for uses in [
        "use (\n\tapp\n\tlib\n)",
        "use \"./app\"\nuse lib/ // shared",
    ] {
        let files = [
            ("go.work", &*format!("go 1.22\n{uses}\n")),
            ("app/go.mod", "module app\ngo 1.22\n"),
            ("app/main.go", &go_main("import \"shared\"", "shared.A")),
            ("lib/go.mod", "module shared\ngo 1.22\n"),
            ("lib/lib.go", "package shared\nconst A = \"1\"\n"),
        ];
        let project = project("", &files);
        assert_runs(&project, "1", BUILT);
        edit_unseen(&project, "lib/lib.go", "1", "2");
        assert_runs(&project, "2", BUILT);
    }
}

#[test]
fn a_workspace_member_that_is_imported_but_not_declared_is_built_and_followed() {
    let library = r#"{"name": "@x/lib", "main": "dist/index.js",
        "scripts": {"build": "mkdir -p dist && cp index.js dist"}}"#;
    let files = [
        (".gitignore", "dist"),
        ("package.json", r#"{"workspaces": ["app", "part"]}"#),
        ("app/package.json", r#"{"name": "app", "main": "index.js"}"#),
        (
            "app/index.js",
            "console.error('edition ' + require('@x/lib'))",
        ),
        ("part/package.json", library),
        ("part/index.js", "module.exports = 1"),
    ];
    let project = project("", &files);
    assert_runs(&project, "1", BUILT);
    assert_runs(&project, "1", CACHED);
    edit_unseen(&project, "part/index.js", "1", "2");
    assert_runs(&project, "2", BUILT);
    remove(&project, "part/index.js");
    project.smoke(&[]).assert_finds("Cannot find module");
}

const COPY: &str = "mkdir -p dist && cp src/*.js dist";

fn copying_to_dist(build: &str, rules: &str) -> Project {
    let manifest = format!(r#"{{"scripts": {{"build": "{COPY}"}}}}"#);
    let files = [
        (".gitignore", rules),
        ("app/package.json", &manifest),
        (
            "app/src/index.js",
            "console.error('edition ' + require('./part'))",
        ),
        ("app/src/part.js", "module.exports = 1"),
    ];
    project(&format!("{build}\nrun = 'node dist/index.js'"), &files)
}

#[test]
fn a_product_goes_with_its_source() {
    let own = format!("build = '{COPY}'");
    for (build, rules, flags) in [
        ("", "dist", &[][..]),
        ("", "", &["--no-cache"]),
        (&own, "", &[]),
    ] {
        let project = copying_to_dist(build, rules);
        assert_runs(&project, "1", BUILT);
        project.write("app/dist/notes.txt", "mine");
        remove(&project, "app/src/part.js");
        project.smoke(flags).assert_finds("Cannot find module");
        assert_eq!(project.read("app/dist/notes.txt"), "mine");
    }
}

#[test]
fn so_does_one_that_was_built_by_hand_but_a_failed_build_takes_nothing_away() {
    let project = copying_to_dist("", "dist");
    project.write("app/dist/part.js", "module.exports = 1");
    remove(&project, "app/src/part.js");
    project.smoke(&[]).assert_finds("Cannot find module");
    remove(&project, "app/src/index.js");
    project.smoke(&[]).assert_finds("^fail build.compile");
    assert!(project.path("app/dist/index.js").exists());
}

#[test]
fn a_committed_script_in_an_ignored_folder_is_no_product() {
    let project = copying_to_dist("", "dist");
    project.write("app/dist/mine.js", "mine");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "git init -q && git add -f app/dist"]);
    run(shell.current_dir(project.path(""))).assert_succeeded();
    assert_runs(&project, "1", BUILT);
    assert_eq!(project.read("app/dist/mine.js"), "mine");
}

#[test]
fn an_install_that_fails_leaves_the_packages_that_were_there() {
    let lock = r#"{"lockfileVersion": 3, "packages": {"": {"dependencies": {"lib": "file:lost.tgz"}},
        "node_modules/lib": {"version": "1.0.0", "resolved": "file:lost.tgz"}}}"#;
    let files = [
        (
            "app/package.json",
            r#"{"dependencies": {"lib": "file:lost.tgz"}}"#,
        ),
        ("app/package-lock.json", lock),
        ("app/node_modules/lib/index.js", "works"),
    ];
    let project = project("run = 'true'", &files);
    project
        .smoke(&[])
        .assert_finds("^fail build.compile .*npm ci");
    assert_eq!(project.read("app/node_modules/lib/index.js"), "works");
}

#[test]
fn one_target_s_failure_does_not_give_another_an_old_product() {
    let manifest = |name: &str, rest: &str| {
        format!(
            r#"{{"name": "{name}", "version": "1.0.0", {rest} "main": "dist/index.js", "scripts": {{"build": "{COPY}"}}}}"#
        )
    };
    let project = project(
        "[[server]]\nname = 'twin'\ndir = 'twin'",
        &[
            (".gitignore", "dist"),
            ("package.json", r#"{"workspaces": ["app", "twin", "core"]}"#),
            ("core/package.json", &manifest("core", "")),
            ("core/src/index.js", "module.exports = require('./part')"),
            ("core/src/part.js", "module.exports = 1"),
        ],
    );
    for name in ["app", "twin"] {
        project
            .write(
                &format!("{name}/package.json"),
                manifest(name, r#""dependencies": {"core": "*"},"#),
            )
            .write(
                &format!("{name}/src/index.js"),
                "console.error('edition ' + require('core'))",
            );
    }
    assert_ran(&project.smoke(&[]), "twin", "1", BUILT);
    remove(&project, "core/src/part.js");
    remove(&project, "app/src/index.js");
    let twin = project.smoke(&[]).target("twin").to_string();
    assert!(twin.contains("Cannot find module"), "{twin}");
}

#[test]
fn a_step_that_is_marked_as_done_makes_its_product_again() {
    let build =
        "[ done.mark -nt source.sh ] || { mkdir -p dist; cp source.sh dist/s; touch done.mark; }";
    let files = [("app/build.sh", build), ("app/source.sh", &says("1"))];
    let project = project("build = 'sh build.sh'\nrun = 'sh dist/s'", &files);
    assert_runs(&project, "1", BUILT);
    project.write("app/other.sh", "");
    assert_runs(&project, "1", BUILT);
}

#[test]
fn a_binary_that_cargo_no_longer_makes_is_not_started() {
    let files = [
        ("app/Cargo.toml", &*crate_manifest("old", "")),
        ("app/src/main.rs", &rust_main("1")),
    ];
    let project = project("run = 'target/debug/old'", &files);
    assert_runs(&project, "1", BUILT);
    project.write("app/Cargo.toml", crate_manifest("new", ""));
    project
        .smoke(&[])
        .assert_finds("^fail build.entry .*does not make target/debug/old");
}

/// Installs setuptools from the registry.
#[test]
fn a_module_that_is_deleted_from_a_python_package_is_not_installed() {
    let backend =
        "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'";
    let files = [
        ("app/requirements.txt", "../lib"),
        (
            "app/main.py",
            "import sys, lib.part\nsys.exit(f'edition {lib.part.A}')",
        ),
        ("lib/pyproject.toml", &python_project("lib", "", backend)),
        ("lib/src/lib/__init__.py", ""),
        ("lib/src/lib/part.py", "A = 1"),
    ];
    let project = project("run = 'python main.py'", &files);
    assert_runs(&project, "1", BUILT);
    assert_runs(&project, "1", CACHED);
    assert_eq!(project.path("lib").read_dir().unwrap().count(), 2);
    project.write("lib/build/lib/lib/part.py", "A = 1");
    remove(&project, "lib/src/lib/part.py");
    project
        .smoke(&[])
        .assert_finds("No module named 'lib.part'");
}

#[test]
fn targets_whose_builds_write_one_file_are_each_tested_on_their_own() {
    for (rules, dirs) in [("", ["app", "app"]), ("dist", ["app", "other"])] {
        let project = Project::with(&[(".gitignore", rules)]);
        let mut config = String::new();
        for (name, dir) in ["a", "b"].into_iter().zip(dirs) {
            project.write(&format!("{dir}/{name}.sh"), says(name));
            config += &format!(
                "[[server]]\nname = '{name}'\ndir = '{dir}'\n\
                 build = 'mkdir -p ../dist && cp {name}.sh ../dist/s'\nrun = 'sh ../dist/s'\n"
            );
        }
        project.write("smoke.toml", config);
        for jobs in ["2", "1", "2", "2"] {
            let run = project.smoke(&["--jobs", jobs]);
            for name in ["a", "b"] {
                let checks = run.target(name)["checks"].to_string();
                assert!(checks.contains(&format!("edition {name}")), "{checks}");
            }
        }
    }
}

#[test]
fn a_run_does_not_rebuild_under_one_that_is_testing() {
    let subject =
        "touch ../testing; until [ -e ../go ]; do sleep 0.05; done; cat out.txt >> ../seen";
    let files = [("app/source", "1"), ("app/start", subject)];
    let project = project("build = 'cp source out.txt'\nrun = 'sh start'", &files);
    let start = |log: &str| {
        let log = std::fs::File::create(project.path(log)).unwrap();
        Background::start(
            project
                .command(&["smoke"])
                .stdout(Stdio::null())
                .stderr(log),
        )
    };
    let _first = start("first.txt");
    wait_until(|| project.path("testing").exists());
    project.write("app/source", "2").write("seen", "");
    let _second = start("second.txt");
    wait_until(|| {
        project
            .read("second.txt")
            .contains("waiting for another run")
    });
    project.write("go", "");
    wait_until(|| project.read("seen").ends_with('2'));
    assert!(project.read("seen").starts_with('1'));
}
