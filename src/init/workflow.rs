//! The GitHub Actions workflow for a config.

use std::collections::BTreeMap;

use crate::config::{Config, Role, Target};
use crate::lang::Lang;
use crate::lang::kit::programs;
use crate::text::shell_line;

const TEMPLATE: &str = include_str!("../../helpers/templates/workflow.yml");
/// mcp-smoke has no public address yet. At a branch, the action builds its own sources.
pub const UNKNOWN_ACTION: &str = "OWNER/mcp-smoke@main";
const ABOUT_OWNER: &str = "      # Replace OWNER with the account that hosts mcp-smoke.\n";
/// What the template sets up, and what every runner has.
const PROVIDED: &str = "python python3 pip pip3 uv uvx node npm npx corepack pnpm yarn bun bunx go cargo \
    sh bash env exec cd git make cp mv mkdir rm touch echo cat test true mcp-smoke";

/// `paths` are those that `init` searched.
pub fn render(action: &str, is_packaged: bool, paths: &[String]) -> String {
    let lines = Lang::all().flat_map(|lang| lang.facts().workflow_steps.lines());
    let steps = String::from_iter(lines.map(|line| format!("      {line}\n")));
    let mut text = TEMPLATE
        .replace("      # Further toolchains\n", &steps)
        .replace(UNKNOWN_ACTION, action);
    if action != UNKNOWN_ACTION {
        text = text.replace(ABOUT_OWNER, "");
    }
    if is_packaged {
        text = text.replace("args: smoke", "args: smoke --packaged");
    }
    if !paths.is_empty() {
        // JSON is YAML, whatever the paths hold.
        let line = serde_json::Value::from(format!("mcp-smoke init --check {}", shell_line(paths)));
        text = text.replace("run: mcp-smoke init --check", &format!("run: {line}"));
    }
    text
}

/// What the workflow does not set up, each with the first target that needs it.
pub fn missing_toolchains(config: &Config) -> BTreeMap<String, &str> {
    let mut missing = BTreeMap::new();
    for target in &config.targets {
        for toolchain in needs(target) {
            missing.entry(toolchain).or_insert(target.name.as_str());
        }
    }
    missing
}

fn needs(target: &Target) -> Vec<String> {
    let mut setup = Vec::new();
    if let Role::Server(server) = &target.role {
        setup.extend(&server.setup);
        setup.extend(
            server
                .services
                .iter()
                .flat_map(|service| service.ready.iter().chain([&service.run])),
        );
    }
    // In a project that we build, `run` may name what the build installs.
    let commands = target.build.iter().flatten().chain(setup);
    let commands = commands.chain(
        target
            .run
            .iter()
            .filter(|run| target.lang.is_none() || run[0] == "deno"),
    );
    let first_words = commands.filter_map(|command| {
        let is_program = |word: &&str| {
            !word.is_empty() && !word.contains('=') && !["env", "exec"].contains(word)
        };
        programs(command).into_iter().find(is_program)
    });
    let is_provided = |program: &&str| {
        program.contains(['/', '$'])
            || target
                .lang
                .is_some_and(|lang| lang.facts().starters.contains(program))
            || PROVIDED.split(' ').any(|known| known == *program)
    };
    first_words
        .filter(|program| !is_provided(program))
        .map(str::to_owned)
        .collect()
}
