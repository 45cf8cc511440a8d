//! The module as `go install MODULE@VERSION` gets it: its files in git, and nothing around them.

use std::path::Path;

use serde_json::Value;

use super::{Go, HINT, SDK, selection};
use crate::json::items;
use crate::lang::kit::packaged::{Packed, Shipped};
use crate::lang::kit::{
    BuildError, Job, Language, Source, children, command, compile, download, folder, holder,
    manifest, tracked_files, word,
};

pub async fn pack(job: &Job<'_>) -> Result<Packed, BuildError> {
    let module = holder(job.dir, "go.mod").unwrap_or_else(|| job.dir.to_owned());
    let name = Go.package_name(&module).unwrap_or_default();
    if !name
        .split('/')
        .next()
        .is_some_and(|host| host.contains('.'))
    {
        return Ok(Err(format!(
            "`go install` cannot fetch a module named `{name}`"
        )));
    }
    let description = compile(command(["go", "mod", "edit", "-json"], &module)).await?;
    refuse_directives(&serde_json::from_str(&description).unwrap_or_default())?;
    let (contents, files) = (job.folder.join("contents"), files(job, &module).await);
    for file in &files {
        let copy = contents.join(file);
        std::fs::create_dir_all(folder(&copy))
            .and_then(|()| std::fs::copy(module.join(file), &copy))
            .map_err(BuildError::io(&copy))?;
    }
    let (selection, stands_in) = selection(job).await?;
    if selection.is_empty() {
        return Ok(Err("the module has no main package".into()));
    }
    let dir = contents.join(manifest::relative(&module, job.dir));
    let go = async |words: Vec<&str>| {
        let spec = command(words, &dir).with_env("GOWORK", "off");
        let output = download(spec).await;
        output.map_err(|error| error.or_missing(&["(running go ", "toolchain not available"], HINT))
    };
    let staging = job.staging()?;
    let output = format!("{}/", word(staging.path()));
    let mut words = vec!["go", "build", "-buildvcs=false", "-mod=mod", "-o", &output];
    words.extend(selection.iter().map(String::as_str));
    go(words)
        .await
        .map_err(|error| blame_workspace(job, &module, error))?;
    let version = go(vec!["go", "list", "-m", "-f", "{{.Version}}", SDK])
        .await
        .ok();
    let mut shipped = Shipped {
        name,
        contents,
        files,
        ..Shipped::default()
    };
    let made = &mut shipped.made;
    job.adopt(&children(staging.path()), made)?;
    made.default = made.programs.keys().next().filter(|_| stands_in).cloned();
    made.sdk =
        version.and_then(|it| Some((SDK.to_owned(), it.trim().strip_prefix('v')?.to_owned())));
    Ok(Ok(shipped))
}

/// Names the module of `go.work` that could not be fetched, if that is what `error` is about.
fn blame_workspace(job: &Job, own: &Path, mut error: BuildError) -> BuildError {
    let mut siblings = job.layout.sources.iter().filter_map(|source| match source {
        Source::Workspace(dir, _) if dir != own => Go.package_name(dir),
        _ => None,
    });
    if let BuildError::Failed { message, .. } = &mut error
        && let Some(name) = siblings.find(|name| message.contains(name.as_str()))
    {
        *message = format!(
            "`go install` does not read go.work, so it needs a published version of {name}: {message}"
        );
    }
    error
}

fn refuse_directives(module: &Value) -> Result<(), BuildError> {
    let replaced = items(&module["Replace"]).map(|it| ("replace", &it["Old"]));
    let excluded = items(&module["Exclude"]).map(|it| ("exclude", it));
    match replaced.chain(excluded).next() {
        Some((directive, module)) => Err(BuildError::failed(format!(
            "`go install` refuses a module whose go.mod has `{directive}`, as this one does for {}",
            module["Path"].as_str().unwrap_or_default()
        ))),
        None => Ok(()),
    }
}

/// What a module's zip file would hold once the work in progress is committed.
async fn files(job: &Job<'_>, module: &Path) -> Vec<String> {
    let tracked = tracked_files(module).await;
    let own = job.sources.files.values().filter_map(|file| {
        let name = manifest::relative(module, &file.path);
        let is_own = holder(&file.path, "go.mod").is_some_and(|it| it == module);
        let is_linked = file
            .path
            .ancestors()
            .take_while(|it| *it != module)
            .any(Path::is_symlink);
        let is_in_git = !file.ignored || tracked.contains(name.as_str());
        (is_own && is_in_git && !is_linked && !name.starts_with("vendor/")).then_some(name)
    });
    own.collect()
}
