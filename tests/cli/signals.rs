//! Signals, closed streams, and helpers that detach themselves.

#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::bent::{PYTHON, source};
use crate::support::{BINARY, Background, Project, outside_ci, run, wait_until};

/// Starts a helper two generations down, in a session of its own and with no variables.
const DETACH: &str = "setsid env -i sh -c 'sleep 60 & echo $! >> helpers; wait' >/dev/null 2>&1 &
until [ -s helpers ] && [ -e /proc/$(tail -n 1 helpers) ]; do sleep 0.01; done";

/// A project whose server runs the shell lines `first`, and then serves.
fn project(first: &str, keys: &str) -> Project {
    let project = Project::with(&[("s.py", &source("Server", "pass"))]);
    project
        .script("start", &format!("{first}\nexec {} -S s.py", *PYTHON))
        .write(
            "smoke.toml",
            format!("[[server]]\nname = 's'\nrun = './start'\n{keys}"),
        );
    project
}

/// Whether each helper that was started is still there.
fn helpers(project: &Project) -> Vec<bool> {
    let ids = std::fs::read_to_string(project.path("helpers")).unwrap_or_default();
    Vec::from_iter(ids.lines().map(|id| Path::new("/proc").join(id).exists()))
}

/// A run whose server waits for the file `go`, with these signal settings of `env`.
fn waiting_run(project: &Project, signals: &str) -> Child {
    let mut command = outside_ci("env");
    command.args([signals, BINARY, "smoke", "--json", "r.json"]);
    command.current_dir(project.path(""));
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    wait_until(|| helpers(project).last() == Some(&true));
    child.unwrap()
}

fn waiting_project() -> Project {
    project(
        &format!("{DETACH}\nuntil [ -e go ]; do sleep 0.01; done"),
        "",
    )
}

#[test]
fn a_signal_leaves_neither_a_process_nor_the_last_report() {
    let project = waiting_project();
    project.write("go", "");
    project
        .run(&["smoke", "--json", "r.json"])
        .assert_succeeded();
    std::fs::remove_file(project.path("go")).unwrap();
    for signal in [Signal::QUIT, Signal::HUP, Signal::USR1, Signal::ALARM] {
        let mut child = waiting_run(&project, "--default-signal");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130), "{signal:?}");
        assert!(!helpers(&project).contains(&true), "{signal:?}");
        assert!(project.read("r.json").contains("\"incomplete\": true"));
    }
}

#[test]
fn under_nohup_a_hang_up_changes_nothing() {
    let project = waiting_project();
    let mut child = waiting_run(&project, "--ignore-signal=HUP");
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    project.write("go", "");
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn closed_streams_change_no_exit_status() {
    let project = project(DETACH, "");
    for (args, code) in [
        (&["smoke", "nope"][..], 2),
        (&["smoke", "--nope"], 2),
        (&["smoke", "--update-snapshots"], 0),
        (&["smoke", "--json", "/dev/stderr"], 0),
        (&["list"], 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = project.command(args);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        let ended = run(command.env("MCP_SMOKE_LOG", "debug"));
        assert_eq!(ended.code, code, "{args:?}");
    }
    assert_eq!(helpers(&project), [false; 2]);
}

#[test]
fn a_helper_ends_before_the_next_process_of_its_server() {
    let refuses = "[ -e helpers ] && [ -e /proc/$(tail -n 1 helpers) ] && exit 9";
    let project = project(&format!("{refuses}\n{DETACH}"), "era = 'both'");
    project.smoke(&[]).assert_succeeded();
    assert_eq!(helpers(&project), [false; 2]);
}

#[test]
fn a_helper_outlives_other_servers_but_not_its_own() {
    // `quick` ends only once the helper is ours, and `s` serves only if that left it alive.
    let first = format!(
        "({DETACH})\ntouch orphaned
        until [ -s quick ] && [ ! -e /proc/$(cat quick) ]; do sleep 0.01; done
        sleep 0.3; [ -e /proc/$(cat helpers) ] || exit 9"
    );
    let project = project(&first, "[[server]]\nname = 'quick'\nrun = './other'");
    let waits = "until [ -e orphaned ]; do sleep 0.01; done; echo $$ > quick";
    project.script("other", &format!("{waits}\nexec {} -S s.py", *PYTHON));
    project.smoke(&["--jobs", "2"]).assert_succeeded();
    assert_eq!(helpers(&project), [false]);
}

#[test]
fn the_daemon_of_a_build_lasts_for_its_run_and_no_longer() {
    let needs_it = "[ -e /proc/$(cat helpers) ] || exit 9";
    let project = project(needs_it, "build = './build'\nera = 'both'");
    project.script("build", DETACH);
    let mut command = project.command(&["smoke", "--watch", "--json", "r.json"]);
    let _watching = Background::start(command.stdout(Stdio::null()).stderr(Stdio::null()));
    wait_until(|| project.path("r.json").exists());
    assert!(project.read("r.json").contains("\"fail\": 0"));
    assert!(!helpers(&project)[0]);
}
