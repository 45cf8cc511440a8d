//! Subjects that would exhaust us or outlive us.

#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::{Command, Stdio};

use crate::bent::{PYTHON, check_command, source};
use crate::support::{Project, Run, mcp_smoke, outside_ci, run, wait_until};

fn capped(base: &str, body: &str) -> Run {
    run_capped(&check_command(base, &[], body))
}

/// Runs with 512 MiB of address space for each process.
fn run_capped(command: &Command) -> Run {
    let mut shell = outside_ci("sh");
    shell
        .args(["-c", r#"ulimit -v 524288 && exec "$@""#, "sh"])
        .arg(command.get_program())
        .args(command.get_args());
    run(&mut shell)
}

#[test]
fn many_jobs_at_once() {
    let project = Project::new();
    project.write("server.py", source("Server", "pass"));
    let mut config = String::new();
    for number in 0..24 {
        // Something to hash, so that the threads that read sources overlap.
        project.write(&format!("{number}/data"), vec![0; 1 << 20]);
        config += &format!(
            "[[server]]\nname = 's{number}'\ndir = '{number}'\nrun = [{:?}, '-S', '../server.py']\n",
            *PYTHON
        );
    }
    project.write("smoke.toml", config);
    let mut smoke = mcp_smoke(&["smoke", "--json", "-", "--jobs", "24", "--config"]);
    run_capped(smoke.arg(project.path("smoke.toml"))).assert_verified(48);
}

#[test]
fn a_match_that_would_take_hours_is_ended() {
    let body = r"
        def page(self, cursor):
            schema = {'type': 'object', 'properties': {'text': {'pattern': r'(?=[a-z]*\d)\w'}}}
            return {'tools': [{'name': 'get', 'inputSchema': {'type': 'object'}, 'outputSchema': schema}]}
        def call(self, name, a): return structured({'text': 'a' * 500_000})";
    run(&mut check_command("Server", &[], body)).assert_only(&["fail tool.schema get: .*too long"]);
}

#[test]
fn an_endless_line() {
    let body = "
        def alerts(self, a):
            while True: self.write(b'x' * 2**20)";
    capped("Server", body)
        .assert_only(&["fail wire.limit get_alerts: .*64 MiB", "skip tool.call"])
        .assert_verified(1);
}

#[test]
fn an_endless_event_or_body() {
    for kind in ["text/event-stream", "application/json"] {
        let body = format!(
            "
            def reply(self, http, headers):
                if 'tools' not in self.replies[0]['result']: return super().reply(http, headers)
                http.respond(200, b'data: ', '{kind}')
                while True: http.wfile.write(b'x' * 2**20)"
        );
        capped("Http", &body).assert_only(&["fail wire.limit .*64 MiB", "skip server.list"]);
    }
}

#[test]
fn a_message_near_the_limit() {
    let body =
        "def forecast(self, a): return structured({'summary': 'x' * 31 * 2**20, 'degrees': 1})";
    capped("Server", body).assert_only(&[]).assert_verified(2);
}

#[test]
fn a_stderr_flood() {
    let body = "
        def alerts(self, a):
            for text in ['first', *['x' * 2**20] * 600]: print(text, file=sys.stderr)
            sys.exit('last')";
    let flooded = capped("Server", body);
    flooded.assert_only(&["fail tool.call get_alerts: .*first.*bytes left out.*last"]);
    assert!(flooded.stdout.len() < 100_000);
}

#[test]
fn a_flood_of_notifications_still_times_out() {
    let body = "
        def alerts(self, a):
            while True: self.send({'jsonrpc': '2.0', 'method': 'notifications/tools/list_changed'})";
    run(&mut check_command("Server", &["--timeout", "3s"], body))
        .assert_only(&["fail tool.call get_alerts: .*in time"]);
}

#[test]
fn very_deep_nesting() {
    let body = r"def alerts(self, a): self.write(b'[' * 10**6 + b'\n'); time.sleep(30)";
    capped("Server", body).assert_only(&["fail wire.limit get_alerts: .*128", "skip tool.call"]);
}

#[test]
fn a_pathological_pattern() {
    let body = r"
        def forecast_schema(self): return obj(summary={'type': 'string', 'pattern': r'^(a+)+\1$'})
        def forecast(self, a): return structured({'summary': 'a' * 80 + '!'})";
    capped("Server", body).assert_only(&["fail tool.(schema|output) get_forecast: .*pattern"]);
}

#[test]
fn exponential_references() {
    let body = "
        def forecast_schema(self):
            defs = {f'd{n}': {'allOf': [{'$ref': f'#/$defs/d{n + 1}'}] * 2} for n in range(60)}
            return obj(summary={'$ref': '#/$defs/d0'}) | {'$defs': defs | {'d60': {'type': 'string'}}}";
    capped("Server", body).assert_only(&["fail tool.schema get_forecast: .*more than 100000"]);
}

#[test]
fn too_many_tools() {
    let body = "def tools(self): return [tool(f't{n}', obj()) for n in range(10_001)]";
    capped("Server", body).assert_only(&["fail wire.limit .*10,000 tools"]);
}

/// A server with two descendants that ignore TERM, one in a session of its own. Each writes its id.
fn with_family(project: &Project, then: &str) -> String {
    format!(
        "
        def run(self):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            ids = [os.getpid()]
            for escapes in (False, True):
                ids.append(os.fork())
                if not ids[-1]:
                    escapes and os.setsid()
                    time.sleep(60); os._exit(0)
            with open({0:?} + '.new', 'w') as file: print(*ids, file=file)
            os.rename({0:?} + '.new', {0:?})
            {then}",
        project.path("ids")
    )
}

fn assert_all_gone(project: &Project) {
    let ids = project.read("ids");
    let alive: Vec<_> = ids
        .split_whitespace()
        .filter(|id| Path::new("/proc").join(id).exists())
        .collect();
    assert_eq!(alive, [""; 0]);
}

#[test]
fn descendants_end_with_a_passing_run() {
    let project = Project::new();
    run(&mut check_command(
        "Server",
        &[],
        &with_family(&project, "super().run()"),
    ))
    .assert_only(&[]);
    assert_all_gone(&project);
}

#[test]
fn descendants_end_with_a_timeout() {
    let project = Project::new();
    let body = with_family(&project, "time.sleep(60)");
    run(&mut check_command("Server", &["--timeout", "3s"], &body))
        .assert_only(&["fail server.open"]);
    assert_all_gone(&project);
}

#[test]
fn descendants_end_with_ctrl_c() {
    for signal in ["-INT", "-TERM"] {
        let project = Project::new();
        let mut command = check_command("Server", &[], &with_family(&project, "time.sleep(60)"));
        let child = command.stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| project.path("ids").exists());
        run(Command::new("kill").args([signal, &child.id().to_string()]));
        let ended = child.wait_with_output().unwrap();
        assert_eq!(ended.status.code(), Some(130));
        assert!(String::from_utf8_lossy(&ended.stderr).contains("interrupted"));
        assert_all_gone(&project);
    }
}

#[test]
fn a_command_that_cannot_start() {
    let check = |program| run(&mut mcp_smoke(&["check", "--json", "-", "--", program]));
    check("no-such-program").assert_only(&["fail run.start .*`no-such-program` was not found"]);
    check("./Cargo.toml").assert_only(&["fail run.start .*could not be started"]);
}
