//! Packed by the project's own manager, and installed by npm, as `npx` would.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::imports::EXTENSIONS;
use super::manager::{MANIFEST, Manager, PNPM_AS_IT_IS};
use super::package::{Package, SDKS, default_bin, npm_bins};
use crate::json::entries;
use crate::lang::kit::packaged::{
    Nameless, Packed, Shipped, Start, Suspect, listing, product, unpack,
};
use crate::lang::kit::sources::is_script;
use crate::lang::kit::{
    BuildError, Job, Made, command, compile, download, extension, manifest, normalized, state, word,
};

const RUN_TIME_KINDS: [&str; 3] = ["dependencies", "optionalDependencies", "peerDependencies"];

pub async fn pack(job: &Job<'_>) -> Result<Packed, BuildError> {
    let packages = Package::with_local_dependencies(job.dir, job.lookups);
    let own = packages.last().expect("it ends with the package itself");
    if let Some(why) = unpublished(&own.manifest) {
        let is_root = own.root == own.dir && !own.members.is_empty();
        let hint = is_root.then_some("; to test a member of its workspace, set `dir` to that");
        return Ok(Err(format!("{MANIFEST} {why}{}", hint.unwrap_or_default())));
    }
    if job.steps.is_some() {
        super::install::install(job, own).await?;
    }
    super::build(job).await?;
    let needed = manifest::reachable([&own.dir], |dir| siblings(dir, &packages));
    let mut shipped = Shipped {
        name: name_of(own).to_owned(),
        version: own.manifest["version"].as_str().map(str::to_owned),
        contents: job.folder.join("contents"),
        ..Shipped::default()
    };
    let mut archives = Map::new();
    for package in packages.iter().filter(|it| needed.contains(&it.dir)) {
        let folder = job.folder.join(format!("archives/{}", archives.len()));
        let (gaps, name) = (
            super::release::rehearse(job, package).await?,
            name_of(package),
        );
        if let Some(why) = gaps.withheld {
            shipped.withheld.get_or_insert(why);
        }
        if let Some((hook, error)) = gaps.failed {
            if lacks_a_bin(package) && shipped.withheld.is_none() {
                return Err(error);
            }
            let doubt = format!("{name} was packed although its `{hook}` failed: {error}");
            shipped.doubts.push(doubt);
        }
        if let Some(why) = shipped.withheld.as_ref().filter(|_| lacks_a_bin(package)) {
            return Ok(Err(why.clone()));
        }
        let archive = archive(package, &folder).await?;
        if package.dir == own.dir {
            unpack(&archive, &shipped.contents).await?;
        } else if package.manifest["private"] == true {
            shipped.private_siblings.push(name_of(package).to_owned());
        }
        let spec = format!("file:{}", word(&archive));
        archives.insert(name_of(package).to_owned(), spec.into());
    }
    shipped.files = listing(&shipped.contents);
    let is_bundled = |name: &String| {
        let bundled = shipped.contents.join("node_modules").join(name);
        bundled.exists()
    };
    shipped.private_siblings.retain(|name| !is_bundled(name));
    let modules = install(job, own, archives).await?;
    shipped.made = installed(&modules, &shipped.name);
    shipped.nameless = shipped.made.default.is_none().then(|| Nameless {
        tried: format!("npx {}", shipped.name),
        needed: format!("npx --package {}", shipped.name),
    });
    let packed = manifest::json(&shipped.contents.join(MANIFEST));
    for (name, spec) in entries(&packed["dependencies"]) {
        let spec = spec.as_str().unwrap_or_default();
        if spec.trim_start_matches("file:").starts_with('.') {
            let suspect = Suspect::undeclared(name, &format!("the folder `{spec}`"));
            shipped.suspects.push(suspect);
        }
    }
    for (name, _) in entries(&own.manifest["devDependencies"]) {
        if !modules.join(name).exists() {
            let suspect = Suspect::undeclared(name, "devDependencies");
            shipped.suspects.push(suspect);
        }
    }
    Ok(Ok(shipped))
}

fn name_of(package: &Package) -> &str {
    package.manifest["name"].as_str().unwrap_or_default()
}

fn lacks_a_bin(package: &Package) -> bool {
    let mut bins = npm_bins(&package.manifest).into_iter();
    bins.any(|(_, file)| !package.dir.join(file).exists())
}

fn unpublished(manifest: &Value) -> Option<&'static str> {
    if manifest["private"] == true {
        Some("says that it is `private`")
    } else if !manifest["name"].is_string() || !manifest["version"].is_string() {
        Some("lacks a `name` or a `version`")
    } else if npm_bins(manifest).is_empty() && manifest["publishConfig"]["bin"].is_null() {
        Some("has no `bin`")
    } else {
        None
    }
}

/// The members of its workspace that the package in `dir` needs at run time.
fn siblings(dir: &Path, packages: &[Package]) -> Vec<PathBuf> {
    let Some(package) = packages.iter().find(|it| it.dir == dir) else {
        return Vec::new();
    };
    let kinds = RUN_TIME_KINDS.iter();
    let names = kinds.flat_map(|kind| entries(&package.manifest[kind]));
    Vec::from_iter(names.filter_map(|(name, _)| package.members.get(name).cloned()))
}

async fn archive(package: &Package, folder: &Path) -> Result<PathBuf, BuildError> {
    std::fs::create_dir_all(folder).map_err(BuildError::io(folder))?;
    let (manager, place) = (package.manager(), word(folder));
    let file = word(&folder.join("package.tgz"));
    let words: &[&str] = match manager {
        Manager::Npm | Manager::Pnpm => &["pack", "--pack-destination", &place],
        Manager::Yarn => &["pack", "--filename", &file],
        Manager::Bun => &["pm", "pack", "--destination", &place],
    };
    let spec = command([&[manager.program()], words].concat(), &package.dir);
    compile(spec.with_env(PNPM_AS_IT_IS[0], "false")).await?;
    product(folder, ".tgz")
}

/// Returns the new `node_modules`.
async fn install(
    job: &Job<'_>,
    own: &Package,
    archives: Map<String, Value>,
) -> Result<PathBuf, BuildError> {
    let host = json!({"private": true, "dependencies": archives});
    state::write(&job.folder.join(MANIFEST), host.to_string())?;
    // Users of a private registry have its address and a token too, but no other setting.
    let settings = manifest::text(&own.root.join(".npmrc"));
    let is_access = |line: &&str| line.starts_with(['@', '/']) || line.starts_with("registry");
    let access = Vec::from_iter(settings.lines().filter(is_access)).join("\n");
    let file = tempfile::Builder::new()
        .prefix(".npmrc")
        .rand_bytes(0)
        .tempfile_in(job.folder)
        .map_err(BuildError::io(job.folder))?;
    state::write(file.path(), access)?;
    let words = ["npm", "install", "--no-audit", "--no-fund"];
    download(command(words, job.folder)).await?;
    Ok(job.folder.join("node_modules"))
}

fn installed(modules: &Path, name: &str) -> Made {
    let (links, home) = (modules.join(".bin"), modules.join(name));
    let manifest = manifest::json(&home.join(MANIFEST));
    let bins = npm_bins(&manifest);
    let link = |(name, _): &(&str, _)| (name.to_string(), vec![word(&links.join(name))]);
    let sdk = SDKS.into_iter().find_map(|sdk| {
        let manifest = manifest::json(&modules.join(sdk).join(MANIFEST));
        Some((sdk.to_owned(), manifest["version"].as_str()?.to_owned()))
    });
    Made {
        programs: bins.iter().map(link).collect(),
        default: default_bin(&manifest).map(str::to_owned),
        kept: vec![modules.to_owned(), home],
        path: vec![links],
        sdk,
        ..Made::default()
    }
}

pub fn start(run: &[String], dir: &Path, shipped: &Shipped) -> Result<Option<Start>, BuildError> {
    let packed = manifest::json(&shipped.contents.join(MANIFEST));
    let bins = npm_bins(&packed);
    let home = manifest::holder(dir, MANIFEST).unwrap_or_else(|| dir.to_owned());
    let run = spelled_out(run, &manifest::json(&home.join(MANIFEST)));
    let meant = |word: &String| {
        let path = normalized(&dir.join(word));
        let is_source = extension(&path).contains("ts") && EXTENSIONS.contains(&extension(&path));
        let is_whole = path == home || *word == shipped.name;
        let named = bins
            .iter()
            .find(|(name, file)| name == word || home.join(file) == path);
        let compiled = |(_, file): &&(&str, &str)| Path::new(file).file_stem() == path.file_stem();
        let only = bins
            .iter()
            .find(|(name, _)| Some(*name) == default_bin(&packed));
        named
            .or(bins.iter().find(compiled).filter(|_| is_source))
            .or(only.filter(|_| is_whole))
    };
    // What follows the first script is its arguments.
    let script = run
        .iter()
        .position(|word| EXTENSIONS.contains(&extension(Path::new(word))));
    let mut words = run.iter().enumerate().take(script.unwrap_or(run.len()) + 1);
    let Some((at, (name, file))) = words.find_map(|(at, word)| Some((at, meant(word)?))) else {
        return Ok(None);
    };
    // An install script may make or replace the file.
    let program = shipped.made.programs[*name].clone();
    let link = Path::new(&program[0]);
    if !link.exists() {
        return Err(BuildError::failed(format!(
            "the package lacks {file}, which its `bin` names"
        )));
    }
    // A shell would take the JavaScript for its own commands.
    if !is_script(link) && std::fs::read_to_string(link).is_ok() {
        return Err(BuildError::failed(format!(
            "{file} cannot be started as a command, since it does not begin with the line `#!/usr/bin/env node`"
        )));
    }
    let arguments = run[at + 1..].to_vec();
    Ok(Some(Start { program, arguments }))
}

/// `run`, with the last command of the script that it names in place of `npm run` and the like.
fn spelled_out(run: &[String], manifest: &Value) -> Vec<String> {
    let is_manager = ["npm", "pnpm", "yarn", "bun"].contains(&run[0].as_str());
    let mut words = run.iter().enumerate().skip(1);
    let named = words.find(|(_, word)| !word.starts_with('-') && *word != "run");
    let script = named.filter(|_| is_manager).and_then(|(at, name)| {
        let last = manifest["scripts"][name].as_str()?.rsplit("&&").next()?;
        let rest = run[at + 1..].iter().skip_while(|word| *word == "--");
        Some(
            shlex::split(last)?
                .into_iter()
                .chain(rest.cloned())
                .collect(),
        )
    });
    script.unwrap_or_else(|| run.to_vec())
}
