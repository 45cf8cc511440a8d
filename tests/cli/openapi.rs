//! Verdicts on a server whose requests are held against a description or a fixture's body.

use serde_json::{Value, json};

use crate::support::bent::{PYTHON, source};
use crate::support::{Origin, Project, Run, repo};

const HOST: &str = "https://api.example.test";
const OPENAPI: &str = "openapi = 'api.json'";
const FIXTURES: &str = "fixtures = 'fixtures'";

/// It sends what `request.json` says, and hides an error if that has `pretends`.
const SERVER: &str = r#"
def tools(self): return [tool("get_forecast", obj(), obj(days={"type": "array"}))]
def forecast(self, arguments):
    import urllib.request as U
    asked = json.load(open("request.json"))
    url = asked.get("origin", os.environ.get("API_BASE", "https://api.example.test")) + asked["path"]
    headers = {"content-type": "application/json", "x-key": asked["key"]}
    try:
        days = json.load(U.urlopen(U.Request(url, json.dumps(asked["body"]).encode(), headers)))["days"]
    except Exception:
        return structured({"days": []}) if "pretends" in asked else refusal("No forecast")
    return structured({"days": days})
"#;

fn description() -> Value {
    let takes =
        json!({"required": ["query"], "properties": {"query": {"type": "string"}, "limit": {}}});
    let gives = json!({"properties": {"days": {"type": "array", "items": {"enum": ["made up"]}}}});
    let search = json!({
        "requestBody": {"content": {"application/json": {"schema": takes}}},
        "responses": {"200": {"content": {"application/json": {"schema": gives}}}},
    });
    json!({
        "openapi": "3.1.0",
        "servers": [{"url": HOST}],
        "security": [{"key": []}],
        "paths": {"/search/{area}": {"post": search}, "/broken": {"post": {}}},
        "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
    })
}

fn project(upstream: &str, server: &str) -> Project {
    let config = format!(
        "[upstream.api]\nurl = '{HOST}'\n{upstream}\n\
         [[server]]\nname = 's'\nrun = [{}, 'server.py']\nupstream = 'api'\nera = 'modern'\n{server}",
        json!(*PYTHON)
    );
    let request = json!({"method": "POST", "path": "/search/pinned", "json": {"query": "tide"}});
    let fixture = json!({"request": request, "responses": [{"json": {"days": ["pinned"]}}]});
    Project::with(&[
        ("smoke.toml", &config),
        ("server.py", &source("Server", SERVER)),
        ("api.json", &description().to_string()),
        ("fixtures/pinned.json", &fixture.to_string()),
    ])
}

fn sending(project: &Project, changes: Value, flags: &[&str]) -> Run {
    let mut request = json!({"path": "/search/ca", "key": "dummy", "body": {"query": "tide"}});
    request
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    project
        .write("request.json", request.to_string())
        .smoke(flags)
}

#[test]
fn an_allowed_request_verifies_its_tool_and_the_report_says_how() {
    for reached_by in ["", "env = 'API_BASE'"] {
        let project = project(&format!("{OPENAPI}\n{FIXTURES}\n{reached_by}"), "");
        for (path, made_up) in [("/search/ca", true), ("/search/pinned", false)] {
            let run = sending(&project, json!({"path": path}), &["--strict"]);
            run.assert_clean().assert_verified(1);
            let tool = &run.target("s")["tools"][0];
            assert_eq!(tool["operations"], json!(["POST /search/{area}"]));
            assert_eq!(tool["made_up"] == true, made_up);
            assert_eq!(run.stderr.contains("made-up"), made_up, "{}", run.stderr);
        }
    }
}

#[test]
fn what_the_description_does_not_allow_is_named_even_if_the_server_hides_it() {
    let project = project(OPENAPI, "");
    for (mut changes, expected) in [
        (
            json!({"body": {"q": "tide"}}),
            r#"warn upstream.request.*POST /search/\{area\}: body \$: the required property "query""#,
        ),
        (
            json!({"body": {"query": "", "limt": 1}}),
            r"warn upstream.request.*body \$.limt.*`limit`",
        ),
        (
            json!({"path": "/serach/ca"}),
            r"warn upstream.request.*POST /serach/ca.*nearest is POST /search/\{area\}",
        ),
        (json!({"key": ""}), "warn upstream.credential.*`X-Key`"),
    ] {
        changes["pretends"] = true.into();
        sending(&project, changes, &[]).assert_only(&[expected]);
    }
    sending(&project, json!({"path": "/broken", "pretends": true}), &[])
        .assert_only(&["warn upstream.description.*POST /broken.*no success"]);
    sending(&project, json!({"body": {}}), &[])
        .assert_finds("warn upstream.request")
        .assert_verified(0);

    project.write("api.json", r#"{"swagger": "1.2"}"#);
    project
        .smoke(&[])
        .assert_only(&["fail upstream.description.*does not say"]);
}

#[test]
fn a_described_upstream_still_has_its_faults() {
    let run = sending(
        &project(OPENAPI, ""),
        json!({"pretends": true}),
        &["--deep"],
    );
    run.assert_finds("warn upstream.weather.*a 503");
}

#[test]
fn another_body_than_the_fixtures_fails_a_vouched_call_that_reports_success() {
    let renamed = || json!({"path": "/search/pinned", "body": {"q": "tide"}, "pretends": true});
    let named = r"upstream.fixture.*pinned.json: json \$.query.*`q`";
    let vouched = project(FIXTURES, "args.get_forecast = {}");
    sending(&vouched, renamed(), &[])
        .assert_only(&[&format!("fail {named}")])
        .assert_verified(0);
    sending(&vouched, json!({"path": "/search/pinned"}), &[]).assert_clean();
    sending(&vouched, json!({"pretends": true}), &[])
        .assert_only(&["warn upstream.fixture.*nearest is pinned.json"]);
    sending(&project(FIXTURES, ""), renamed(), &[]).assert_only(&[&format!("warn {named}")]);
}

#[test]
fn a_description_does_not_hide_that_a_vouched_body_is_not_the_pinned_one() {
    let other = || json!({"path": "/search/pinned", "body": {"query": "wind"}});
    let both = format!("{FIXTURES}\n{OPENAPI}");
    let vouched = project(&both, "args.get_forecast = {}");
    sending(&vouched, other(), &[])
        .assert_only(&[r"fail upstream.fixture.*pinned.json: json \$.query"]);
    sending(&vouched, json!({}), &[]).assert_clean();
    sending(&project(&both, ""), other(), &[]).assert_clean();
}

#[test]
fn an_undeclared_host_comes_with_the_lines_that_declare_it() {
    let project = project(FIXTURES, "");
    let run = sending(&project, json!({"origin": "https://api.other.test"}), &[]);
    run.assert_finds(
        r#"add "other-test" to the server's `upstream`.*\[upstream.other-test\]\nurl = "https://api.other.test""#,
    );
}

#[test]
fn a_recording_says_which_fixture_an_error_did_not_replace() {
    let origin = Origin::start(&["404"]);
    let (url, script) = (
        &origin.url,
        json!(repo("tests/subjects/upstream_server.py")),
    );
    let config = format!(
        "[upstream.api]\nurl = '{url}'\nenv = 'API_BASE'\n{FIXTURES}\n\
         [[server]]\nname = 's'\nrun = ['python3', {script}, 'pretends', '{url}']\nupstream = 'api'"
    );
    let old = r#"{"request": {"method": "GET", "path": "/forecast"}, "responses": [{}]}"#;
    let project = Project::with(&[("smoke.toml", &config), ("fixtures/old.json", old)]);
    project
        .smoke(&["--upstream=record"])
        .assert_only(&["warn upstream.fixture.*old.json was not replaced.*404"]);
    assert_eq!(project.read("fixtures/old.json"), old);
}

#[test]
fn two_servers_cannot_share_a_snapshot_folder_however_it_is_spelled() {
    let project = Project::with(&[("real/x", "")]);
    std::os::unix::fs::symlink("real", project.path("link")).unwrap();
    for (second, code) in [
        ("real/new", 2),
        ("./gone/../real/new/", 2),
        ("link/new", 2),
        ("real/other", 0),
    ] {
        let server = |name, folder| {
            format!("[[server]]\nname = '{name}'\nrun = 'x'\nsnapshot = '{folder}'\n")
        };
        let run = project
            .write("smoke.toml", server("a", "real/new") + &server("b", second))
            .run(&["list"]);
        assert_eq!(
            (run.code, run.stderr.contains("same `snapshot`")),
            (code, code == 2),
            "{run:?}"
        );
    }
}

#[test]
fn init_proposes_the_description_of_a_host_that_the_server_calls() {
    let server = "from mcp.server.fastmcp import FastMCP\nAPI_BASE = 'https://api.tides.internal/v1'\n\
                  mcp = FastMCP('t')\nif __name__ == '__main__':\n    mcp.run()\n";
    let described =
        |host: &str| format!("openapi: 3.0.0\nservers:\n  - url: https://{host}/v1\npaths: {{}}\n");
    let project = Project::with(&[
        (
            "pyproject.toml",
            "[project]\nname = 't'\nversion = '1'\ndependencies = ['mcp']",
        ),
        ("server.py", server),
        ("other.yaml", &described("other.tides.internal")),
        ("my specs/tides.yaml", &described("api.tides.internal")),
    ]);
    let (config, _) = crate::init::init(&project, &[]);
    assert_eq!(
        config["upstream"]["tides"]["openapi"],
        "my specs/tides.yaml"
    );
}

#[test]
fn requests_at_start_up_and_for_resources_are_held_against_the_description_too() {
    let body = r#"
def fetch(self, path):
    import urllib.request as U
    body = json.dumps({"query": "tide", **({"limt": 1} if path == os.environ["SLIP"] else {})}).encode()
    U.urlopen(U.Request(os.environ["API_BASE"] + "/search/" + path, body, {"content-type": "application/json", "x-key": "k"}))
def run(self): self.fetch("start"); super().run()
def read(self): self.fetch("note"); return super().read()
"#;
    let test = "[[server.test]]\nname = 't'\nsteps = [{ read = 'note://a' }]";
    for (slip, more, flags, is_found) in [
        ("none", "", &["--deep"][..], false),
        ("start", "", &[], true),
        ("note", "", &["--deep"], true),
        ("note", test, &[], true),
    ] {
        let upstream = format!("{OPENAPI}\nenv = 'API_BASE'");
        let project = project(&upstream, &format!("env.SLIP = '{slip}'\n{more}"));
        project.write("server.py", source("Library", body));
        let run = project.smoke(&[flags, &["--era", "legacy"]].concat());
        let is_warning =
            |it: &String| it.starts_with("warn upstream.request") && it.contains("limt");
        assert_eq!(
            run.problems().iter().any(is_warning),
            is_found,
            "{slip}: {:?}",
            run.problems()
        );
    }
}
