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
    a_mislabelled_image_warns: Server [] "
        def forecast(self, a):
            result = super().forecast(a)
            result['content'].append({'type': 'image', 'mimeType': 'image/jpeg', 'data': 'iVBORw0KGgoAAAANSUhEUg=='})
            return result
    " => 2, [r"warn tool.hosts get_forecast: .*content\[1\].mimeType.*image/png"];
}

fn project(settings: &str) -> Project {
    let run = json!([*PYTHON, "tides.py"]);
    let config = format!("[[server]]\nname = 'tides'\nrun = {run}\n{settings}");
    Project::with(&[
        ("smoke.toml", &config),
        ("tides.py", &source("Server", LONG_NAME)),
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
