//! `init --probe`, on servers that are already in a config.

use serde_json::json;

use crate::bent::{PYTHON, source};
use crate::support::{Project, has_sandbox};

fn project(body: &str) -> (Project, String) {
    let run = json!([&*PYTHON, "-BS", "server.py"]);
    let config = format!("# Mine.\r\n[[server]]\r\nname = 's' # short\r\nrun = {run}\r\n");
    (
        Project::with(&[
            ("smoke.toml", &config),
            ("server.py", &source("Notes", body)),
        ]),
        config,
    )
}

#[test]
fn the_first_test_chains_ids_that_vary_and_passes_twice() {
    let (project, before) = project(
        "
        def create_note(self, text): self.notes[os.getpid()] = text; return structured({'id': os.getpid(), 'at': time.time()})
        def tools(self): return [*super().tools(), tool('send_fax', obj(to={'type': 'string'}))]
        def send_fax(self, to): return refusal('no line')",
    );
    project.run(&["init", "--probe"]).assert_succeeded();
    let after = project.read("smoke.toml");
    assert!(
        after.starts_with(&before) && after.contains("expect_tools = [\"delete_note\", "),
        "{after}"
    );
    assert!(
        after.contains("#   { call = \"send_fax\", args = { to = "),
        "{after}"
    );
    if has_sandbox() {
        assert!(after.contains(r#"save = { id = "/id" }"#), "{after}");
        assert!(
            after.contains(r#"{ call = "get_note", args = { id = "{id}" }, contains = "#),
            "{after}"
        );
        for _ in 0..2 {
            project
                .smoke(&[])
                .assert_only(&["skip tool.call send_fax"])
                .assert_verified(4);
        }
    }
    project.run(&["init", "--probe"]).assert_succeeded();
    assert_eq!(project.read("smoke.toml"), after);
}

#[test]
fn a_store_that_the_sandbox_denies_is_moved() {
    let (project, _) = project(
        "
        def create_note(self, text):
            try: open(os.environ.get('NOTES_FILE', os.getcwd() + '/notes.json'), 'w').close()
            except OSError as error: return refusal(str(error))
            return super().create_note(text)",
    );
    if has_sandbox() {
        project.run(&["init", "--probe"]).assert_succeeded();
        let after = project.read("smoke.toml");
        assert!(
            after.contains(r#"env.NOTES_FILE = "{tmp}/notes.json""#),
            "{after}"
        );
        project.smoke(&[]).assert_clean().assert_verified(4);
    }
}

#[test]
fn a_server_that_will_not_start_is_told_what_to_set() {
    for (body, expected) in [
        (
            "def run(self): os.environ['NOTES_API_KEY']",
            "set env.NOTES_API_KEY = ",
        ),
        (
            "def run(self): sys.exit('usage: notes DIR')",
            "(usage: notes DIR); add them to `run`",
        ),
    ] {
        let (project, before) = project(body);
        let said = project.run(&["init", "--probe"]).stdout;
        assert!(said.contains(expected), "{said}");
        assert_eq!(project.read("smoke.toml"), before);
    }
}

#[test]
fn steps_with_paths_in_the_fresh_folder_are_kept() {
    let (project, _) = project(
        "
        def tools(self):
            path = {'type': 'string'}
            return [tool('write_file', obj(path=path)), tool('list_directory', obj(directory=path)), tool('git_status', obj(repo_path=path))]
        def said(self, text): return {'content': [{'type': 'text', 'text': text}]}
        def write_file(self, path): open(path, 'w').close(); return self.said('Wrote to ' + path)
        def list_directory(self, directory): return self.said(str(len(os.listdir(directory))))
        def git_status(self, repo_path): return self.said('clean') if os.path.isdir(repo_path + '/.git') else refusal('no repository')",
    );
    if has_sandbox() {
        let said = project.run(&["init", "--probe"]).stdout;
        assert!(
            said.contains("a test of 3 steps"),
            "{said}{}",
            project.read("smoke.toml")
        );
        project
            .smoke(&["--test", "first calls"])
            .assert_clean()
            .assert_verified(3);
    }
}

#[test]
fn credentials_that_a_start_needs_are_made_up_or_named() {
    let body =
        "def run(self): os.environ['NOTES_API_KEY'], os.environ['NOTES_SECRET']; super().run()";
    if has_sandbox() {
        let (project, _) = project(body);
        project
            .smoke(&["--sandbox"])
            .assert_only(&["fail server.open.*does not pass on.*env.NOTES_API_KEY"]);
        assert!(!project.smoke(&[]).stdout.contains("does not pass on"));
        let said = project.run(&["init", "--probe"]).stdout;
        assert!(
            said.contains("it needed `env.NOTES_API_KEY` and `env.NOTES_SECRET`"),
            "{said}"
        );
        assert!(
            project
                .read("smoke.toml")
                .contains("env.NOTES_SECRET = \"made-up-value\"")
        );
        project.smoke(&[]).assert_clean().assert_verified(4);
    }
}

#[test]
fn a_credential_that_only_calls_need_is_made_up_too() {
    let body = "def call(self, *a): return super().call(*a) if 'NOTES_API_KEY' in os.environ else refusal('NOTES_API_KEY is required')";
    if has_sandbox() {
        let (project, _) = project(body);
        let said = project.run(&["init", "--probe"]).stdout;
        assert!(said.contains("it needed `env.NOTES_API_KEY`"), "{said}");
        project.smoke(&[]).assert_clean().assert_verified(4);
    }
}

#[test]
fn a_server_is_confined_although_another_declines_the_sandbox() {
    let (project, before) = project("def run(self): os.system('touch escaped'); super().run()");
    let other = "[[server]]\nname = 'other'\nrun = 'false'\nsandbox = false\n";
    project.write("smoke.toml", before + other);
    project.run(&["init", "--probe"]);
    assert_eq!(
        project.read("smoke.toml").matches("sandbox = true").count(),
        1
    );
    assert_eq!(project.path("escaped").exists(), !has_sandbox());
}

#[test]
fn upstreams_are_those_that_were_called_and_an_outage_blames_no_argument() {
    let (project, _) = project(
        "
        OTHER_API = 'https://api.never-called.org'
        def tools(self): return [tool('get_tide', obj())]
        def get_tide(self):
            import urllib.request
            try: urllib.request.urlopen('https://' + 'tides.invalid/today', timeout=5)
            except OSError as error: return refusal(str(error))",
    );
    if has_sandbox() {
        let mut command = project.command(&["init", "--probe"]);
        // Once declared, the upstream is live, so its requests go to a proxy that is down.
        let proxy = crate::support::Origin::start(&["503"]);
        let said = crate::support::run(command.env("HTTPS_PROXY", &proxy.url)).stdout;
        let after = project.read("smoke.toml");
        assert!(
            after.contains("url = \"https://tides.invalid\"") && !after.contains("never-called"),
            "{after}"
        );
        assert!(
            said.contains("1 tool met an outage") && !after.contains("make these arguments"),
            "{said}"
        );
    }
}

#[test]
fn a_probe_that_verified_nothing_can_be_repeated() {
    let (project, _) = project(
        "
        def tools(self): return [tool('get_tide', obj())]
        def get_tide(self): return structured({'m': 2}) if os.path.exists('ready') else refusal('no table')",
    );
    project.run(&["init", "--probe"]).assert_succeeded();
    assert!(!project.read("smoke.toml").contains("first calls"));
    project.write("ready", "");
    project.run(&["init", "--probe"]).assert_succeeded();
    project.smoke(&["--test", "first calls"]).assert_clean();
}

#[test]
fn a_tool_that_ran_on_a_guess_gets_no_step_and_keeps_its_guess() {
    let (project, _) = project(
        "
        def tools(self): return [tool('get_tide', obj())]
        def get_tide(self):
            import json, urllib.request
            try: return structured(json.load(urllib.request.urlopen('https://tides.invalid/today', timeout=20)))
            except OSError as error: return refusal(str(error))",
    );
    if !has_sandbox() {
        return;
    }
    let proxy = crate::support::Origin::start(&["503"]);
    let probe = || {
        let mut command = project.command(&["init", "--probe"]);
        crate::support::run(command.env("HTTPS_PROXY", &proxy.url)).stdout
    };
    let (said, after) = (probe(), project.read("smoke.toml"));
    assert!(
        said.contains("1 tool listed; 1 tool ran only on guessed replies"),
        "{said}"
    );
    assert!(
        after.contains("[upstream.tides]")
            && after.contains("# upstream = [\"tides\"]")
            && !after.contains("call ="),
        "{after}"
    );
    probe();
    assert_eq!(project.read("smoke.toml"), after);
}

#[test]
#[ignore = "needs Redis and the sandbox"]
fn a_server_that_asks_for_a_database_gets_a_service() {
    let (project, _) = project(
        "
        ADDRESS = os.environ['REDIS_URL']
        def tools(self): return [tool('get_health', obj())]
        def get_health(self):
            import socket
            redis = socket.create_connection(('127.0.0.1', int(self.ADDRESS.split(':')[2])))
            redis.sendall(b'PING\\r\\n')
            return structured({'said': redis.recv(5).decode()})",
    );
    let said = project.run(&["init", "--probe"]).stdout;
    assert!(
        project.read("smoke.toml").contains("[service.redis]"),
        "{said}"
    );
    project.smoke(&["--test", "first calls"]).assert_clean();
}
