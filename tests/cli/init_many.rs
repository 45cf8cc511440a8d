//! `init` on a repository of many programs, which grows.

use serde_json::{Value, json};

use crate::bent::source;
use crate::init::{GO_SERVER, PYTHON_SERVER, init};
use crate::support::{BINARY, Project, has_sandbox, read_repo, run};

const WORKFLOW: &str = ".github/workflows/mcp-smoke.yml";

fn unlisted(project: &Project) -> Vec<String> {
    let checked = project.run(&["init", "--check"]);
    let paths = checked
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("  "));
    let paths = Vec::from_iter(paths.map(str::to_owned));
    assert_eq!(checked.code, i32::from(!paths.is_empty()), "{checked:#?}");
    paths
}

#[test]
fn a_new_program_is_named_and_added_and_every_edit_stays() {
    let mine =
        "\u{feff}# Mine\r\n[[server]]\r\nname = 'b' # short\r\ndir = 'a'\r\nrun = './start.sh'";
    let project = Project::with(&[
        ("smoke.toml", mine),
        ("a/requirements.txt", ""),
        ("a/one.py", PYTHON_SERVER),
    ]);
    assert_eq!(unlisted(&project), [""; 0]);
    project
        .write("b/go.mod", "module b")
        .write("b/main.go", GO_SERVER);
    project.write("a/idle.py", "from mcp.server import MCPServer");
    assert_eq!(unlisted(&project), ["b/main.go", "a/idle.py"]);
    assert_eq!(project.read("smoke.toml"), mine);

    project.run(&["init"]).assert_succeeded();
    let after = project.read("smoke.toml");
    let (heading, table) = mine.split_at(mine.find('[').unwrap());
    assert!(
        after.starts_with(heading) && after.contains(table),
        "{after}"
    );
    assert!(
        after.contains("name = \"b-2\"\r\n") && after.contains("\"a/idle.py\", # it uses"),
        "{after}"
    );
    assert_eq!(unlisted(&project), [""; 0]);
    project.run(&["init"]).assert_succeeded();
    assert_eq!(project.read("smoke.toml"), after);
}

#[test]
fn a_target_accounts_only_for_the_program_that_it_starts() {
    let project = Project::with(&[
        ("requirements.txt", ""),
        ("one.py", PYTHON_SERVER),
        ("more/two.py", PYTHON_SERVER),
    ]);
    for (top, run, expected) in [
        ("", "uv run ./one.py --fast", &["more/two.py"][..]),
        ("", "cd . && python3 more/two.py", &["one.py"]),
        ("exclude = ['more/']", "python one.py", &[]),
        ("exclude = ['*/t*.py']", "python one.py", &[]),
        (
            "exclude = ['mor', 'two.py']",
            "python one.py",
            &["more/two.py"],
        ),
    ] {
        project.write(
            "smoke.toml",
            format!("{top}\n[[server]]\nname = 's'\nrun = '{run}'"),
        );
        assert_eq!(unlisted(&project), expected, "{top} {run}");
    }
}

#[test]
fn paths_narrow_the_search_and_a_crowd_of_snippets_hides_no_new_program() {
    let project = Project::with(&[
        ("requirements.txt", ""),
        ("examples/one.py", PYTHON_SERVER),
        ("two.py", PYTHON_SERVER),
    ]);
    for number in 0..9 {
        project.write(
            &format!("examples/snippets/{number}/a.py"),
            "import mcp.server",
        );
    }
    assert_eq!(project.run(&["init", "absent"]).code, 2);
    let (config, _) = init(&project, &["examples", "--github"]);
    assert_eq!(config["server"].as_array().unwrap().len(), 1);
    assert_eq!(config["exclude"].as_array().unwrap().len(), 9);
    assert!(project.read(WORKFLOW).contains("init --check examples"));
    project
        .run(&["init", "--check", "examples"])
        .assert_succeeded();
    project.write("examples/snippets/new.py", PYTHON_SERVER);
    assert_eq!(unlisted(&project), ["examples/snippets/new.py", "two.py"]);
}

#[test]
fn a_second_command_of_a_package_and_a_namesake_of_an_excluded_file_are_noticed() {
    let server = "import {} from '@modelcontextprotocol/server/stdio'";
    let project = Project::with(&[
        (
            "smoke.toml",
            "exclude = ['[id].js']\n[[server]]\nname = 'it'\ndir = 'a'",
        ),
        (
            "a/package.json",
            r#"{"name": "a", "bin": {"a": "index.js", "b": "b.js"}}"#,
        ),
        ("a/index.js", server),
        ("a/b.js", server),
        ("[id].js", server),
        ("d.js", server),
    ]);
    assert_eq!(unlisted(&project), ["a/b.js", "d.js"]);
    let below = run(project
        .command(&["init", "--check"])
        .current_dir(project.path("a")));
    assert!(below.stdout.contains("\nNext, in /"), "{below:#?}");
}

#[test]
fn a_module_is_a_program_if_loading_it_connects() {
    let module = |start: &str| {
        format!(
            "import {{ serveStdio }} from '@modelcontextprotocol/server/stdio'\nexport const a = 1\n{start}"
        )
    };
    let project = Project::with(&[
        ("package.json", "{}"),
        ("runs.mjs", &module("serveStdio(make)")),
        (
            "waits.mjs",
            &module("export function start() {\n  serveStdio(make)\n}"),
        ),
    ]);
    let (config, _) = init(&project, &[]);
    assert_eq!(config["server"][0]["run"], "node runs.mjs");
    assert_eq!(config["exclude"], json!(["waits.mjs"]));
}

#[test]
fn a_script_with_inline_dependencies_gets_an_environment_of_its_own() {
    let script =
        format!("# /// script\n# dependencies = [\n#   \"mcp\",\n# ]\n# ///\n{PYTHON_SERVER}");
    let (config, _) = init(&Project::with(&[("tools/tides.py", &script)]), &[]);
    let server = &config["server"][0];
    assert!(server["build"].as_str().unwrap().ends_with("-r tides.py"));
    assert_eq!(server["run"], ".venv-tides/bin/python tides.py");
}

#[test]
fn the_workflow_says_what_it_lacks() {
    let config = "[[server]]\nname = 'gem'\nlang = 'ruby'\nbuild = 'bundle install'\nrun = 'A=1 ruby s.rb'\n\
        [[server]]\nname = 'plain'\nrun = 'node s.js'";
    let project = Project::with(&[
        ("smoke.toml", config),
        ("b/go.mod", "module b"),
        ("b/main.go", GO_SERVER),
    ]);
    let said = project
        .run(&["init", "--github", "--action", "acme/smoke@v2"])
        .stdout;
    for part in [
        "set up bundle, which gem",
        "set up ruby, which gem",
        "1 program more",
        "not use --packaged",
    ] {
        assert!(said.contains(part), "{said}");
    }
    let workflow = project.read(WORKFLOW);
    assert!(!said.contains("plain") && !(said + &workflow).contains("OWNER"));
    assert!(workflow.contains("uses: acme/smoke@v2") && !workflow.contains("--packaged"));
}

/// The `key` of each of `targets`.
fn each(targets: &Value, key: &str) -> Value {
    Value::from_iter((targets.as_array().unwrap().iter()).map(|target| target[key].clone()))
}

/// A Python program that `init` takes for an SDK's user, and that needs no SDK.
fn posing_as(side: &str, code: &str) -> String {
    format!(
        "import os, sys\nif False:\n    import mcp.{side}\nif __name__ == '__main__':\n    pass\n{code}"
    )
}

#[test]
fn the_probe_keeps_the_form_that_works() {
    let on_http = format!(
        "sys.argv[1:2] == ['--port'] or sys.exit('stdio is not served, only streamable http')\n\
         os.execv({BINARY:?}, ['mcp-smoke', 'mock', '--http', sys.argv[2]])"
    );
    let in_any_mode = format!(
        "asked = (sys.argv + [''])[1] == 'serve'\n{}",
        source("Server", "pass")
    );
    let in_a_mode = in_any_mode.replacen('\n', "\nasked or sys.exit('usage: serve|dump')\n", 1);
    let calling = read_repo("tests/subjects/calling_client.py")
        .replace("sys.argv[1:]", "[sys.argv[1], 'LIST']");
    let project = Project::with(&[
        ("requirements.txt", ""),
        ("plain.py", &posing_as("server", &source("Server", "pass"))),
        ("web.py", &posing_as("server", &on_http)),
        ("tool.py", &posing_as("server", &in_a_mode)),
        ("willing.py", &posing_as("server", &in_any_mode)),
        ("needy.py", &posing_as("server", "os.environ['REGION']")),
        (
            "stored.py",
            &posing_as("server", "os.environ['REDIS_URL']; sys.exit(1)"),
        ),
        ("asking.py", &posing_as("client", &calling)),
        ("alone.py", &posing_as("client", "print(sys.argv)")),
        ("rude.py", &posing_as("client", "open('escaped', 'w')")),
    ]);
    if !has_sandbox() {
        return;
    }
    let (config, said) = init(&project, &["--probe"]);
    assert_eq!(
        each(&config["server"], "run"),
        json!([
            "python plain.py",
            "python tool.py serve",
            "python web.py --port {port}",
            "python willing.py"
        ]),
        "{said}"
    );
    assert_eq!(
        each(&config["client"], "run"),
        json!(["python alone.py", "python asking.py {server}"]),
        "{said}"
    );
    assert_eq!(config["client"][0]["standalone"], true);
    assert_eq!(
        config["exclude"],
        json!(["needy.py", "rude.py", "stored.py"])
    );
    assert!(
        said.contains("set env.REGION") && said.contains("it needs Redis"),
        "{said}"
    );
    assert!(!project.path("escaped").exists());
    project.run(&["smoke"]).assert_succeeded();
    assert_eq!(unlisted(&project), [""; 0]);
}

#[test]
fn the_probe_tells_servers_from_scripts_that_only_begin_like_one() {
    let ending = |status: u8| {
        let timer = format!(
            "signal.signal(signal.SIGALRM, lambda *_: os._exit({status})); signal.alarm(1)"
        );
        source(
            "Server",
            &format!("def page(self, cursor):\n {timer}\n return super().page(cursor)"),
        )
    };
    // The sandbox's proxy refuses this itself.
    let installing = "import urllib.request; urllib.request.urlopen('http://pypi.org/simple')";
    let project = Project::with(&[
        ("requirements.txt", ""),
        (
            "crashing.py",
            &posing_as("server\n    import mcp.client", &ending(1)),
        ),
        ("lone.py", &posing_as("server", &ending(0))),
        (
            "script.py",
            &posing_as("server\n    import mcp.client", &ending(0)),
        ),
        ("launcher.py", &posing_as("server", installing)),
    ]);
    if !has_sandbox() {
        return;
    }
    let (config, said) = init(&project, &["--probe"]);
    assert_eq!(
        each(&config["server"], "name"),
        json!(["crashing", "lone"]),
        "{said}"
    );
    assert_eq!(each(&config["client"], "name"), json!(["script"]), "{said}");
    assert_eq!(config["exclude"], json!(["launcher.py"]), "{said}");
}

#[test]
fn a_server_that_no_entry_point_starts_is_tried_only_by_the_probe() {
    let module = format!(
        "import os\nif False:\n    import mcp.server\nclass MCPServer:\n    \
         def run(self): os.execv({BINARY:?}, ['mcp-smoke', 'mock'])\napp = MCPServer()\n"
    );
    let project = Project::with(&[
        (
            "smoke.toml",
            "[[server]]\nname = 'other'\ndir = 'snippets'\nrun = 'false'\ntest = [{ name = 't', steps = [{ call = 't' }] }]",
        ),
        ("requirements.txt", ""),
        ("snippets/read-me.py", &module),
    ]);
    let before = project.read("smoke.toml");
    assert_eq!(
        init(&project, &[]).0["exclude"],
        json!(["snippets/read-me.py"])
    );
    project.write("smoke.toml", before);
    let (config, said) = init(&project, &["--probe"]);
    assert_eq!(config["server"][1]["name"], "snippets-read-me", "{said}");
    assert!(config["server"][1]["test"].is_array(), "{said}");
    assert_eq!(unlisted(&project), [""; 0]);
}

#[test]
fn a_server_that_another_imports_from_is_a_program_too() {
    let project = Project::with(&[
        ("requirements.txt", ""),
        ("high.py", PYTHON_SERVER),
        (
            "low.py",
            &format!("from high import TOKEN\n{PYTHON_SERVER}"),
        ),
    ]);
    let (config, _) = init(&project, &[]);
    assert_eq!(config["server"].as_array().unwrap().len(), 2);
}
