//! The examples as packages, as they are and with a fault that only the package has.

use crate::support::{Project, mcp_smoke, repo, run, turn};

#[test]
#[ignore = "installs every SDK afresh"]
fn all_eight_examples_pass_as_packages() {
    let _turn = turn();
    let smoke = run(mcp_smoke(&["smoke", "--json", "-", "--packaged"]).current_dir(repo("")));
    smoke.assert_only(&[]).assert_verified(8);
    assert_eq!(smoke.stdout.matches("packed and installed").count(), 8);
}

/// The weather server in `lang`, with each `from` replaced by `to`, fails only as a package.
#[track_caller]
fn assert_only_the_package_fails(lang: &str, edits: &[(&str, &str, &str)], id: &str, cause: &str) {
    let _turn = turn();
    let project = Project::new();
    project.copy_from_repo(&["smoke.toml", "helpers", "examples"]);
    for (file, from, to) in edits {
        let file = format!("examples/weather-server-{lang}/{file}");
        assert!(project.read(&file).contains(from), "{file} has no {from}");
        project.write(&file, project.read(&file).replacen(from, to, 1));
    }
    let name = format!("weather-{lang}");
    let mut command = project.command(&["smoke", "--json", "-", "--packaged", &name]);
    // The checkout's dependencies are compiled there already.
    command
        .env("CARGO_TARGET_DIR", repo("target"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    run(&mut command)
        .assert_finds(&format!("^fail {id}"))
        .assert_finds(&format!(
            "^fail package.checkout : the checkout works, .*{cause}"
        ));
}

#[test]
#[ignore = "installs the SDK twice"]
fn typescript_with_its_sdk_among_the_development_dependencies() {
    let sdk = "\"@modelcontextprotocol/server\": \"2.6.0\",";
    let moved = format!("\"devDependencies\": {{{sdk}");
    let edits = [
        ("package.json", sdk, ""),
        ("package.json", "\"devDependencies\": {", &moved),
    ];
    let cause = "`@modelcontextprotocol/server` is only in devDependencies";
    assert_only_the_package_fails("typescript", &edits, "server.open", cause);
}

#[test]
#[ignore = "installs the SDK twice"]
fn python_with_its_sdk_in_a_dependency_group() {
    let edits = [
        ("pyproject.toml", "\"mcp==2.4.1\",", ""),
        (
            "pyproject.toml",
            "[build-system]",
            "[dependency-groups]\ndev = ['mcp==2.4.1']\n[build-system]",
        ),
    ];
    assert_only_the_package_fails(
        "python",
        &edits,
        "server.open",
        "`mcp` is only in a dependency group",
    );
}

#[test]
#[ignore = "compiles the SDK"]
fn rust_with_a_module_that_the_crate_leaves_out() {
    let edits = [(
        "Cargo.toml",
        "[package]",
        "[package]\nexclude = ['src/nws.rs']",
    )];
    assert_only_the_package_fails("rust", &edits, "package.install : .*`nws`", "");
}

#[test]
#[ignore = "compiles the SDK"]
fn go_with_a_source_that_git_ignores() {
    let edits = [(".gitignore", ".env", ".env\nnws.go")];
    assert_only_the_package_fails("go", &edits, "package.install : .*undefined", "");
}

#[test]
#[ignore = "installs two versions of the SDK"]
fn an_unbounded_requirement_on_the_python_sdk_is_named() {
    let _turn = turn();
    let manifest = "[project]\nname = 'tides'\nversion = '1.0.0'\ndependencies = ['mcp>=1.2']\n\
        scripts.tides = 'tides:main'\n[build-system]\nrequires = ['setuptools']";
    let code = "from mcp.server.fastmcp import FastMCP\nserver = FastMCP('tides')\n\
        @server.tool()\ndef get_tide() -> float:\n    'Get the tide.'\n    return 1.5\nmain = server.run";
    let project = Project::with(&[
        ("smoke.toml", "[[server]]\nname = 'tides'\npackaged = true"),
        ("pyproject.toml", manifest),
        ("requirements.txt", "mcp<2"),
        ("tides.py", code),
    ]);
    project.smoke(&[]).assert_only(&[
        "fail server.open",
        "fail package.checkout : the checkout works, .*`mcp>=1.2` with no upper bound, so a fresh install gets mcp 2",
    ]);
    // That SDK announces its own version, which is no warning.
    project.write("pyproject.toml", manifest.replace(">=1.2", ">=1.2,<2"));
    project.smoke(&[]).assert_only(&[]).assert_verified(1);
}
