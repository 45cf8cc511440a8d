//! Running Maven, and reading its errors.

use std::path::{Path, PathBuf};

use super::pom::Reactor;
use crate::lang::kit::{BuildError, Job, Need, command, compile, manifest, state, word};
use crate::pattern::compiled;

const JDK_HINT: &str = "install a JDK from https://adoptium.net, and point JAVA_HOME at it";
const MAVEN_HINT: &str = "install Maven from https://maven.apache.org";
const MINIMUM: &str = "17";
const TOO_OLD: [&str; 3] = [
    "invalid target release",
    "invalid source release",
    "error: release version",
];
/// The switches keep well-known plugins from publishing where a parent that we cannot read binds them.
pub const PACKAGE: [&str; 7] = [
    "package",
    "-Dmaven.test.skip=true",
    "-Djib.skip=true",
    "-Ddocker.skip=true",
    "-Ddockerfile.skip=true",
    "-Dspring-boot.build-image.skip=true",
    "-Dquarkus.container-image.push=false",
];

/// The folder with the programs of the JDK that Maven uses, unless that is the one on PATH.
pub fn jdk_folder() -> Option<PathBuf> {
    let home = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty())?;
    Some(Path::new(&home).join("bin"))
}

pub fn jdk_tool(name: &str) -> String {
    jdk_folder().map_or(name.to_owned(), |folder| word(&folder.join(name)))
}

/// The project's own script, which fetches the version of Maven that it names.
fn wrapper(dir: &Path) -> Option<PathBuf> {
    let holder = manifest::holder(dir, ".mvn/wrapper/maven-wrapper.properties")?;
    Some(holder.join("mvnw")).filter(|script| script.is_file())
}

pub fn needs(reactor: &Reactor) -> Vec<Need> {
    let release = reactor.own().release().unwrap_or(MINIMUM);
    let mut needs = vec![Need::new(&jdk_tool("javac"), Some(release), JDK_HINT)];
    if wrapper(&reactor.root).is_none() {
        needs.push(Need::new("mvn", None, MAVEN_HINT));
    }
    needs
}

/// Runs `goals` on the module and the siblings that it needs, all compiled afresh.
pub async fn run(job: &Job<'_>, reactor: &Reactor, goals: &[&str]) -> Result<(), BuildError> {
    let mut argv = match wrapper(&reactor.root) {
        Some(script) => vec!["sh".to_owned(), word(&script)],
        None => vec!["mvn".to_owned()],
    };
    let options = ["--batch-mode", "--quiet", "-Dstyle.color=never"];
    argv.extend(goals.iter().chain(&options).map(|word| word.to_string()));
    if reactor.modules.len() > 1 {
        let module = format!(":{}", reactor.own().name().unwrap_or_default());
        argv.extend(["--also-make".to_owned(), "--projects".to_owned(), module]);
    }
    // Two downloads into Maven's one repository can damage it.
    let _turn = state::lock(&job.state.join("builds/locks/maven")).await?;
    // Maven goes by timestamps, and leaves the copy of a resource that is gone. `clean` would
    // also delete jars that a host may be using.
    for module in &reactor.modules {
        let _ = std::fs::remove_dir_all(module.output().join("classes"));
    }
    let finished = compile(command(argv, &reactor.root)).await;
    finished
        .map(drop)
        .map_err(|error| explained(error, &reactor.root))
}

/// The failure with Maven's frame taken off, so that its first error is found and placed.
fn explained(error: BuildError, dir: &Path) -> BuildError {
    let BuildError::Failed { output, .. } = error else {
        return error;
    };
    let placed =
        compiled!(r"(?m)^\[ERROR\] (.+):\[(\d+),(\d+)\]").replace_all(&output, "$1:$2:$3:");
    let plain = placed.replace(&format!("\n{}/", dir.display()), "\n");
    let plain =
        compiled!(r"(?m)^\[(?:ERROR|FATAL)\] +(?:\[ERROR\] )?").replace_all(&plain, "error: ");
    // Maven does not always say why a transfer failed. Only a refusal is the project's fault.
    let mut transfers = compiled!(r"Could not transfer .*").find_iter(&plain);
    if let Some(line) = transfers.find(|line| !compiled!(r"\b40[13]\b").is_match(line.as_str())) {
        return BuildError::unreachable(line.as_str(), &plain);
    }
    let error = BuildError::from_output("Maven failed", plain.into_owned(), dir);
    error.or_outage().or_missing(&TOO_OLD, JDK_HINT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diagnose(output: &str) -> BuildError {
        let failed = BuildError::Failed {
            message: String::new(),
            output: format!("$ mvn\n{output}"),
            place: None,
        };
        explained(failed, Path::new(env!("CARGO_MANIFEST_DIR")))
    }

    #[test]
    fn a_slip_an_outage_and_an_old_jdk_are_told_apart() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/src/lib.rs");
        let slip = diagnose(&format!(
            "[ERROR] COMPILATION ERROR : \n[ERROR] {file}:[7,5] cannot find symbol"
        ));
        assert_eq!(slip.to_string(), "src/lib.rs:7: cannot find symbol");
        let outage = diagnose("[ERROR] Could not transfer artifact a:b:pom:1: Connection refused");
        assert!(matches!(outage, BuildError::Unreachable { .. }));
        let is_outage = |why: &str| {
            let error = diagnose(&format!(
                "[ERROR] Could not transfer artifact a:b:pom:1: {why}"
            ));
            matches!(error, BuildError::Unreachable { .. })
        };
        assert!(is_outage("repo.test") && !is_outage("status code: 401"));
        let absent =
            diagnose("[ERROR] Could not find artifact a:b:jar:1 in central\n[ERROR] See the help");
        assert!(
            absent
                .to_string()
                .starts_with("Maven failed: error: Could not find"),
            "{absent}"
        );
        let old =
            diagnose("[ERROR] Fatal error compiling: error: release version 99 not supported");
        assert!(matches!(old, BuildError::MissingToolchain { .. }));
    }
}
