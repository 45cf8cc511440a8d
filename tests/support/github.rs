//! A stand-in for a GitHub runner, on which the scripts behind action.yml run.

use std::process::Command;

use super::{Project, Run, outside_ci, repo, run};

pub fn runner() -> Project {
    Project::with(&[
        ("temp/output", ""),
        ("action/Cargo.toml", ""),
        ("action/Cargo.lock", ""),
        ("action/src/main.rs", ""),
        ("action/helpers/a b", ""),
        ("action/templates/page.html", ""),
    ])
}

/// Bash with a runner's variables. The programs in the runner's folder `path` are on its PATH.
pub fn bash(runner: &Project) -> Command {
    let site = url::Url::from_file_path(runner.path("site")).unwrap();
    let mut command = outside_ci("bash");
    command
        .current_dir(runner.path(""))
        .envs([
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
            ("ACTION_REPOSITORY", "o/r"),
            ("GITHUB_SERVER_URL", site.as_str()),
        ])
        .env("PATH", runner.first_on_path("path"))
        .env("RUNNER_TEMP", runner.path("temp"))
        .env("GITHUB_PATH", runner.path("temp/path"))
        .env("GITHUB_OUTPUT", runner.path("temp/output"))
        .env("GITHUB_ACTION_PATH", runner.path("action"));
    command
}

pub fn script(runner: &Project, name: &str) -> Command {
    let mut command = bash(runner);
    command.arg(repo(".github/scripts").join(name));
    command
}

/// Releases, under `tag`, a shell script in place of the binary.
pub fn release(runner: &Project, tag: &str, body: &str) -> Run {
    runner.script("built/mcp-smoke", body);
    let folder = format!("site/o/r/releases/download/{tag}");
    run(script(runner, "package").args(["built/mcp-smoke", tag, &folder]))
}

pub fn download(runner: &Project, git_ref: &str) -> Run {
    runner.write("temp/output", "");
    run(script(runner, "download").env("ACTION_REF", git_ref))
}
