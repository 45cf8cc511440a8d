//! Each language's own build, on projects that need nothing from a registry unless they say so.

use crate::edition::*;
use crate::support::{Project, run};

fn set_run(project: &Project, command: &str) {
    project.write("smoke.toml", format!("{SERVER}run = '{command}'\n"));
}

#[test]
fn rust_follows_path_dependencies_and_included_files_whatever_their_timestamps() {
    let project = project(
        "",
        &[
            (
                "Cargo.toml",
                "[workspace]\nmembers = ['app', 'other']\nexclude = ['lib']\nresolver = '2'",
            ),
            (
                "app/Cargo.toml",
                &crate_manifest("app", "[dependencies]\nlib.path = '../lib'"),
            ),
            (
                "app/src/main.rs",
                &rust_main("lib::A.to_owned() + include_str!(\"../../b.txt\")"),
            ),
            ("lib/Cargo.toml", &crate_manifest("lib", "")),
            ("lib/src/lib.rs", "pub const A: &str = \"1\";"),
            ("other/Cargo.toml", &crate_manifest("other", "")),
            ("other/src/lib.rs", ""),
            ("b.txt", "a"),
        ],
    );
    assert_runs(&project, "1a", BUILT);
    project.write("other/src/lib.rs", "broken");
    assert_runs(&project, "1a", CACHED);
    edit_unseen(&project, "lib/src/lib.rs", "1", "2");
    assert_runs(&project, "2a", BUILT);
    edit_unseen(&project, "b.txt", "a", "b");
    assert_runs(&project, "2b", BUILT);
    edit_unseen(&project, "lib/src/lib.rs", "2", "3");
    remove(&project, ".mcp-smoke");
    assert_runs(&project, "3b", BUILT);
    remove(&project, "target/debug/app");
    assert_runs(&project, "3b", BUILT);
    assert!(!project.path("Cargo.lock").exists());
    project.write("app/src/main.rs", rust_main("missing"));
    project.smoke(&[]).assert_finds(
        r"^fail build.compile : app/src/main.rs:2: error\[E0425\].*not found in this scope",
    );
}

#[test]
fn rust_builds_what_run_asks_for() {
    let edition = "format!(\"{} {:?}\", cfg!(debug_assertions), std::env::args().nth(1))";
    let project = project(
        "",
        &[
            ("app/Cargo.toml", &crate_manifest("app", "")),
            ("app/src/bin/one.rs", &rust_main(edition)),
            (
                "app/src/bin/two.rs",
                &rust_main("option_env!(\"FLAVOUR\").unwrap_or(\"plain\")"),
            ),
        ],
    );
    project
        .smoke(&[])
        .assert_finds(r"^fail build.entry .*\(one, two\); set `run`");
    set_run(&project, "two");
    assert_runs(&project, "plain", CACHED);
    let smoke = |name, value| run(project.command(&["smoke", "--json", "-"]).env(name, value));
    assert_ran(&smoke("CARGO_PKG_NAME", "another"), "it", "plain", CACHED);
    assert_ran(&smoke("FLAVOUR", "mint"), "it", "mint", BUILT);
    set_run(&project, "cargo run --bin one -- --flag");
    assert_runs(&project, "true Some", BUILT);
    set_run(&project, "target/release/one");
    assert_runs(&project, "false None", BUILT);
    edit_unseen(
        &project,
        "app/Cargo.toml",
        "edition =",
        "rust-version = '1.999'\nedition =",
    );
    project
        .smoke(&[])
        .assert_finds("^skip build.toolchain .*older than the 1.999");
}

#[test]
fn rust_packages_of_one_name_can_share_a_target_folder() {
    let project = project(
        "[[server]]\nname = 'twin'\ndir = 'twin'",
        &[(".cargo/config.toml", "build.target-dir = 'shared'")],
    );
    for (dir, edition) in [("app", "1"), ("twin", "2")] {
        project
            .write(&format!("{dir}/Cargo.toml"), crate_manifest("same", ""))
            .write(&format!("{dir}/src/main.rs"), rust_main(edition));
    }
    let run = project.smoke(&["--jobs", "2"]);
    assert_ran(&run, "it", "1", BUILT);
    assert_ran(&run, "twin", "2", BUILT);
}

#[test]
fn go_follows_replacements_and_embedded_files() {
    let imports = "import (_ \"embed\"; \"lib\")\n//go:embed b.txt\nvar b string";
    let project = project(
        "",
        &[
            (".gitignore", "*.txt"),
            (
                "app/go.mod",
                "module app\ngo 1.22\nrequire lib v0.0.0\nreplace lib => ../lib\n",
            ),
            ("app/cmd/server/main.go", &go_main(imports, "lib.A + b")),
            ("app/cmd/server/b.txt", "a"),
            ("lib/go.mod", "module lib\ngo 1.22\n"),
            ("lib/lib.go", "package lib\nconst A = \"1\"\n"),
        ],
    );
    assert_runs(&project, "1a", BUILT);
    assert_runs(&project, "1a", CACHED);
    edit_unseen(&project, "lib/lib.go", "1", "2");
    assert_runs(&project, "2a", BUILT);
    edit_unseen(&project, "app/cmd/server/b.txt", "a", "b");
    assert_runs(&project, "2b", BUILT);
    project.write("app/cmd/tool/main.go", go_main("", "missing"));
    project
        .smoke(&[])
        .assert_finds("^fail build.compile : cmd/tool/main.go:3: undefined: missing");
    for command in ["go run ./cmd/server --flag", "./server"] {
        set_run(&project, command);
        assert_runs(&project, "2b", BUILT);
    }
}

#[test]
fn go_follows_a_workspace() {
    let project = project(
        "run = 'go run .'",
        &[
            ("go.work", "go 1.22\nuse (\n\t./app\n\t./lib // shared\n)\n"),
            ("app/go.mod", "module app\ngo 1.22\n"),
            ("app/main.go", &go_main("import \"lib\"", "lib.A")),
            ("lib/go.mod", "module lib\ngo 1.22\n"),
            ("lib/lib.go", "package lib\nconst A = \"1\"\n"),
        ],
    );
    assert_runs(&project, "1", BUILT);
    edit_unseen(&project, "lib/lib.go", "1", "2");
    assert_runs(&project, "2", BUILT);
}

#[test]
fn node_builds_the_workspace_members_that_it_depends_on_and_no_others() {
    let member = |name: &str, rest: &str| {
        format!(
            r#"{{"name": "{name}", "version": "1.0.0", "main": "out/index.js", {rest}
            "scripts": {{"build": "mkdir -p out && cp index.js out", "prepare": "npm run build"}}}}"#
        )
    };
    let project = project(
        "",
        &[
            (".gitignore", "out/"),
            ("package.json", r#"{"workspaces": ["app", "libs/*"]}"#),
            (
                "app/package.json",
                &member("app", r#""dependencies": {"lib": "*"},"#),
            ),
            ("app/index.js", "console.error('edition ' + require('lib'))"),
            ("libs/lib/package.json", &member("lib", "")),
            ("libs/lib/index.js", "module.exports = 1"),
            ("libs/broken/package.json", &member("broken", "")),
        ],
    );
    assert_runs(&project, "1", BUILT);
    project.write("libs/broken/notes.js", "");
    assert_runs(&project, "1", CACHED);
    edit_unseen(&project, "libs/lib/index.js", "1", "2");
    assert_runs(&project, "2", BUILT);
    for product in ["node_modules", "libs/lib/out"] {
        remove(&project, product);
        assert_runs(&project, "2", BUILT);
    }
    assert!(!project.path("package-lock.json").exists());
}

#[test]
fn a_member_is_compiled_only_if_it_holds_typescript() {
    let root = r#"{"workspaces": ["app", "settings", "compiler"]}"#;
    let app = r#"{"name": "app", "main": "index.js", "devDependencies": {"settings": "*"}}"#;
    let project = project(
        "",
        &[
            ("package.json", root),
            ("app/package.json", app),
            ("app/index.js", "console.error('edition 1')"),
            ("settings/package.json", r#"{"name": "settings"}"#),
            (
                "settings/tsconfig.json",
                r#"{"compilerOptions": {"outDir": "dist"}}"#,
            ),
            ("settings/globals.d.ts", ""),
            (
                "compiler/package.json",
                r#"{"name": "compiler", "bin": {"tsc": "tsc"}}"#,
            ),
        ],
    );
    project.script("compiler/tsc", "echo error: compiled >&2; exit 1");
    assert_runs(&project, "1", BUILT);
    project.write("settings/index.ts", "");
    project
        .smoke(&[])
        .assert_finds("^fail build.compile .*compiled");
}

#[test]
fn npm_start_keeps_stdout_clean() {
    let manifest = r#"{"scripts": {"start": "python3 scripted.py"}}"#;
    let project = project("run = 'npm start'", &[("app/package.json", manifest)]);
    let scripted =
        std::fs::read_to_string(crate::support::repo("tests/subjects/scripted.py")).unwrap();
    project.write("app/scripted.py", scripted + "\nServer().run()\n");
    project.smoke(&[]).assert_clean();
}

/// Installs the compiler from the registry.
#[test]
#[ignore = "slow"]
fn typescript_follows_its_config_and_imports_and_leaves_nothing_stale() {
    let manifest = r#"{"bin": "dist/app/src/index.js", "scripts": {"build": "tsc -b"}, "devDependencies": {"typescript": "7.1.2"}}"#;
    let config = r#"{"extends": "../base.json", /* one */ "include": ["src"], "compilerOptions": {"outDir": "dist", "rootDir": ".."}}"#;
    let project = project(
        "",
        &[
            (
                "base.json",
                r#"{"compilerOptions": {"incremental": true, "module": "nodenext"}}"#,
            ),
            ("shared/a.ts", "export const a = '1';"),
            ("app/package.json", manifest),
            ("app/tsconfig.json", config),
            (
                "app/src/index.ts",
                "import { a } from '../../shared/a.js';\nconsole.error('edition ' + a);",
            ),
            ("app/src/other.ts", "export {};"),
        ],
    );
    assert_runs(&project, "1", BUILT);
    assert_runs(&project, "1", CACHED);
    edit_unseen(&project, "shared/a.ts", "1", "2");
    assert_runs(&project, "2", BUILT);
    edit_unseen(&project, "base.json", "{\"inc", "{ \"inc");
    assert_runs(&project, "2", BUILT);
    project.write("app/src/index.ts", "\nconst a: number = '';");
    project
        .smoke(&[])
        .assert_finds("^fail build.compile : src/index.ts:2: error TS2322");
    remove(&project, "app/src/index.ts");
    project.smoke(&[]).assert_finds("Cannot find module");
}

#[test]
fn python_drops_stale_bytecode_and_reports_a_syntax_error() {
    let project = project(
        "run = 'python main.py'",
        &[
            ("app/pyproject.toml", &python_project("app", "", "")),
            (
                "app/main.py",
                "import sys, lib\nsys.exit(f'edition {lib.A}')",
            ),
            ("app/lib.py", "A = 1"),
            ("app/unused.py", "def"),
        ],
    );
    assert_runs(&project, "1", BUILT);
    assert_runs(&project, "1", CACHED);
    edit_unseen(&project, "app/lib.py", "1", "2");
    assert_runs(&project, "2", BUILT);
    for command in ["uv run main.py", ".venv/bin/python main.py"] {
        set_run(&project, command);
        assert_runs(&project, "2", CACHED);
    }
    assert!(!project.path("app/uv.lock").exists() && !project.path("app/.venv").exists());
    set_run(&project, "python unused.py");
    project
        .smoke(&[])
        .assert_finds("^fail build.compile : unused.py:1: SyntaxError");
    remove(&project, "app/pyproject.toml");
    set_run(&project, "python3 main.py");
    assert_runs(&project, "2", None);
    edit_unseen(&project, "app/lib.py", "2", "3");
    assert_runs(&project, "3", None);
}

/// Installs setuptools from the registry.
#[test]
fn python_reinstalls_a_local_dependency_that_is_copied() {
    let backend =
        "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'";
    let rest = "scripts.app = 'main:main'\n[tool.uv.sources]\nlib.path = '../lib'";
    let project = project(
        "",
        &[
            ("app/pyproject.toml", &python_project("app", "'lib'", rest)),
            (
                "app/main.py",
                "import lib\ndef main(): return f'edition {lib.A}'",
            ),
            ("lib/pyproject.toml", &python_project("lib", "", backend)),
            ("lib/lib.py", "A = 1"),
        ],
    );
    assert_runs(&project, "1", BUILT);
    edit_unseen(&project, "lib/lib.py", "1", "2");
    assert_runs(&project, "2", BUILT);
}
