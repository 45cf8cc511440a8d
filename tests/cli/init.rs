//! `init` on small synthetic repositories.

use serde_json::{Value, json};

use crate::support::{Project, repo};

pub const PYTHON_SERVER: &str =
    "from mcp.server import MCPServer\nif __name__ == '__main__':\n    app.run()\n";
const NODE_SERVER: &str = "import { Server } from '@modelcontextprotocol/sdk/server/stdio.js';\n";
pub const GO_SERVER: &str =
    "package main\nfunc main() { mcp.NewServer().Run(&mcp.StdioTransport{}) }\n";
const RUST_CLIENT: &str = "fn main() { TokioChildProcess::new(std::env::args()); }\n";

/// The config that was written, which must load, and what was said.
#[track_caller]
pub fn init(project: &Project, args: &[&str]) -> (Value, String) {
    let said = project.run(&[&["init"], args].concat());
    assert_eq!(said.code, 0, "{said:#?}");
    assert_eq!(project.run(&["list"]).stderr, "");
    (
        toml::from_str(&project.read("smoke.toml")).unwrap(),
        said.stdout,
    )
}

#[track_caller]
fn config_for(files: &[(&str, &str)]) -> Value {
    let project = Project::with(files);
    let config = init(&project, &[]).0;
    project.run(&["init", "--check"]).assert_succeeded();
    without_sandbox(config)
}

/// Every server gets the key.
#[track_caller]
fn without_sandbox(mut config: Value) -> Value {
    let servers = config.get_mut("server").and_then(Value::as_array_mut);
    for server in servers
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        assert_eq!(server.remove("sandbox"), Some(json!(true)));
    }
    config
}

#[test]
fn python_programs_are_judged_by_what_they_import() {
    let config = config_for(&[
        (
            "packaged/pyproject.toml",
            "[project.scripts]\nserve = 'notes:main'",
        ),
        ("packaged/src/notes/__init__.py", "from .app import main"),
        ("packaged/src/notes/app.py", PYTHON_SERVER),
        ("both/requirements.txt", "mcp"),
        ("both/my server.py", PYTHON_SERVER),
        (
            "both/chat.py",
            "from mcp import (\n  ClientSession,\n)\nif __name__ == '__main__': sys.argv[1].endswith('.py')",
        ),
        (
            "both/release.py",
            "from aiohttp import ClientSession\n# from mcp.server import x\nif __name__ == '__main__': go()",
        ),
        ("both/tests/test_it.py", PYTHON_SERVER),
        ("module/pyproject.toml", ""),
        ("module/tools/__init__.py", ""),
        ("module/tools/__main__.py", "from . import app"),
        ("module/tools/app.py", PYTHON_SERVER),
    ]);
    let expected = json!({
        "client": [{"name": "both-chat", "dir": "both", "run": "python chat.py {server.py}"}],
        "server": [
            {"name": "both-my-server", "dir": "both", "run": ["python", "my server.py"]},
            {"name": "module", "dir": "module", "run": "python -m tools"},
            {"name": "packaged", "dir": "packaged"},
        ],
    });
    assert_eq!(config, expected);
}

#[test]
fn a_script_that_is_not_installed_keeps_its_exit_status() {
    let scripts = "[build-system]\n[project.scripts]\nserve = 'notes:main'\nother = 'other:main'\n";
    let run_in = |pyproject: &str| {
        let config = config_for(&[("pyproject.toml", pyproject), ("notes.py", PYTHON_SERVER)]);
        config["server"][0]["run"].clone()
    };
    assert_eq!(run_in(scripts), "serve");
    assert_eq!(
        run_in(&format!("{scripts}[tool.uv]\npackage = false")),
        json!(["python", "-c", "import sys, notes; sys.exit(notes.main())"])
    );
}

#[test]
fn a_workspace_yields_its_programs_and_not_its_libraries() {
    let project = Project::with(&[
        ("package.json", r#"{"workspaces": ["p/*"]}"#),
        (".gitignore", "ignored/"),
        ("ignored/package.json", r#"{"bin": "a.js"}"#),
        ("ignored/a.js", NODE_SERVER),
        ("node_modules/x/package.json", r#"{"bin": "a.js"}"#),
        ("node_modules/x/a.js", NODE_SERVER),
        (
            "p/core/package.json",
            r#"{"name": "@x/core", "main": "dist/index.js"}"#,
        ),
        (
            "p/core/tsconfig.json",
            r#"{"compilerOptions": {"outDir": "dist"}}"#,
        ),
        (
            "p/core/src/index.ts",
            "export { McpServer } from '@modelcontextprotocol/server';",
        ),
        (
            "p/app/package.json",
            r#"{"bin": {"app": "./dist/cli.js", "lint": "dist/lint.js"}}"#,
        ),
        (
            "p/app/src/cli.ts",
            "import '@x/core'; serveStdio(); program.command('mcp')",
        ),
        ("p/app/src/lint.ts", ""),
        ("p/chat/package.json", r#"{"main": "index.js"}"#),
        (
            "p/chat/tsconfig.json",
            "{\"compilerOptions\": {\"outDir\": \"./out\"}} // note",
        ),
        (
            "p/chat/index.ts",
            "import { C } from '@modelcontextprotocol/client/stdio'; process.argv[2].endsWith('.js')",
        ),
        (
            "p/web/package.json",
            r#"{"scripts": {"start": "node web.mjs"}}"#,
        ),
        (
            "p/web/web.mjs",
            "import { StreamableHTTP } from '@modelcontextprotocol/server'; process.env.PORT",
        ),
    ]);
    let (config, said) = init(&project, &[]);
    let expected = json!({
        "client": [{"name": "chat", "dir": "p/chat", "run": "node out/index.js {server.js}"}],
        "server": [
            {"name": "app", "dir": "p/app", "run": "node dist/cli.js mcp"},
            {"name": "web", "dir": "p/web", "run": "npm start", "url": "http://127.0.0.1:{port}/mcp", "env": {"PORT": "{port}"}},
        ],
    });
    assert_eq!(without_sandbox(config), expected);
    assert!(!said.contains("Left out"), "{said}");
}

#[test]
fn compiled_projects_name_a_program_only_where_they_have_several() {
    let config = config_for(&[
        ("go/go.mod", "module example.com/m\n"),
        (
            "go/cmd/serve/main.go",
            "package main\nimport (\n\t\"example.com/m/app\"\n)\nfunc main() {}",
        ),
        ("go/cmd/migrate/main.go", "package main\nfunc main() {}"),
        ("go/app/app.go", "package app\nvar s = mcp.NewServer(Stdio)"),
        ("nested/go/go.mod", "module other"),
        ("nested/go/package.json", "{}"),
        ("nested/go/main.go", GO_SERVER),
        (
            "rs/Cargo.toml",
            "[package]\nname = 'my-rs'\n[[bin]]\nname = 'ask'\nrequired-features = ['cli']",
        ),
        ("rs/src/main.rs", "fn main() { my_rs::serve(stdio()) }"),
        ("rs/src/lib.rs", "mod tools;"),
        ("rs/src/tools.rs", "impl ServerHandler for Tools {}"),
        ("rs/src/bin/ask.rs", RUST_CLIENT),
    ]);
    let expected = json!({
        "client": [{"name": "rs-ask", "dir": "rs", "run": "cargo run --bin ask --features cli -- {server}"}],
        "server": [
            {"name": "go", "dir": "go", "run": "go run ./cmd/serve"},
            {"name": "go-2", "dir": "nested/go", "lang": "go"},
            {"name": "rs-my-rs", "dir": "rs", "run": "cargo run --bin my-rs"},
        ],
    });
    assert_eq!(config, expected);
}

#[test]
fn a_key_is_unset_only_for_a_client_that_takes_an_empty_one_as_set() {
    let client = |test: &str| {
        let code = format!("{RUST_CLIENT}{test}");
        config_for(&[
            ("Cargo.toml", "[package]\nname = 'a'"),
            ("src/main.rs", &code),
        ])["client"][0]
            .clone()
    };
    let asks_presence = client("if env::var(\"MODEL_KEY\").is_err() {}");
    assert_eq!(
        (&asks_presence["unset"], asks_presence.get("env")),
        (&json!(["MODEL_KEY"]), None)
    );
    let asks_value = client("let key = env::var(\"MODEL_KEY\");\nif key.is_empty() {}");
    assert_eq!(
        (&asks_value["env"], asks_value.get("unset")),
        (&json!({"MODEL_KEY": ""}), None)
    );
}

#[test]
fn a_client_is_given_its_server_in_the_form_that_it_takes() {
    for (code, run, env) in [
        (
            "stdio_client(command=sys.argv[1])",
            "python c.py {server}",
            json!(null),
        ),
        (
            "stdio_client(command='node', args=sys.argv[1:])",
            "python c.py {server.js}",
            json!(null),
        ),
        (
            "streamable_http_client(sys.argv[1])",
            "python c.py {url}",
            json!(null),
        ),
        (
            "Client(os.environ['MCP_URL'])",
            "python c.py",
            json!({"MCP_URL": "{url}"}),
        ),
    ] {
        let code = format!("from mcp import Client\nif __name__ == '__main__':\n    {code}");
        let client = &config_for(&[("requirements.txt", ""), ("c.py", &code)])["client"][0];
        assert_eq!((&client["run"], &client["env"]), (&json!(run), &env));
    }
}

#[test]
fn apis_become_upstreams_and_other_links_do_not() {
    let code = format!(
        "BASE = os.getenv('TIDES_BASE', 'https://api.tides.org/v2')\n\
         get = client.get(f'https://maps.charts.net/tiles/{{x}}')\n\
         HOME = 'https://tides.org'\n\
         API_DOCS = 'see https://api.other.org/docs'\n\
         # API = 'https://api.old.org'\n{PYTHON_SERVER}"
    );
    let config = config_for(&[
        ("a/setup.py", ""),
        ("a/s.py", &code),
        ("b/setup.py", ""),
        ("b/s.py", &code),
    ]);
    let expected = json!({
        "tides": {"url": "https://api.tides.org/v2", "env": "TIDES_BASE"},
        "maps": {"url": "https://maps.charts.net"},
    });
    assert_eq!(config["upstream"], expected);
    assert_eq!(config["server"][1]["upstream"], json!(["tides", "maps"]));
}

#[test]
fn what_cannot_be_placed_is_listed_with_the_reason() {
    let project = Project::with(&[
        ("ruby/Gemfile", "gem 'mcp'"),
        ("site/Gemfile", "gem 'jekyll'"),
        ("loose.py", PYTHON_SERVER),
        ("lib/go.mod", "module lib"),
        ("lib/lib.go", "var s = mcp.NewServer()"),
        ("http/go.mod", "module http"),
        ("http/main.go", "func main() { mcp.NewServer(Streamable) }"),
        ("fixed/go.mod", "module fixed"),
        ("fixed/main.go", "func main() { mcp.CommandTransport }"),
        ("tests/mock/go.mod", "module mock"),
        ("tests/mock/main.go", GO_SERVER),
    ]);
    let refused = project.run(&["init", "--github"]);
    assert!(
        refused.code == 2
            && !project.path("smoke.toml").exists()
            && !project.path(".github").exists()
    );
    project
        .write("ok/go.mod", "module ok")
        .write("ok/main.go", GO_SERVER);
    let (config, said) = init(&project, &[]);
    assert_eq!(
        config["server"],
        json!([{"name": "ok", "dir": "ok", "sandbox": true}])
    );
    for (path, reason) in [
        ("ruby/Gemfile", "Ruby needs `build` and `run`"),
        ("loose.py", "no manifest"),
        ("lib/lib.go", "it uses MCP, but no entry point"),
        ("http/main.go", "it serves HTTP only"),
        ("fixed/main.go", "this client chooses its own server"),
        ("tests/mock", "it looks like part of a test suite"),
    ] {
        for text in [&refused.stderr, &said] {
            assert!(
                text.contains(&format!("{path}: {reason}")) && !text.contains("site"),
                "no {reason} in {text}"
            );
        }
        assert!(
            project
                .read("smoke.toml")
                .contains(&format!("\"{path}\", # {reason}"))
        );
    }
    project.run(&["init", "--check"]).assert_succeeded();
}

#[test]
fn the_examples_get_the_settings_of_the_repositorys_own_config() {
    let project = Project::new();
    let files = ignore::Walk::new(repo("examples"))
        .flatten()
        .filter(|entry| entry.path().is_file());
    for file in files {
        let name = file
            .path()
            .strip_prefix(repo(""))
            .unwrap()
            .to_str()
            .unwrap();
        project.write(name, std::fs::read(file.path()).unwrap());
    }
    let (config, said) = init(&project, &[]);
    assert!(
        said.contains("8 targets") && !said.contains("Left out"),
        "{said}"
    );
    let upstream = json!({"weather": {"url": "https://api.weather.gov", "env": "NWS_API_BASE"}});
    assert_eq!(config["upstream"], upstream);
    for (kind, name) in [("server", "weather-server"), ("client", "client")] {
        for (index, lang) in ["go", "python", "rust", "typescript"].iter().enumerate() {
            assert_eq!(config[kind][index]["name"], format!("{name}-{lang}"));
        }
    }
}

#[test]
fn no_file_is_replaced_unasked() {
    const WORKFLOW: &str = ".github/workflows/mcp-smoke.yml";
    let project = Project::with(&[
        ("go.mod", "module a"),
        ("main.go", GO_SERVER),
        (WORKFLOW, "mine"),
    ]);
    assert_eq!(project.run(&["init", "--github"]).code, 2);
    assert!(!project.path("smoke.toml").exists() && project.read(WORKFLOW) == "mine");

    project.write("smoke.toml", "mine");
    assert!(project.run(&["init"]).stderr.contains("--force"));
    std::fs::remove_file(project.path(WORKFLOW)).unwrap();
    assert_eq!(project.run(&["init", "--github"]).code, 0);
    assert_eq!(project.read("smoke.toml"), "mine");
    assert!(project.read(WORKFLOW).contains("runs-on"));

    assert!(init(&project, &["--force", "--github"]).0["server"].is_array());
}

#[test]
fn a_server_beside_the_declared_one_is_not_passed_over_in_silence() {
    let project = Project::with(&[
        ("pyproject.toml", "[project.scripts]\nserve = 'app:main'"),
        ("app.py", PYTHON_SERVER),
        ("demo.py", PYTHON_SERVER),
    ]);
    let (config, said) = init(&project, &[]);
    assert_eq!(config["server"].as_array().unwrap().len(), 1);
    assert!(
        said.contains("demo.py: it uses MCP, but no entry point"),
        "{said}"
    );
}

#[test]
fn a_typer_or_click_subcommand_for_stdio_is_found() {
    let typer = "app = typer.Typer()\n@app.command()\ndef stdio(): pass\n";
    let option = "@click.option(\n  '--root',\n)\n";
    for (code, wants_name) in [
        (format!("{typer}@app.command()\ndef sse(): pass"), true),
        (format!("{typer}@app.callback()\ndef main(): pass"), true),
        (
            format!("@cli.command(help='On stdio')\n{option}def stdio(root): pass"),
            true,
        ),
        ("@cli.command(name='stdio')\ndef serve(): pass".into(), true),
        (
            "@click.command()\ndef stdio(): pass\ncli.add_command(stdio)".into(),
            true,
        ),
        (typer.into(), false),
        ("@click.command()\ndef stdio(): pass".into(), false),
        ("@cli.command('serve')\ndef stdio(): pass".into(), false),
    ] {
        let config = config_for(&[
            (
                "pyproject.toml",
                "[build-system]\n[project.scripts]\nnotes = 'cli:app'",
            ),
            (
                "cli.py",
                &format!("from mcp.server import MCPServer\n{code}"),
            ),
        ]);
        let run = config["server"][0]["run"].as_str();
        assert_eq!(run, wants_name.then_some("notes stdio"), "{code}");
    }
}

#[test]
fn a_program_on_an_unknown_sdk_is_named_with_its_command() {
    let project = Project::with(&[
        (
            "Cargo.toml",
            "[package]\nname = 'tasks'\n[dependencies]\nother-mcp = '1'",
        ),
        ("src/main.rs", "fn main() { other_mcp::serve() }"),
    ]);
    let said = project.run(&["init"]).stderr;
    assert!(
        said.contains(r#"try run = "cargo run --bin tasks --""#),
        "{said}"
    );
}
