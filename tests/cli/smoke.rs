//! `smoke` on a project of scripted servers: choosing, scheduling and exit statuses.

use crate::bent::{PYTHON, source};
use crate::support::{Project, run};

/// A project with one server for each name and body, and `extra` keys on each.
pub fn project(servers: &[(&str, &str)], extra: &str) -> Project {
    let project = Project::new();
    let mut config = String::new();
    for (name, body) in servers {
        project.write(&format!("{name}/server.py"), source("Server", body));
        config += &format!(
            "[[server]]\nname = '{name}'\ndir = '{name}'\nrun = [{:?}, '-S', 'server.py']\n{extra}\n",
            *PYTHON
        );
    }
    project.write("smoke.toml", config);
    project
}

const BROKEN: &str = "def forecast(self, a): return refusal('oops')";

#[test]
fn a_failure_shows_its_cause_and_a_command_that_reruns_it() {
    let project = project(
        &[("good", "pass"), ("bad", BROKEN)],
        "args.get_forecast = { latitude = 1, longitude = 2 }",
    );
    let all = project.run(&["smoke", "--era", "legacy"]);
    assert_eq!(all.code, 1);
    assert!(
        all.stdout.contains("oops")
            && all
                .stdout
                .contains("1 passed, 0 warned, 0 skipped, 1 failed; 3 of 4 tools verified"),
        "{all:?}"
    );
    let line = all
        .stdout
        .lines()
        .find_map(|line| line.trim().strip_prefix("rerun: "))
        .unwrap();
    let words = shlex::split(line).unwrap();
    assert_eq!(words[1..], ["smoke", "bad", "--era", "legacy"]);
    assert_eq!(
        project.smoke(&["bad"]).report()["targets"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    project.smoke(&["good"]).assert_only(&[]);
}

#[test]
fn the_line_of_config_in_a_skip_can_be_pasted() {
    let project = project(&[("a", BROKEN)], "");
    let problems = project.smoke(&[]).problems();
    let line = problems[0]
        .lines()
        .next()
        .unwrap()
        .split("that work: ")
        .nth(1)
        .unwrap();
    project.write("smoke.toml", project.read("smoke.toml") + line);
    project
        .smoke(&[])
        .assert_only(&["fail tool.call get_forecast"]);
}

#[test]
fn strict_fails_on_a_skip() {
    let project = project(&[("a", BROKEN)], "");
    assert_eq!(
        (project.smoke(&[]).code, project.smoke(&["--strict"]).code),
        (0, 1)
    );
}

#[test]
fn an_unknown_name_or_language_is_a_usage_error_with_a_suggestion() {
    let project = project(&[("weather", "pass")], "");
    for (args, suggestion) in [
        (&["wether"][..], "`weather`"),
        (&["--lang", "pyhton"], "`python`"),
    ] {
        let refused = project.smoke(args);
        assert!(
            refused.code == 2 && refused.stderr.contains(suggestion),
            "{refused:?}"
        );
    }
}

#[test]
fn the_config_is_found_from_a_folder_below() {
    let project = project(&[("a", "pass")], "expect_tools = ['get_tides']");
    run(project
        .command(&["smoke", "--json", "-"])
        .current_dir(project.path("a")))
    .assert_only(&["fail tool.expected get_tides"]);
}

#[test]
fn time_in_the_queue_does_not_count() {
    let slow = "def run(self): time.sleep(1.2); super().run()";
    let project = project(
        &[
            ("a", slow),
            ("b", slow),
            ("c", slow),
            ("d", slow),
            ("e", slow),
        ],
        "timeout = '5s'",
    );
    project
        .smoke(&["--jobs", "1"])
        .assert_only(&[])
        .assert_verified(10);
}

#[test]
fn jobs_run_together_up_to_the_limit() {
    let meets_the_other = "
        def run(self):
            open('here', 'w').close()
            while not (os.path.exists('../a/here') and os.path.exists('../b/here')): time.sleep(0.01)
            super().run()";
    let servers = [("a", meets_the_other), ("b", meets_the_other)];
    project(&servers, "writable = ['a/here', 'b/here']")
        .smoke(&["--jobs", "2"])
        .assert_only(&[]);
    let alone = project(&servers, "timeout = '3s'").smoke(&["--jobs", "1"]);
    assert_eq!(alone.target("a")["status"], "fail");
}

#[test]
fn a_run_in_which_no_target_ran_is_not_green() {
    let project = project(&[("a", "pass")], "env = { KEY = '${MCP_SMOKE_NOT_SET}' }");
    let skipped = project.smoke(&[]);
    skipped.assert_finds("^skip run.variables .*MCP_SMOKE_NOT_SET");
    assert_eq!(skipped.code, 2);
}

#[test]
#[cfg(debug_assertions)]
fn a_panic_fails_one_target_and_the_rest_is_reported() {
    let run = serde_json::json!([crate::support::BINARY, "mock"]);
    let server = |name| format!("[[server]]\nname = '{name}'\nrun = {run}\n");
    let project = Project::with(&[("smoke.toml", &(server("a") + &server("b")))]);
    let mut command = project.command(&["smoke", "--json", "-"]);
    let run = crate::support::run(command.env("MCP_SMOKE_PANIC_IN", "a"));
    run.assert_only(&["fail run.internal : an internal error"]);
    assert_eq!(run.target("b")["status"], "pass");
}
