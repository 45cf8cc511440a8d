//! Compiling a package and the local ones that it uses, each only when it has to be.

use std::path::{Path, PathBuf};

use super::imports::EXTENSIONS;
use super::install;
use super::manager::MANIFEST;
use super::package::Package;
use super::tsconfig::Tsconfig;
use crate::lang::kit::{
    BuildError, Job, Made, Scan, Source, command, compile, digest, extension, first_on_path,
    manifest, tracked_files,
};
use crate::pattern::compiled;
use crate::process::blocking;

/// Installs and compiles `packages`, the last of which is the target's own.
pub async fn all(
    job: &Job<'_>,
    packages: &[Package],
    is_declared: impl Fn(&Package) -> bool,
    made: &mut Made,
) -> Result<(), BuildError> {
    let (own, others) = packages.split_last().expect("it has the package itself");
    let undisturbed = undisturbed(job, own, others);
    let mut compiled = Vec::new();
    for package in packages {
        let installed = install::install(job, package).await?;
        // Another target may be running on a dependency, so that is not rebuilt without cause.
        let kept = undisturbed.filter(|last| !installed && last.packages.contains(&package.dir));
        let is_current = kept.is_some() || job.current_packages.contains(&package.dir);
        let must_compile = package.dir == own.dir || !is_current;
        if !must_compile && kept.is_some_and(|last| last.compiled.contains(&package.dir)) {
            compiled.push((package, step(job, package).await));
        }
        if must_compile && job.done.known(&step(job, package).await).is_none() {
            let outcome = compile_package(job, package).await;
            if is_declared(package) {
                outcome.clone()?;
            }
            // Other targets rely on this package, even if a later one fails.
            job.attic.keep();
            // Perhaps only a test imports it. Otherwise the start fails.
            if outcome.is_err() {
                continue;
            }
            let done = step(job, package).await;
            job.done.get(done.clone(), || ());
            compiled.push((package, done));
        }
        made.packages.push(package.dir.clone());
    }
    for (package, done) in compiled {
        // A later script may have built it again, in a way that suits only this target.
        if step(job, package).await == done {
            made.compiled.push(package.dir.clone());
        }
    }
    Ok(())
}

/// What the last build made, if all edits since then are to files that only `own` reads.
fn undisturbed<'a>(job: &Job<'a>, own: &Package, others: &[Package]) -> Option<&'a Made> {
    let (changed, last) = job.changed.zip(job.last_made)?;
    let is_own = |file: &PathBuf| {
        let mut shared = (others.iter().map(|other| other.dir.as_path()))
            .chain(last.read.iter().map(Source::path));
        file.starts_with(&own.dir)
            && file.parent() != Some(&own.root)
            && !shared.any(|place| file.starts_with(place))
    };
    changed.iter().all(is_own).then_some(last)
}

/// Stands for `package` as it is now: its inputs, and the products that lie in it.
async fn step(job: &Job<'_>, package: &Package) -> String {
    let own_files = Source::Workspace(package.dir.clone(), MANIFEST.into());
    let mut scan = blocking(move || Scan::of([&own_files])).await;
    scan.files.retain(|_, file| file.is_input());
    format!(
        "build {:?} {} {}",
        package.dir,
        inputs_of(job, package),
        scan.digest()
    )
}

/// A digest of what `package` is compiled from, the same for every target that depends on it.
fn inputs_of(job: &Job, package: &Package) -> String {
    let needed = Package::with_local_dependencies(&package.dir, job.lookups);
    let outputs = &job.layout.outputs;
    let inputs = job.sources.files.values().filter(|file| {
        let is_output = file.ignored || outputs.iter().any(|dir| file.path.starts_with(dir));
        let is_needed = needed.iter().any(|it| file.path.starts_with(&it.dir));
        !is_output && (is_needed || file.path.parent() == Some(&package.root))
    });
    let lines = inputs.map(|file| format!("{:?}{}", file.path, file.digest));
    digest(String::from_iter(lines))
}

/// tsc goes by timestamps when it has its notes.
pub fn forget_last(job: &Job, package: &Package) {
    let own = job
        .files(&["tsbuildinfo"])
        .filter(|file| file.starts_with(&package.dir));
    let mut notes = Tsconfig::of(&package.dir).notes;
    notes.extend(own.map(Path::to_path_buf));
    for file in notes {
        let _ = std::fs::remove_file(file);
    }
}

/// Moves away what earlier builds made, ours or the user's, which a fresh clone would not have.
async fn clear_products(job: &Job<'_>, package: &Package) {
    let is_own =
        |file: &Path| manifest::holder(file, MANIFEST).is_some_and(|dir| dir == package.dir);
    let mut outputs = Tsconfig::of(&package.dir).outputs;
    outputs.iter().for_each(|dir| job.clear_products(dir));
    job.old_products
        .iter()
        .filter(|file| is_own(file))
        .for_each(|file| job.attic.take(file));
    outputs.extend(["dist", "build", "out"].map(|name| package.dir.join(name)));
    for dir in outputs {
        let files = job
            .sources
            .files
            .values()
            .filter(|it| it.path.starts_with(&dir));
        if files.clone().all(|file| file.ignored) {
            let paths = files.map(|file| &file.path);
            let scripts = paths.filter(|path| ["js", "mjs", "cjs"].contains(&extension(path)));
            let scripts = Vec::from_iter(scripts);
            // A folder that was committed in spite of the rules is the user's.
            if !scripts.is_empty() && tracked_files(&dir).await.is_empty() {
                scripts.iter().for_each(|file| job.attic.take(file));
            }
        }
    }
}

async fn compile_package(job: &Job<'_>, package: &Package) -> Result<(), BuildError> {
    let [prepare, build] = ["prepare", "build"].map(|name| package.script(name).map(str::trim));
    let only_builds = |text| {
        Some(text) == build || compiled!(r"^\w+ (run )?build$").is_match(text) && build.is_some()
    };
    let mut specs = Vec::from_iter(
        prepare
            .filter(|it| !only_builds(it))
            .map(|_| package.run("prepare")),
    );
    specs.extend(build.map(|_| package.run("build")));
    let folders = package.bin_folders();
    let has_tsc = folders.iter().any(|folder| folder.join("tsc").exists());
    if specs.is_empty()
        && has_tsc
        && !Tsconfig::of(&package.dir).outputs.is_empty()
        && has_typescript(package)
    {
        specs.push(first_on_path(command(["tsc"], &package.dir), &folders));
    }
    if !specs.is_empty() {
        forget_last(job, package);
        clear_products(job, package).await;
    }
    for spec in specs {
        compile(spec).await?;
    }
    Ok(())
}

/// A package may hold only settings for others to extend: a tsconfig.json, and a linter's scripts.
fn has_typescript(package: &Package) -> bool {
    let config = package.dir.join("tsconfig.json");
    let allows_js = manifest::json(&config)["compilerOptions"]["allowJs"] == true;
    let is_source = |file: &Path| {
        let is_typed = extension(file).contains("ts") && !manifest::stem(file).ends_with(".d");
        let is_setting = manifest::stem(file).ends_with(".config");
        EXTENSIONS.contains(&extension(file)) && (is_typed || allows_js) && !is_setting
    };
    let scan = Scan::of([&Source::Workspace(package.dir.clone(), MANIFEST.into())]);
    config.is_file() && scan.files.values().any(|file| is_source(&file.path))
}
