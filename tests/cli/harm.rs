//! Something real changes only where a person asked for that very call.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use crate::bent::{PYTHON, source};
use crate::coverage::has_sandbox;
use crate::support::{Project, Run, run};

/// Each call leaves a line in `calls/log`, and goes upstream where there is a `BASE`.
const LOGGING: &str = "
    def tools(self): return [tool(name, obj(id={'type': 'string'})) for name in ('get_note', 'delete_note')]
    def call(self, name, a):
        open('calls/log', 'a').write(name + ' ')
        if 'BASE' in os.environ:
            import urllib.request
            try: urllib.request.urlopen(os.environ['BASE'] + '/' + name)
            except OSError as error: return refusal(str(error))
        return structured({})";
const TEST: &str = "[[server.test]]\nname = 't'
steps = [{ call = 'get_note', args = { id = '1' } }, { call = 'delete_note', args = { id = '1' } }]\n";
const ARGS: &str = "args.delete_note = { id = '1' }\n";

fn project(body: &str, keys: &str) -> Project {
    let run = json!([&*PYTHON, "-BS", "-c", source("Server", body), "{tmp}"]);
    let config = format!("[[server]]\nname = 's'\nrun = {run}\nwritable = ['calls']\n{keys}");
    Project::with(&[("smoke.toml", &config), ("calls/log", "")])
}

fn without_kernel(project: &Project, flags: &[&str]) -> Run {
    let mut command = project.command(&["smoke", "--json=-"]);
    run(command
        .args(flags)
        .env("MCP_SMOKE_SANDBOX_UNAVAILABLE", "1"))
}

fn deletions(project: &Project) -> usize {
    project.read("calls/log").matches("delete_note").count()
}

#[test]
fn without_the_promised_sandbox_no_test_args_or_policy_makes_a_writing_call() {
    let project = project(
        LOGGING,
        &format!("sandbox = true\ncall = 'all'\n{ARGS}{TEST}"),
    );
    without_kernel(&project, &[])
        .assert_finds(r#"^skip test.step t: step 2, .*allow = ."unconfined".`"#)
        .assert_finds("^skip tool.not-called delete_note: .*not in the sandbox");
    assert_eq!(project.read("calls/log"), "get_note ");
}

#[test]
fn no_sandbox_lifts_the_bar_from_args_but_not_from_tests() {
    let project = project(LOGGING, &format!("sandbox = true\n{ARGS}{TEST}"));
    project
        .smoke(&["--no-sandbox"])
        .assert_only(&["skip test.step t: .*unconfined"]);
    assert_eq!(deletions(&project), 1);
}

#[test]
fn a_test_writes_unconfined_where_it_says_so_or_no_sandbox_was_promised() {
    for keys in [
        format!("sandbox = true\n{TEST}allow = ['unconfined']"),
        TEST.into(),
    ] {
        let project = project(LOGGING, &keys);
        without_kernel(&project, &[]).assert_verified(2);
        assert_eq!(deletions(&project), 1);
    }
}

#[test]
fn a_test_writes_to_a_live_upstream_only_where_it_says_so() {
    if !has_sandbox() {
        return;
    }
    let upstream =
        "[upstream.api]\nurl = 'http://127.0.0.1:9'\nenv = 'BASE'\nfixtures = 'fixtures'";
    for (allow, mode, is_run) in [
        ("unconfined", "live", false),
        ("unconfined", "record", false),
        ("live", "live", true),
    ] {
        let keys = format!(
            "sandbox = true\nupstream = 'api'\n[[server.test]]\nname = 't'\nallow = ['{allow}']\n\
                            steps = [{{ call = 'delete_note', args = {{ id = '1' }} }}]\n{upstream}"
        );
        let project = project(LOGGING, &keys);
        let run = project.smoke(&["--test=t", "--upstream", mode]);
        run.assert_finds(if is_run {
            "^skip upstream.outage"
        } else {
            r#"allow = ."live".`"#
        });
        assert_eq!(deletions(&project), usize::from(is_run));
    }
}

#[test]
fn outside_the_sandbox_a_generated_write_is_kept_from_a_live_upstream_too() {
    let body = format!(
        "{LOGGING}\n    def tools(self): return [tool('add_note', obj()) | {{'annotations': {{'destructiveHint': False}}}}]"
    );
    let keys =
        "call = 'all'\nupstream = 'api'\n[upstream.api]\nurl = 'http://127.0.0.1:9'\nenv = 'BASE'";
    project(&body, keys)
        .smoke(&[])
        .assert_finds("add_note: .*kept from the live upstream");
}

#[test]
fn except_wins_over_args_and_tests() {
    let project = project(
        LOGGING,
        &format!("except.delete_note = 'for ever'\n{ARGS}{TEST}"),
    );
    project
        .smoke(&[])
        .assert_only(&["skip test.step t: step 2, .*`except` .for ever"]);
    assert_eq!(project.read("calls/log"), "get_note ");
}

#[test]
fn a_probe_gives_a_vouched_writer_no_arguments_of_its_own() {
    let project = project(LOGGING, ARGS);
    project
        .smoke(&["--deep", "--era=modern"])
        .assert_verified(2);
    assert_eq!(deletions(&project), 1);
}

#[test]
fn a_server_that_cannot_be_confined_says_so() {
    let config =
        "[defaults]\nsandbox = true\n[[server]]\nname = 's'\nurl = 'http://127.0.0.1:9/mcp'";
    Project::with(&[("smoke.toml", config)])
        .smoke(&[])
        .assert_finds("^skip run.sandbox .*unconfined");
}

#[test]
fn a_setup_leaves_the_users_repository_alone() {
    let git = |project: &Project, words: &str| {
        run(Command::new("git")
            .args(words.split(' '))
            .current_dir(project.path("")))
        .stdout
    };
    // From a hook, and where the scratch folders lie inside the repository.
    for (setup, variable, folder) in [
        ("init -q && git -C {tmp} ", "GIT_DIR", ".git"),
        ("", "TMPDIR", "calls"),
    ] {
        let project = project(
            "pass",
            &format!("setup = 'git -C {{tmp}} {setup}config user.name test'"),
        );
        git(&project, "init -q");
        let before = project.read(".git/config");
        run(project
            .command(&["smoke"])
            .env(variable, project.path(folder)));
        assert_eq!(project.read(".git/config"), before, "{variable}");
    }
}

#[test]
fn no_write_to_the_seeds_copy_reaches_an_original() {
    let body = "
        def run(self):
            os.chdir(sys.argv[1])
            for name in ('inner', 'outer', 'folder/b', 'folder/back'):
                assert open(name).read() in ('mine', 'changed'); open(name, 'w').write('changed')
            assert open('a').read() == 'changed' and not os.path.exists('.git')
            try: open('broken', 'w')
            except OSError: pass
            super().run()";
    let project = project(body, "seed = 'seed'");
    let originals = ["seed/a", "elsewhere/b", "c"];
    for name in originals {
        project.write(name, "mine");
    }
    project.write("seed/.git", "gitdir: /somewhere");
    for (link, target) in [
        ("seed/inner", "seed/a"),
        ("seed/outer", "c"),
        ("seed/folder", "elsewhere"),
        ("elsewhere/back", "seed/a"),
        ("seed/broken", "new"),
    ] {
        symlink(project.path(target), project.path(link)).unwrap();
    }
    project.smoke(&[]).assert_clean();
    assert_eq!(originals.map(|name| project.read(name)), ["mine"; 3]);
    assert!(!project.path("new").exists());
    symlink("..", project.path("seed/up")).unwrap();
    project
        .smoke(&[])
        .assert_only(&["fail run.setup .*seed/up"]);
}

#[test]
fn a_start_from_the_root_folder_cannot_write_and_is_not_blamed_for_that() {
    // The first would remove the file only from `/`. The second needs to write beside its script.
    for start in [
        "if os.path.exists(os.environ['OWN'][1:]): os.remove(os.environ['OWN'][1:])",
        "open(os.environ['OWN'], 'a')",
    ] {
        let body = format!(
            "def run(self):\n try:\n  {start}\n except PermissionError: assert 'remove' in {start:?}\n super().run()"
        );
        let project = project(&body, "");
        project.write("own", "kept");
        let mut config = project.read("smoke.toml");
        config += &format!("env.OWN = {}", json!(project.path("own")));
        project
            .write("smoke.toml", config)
            .smoke(&["--deep"])
            .assert_clean();
        assert_eq!(project.read("own"), "kept");
    }
}

#[test]
fn a_hidden_or_ignored_file_is_not_read_as_a_resource() {
    let body = "
        capabilities = {'resources': {}}
        def answer(self, method, params):
            here, cache = 'file://' + os.getcwd().replace(' ', '%20') + '/', {'resultType': 'complete', 'ttlMs': 0, 'cacheScope': 'private'}
            if method == 'resources/list': return cache | {'resources': [{'uri': here + name, 'name': name} for name in ('.keys', 'keys.txt', 'notes.txt')]}
            if method != 'resources/read': return super().answer(method, params)
            open('calls/log', 'a').write(params['uri'].removeprefix(here))
            return cache | {'contents': [{'uri': params['uri'], 'text': 'a'}]}";
    let project = project(body, "");
    for name in [".gitignore", ".keys", "keys.txt", "notes.txt"] {
        project.write(name, "keys.txt");
    }
    project.smoke(&[]).assert_clean();
    assert_eq!(project.read("calls/log"), "notes.txt");
}
