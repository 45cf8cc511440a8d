//! The commands in the examples' READMEs, run in a fresh copy of the examples.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::reader::{binary, shell};
use crate::samples::{Kind, Sample, all};
use crate::support::{Project, read_repo, repo, run, turn};

/// The READMEs use uv, which mcp-smoke itself does not need.
fn install_uv(project: &Project) {
    let lint = read_repo(".ci/lint");
    let pinned = lint
        .split_whitespace()
        .find(|word| word.starts_with("uv=="));
    let script =
        r#"python3 -m venv tools && tools/bin/pip install --quiet "$0" && cp tools/bin/uv bin"#;
    run(shell(project, script).arg(pinned.unwrap())).assert_succeeded();
}

fn folder(sample: &Sample) -> &Path {
    Path::new(&sample.page).parent().unwrap()
}

fn offline(project: &Project, script: &str) -> Command {
    let mut command = shell(project, script);
    command
        // The dependencies are compiled there already.
        .env("CARGO_TARGET_DIR", repo("target"))
        .env("NWS_API_BASE", "http://127.0.0.1:1")
        .env("ANTHROPIC_API_KEY", "");
    command
}

/// The last line starts the server, whose tools must work on the fixtures.
fn assert_serves(project: &Project, sample: &Sample) {
    let lines: Vec<_> = sample.text.lines().collect();
    let (start, preparation) = lines.split_last().unwrap();
    let dir = project.path("").join(folder(sample));
    sample.assert_succeeded(&run(
        offline(project, &preparation.join("\n")).current_dir(&dir)
    ));
    let ours = read_repo("smoke.toml");
    let (upstreams_and_defaults, _) = ours.split_once("[[server]]").unwrap();
    // A launcher such as `uv run` leaves its lock file.
    let target = format!(
        "[[server]]\nname = 'it'\ndir = {}\nbuild = []\nrun = {}\nera = 'modern'\ntimeout = '10m'\nignore = ['run.leftovers']",
        json!(folder(sample)),
        json!(["sh", "-c", start])
    );
    project.write("smoke.toml", format!("{upstreams_and_defaults}{target}"));
    let smoke = run(&mut offline(project, "mcp-smoke smoke --strict --json -"));
    sample.assert_succeeded(&smoke);
    smoke.assert_verified(2);
}

fn assert_lists_tools(project: &Project, sample: &Sample) {
    let script = sample.text.replace("COMMAND [ARG...]", "mcp-smoke mock");
    let tool = if script == sample.text {
        "get_alerts"
    } else {
        "get_note"
    };
    let listed = run(offline(project, &script).current_dir(project.path("").join(folder(sample))));
    sample.assert_succeeded(&listed);
    assert!(listed.stdout.contains(tool), "{sample:?}{listed:#?}");
}

#[test]
#[ignore = "builds a copy of every example"]
fn each_readme_starts_its_example() {
    let _turn = turn();
    let project = Project::new();
    project
        .copy_from_repo(&["examples", "helpers/upstream"])
        .script("bin/mcp-smoke", &binary());
    install_uv(&project);
    // A client's README may ask for a server that is built.
    let (clients, servers): (Vec<_>, Vec<_>) = all(Kind::Example)
        .into_iter()
        .partition(|sample| sample.page.starts_with("examples/client-"));
    for sample in servers {
        assert_serves(&project, sample);
    }
    for sample in clients {
        assert_lists_tools(&project, sample);
    }
}
