//! A published wrapper against its API's published description.

use crate::published::OFFLINE;
use crate::support::{BINARY, Project, outside_ci, run, turn};

const PACKAGES: [&str; 2] = [
    "@octokit/openapi@24.0.0",
    "@modelcontextprotocol/server-github@2025.4.8",
];
const ISSUES: &str = "node_modules/@modelcontextprotocol/server-github/dist/operations/issues.js";
const CONFIG: &str = r#"
[upstream.github]
url = "https://api.github.com"
openapi = "node_modules/@octokit/openapi/generated/api.github.com.json"

[[server]]
name = "github"
build = []
run = "node node_modules/@modelcontextprotocol/server-github/dist/index.js"
upstream = "github"
sandbox = true
env.GITHUB_PERSONAL_ACCESS_TOKEN = "dummy-token"
"#;

#[test]
#[ignore = "needs `unshare` and `ip`, to run other people's servers without a network"]
fn the_github_server_is_verified_offline_and_its_slips_are_named() {
    let _turn = turn();
    let project = Project::with(&[("smoke.toml", CONFIG), ("package.json", "{}")]);
    let quietly = ["install", "--no-audit", "--no-fund", "--ignore-scripts"];
    run(outside_ci("npm")
        .args(quietly)
        .args(PACKAGES)
        .current_dir(project.path("")))
    .assert_succeeded();
    let smoke = || {
        run(outside_ci("env")
            .args(OFFLINE)
            .args([BINARY, "smoke", "--json", "-"])
            .current_dir(project.path("")))
    };
    let sound = smoke();
    let verified = sound.assert_succeeded().report()["summary"]["tools_verified"].as_u64();
    assert!(verified >= Some(22), "{:#?}", sound.problems());
    assert!(
        !sound.problems().concat().contains("_issue"),
        "{:#?}",
        sound.problems()
    );

    let bent = project
        .read(ISSUES)
        .replace("body: { body }", "body: { text: body }");
    project.write(
        ISSUES,
        bent.replace("/issues/${issue_number}`)", "/isues/${issue_number}`)"),
    );
    smoke()
        .assert_finds(r#"upstream.request add_issue_comment.*POST /repos/\{owner\}.*"body" is missing.*\$\.text"#)
        .assert_finds(r"upstream.request get_issue.*/isues/.*nearest is GET /repos/\{owner\}/\{repo\}/issues/\{issue_number\}");
}
