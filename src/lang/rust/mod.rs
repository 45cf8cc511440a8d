//! Rust, built by Cargo.

mod packaged;
mod programs;
mod records;
mod stale;
mod workspace;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use futures_util::TryFutureExt;
use serde_json::Value;
use stale::{clean_local_packages, timestamps_tell_the_truth};
use workspace::{
    MANIFEST, cargo, locked_sdk, manifests, path_dependencies, pin_sdk, workspace_root,
};

use super::kit::packaged::Packed;
use super::kit::{
    BuildError, Deps, Facts, Job, Language, Layout, Lookups, Made, Need, Packages, Program,
    Project, Signs, Source, Work, after, attempt, digest, download, failure, file_name, holder,
    manifest, normalized, split_flags, state,
};
use crate::pattern::compiled;
use crate::process::blocking;

const HINT: &str = "install Rust from https://rustup.rs, or run `rustup update`";
const VALUED_FLAGS: &str = "--bin --example -p --package -F --features --profile --target \
    --target-dir --manifest-path --config -j --color";

pub struct Rust;

impl Language for Rust {
    fn facts(&self) -> Facts {
        Facts {
            title: "Rust",
            names: &["rust", "rs"],
            manifests: &[MANIFEST],
            extensions: &["rs"],
            starters: &["cargo"],
            folder: Some("target"),
            installers: &["cargo"],
            runtimes: &["cargo", "rustc"],
            makes_executables: true,
            variables: "RUSTFLAGS RUSTC* RUSTUP_TOOLCHAIN CARGO_BUILD_* CARGO_ENCODED_* \
                CARGO_PROFILE_* CARGO_TARGET_*",
            records: Some(records::records),
            ..Facts::default()
        }
    }

    fn signs(&self) -> Signs {
        programs::signs()
    }

    fn package_name(&self, dir: &Path) -> Option<String> {
        let cargo = manifest::toml(&dir.join("Cargo.toml"));
        let name = cargo["lib"]["name"]
            .as_str()
            .or(cargo["package"]["name"].as_str())?;
        Some(name.replace('-', "_"))
    }

    fn programs(&self, project: &Project) -> Vec<Program> {
        programs::programs(project)
    }

    fn scripts(&self, project: &Project) -> Vec<Program> {
        programs::scripts(project)
    }

    fn imports(&self, file: &Path, code: &str, own: &Project, all: &Packages) -> Vec<PathBuf> {
        programs::imports(file, code, own, all)
    }

    fn survey(&self, dir: &Path, _lookups: &Lookups) -> Layout {
        let package = holder(dir, MANIFEST).unwrap_or_else(|| dir.to_path_buf());
        let mut sources = BTreeSet::new();
        manifest::reachable([&package], |package| {
            let root = workspace_root(package);
            sources.insert(Source::Tree(package.to_path_buf()));
            sources.insert(Source::File(root.join(MANIFEST)));
            path_dependencies(package, &root)
        });
        let root = workspace_root(&package);
        sources.insert(Source::File(root.join("Cargo.lock")));
        let [own, shared] = [&package, &root].map(|dir| manifest::toml(&dir.join(MANIFEST)));
        let minimum = match &own["package"]["rust-version"] {
            Value::Object(_) => &shared["workspace"]["package"]["rust-version"],
            version => version,
        };
        let names = ".cargo/config.toml .cargo/config rust-toolchain.toml rust-toolchain";
        let mut settings = manifest::upwards(dir, names);
        settings.push(state::user_folder("CARGO_HOME", ".cargo").join("config.toml"));
        settings.push(state::user_folder("RUSTUP_HOME", ".rustup").join("settings.toml"));
        Layout {
            homes: [root].into(),
            sources,
            settings,
            needs: vec![Need::new("cargo", minimum.as_str(), HINT)],
            ..Layout::default()
        }
    }

    fn options(&self, run: &[String]) -> Vec<String> {
        if let Some(words) = after(run, "cargo", "run") {
            return split_flags(words, VALUED_FLAGS).0.to_vec();
        }
        let folder = run.first().and_then(|program| Path::new(program).parent());
        let is_release = folder.is_some_and(|folder| folder.ends_with("release"));
        Vec::from_iter(is_release.then(|| "--release".to_owned()))
    }

    fn fetch<'a>(&self, job: &'a Job) -> Work<'a, ()> {
        let words = ["fetch", "--locked", "--target", "host-tuple"];
        Box::pin(async move { download(cargo(job, &words)).await.map(drop) })
    }

    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made> {
        let too_old = [
            "is not supported by the following",
            "requires rustc",
            "linker `cc` not found",
        ];
        Box::pin(build(job).map_err(move |error| error.or_missing(&too_old, HINT)))
    }

    fn pack<'a>(&self, job: &'a Job) -> Work<'a, Packed> {
        Box::pin(packaged::pack(job))
    }

    fn command(&self, run: &[String], dir: &Path, made: &Made) -> Result<Vec<String>, BuildError> {
        match after(run, "cargo", "run").map(|words| split_flags(words, VALUED_FLAGS).1) {
            Some(rest) if made.is_known => {
                let arguments = rest.strip_prefix(&["--".to_owned()]).unwrap_or(rest);
                Ok([&made.entry()?, arguments].concat())
            }
            _ => {
                let words = made.substituted(run);
                let program = normalized(&dir.join(&words[0]));
                if made
                    .leftovers
                    .as_ref()
                    .is_some_and(|it| program.starts_with(it))
                {
                    let message = format!(
                        "`cargo build` does not make {}; use `cargo run` in `run`",
                        run[0]
                    );
                    return Err(BuildError::NoEntry { message });
                }
                Ok(words)
            }
        }
    }
}

/// Cargo insists on writing a lock file. In a tree that has none, ours is there only for the build.
struct BorrowedLock {
    in_tree: PathBuf,
    kept: PathBuf,
}

impl Drop for BorrowedLock {
    fn drop(&mut self) {
        let _ = std::fs::copy(&self.in_tree, &self.kept);
        let _ = std::fs::remove_file(&self.in_tree);
    }
}

async fn build(job: &Job<'_>) -> Result<Made, BuildError> {
    let root = job.layout.homes.first().expect("a layout has a home");
    let lock_file = root.join("Cargo.lock");
    if job.is_scratch() && job.may_edit(&lock_file) {
        change_dependencies(job, &lock_file).await?;
    }
    let borrowed = (!lock_file.exists()).then(|| {
        let kept = job.folder.join("Cargo.lock");
        let _ = std::fs::copy(&kept, &lock_file);
        BorrowedLock {
            in_tree: lock_file.clone(),
            kept,
        }
    });
    // A last step of `cargo build` is run by us, so that cargo says where its products are.
    let steps = job.steps.unwrap_or_default();
    let (steps, flags) = match steps.split_last() {
        None => (steps, Some(job.options)),
        Some((last, earlier)) => match after(last, "cargo", "build") {
            Some(flags) => (earlier, Some(flags)),
            None => (steps, None),
        },
    };
    let mut given = Vec::from_iter(flags.into_iter().flatten().map(String::as_str));
    if borrowed.is_none() && !given.contains(&"--locked") {
        given.push("--locked");
    }
    let metadata = download(cargo(job, &["metadata", "--no-deps", "--format-version=1"])).await?;
    let metadata: Value = serde_json::from_str(&metadata).unwrap_or_default();
    let target_folder = metadata["target_directory"].as_str().unwrap_or_default();
    // Packages that share a target folder can overwrite each other's products.
    let _turn = state::lock(&job.state.join("builds/locks").join(digest(target_folder))).await?;
    if !timestamps_tell_the_truth(job) {
        clean_local_packages(job, steps, &given).await?;
    }
    job.run_adjusted_steps(steps, &[], |spec| workspace::apart(job, spec))
        .await?;
    let mut made = Made::default();
    if flags.is_some() {
        let executables = cargo_build(job, &given).await?;
        keep(job, executables, Path::new(target_folder), &mut made).await?;
    }
    made.leftovers = job
        .steps
        .is_none()
        .then(|| normalized(target_folder.as_ref()));
    let own = manifest::toml(&job.dir.join(MANIFEST));
    made.default = own["package"]["default-run"].as_str().map(str::to_owned);
    made.sdk = locked_sdk(&lock_file, &own["package"]["name"]);
    made.variables = variables_read(job);
    let sysroot = job.ask(["rustc", "--print", "sysroot"]).await;
    made.kept
        .extend(sysroot.map(|it| Path::new(&it).join("bin/rustc")));
    Ok(made)
}

async fn cargo_build(job: &Job<'_>, flags: &[&str]) -> Result<Vec<PathBuf>, BuildError> {
    let spec = cargo(job, &[&["build", "--message-format=json"], flags].concat());
    let finished = attempt(&spec).await?;
    let lines = finished.stdout.lines();
    let messages = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
    if finished.succeeded() {
        return Ok(messages
            .filter_map(|message| Some(message["executable"].as_str()?.into()))
            .collect());
    }
    let errors: String = messages
        .filter(|message| message["message"]["level"] == "error")
        .filter_map(|message| Some(message["message"]["rendered"].as_str()?.to_owned()))
        .collect();
    Err(failure(&spec, &finished, &errors).or_outage())
}

async fn keep(
    job: &Job<'_>,
    executables: Vec<PathBuf>,
    target_folder: &Path,
    made: &mut Made,
) -> Result<(), BuildError> {
    let staging = job.staging()?;
    let mut read = BTreeSet::new();
    for executable in &executables {
        read.extend(dep_info(&manifest::text(&executable.with_extension("d"))));
        let from = executable.clone();
        let to = staging.path().join(file_name(executable));
        blocking(move || std::fs::copy(from, to))
            .await
            .map_err(BuildError::io(executable))?;
    }
    let read = read.iter().map(|path| normalized(&job.dir.join(path)));
    made.read = read
        .filter(|path| !path.starts_with(normalized(target_folder)) && !job.dir.starts_with(path))
        .map(Source::Listed)
        .collect();
    made.kept.extend(executables);
    job.adopt(&manifest::children(staging.path()), made)
}

/// The files after the colon of a Makefile rule.
fn dep_info(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace("\\ ", "\0");
    let files = rule.split_whitespace().filter(|word| !word.ends_with(':'));
    files.map(|file| file.replace('\0', " ").into()).collect()
}

fn variables_read(job: &Job) -> Vec<String> {
    let mention = compiled!(r#"(?:env!\(\s*"|rerun-if-env-changed=)([A-Za-z0-9_]+)"#);
    let mut names = BTreeSet::new();
    for text in job.files(&["rs"]).map(manifest::text) {
        let found = mention.captures_iter(&text);
        names.extend(found.map(|found| found[1].to_owned()));
    }
    names.into_iter().collect()
}

async fn change_dependencies(job: &Job<'_>, lock_file: &Path) -> Result<(), BuildError> {
    let Deps::Sdk(version) = job.deps else {
        let _ = std::fs::remove_file(lock_file);
        return download(cargo(job, &["generate-lockfile"])).await.map(drop);
    };
    let root = lock_file.with_file_name("");
    let others = manifest::members(&root, &["**".to_owned()], MANIFEST);
    for file in manifests(job).chain(others.iter().map(PathBuf::as_path)) {
        if let Ok(mut table) = manifest::text(file).parse::<toml::Table>()
            && job.may_edit(file)
        {
            pin_sdk(&mut table, &format!("={}", version.trim_start_matches('v')));
            state::write(file, table.to_string())?;
        }
    }
    download(cargo(job, &["update", "--workspace"]))
        .await
        .map(drop)
}
