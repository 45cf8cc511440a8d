//! The `prepublishOnly` script, which `pack` leaves out although it often makes what ships.

use super::manager::MANIFEST;
use super::package::Package;
use crate::lang::kit::{BuildError, compile, manifest, state};
use crate::pattern::compiled;

const SCRIPT: &str = "prepublishOnly";
/// Set for the script, which may well ask for a packaged run itself.
const IS_RUNNING: &str = "MCP_SMOKE_IN_PREPUBLISH";

/// Runs the steps that may make files. `package` is in a scratch copy, and has been built.
pub async fn run(package: &Package) -> Result<(), BuildError> {
    let script = package.script(SCRIPT).unwrap_or_default();
    let kept = making_steps(script);
    let is_built = compiled!(r"^\w+ (run )?build$").is_match(&kept);
    if kept.is_empty() || is_built || std::env::var_os(IS_RUNNING).is_some() {
        return Ok(());
    }
    if kept != script {
        let file = package.dir.join(MANIFEST);
        let mut manifest = manifest::json(&file);
        manifest["scripts"][SCRIPT] = kept.into();
        state::write(&file, format!("{manifest:#}\n"))?;
    }
    // As under `npm publish --dry-run`, so that no further script publishes.
    let spec = package.run(SCRIPT).with_env("npm_config_dry_run", "true");
    compile(spec.with_env(IS_RUNNING, "1")).await.map(drop)
}

/// `script` without the steps that only check, and those that send something out.
fn making_steps(script: &str) -> String {
    let checks = compiled!(
        r"^(?:\S+ +){0,2}?\S*\b(?:tests?|(?:es|pub)?lint|(?:type)?check|audit|verify|validate|smoke|jest|vitest|mocha)\b"
    );
    let makes =
        compiled!(r"\b(?:build|compile|bundle|generate)\b|^(?:shx +)?(?:cp|mv|rm|rimraf|mkdir) ");
    let sends = compiled!(r"\bgit +push\b|\spublish(?:\s|$)");
    // Within quotes or brackets, `&&` does not end a step.
    let steps = match compiled!(r#"["'(][^"')]*&&[^"'(]*["')](?:\s|$)"#).is_match(script) {
        true => vec![script],
        false => script.split("&&").map(str::trim).collect(),
    };
    let is_kept = |it: &&str| !sends.is_match(it) && (makes.is_match(it) || !checks.is_match(it));
    Vec::from_iter(steps.into_iter().filter(is_kept)).join(" && ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_steps_that_may_make_files_are_kept() {
        for (script, kept) in [
            ("npm run lint&&npm test && tsc", "tsc"),
            ("yarn test:unit && mcp-smoke smoke --packaged", ""),
            (
                "npm run build && git push --tags && npm publish -w a",
                "npm run build",
            ),
            ("run-s lint build", "run-s lint build"),
            ("rm -r test && node scripts/check-version.js", "rm -r test"),
            ("(cd ui && npm test) && tsc", "(cd ui && npm test) && tsc"),
            (
                "node scripts/prepare-publish.js",
                "node scripts/prepare-publish.js",
            ),
        ] {
            assert_eq!(super::making_steps(script), kept, "{script}");
        }
    }
}
