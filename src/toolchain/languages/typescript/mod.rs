//! TypeScript and JavaScript, with npm, pnpm or yarn.

mod imports;
mod install;
mod package;
mod tsconfig;

use std::path::{Path, PathBuf};

use package::{MANIFEST, Package};
use tsconfig::Tsconfig;

use super::{Language, Work};
use crate::toolchain::BuildError;
use crate::toolchain::entry_points::npm_bins;
use crate::toolchain::job::{Job, Made, compile};
use crate::toolchain::manifest::{self, extension, normalized, word};
use crate::toolchain::plan::{Layout, Lookups, upwards};
use crate::toolchain::sources::{Source, digest};
use crate::toolchain::tools::{self, Need};

const MINIMUM: &str = "20";
const HINT: &str = "install Node.js from https://nodejs.org";
const SDKS: [&str; 3] = [
    "@modelcontextprotocol/server",
    "@modelcontextprotocol/client",
    "@modelcontextprotocol/sdk",
];
const SCRIPT_KINDS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];

pub struct TypeScript;

impl Language for TypeScript {
    fn manifests(&self) -> &'static [&'static str] {
        &[MANIFEST]
    }

    fn runtimes(&self) -> &'static [&'static str] {
        &["node"]
    }

    fn survey(&self, dir: &Path, lookups: &Lookups) -> Layout {
        let mut layout = Layout {
            settings: upwards(
                dir,
                &[
                    ".npmrc",
                    ".yarnrc",
                    ".yarnrc.yml",
                    ".nvmrc",
                    ".node-version",
                ],
            ),
            variables: &["NODE_ENV", "NODE_OPTIONS"],
            needs: vec![Need::new("node", Some(MINIMUM), HINT)],
            ..Layout::default()
        };
        for package in Package::with_local_dependencies(dir, lookups) {
            let tsconfig = Tsconfig::of(&package.dir);
            let beyond = tsconfig
                .outputs
                .iter()
                .filter(|dir| !dir.starts_with(&package.dir));
            layout.sources.extend(beyond.cloned().map(Source::Tree));
            layout.outputs.extend(tsconfig.outputs);
            let trees = tsconfig.reads.into_iter().chain(package.archives());
            layout
                .sources
                .extend(trees.chain([package.dir.clone()]).map(Source::Tree));
            if package.root != package.dir {
                layout
                    .sources
                    .insert(Source::Workspace(package.root.clone(), MANIFEST));
            }
            let manager = package.manager().need();
            if !layout.needs.contains(&manager) {
                layout.needs.push(manager);
            }
            layout.homes.insert(package.root);
        }
        layout
    }

    fn writes_among_sources(&self) -> bool {
        true
    }

    fn fetch<'a>(&self, job: &'a Job) -> Work<'a, ()> {
        Box::pin(async {
            // A copy of a local package can be installed only once that is built.
            let packages = Package::with_local_dependencies(job.dir(), job.lookups);
            match packages.last() {
                Some(own) if job.layout.homes.len() == 1 => {
                    install::install(job, own).await.map(drop)
                }
                _ => Ok(()),
            }
        })
    }

    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made> {
        Box::pin(build(job))
    }

    fn command(&self, run: &[String], _dir: &Path, made: &Made) -> Result<Vec<String>, BuildError> {
        Ok(match run {
            // These would print the script's name on stdout, which belongs to the protocol.
            [manager, rest @ ..] if ["npm", "pnpm"].contains(&manager.as_str()) => {
                [&[manager.clone(), "--silent".to_owned()], rest].concat()
            }
            [program, ..] if !program.contains('/') && made.default.is_none() => {
                made.substituted(run)
            }
            _ => run.to_vec(),
        })
    }
}

async fn build(job: &Job<'_>) -> Result<Made, BuildError> {
    let packages = Package::with_local_dependencies(job.dir(), job.lookups);
    let own = packages
        .last()
        .expect("a package is among its own dependencies");
    if job.is_scratch() {
        install::change_dependencies(job, &packages)?;
    }
    let mut made = Made {
        outputs: job.layout.outputs.clone(),
        path: own.bin_folders(),
        ..Made::default()
    };
    if let Some(steps) = &job.recipe.steps {
        if job.is_scratch() {
            install::install(job, own).await?;
        }
        packages
            .iter()
            .for_each(|package| forget_last_compile(job, package));
        job.run_steps(steps, &made.path).await?;
    } else {
        // Another target may be running on a dependency, so that is not rebuilt without cause.
        let only_own_changed = job.changed.is_some_and(|changed| {
            let is_others = |file: &PathBuf| {
                packages
                    .iter()
                    .any(|package| package.dir != own.dir && file.starts_with(&package.dir))
            };
            changed
                .iter()
                .all(|file| file.starts_with(&own.dir) && !is_others(file))
        });
        for package in &packages {
            let installed = install::install(job, package).await?;
            let step = format!(
                "build {} {}",
                package.dir.display(),
                inputs_of(job, package)
            );
            let is_current = only_own_changed && !installed && package.dir != own.dir;
            if !is_current && job.done.known(&step).is_none() {
                compile_package(job, package).await?;
                job.done.get(step, || ());
            }
        }
        made.is_known = true;
    }
    for package in &packages {
        made.kept.extend(package.installed());
    }
    let node = compile(tools::command(
        ["node", "-p", "process.execPath"],
        job.dir(),
    ))
    .await;
    made.kept.extend(node.ok().map(|path| path.trim().into()));
    made.read = imports::from_outside(job);
    made.sdk = installed_sdk(&packages);
    // Yarn 1 prints the script's name on stdout. Later ones do not, and refuse this variable.
    let is_modern = || manifest::text(&own.root.join("yarn.lock")).contains("__metadata:");
    if own.manager() == install::Manager::Yarn && !is_modern() {
        made.env.insert("YARN_SILENT".to_owned(), "1".to_owned());
    }
    name_entry_points(own, &mut made);
    Ok(made)
}

/// A digest of what `package` is compiled from, the same for every target that depends on it.
fn inputs_of(job: &Job, package: &Package) -> String {
    let needed = Package::with_local_dependencies(&package.dir, job.lookups);
    let inputs = job.sources.files.values().filter(|file| {
        let is_output = file.ignored
            || job
                .layout
                .outputs
                .iter()
                .any(|dir| file.path.starts_with(dir));
        let is_shared = file.path.parent() == Some(&package.root);
        !is_output
            && (is_shared
                || needed
                    .iter()
                    .any(|package| file.path.starts_with(&package.dir)))
    });
    digest(
        inputs
            .map(|file| format!("{:?}{}", file.path, file.digest))
            .collect::<String>(),
    )
}

/// tsc goes by timestamps when it has its notes, and never removes what it no longer emits.
fn forget_last_compile(job: &Job, package: &Package) {
    let notes = job
        .files(&["tsbuildinfo"])
        .filter(|file| file.starts_with(&package.dir));
    let notes = notes
        .map(Path::to_path_buf)
        .chain(Tsconfig::of(&package.dir).notes);
    let previous = job.previous;
    let was_edited = !previous.changed(job.sources).is_empty();
    let emitted = previous.written.iter().map(PathBuf::from).filter(|file| {
        was_edited
            && file.starts_with(&package.dir)
            && SCRIPT_KINDS[..3].contains(&extension(file))
            && previous
                .made
                .outputs
                .iter()
                .any(|dir| file.starts_with(dir))
    });
    for file in notes.chain(emitted) {
        let _ = std::fs::remove_file(file);
    }
}

async fn compile_package(job: &Job<'_>, package: &Package) -> Result<(), BuildError> {
    let script = ["build", "prepare"]
        .into_iter()
        .find(|name| package.script(name).is_some());
    let spec = match script {
        Some(name) => package.run(name),
        None => {
            let spec = tools::first_on_path(
                tools::command(["tsc"], &package.dir),
                &package.bin_folders(),
            );
            let has_tsc = package
                .bin_folders()
                .iter()
                .any(|folder| folder.join("tsc").exists());
            if !has_tsc || Tsconfig::of(&package.dir).outputs.is_empty() {
                return Ok(());
            }
            spec
        }
    };
    forget_last_compile(job, package);
    compile(spec).await.map(drop)
}

fn installed_sdk(packages: &[Package]) -> Option<(String, String)> {
    let declared = packages.iter().rev().flat_map(|package| {
        let names = SDKS
            .into_iter()
            .filter(|name| package.dependencies().any(|(other, _)| other == name));
        names.map(move |name| (package, name))
    });
    let indirect = packages
        .last()
        .into_iter()
        .flat_map(|own| SDKS.map(|name| (own, name)));
    declared.chain(indirect).find_map(|(package, name)| {
        let file = format!("node_modules/{name}/{MANIFEST}");
        let installed = manifest::json(&manifest::holder(&package.dir, &file)?.join(file));
        Some((name.to_owned(), installed["version"].as_str()?.to_owned()))
    })
}

/// By `bin`, or else the `start` script, or else `main`.
fn name_entry_points(own: &Package, made: &mut Made) {
    let has_loader = own.root.join(".pnp.cjs").is_file();
    let node = |file: &Path| {
        let words = ["yarn".to_owned(), "node".to_owned(), word(file)];
        words[usize::from(!has_loader)..].to_vec()
    };
    for (name, file) in npm_bins(&own.manifest) {
        made.programs
            .insert(name.to_owned(), node(&normalized(&own.dir.join(file))));
    }
    if !made.programs.is_empty() {
        return;
    }
    let start = own.script("start").map(|script| {
        let is_plain = !script.contains(|c| "&|;<>$`*=".contains(c))
            && own.script("prestart").is_none()
            && !has_loader;
        let through_manager =
            [own.manager().program(), "run", "--silent", "start"].map(str::to_owned);
        shlex::split(script)
            .filter(|_| is_plain)
            .unwrap_or_else(|| through_manager.to_vec())
    });
    let main = own.manifest["main"].as_str().and_then(|main| {
        let bases = [vec![own.dir.clone()], Tsconfig::of(&own.dir).outputs].concat();
        bases
            .iter()
            .map(|base| normalized(&base.join(main)))
            .find(|file| file.is_file())
    });
    if let Some(command) = start.or_else(|| main.as_deref().map(node)) {
        made.programs.insert("start".to_owned(), command);
        made.default = Some("start".to_owned());
    }
}
