//! The recipe for PostgreSQL and Redis, with the real programs.

use std::os::unix::process::CommandExt;

use crate::samples::{Kind, first};
use crate::support::{BINARY, Project, has_sandbox, run};

/// It starts only where the table exists, and no earlier process has left its row or its key.
const SERVER: &str = r#"set -e
psql -q "$DATABASE_URL" -c 'insert into orders values (1)' >&2
test "$(redis-cli -u "$REDIS_URL" incr starts)" = 1
exec ./mcp-smoke mock"#;
const TEST: &str =
    "[[server.test]]\nname = 'again'\nsteps = [{ call = 'list_tags', args = { prefix = 'c' } }]";

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn the_recipe_works_for_root_and_for_others() {
    const ANOTHER_USER: u32 = 1;
    if !has_sandbox() {
        return;
    }
    let recipe = first(Kind::Config, "docs/databases.md");
    let project = Project::with(&[("orders.sql", "create table orders (id int primary key)")]);
    project
        .write(
            "smoke.toml",
            format!("{}timeout = '2m'\n{TEST}", recipe.text),
        )
        .script("orders", SERVER);
    // Another user may not be able to reach the checkout.
    std::fs::copy(BINARY, project.path("mcp-smoke")).unwrap();
    let is_root = rustix::process::geteuid().is_root();
    for user in [None]
        .into_iter()
        .chain(is_root.then_some(Some(ANOTHER_USER)))
    {
        let mut command = crate::support::outside_ci(project.path("mcp-smoke"));
        command
            .args(["smoke", "--json=-"])
            .current_dir(project.path(""));
        if let Some(user) = user {
            command.uid(user).gid(user).env("HOME", project.path(""));
        }
        let smoke = run(&mut command);
        recipe.assert_succeeded(&smoke);
        assert_eq!(smoke.target("orders")["status"], "pass", "{smoke:#?}");
    }
}
