//! `serve`, spoken to as a modern client.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::bent::source;
use crate::smoke::project;
#[cfg(target_os = "linux")]
use crate::support::wait_until;
use crate::support::{BINARY, Project};

const NOTES_ITS_ID: &str =
    "def run(self): print(os.getpid(), file=open('../started', 'a'), flush=True); super().run()";

struct Serve {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    progress: Vec<Value>,
}

impl Serve {
    fn start(project: &Project, flags: &[&str]) -> Self {
        let mut child = project
            .command(&["serve"])
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self {
            child,
            lines,
            progress: Vec::new(),
        }
    }

    fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, id: u32, name: &str, arguments: Value) {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "progressToken": "p",
        });
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": arguments, "_meta": meta}}));
    }

    /// The next reply must be to this call, and every line must be JSON.
    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask(1, name, arguments);
        loop {
            let message: Value =
                serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
            if message.get("id").is_some() {
                assert_eq!(message["id"], 1);
                return message["result"].clone();
            }
            self.progress.push(message["params"].clone());
        }
    }

    /// The first target's status, and whether it was warm.
    fn run(&mut self, arguments: Value) -> (String, bool) {
        let result = self.call("run", arguments);
        let target = &result["structuredContent"]["targets"][0];
        (
            target["status"]
                .as_str()
                .unwrap_or_else(|| panic!("{result}"))
                .to_owned(),
            target["warm"] == true,
        )
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        self.child.stdin.take();
        self.child.wait().unwrap();
    }
}

#[cfg(target_os = "linux")]
fn any_runs(project: &Project) -> bool {
    let is_running = |id| {
        std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
    };
    project.read("started").split_whitespace().any(is_running)
}

#[test]
fn a_server_stays_warm_until_it_or_its_config_is_edited() {
    let project = project(&[("a", NOTES_ITS_ID)], "");
    let mut serve = Serve::start(&project, &[]);
    assert_eq!(serve.run(json!({})), ("pass".into(), false));
    let warm = serve.call("run", json!({}))["structuredContent"]["targets"][0].clone();
    assert_eq!(
        (&warm["warm"], &warm["tools_verified"]),
        (&json!(true), &json!(2))
    );
    assert_eq!(
        warm["not_checked"],
        json!(["server.open", "server.shutdown"])
    );
    assert_eq!(project.read("started").lines().count(), 1);

    project.write(
        "a/server.py",
        source("Server", "def alerts(self, a): return structured({})"),
    );
    assert_eq!(serve.run(json!({})), ("fail".into(), false));
    assert_eq!(
        serve.run(json!({"tools": ["get_forecast"]})),
        ("pass".into(), true)
    );
    project.write(
        "smoke.toml",
        project.read("smoke.toml") + "env = { A = 'b' }",
    );
    assert_eq!(serve.run(json!({})), ("fail".into(), false));
}

#[test]
fn an_ignored_file_or_one_that_env_names_ends_a_warm_server_but_a_log_does_not() {
    let project = project(
        &[("a", NOTES_ITS_ID)],
        "env = { PYTHONPATH = '../lib', SETTINGS = '../settings.ini' }",
    );
    project.write(".gitignore", "private*");
    let files = [
        "a/private.json",
        "a/private.db",
        "lib/part.py",
        "settings.ini",
        "a/private.log",
    ];
    files.iter().for_each(|name| _ = project.write(name, ""));
    let mut serve = Serve::start(&project, &[]);
    serve.run(json!({}));
    for name in files {
        project.write(name, "# edited");
        assert_eq!(
            serve.run(json!({})),
            ("pass".into(), name.ends_with(".log")),
            "{name}"
        );
    }
}

#[test]
fn a_fault_at_start_up_is_not_forgotten() {
    let banner = r"def run(self): self.write(b'hello\n'); super().run()";
    // A build of its own runs each time, so only the first could stay warm.
    for extra in ["", "build = 'echo building'"] {
        let project = project(&[("a", banner)], extra);
        let mut serve = Serve::start(&project, &["--prewarm"]);
        for _ in 0..2 {
            assert_eq!(serve.run(json!({})), ("fail".into(), false));
        }
    }
}

#[test]
fn an_edited_fixture_is_not_served_stale() {
    let body = "
        def alerts(self, a):
            import urllib.request
            return structured(json.load(urllib.request.urlopen(os.environ['API'] + '/a')))";
    let project = project(
        &[("a", body)],
        "upstream = 'api'\n[upstream.api]\nurl = 'https://api.test'\nenv = 'API'\nfixtures = 'fixtures'",
    );
    let answer = |body: Value| {
        json!({"request": {"method": "GET", "path": "/a"}, "responses": [{"json": body}]})
            .to_string()
    };
    project.write("fixtures/a.json", answer(json!([])));
    let mut serve = Serve::start(&project, &["--prewarm"]);
    assert_eq!(serve.run(json!({})), ("pass".into(), true));
    project.write("fixtures/a.json", answer(json!([1])));
    assert_eq!(serve.run(json!({})), ("fail".into(), false));
}

#[test]
fn an_edited_description_is_not_served_stale() {
    let body = "
        def alerts(self, a):
            import urllib.request
            return structured(json.load(urllib.request.urlopen(os.environ['API'] + '/a')))";
    let project = project(
        &[("a", body)],
        "upstream = 'api'\n[upstream.api]\nurl = 'https://api.test'\nenv = 'API'\nopenapi = 'api.json'",
    );
    let describing = |example: Value| {
        let success = json!({"200": {"content": {"application/json": {"example": example}}}});
        json!({"openapi": "3.1.0", "paths": {"/a": {"get": {"responses": success}}}}).to_string()
    };
    project.write("api.json", describing(json!([])));
    let mut serve = Serve::start(&project, &["--prewarm"]);
    assert_eq!(serve.run(json!({})), ("pass".into(), true));
    project.write("api.json", describing(json!([1])));
    assert_eq!(serve.run(json!({})), ("fail".into(), false));
}

#[test]
fn only_the_chosen_tools_are_called() {
    let project = project(&[("a", "def alerts(self, a): return structured({})")], "");
    let mut serve = Serve::start(&project, &[]);
    for (tool, status, verified) in [("get_alerts", "fail", 0), ("get_forecast", "pass", 1)] {
        let verdict = &serve.call("run", json!({"tools": [tool]}))["structuredContent"];
        assert_eq!(verdict["status"], status);
        assert_eq!(verdict["summary"]["tools_verified"], verified);
    }
}

#[test]
fn prewarming_calls_no_tool() {
    let counts = "def alerts(self, a): print(file=open('../calls', 'a'), flush=True); return super().alerts(a)";
    let project = project(&[("a", counts)], "");
    let mut serve = Serve::start(&project, &["--prewarm"]);
    assert_eq!(serve.run(json!({})), ("pass".into(), true));
    assert_eq!(project.read("calls").lines().count(), 1);
}

#[test]
fn a_cold_run_checks_the_shutdown_too() {
    let project = project(&[("a", "def run(self): super().run(); time.sleep(30)")], "");
    let mut serve = Serve::start(&project, &[]);
    assert_eq!(serve.run(json!({})), ("pass".into(), false));
    assert_eq!(serve.run(json!({"cold": true})), ("warn".into(), false));
}

#[test]
fn it_lists_explains_reports_progress_and_runs_only_what_is_configured() {
    let project = project(&[("a", "pass"), ("b", "pass")], "");
    let mut serve = Serve::start(&project, &[]);
    assert_eq!(
        serve.call("list_targets", json!({}))["structuredContent"]["targets"][1]["name"],
        "b"
    );
    assert_eq!(
        serve.call("explain", json!({"id": "wire.id"}))["structuredContent"]["id"],
        "wire.id"
    );
    assert_eq!(
        serve.call("run", json!({"names": ["b"]}))["structuredContent"]["summary"]["pass"],
        1
    );
    assert_eq!(
        serve.progress.last().unwrap(),
        &json!({"progressToken": "p", "progress": 3, "message": "finished b"})
    );
    for refused in [
        json!({"names": ["sh"]}),
        json!({"command": "sh"}),
        json!({"langs": ["go"]}),
        json!({"tools": ["nope"]}),
    ] {
        assert_eq!(serve.call("run", refused)["isError"], true);
    }
    project.write("smoke.toml", "[[server]");
    assert!(
        serve.call("run", json!({}))["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains("smoke.toml:1")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_cancelled_run_ends_its_server_and_gets_no_reply() {
    let project = project(
        &[(
            "a",
            &format!("{NOTES_ITS_ID}\ndef alerts(self, a): time.sleep(60)"),
        )],
        "",
    );
    let mut serve = Serve::start(&project, &[]);
    serve.ask(7, "run", json!({}));
    wait_until(|| project.path("started").exists() && any_runs(&project));
    serve.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}),
    );
    wait_until(|| !any_runs(&project));
    assert_eq!(
        serve.run(json!({"tools": ["get_forecast"]})),
        ("pass".into(), false)
    );
    assert!(any_runs(&project));
    drop(serve);
    assert!(!any_runs(&project));
}

#[test]
fn it_passes_our_own_deep_check() {
    project(&[("a", "pass")], "")
        .run(&[
            "check",
            "--deep",
            "--strict",
            "--args=run={}",
            "--json",
            "-",
            "--",
            BINARY,
            "serve",
            "--config=smoke.toml",
        ])
        .assert_only(&[])
        .assert_verified(3);
}
