//! What a client may do to a real server, and what is said where the sandbox does not reach.

use serde_json::json;

use crate::bent::{PYTHON, source};
use crate::support::{BINARY, Project, Run, repo, run};

const SERVER: &str = "
    def tools(self): return [tool('list_notes', obj()), tool('stir_notes', obj())]
    def list_notes(self): return {'content': []}
    def stir_notes(self): os.system('touch stirred'); return {'content': []}";

fn project(top: &str, client: &[&str], server: &str) -> Project {
    let script = repo("tests/subjects/calling_client.py");
    let client = json!([&[&*PYTHON, script.to_str().unwrap()], client].concat());
    let config = format!(
        "{top}\n[[server]]\nname = 's'\n{server}\n[[client]]\nname = 'c'\nrun = {client}\n"
    );
    Project::with(&[("smoke.toml", &config), ("s.py", &source("Notes", SERVER))])
}

fn on_stdio(more: &str) -> String {
    format!("run = '{} -BS s.py'\n{more}", *PYTHON)
}

fn pair(project: &Project) -> Run {
    project.smoke(&["--deep", "--shard=3/3"])
}

#[test]
fn a_client_reaches_only_the_tools_that_we_would_call() {
    let withheld = ["skip client.tools-list client: .*withheld its call"];
    let writer = project("", &["{server}", "LIST", "stir_notes"], &on_stdio(""));
    pair(&writer).assert_only(&withheld);
    assert!(!writer.path("stirred").exists());

    let allowed = project(
        "",
        &["{server}", "LIST", "stir_notes"],
        &on_stdio("call = 'all'"),
    );
    pair(&allowed).assert_clean();
    assert!(allowed.path("stirred").exists());

    let reader = ["{server}", "LIST", "list_notes"];
    pair(&project("", &reader, &on_stdio(""))).assert_clean();
    pair(&project(
        "",
        &reader,
        &on_stdio("except.list_notes = 'costs'"),
    ))
    .assert_only(&withheld);

    let over_http = |more: &str| {
        let server = format!(
            "run = '{BINARY} mock --http {{port}}'\nurl = 'http://127.0.0.1:{{port}}/mcp'\n{more}"
        );
        pair(&project("", &["{url}", "LIST", "list_tags"], &server))
    };
    over_http("").assert_clean();
    over_http("call = 'none'").assert_only(&withheld);
}

#[test]
fn a_server_that_was_promised_the_sandbox_is_paired_only_in_it() {
    let project = project(
        "",
        &["{server}", "LIST", "stir_notes"],
        &on_stdio("sandbox = true"),
    );
    let mut command = project.command(&["smoke", "--json=-", "--deep", "--shard=3/3"]);
    run(command.env("MCP_SMOKE_SANDBOX_UNAVAILABLE", "1"))
        .assert_only(&["skip run.sandbox.*s is not in the sandbox"]);
    let confined = pair(&project);
    if !confined.stdout.contains("run.sandbox") {
        confined.assert_clean();
    }
    assert!(!project.path("stirred").exists());
}

#[test]
fn a_client_under_a_default_sandbox_says_that_it_is_not_confined() {
    let project = project(
        "defaults.sandbox = true",
        &["{server}", "LIST"],
        &on_stdio(""),
    );
    project
        .smoke(&["c"])
        .assert_only(&["skip run.sandbox.*the client ran unconfined"]);
    project.write("smoke.toml", project.read("smoke.toml") + "sandbox = false");
    project.smoke(&["c"]).assert_clean();
}
