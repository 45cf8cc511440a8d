//! The samples of files: configs, entries for a host, fixtures and reports.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::reader::{self, shell};
use crate::samples::{Kind, Sample, all, first};
use crate::support::{BINARY, Project, Run, mcp_smoke, run};

fn parsed(sample: &Sample) -> Value {
    serde_json::from_str(&sample.text).unwrap_or_else(|error| panic!("{sample:?}{error}"))
}

/// Both the binary and its schema for editors accept `config`, given the folders that it names.
fn assert_loads(sample: &Sample, config: &str) {
    static SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
        jsonschema::validator_for(&run(&mut mcp_smoke(&["schema"])).report()).unwrap()
    });
    let project = Project::with(&[
        ("app/smoke.toml", config),
        ("app/go.mod", ""),
        ("shared/data", ""),
    ]);
    for dir in config.split("dir = \"").skip(1) {
        project.write(
            &format!("app/{}/go.mod", dir.split('"').next().unwrap()),
            "",
        );
    }
    let listed = project.run(&["list", "--config", "app/smoke.toml"]);
    assert_eq!((listed.code, &*listed.stderr), (0, ""), "{sample:?}");
    let table: Value = toml::from_str(config).unwrap();
    assert!(SCHEMA.is_valid(&table), "{sample:?}");
}

#[test]
fn every_config_loads() {
    for sample in all(Kind::Config) {
        let server = "[[server]]\nname = 'a'\n";
        let config = match &sample.text {
            text if text.starts_with("[[server.test]]") => format!("{server}{text}"),
            text if text.contains("[[") => text.clone(),
            text => format!("{text}{server}"),
        };
        assert_loads(sample, &config);
    }
}

/// A config that has `setting` in the table to which its key belongs.
fn config_with(setting: &str) -> String {
    let port = if setting.contains("{port}") {
        "{port}"
    } else {
        ""
    };
    let target = format!("name = 'a'\nrun = 'a {port}'");
    let test = "[[server.test]]\nname = 'a'";
    match setting.split([' ', '.']).next().unwrap() {
        "exclude" => format!("{setting}\n[[server]]\n{target}"),
        "standalone" => format!("[[client]]\n{target}\n{setting}"),
        "error" | "retry" | "always" | "contains" | "not_contains" => {
            format!("[[server]]\n{target}\n{test}\nsteps = [{{ call = 'a', {setting} }}]")
        }
        "allow" => format!("[[server]]\n{target}\n{test}\nsteps = [{{ call = 'a' }}]\n{setting}"),
        _ => format!("[[server]]\n{target}\n{setting}"),
    }
}

#[test]
fn every_setting_in_a_sentence_loads() {
    for sample in all(Kind::Setting) {
        let setting = sample.text.replace("\"ID\"", "\"wire.framing\"");
        assert_loads(sample, &config_with(&setting));
    }
}

#[test]
fn the_chat_config_holds_a_whole_conversation() {
    let project = reader::project();
    project
        .copy_from_repo(&["helpers/upstream/anthropic"])
        .write("smoke.toml", &first(Kind::Config, "docs/clients.md").text);
    let deep = run(&mut shell(&project, "mcp-smoke smoke --deep --json -"));
    assert!(deep.assert_clean().stdout.contains("chat.result"));
}

#[test]
fn every_host_entry_starts_a_sound_server() {
    for sample in all(Kind::HostEntry) {
        for server in parsed(sample)["mcpServers"].as_object().unwrap().values() {
            let words =
                std::iter::once(&server["command"]).chain(server["args"].as_array().unwrap());
            let line = shlex::try_join(words.map(|word| word.as_str().unwrap())).unwrap();
            let needs = if line.contains(" serve") {
                "--args run={}"
            } else {
                "--writable snapshots"
            };
            let check = format!(
                "mcp-smoke check --strict {needs} -- {}",
                line.replace("/path/to/", "")
            );
            sample.assert_succeeded(&run(&mut shell(&reader::configured(), &check)));
        }
    }
}

/// Tests a server that starts only if the stand-in gives it each response in turn.
fn fetch(fixture: &Value) -> Run {
    let script = "
import json, os, sys, urllib.parse, urllib.request
fixture = json.load(open('fixtures/it.json'))
request = fixture['request']
url = os.environ['API'] + request['path'] + '?' + urllib.parse.urlencode(request.get('query', {}), True)
for wanted in fixture['responses']:
    got = urllib.request.urlopen(urllib.request.Request(url, method=request['method']))
    assert (got.status, json.load(got)) == (wanted.get('status', 200), wanted['json'])
os.execv(sys.argv[1], [sys.argv[1], 'mock'])";
    let command = json!(["python3", "-c", script, BINARY]);
    let config = format!(
        "[upstream.api]\nurl = 'https://api.example.com'\nenv = 'API'\nfixtures = 'fixtures'
        [[server]]\nname = 'a'\nupstream = 'api'\nrun = {command}"
    );
    Project::with(&[
        ("smoke.toml", &config),
        ("fixtures/it.json", &fixture.to_string()),
    ])
    .run(&["smoke", "--strict", "--upstream", "stand-in"])
}

#[test]
fn every_fixture_is_served() {
    for sample in all(Kind::Fixture) {
        sample.assert_succeeded(&fetch(&parsed(sample)));
    }
}

/// Whether `whole` has every field of `part`, with the same value.
fn holds(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, it)| holds(&whole[key], it)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .all(|(at, it)| holds(&whole[at], it)),
        _ => whole == part,
    }
}

#[test]
fn every_report_is_read_and_written_again_without_loss() {
    for sample in all(Kind::Report) {
        let project = Project::with(&[("report.json", &sample.text)]);
        let written = project.run(&["report", "report.json", "--json", "-"]);
        assert!(
            holds(&written.report(), &parsed(sample)),
            "{sample:?}{}",
            written.stdout
        );
    }
}
