//! Runs that verify nothing, or do not finish, are not green in any format.

use rustix::process::{Pid, Signal, kill_process};

use crate::bent::{PYTHON, source};
use crate::support::{Project, run, wait_until};

const REFUSES: &str = "
    def tools(self): return [tool('get_note', obj())]
    def get_note(self): return refusal('There is no such note')";

fn project(body: &str, more: &str) -> Project {
    let server = |name| {
        format!(
            "[[server]]\nname = '{name}'\nrun = '{} -BS {name}.py'\n",
            *PYTHON
        )
    };
    Project::with(&[
        ("smoke.toml", &(server("good") + &server("s") + more)),
        ("good.py", &source("Server", "pass")),
        ("s.py", &source("Notes", body)),
    ])
}

#[test]
fn one_server_with_nothing_verified_is_red_everywhere() {
    let project = project(REFUSES, "");
    let mut command = project.command(&["smoke", "--junit=r.xml", "--html=r.html"]);
    let whole = run(command.envs([("GITHUB_ACTIONS", "true"), ("GITHUB_STEP_SUMMARY", "md")]));
    let advice = "nothing was verified on s; give a tool arguments that work";
    assert_eq!(whole.code, 3, "{whole:#?}");
    assert!(whole.stdout.lines().last().unwrap().contains(advice));
    assert_eq!(whole.stdout.matches("::error ").count(), 1);
    assert_eq!(project.read("r.xml").matches("<failure ").count(), 1);
    assert!(project.read("r.html").contains(advice) && project.read("md").contains(advice));

    let shard = |part, file| {
        project
            .run(&["smoke", "--shard", part, "--json", file])
            .code
    };
    assert_eq!([shard("1/2", "1.json"), shard("2/2", "2.json")], [0, 3]);
    assert_eq!(project.run(&["report", "1.json", "2.json"]).code, 3);
}

#[test]
fn a_run_that_was_asked_for_less_says_what_it_did() {
    let project = project(REFUSES, "");
    for (flag, said) in [
        ("--call=none", "2 listed, 0 failed in"),
        ("--build-only", "2 built, 0 failed in"),
    ] {
        let done = project.run(&["smoke", flag]);
        let last = done.assert_succeeded().stdout.lines().last().unwrap();
        assert!(last.starts_with(said), "{done:#?}");
        assert!(
            !done.stdout.contains("skip") && !done.stdout.contains("pass"),
            "{done:#?}"
        );
    }
    project.write(
        "smoke.toml",
        project.read("smoke.toml") + "except.get_note = 'it is slow'",
    );
    project.run(&["smoke"]).assert_succeeded();
}

#[test]
fn a_test_that_expects_only_errors_verifies_no_tool() {
    let test = "[[server.test]]\nname = 't'\nsteps = [{ call = 'get_note', error = true }]";
    let project = project(REFUSES, test);
    assert_eq!(project.smoke(&["s"]).code, 3);
    project.smoke(&["s", "--test=t"]).assert_succeeded();
}

#[test]
fn a_test_whose_name_starts_with_a_dash_can_be_run_again() {
    let project = project(
        REFUSES,
        "[[server.test]]\nname = '-x'\nsteps = [{ call = 'get_note' }]",
    );
    let rerun = project.smoke(&["s"]).target("s")["rerun"]
        .as_str()
        .unwrap()
        .to_owned();
    let words = shlex::split(&rerun).unwrap();
    let again = project.run(&Vec::from_iter(words[1..].iter().map(String::as_str)));
    assert!(again.code == 1 && rerun.contains("--test"), "{again:#?}");
}

#[test]
fn an_interrupted_run_reports_the_failures_that_it_had_found() {
    let hangs = "
        def tools(self): return [tool('get_note', obj())]
        def get_note(self): open('waiting', 'w').close(); time.sleep(60)";
    let project = project(hangs, "");
    project.write("good.py", "raise SystemExit('broken')");
    let mut command = project.command(&["smoke", "-j1", "--json=r.json", "--junit=r.xml"]);
    let child = command
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| project.path("waiting").exists());
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&ended.stdout).contains("incomplete"));
    let again = project.run(&["report", "r.json", "--json=-"]);
    again.assert_only(&["fail server.open.*broken", "skip run.missing"]);
    assert_eq!(again.report()["incomplete"], true);
    assert_eq!(project.read("r.xml").matches("<failure ").count(), 2);
}

#[test]
fn an_interrupted_server_keeps_the_failures_of_its_earlier_calls() {
    let body = "
        def tools(self): return [tool('get_a', obj()), tool('get_b', obj())]
        def get_a(self): return refusal('rows is not a function')
        def get_b(self): open('waiting', 'w').close(); time.sleep(60)";
    for words in [
        &["smoke", "s"][..],
        &["check", "--", &PYTHON, "-BS", "s.py"],
    ] {
        let project = project(body, "");
        let mut command = project.command(&[words[0], "--json=r.json"]);
        let child = command
            .args(&words[1..])
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        wait_until(|| project.path("waiting").exists());
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
        project
            .run(&["report", "r.json", "--json=-"])
            .assert_only(&["fail tool.call get_a: .*not a function", "skip run.missing"]);
    }
}
