//! The samples of GitHub workflows, played step by step on a stand-in for a runner.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Map, Value, json};

use crate::reader;
use crate::samples::{Kind, Sample, all};
use crate::support::github::{bash, download, release, runner, script};
use crate::support::{Project, read_repo, run, turn};

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// The values of expressions, such as `matrix.k`.
type Context = BTreeMap<String, String>;

/// A list of steps is given a job, and a list of jobs a trigger.
fn whole(sample: &Sample) -> Value {
    let parsed = yaml_serde::from_str(&sample.text);
    let mut workflow: Value = parsed.unwrap_or_else(|error| panic!("{sample:?}{error}"));
    if workflow.get("jobs").is_none() {
        workflow["runs-on"] = json!("ubuntu-latest");
        workflow = json!({"jobs": {"only": workflow}});
    }
    if workflow.get("on").is_none() {
        workflow["on"] = json!("push");
    }
    workflow
}

fn fields(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

fn expand(value: &Value, context: &Context) -> String {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    let expression = regex::Regex::new(r"\$\{\{ (?:fromJSON\()?(.*?)\)? \}\}").unwrap();
    let look_up = |found: &regex::Captures| {
        let known = context.get(&found[1]);
        known
            .unwrap_or_else(|| panic!("{} is not in {context:#?}", &found[0]))
            .clone()
    };
    expression.replace_all(&text, look_up).into_owned()
}

/// The values of `matrix` for each run of a job.
fn matrix(job: &Value, context: &Context) -> Vec<Value> {
    let mut matrix = job["strategy"]["matrix"].clone();
    if matrix.is_string() {
        matrix = serde_json::from_str(&expand(&matrix, context)).unwrap();
    }
    match fields(&matrix).iter().collect::<Vec<_>>()[..] {
        [] => vec![json!({})],
        [(key, Value::Array(rows))] if key == "include" => rows.clone(),
        [(key, Value::Array(values))] => values.iter().map(|it| json!({key: it})).collect(),
        _ => panic!("no stand-in for the matrix {matrix}"),
    }
}

/// One run of a job.
struct Job<'a> {
    sample: &'a Sample,
    runner: Project,
    workspace: Project,
    artifacts: &'a mut BTreeMap<String, String>,
    context: Context,
}

impl Job<'_> {
    fn step(&mut self, step: &Value) {
        let input = |name: &str| expand(&step["with"][name], &self.context);
        let action = step["uses"].as_str().map(|it| it.split_once('@').unwrap());
        match action {
            None => self.script(step),
            Some(("OWNER/mcp-smoke", "main")) => self.our_action(&step["with"]),
            Some(("actions/checkout", _)) => {
                self.workspace = reader::configured();
                // Only the action may put it on the PATH.
                std::fs::remove_file(self.workspace.path("bin/mcp-smoke")).unwrap();
            }
            Some(("actions/upload-artifact", _)) => {
                self.artifacts
                    .insert(input("path"), self.workspace.read(&input("path")));
            }
            Some(("actions/download-artifact", _)) if input("merge-multiple") == "true" => {
                for (file, content) in &*self.artifacts {
                    self.workspace.write(file, content);
                }
            }
            _ => panic!("{:?}no stand-in for {step}", self.sample),
        }
    }

    fn run_in(&self, folder: &str, command: &mut Command) {
        let added = self.runner.read("temp/path").replace('\n', ":");
        command
            .current_dir(self.workspace.path(folder))
            .env("PATH", added + &self.workspace.first_on_path("bin"))
            .env("GITHUB_WORKSPACE", self.workspace.path(""))
            .env("GITHUB_STEP_SUMMARY", self.runner.path("temp/summary"))
            .envs([("CI", "true"), ("GITHUB_ACTIONS", "true")]);
        self.sample.assert_succeeded(&run(command));
    }

    fn script(&mut self, step: &Value) {
        self.runner.write("temp/output", "");
        self.run_in(
            "",
            bash(&self.runner).args(["-ec", &expand(&step["run"], &self.context)]),
        );
        for line in self.runner.read("temp/output").lines() {
            let (name, value) = line.split_once('=').unwrap();
            let id = step["id"].as_str().unwrap();
            self.context
                .insert(format!("steps.{id}.outputs.{name}"), value.to_owned());
        }
    }

    fn our_action(&self, with: &Value) {
        let action: Value = yaml_serde::from_str(&read_repo("action.yml")).unwrap();
        let declared = fields(&action["inputs"]);
        for name in fields(with).keys() {
            assert!(
                declared.contains_key(name),
                "{:?}action.yml has no input `{name}`",
                self.sample
            );
        }
        let input = |name| {
            expand(
                with.get(name).unwrap_or(&declared[name]["default"]),
                &self.context,
            )
        };
        // At a branch the action would build itself, which takes minutes.
        release(&self.runner, TAG, &reader::binary()).assert_succeeded();
        download(&self.runner, TAG).assert_succeeded();
        let args = input("args");
        if !args.is_empty() {
            self.run_in(
                &input("working-directory"),
                script(&self.runner, "run")
                    .envs([("ACTION_ARGS", args), ("ACTION_BASE", input("base"))]),
            );
        }
    }
}

#[test]
fn every_job_of_every_workflow_succeeds() {
    for sample in all(Kind::Workflow) {
        let (mut artifacts, mut needs) = (BTreeMap::new(), Context::new());
        for (name, job) in fields(&whole(sample)["jobs"]) {
            let rows = matrix(&job, &needs);
            assert!(!rows.is_empty(), "{sample:?}{name} never runs");
            for row in rows {
                let mut context = needs.clone();
                for (key, value) in fields(&row) {
                    context.insert(format!("matrix.{key}"), expand(&value, &needs));
                }
                let (runner, workspace, artifacts) = (runner(), Project::new(), &mut artifacts);
                runner.write("temp/path", "");
                let mut running = Job {
                    sample,
                    runner,
                    workspace,
                    artifacts,
                    context,
                };
                for step in job["steps"].as_array().unwrap() {
                    running.step(step);
                }
                for (key, value) in fields(&job["outputs"]) {
                    needs.insert(
                        format!("needs.{name}.outputs.{key}"),
                        expand(&value, &running.context),
                    );
                }
            }
        }
    }
}

#[test]
#[ignore = "fetches and builds actionlint"]
fn every_workflow_passes_actionlint() {
    let _turn = turn();
    let lint = read_repo(".ci/lint");
    let pinned = lint
        .split_whitespace()
        .find(|word| word.contains("/actionlint@"));
    for sample in all(Kind::Workflow) {
        let project = Project::new();
        project.write("sample.yml", yaml_serde::to_string(&whole(sample)).unwrap());
        let mut go = Command::new("go");
        go.args(["run", pinned.unwrap(), "sample.yml"])
            .current_dir(project.path(""));
        sample.assert_succeeded(&run(&mut go));
    }
}
