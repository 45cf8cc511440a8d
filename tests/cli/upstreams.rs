//! Verdicts on servers that call an API, in each upstream mode.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::bent::{PYTHON, source};
use crate::support::{Origin, Project, Run, repo, run, wait_until};

const HOST: &str = "https://api.example.test";
const FIXTURE: &str = "fixtures/forecast.json";
const ENV: &str = "env = 'API_BASE'";
const HARD_CODED: &str = "";
/// Waited out in full, yet long enough for Python to start on a busy machine.
const HANG: &str = "5s";

fn project(server: &str, url: &str, reached_by: &str) -> Project {
    let script = json!(repo("tests/subjects/upstream_server.py"));
    let project = Project::new();
    project.write(
        "smoke.toml",
        format!(
            "[upstream.api]\nurl = '{url}'\nfixtures = 'fixtures'\n{reached_by}\n\
             [[server]]\nname = 'weather'\nrun = ['python3', {script}, '{server}', '{url}']\n\
             upstream = ['api']\n"
        ),
    );
    project
}

fn fixture(path: &str) -> String {
    let response = json!({"json": {"days": ["old"]}});
    json!({"request": {"method": "GET", "path": path}, "responses": [response]}).to_string()
}

fn with_fixture(server: &str, url: &str, reached_by: &str) -> Project {
    let project = project(server, url, reached_by);
    project.write(FIXTURE, fixture("/forecast"));
    project
}

fn saved(project: &Project) -> Vec<String> {
    let entries = std::fs::read_dir(project.path("fixtures")).unwrap();
    let read = entries.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap());
    read.collect()
}

#[track_caller]
fn assert_ends(run: &Run, code: i32, status: &str, pattern: &str) {
    run.assert_finds(&format!("^{status} {pattern}"));
    assert_eq!(
        run.target("weather")["status"],
        status,
        "{:#?}",
        run.problems()
    );
    assert_eq!(run.code, code);
}

#[test]
fn fixtures_stand_in_by_default_with_or_without_a_variable() {
    for reached_by in [ENV, HARD_CODED] {
        with_fixture("careful", HOST, reached_by)
            .smoke(&["--strict"])
            .assert_clean()
            .assert_verified(1);
    }
}

#[test]
fn a_request_with_no_fixture_is_named_with_the_command_that_records_it() {
    let project = project("careful", HOST, ENV);
    project.write(FIXTURE, fixture("/other"));
    let run = project.smoke(&[]);
    assert_ends(
        &run,
        1,
        "fail",
        "upstream.fixture.*GET /forecast.*--upstream record",
    );
}

#[test]
fn a_missing_fixture_is_named_even_if_the_server_hides_it() {
    let project = project("pretends", HOST, ENV);
    project.write(FIXTURE, fixture("/other"));
    project
        .smoke(&[])
        .assert_finds("upstream.fixture.*GET /forecast");
}

#[test]
fn unusable_fixtures_fail_the_target() {
    let project = project("careful", HOST, ENV);
    let run = project.smoke(&["--upstream", "stand-in"]);
    assert_ends(&run, 1, "fail", "upstream.fixture.*has no fixtures");
    project.write(FIXTURE, "{");
    assert_ends(
        &project.smoke(&[]),
        1,
        "fail",
        "upstream.fixture.*forecast.json",
    );
}

#[test]
fn a_live_outage_is_a_skip_even_when_strict() {
    for answer in [
        "503",
        "429",
        "403,Retry-After:60",
        "403,X-RateLimit-Remaining:0",
    ] {
        let (origin, status) = (Origin::start(&[answer]), &answer[..3]);
        for reached_by in [ENV, HARD_CODED] {
            let project = with_fixture("careful", &origin.url, reached_by);
            let run = project.smoke(&["--upstream", "live", "--strict"]);
            assert_ends(&run, 0, "skip", &format!("upstream.outage.*{status}"));
        }
    }
}

#[test]
fn a_403_is_a_rate_limit_if_the_server_says_so() {
    let limited = "You have exceeded a secondary rate limit";
    for (answer, said, code, status, pattern) in [
        (
            "403",
            limited,
            0,
            "skip",
            "upstream.outage.*`api`.*403, a rate limit",
        ),
        ("403", "Forbidden", 1, "fail", "tool.call"),
        ("404", limited, 1, "fail", "tool.call"),
    ] {
        let origin = Origin::start(&[answer]);
        let project = project("careful", &origin.url, ENV);
        let body = format!(
            "
            def tools(self): return [tool('get_forecast', obj(), obj())]
            def forecast(self, a):
                import urllib.request
                try: urllib.request.urlopen(os.environ['API_BASE'] + '/forecast')
                except OSError: return refusal('{said}')"
        );
        let server = json!([&*PYTHON, "-BS", "-c", source("Server", &body)]);
        let config = project.read("smoke.toml");
        let (head, _) = config.split_once("run = ").unwrap();
        project.write(
            "smoke.toml",
            format!("{head}run = {server}\nupstream = ['api']"),
        );
        assert_ends(
            &project.smoke(&["--upstream", "live", "--strict"]),
            code,
            status,
            pattern,
        );
    }
}

#[test]
fn a_live_upstream_that_never_answers_is_not_the_servers_hang() {
    let origin = Origin::start(&["0"]);
    for reached_by in [ENV, HARD_CODED] {
        let run = project("careful", &origin.url, reached_by).smoke(&["--timeout", HANG]);
        assert_ends(&run, 0, "skip", "upstream.outage");
    }
}

#[test]
fn the_same_error_fails_while_the_upstream_is_healthy() {
    let origin = Origin::start(&["200"]);
    for reached_by in [ENV, HARD_CODED] {
        project("careful", &origin.url, reached_by)
            .smoke(&[])
            .assert_clean()
            .assert_verified(1);
        let run = project("buggy", &origin.url, reached_by).smoke(&[]);
        assert_ends(&run, 1, "fail", "tool.*No forecast");
    }
}

#[test]
fn down_skips_an_error_passes_a_result_and_fails_a_crash_or_a_hang() {
    let down = ["--upstream", "down", "--strict"];
    for reached_by in [ENV, HARD_CODED] {
        let run = project("careful", HOST, reached_by).smoke(&down);
        assert_ends(&run, 0, "skip", "upstream.outage");
    }
    project("pretends", HOST, ENV)
        .smoke(&down)
        .assert_clean()
        .assert_verified(1);
    assert_ends(
        &project("crashes", HOST, ENV).smoke(&down),
        1,
        "fail",
        ".*exited",
    );
    let run = project("hangs", HOST, ENV).smoke(&["--upstream", "down", "--timeout", HANG]);
    assert_ends(&run, 1, "fail", "tool.call.*in time");
}

#[test]
fn down_does_not_excuse_a_hang_before_any_request() {
    let flags = ["--upstream", "down", "--timeout", HANG];
    let run = project("hangs-before-it-asks", HOST, HARD_CODED).smoke(&flags);
    assert_ends(&run, 1, "fail", "tool.call.*in time");
}

#[test]
fn a_recording_holds_no_key_and_replays_offline_with_another() {
    let origin = Origin::start(&["200"]);
    let project = project("careful", &origin.url, ENV);
    let smoke = |mode, key| {
        let mut command = project.command(&["smoke", "--json", "-", "--upstream", mode]);
        run(command.env("API_KEY", key))
    };
    smoke("record", "the-real-key")
        .assert_clean()
        .assert_verified(1);
    let fixture: Value = serde_json::from_str(&saved(&project).concat()).unwrap();
    assert_eq!(
        fixture["responses"][0]["json"]["asked"],
        "/forecast?key=REDACTED"
    );
    assert!(!fixture.to_string().contains("the-real-key"));
    drop(origin);
    smoke("stand-in", "dummy").assert_clean().assert_verified(1);
}

#[test]
fn a_hard_coded_https_url_is_recorded_through_the_machines_own_proxy() {
    let project = project("asks-elsewhere", HOST, HARD_CODED);
    let hosts = ["api.example.test", "other.example.test"].map(String::from);
    let identity = rcgen::generate_simple_self_signed(hosts).unwrap();
    project.write("roots.pem", identity.cert.pem());
    project.write(
        "origin.pem",
        identity.cert.pem() + &identity.signing_key.serialize_pem(),
    );
    let origin = Origin::start(&["200", project.path("origin.pem").to_str().unwrap()]);

    let mut command = project.command(&["smoke", "--json", "-", "--upstream", "record"]);
    command.env("SSL_CERT_FILE", project.path("roots.pem"));
    command
        .env("HTTPS_PROXY", &origin.url)
        .env("NO_PROXY", "localhost");
    run(&mut command).assert_clean().assert_verified(1);
    assert_eq!(saved(&project).len(), 1);

    assert_ends(&project.smoke(&[]), 3, "skip", ".*other.example.test");
}

#[test]
fn a_failed_recording_or_an_outage_leaves_the_old_fixtures() {
    for (server, status, code) in [("buggy", "200", 1), ("careful", "503", 0)] {
        let origin = Origin::start(&[status]);
        let project = with_fixture(server, &origin.url, ENV);
        assert_eq!(project.smoke(&["--upstream", "record"]).code, code);
        assert_eq!(saved(&project), [fixture("/forecast")]);
    }
}

#[test]
fn an_interrupted_recording_leaves_the_old_fixtures() {
    use rustix::process::{Pid, Signal, kill_process};

    let origin = Origin::start(&["200"]);
    let project = with_fixture("stalls", &origin.url, ENV);
    let mut command = project.command(&["smoke", "--upstream", "record"]);
    let mut smoke = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| project.path("fetched").exists());
    kill_process(Pid::from_child(&smoke), Signal::INT).unwrap();
    assert_eq!(smoke.wait().unwrap().code(), Some(130));
    assert_eq!(saved(&project), [fixture("/forecast")]);
}

#[test]
fn a_runtime_that_cannot_be_intercepted_is_a_skip() {
    let run = with_fixture("own-roots", HOST, HARD_CODED).smoke(&[]);
    assert_ends(&run, 3, "skip", "upstream.intercept.*certificate");
    let run = with_fixture("no-proxy", HOST, HARD_CODED).smoke(&[]);
    assert_ends(&run, 3, "skip", "upstream.intercept.*proxy");
}

#[test]
fn a_bug_in_an_intercepted_server_is_still_a_failure() {
    for server in ["buggy", "broken-before-it-asks"] {
        let run = with_fixture(server, HOST, HARD_CODED).smoke(&[]);
        assert_ends(&run, 1, "fail", "tool");
    }
}

#[test]
fn a_careful_server_rides_out_bad_weather() {
    for reached_by in [ENV, HARD_CODED] {
        let run = with_fixture("careful", HOST, reached_by).smoke(&["--deep", "--strict"]);
        run.assert_clean().assert_verified(1);
        let checks = run.target("weather")["checks"].clone();
        let mut checks = checks.as_array().unwrap().iter();
        assert!(checks.any(|check| check["id"] == "upstream.weather"));
    }
}

#[test]
fn bad_weather_fails_a_crash_or_a_hang_and_warns_of_false_success() {
    with_fixture("crashes", HOST, ENV)
        .smoke(&[])
        .assert_clean()
        .assert_verified(1);
    let run = with_fixture("crashes", HOST, ENV).smoke(&["--deep"]);
    assert_ends(&run, 1, "fail", "upstream.weather.*a 503");
    let run = with_fixture("hangs-on503", HOST, ENV).smoke(&["--deep", "--timeout", HANG]);
    assert_ends(&run, 1, "fail", "upstream.weather.*a 503");
    let run = with_fixture("pretends", HOST, ENV).smoke(&["--deep"]);
    assert_ends(&run, 0, "warn", "upstream.weather.*success");
}

#[test]
fn in_bad_weather_the_usual_result_passes_and_a_broken_one_fails() {
    let deep = ["--deep", "--era", "modern"];
    with_fixture("remembers", HOST, ENV)
        .smoke(&deep)
        .assert_clean()
        .assert_verified(1);
    let run = with_fixture("garbles", HOST, ENV).smoke(&deep);
    assert_ends(&run, 1, "fail", r"upstream.weather.*\$.days");
}

#[test]
fn false_success_is_a_warning_even_where_the_fixture_is_empty_too() {
    let project = project("pretends", HOST, ENV);
    project.write(FIXTURE, fixture("/forecast").replace("\"old\"", ""));
    assert_ends(
        &project.smoke(&["--deep"]),
        0,
        "warn",
        "upstream.weather.*success",
    );
}

#[test]
fn an_outage_is_found_behind_a_request_to_a_healthy_upstream() {
    let second = Origin::start(&["503"]);
    let project = with_fixture("asks-two", HOST, ENV);
    let config = project
        .read("smoke.toml")
        .replace("['api']", "['api', 'second']");
    let url = &second.url;
    project.write(
        "smoke.toml",
        format!("{config}env.SECOND_URL = '{url}'\n[upstream.second]\nurl = '{url}'\n"),
    );
    assert_ends(
        &project.smoke(&["--strict"]),
        0,
        "skip",
        "upstream.outage.*`second`",
    );
}

#[test]
fn a_recording_that_the_server_went_around_says_so() {
    let origin = Origin::start(&["200"]);
    let run = project("no-proxy", &origin.url, HARD_CODED).smoke(&["--upstream", "record"]);
    assert_ends(&run, 0, "skip", "upstream.intercept.*nothing was recorded");
}
