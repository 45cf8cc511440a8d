//! `--packaged`, on projects with no SDK.

use serde_json::{Value, json};

use crate::edition::*;
use crate::managers::path_with;
use crate::support::{Project, Run, repo, run};

const NODE: &str = "#!/usr/bin/env node\n";
/// Follows code that sets `metres`.
const SERVE: &str = r#"
const outputSchema = { type: "object", properties: { metres: { type: "number" } }, required: ["metres"] };
const results = {
  initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "tides", version: "1.0.0" } },
  ping: {},
  "tools/list": { tools: [{ name: "get_tide", description: "Gets the tide.", inputSchema: { type: "object", properties: {} }, outputSchema }] },
  "tools/call": { content: [{ type: "text", text: JSON.stringify({ metres }) }], structuredContent: { metres } },
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const answer = results[method] ? { result: results[method] } : { error: { code: -32601, message: "No such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
"#;

fn npm(settings: &str, top: &str, more: Value) -> Project {
    let mut manifest =
        json!({"name": "tides", "version": "1.0.0", "bin": "src/main.js", "files": ["src"]});
    manifest
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    let (manifest, code) = (manifest.to_string(), format!("{top}{SERVE}"));
    let files = [
        ("app/package.json", &*manifest),
        ("app/src/main.js", &code),
        ("app/data/tide.json", "1.5"),
    ];
    project(settings, &files)
}

fn packaged(project: &Project) -> Run {
    project.smoke(&["--packaged"])
}

#[test]
fn a_file_that_is_left_out_is_named_and_the_mended_package_is_cached() {
    let top = format!(
        "{NODE}const metres = +require('fs').readFileSync(__dirname + '/../data/tide.json');"
    );
    let project = npm(
        "",
        &top,
        json!({"scripts": {"prepack": "echo > src/stamp"}}),
    );
    let failed = packaged(&project);
    failed.assert_only(&[
        "fail server.open",
        "fail package.checkout : the checkout works, .*data/tide.json is not in the package",
    ]);
    assert!(
        failed.target("it")["rerun"]
            .as_str()
            .unwrap()
            .ends_with("--packaged")
    );
    edit_unseen(
        &project,
        "app/package.json",
        r#"["src"]"#,
        r#"["src","data"]"#,
    );
    for cached in [BUILT, CACHED] {
        let run = packaged(&project);
        run.assert_clean().assert_verified(1);
        assert_eq!(run.target("it")["build_cached"].as_bool(), cached);
    }
    assert!(!project.path("app/src/stamp").exists());
    assert_eq!(project.path("app").read_dir().unwrap().count(), 3);
}

#[test]
fn of_several_bins_npx_needs_one_with_the_package_s_name() {
    let top = format!("{NODE}const metres = 1;");
    let bins = |name: &str| json!({"bin": {"admin": "src/admin.js", name: "src/main.js"}});
    let with =
        |settings, name| packaged(npm(settings, &top, bins(name)).write("app/src/admin.js", NODE));
    with("", "tides").assert_clean().assert_verified(1);
    with("run = 'node src/main.js'", "serve")
        .assert_only(&["warn package.command : `npx tides` .*`npx --package tides serve`"]);
}

#[test]
#[ignore = "slow"]
fn a_link_is_not_packed_but_a_script_reads_the_repository_and_any_variable() {
    let top = format!("{NODE}const metres = require('./level.json');");
    let project = npm("", &top, json!({}));
    project
        .write("shared/a.json", "1")
        .write("shared/b.json", "");
    let link = project.path("app/src/level.json");
    std::os::unix::fs::symlink(project.path("shared/a.json"), &link).unwrap();
    packaged(&project)
        .assert_finds("^fail package.checkout : the checkout works, .*src/level.json is not in");
    // The first command writes through the link.
    let build = r#""scripts":{"build":"echo 2 >> src/level.json; rm src/level.json; cp ../sha*/$(printenv part).json src/level.json"},"files""#;
    edit_unseen(&project, "app/package.json", r#""files""#, build);
    let with = |part| {
        run(project
            .command(&["smoke", "--json", "-", "--packaged"])
            .env("part", part))
    };
    with("a").assert_clean().assert_verified(1);
    with("b").assert_finds("^fail server.open");
    assert_eq!(project.read("shared/a.json"), "1");
}

#[test]
fn a_bin_without_an_interpreter_line_is_not_started() {
    packaged(&npm("", "const metres = 1;", json!({}))).assert_only(&[
        "fail package.install : src/main.js .*#!/usr/bin/env node",
        "fail package.checkout : the checkout works",
    ]);
}

#[test]
fn relative_paths_and_tmp_hold_from_the_unrelated_folder() {
    let top = r#"const fs = require("fs"), [file, folder, flag, copy] = process.argv.slice(2);
if (fs.existsSync("package.json")) throw Error("in the project");
const files = [file, folder + "/tide.json", flag.split("=")[1], copy, process.env.TABLE];
const metres = files.reduce((sum, file) => sum + +fs.readFileSync(file), 0);"#;
    let settings = "packaged = true\nenv.TABLE = './data/tide.json'\nsetup = 'cp data/tide.json {tmp}/copy'\n\
        run = 'node src/main.js data/tide.json data --from=../app/data/tide.json {tmp}/copy'";
    let project = npm(settings, &format!("{NODE}{top}"), json!({}));
    project.smoke(&[]).assert_clean().assert_verified(1);
}

#[test]
fn a_project_that_publishes_nothing_is_a_skip_and_its_checkout_is_tested() {
    packaged(&npm("", "const metres = 1;", json!({"private": true})))
        .assert_only(&["skip package.install : .*`private`"])
        .assert_verified(1);
}

#[test]
fn siblings_are_packed_and_secrets_and_versions_are_warned_of() {
    let top = format!("{NODE}const metres = require('synthetic-tide-table');");
    let project = npm(
        "",
        &top,
        json!({"dependencies": {"synthetic-tide-table": "^1"}}),
    );
    project
        .write(
            "package.json",
            r#"{"private": true, "workspaces": ["app", "table"]}"#,
        )
        .write(
            "table/package.json",
            r#"{"name": "synthetic-tide-table", "version": "1.0.0", "private": true}"#,
        )
        .write("table/index.js", "module.exports = 1.5;")
        .write("app/src/.env", "TOKEN=made-up-for-this-test")
        .write("app/server.json", r#"{"version": "0.9.0"}"#);
    packaged(&project).assert_verified(1).assert_only(&[
        "warn package.version : .*manifest says 1.0.0, server.json says 0.9.0, the server announces 1.0.0",
        "warn package.siblings : .*synthetic-tide-table",
        "warn package.secrets : .*src/.env",
    ]);
}

#[test]
#[ignore = "slow"]
fn a_python_sibling_is_packed_and_a_fault_of_both_forms_is_said_to_be_one() {
    let backend = "[build-system]\nrequires = ['setuptools']";
    let private = format!("classifiers = ['Private :: Do Not Upload']\n{backend}");
    let rest = format!(
        "scripts.serve = 'app:main'\n{backend}\n[tool.uv.sources]\nsynthetic-table.path = '../table'"
    );
    let project = project(
        "run = 'uv run python app.py 7'",
        &[
            (
                "app/pyproject.toml",
                &python_project("app", "'synthetic-table'", &rest),
            ),
            (
                "app/app.py",
                "import sys, table\ndef main(): sys.exit(f'edition {table.V} {sys.argv[1]}')\nmain()",
            ),
            (
                "table/pyproject.toml",
                &python_project("synthetic-table", "", &private),
            ),
            ("table/table.py", "V = 'one'"),
        ],
    );
    packaged(&project).assert_only(&[
        "fail server.open .*edition one 7",
        "warn package.siblings : .*`synthetic-table`",
        "warn package.command : `uvx app` finds no .*`uvx --from app serve`",
        "warn package.checkout : the checkout fails too",
    ]);
}

#[test]
fn a_crate_is_installed_with_its_packed_sibling() {
    let needs = "[dependencies]\nsynthetic-table = { path = '../table', version = '0.1' }";
    let project = project(
        "",
        &[
            (
                "Cargo.toml",
                "[workspace]\nmembers = ['app', 'table']\nresolver = '2'",
            ),
            ("app/Cargo.toml", &crate_manifest("app", needs)),
            ("app/src/main.rs", &rust_main("synthetic_table::V")),
            ("table/Cargo.toml", &crate_manifest("synthetic-table", "")),
            (
                "table/src/lib.rs",
                "pub const V: &str = include_str!(\"../v.txt\");",
            ),
            ("table/v.txt", "one"),
        ],
    );
    packaged(&project).assert_finds("^fail server.open .*edition one");
    edit_unseen(&project, "table/v.txt", "one", "two");
    packaged(&project).assert_finds("^fail server.open .*edition two");
    project.write(
        "table/Cargo.toml",
        crate_manifest("synthetic-table", "exclude = ['v.txt']"),
    );
    packaged(&project).assert_finds("^fail package.install .*v.txt");
    edit_unseen(&project, "app/Cargo.toml", ", version = '0.1'", "");
    packaged(&project)
        .assert_finds("^skip package.install .*`synthetic-table` .*no `version`")
        .assert_finds("^fail server.open .*edition two");
}

#[test]
fn go_gets_no_help_from_replace_or_ignored_files() {
    let main = go_main("import _ \"embed\"\n//go:embed v.txt\nvar v string", "v");
    let module = "module example.com/app\ngo 1.21\n";
    let project = project(
        "",
        &[
            ("app/go.mod", module),
            ("app/main.go", &main),
            ("app/v.txt", "one"),
        ],
    );
    let build = || project.smoke(&["--packaged", "--build-only"]);
    packaged(&project).assert_finds("^fail server.open .*edition one");
    project.write("app/.gitignore", "v.txt");
    build().assert_finds("^fail package.install .*v.txt: no matching files");
    project.write(
        "app/go.mod",
        format!("{module}replace example.com/other => ../other"),
    );
    build().assert_finds("^fail package.install .*`replace`.*example.com/other");
}

#[test]
fn pack_scripts_see_the_repository_and_cannot_change_it() {
    let scripts = json!({"scripts": {"prepack": "git describe --tags > src/tag", "build": "git tag packed && ! git push --tags"}});
    let top = format!("{NODE}const metres = +require('fs').readFileSync(__dirname + '/tag');");
    let project = npm("", &top, scripts);
    let git = |words: &str| {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]);
        crate::support::run(git.args(words.split(' ')).current_dir(project.path("")))
    };
    for words in ["init", "add .", "commit -m first", "tag 2"] {
        git(words).assert_succeeded();
    }
    // As a Git hook would start it.
    let mut smoke = project.command(&["smoke", "--json", "-", "--packaged"]);
    run(smoke.env("GIT_DIR", project.path(".git")))
        .assert_clean()
        .assert_verified(1);
    assert_eq!(git("tag").stdout, "2\n");
}

#[test]
#[ignore = "slow"]
fn prepublish_only_makes_what_ships_and_its_checks_are_left_out() {
    let top = format!("{NODE}const metres = require('./tide.json');");
    let with = |script: &str| {
        let scripts = json!({"prepublishOnly": script, "test": "exit 1"});
        npm("", &top, json!({"scripts": scripts}))
    };
    let project = with("npm test && cp data/tide.json src");
    packaged(&project).assert_clean().assert_verified(1);
    assert!(!project.path("app/src/tide.json").exists());
    packaged(&with(
        "cp data/tide.json src && echo use the release job && exit 1",
    ))
    .assert_only(&["skip package.install : .*`prepublishOnly` failed"])
    .assert_verified(1);
}

/// Each hook calls `ship`, which no list of publishers has, and which tries a file and a port of ours.
#[test]
fn no_release_script_sends_anything_out() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let top = format!("{NODE}const metres = require('./tide.json');");
    let scripts = json!({"prepublishOnly": "cp data/tide.json src && npm run docs", "docs": "ship",
        "prepack": "ship", "postpack": "ship"});
    let project = npm("", &top, json!({"scripts": scripts}));
    let (sent, port) = (project.path("sent"), listener.local_addr().unwrap().port());
    let ship = format!("touch {sent:?}; node -e 'net.connect({port}, \"127.0.0.1\").end()'");
    project.script("bin/ship", &ship);
    for pretence in ["", "1"] {
        let mut smoke = project.command(&["smoke", "--json", "-", "--packaged", "--no-cache"]);
        smoke.env("MCP_SMOKE_SANDBOX_UNAVAILABLE", pretence);
        run(smoke.env("PATH", project.first_on_path("bin")))
            .assert_only(&["skip package.install : `ship` of `prepublishOnly` .*may publish"])
            .assert_verified(1);
    }
    assert!(!sent.exists() && listener.accept().is_err());
}

#[test]
fn a_package_is_not_failed_for_a_step_that_was_withheld() {
    let top = format!("{NODE}const metres = require('../data/tide.json');");
    let more = json!({"scripts": {"prepack": "node add-data.js"}});
    let project = npm("", &top, more);
    let mut smoke = project.command(&["smoke", "--json", "-", "--packaged"]);
    run(smoke.env("MCP_SMOKE_SANDBOX_UNAVAILABLE", "1"))
        .assert_only(&["skip package.install : no package was tested.*`node add-data.js`.*`build`"])
        .assert_verified(1);
}

#[test]
#[ignore = "needs the sandbox"]
fn a_package_that_only_an_unknown_release_step_builds_is_tested() {
    let more = json!({"bin": "src/out.js", "scripts": {"prepublishOnly": "node make.js"}});
    let project = npm("", &format!("{NODE}const metres = 1;"), more);
    let make = "require('fs').copyFileSync('src/main.js', 'src/out.js')";
    packaged(project.write("app/make.js", make))
        .assert_clean()
        .assert_verified(1);
}

#[test]
fn a_failed_prepublish_only_is_the_cause_of_a_missing_bin() {
    let more = json!({"bin": "out.js", "scripts": {"prepublishOnly": "cp absent.js out.js"}});
    packaged(&npm("", "", more)).assert_finds("^fail package.install .*absent.js");
}

#[test]
#[ignore = "slow"]
fn a_dependency_that_only_the_checkout_can_reach_is_named() {
    let top = format!("{NODE}const metres = require('synthetic-table');");
    let by_path = json!({"synthetic-table": "file:../table"});
    for (more, cause) in [
        (
            json!({"dependencies": by_path}),
            "`synthetic-table` is only in the folder `file:../table`",
        ),
        (
            json!({}),
            "imports `synthetic-table`, which the dependencies .* do not provide",
        ),
    ] {
        let project = npm("", &top, more);
        let table = r#"{"name": "synthetic-table", "version": "1.0.0"}"#;
        project
            .write("table/package.json", table)
            .write("table/index.js", "module.exports = 1.5;");
        // A workspace links every member where all the others find it.
        if cause.starts_with("imports") {
            project.write(
                "package.json",
                r#"{"private": true, "workspaces": ["app", "table"]}"#,
            );
        }
        packaged(&project).assert_finds(&format!(
            "^fail package.checkout : the checkout works, .*{cause}"
        ));
    }
}

/// The app needs a member that needs another, and both are built. Then one leaves its code out.
fn assert_members_are_packed_by(package: &str, root: &[(&str, &str)]) {
    let needs = |name: &str| json!({name: "workspace:^"});
    let top = format!("{NODE}const metres = require('synthetic-table');");
    let project = npm("", &top, json!({"dependencies": needs("synthetic-table")}));
    let member = |name: &str, dependencies: Value, files: &str| {
        let manifest = json!({"name": format!("synthetic-{name}"), "version": "1.0.0", "main": "out.js",
            "files": [files], "scripts": {"build": "cp in.js out.js", "prepack": "node -e 'fs.copyFileSync(\"in.js\", \"more.js\")'"}, "dependencies": dependencies});
        project.write(&format!("{name}/package.json"), manifest.to_string());
    };
    member("table", needs("synthetic-core"), "out.js");
    member("core", json!({}), "*.js");
    project
        .write(
            "table/in.js",
            "module.exports = require('synthetic-core/more.js');",
        )
        .write("core/in.js", "module.exports = 1.5;");
    for (name, text) in root {
        project.write(name, text);
    }
    let smoke = || {
        let mut command = project.command(&["smoke", "--json", "-", "--packaged"]);
        run(command.env("PATH", path_with(package)))
    };
    smoke().assert_clean().assert_verified(1);
    assert!(!project.path("core/out.js").exists() && !project.path("node_modules").exists());
    member("core", json!({}), "out.js");
    // A checkout runs no `prepack`.
    project.write("core/more.js", "module.exports = 1.5;");
    smoke()
        .assert_finds("^fail server.open .*synthetic-core/more.js")
        .assert_finds(
            "^fail package.checkout : the checkout works, .*imports `synthetic-core/more.js`",
        );
}

#[test]
#[ignore = "slow"]
fn pnpm_packs_the_members_that_are_needed() {
    let members = ("pnpm-workspace.yaml", "packages: [app, table, core]");
    assert_members_are_packed_by(
        "pnpm@12",
        &[members, ("package.json", r#"{"private": true}"#)],
    );
}

#[test]
#[ignore = "slow"]
fn modern_yarn_packs_the_members_that_are_needed() {
    let root = r#"{"private": true, "workspaces": ["app", "table", "core"], "packageManager": "yarn@4.0.0"}"#;
    assert_members_are_packed_by("@yarnpkg/cli-dist@4", &[("package.json", root)]);
}

#[test]
#[ignore = "slow"]
fn poetry_s_groups_paths_and_classifiers_are_understood() {
    let poetry = |name: &str, rest: &str| {
        format!(
            "[build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'\n\
            [tool.poetry]\nname = '{name}'\nversion = '1.0.0'\ndependencies.python = '^3.10'\n{rest}"
        )
    };
    let code = std::fs::read_to_string(repo("tests/subjects/scripted.py")).unwrap();
    let files = [
        (
            "app/tides/__init__.py",
            "import six\nfrom .scripted import Server\ndef main(): Server().run()",
        ),
        ("app/tides/scripted.py", &code),
        ("table/pyproject.toml", &poetry("table", "")),
        ("table/table/__init__.py", ""),
    ];
    let project = project("run = 'poetry run tides'", &files);
    let with = |rest: &str| {
        let manifest = poetry("tides", &format!("scripts.tides = 'tides:main'\n{rest}"));
        packaged(project.write("app/pyproject.toml", manifest))
    };
    with("dependencies.six = '*'")
        .assert_clean()
        .assert_verified(2);
    with("group.dev.dependencies.six = '*'").assert_finds(
        "^fail package.checkout : the checkout works, .*`six` is only in a dependency group",
    );
    with("dependencies.six = '*'\ndependencies.table.path = '../table'")
        .assert_finds("^fail package.install : .*`table` by a path");
    with("dependencies.six = '*'\nclassifiers = ['Private :: Do Not Upload']")
        .assert_only(&["skip package.install : .*`Private ::`"]);
}

#[test]
fn go_gets_no_help_from_go_work() {
    let main = go_main("import \"example.com/table\"", "table.V");
    let files = [
        ("go.work", "go 1.22\nuse (\n./app\n./table\n)\n"),
        ("app/go.mod", "module example.com/app\ngo 1.22\n"),
        ("app/main.go", &main),
        ("table/go.mod", "module example.com/table\ngo 1.22\n"),
        ("table/table.go", "package table\nconst V = \"one\"\n"),
    ];
    let project = project("", &files);
    let mut command = project.command(&["smoke", "--json", "-", "--packaged"]);
    run(command.env("GOPROXY", "off"))
        .assert_finds("^fail package.install : .*does not read go.work.*example.com/table")
        .assert_finds("package.checkout .*edition one");
}

#[test]
#[ignore = "slow"]
fn a_client_is_tested_as_its_package() {
    let manifest = |packages: &str| {
        let rest = format!(
            "scripts.asker = 'asker:main'\n[build-system]\nrequires = ['setuptools']\n\
            [tool.setuptools]\npackages = [{packages}]"
        );
        python_project("asker", "", &rest)
    };
    let code = std::fs::read_to_string(repo("tests/subjects/scripted.py")).unwrap();
    let main = "import sys\nfrom asker.core import Client\ndef main(): sys.argv.insert(1, ''); Client().run()";
    let project = Project::with(&[
        ("smoke.toml", "[[client]]\nname = 'it'"),
        ("pyproject.toml", &manifest("'asker'")),
        ("asker/__init__.py", main),
        ("asker/core/__init__.py", &code),
    ]);
    packaged(&project).assert_only(&[
        "fail client.connect .*asker.core",
        "fail package.checkout : the checkout works, .*asker/core/__init__.py is not in the package",
    ]);
    packaged(project.write("pyproject.toml", manifest("'asker', 'asker.core'"))).assert_clean();
}
