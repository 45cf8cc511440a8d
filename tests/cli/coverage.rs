//! Every tool is accounted for: in the reports, in the sandbox, and in `{tmp}`.

use serde_json::{Value, json};

use crate::bent::{PYTHON, source};
pub use crate::support::has_sandbox;
use crate::support::{Project, Run, run};

const MIXED: &str = "
    def tools(self): return [*super().tools(), *(tool(name, obj(id={'type': 'string'})) for name in ('get_tide', 'get_moon', 'send_fax', 'wipe'))]
    def call(self, name, a):
        errors = {'get_tide': 'no such tide', 'get_moon': 'moons is not defined'}
        return refusal(errors[name]) if name in errors else super().call(name, a)";

fn project(body: &str, keys: &str) -> Project {
    let run = json!([&*PYTHON, "-BS", "-c", source("Server", body), "{tmp}"]);
    Project::with(&[(
        "smoke.toml",
        &format!("[[server]]\nname = 's'\nrun = {run}\n{keys}"),
    )])
}

fn states(run: &Run) -> Vec<String> {
    let line = |tool: &Value| {
        format!(
            "{} {}",
            tool["name"].as_str().unwrap(),
            tool["state"].as_str().unwrap()
        )
    };
    run.target("s")["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn each_format_gives_each_tool_a_state_and_a_reason() {
    let project = project(MIXED, "except = { send_fax = 'costs money' }");
    let mut command = project.command(&["smoke", "--json=-", "--junit=r.xml", "--html=r.html"]);
    let run = run(command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "r.md"));
    assert_eq!(
        states(&run),
        [
            "get_alerts verified",
            "get_forecast verified",
            "get_tide unverified",
            "get_moon failed",
            "send_fax not-called",
            "wipe not-called"
        ]
    );
    assert_eq!(run.report()["summary"]["tools_listed"], 6);
    run.assert_only(&[
        "skip tool.call get_tide",
        "fail tool.call get_moon",
        r#"skip tool.not-called wipe: .*args.wipe = \{ id = "#,
    ]);
    for text in [run.stderr, project.read("r.html"), project.read("r.md")] {
        assert!(
            text.contains("2/6") && text.contains("costs money"),
            "{text}"
        );
    }
    assert!(
        project
            .read("r.xml")
            .contains(r#"name="tool send_fax" value="not-called: excepted: costs money""#)
    );
}

#[test]
fn two_hundred_tools_take_few_lines() {
    let body = "
        def tools(self): return [*super().tools(), *(tool(f'{verb}_{n}', obj(id={'type': 'string'})) for verb in ('get', 'drop') for n in range(99))]
        def call(self, name, a): return refusal(f'no {name[4:]}') if name[-1].isdigit() else super().call(name, a)";
    let shown = project(body, "").run(&["smoke"]).stdout;
    assert!(
        shown.contains("partial")
            && shown.contains("2/200")
            && shown.contains("drop_5 and 93 more"),
        "{shown}"
    );
    assert!(shown.lines().count() < 35, "{shown}");
}

#[test]
fn each_process_gets_a_fresh_folder_with_the_seed_and_the_setup() {
    let body = "
        def run(self):
            assert sorted(os.listdir(sys.argv[1])) == ['made', 'sub'] and open(os.environ['STORE']).read() == 'tide'
            open(sys.argv[1] + '/used', 'w').close()
            super().run()
        def alerts(self, a): return super().alerts(a) if a['state'] == sys.argv[1] else refusal('elsewhere')";
    let keys = "seed = 'seed'\nsetup = 'test -d {tmp}/sub && touch {tmp}/made'\nenv.STORE = '{tmp}/sub/a b'\n\
                args.get_alerts = { state = '{tmp}' }\nera = 'both'";
    let project = project(body, keys);
    project
        .write("seed/sub/a b", "tide")
        .write("t m p/keep", "");
    run(project
        .command(&["smoke", "--json=-"])
        .env("TMPDIR", project.path("t m p")))
    .assert_clean()
    .assert_verified(2);
}

#[test]
fn a_setup_that_fails_is_named() {
    let run = project("pass", "setup = 'echo no such branch >&2; exit 3'").smoke(&[]);
    run.assert_only(&["fail run.setup .*status 3: no such branch"]);
}

#[test]
fn a_file_left_in_the_project_is_a_warning() {
    let body = "def run(self): open('dist/memory.jsonl', 'w').close(); super().run()";
    for (keys, problems) in [
        ("", &["warn run.leftovers .*dist/memory.jsonl"][..]),
        ("writable = ['dist']", &[]),
    ] {
        let project = project(body, keys);
        project
            .write("dist/index.js", "")
            .write(".gitignore", "dist")
            .smoke(&[])
            .assert_only(problems);
    }
}

#[test]
fn the_sandbox_calls_every_tool_and_keeps_the_project_whole() {
    if !has_sandbox() {
        return;
    }
    let body = "
        def tools(self): return [tool(name, obj()) for name in ('delete_all', 'wipe_cache', 'create_store', 'send_fax')]
        def call(self, name, a):
            import urllib.request
            try:
                if name == 'create_store': open(sys.argv[1] + '/store', 'x').close()
                if name == 'delete_all': os.remove(sys.argv[1] + '/store')
                if name == 'wipe_cache': os.remove('cache/precious')
                if name == 'send_fax': urllib.request.urlopen('https://fax.test/send')
            except OSError as error: return refusal(str(error))
            return structured({})";
    let confined = project(body, "sandbox = true");
    let run = confined.write("cache/precious", "kept").smoke(&[]);
    run.assert_verified(2)
        .assert_finds("^skip run.sandbox wipe_cache: .*`writable`")
        .assert_finds("^skip upstream.guessed send_fax: .*fax.test");
    assert_eq!(confined.read("cache/precious"), "kept");
    confined
        .smoke(&["--call", "safe"])
        .assert_only(&["skip run.verified"]);
    let opened = project(body, "sandbox = true\nwritable = ['cache']");
    opened
        .write("cache/precious", "")
        .smoke(&[])
        .assert_verified(3);
}

#[test]
fn only_a_trusted_call_reaches_a_live_upstream() {
    if !has_sandbox() {
        return;
    }
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, paths) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        use std::io::{BufRead, Write};
        for mut stream in listener.incoming().flatten() {
            let lines = std::io::BufReader::new(&stream)
                .lines()
                .map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            sender
                .send(head[0].split(' ').nth(1).unwrap().to_owned())
                .unwrap();
            stream
                .write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
                .unwrap();
        }
    });
    let body = "
        def tools(self): return [tool(name, obj()) for name in ('create_fax', 'get_fax', 'send_fax')]
        def call(self, name, a):
            import urllib.request
            try: urllib.request.urlopen(os.environ['BASE'] + '/' + name)
            except OSError as error: return refusal(str(error))
            return structured({})";
    let keys = format!(
        "sandbox = true\nupstream = 'fax'\nargs.send_fax = {{}}\n[upstream.fax]\nurl = '{url}'\nenv = 'BASE'"
    );
    let run = project(body, &keys).smoke(&[]);
    run.assert_only(&["skip run.sandbox create_fax: .*live upstream `fax`"])
        .assert_verified(2);
    let mut paths = Vec::from_iter(paths.try_iter());
    paths.sort();
    assert_eq!(paths, ["/get_fax", "/send_fax"]);
}

#[test]
fn a_server_that_sleeps_between_retries_still_has_every_tool_called() {
    if !has_sandbox() {
        return;
    }
    let body = "
        def tools(self): return [tool(f'get_{n}', obj()) for n in range(20)]
        def call(self, name, a):
            import urllib.request
            for _ in range(3):
                try: urllib.request.urlopen('https://api.test/')
                except OSError: time.sleep(600)
            return refusal(f'{name} gave up')";
    let run = project(body, "sandbox = true").smoke(&["--upstream=down"]);
    run.assert_only(&["skip upstream.undeclared .*api.test"; 20])
        .assert_finds("get_19 gave up");
}

#[test]
fn a_launcher_in_the_sandbox_is_a_skip() {
    if !has_sandbox() {
        return;
    }
    let project = Project::new();
    project.script("bin/npx", "mkdir cache");
    let mut command =
        project.command(&["check", "--json=-", "--sandbox", "--", "npx", "-y", "notes"]);
    run(command.env("PATH", project.first_on_path("bin")))
        .assert_only(&["skip run.sandbox .*`npx`.*installed command"]);
}

#[test]
fn a_launcher_is_no_excuse_for_the_servers_own_crash() {
    if !has_sandbox() {
        return;
    }
    for (said, verdict) in [
        (
            "/home/.cache/notes.py: NOTES_DIR is not a folder",
            "fail server.open .*NOTES_DIR",
        ),
        (
            "notes was not found in the cache",
            "skip run.sandbox .*`uv`",
        ),
        ("", "skip run.sandbox .*`uv`"),
    ] {
        let project = Project::new();
        project.script("bin/uv", &format!("echo '{said}' >&2; exit 1"));
        let mut command =
            project.command(&["check", "--json=-", "--sandbox", "--", "uv", "run", "notes"]);
        run(command.env("PATH", project.first_on_path("bin"))).assert_only(&[verdict]);
    }
}

#[test]
fn an_old_kernel_means_a_skip_and_the_safe_policy() {
    let body = "
        def tools(self): return [*super().tools(), tool('wipe', obj())]
        def call(self, name, a): return os._exit(9) if name == 'wipe' else super().call(name, a)";
    let project = project(body, "sandbox = true");
    run(project
        .command(&["smoke", "--json=-"])
        .env("MCP_SMOKE_SANDBOX_UNAVAILABLE", "1"))
    .assert_only(&[
        "skip run.sandbox .*not available",
        "skip tool.not-called wipe: [^\n]*it, run where the sandbox works",
    ])
    .assert_verified(2);
}
