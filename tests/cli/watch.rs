//! `smoke --watch`.

#![cfg(unix)]

use std::process::Stdio;
use std::time::{Duration, Instant};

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
        let mut command = project.command(&["smoke", "--watch", "--json", "a/report.json"]);
        let _process = Background::start(command.stdout(Stdio::null()).stderr(Stdio::null()));
        Self { _process, project }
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
fn an_edit_during_a_run_is_not_lost() {
    let watching = Watching::start("sh word.sh | grep -q y || { echo 'echo y' > word.sh; exit; }");
    watching.await_file("runs/a-1-y");
}

#[test]
fn a_subject_that_writes_code_does_not_keep_it_running() {
    let watching = Watching::start("echo $$ > generated.py");
    watching.settle_after("runs/b-1-x");
    let start = Instant::now();
    let mut last = watching.last_runs();
    loop {
        std::thread::sleep(QUIET);
        let now = watching.last_runs();
        if now == last {
            break;
        }
        last = now;
        assert!(
            start.elapsed() < Duration::from_secs(30),
            "it never came to rest"
        );
    }
}
