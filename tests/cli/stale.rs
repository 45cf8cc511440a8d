//! Runs that could be green on an old product, or on another target's.

use std::process::Stdio;

use crate::edition::*;
use crate::support::{Background, Project, run, wait_until};

fn says(edition: &str) -> String {
    format!("echo edition {edition} >&2")
}

#[test]
fn what_an_npm_script_names_counts_even_outside_its_folder() {
    let manifest = r#"{"scripts": {"build": "sh '../my tools/make.sh'"}}"#;
    let files = [
        ("app/package.json", manifest),
        ("parts/a.sh", &*says("a")),
        ("parts/b.sh", &says("b")),
    ];
    let project = project("run = 'sh out.run'", &files);
    let body = "cd \"$(dirname \"$0\")/..\"\ncat parts/$FLAVOUR.sh > app/out.run";
    project.script("my tools/make.sh", body);
    let smoke = |flavour, other, edition, cached| {
        let mut command = project.command(&["smoke", "--json", "-"]);
        command.envs([("FLAVOUR", flavour), ("UNRELATED", other)]);
        assert_ran(&run(&mut command), "it", edition, cached);
    };
    smoke("a", "1", "a", BUILT);
    project.write("other/file", "");
    smoke("a", "2", "a", CACHED);
    smoke("b", "2", "b", BUILT);
    edit_unseen(&project, "parts/b.sh", "b", "c");
    smoke("b", "2", "c", BUILT);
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

/// A workspace whose `it` and `twin` use `core`, which counts its builds and never makes the same twice.
fn sharing_a_package(settings: &str) -> Project {
    let core = r#"{"name": "core", "version": "1.0.0", "main": "dist/index.js",
        "scripts": {"build": "sh build.sh"}}"#;
    let build = "mkdir -p dist; cp index.js dist; echo $$ > dist/index.map; echo >> builds.log";
    let files = [
        (".gitignore", "dist\n*.log"),
        ("package.json", r#"{"workspaces": ["app", "twin", "core"]}"#),
        ("core/package.json", core),
        ("core/build.sh", build),
        ("core/index.js", "module.exports = 1"),
    ];
    let twin = format!("[[server]]\nname = 'twin'\ndir = 'twin'\n{settings}");
    let project = project(&twin, &files);
    for name in ["app", "twin"] {
        let manifest =
            format!(r#"{{"name": "{name}", "main": "index.js", "dependencies": {{"core": "*"}}}}"#);
        project.write(&format!("{name}/package.json"), manifest);
        let code = "console.error('edition ' + require('core'))";
        project.write(&format!("{name}/index.js"), code);
    }
    project
}

/// By a path that no script spells out.
const COPY_FROM_DATA: &str = r#"mkdir -p dist; cp "$(dirname "$PWD")"/da*/index.js dist"#;

fn builds_of_core(project: &Project) -> usize {
    project.read("core/builds.log").lines().count()
}

#[test]
fn a_shared_package_is_built_once_for_each_edit_however_many_runs_use_it() {
    let project = sharing_a_package("");
    for (edition, builds) in [("1", 1), ("2", 2)] {
        project.write("core/index.js", format!("module.exports = {edition}"));
        assert_ran(&project.smoke(&["it"]), "it", edition, BUILT);
        project.write("app/notes.md", edition);
        for name in ["it", "twin"] {
            assert_ran(&project.smoke(&[name]), name, edition, BUILT);
        }
        assert_eq!(builds_of_core(&project), builds);
    }
    assert_ran(&project.smoke(&["it"]), "it", "2", CACHED);
    assert_ran(&project.smoke(&["twin", "--no-cache"]), "twin", "2", BUILT);
    assert_ran(&project.smoke(&["it"]), "it", "2", BUILT);
    assert_eq!(builds_of_core(&project), 3);
    remove(&project, "core/dist");
    assert_ran(&project.smoke(&["twin"]), "twin", "2", BUILT);
}

#[test]
fn a_shared_package_is_built_again_for_an_input_that_only_one_target_lists() {
    let project = sharing_a_package("inputs = ['data']");
    project.write("core/build.sh", COPY_FROM_DATA);
    project.write("data/index.js", "module.exports = 1");
    assert_ran(&project.smoke(&["it"]), "it", "1", BUILT);
    project.write("data/index.js", "module.exports = 2");
    assert_ran(&project.smoke(&["twin"]), "twin", "2", BUILT);
}

#[test]
fn a_shared_package_s_product_goes_with_its_source_whichever_target_made_it() {
    let project = sharing_a_package("");
    project.write(
        "core/build.sh",
        "mkdir -p dist; cp index.js part.json dist; true",
    );
    project.write("core/index.js", "module.exports = require('./part.json')");
    project.write("core/part.json", "1");
    assert_ran(&project.smoke(&["it"]), "it", "1", BUILT);
    remove(&project, "core/part.json");
    project.smoke(&["twin"]).assert_finds("Cannot find module");
}

#[test]
fn a_shared_package_follows_a_file_that_it_reads_from_a_target_s_folder() {
    let project = sharing_a_package("");
    project.write(
        "core/build.sh",
        "mkdir -p dist; cp ../app/value.js dist/index.js",
    );
    for edition in ["1", "2"] {
        project.write("app/value.js", format!("module.exports = {edition}"));
        let run = project.smoke(&[]);
        assert_ran(&run, "it", edition, BUILT);
        assert_ran(&run, "twin", edition, BUILT);
    }
}

#[test]
fn a_shared_package_is_built_again_after_an_edit_that_its_builder_does_not_watch() {
    let project = sharing_a_package("");
    let manifest = project.read("twin/package.json");
    project
        .write(
            "twin/package.json",
            manifest.replace(r#""core""#, r#""data": "*", "core""#),
        )
        .write(
            "package.json",
            r#"{"workspaces": ["app", "twin", "core", "data"]}"#,
        )
        .write(
            "data/package.json",
            r#"{"name": "data", "version": "1.0.0"}"#,
        )
        .write("data/index.js", "module.exports = 1")
        .write("core/build.sh", COPY_FROM_DATA);
    assert_ran(&project.smoke(&["it"]), "it", "1", BUILT);
    assert_ran(&project.smoke(&["twin"]), "twin", "1", BUILT);
    project.write("data/index.js", "module.exports = 2");
    assert_ran(&project.smoke(&["twin"]), "twin", "2", BUILT);
}

#[test]
fn a_shared_package_that_one_target_builds_in_its_own_way_is_not_shared() {
    let project = sharing_a_package("");
    let script = r#"{"scripts": {"build": "echo module.exports=2 > ../core/dist/index.js"}, "#;
    let manifest = project.read("app/package.json").replacen('{', script, 1);
    project.write("app/package.json", manifest);
    assert_ran(&project.smoke(&["it"]), "it", "2", BUILT);
    assert_ran(&project.smoke(&["twin"]), "twin", "1", BUILT);
    let both = project.smoke(&["--no-cache"]);
    assert_ran(&both, "it", "2", BUILT);
    assert_ran(&both, "twin", "1", BUILT);
}

#[test]
fn a_workspace_member_is_built_once_an_edit_imports_it() {
    let project = sharing_a_package("");
    project.write("app/package.json", r#"{"name": "app", "main": "index.js"}"#);
    project.write("app/index.js", "console.error('edition 0')");
    assert_runs(&project, "0", BUILT);
    project.write("app/index.js", project.read("twin/index.js"));
    assert_runs(&project, "1", BUILT);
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
    for build in ["", &own] {
        let project = copying_to_dist(build, "");
        assert_runs(&project, "1", BUILT);
        project.write("app/dist/notes.txt", "mine");
        remove(&project, "app/src/part.js");
        project.smoke(&[]).assert_finds("Cannot find module");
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
        for jobs in ["2", "1"] {
            let run = project.smoke(&["--jobs", jobs]);
            for name in ["a", "b"] {
                let checks = run.target(name)["checks"].to_string();
                assert!(checks.contains(&format!("edition {name}")), "{checks}");
            }
        }
    }
}

#[test]
fn a_build_does_not_take_the_product_of_a_target_below_its_folder() {
    let server = |name: &str, rest: &str| {
        format!(
            "[[server]]\nname = '{name}'\nbuild = 'mkdir -p dist; cp s dist/s'\nrun = 'sh dist/s'\n{rest}\n"
        )
    };
    let config = server("outer", "") + &server("inner", "dir = 'inner'\ninputs = ['inner']");
    let project = Project::with(&[
        ("smoke.toml", &config),
        ("s", &says("1")),
        ("inner/s", &says("2")),
    ]);
    for cached in [BUILT, CACHED] {
        assert_ran(&project.smoke(&["--jobs", "2"]), "inner", "2", cached);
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
