//! The scripts that only a release runs. They often make what ships, and as often send it out.
//!
//! Nothing tells which a step does. So each runs in the sandbox, where it can send nothing.
//! Without a sandbox, only the steps that are known to make files are run.

use std::path::Path;

use serde_json::Value;

use super::manager::MANIFEST;
use super::package::Package;
use crate::lang::kit::{BuildError, Job, compile, manifest, state, word};
use crate::pattern::compiled;
use crate::process::{CommandSpec, Sandbox, environment, sandbox};
use crate::signs;

/// In the order in which they run. `postpack` comes too late to shape the package.
const HOOKS: [&str; 3] = ["prepublish", "prepublishOnly", "prepack"];
/// The name under which the package manager is given each step.
const STEP: &str = "mcp-smoke-step";
/// Set for each step, which may well ask for a packaged run itself.
const IS_RUNNING: &str = "MCP_SMOKE_IN_PREPUBLISH";
/// How deep scripts that call scripts are followed.
const MOST_NESTED: usize = 4;

/// Why the package may differ from a released one.
#[derive(Default)]
pub struct Gaps {
    /// A step that could not be run safely.
    pub withheld: Option<String>,
    /// A step that failed by itself, with its hook. It may only guard against publishing from here.
    pub failed: Option<(&'static str, BuildError)>,
}

/// Runs the steps that may make files, and leaves the packer no hook to run. `package` has been built.
pub async fn rehearse(job: &Job<'_>, package: &Package) -> Result<Gaps, BuildError> {
    let mut gaps = Gaps::default();
    let file = package.dir.join(MANIFEST);
    let Some(scratch) = job.scratch.filter(|_| job.may_edit(&file)) else {
        let message = format!("{} is outside the copy that is packed", file.display());
        return Err(BuildError::failed(message));
    };
    let plan = Plan {
        scripts: &package.manifest["scripts"],
        is_built: job.steps.is_none(),
    };
    for hook in HOOKS {
        let steps = plan.steps(hook).into_iter();
        for step in steps.filter(|_| std::env::var_os(IS_RUNNING).is_none()) {
            let mut withhold = |why: &str| {
                let line = &step.line;
                gaps.withheld.get_or_insert_with(|| {
                    format!(
                        "`{line}` of `{hook}` {why}; if it makes files that ship, add it to `build`"
                    )
                });
            };
            let mut spec = package.run(STEP).with_env(IS_RUNNING, "1");
            let is_confined = step.kind != Kind::Build && sandbox::availability().is_ok();
            if is_confined {
                spec = confined(spec, scratch);
            } else if step.kind == Kind::Unknown {
                withhold("was not run, since it may publish and this machine has no sandbox");
                continue;
            }
            edit_scripts(&file, |scripts| {
                scripts.insert(STEP.into(), step.line.clone().into());
            })?;
            match compile(spec).await {
                Ok(_) => {}
                Err(error) if is_confined && was_denied(&error) => {
                    withhold("was stopped, since it reaches beyond the project and may publish");
                }
                Err(error) if hook == "prepack" => return Err(blamed(error, hook)),
                Err(error) => _ = gaps.failed.get_or_insert((hook, blamed(error, hook))),
            }
        }
    }
    edit_scripts(&file, |scripts| {
        scripts.retain(|name, _| ![STEP, "prepack", "postpack"].contains(&name.as_str()));
    })?;
    Ok(gaps)
}

/// `spec` with no network and no writes outside `scratch`, but with the variables that it had.
fn confined(mut spec: CommandSpec, scratch: &Path) -> CommandSpec {
    for (name, value) in environment().filter(|(name, _)| name != "TMPDIR") {
        spec.env.entry(name).or_insert(Some(value));
    }
    spec.sandbox = Some(Sandbox {
        writable: vec![scratch.to_owned()],
        ..Sandbox::default()
    });
    spec.env
        .retain(|name, _| !name.eq_ignore_ascii_case("npm_config_cache"));
    spec.with_env("npm_config_cache", word(&scratch.join("npm")))
        .with_env("npm_config_update_notifier", "false")
}

fn was_denied(error: &BuildError) -> bool {
    let BuildError::Failed { output, .. } = error else {
        return false;
    };
    let denial = compiled!(
        r"(?i)\bE(?:ACCES|PERM)\b|permission denied|not permitted|\bconnect(?:ing|ion)?\b|\bnetwork\b|\btoken\b|credentials|\blog ?in\b"
    );
    // The package manager repeats the command, whose words show nothing.
    let mut lines = output.lines().filter(|line| !line.starts_with(['>', '$']));
    lines.any(|line| denial.is_match(line) || signs::shows_outage(line))
}

/// The error, naming the user's script in place of ours.
fn blamed(mut error: BuildError, hook: &str) -> BuildError {
    if let BuildError::Failed { output, .. } = &mut error {
        *output = output.replace(STEP, hook);
    }
    error
}

/// Reads the manifest anew, since a step may have changed it.
fn edit_scripts(
    file: &Path,
    edit: impl FnOnce(&mut serde_json::Map<String, Value>),
) -> Result<(), BuildError> {
    let old = manifest::json(file);
    let mut scripts = old["scripts"].as_object().cloned().unwrap_or_default();
    edit(&mut scripts);
    if old["scripts"]
        .as_object()
        .map_or(scripts.is_empty(), |old| *old == scripts)
    {
        return Ok(());
    }
    let mut new = old;
    new["scripts"] = scripts.into();
    state::write(file, format!("{new:#}\n"))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// The `build` script, which every run starts anyway.
    Build,
    /// A compiler or a file command, on relative paths.
    MakesFiles,
    Unknown,
}

#[derive(Debug)]
struct Step {
    line: String,
    kind: Kind,
}

struct Plan<'a> {
    scripts: &'a Value,
    /// Whether the `build` script has just run.
    is_built: bool,
}

impl Plan<'_> {
    /// The steps of a hook, without those that only check and those that plainly publish.
    fn steps(&self, hook: &str) -> Vec<Step> {
        let mut steps = Vec::new();
        self.add(hook, &[], MOST_NESTED, &mut steps);
        let repeats = steps.iter().take_while(|step| step.kind == Kind::Build);
        steps.split_off(repeats.count())
    }

    /// `setting` has the earlier commands, such as `cd`, that last for the rest of a script.
    fn add(&self, name: &str, setting: &[&str], depth: usize, steps: &mut Vec<Step>) {
        let mut setting = setting.to_vec();
        for command in commands(self.scripts[name].as_str().unwrap_or_default()) {
            let called = compiled!(r"^(?:npm|pnpm|yarn|bun) +(?:run +)?([\w:.-]+)$");
            let called = called
                .captures(command)
                .map(|found| found.extract::<1>().1[0]);
            let called = called.filter(|name| setting.is_empty() && self.scripts[name].is_string());
            if compiled!(r#"^(?:cd|export|set|source|\.) |^\w+=(?:[^\s"'$]|"[^"]*"|'[^']*'|\$\([^)]*\)|\$)*$"#).is_match(command) {
                setting.push(command);
            } else if called == Some("build") && self.is_built {
                steps.push(Step {
                    line: command.to_owned(),
                    kind: Kind::Build,
                });
            } else if is_needless(command) {
                continue;
            } else if let Some(name) = called.filter(|_| depth > 0) {
                for part in ["pre", "", "post"] {
                    self.add(&format!("{part}{name}"), &setting, depth - 1, steps);
                }
            } else {
                let all = [&setting[..], &[command]].concat();
                let is_known = all.iter().all(|command| only_makes_files(command));
                steps.push(Step {
                    line: all.join(" && "),
                    kind: if is_known { Kind::MakesFiles } else { Kind::Unknown },
                });
            }
        }
    }
}

/// The parts between a script's `&&`. A script with branches is one part.
fn commands(script: &str) -> Vec<&str> {
    let token = compiled!(r#"\\.|"(?:\\.|[^"\\])*"|'[^']*'|`[^`]*`|&&|\|\||[(){};\n]"#);
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    for found in token.find_iter(script) {
        match found.as_str() {
            "(" | "{" => depth += 1,
            ")" | "}" => depth -= 1,
            "||" | ";" | "\n" if depth == 0 => return vec![script.trim()],
            "&&" if depth == 0 => {
                parts.push(script[start..found.start()].trim());
                start = found.end();
            }
            _ => {}
        }
    }
    parts.push(script[start..].trim());
    parts.retain(|part| !part.is_empty());
    parts
}

/// Whether a command only checks or only publishes. Safety does not rest on this.
fn is_needless(command: &str) -> bool {
    let checks = compiled!(
        r"^(?:\S+ +){0,2}?\S*\b(?:tests?|(?:es|pub)?lint|(?:type)?check|audit|verify|validate|smoke|jest|vitest|mocha)\b"
    );
    let makes =
        compiled!(r"\b(?:build|compile|bundle|generate)\b|^(?:shx +)?(?:cp|mv|rm|rimraf|mkdir) ");
    let sends = compiled!(r"\s(?:push|publish)(?:\s|$)|\bgh +release\b");
    let is_simple = !command.contains([';', '|', '&']);
    is_simple && (sends.is_match(command) || checks.is_match(command) && !makes.is_match(command))
}

fn only_makes_files(command: &str) -> bool {
    let known = compiled!(
        r"^(?:npx +|shx +)?(?:tsc|tsc-alias|tsup|tsdown|esbuild|rollup|swc|babel|webpack|(?:vite|bun|ncc) +build|git +(?:describe|rev-parse)|cd|cp|mv|rm|rimraf|mkdir|chmod|touch|cat|echo|exit|true|false)(?: |$)"
    );
    // A second command, or a path that may lead out of the copy.
    let escapes = compiled!(r#"[;|&$`~(\n]|[\s=<>"']/|^cd *-?$"#);
    known.is_match(command) && !escapes.is_match(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step of `script`, with `?` before one that only the sandbox may run.
    fn planned(script: &str) -> String {
        let scripts = serde_json::json!({
            "hook": script, "build": "node build.js", "test": "node upload.js",
            "prebundle": "rm -r out", "bundle": "esbuild in.js && npm run docs",
            "docs": "gh-pages -d docs", "loop": "npm run loop",
        });
        let plan = Plan {
            scripts: &scripts,
            is_built: true,
        };
        let shown = |step: Step| match step.kind {
            Kind::Unknown => format!("?{}", step.line),
            _ => step.line,
        };
        Vec::from_iter(plan.steps("hook").into_iter().map(shown)).join(", ")
    }

    #[test]
    fn only_a_step_that_is_known_to_make_files_runs_unconfined() {
        for (script, steps) in [
            ("npm run lint&&npm test && tsc", "tsc"),
            ("yarn test:unit && mcp-smoke smoke --packaged", ""),
            ("npm run build && git push --tags && npm publish -w a", ""),
            ("docker push a/b && gh release create v1", ""),
            ("rm -r out && pnpm build", "rm -r out, pnpm build"),
            (
                "npm run bundle",
                "rm -r out, esbuild in.js, ?gh-pages -d docs",
            ),
            ("npm run loop", "?npm run loop"),
            (
                "./ship.sh && aws s3 cp a s3://b",
                "?./ship.sh, ?aws s3 cp a s3://b",
            ),
            (
                "cd ui && tsc && npm run docs",
                "cd ui && tsc, ?cd ui && npm run docs",
            ),
            ("V=$(cat v) && echo a", "?V=$(cat v) && echo a"),
            (
                "(cd ui && ship) && echo 'a && b'",
                "?(cd ui && ship), ?echo 'a && b'",
            ),
            ("tsc && ship || git push", "?tsc && ship || git push"),
            ("cp a /srv && cp a ~/b", "?cp a /srv, ?cp a ~/b"),
            ("cat a | ship && echo `ship`", "?cat a | ship, ?echo `ship`"),
        ] {
            assert_eq!(planned(script), steps, "{script}");
        }
    }
}
