//! `record`, and the uses of its capture: `check --snapshot` and `mock --replay`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::snapshots::{check, files, subject};
use crate::support::{BINARY, Project};

/// A client that is driven by hand.
struct Host(Child, BufReader<std::process::ChildStdout>);

impl Host {
    fn start(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.stderr(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let mut host = Self(child, stdout);
        let client = json!({"name": "host", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        host.ask("initialize", hello);
        host
    }

    fn recording(project: &Project, case: &str) -> Self {
        let args = [
            "record",
            "--snapshot",
            "snap",
            "--",
            "python3",
            &subject(),
            case,
        ];
        Self::start(
            project
                .command(&args)
                .env("WEATHER_API_KEY", "key-from-the-host"),
        )
    }

    /// Any notifications, then the reply.
    fn ask(&mut self, method: &str, params: Value) -> Vec<Value> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.0.stdin.as_mut().unwrap(), "{request}").unwrap();
        let mut messages = Vec::<Value>::new();
        while messages.last().is_none_or(|last| last.get("id").is_none()) {
            let line = (&mut self.1).lines().next().unwrap().unwrap();
            messages.push(serde_json::from_str(&line).unwrap());
        }
        messages
    }

    fn forecast(&mut self, arguments: Value) -> Vec<Value> {
        self.ask(
            "tools/call",
            json!({"name": "get_forecast", "arguments": arguments}),
        )
    }

    fn kill(mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn place() -> Value {
    json!({"latitude": 12.25, "longitude": 7})
}

/// The recorder is killed the moment that the last reply is in.
fn captured(case: &str) -> Project {
    let project = Project::new();
    let mut host = Host::recording(&project, case);
    host.ask("tools/list", json!({}));
    host.forecast(place());
    host.kill();
    project
}

#[test]
fn bytes_stderr_and_the_exit_status_pass_unchanged() {
    let bytes = b"{ \"id\" : 1.0e0 }\r\n\nnot json \xff\n[1, {}]\nno newline";
    let project = Project::new();
    project.write("input", bytes);
    for (ending, status) in [("exit 7", 7), ("kill -9 $$", 137), ("true", 0)] {
        let script = format!("cat; echo note >&2; {ending}");
        let mut command =
            project.command(&["record", "--snapshot", "snap", "--", "sh", "-c", &script]);
        let input = std::fs::File::open(project.path("input")).unwrap();
        let output = command.stdin(input).output().unwrap();
        assert_eq!(
            (&output.stdout[..], &output.stderr[..]),
            (&bytes[..], &b"note\n"[..])
        );
        assert_eq!(output.status.code(), Some(status));
    }
    assert!(!project.path("snap").exists());
}

#[test]
fn captured_calls_are_repeated_on_another_server_within_the_policy() {
    let project = captured("legacy");
    check(&project, "modern-only", &[]).assert_clean();
    check(&project, "windless", &[])
        .assert_finds(r"fail snapshot.result get_forecast: .*\$.wind.speed");
    let run = check(&project, "windless", &["--call", "none"]);
    assert_eq!(run.assert_finds("skip .* get_forecast").code, 0);
}

#[test]
fn a_probe_takes_nothing_from_a_capture() {
    let project = captured("original");
    let before = files(&project);
    Host::recording(&project, "original").kill();
    assert_eq!(files(&project), before);
}

#[test]
fn secrets_of_the_environment_and_the_arguments_are_masked() {
    let project = Project::new();
    let mut host = Host::recording(&project, "logging");
    let mut arguments = place();
    arguments["note"] = json!("key-from-the-host");
    arguments["login"] = json!({"password": "typed-by-the-user"});
    assert!(
        host.forecast(arguments)[0]
            .to_string()
            .contains("typed-by-the-user")
    );
    host.kill();
    let saved = files(&project);
    assert!(saved["notifications.json"].contains("[redacted]"));
    let all: String = saved.into_values().collect();
    assert!(!all.contains("key-from-the-host") && !all.contains("typed-by-the-user"));
}

#[test]
fn a_failure_to_save_is_told_once_and_the_session_goes_on() {
    for (file, expected) in [("snap", "cannot write"), ("snap/VERSION", "is corrupt")] {
        let project = Project::new();
        let mut host = Host::recording(project.write(file, "mine"), "original");
        assert_eq!(
            host.forecast(place())[0]["result"]["structuredContent"]["degrees"],
            18
        );
        let output = host.0.wait_with_output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stderr)
                .matches(expected)
                .count(),
            1
        );
        assert_eq!(
            (output.status.code(), &*project.read(file)),
            (Some(0), "mine")
        );
    }
}

#[test]
fn a_replay_serves_the_captured_results_and_notifications() {
    let project = captured("logging");
    let mut host = Host::start(&mut project.command(&["mock", "--replay", "snap"]));
    let tools = host.ask("tools/list", json!({})).remove(0);
    assert_eq!(tools["result"]["tools"][1]["name"], "get_forecast");
    for arguments in [place(), json!({"latitude": 0, "longitude": 0})] {
        let messages = host.forecast(arguments);
        assert_eq!(messages[0]["method"], "notifications/message");
        assert_eq!(
            messages[1]["result"]["structuredContent"]["wind"]["speed"],
            3
        );
    }
    let mut call = |name| {
        let params = json!({"name": name, "arguments": {"state": "CA"}});
        host.ask("tools/call", params).pop().unwrap()
    };
    for (name, why) in [
        ("get_alerts", "no result of"),
        ("get_forecast", "Invalid arguments"),
    ] {
        let result = &call(name)["result"];
        assert!(
            result["isError"] == true && result.to_string().contains(why),
            "{result}"
        );
    }
    assert_eq!(call("nothing")["error"]["code"], -32602);
    assert!(host.0.wait_with_output().unwrap().status.success());
}

#[test]
fn a_replay_is_a_sound_server_in_both_eras() {
    for case in ["modern-only", "legacy"] {
        let project = Project::new();
        check(&project, case, &["--update-snapshots"]).assert_clean();
        let args = [
            "check",
            "--json",
            "-",
            "--era",
            "both",
            "--snapshot",
            "snap",
            "--",
        ];
        let run = project.run(&[&args[..], &[BINARY, "mock", "--replay", "snap"]].concat());
        run.assert_clean().assert_verified(2);
    }
}

#[test]
fn a_replay_of_nothing_is_bad_usage() {
    let run = Project::new().run(&["mock", "--replay", "snap"]);
    assert_eq!(run.code, 2);
    assert!(
        run.stderr.contains("there is no snapshot in snap"),
        "{run:?}"
    );
}
