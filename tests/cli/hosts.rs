//! The rules of hosts: by default, when named, and in each report.

use serde_json::json;

use crate::bent::{PYTHON, cases, source};
use crate::support::Project;

const LONG_NAME: &str =
    "def tools(self): return [*super().tools(), tool('get_' + 'x' * 66, obj())]";

cases! {
    a_name_that_fits_with_a_prefix: Server ["--hosts", "claude-code,vscode,gemini-cli,cursor"] "
        def tools(self): return [*super().tools(), tool('Get-' + 'x' * 44, obj())]
    " => 3, [];
    a_long_name_warns: Server [] "def tools(self): return [*super().tools(), tool('get_' + 'x' * 66, obj())]"
        => 3, ["warn tool.hosts get_x+: .*70 characters.*Claude Desktop refuses the server.*64"];
    an_odd_key_warns: Server [] "def forecast_input(self): return obj(**{'page[size]': {}})"
        => 2, [r"warn tool.hosts get_forecast: .*page\[size\].*Anthropic"];
    paging_matters_only_to_a_named_host: Server ["--hosts", "CODEX"] "
        def page(self, cursor): return {'tools': self.tools()[1:]} if cursor else {'tools': self.tools()[:1], 'nextCursor': 'b'}
    " => 2, ["warn tool.hosts .*2 pages.*Codex drops"];
    codex_needs_the_handshake: Server ["--hosts", "codex"] "
        legacy_versions = ()
        def initialize(self, asked): raise RpcError(-32601, 'no')
    " => 2, ["fail tool.hosts : the handshake fails .*Codex refuses the server.*2025-06-18"];
    the_handshake_is_tried_alone_if_two_copies_clash: Server ["--hosts", "codex"] "
        def run(self):
            import fcntl
            self.lock = open(os.environ.get('TMPDIR', '/tmp') + f'/hosts-{os.getppid()}.lock', 'w')
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            super().run()
            os.remove(self.lock.name)
    " => 2, [];
    an_added_argument_is_tried_for_the_host_that_adds_it: Server ["--hosts", "gemini-cli"] "
        def alerts(self, a): return refusal('unknown argument') if 'wait_for_previous' in a else super().alerts(a)
    " => 2, ["warn tool.hosts get_alerts: .*wait_for_previous.*Gemini CLI"];
    and_for_no_other: Server ["--hosts", "codex"] "
        def alerts(self, a): return os._exit(9) if 'wait_for_previous' in a else super().alerts(a)
    " => 2, [];
    a_long_error_is_cut: Server ["--hosts", "claude-code"] "def forecast(self, a): return refusal('No. ' * 3000)"
        => 1, ["skip tool.call get_forecast", "warn tool.hosts get_forecast: .*12000 characters of error text.*removes the middle"];
    a_mislabelled_image_warns: Server [] "
        def forecast(self, a):
            result = super().forecast(a)
            result['content'].append({'type': 'image', 'mimeType': 'image/jpeg', 'data': 'iVBORw0KGgoAAAANSUhEUg=='})
            return result
    " => 2, [r"warn tool.hosts get_forecast: .*content\[1\].mimeType.*image/png"];
}

fn project(settings: &str) -> Project {
    project_of(LONG_NAME, settings)
}

fn project_of(body: &str, settings: &str) -> Project {
    let run = json!([*PYTHON, "tides.py"]);
    let config = format!("[[server]]\nname = 'tides'\nrun = {run}\n{settings}");
    Project::with(&[
        ("smoke.toml", &config),
        ("tides.py", &source("Server", body)),
    ])
}

#[test]
fn every_report_has_the_grid() {
    let project = project("hosts = ['openai-api', 'claude-desktop', 'codex']");
    let mut command = project.command(&["smoke", "--json", "r.json", "--html", "r.html"]);
    let run = crate::support::run(
        command
            .env("GITHUB_ACTIONS", "true")
            .env("GITHUB_STEP_SUMMARY", "r.md"),
    );
    assert_eq!(run.code, 1);
    let grid = "host \\ server   tides\nclaude-desktop  ! warn\ncodex           ✓ pass\nopenai-api      ✗ fail\n";
    assert!(run.stdout.contains(grid), "{run:#?}");
    assert!(project.read("r.md").contains("| openai-api | ❌ fail |"));
    let page = project.read("r.html");
    let row = page
        .split("<tr>")
        .find(|row| row.starts_with("<th scope=\"row\">openai-api<"));
    assert!(row.unwrap().contains("fail"));
    let report: serde_json::Value = serde_json::from_str(&project.read("r.json")).unwrap();
    let verdicts = json!({"claude-desktop": "warn", "codex": "pass", "openai-api": "fail"});
    assert_eq!(report["targets"][0]["hosts"], verdicts);
}

#[test]
fn the_flag_replaces_the_setting_and_is_rerun() {
    let run = project("hosts = ['openai-api']").run(&["smoke", "--json", "-", "--hosts", "codex"]);
    let target = &run.report()["targets"][0];
    assert_eq!((run.code, &target["hosts"]), (0, &json!({"codex": "pass"})));
    assert!(target["rerun"].as_str().unwrap().contains("--hosts codex"));
}

#[test]
fn there_is_no_grid_unless_hosts_are_named_and_heeded() {
    for settings in ["", "hosts = ['all']\nignore = ['tool.hosts']"] {
        let run = project(settings).run(&["smoke"]);
        assert!(
            run.code == 0 && !run.stdout.contains("host \\ server"),
            "{run:#?}"
        );
    }
}

#[test]
fn a_server_with_an_invalid_schema_passes_for_no_host() {
    let body = "def forecast_input(self): return obj(n={'type': 'int'})";
    let run = crate::support::run(&mut crate::bent::check_command(
        "Server",
        &["--hosts", "codex"],
        body,
    ));
    assert_eq!(
        run.report()["targets"][0]["hosts"],
        json!({"codex": "skip"})
    );
}

#[test]
fn an_unknown_host_is_refused_with_the_known_ones() {
    for run in [
        project("hosts = ['claude']").run(&["smoke"]),
        project("").run(&["smoke", "--hosts", "claude"]),
    ] {
        assert!(
            run.code == 2 && run.stderr.contains("claude-desktop"),
            "{run:#?}"
        );
    }
}

#[test]
fn the_results_of_tests_are_held_to_the_rules_once() {
    let body = "def forecast(self, a):
    result = super().forecast(a)
    result['content'][0]['text'] += ' ' * int(a['latitude']) * 1000 * (a['longitude'] == 7)
    return result";
    let step = |size| {
        format!("{{ call = 'get_forecast', args = {{ latitude = {size}, longitude = 7 }} }}")
    };
    let (small, large) = (step(9), step(10));
    let test =
        format!("hosts = ['vscode']\n[[server.test]]\nname = 'long'\nsteps = [{small}, {large}]");
    let run = project_of(body, &test).smoke(&[]);
    run.assert_only(&["warn tool.hosts get_forecast: .*VS Code gives the model a file"]);
    assert_eq!(run.target("tides")["hosts"], json!({"vscode": "warn"}));
}

#[test]
fn a_start_that_fails_shows_for_the_hosts_that_make_it() {
    let body = "def run(self): os.environ['TIDE_TABLE']; super().run()";
    let project = project_of(body, "hosts = ['codex', 'vscode']");
    let mut command = project.command(&["smoke", "--json", "-", "--deep"]);
    let run = crate::support::run(command.env("TIDE_TABLE", "a"));
    run.assert_only(&["warn probe.host-start .*only HOME.*TIDE_TABLE"]);
    let verdicts = json!({"codex": "warn", "vscode": "pass"});
    assert_eq!(run.target("tides")["hosts"], verdicts);
}

#[test]
#[ignore = "waits out a host's limit"]
fn a_slow_start_fails_for_the_hosts_that_give_up() {
    let body = "def run(self): time.sleep(31); super().run()";
    let settings = "timeout = '50s'\nera = 'legacy'\nhosts = ['claude-code', 'claude-desktop']";
    let run = project_of(body, settings).smoke(&[]);
    run.assert_only(&["fail tool.hosts : the start took 3.*Claude Code refuses the server.*30 s"]);
    let verdicts = json!({"claude-code": "fail", "claude-desktop": "pass"});
    assert_eq!(run.target("tides")["hosts"], verdicts);
}

#[test]
fn the_starts_of_probes_do_not_sit_out_retries_again() {
    if !crate::coverage::has_sandbox() {
        return;
    }
    let body = "def run(self):
    import urllib.request
    began = time.monotonic()
    for _ in range(2):
        try: urllib.request.urlopen('http://tides.test/')
        except OSError: time.sleep(1.6)
    print(time.monotonic() - began > 3.2, file=open(os.environ['LOG'] + '/slept', 'a'), flush=True)
    super().run()";
    let project = project_of(body, "sandbox = true\nera = 'legacy'\nwritable = ['log']");
    let log = format!("env.LOG = {}", json!(project.path("log")));
    project.write("smoke.toml", project.read("smoke.toml") + "\n" + &log);
    let run = project.smoke(&["--deep", "--upstream=down"]);
    run.assert_clean().assert_verified(2);
    let slept = project.read("log/slept");
    assert!(
        slept.starts_with("True\nFalse\nFalse\n") && slept.matches("True").count() == 1,
        "{slept}"
    );
}
