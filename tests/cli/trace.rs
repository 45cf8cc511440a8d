//! `MCP_SMOKE_LOG`.

use crate::support::bent::check_command;
use crate::support::{Run, run};

const UNRECOGNISABLE: &str = "plover-1234567";

fn check(base: &str, flags: &[&str], level: &str) -> Run {
    let arguments = format!(r#"--args=get_alerts={{"state":"{UNRECOGNISABLE}"}}"#);
    let mut command = check_command(base, &[flags, &[&arguments]].concat(), "pass");
    run(command.arg(UNRECOGNISABLE).env("MCP_SMOKE_LOG", level))
}

#[test]
fn a_trace_shows_processes_and_messages_but_no_value() {
    let run = check("Server", &[], "debug");
    let shown = [
        "process] process ",
        "mcp] -> server/discover #1",
        "mcp] <- result #1",
        "mcp] -> tools/call #",
        " exited with status 0",
    ];
    for line in shown {
        assert!(run.stderr.contains(line), "no {line} in {}", run.stderr);
    }
    let mut traces = run.stderr.lines().filter(|line| line.starts_with('['));
    assert!(!traces.any(|line| line.contains(UNRECOGNISABLE)));
    assert!(run.report().is_object(), "stdout holds only the report");
}

#[test]
fn a_trace_of_http_shows_neither_path_nor_header() {
    let url = format!("http://127.0.0.1:{{port}}/mcp?v={UNRECOGNISABLE}");
    let header = format!("X-Team: {UNRECOGNISABLE}");
    let run = check("Http", &["--url", &url, "--header", &header], "DEBUG");
    let traces = Vec::from_iter(run.stderr.lines().filter(|line| line.starts_with('[')));
    let traces = traces.join("\n");
    assert!(traces.contains("net] POST http://127.0.0.1:"), "{traces}");
    assert!(!traces.contains(UNRECOGNISABLE), "{traces}");
}

#[test]
fn nothing_is_traced_unless_asked() {
    assert!(!check("Server", &[], "").stderr.contains("mcp] "));
    let mistaken = check("Server", &[], "yes").stderr;
    assert!(mistaken.contains("set it to `debug`") && !mistaken.contains("mcp] "));
}
