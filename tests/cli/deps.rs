//! `--deps latest`, `sdk_versions`, and registries that are down.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::edition::*;
use crate::support::{Project, run};

/// Every file of the project but our own state.
fn tree(project: &Project) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = ignore::WalkBuilder::new(project.path(""))
        .git_ignore(false)
        .build()
        .flatten();
    files
        .filter_map(|entry| Some((entry.path().to_owned(), std::fs::read(entry.path()).ok()?)))
        .collect()
}

#[track_caller]
fn assert_latest_runs(project: &Project, edition: &str) {
    let before = tree(project);
    let mut command = project.command(&["smoke", "--json", "-", "--deps", "latest"]);
    let scratch = tempfile::tempdir().unwrap();
    assert_ran(
        &run(command.env("TMPDIR", scratch.path())),
        "it",
        edition,
        BUILT,
    );
    assert!(tree(project) == before, "the tree changed");
    let left = scratch
        .path()
        .read_dir()
        .unwrap()
        .flatten()
        .map(|entry| entry.file_name());
    assert_eq!(
        left.filter(|name| name.to_string_lossy().starts_with("mcp-smoke"))
            .count(),
        0
    );
}

/// Synthetic releases of `mcp`, as wheels in a folder that stands in for the index.
fn python_with_releases(settings: &str) -> Project {
    let project = project(
        &format!("run = 'python main.py'\n{settings}"),
        &[
            (
                "app/pyproject.toml",
                &python_project(
                    "app",
                    "'mcp>=1'",
                    "[tool.uv]\nno-index = true\nfind-links = ['wheels']",
                ),
            ),
            ("app/requirements.txt", "mcp==1.1.0"),
            (
                "app/main.py",
                "import mcp, sys\nsys.exit('edition ' + mcp.V)",
            ),
        ],
    );
    let make = r#"
import os, zipfile
os.mkdir("wheels")
for v in ["1.0.0", "1.1.0", "2.0.0"]:
    with zipfile.ZipFile(f"wheels/mcp-{v}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("mcp.py", f"V = '{v}'")
        wheel.writestr(f"mcp-{v}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: mcp\nVersion: {v}\n")
        wheel.writestr(f"mcp-{v}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"mcp-{v}.dist-info/RECORD", "")
"#;
    let mut python = std::process::Command::new("python3");
    assert_eq!(
        run(python.args(["-c", make]).current_dir(project.path("app"))).code,
        0
    );
    project
}

#[test]
fn python_latest_leaves_the_pins_behind() {
    let project = python_with_releases("");
    assert_runs(&project, "1.1.0", BUILT);
    assert_latest_runs(&project, "2.0.0");
    assert_runs(&project, "1.1.0", CACHED);
}

#[test]
fn each_sdk_version_is_a_run_that_names_what_was_installed() {
    let run = python_with_releases("sdk_versions = ['1.0', '2.0.0', '7']").smoke(&[]);
    let report = run.report();
    let targets = report["targets"].as_array().unwrap();
    assert_eq!(targets.len(), 4);
    for version in ["1.1.0", "1.0.0", "2.0.0"] {
        let target = targets
            .iter()
            .find(|target| target["sdk"] == format!("mcp {version}"));
        assert_ran(
            &run,
            target.unwrap()["name"].as_str().unwrap(),
            version,
            BUILT,
        );
    }
    run.assert_finds("^fail build.compile .*mcp.*7");
}

#[test]
#[ignore = "slow"]
fn an_sdk_version_cannot_pass_on_a_target_without_the_sdk() {
    let files = [
        ("app/go.mod", "module app\ngo 1.22\n"),
        ("app/main.go", &go_main("", "1")),
    ];
    let run = project("sdk_versions = ['1.8.0']", &files).smoke(&[]);
    run.assert_finds("^fail build.compile .*does not depend on the official SDK");
}

/// Installs two releases of a tiny package from the registry.
#[test]
fn node_latest_ignores_the_lock_file() {
    let manifest = r#"{"main": "index.js", "dependencies": {"ms": "2.1.1", "lib": "file:../lib"}}"#;
    let project = project(
        "",
        &[
            ("app/package.json", manifest),
            (
                "app/index.js",
                "console.error('edition ' + require('ms/package.json').version + require('lib'))",
            ),
            ("lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#),
            ("lib/index.js", "module.exports = 'a'"),
        ],
    );
    let mut npm = std::process::Command::new("npm");
    run(npm
        .args(["install", "--package-lock-only"])
        .current_dir(project.path("app")));
    for file in ["app/package.json", "app/package-lock.json"] {
        edit_unseen(
            &project,
            file,
            r#""ms": "2.1.1""#,
            r#""ms": "2.1.1 - 2.1.2""#,
        );
    }
    assert_runs(&project, "2.1.1a", BUILT);
    assert_latest_runs(&project, "2.1.2a");
}

/// The releases are synthetic, in a folder that stands in for the registry.
#[test]
fn rust_latest_and_sdk_versions_change_the_copy_only() {
    let sources =
        "[source.crates-io]\nreplace-with = 'here'\n[source.here]\ndirectory = 'app/releases'";
    let project = project(
        "",
        &[
            (".cargo/config.toml", sources),
            (
                "app/Cargo.toml",
                &crate_manifest("app", "[dependencies]\nrmcp = '1'\nlib.path = '../lib'"),
            ),
            ("app/src/main.rs", &rust_main("rmcp::V.to_owned() + lib::A")),
            ("lib/Cargo.toml", &crate_manifest("lib", "")),
            ("lib/src/lib.rs", "pub const A: &str = \"a\";"),
        ],
    );
    let release = |version: &str| {
        let file = |name| format!("app/releases/{version}/{name}");
        project
            .write(
                &file("Cargo.toml"),
                crate_manifest("rmcp", "").replace("0.1.0", version),
            )
            .write(
                &file("src/lib.rs"),
                format!("pub const V: &str = \"{version}\";"),
            )
            .write(&file(".cargo-checksum.json"), r#"{"files": {}}"#);
    };
    release("1.0.0");
    run(std::process::Command::new("cargo")
        .arg("generate-lockfile")
        .current_dir(project.path("app")));
    release("1.2.0");
    release("2.0.1");
    assert_latest_runs(&project, "1.2.0a");
    project.write("smoke.toml", format!("{SERVER}sdk_versions = ['2.0']"));
    let run = project.smoke(&[]);
    assert_ran(&run, "it", "1.0.0a", BUILT);
    run.assert_finds("edition 2.0.1a");
    assert!(run.stdout.contains("rmcp 2.0.1"));
}

/// Downloads two releases of a tiny module.
#[test]
#[ignore = "slow"]
fn go_latest_upgrades_the_copy() {
    let imports = "import (\"runtime/debug\"; _ \"github.com/google/uuid\")\nvar info, _ = debug.ReadBuildInfo()";
    let project = project(
        "",
        &[
            (
                "app/go.mod",
                "module app\ngo 1.22\nrequire github.com/google/uuid v1.5.0\n",
            ),
            (
                "app/main.go",
                &go_main(imports, "info.Deps[0].Version != \"v1.5.0\""),
            ),
        ],
    );
    assert_latest_runs(&project, "true");
}

#[test]
#[ignore = "slow"]
fn a_registry_that_is_down_is_no_failure() {
    // Answers every request with a 503.
    let registry = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", registry.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in registry.incoming().flatten() {
            use std::io::{Read, Write};
            let _ = stream.read(&mut [0; 8192]);
            let _ = stream.write_all(b"HTTP/1.1 503 Service Unavailable\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        }
    });
    let project = Project::new();
    let names = ["python", "node", "rust", "go"];
    let targets = names.map(|name| format!("[[server]]\nname = '{name}'\ndir = '{name}'\n"));
    let source = format!(
        "net.retry = 0\n[source.crates-io]\nreplace-with = 'down'\n[source.down]\nregistry = 'sparse+{url}'"
    );
    project
        .write("smoke.toml", targets.concat())
        .write("python/requirements.txt", "absent")
        .write("python/uv.toml", format!("index-url = '{url}'"))
        .write("node/package.json", r#"{"dependencies": {"absent": "1"}}"#)
        .write("rust/.cargo/config.toml", source)
        .write(
            "rust/Cargo.toml",
            crate_manifest("app", "[dependencies]\nabsent = '1'"),
        )
        .write("rust/src/main.rs", rust_main("1"))
        .write(
            "go/go.mod",
            "module app\ngo 1.22\nrequire example.com/absent v1.0.0\n",
        )
        .write(
            "go/main.go",
            go_main("import _ \"example.com/absent\"", "1"),
        );
    let run = run(project.command(&["smoke", "--json", "-"]).envs([
        ("UV_HTTP_RETRIES", "0"),
        ("npm_config_registry", &url),
        ("npm_config_fetch_retries", "0"),
        ("GOPROXY", &url),
        ("GOSUMDB", "off"),
        ("GOFLAGS", "-mod=mod"),
    ]));
    for name in names {
        let target = run.target(name);
        assert_eq!(target["status"], "skip", "{target:#}");
        assert!(
            target.to_string().contains("could not be reached"),
            "{target:#}"
        );
    }
}
