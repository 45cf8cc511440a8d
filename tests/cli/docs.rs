//! Runs the commands and loads the configs that the README and the manual show.

#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::bent::{PYTHON, source};
use crate::support::{BINARY, Project, repo, run};

/// Commands for this checkout, which tests/real and `.ci/run` run, and the benchmark.
const RUN_ELSEWHERE: [&str; 3] = [
    "cargo run -- smoke ",
    "cargo test ",
    "python3 tests/bench/run.py",
];

/// Lists the tools of the server on its command line, by way of the scripted client.
const CLIENT: &str = "
    def start(self):
        sys.argv[1:] = ['', *([sys.executable] if sys.argv[1].endswith('.py') else []), *sys.argv[1:]]
        super().start()";

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(repo("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain([repo("README.md")])
        .collect()
}

fn samples(page: &Path, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let fence = format!("```{language}\n");
    let blocks = text.split(&fence).skip(1);
    blocks
        .map(|block| block.split("```").next().unwrap().to_owned())
        .collect()
}

/// A process that has printed its first line, and is ended on drop.
struct Running(Child, String);

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let first = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self(child, first)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// A reader's project, with the programs that the samples name.
fn reader() -> Project {
    let project = Project::new();
    let asks_its_upstream = "
        def forecast(self, a):
            import urllib.request
            if 'NWS_API_BASE' in os.environ: urllib.request.urlopen(os.environ['NWS_API_BASE'] + '/forecast')
            return super().forecast(a)";
    project
        .write("weather.py", source("Server", asks_its_upstream))
        .write("client.py", source("Client", CLIENT))
        .script("weather-port", "exec python weather.py")
        .script("bin/python", &format!("exec '{}' \"$@\"", *PYTHON))
        .script("bin/mcp-smoke", &format!("exec '{BINARY}' \"$@\""))
        .script("bin/my-client", "exec python client.py \"$@\"")
        .write("http_client.py", format!(
            "import runpy, sys\nsys.path.insert(0, {:?})\nsys.argv[1:] = sys.argv[-1], 'modern'\nrunpy.run_module('faulty_http_client')",
            repo("tests/subjects")
        ))
        .write(".vscode/mcp.json", r#"{"servers": {"weather": {"command": "python", "args": ["weather.py"]}}}"#)
        // Enough of a server on an SDK for `init` to find.
        .write("server/package.json", r#"{"name": "notes", "bin": "index.js", "peerDependencies": {"@modelcontextprotocol/server": "*"}, "peerDependenciesMeta": {"@modelcontextprotocol/server": {"optional": true}}}"#)
        .write("server/index.js", "const sdk = () => new (require('@modelcontextprotocol/server').McpServer)(require('@modelcontextprotocol/server/stdio'));\nrequire('child_process').spawn('mcp-smoke', ['mock'], { stdio: 'inherit' });");
    project
}

fn shell(project: &Project, line: &str) -> Command {
    let mut shell = Command::new("sh");
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    shell
        .args(["-c", &format!("exec {line}")])
        .current_dir(project.path(""))
        .env("PATH", path)
        .env_remove("GITHUB_ACTIONS");
    shell
}

#[test]
fn every_command_succeeds() {
    let origin = Running::start(
        Command::new(&*PYTHON)
            .arg(repo("tests/subjects/upstream_origin.py"))
            .arg("200"),
    );
    let mut ran = 0;
    for page in pages() {
        let project = reader();
        if page.ends_with("upstreams.md") {
            let loopback = format!("http://127.0.0.1:{}", origin.1);
            project.write(
                "smoke.toml",
                samples(&page, "toml")[0].replace("https://api.weather.gov", &loopback),
            );
        }
        for block in samples(&page, "sh") {
            if block.starts_with("mcp-smoke init") {
                let _ = std::fs::remove_file(project.path("smoke.toml"));
            }
            for line in block
                .lines()
                .filter(|line| !RUN_ELSEWHERE.iter().any(|start| line.starts_with(start)))
            {
                ran += 1;
                if line.contains("until Ctrl-C") {
                    assert!(
                        Running::start(&mut shell(&project, line))
                            .1
                            .starts_with("http://127.0.0.1:")
                    );
                } else {
                    let done = run(&mut shell(&project, line));
                    assert_eq!(
                        done.code,
                        0,
                        "{}: {line}\n{}{}",
                        page.display(),
                        done.stdout,
                        done.stderr
                    );
                }
            }
        }
    }
    assert!(ran > 15, "only {ran} commands were found");
}

#[test]
fn every_config_loads() {
    let configs: Vec<_> = pages()
        .iter()
        .flat_map(|page| samples(page, "toml"))
        .collect();
    assert!(configs.len() > 8);
    for config in configs {
        let project = Project::new();
        // A fragment is completed with a target.
        let has_target = config.contains("[[server]]") || config.contains("[[client]]");
        let target = if has_target {
            ""
        } else {
            "[[server]]\nname = 'a'"
        };
        project
            .write("app/smoke.toml", format!("{config}{target}"))
            .write("app/go.mod", "")
            .write("shared/data", "");
        for dir in config.split("dir = \"").skip(1) {
            project.write(
                &format!("app/{}/go.mod", dir.split('"').next().unwrap()),
                "",
            );
        }
        assert_eq!(
            project.run(&["list", "--config", "app/smoke.toml"]).stderr,
            "",
            "{config}"
        );
    }
}

#[test]
fn every_host_entry_starts_a_sound_server() {
    let entries: Vec<_> = pages()
        .iter()
        .flat_map(|page| samples(page, "json"))
        .filter(|it| it.contains("mcpServers"))
        .collect();
    assert!(entries.len() >= 2);
    for entry in entries {
        let project = reader();
        project.write(
            "smoke.toml",
            "[[server]]\nname = 'weather'\nrun = 'python weather.py'",
        );
        let host: Value = serde_json::from_str(&entry.replace("/path/to/", "")).unwrap();
        let server = host["mcpServers"]
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap();
        let words = [&server["command"]]
            .into_iter()
            .chain(server["args"].as_array().unwrap());
        let line = shlex::try_join(words.map(|word| word.as_str().unwrap())).unwrap();
        run(&mut shell(
            &project,
            &format!("mcp-smoke check --json - -- {line}"),
        ))
        .assert_only(&[]);
    }
}

#[test]
fn the_fixture_and_report_samples_are_read() {
    let project = reader();
    project.write(
        "smoke.toml",
        &samples(&repo("docs/upstreams.md"), "toml")[0],
    );
    project.write(
        "fixtures/nws/job.json",
        &samples(&repo("docs/upstreams.md"), "json")[0],
    );
    let passed = run(&mut shell(&project, "mcp-smoke smoke --json - --call none"));
    passed.assert_only(&[]);
    project.write("report.json", &samples(&repo("docs/reports.md"), "json")[0]);
    project
        .run(&["report", "report.json", "--json", "-"])
        .assert_only(&["fail tool.output get_alerts"]);
}

#[test]
fn every_relative_link_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([\w./-]+)(?:#[\w-]+)?\)").unwrap();
    for page in pages() {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            assert!(
                page.with_file_name(&found[1]).exists(),
                "{}: {}",
                page.display(),
                &found[1]
            );
        }
    }
}
