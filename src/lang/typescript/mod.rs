//! TypeScript and JavaScript, with npm, pnpm or yarn.

mod compile;
mod imports;
mod install;
mod manager;
mod package;
mod packaged;
mod programs;
mod release;
mod tsconfig;

use std::path::{Path, PathBuf};

use imports::EXTENSIONS;
use manager::{HINT, MANIFEST, Manager, PNPM_AS_IT_IS};
use package::{Package, SDKS, default_bin, npm_bins};
use tsconfig::Tsconfig;

use super::kit::packaged::{Packed, Shipped, Start};
use super::kit::{
    BuildError, Facts, Job, Language, Layout, Lookups, Made, Need, Packages, Program, Project,
    Signs, Source, Work, manifest, normalized, word,
};

const MINIMUM: &str = "20";

pub struct TypeScript;

impl Language for TypeScript {
    fn facts(&self) -> Facts {
        Facts {
            title: "TypeScript",
            names: &["typescript", "ts", "javascript", "js", "node"],
            manifests: &[MANIFEST],
            extensions: &EXTENSIONS,
            starters: &[
                "node", "npm", "npx", "pnpm", "yarn", "tsx", "bun", "js", "mjs", "cjs", "ts",
            ],
            installers: &["npm", "pnpm", "yarn", "bun"],
            search_path: Some("NODE_PATH"),
            runtimes: &["node"],
            writes_among_sources: true,
            variables: "NODE_ENV NODE_OPTIONS",
            ..Facts::default()
        }
    }

    fn signs(&self) -> Signs {
        programs::signs()
    }

    fn package_name(&self, dir: &Path) -> Option<String> {
        package::name_in(dir)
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

    fn survey(&self, dir: &Path, lookups: &Lookups) -> Layout {
        let settings = ".npmrc .yarnrc .yarnrc.yml .nvmrc .node-version bunfig.toml";
        let mut layout = Layout {
            settings: manifest::upwards(dir, settings),
            needs: vec![Need::new("node", Some(MINIMUM), HINT)],
            ..Layout::default()
        };
        for package in Package::with_local_dependencies(dir, lookups) {
            let tsconfig = Tsconfig::of(&package.dir);
            let mut trees = tsconfig.outputs.clone();
            trees.retain(|dir| !dir.starts_with(&package.dir));
            trees.extend(tsconfig.reads.into_iter().chain(package.archives()));
            trees.push(package.dir.clone());
            layout.sources.extend(trees.into_iter().map(Source::Tree));
            layout.outputs.extend(tsconfig.outputs);
            let shared = Source::Workspace(package.root.clone(), MANIFEST.into());
            layout
                .sources
                .extend((package.root != package.dir).then_some(shared));
            let manager = package.manager().need();
            if !layout.needs.contains(&manager) {
                layout.needs.push(manager);
            }
            if package.manager() == Manager::Bun {
                layout.needs[0].fallback = Some("Bun runs the code");
            }
            layout.homes.insert(package.root);
        }
        layout
    }

    fn fetch<'a>(&self, job: &'a Job) -> Work<'a, ()> {
        Box::pin(async {
            // A copy of a local package can be installed only once that is built.
            let packages = Package::with_local_dependencies(job.dir, job.lookups);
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

    fn pack<'a>(&self, job: &'a Job) -> Work<'a, Packed> {
        Box::pin(packaged::pack(job))
    }

    fn installed(
        &self,
        run: &[String],
        dir: &Path,
        shipped: &Shipped,
    ) -> Result<Option<Start>, BuildError> {
        packaged::start(run, dir, shipped)
    }

    fn command(&self, run: &[String], _dir: &Path, made: &Made) -> Result<Vec<String>, BuildError> {
        Ok(match run {
            // These would print the script's name on stdout, which belongs to the protocol.
            [manager, rest @ ..] if ["npm", "pnpm"].contains(&manager.as_str()) => {
                [&[manager.clone(), "--silent".to_owned()], rest].concat()
            }
            [program, ..] if !program.contains('/') => made.substituted(run),
            _ => run.to_vec(),
        })
    }
}

async fn build(job: &Job<'_>) -> Result<Made, BuildError> {
    let declared = Package::with_local_dependencies(job.dir, job.lookups);
    let is_declared = |package: &Package| declared.iter().any(|it| it.dir == package.dir);
    let packages = Package::with_those_used(job.dir, job.lookups, imports::members_imported);
    let own = packages.last().expect("it ends with the package itself");
    if job.is_scratch() {
        install::change_dependencies(job, &packages)?;
    }
    let mut made = Made {
        outputs: job.layout.outputs.clone(),
        path: own.bin_folders(),
        ..Made::default()
    };
    for package in &packages {
        let used = package.scripts_used();
        made.commands.extend(
            used.into_iter()
                .map(|text| (package.dir.clone(), text.to_owned())),
        );
        if !is_declared(package) {
            made.read.push(Source::Tree(package.dir.clone()));
            made.outputs.extend(Tsconfig::of(&package.dir).outputs);
        }
    }
    if let Some(steps) = job.steps {
        if job.is_scratch() {
            install::install(job, own).await?;
        }
        packages
            .iter()
            .for_each(|package| compile::forget_last(job, package));
        job.run_steps(steps, &made.path).await?;
    } else {
        compile::all(job, &packages, is_declared, &mut made).await?;
        made.is_known = true;
    }
    for package in &packages {
        made.kept.extend(package.installed());
    }
    let node = job.ask(["node", "-p", "process.execPath"]).await;
    made.kept.extend(node.map(PathBuf::from));
    made.read
        .extend(imports::from_outside(job).into_iter().map(Source::File));
    made.sdk = installed_sdk(&packages);
    // Yarn 1 prints the script's name on stdout. Later ones do not, and refuse this variable.
    let is_modern = || manifest::text(&own.root.join("yarn.lock")).contains("__metadata:");
    if own.manager() == Manager::Yarn && !is_modern() {
        made.env.insert("YARN_SILENT".to_owned(), "1".to_owned());
    }
    if own.manager() == Manager::Pnpm {
        made.env
            .extend(PNPM_AS_IT_IS.map(|name| (name.into(), "false".into())));
    }
    name_entry_points(own, &mut made);
    Ok(made)
}

fn installed_sdk(packages: &[Package]) -> Option<(String, String)> {
    // One that a package declares, or else one that came with another dependency.
    let pairs = packages
        .iter()
        .rev()
        .flat_map(|it| SDKS.map(|sdk| (it, sdk)));
    let declared = pairs
        .clone()
        .filter(|(it, sdk)| it.dependencies().any(|(name, _)| name == sdk));
    declared
        .chain(pairs.take(SDKS.len()))
        .find_map(|(package, name)| {
            let file = format!("node_modules/{name}/{MANIFEST}");
            let installed = manifest::json(&manifest::holder(&package.dir, &file)?.join(file));
            Some((name.to_owned(), installed["version"].as_str()?.to_owned()))
        })
}

/// By `bin`, or else the `start` script, or else `main`.
fn name_entry_points(own: &Package, made: &mut Made) {
    let has_loader = own.root.join(".pnp.cjs").is_file();
    let node = |file: &Path| {
        let asks_for_node = || {
            manifest::text(file)
                .lines()
                .next()
                .is_some_and(|it| it.starts_with("#!") && it.ends_with("node"))
        };
        if own.manager() == Manager::Bun && !asks_for_node() {
            return vec!["bun".to_owned(), word(file)];
        }

        let words = ["yarn".to_owned(), "node".to_owned(), word(file)];
        words[usize::from(!has_loader)..].to_vec()
    };
    for (name, file) in npm_bins(&own.manifest) {
        made.programs
            .insert(name.to_owned(), node(&normalized(&own.dir.join(file))));
    }
    if !made.programs.is_empty() {
        made.default = default_bin(&own.manifest).map(str::to_owned);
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
