//! A target as its users get it: packed in a scratch copy, installed in the user's cache, and
//! started from an empty folder.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::build::Build;
use super::builder::{Builder, Built};
use super::kept::{INSTALLS, Kept};
use super::scratch::{Scratch, link, repository};
use crate::config::{Role, Target};
use crate::files::{self, scratch_folder};
use crate::lang::Lang;
use crate::lang::kit::packaged::{Packed, Shipped, Start};
use crate::lang::kit::sources::stamp;
use crate::lang::kit::{
    self, Attic, BuildError, Deps, Job, Memo, Scan, command, compile, digest, file_name,
    first_on_path, manifest, normalized, state, tools, word,
};
use crate::process::{CommandSpec, blocking};
use crate::text::shell_line;

const RECORD: &str = "record.json";

/// What came of asking for a target's package.
#[derive(Debug)]
pub enum Shipping {
    Installed(Box<Shipped>),
    /// Why the checkout stands in for it.
    Unpublished(String),
}

#[derive(Serialize, Deserialize)]
struct Record {
    inputs: String,
    stamps: Vec<Option<String>>,
    packed: Packed,
}

fn stamps(packed: &Packed) -> Vec<Option<String>> {
    let kept = packed.iter().flat_map(|shipped| &shipped.made.kept);
    kept.map(|path| stamp(path)).collect()
}

impl Builder {
    /// The installed package or, if the target publishes none, its checkout.
    pub async fn packaged(&self, target: &Target, deps: &Deps) -> Result<Built, BuildError> {
        let why = match self.installed(target, deps).await? {
            Ok(built) => return Ok(built),
            Err(why) => why,
        };
        Ok(Built {
            shipping: Some(Arc::new(Shipping::Unpublished(why))),
            ..self.build(target, deps).await?
        })
    }

    /// The checkout, to compare a package with. It is copied if its build would write among sources.
    pub async fn unpackaged(&self, target: &Target) -> Result<Built, BuildError> {
        let build = self.build_of(target);
        if build.recipe.facts().makes_executables || target.build.is_some() {
            return self.build(target, &Deps::Locked).await;
        }
        let scratch = self.copy(&build).await?;
        let copy = scratch.relocated(target);
        let build = Build::new(&copy, &self.shared, scratch.folder.path());
        let built = self.built(&build, &copy, &Deps::Locked).await?;
        Ok(Built {
            _scratch: Some(scratch.folder),
            ..built
        })
    }

    async fn installed(
        &self,
        target: &Target,
        deps: &Deps,
    ) -> Result<Result<Built, String>, BuildError> {
        let build = self.build_of(target);
        let is_remote =
            matches!(&target.role, Role::Server(it) if it.url.is_some()) && target.run.is_none();
        let Some(lang) = build
            .recipe
            .lang
            .filter(|_| build.recipe.builds() && !is_remote)
        else {
            return Ok(Err("it is not built from a manifest".into()));
        };
        let name = build.recipe.folder(Path::new(""));
        let install = Arc::new(Kept::open(&INSTALLS, file_name(&name), &build.recipe.dir).await?);
        let (record, is_new) = self
            .record(&build, &install.home, lang, target, deps)
            .await?;
        let mut shipped = match record.packed {
            Ok(shipped) => shipped,
            Err(why) => return Ok(Err(why)),
        };
        let run = match &target.run {
            Some(run) => run.clone(),
            None if shipped.made.programs.is_empty() => {
                return Ok(Err("the package installs no command".into()));
            }
            None => {
                let name = file_name(Path::new(&shipped.made.entry()?[0])).to_owned();
                let server = matches!(target.role, Role::Client(_)).then(|| "{server}".to_owned());
                [name].into_iter().chain(server).collect()
            }
        };
        let Some(start) = lang.installed(&run, &build.recipe.dir, &shipped)? else {
            return Ok(Err("`run` starts nothing that the package installs".into()));
        };
        if let Some(nameless) = &mut shipped.nameless {
            let mut words = start.program.clone();
            words[0] = file_name(Path::new(&words[0])).to_owned();
            nameless.needed += &format!(" {}", shell_line(&words));
        }
        let folder = scratch_folder().map_err(BuildError::io(&std::env::temp_dir()))?;
        let identity = (
            &record.inputs,
            &record.stamps,
            &start.program,
            &target.run,
            &target.env,
        );
        Ok(Ok(Built {
            fingerprint: digest(format!("{identity:?}")),
            command: Some(started_in(folder.path(), start, target, &shipped)),
            cached: Some(!is_new),
            sdk: shipped
                .made
                .sdk
                .as_ref()
                .map(|(name, version)| format!("{name} {version}")),
            shipping: Some(Arc::new(Shipping::Installed(Box::new(shipped)))),
            _scratch: Some(Arc::new(folder)),
            _install: Some(install),
        }))
    }

    /// Packs and installs unless the last record holds, and says whether this run did.
    async fn record(
        &self,
        build: &Arc<Build>,
        home: &Path,
        lang: Lang,
        target: &Target,
        deps: &Deps,
    ) -> Result<(Record, bool), BuildError> {
        let _turn = state::lock(&home.join("lock")).await?;
        let survey = build.survey().await;
        let sources = build.sources(&survey.layout);
        let mut scan = blocking(move || Scan::of(&sources)).await;
        scan.files.retain(|_, file| !file.is_ours());
        let files = scan.digest();
        // A packer may read any variable, and may take the version from git.
        let describe = ["git", "describe", "--tags", "--always"];
        let commit = compile(command(describe, &build.recipe.dir)).await.ok();
        let (toolchain, variables) = (&survey.toolchain, tools::variables(["*"]));
        let inputs = digest(format!("{toolchain} {files} {variables} {commit:?}"));
        let step = format!("pack {}", home.display());
        let is_new = self.shared.done.known(&step).is_some();
        let may_reuse = is_new || self.shared.use_cache && *deps == Deps::Locked;
        let last = serde_json::from_str::<Record>(&manifest::text(&home.join(RECORD))).ok();
        let holds =
            |it: &Record| may_reuse && it.inputs == inputs && it.stamps == stamps(&it.packed);
        if let Some(record) = last.filter(holds) {
            return Ok((record, is_new));
        }
        let (folder, file) = (home.join("install"), home.join(RECORD));
        let _ = std::fs::remove_file(&file);
        let emptied = folder.clone();
        blocking(move || {
            INSTALLS.prune();
            let _ = std::fs::remove_dir_all(&emptied);
            std::fs::create_dir_all(&emptied).map_err(BuildError::io(&emptied))
        })
        .await?;
        let packed = self.pack(build, lang, target, &folder).await?;
        let record = Record {
            inputs,
            stamps: stamps(&packed),
            packed,
        };
        let write = || files::replace(&file, &serde_json::to_vec(&record)?);
        write().map_err(BuildError::io(&file))?;
        self.shared.done.get(step, || ());
        Ok((record, true))
    }

    async fn pack(
        &self,
        build: &Arc<Build>,
        lang: Lang,
        target: &Target,
        folder: &Path,
    ) -> Result<Packed, BuildError> {
        let scratch = self.copy(build).await?;
        let copy = Build::new(
            &scratch.relocated(target),
            &self.shared,
            scratch.folder.path(),
        );
        let survey = copy.survey().await;
        let _turns = copy.prepare(&survey.layout).await?;
        let sources = Vec::from_iter(survey.layout.sources.iter().cloned());
        let sources = blocking(move || Scan::of(&sources)).await;
        let (attic, done) = (
            Attic::new(scratch.folder.path().join("old")),
            Memo::default(),
        );
        let mut job = Job {
            folder,
            done: &done,
            use_cache: false,
            ..copy.job(survey, &sources, &attic)
        };
        for step in job.steps.unwrap_or_default() {
            job.supplied
                .extend(super::launch::supply(step, job.dir).await?);
        }
        let packed = lang
            .pack(&job)
            .await
            .map_err(|error| scratch.restored(error));
        // A compiler's place may be in the unpacked package, which the user cannot edit.
        packed.map_err(|mut error| {
            if let BuildError::Failed { place, .. } = &mut error {
                place.take_if(|(file, _)| file.starts_with(folder));
            }
            error
        })
    }

    async fn copy(&self, build: &Arc<Build>) -> Result<Scratch, BuildError> {
        let layout = build.survey().await.layout.clone();
        let sources = build.sources(&layout);
        let scratch = blocking(move || Scratch::for_packing(&layout, sources)).await?;
        if let Some(root) = repository(&build.recipe.dir) {
            // Without git, the packers that would ask it do without too.
            let _ = share_history(root, &scratch).await;
        }
        Ok(scratch)
    }
}

/// Gives the copy a repository of its own, since packers take versions and file lists from git.
async fn share_history(root: &Path, scratch: &Scratch) -> Result<(), BuildError> {
    let git = async |words: &[&str]| compile(command([&["git"], words].concat(), root)).await;
    let clone = scratch.folder.path().join("clone");
    git(&[
        "clone",
        "--quiet",
        "--shared",
        "--no-checkout",
        // A release script must not push to the user's repository.
        "--config=remote.origin.pushurl=/dev/null",
        ".",
        &word(&clone),
    ])
    .await?;
    let index = git(&["rev-parse", "--git-path", "index"]).await?;
    let _ = std::fs::copy(root.join(index.trim()), clone.join(".git/index"));
    std::fs::rename(clone.join(".git"), scratch.place(root).join(".git"))
        .map_err(BuildError::io(root))
}

/// The command for the empty `folder`, with the target's relative paths still meaning its files.
fn started_in(folder: &Path, start: Start, target: &Target, shipped: &Shipped) -> CommandSpec {
    let writable = match &target.role {
        Role::Server(server) => &server.writable[..],
        Role::Client(_) => &[],
    };
    let anchored = |text: &String| {
        let (name, value) = text.split_at(text.find('=').map_or(0, |at| at + 1));
        let path = normalized(&target.dir.join(value));
        if value.is_empty() || value.starts_with('{') || Path::new(value).is_absolute() {
            return text.clone();
        }
        // A plain word may as well be a subcommand, so it stays and a link makes it good.
        if !value.contains(['/', '.']) {
            if path.exists() || writable.contains(&path) {
                link(&path, &folder.join(value));
            }
            return text.clone();
        }
        let is_new = value.trim_end_matches('/').contains('/') && kit::folder(&path).is_dir();
        match path.exists() || is_new || writable.iter().any(|it| path.starts_with(it)) {
            true => format!("{name}{}", path.display()),
            false => text.clone(),
        }
    };
    let arguments = start.arguments.iter().map(anchored);
    let mut spec = command(start.program.into_iter().chain(arguments), folder);
    spec.project = Some(target.dir.clone());
    let ours = shipped.made.env.iter();
    spec.env
        .extend(ours.map(|(name, value)| (name.clone(), Some(value.clone()))));
    let theirs = target.env.iter();
    spec.env
        .extend(theirs.map(|(name, value)| (name.clone(), value.as_ref().map(anchored))));
    // These would lead the runtime back to the checkout.
    let search_paths = Lang::all().filter_map(|lang| lang.facts().search_path);
    spec.env
        .extend(search_paths.map(|name| (name.to_owned(), None)));
    first_on_path(spec, &shipped.made.path)
}
