//! What the pages show as output is what mcp-smoke prints.

use crate::samples::{Kind, Sample, all, first};
use crate::support::bent::{PYTHON, source};
use crate::support::{Project, Run};

pub const OF_EXAMPLES: &str = "README.md";

/// Tests of `checkout` and `walkthrough` compare the outputs of these pages, which take builds.
pub const ELSEWHERE: [&str; 2] = [OF_EXAMPLES, crate::walkthrough::PAGE];

/// Times, and whether a build was cached, may differ. A line of `⋮` stands for any lines.
pub fn assert_shown(sample: &Sample, run: &Run) {
    let varying =
        regex::Regex::new(r" +(\d+m )?\d+(\.\d+)?s\b| +(cached|fresh|build|time)\b").unwrap();
    let printed = format!("{}{}", run.stdout, run.stderr);
    let steady = |text| varying.replace_all(text, " _").into_owned();
    let mut rest = &*steady(&printed);
    for part in steady(&sample.text).split("    ⋮\n") {
        let found = rest.split_once(part.trim_end());
        rest = found
            .unwrap_or_else(|| panic!("{sample:?}is not in:\n{printed}"))
            .1;
    }
}

fn first_init() -> Run {
    let manifest = |name| format!("[project]\nname = '{name}'\ndependencies = ['mcp']");
    let program = |import| format!("{import}\nif __name__ == '__main__':\n    main()\n");
    Project::with(&[
        ("chat/pyproject.toml", &manifest("chat")),
        (
            "chat/main.py",
            &program(
                "import sys\nfrom mcp import Client, StdioServerParameters\nserver = sys.argv[1]",
            ),
        ),
        ("weather/pyproject.toml", &manifest("weather")),
        (
            "weather/main.py",
            &program("from mcp.server import MCPServer"),
        ),
        ("notes/Gemfile", "gem 'mcp'"),
    ])
    .run(&["init"])
}

fn misspelt_key(page: &str) -> Run {
    let config = first(Kind::Config, page)
        .text
        .replace("expect_tools", "expect_tool");
    Project::with(&[
        ("smoke.toml", &config),
        ("server/go.mod", ""),
        ("client/go.mod", ""),
    ])
    .run(&["list"])
}

/// Adds a server whose alerts and forecast periods have these fields, and gives its table.
fn server(project: &Project, name: &str, fields: &[&str]) -> String {
    let body = format!(
        "
        rows = {{'type': 'array', 'items': obj(**dict.fromkeys({fields:?}, {{'type': 'string'}}))}}
        legacy_versions = ()
        def alerts_schema(self): return self.rows
        def alerts(self, a): return structured([])
        def forecast_schema(self): return obj(periods=self.rows)
        def forecast(self, a): return structured({{'periods': []}})"
    );
    project.write(&format!("{name}.py"), source("Server", &body));
    format!(
        "[[server]]\nname = '{name}'\nrun = [{:?}, '{name}.py']\n",
        *PYTHON
    )
}

fn field_gone_since_the_snapshot() -> Run {
    let project = Project::new();
    let table = server(&project, "weather", &["name", "wind"]);
    project.write("smoke.toml", table + "snapshot = 'snapshot'");
    project.smoke(&["--update-snapshots"]).assert_clean();
    server(&project, "weather", &["wind"]);
    project.run(&["smoke"])
}

fn field_absent_in_one_server(page: &str) -> Run {
    let project = Project::new();
    let tables = [
        first(Kind::Config, page).text.clone(),
        server(&project, "weather-python", &["event", "area"]),
        server(&project, "weather-rust", &["event", "area"]),
        server(&project, "weather-go", &["event"]),
    ];
    project
        .write("smoke.toml", tables.concat())
        .run(&["smoke", "--deep"])
}

#[test]
fn every_output_is_really_printed() {
    for sample in all(Kind::Output) {
        let run = match &*sample.page {
            page if ELSEWHERE.contains(&page) => continue,
            "docs/init.md" => first_init(),
            crate::keys::PAGE => misspelt_key(&sample.page),
            "docs/snapshots.md" if sample.text.contains("was removed") => {
                field_gone_since_the_snapshot()
            }
            "docs/snapshots.md" => field_absent_in_one_server(&sample.page),
            _ => panic!("no test prints {sample:?}"),
        };
        assert_shown(sample, &run);
    }
}
