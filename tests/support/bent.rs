//! The scripted server with some methods replaced, and what `check` says of it.

use std::process::Command;
use std::sync::LazyLock;

use super::{mcp_smoke, repo, run};

pub const VOUCHED: &str = r#"--args=get_forecast={"latitude":38.5,"longitude":-121.5}"#;

/// The interpreter itself, since a version manager's shim is slow.
pub static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let found = run(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]));
    found.stdout.trim().to_owned()
});

/// A program that runs a subclass of `base`. The lines of `body` may share any indentation.
pub fn source(base: &str, body: &str) -> String {
    let module = match base {
        "Http" | "Overlapping" => "scripted_http",
        "Reporting" => "scripted_reporting",
        "Protected" | "Trusting" => "oauth_server",
        "Library" => "scripted_library",
        "Notes" => "notes_server",
        "Threaded" => "scripted_threads",
        _ => "scripted",
    };
    let body: String = body
        .trim_start_matches('\n')
        .lines()
        .map(|line| format!(" {line}\n"))
        .collect();
    format!(
        "import os, signal, sys, time\nsys.path.insert(0, {:?})\nfrom scripted import *\nfrom {module} import *\nclass Bent({base}):\n{body}\nBent().run()\n",
        repo("tests/subjects"),
    )
}

pub fn check_command(base: &str, flags: &[&str], body: &str) -> Command {
    let mut command = mcp_smoke(&["check", "--json", "-"]);
    command.args(flags);
    if ["Http", "Overlapping", "Protected", "Trusting"].contains(&base) && !flags.contains(&"--url")
    {
        command.args(["--url", "http://127.0.0.1:{port}/mcp"]);
    }
    command.args(["--", &PYTHON, "-S", "-c", &source(base, body), "{port}"]);
    command
}

/// One test for each `name: Base [flags] "methods" => tools verified, [problems], in "revision";`.
macro_rules! cases {
    ($($name:ident: $base:ident $flags:tt $body:literal => $verified:literal, $problems:tt $(, in $revision:literal)?;)*) => {
        $(#[test]
        fn $name() {
            let run = $crate::support::run(&mut $crate::support::bent::check_command(stringify!($base), &$flags, $body));
            run.assert_only(&$problems).assert_verified($verified);
            $(assert_eq!(run.report()["targets"][0]["protocol"], $revision);)?
        })*
    };
}

pub(crate) use cases;
