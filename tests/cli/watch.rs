//! `smoke --watch`.

use std::fs::File;
use std::process::Stdio;
use std::time::Duration;

use crate::support::{Background, Project, wait_until};

/// Long enough for a needless run to show.
const QUIET: Duration = Duration::from_millis(900);

struct Watching {
    _process: Background,
    project: Project,
}

impl Watching {
    /// Each target's build, subject and our own report all write into the watched folders.
    fn start(subject: &str) -> Self {
        let project = Project::new();
        for name in ["a", "b"] {
            let script = format!(
                "echo $$ > state.txt; {subject}\necho > ../runs/{name}-$(cat edition.txt)-$(sh word.sh)\n"
            );
            project
                .write(&format!("{name}/source.sh"), script)
                .write(&format!("{name}/word.sh"), "echo x")
                .write(&format!("{name}/edition.txt"), "1");
        }
        project
            .write("runs/.keep", "")
            .write("smoke.toml", target("a") + &target("b"));
        Self::of(project)
    }

    fn of(project: Project) -> Self {
        let log = File::create(project.path("a/said.txt")).unwrap();
        let mut command = project.command(&["smoke", "--watch", "--json", "a/report.json"]);
        let _process = Background::start(command.stdout(Stdio::null()).stderr(log));
        Self { _process, project }
    }

    /// Waits until it has found that the runs themselves write `name`, and has come to rest.
    #[track_caller]
    fn await_echo(&self, name: &str) {
        let note = format!("note: {name} changes during every run");
        let is_at_rest = |said: String| said.contains(&note) && said.ends_with("stops\n");
        wait_until(|| is_at_rest(self.project.read("a/said.txt")));
    }

    #[track_caller]
    fn await_file(&self, name: &str) {
        wait_until(|| self.project.path(name).exists());
    }

    /// Waits for the run that writes `name` to end, and says which process last ran each target.
    #[track_caller]
    fn settle_after(&self, name: &str) -> [String; 2] {
        self.await_file(name);
        self.await_file("a/report.json");
        std::thread::sleep(QUIET);
        self.last_runs()
    }

    fn last_runs(&self) -> [String; 2] {
        ["a/state.txt", "b/state.txt"].map(|name| self.project.read(name))
    }
}

fn target(name: &str) -> String {
    format!(
        "[[server]]\nname = '{name}'\ndir = '{name}'\nbuild = 'sh -c \"(cat source.sh; echo \\# $$) > out.sh\"'\nrun = 'sh out.sh'\n"
    )
}

#[test]
fn reruns_only_what_was_edited_and_not_for_its_own_files() {
    let watching = Watching::start("");
    watching.await_echo("b/state.txt");
    let first = watching.settle_after("runs/b-1-x");
    std::thread::sleep(QUIET);
    assert_eq!(watching.last_runs(), first);

    watching.project.write("a/edition.txt", "2");
    let second = watching.settle_after("runs/a-2-x");
    assert_eq!(second[1], first[1]);

    watching.project.write("c/source.sh", "echo > ../runs/c\n");
    let config = watching.project.read("smoke.toml") + &target("c");
    watching.project.write("smoke.toml", config);
    watching.await_file("runs/c");
}

#[test]
fn an_edit_of_an_api_description_or_of_a_file_that_it_names_runs_the_server_again() {
    let description = |paths: &str| format!("{{\"openapi\": \"3.1.0\", \"paths\": {paths}}}");
    let config = "[upstream.api]\nurl = 'https://api.test'\nopenapi = 'specs/api.json'\n\
                  [[server]]\nname = 'a'\ndir = 'a'\nbuild = []\nrun = 'sh run.sh'\nupstream = 'api'";
    let watching = Watching::of(Project::with(&[
        ("smoke.toml", config),
        ("specs/api.json", &description("{}")),
        ("specs/item.json", "{}"),
        (
            "a/run.sh",
            "cd ..; echo > runs/$(cat specs/* | wc -c | tr -d ' ')",
        ),
        ("runs/.keep", ""),
    ]));
    let await_run = || {
        let sizes = ["specs/api.json", "specs/item.json"].map(|it| watching.project.read(it).len());
        watching.await_file(&format!("runs/{}", sizes[0] + sizes[1]));
    };
    await_run();
    watching.project.write(
        "specs/api.json",
        description(r#"{"/a": {"$ref": "item.json"}}"#),
    );
    await_run();
    watching.project.write("specs/item.json", r#"{"get": {}}"#);
    await_run();
}

#[test]
fn an_edit_during_a_run_is_not_lost() {
    let watching = Watching::start("sh word.sh | grep -q y || { echo 'echo y' > word.sh; exit; }");
    watching.await_file("runs/a-1-y");
}

#[test]
fn a_subject_that_writes_code_does_not_keep_it_running() {
    let watching = Watching::start("echo $$ > generated.py");
    watching.await_echo("b/generated.py");
    let last = watching.settle_after("runs/b-1-x");
    std::thread::sleep(QUIET * 2);
    assert_eq!(watching.last_runs(), last);
}

#[test]
fn no_save_is_lost_when_one_comes_during_each_run() {
    // Each run reads the file, says so, and lasts until the next save.
    let subject = "n=$(cat $1); touch ../read-$n; while [ $(cat $1) = $n ] && [ $n != 5 ]; do sleep 0.05; done";
    for file in ["code.py", "data.json", "private.json"] {
        let project = Project::with(&[(".gitignore", "private*"), ("a/s.sh", subject)]);
        let config = format!("[[server]]\nname = 'a'\ndir = 'a'\nrun = 'sh s.sh {file}'");
        let file = format!("a/{file}");
        project.write("smoke.toml", config).write(&file, "0");
        let watching = Watching::of(project);
        for number in 0..5 {
            watching.await_file(&format!("read-{number}"));
            watching.project.write("draft", (number + 1).to_string());
            std::fs::rename(watching.project.path("draft"), watching.project.path(&file)).unwrap();
        }
        watching.await_file("read-5");
    }
}

#[test]
fn the_report_keeps_the_targets_that_were_not_run_again() {
    let config = ["a", "b"]
        .map(|name| format!("[[server]]\nname = '{name}'\ndir = '{name}'\nrun = 'sh s.sh'\n"));
    let project = Project::with(&[
        ("a/s.sh", "echo one >&2"),
        ("b/s.sh", "echo standing >&2"),
        ("smoke.toml", &config.concat()),
    ]);
    let watching = Watching::of(project);
    watching.await_file("a/report.json");
    watching.project.write("a/s.sh", "echo edited >&2");
    wait_until(|| watching.project.read("a/report.json").contains("edited"));
    assert!(watching.project.read("a/report.json").contains("standing"));
}
