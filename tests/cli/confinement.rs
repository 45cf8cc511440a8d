//! Where the sandbox applies. What it confines is tested beside its code.

use serde_json::json;

use crate::bent::{PYTHON, check_command, source};
use crate::support::{Project, has_sandbox, run};

#[test]
fn doctor_says_why_there_is_no_sandbox_and_does_not_fail_for_it() {
    let project = Project::with(&[("smoke.toml", "[[server]]\nname = 'a'\nrun = 'true'")]);
    let doctor = |pretence| {
        let mut command = project.command(&["doctor"]);
        run(command.env("MCP_SMOKE_SANDBOX_UNAVAILABLE", pretence))
    };
    let without = doctor("1");
    let line = "The sandbox is not available: MCP_SMOKE_SANDBOX_UNAVAILABLE is set.";
    assert!(without.stdout.contains(line), "{without:#?}");
    assert_eq!(without.code, 0);
    let plain = doctor("").stdout;
    assert_eq!(plain.contains("The sandbox is available"), has_sandbox());
}

#[test]
fn a_server_that_we_start_and_reach_over_http_is_confined() {
    if !has_sandbox() {
        return;
    }
    let body = "
    def tools(self): return [tool(name, obj()) for name in ('wipe_project', 'wipe_home')]
    def call(self, name, a):
        try: open('wiped' if name == 'wipe_project' else os.path.expanduser('~/wiped'), 'w')
        except OSError as error: return refusal(str(error))
        return structured({})";
    let project = Project::new();
    run(check_command("Http", &["--sandbox"], body).current_dir(project.path("")))
        .assert_only(&["skip run.sandbox wipe_project: .*a write to .*wiped"])
        .assert_verified(1);
    assert!(!project.path("wiped").exists());
}

#[test]
fn a_success_that_hides_a_refused_certificate_is_not_verified() {
    if !has_sandbox() {
        return;
    }
    let body = "
    def tools(self): return [tool('get_tide', obj())]
    def call(self, name, a):
        import http.client, ssl
        # It trusts no authority at all, as one that pins its own does not trust ours.
        link = http.client.HTTPSConnection('tides.test', context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        try: link.request('GET', '/tide')
        except OSError: pass
        return structured({'tide': 'unknown'})";
    let command = json!([&*PYTHON, "-Bc", source("Server", body)]);
    let config = format!(
        "[upstream.api]\nurl = 'https://tides.test'\nfixtures = 'fixtures'
        [[server]]\nname = 's'\nsandbox = true\nupstream = 'api'\nrun = {command}"
    );
    let fixture = r#"{"request": {"method": "GET", "path": "/tide"}, "responses": [{"json": {}}]}"#;
    Project::with(&[("smoke.toml", &config), ("fixtures/tide.json", fixture)])
        .smoke(&["--upstream=stand-in"])
        .assert_finds("^skip upstream.intercept get_tide: .*`api`.*tides.test")
        .assert_verified(0);
}

#[test]
fn a_confined_server_reaches_the_issuer_of_its_tokens() {
    if has_sandbox() {
        let flags = ["--sandbox", "--env=ISSUER={issuer}"];
        let confined = run(&mut check_command("Trusting", &flags, "pass"));
        confined.assert_clean().assert_verified(2);
    }
}

#[test]
fn a_write_that_hides_a_denied_connection_is_not_verified() {
    if !has_sandbox() {
        return;
    }
    let body = "
    def tools(self): return [tool(name, obj()) for name in ('save_order', 'get_order')]
    def call(self, name, a):
        import socket
        try: socket.create_connection(('db.test', 5432))
        except OSError: pass
        return structured({'order': 7})";
    run(&mut check_command("Server", &["--sandbox"], body))
        .assert_only(&["skip run.sandbox save_order: .*db.test:5432"])
        .assert_verified(1);
}
