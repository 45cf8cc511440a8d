//! Servers whose API nobody has declared, on guessed replies.

use serde_json::json;

use crate::bent::{PYTHON, source};
use crate::support::{Project, Run, has_sandbox, repo};

/// Each `def do_NAME(self)` is a tool that returns text.
const WRAPPER: &str = "
def tools(self): return [tool(name[3:], obj()) for name in vars(type(self)) if name.startswith('do_')]
def api(self, path, method='GET'):
    import urllib.request as U
    return json.load(U.urlopen(U.Request('https://api.tides.test' + path, method=method)))
def call(self, name, a):
    try: return {'content': [{'type': 'text', 'text': getattr(self, 'do_' + name)()}]}
    except Exception as error: return refusal(f'{type(error).__name__}: {error}')
";

fn project(tools: &str, keys: &str) -> Project {
    let run = json!([&*PYTHON, "-B", "server.py"]);
    let config =
        format!("[[server]]\nname = 's'\nrun = {run}\nsandbox = true\ntimeout = '5m'\n{keys}");
    let server = source("Server", &format!("{WRAPPER}{tools}"));
    Project::with(&[("smoke.toml", &config), ("server.py", &server)])
}

#[track_caller]
fn assert_states(run: &Run, expected: &[&str]) {
    let tools = run.report()["targets"][0]["tools"].clone();
    let states = Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| &tool["state"]));
    assert_eq!(states, expected, "{:#?}", run.problems());
}

#[test]
fn python_tools_are_exercised_only_where_they_show_a_reply_or_acknowledge_a_write() {
    if !has_sandbox() {
        return;
    }
    let tools = r#"
def do_get_station(self): return json.dumps(self.api('/stations/7'))
def do_get_forecast(self): return ', '.join(f"{it['label'].title()}: {it['water']['level']:.1f}" for it in self.api('/forecast')['outlook']['tides'])
def do_list_ports(self): return ', '.join(port.get('harbour', {}).get('label', '') for port in self.api('/ports'))
def do_delete_station(self): return self.api('/stations/7', 'DELETE') and 'Deleted'
def do_get_chart(self): return self.api('/chart')['name'].split('|')[3]
def do_get_floods(self): return 'Flood' if self.api('/floods')['name'] == 'flood' else 'All is calm'
"#;
    let project = project(tools, "");
    let run = project.smoke(&[]);
    let [yes, no] = ["exercised", "unverified"];
    assert_states(&run, &[yes, yes, yes, yes, no, no]);
    run.assert_only(&["skip upstream.guessed"; 6]).assert_succeeded().assert_finds(
        r#"get_station: exercised.*url = "https://api.tides.test".*GET https://api.tides.test/stations/7: guessed"#,
    );
    assert_eq!(run.report()["summary"]["tools_exercised"], 4);
    assert_eq!(project.smoke(&["--strict"]).code, 1);
    project
        .smoke(&["--upstream=down"])
        .assert_only(&["skip upstream.undeclared"; 6]);
}

#[test]
fn a_success_for_invalid_arguments_is_no_finding_where_we_guessed_it() {
    if !has_sandbox() {
        return;
    }
    let tools = r#"
def tools(self): return [tool(name, obj(id={'type': 'integer'})) for name in ('get_station', 'get_unit')]
def do_get_station(self): return json.dumps(self.api('/stations/7'))
def do_get_unit(self): return 'Metres'
"#;
    let problems = project(tools, "").smoke(&["--deep"]).problems();
    let is_named = |tool| {
        let finding = format!("warn probe.bad-arguments {tool}");
        problems.iter().any(|it| it.starts_with(&finding))
    };
    assert_eq!(
        ["get_station", "get_unit"].map(is_named),
        [false, true],
        "{problems:#?}"
    );
}

#[test]
fn in_the_sandbox_an_outage_excuses_no_call_that_made_no_request() {
    if !has_sandbox() {
        return;
    }
    let tools = "def do_get_unit(self): return None.name";
    let keys = "upstream = ['api']\n[upstream.api]\nurl = 'https://api.tides.test'";
    let run = |flags: &[&str]| project(tools, keys).smoke(&[flags, &["--upstream=down"]].concat());
    run(&[]).assert_only(&["fail tool.call get_unit: .*NoneType"]);
    run(&["--no-sandbox"]).assert_succeeded();
}

#[test]
fn a_guess_does_not_hide_a_failed_request_that_is_reported_as_success() {
    if !has_sandbox() {
        return;
    }
    let tools = "
def do_get_station(self): return json.dumps(self.api('/stations/7'))
def do_get_port(self):
    try: return json.dumps(self.api('/ports/7'))
    except OSError as error: return f'Error: {error}'
";
    project(tools, "").smoke(&[]).assert_only(&[
        "skip upstream.guessed get_station: exercised",
        "warn tool.is-error get_port",
        "skip upstream.guessed get_port: exercised",
    ]);
}

#[test]
fn a_server_that_sleeps_before_it_reports_a_failed_request_is_judged_on_every_tool() {
    if !has_sandbox() {
        return;
    }
    let tools = "
def get(self):
    import time
    try: return json.dumps(self.api('/ports/7'))
    except OSError as error:
        time.sleep(1.2)
        return f'Error: {error}'
do_get_bay = do_get_cove = do_get_dock = do_get_port = get
";
    // Two of these sleeps are over a tenth of the timeout.
    let project = project(tools, "");
    let config = project.read("smoke.toml").replace("'5m'", "'20s'");
    project.write("smoke.toml", &config);
    let problems = project.smoke(&[]).problems();
    let unmarked = problems.iter().filter(|one| one.contains("tool.is-error"));
    assert_eq!(unmarked.count(), 4, "{problems:#?}");
}

#[test]
fn the_shape_that_node_reads_is_learned() {
    if !has_sandbox() {
        return;
    }
    let script = repo("tests/subjects/api_wrapper.mjs");
    let check = [
        "check",
        "--sandbox",
        "--timeout=5m",
        "--",
        "node",
        script.to_str().unwrap(),
    ];
    let run = Project::new().run(&check);
    assert!(
        run.assert_succeeded()
            .stdout
            .contains("0 of 3 tools verified and 3 exercised"),
        "{run:#?}"
    );
}

#[test]
fn a_slip_that_no_reply_can_cause_fails_although_only_a_learned_guess_reaches_it() {
    if has_sandbox() {
        let tools = "def do_get_tide(self): return self.api('/tide')['high']['when'] + suffix";
        project(tools, "")
            .smoke(&[])
            .assert_only(&["fail tool.call get_tide: .*'suffix' is not defined"]);
    }
}

#[test]
fn a_cached_guess_verifies_nothing_and_excuses_no_other_tool() {
    if !has_sandbox() {
        return;
    }
    let tools = "
cache = None
def cached(self):
    self.cache = self.cache or self.api('/all')
    return self.cache
def do_get_name(self): return self.cached()['name']
def do_get_alarm(self): return 'Alarm' if self.cached()['name'] == 'alarm' else 'All is calm'
def do_get_port(self): return self.cached()['port']['label']
def do_get_version(self): return 'Release 3'
def do_get_moon(self): return None.phase
def do_get_time(self):
    try: self.api('/usage', 'POST')
    except OSError: pass
    return 'Noon'
";
    let states = [
        "exercised",
        "unverified",
        "exercised",
        "verified",
        "failed",
        "verified",
    ];
    assert_states(&project(tools, "").smoke(&[]), &states);
}

#[test]
fn a_remedy_names_the_table_that_the_config_has_for_the_host() {
    if !has_sandbox() {
        return;
    }
    // As axios does, the second asks its proxy for an `https` URL without a tunnel.
    let tools = "
def do_get_name(self): return self.api('/name')['name']
def do_get_port(self):
    import http.client
    proxy = http.client.HTTPConnection(os.environ['HTTPS_PROXY'].split('/')[2])
    proxy.request('GET', 'https://api.tides.test/port')
    return json.load(proxy.getresponse())['name']
";
    let project = project(tools, "[upstream.sea]\nurl = 'https://api.tides.test'");
    for flags in [&[][..], &["--upstream=down"]] {
        let run = project.smoke(flags);
        for tool in ["get_name", "get_port"] {
            run.assert_finds(&format!(
                r#"{tool}: .*`upstream = \["sea"\]`.*give \[upstream.sea\] `fixtures`"#
            ));
        }
    }
}

#[test]
fn no_assertion_is_held_against_a_guess() {
    if has_sandbox() {
        let test =
            "[[server.test]]\nname = 't'\nsteps = [{ call = 'get_name', contains = 'Dover' }]";
        project(
            "def do_get_name(self): return self.api('/name')['name']",
            test,
        )
        .smoke(&[])
        .assert_only(&[
            "skip upstream.guessed get_name",
            "skip upstream.guessed t: step 1",
        ]);
    }
}

#[test]
fn a_start_gets_a_guess_unless_it_does_better_without() {
    if !has_sandbox() {
        return;
    }
    let needs = "def run(self): self.user = self.api('/me')['name']; super().run()\ndef do_get_user(self): return self.user";
    assert_states(&project(needs, "").smoke(&[]), &["exercised"]);
    let tolerates = "
def run(self):
    try: self.api('/news')['headline']
    except OSError: pass
    super().run()
def do_get_version(self): return 'Release 3'
";
    project(tolerates, "")
        .smoke(&[])
        .assert_clean()
        .assert_verified(1);
}

#[test]
fn an_operation_that_a_description_lacks_gets_a_guess_unless_the_call_is_vouched_for() {
    if !has_sandbox() {
        return;
    }
    let upstream =
        "upstream = 'api'\n[upstream.api]\nurl = 'https://api.tides.test'\nopenapi = 'api.json'";
    for (keys, state) in [("", "exercised"), ("args.get_name = {}\n", "failed")] {
        let project = project(
            "def do_get_name(self): return self.api('/name')['name']",
            &format!("{keys}{upstream}"),
        );
        let description = json!({"openapi": "3.1.0", "paths": {"/other": {"get": {}}}});
        let run = project
            .write("api.json", description.to_string())
            .smoke(&[]);
        assert_states(
            run.assert_finds("^warn upstream.request get_name"),
            &[state],
        );
    }
}
