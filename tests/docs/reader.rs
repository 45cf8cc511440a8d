//! A reader's project, with the programs that the samples name.

use std::process::Command;

use crate::support::bent::{PYTHON, source};
use crate::support::{BINARY, Project, outside_ci, repo, run};

const CONFIG: &str = "
    [[server]]
    name = 'weather'
    run = 'python weather.py'
    [[client]]
    name = 'chat'
    run = 'python client.py {server}'";

const SERVER: &str = "
    def forecast(self, a):
        import urllib.request
        if 'NWS_API_BASE' in os.environ: urllib.request.urlopen(os.environ['NWS_API_BASE'] + '/forecast')
        return super().forecast(a)";

/// Lists the tools of the server on its command line, and chats if it has a key.
const CLIENT: &str = "
    def run(self):
        sys.argv[1:] = ['', *([sys.executable] if sys.argv[1].endswith('.py') else []), *sys.argv[1:]]
        if 'ANTHROPIC_API_KEY' not in os.environ: return super().run()
        import faulty_chats
        os.environ['MODEL_KEY'] = os.environ['ANTHROPIC_API_KEY']
        os.environ['MODEL_URL'] = os.environ['ANTHROPIC_BASE_URL']
        faulty_chats.Healthy().run()";

/// It has no `smoke.toml` yet.
pub fn project() -> Project {
    let project = Project::new();
    project
        .write("weather.py", source("Server", SERVER))
        .write("client.py", source("Client", CLIENT))
        .script("weather-port", "exec python weather.py")
        .script("bin/python", &format!("exec '{}' \"$@\"", *PYTHON))
        .script("bin/mcp-smoke", &binary())
        .script("bin/my-client", "exec python client.py \"$@\"")
        .write("http_client.py", format!(
            "import runpy, sys\nsys.path.insert(0, {:?})\nsys.argv[1:] = sys.argv[-1], 'modern'\nrunpy.run_module('faulty_http_client')",
            repo("tests/subjects")
        ))
        .write(".vscode/mcp.json", r#"{"servers": {"weather": {"command": "python", "args": ["weather.py"]}}}"#)
        // Enough of a server on an SDK for `init` to find.
        .write("server/package.json", r#"{"name": "notes", "private": true, "bin": "index.js", "peerDependencies": {"@modelcontextprotocol/server": "*"}, "peerDependenciesMeta": {"@modelcontextprotocol/server": {"optional": true}}}"#)
        .write("server/index.js", "const sdk = () => new (require('@modelcontextprotocol/server').McpServer)(require('@modelcontextprotocol/server/stdio'));\nrequire('child_process').spawn('mcp-smoke', ['mock'], { stdio: 'inherit' });");
    project
}

/// With a server and a client in its `smoke.toml`.
pub fn configured() -> Project {
    let project = project();
    project.write("smoke.toml", CONFIG);
    project
}

/// Makes a folder of the project a repository whose `main` has all its files.
pub fn commit(project: &Project, folder: &str) {
    let script = "git init -qb main; git add -A
        git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm all --allow-empty";
    run(shell(project, script).current_dir(project.path(folder))).assert_succeeded();
}

/// The body of a script that stands for the binary.
pub fn binary() -> String {
    format!("exec '{BINARY}' \"$@\"")
}

/// A script in the project's folder, with its `bin` on the PATH and none of the tester's settings.
pub fn shell(project: &Project, script: &str) -> Command {
    let mut shell = outside_ci("sh");
    shell
        .args(["-ec", script])
        .current_dir(project.path(""))
        .env("PATH", project.first_on_path("bin"))
        .env_remove("NWS_API_BASE")
        .env_remove("ANTHROPIC_API_KEY");
    shell
}
