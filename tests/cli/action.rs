//! The scripts of action.yml, the release workflow and the template, on a stand-in for a runner.

use std::process::Command;

use crate::support::github::{bash, download, release, runner, script};
use crate::support::{read_repo, run};

const ARCHIVE: &str = "site/o/r/releases/download/v1.2.3/mcp-smoke-Linux-X64.tar.gz";
const INSTALLED: &str = "temp/mcp-smoke/bin/mcp-smoke";
/// Version 1.2.3, which does not start where BROKEN is set.
const PROGRAM: &str = r#"[ -z "$BROKEN" ] && echo mcp-smoke 1.2.3"#;

#[test]
fn what_a_release_packages_is_what_the_action_installs() {
    let runner = runner();
    assert_eq!(release(&runner, "v1.2.3", PROGRAM).code, 0);
    assert_eq!(download(&runner, "v1.2.3").code, 0);
    assert_eq!(runner.read("temp/output"), "");
    let installed = format!("{}/mcp-smoke", runner.read("temp/path").trim_end());
    assert_eq!(
        run(&mut Command::new(installed)).stdout,
        "mcp-smoke 1.2.3\n"
    );
}

#[test]
fn a_tag_that_is_not_the_version_is_not_released() {
    let refused = release(&runner(), "v2.0.0", PROGRAM);
    assert!(
        refused.code == 1 && refused.stdout.contains("the binary is mcp-smoke 1.2.3"),
        "{refused:#?}"
    );
}

#[test]
fn a_damaged_download_is_not_installed() {
    let runner = runner();
    release(&runner, "v1.2.3", PROGRAM);
    runner.write(ARCHIVE, "damaged");
    let refused = download(&runner, "v1.2.3");
    assert!(
        refused.code == 1 && refused.stdout.contains("does not match its checksum"),
        "{refused:#?}"
    );
    assert!(!runner.path(INSTALLED).exists());
}

#[test]
fn a_binary_that_does_not_start_gives_way_to_a_build() {
    let runner = runner();
    release(&runner, "v1.2.3", PROGRAM);
    let downloaded =
        run(script(&runner, "download").envs([("ACTION_REF", "v1.2.3"), ("BROKEN", "1")]));
    assert_eq!(downloaded.code, 0);
    assert!(
        runner.read("temp/output").starts_with("build-key=") && !runner.path(INSTALLED).exists()
    );
}

#[test]
fn a_windows_runner_is_pointed_to_wsl() {
    let runner = runner();
    let refused =
        run(script(&runner, "download").envs([("RUNNER_OS", "Windows"), ("ACTION_REF", "v1.2.3")]));
    assert!(
        refused.code == 1 && refused.stdout.contains("WSL"),
        "{refused:#?}"
    );
    assert_eq!(runner.read("temp/output"), "");
}

#[test]
fn without_a_release_the_build_is_keyed_by_its_sources() {
    let runner = runner();
    let key = |git_ref| {
        assert_eq!(download(&runner, git_ref).code, 0);
        runner.read("temp/output")
    };
    let first = key("main");
    assert!(
        first.starts_with("build-key=mcp-smoke-Linux-X64-"),
        "{first}"
    );
    runner.write("action/README.md", "changed");
    assert_eq!(key(""), first);
    runner.write("action/helpers/a b", "changed");
    let second = key("");
    assert_ne!(second, first);
    runner.write("action/templates/page.html", "changed");
    assert_ne!(key(""), second);
}

#[test]
fn the_build_installs_the_actions_own_sources_on_the_path() {
    let runner = runner();
    runner.script("path/cargo", r#"printf '%s\n' "$@""#);
    let words = run(&mut script(&runner, "build")).stdout;
    for (flag, folder) in [("--path", "action"), ("--root", "temp/mcp-smoke")] {
        assert!(
            words.contains(&format!("{flag}\n{}\n", runner.path(folder).display())),
            "{words}"
        );
    }
}

#[test]
fn arguments_are_split_but_never_expanded() {
    let runner = runner();
    runner.script("path/mcp-smoke", r#"printf '<%s>' "$@"; exit 3"#);
    let with = |args| run(script(&runner, "run").env("ACTION_ARGS", args));
    let ran = with("check --args 't={\"a\": 1}'\n  \"a b\" '' $(id);`id` *\n");
    assert_eq!(
        (ran.code, &*ran.stdout),
        (3, r#"<check><--args><t={"a": 1}><a b><><$(id);`id`><*>"#)
    );
    let refused = with("smoke 'open");
    assert!(
        refused.code == 2 && refused.stdout.contains("unmatched quote"),
        "{refused:#?}"
    );
}

#[test]
fn a_base_is_one_argument_whatever_its_branch_is_called() {
    let runner = runner();
    runner.script("path/mcp-smoke", r#"printf '<%s>' "$@""#);
    let with = |base| {
        run(script(&runner, "run").envs([("ACTION_ARGS", "smoke -v"), ("ACTION_BASE", base)]))
            .stdout
    };
    assert_eq!(with(""), "<smoke><-v>");
    assert_eq!(
        with("origin/a'$(id)\";b"),
        "<smoke><-v><--base><origin/a'$(id)\";b>"
    );
}

#[test]
fn the_action_interpolates_nothing_into_a_script() {
    let action = read_repo("action.yml");
    let scripts: Vec<_> = action
        .lines()
        .filter_map(|line| line.trim().strip_prefix("run: "))
        .collect();
    let expected = ["download", "build", "run"]
        .map(|name| format!("bash \"$GITHUB_ACTION_PATH/.github/scripts/{name}\""));
    assert_eq!(scripts, expected);
}

#[test]
fn the_template_and_the_docs_name_a_ref_that_every_copy_has() {
    for file in ["helpers/templates/workflow.yml", "docs/ci.md"] {
        let text = read_repo(file);
        let current = text.matches("/mcp-smoke@main\n").count();
        assert!(
            current > 0 && current == text.matches("uses: OWNER/").count(),
            "{file}"
        );
    }
}

/// The outputs of the template's step `node`, in a repository of these files.
fn node_setup(files: &[(&str, &str)]) -> String {
    let template = read_repo("helpers/templates/workflow.yml");
    let workflow: serde_json::Value = yaml_serde::from_str(&template).unwrap();
    let steps = workflow["jobs"]["smoke"]["steps"].as_array().unwrap();
    let step = steps.iter().find(|it| it["id"] == "node").unwrap();
    let runner = runner();
    for (name, content) in files {
        runner.write(&format!("repo/{name}"), content);
    }
    let script = format!(
        "cd repo; git init -q; git add .\n{}",
        step["run"].as_str().unwrap()
    );
    run(bash(&runner).args(["-ec", &script])).assert_succeeded();
    let outputs = runner.read("temp/output");
    for (name, _) in outputs.lines().map(|it| it.split_once('=').unwrap()) {
        let is_read = |end| template.contains(&format!("steps.node.outputs.{name}{end}"));
        assert!(is_read(" ") || is_read("\n"), "no step reads {name}");
    }
    outputs.trim_end().replace('\n', ", ")
}

#[test]
fn the_template_takes_nodes_version_from_the_nearest_file() {
    for (files, expected) in [
        (&["package.json"][..], "version=22"),
        (&["package.json", ".nvmrc"], "version-file=.nvmrc"),
        (
            &["package.json", ".node-version"],
            "version-file=.node-version",
        ),
        (
            &["package.json", ".nvmrc", ".node-version"],
            "version-file=.nvmrc",
        ),
        (&["package.json", "site/.nvmrc"], "version=22"),
        (
            &["mcp/package.json", ".nvmrc", "mcp/.nvmrc"],
            "version-file=.nvmrc",
        ),
        (
            &[
                "é b/package.json",
                "é b/.nvmrc",
                "z/old/.nvmrc",
                "a/old/.nvmrc",
            ],
            "version-file=é b/.nvmrc",
        ),
    ] {
        let files = Vec::from_iter(files.iter().map(|name| (*name, "{}")));
        assert_eq!(node_setup(&files), expected, "{files:?}");
    }
}

#[test]
fn the_template_sets_up_the_package_managers_in_use() {
    let (bun, corepack) = (", bun=true", ", corepack=true");
    for (file, content, expected) in [
        ("package-lock.json", "", ""),
        ("Cargo.lock", "", ""),
        ("old-yarn.lock", "", ""),
        ("bun.lock", "", bun),
        ("é b/bun.lockb", "", bun),
        ("mcp/pnpm-lock.yaml", "", corepack),
        ("pnpm-workspace.yaml", "", corepack),
        ("yarn.lock", "", corepack),
        (
            "mcp/package.json",
            r#"{"packageManager": "bun@1.3.0"}"#,
            bun,
        ),
        (
            "package.json",
            r#"{"packageManager":"pnpm@10.0.0"}"#,
            corepack,
        ),
        ("package.json", r#"{"packageManager": "npm@11.0.0"}"#, ""),
    ] {
        let outputs = node_setup(&[("package.json", "{}"), (file, content)]);
        assert_eq!(outputs, format!("version=22{expected}"), "{file}");
    }
}
