//! Sources that no manifest or tsconfig.json names, but that the code imports.

use std::path::{Path, PathBuf};

use super::manager::MANIFEST;
use super::package::Package;
use crate::lang::kit::{Job, Scan, Source, extension, folder, manifest, normalized, word};
use crate::pattern::compiled;

pub const EXTENSIONS: [&str; 8] = ["ts", "mts", "cts", "tsx", "js", "mjs", "cjs", "jsx"];

/// What `code` imports, as it is written.
pub fn specifiers(code: &str) -> impl Iterator<Item = &str> {
    let import = compiled!(r#"\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']"#);
    import
        .captures_iter(code)
        .map(|found| found.extract::<1>().1[0])
}

/// The package that a bare specifier names.
pub fn package_of(specifier: &str) -> &str {
    let end = specifier
        .match_indices('/')
        .nth(specifier.starts_with('@').into());
    &specifier[..end.map_or(specifier.len(), |(at, _)| at)]
}

/// The members of its workspace that `package` imports. Most managers link them all, declared or not.
pub fn members_imported(package: &Package) -> Vec<PathBuf> {
    if package.members.is_empty() {
        return Vec::new();
    }
    let scan = Scan::of([&Source::Workspace(package.dir.clone(), MANIFEST.into())]);
    let mut found = Vec::new();
    for file in scan
        .files
        .values()
        .filter(|it| EXTENSIONS.contains(&extension(&it.path)))
    {
        let text = manifest::text(&file.path);
        found.extend(
            specifiers(&text).filter_map(|it| package.members.get(package_of(it)).cloned()),
        );
    }
    found
}

/// Files beyond the known sources that relative imports lead to.
pub fn from_outside(job: &Job) -> Vec<PathBuf> {
    let is_known = |path: &Path| {
        job.layout
            .sources
            .iter()
            .any(|source| matches!(source, Source::Tree(tree) if path.starts_with(tree)))
    };
    let own = job.files(&EXTENSIONS).filter(|file| is_known(file));
    let mut found = manifest::reachable(own, |file| {
        let text = manifest::text(file);
        let relative = specifiers(&text).filter(|name| name.starts_with('.'));
        let named = relative.map(|name| normalized(&folder(file).join(name)));
        let candidates = named.filter(|path| !is_known(path)).flat_map(|path| {
            let forms = |kind| {
                [
                    path.with_extension(kind),
                    format!("{}.{kind}", word(&path)).into(),
                    path.join(format!("index.{kind}")),
                ]
            };
            [EXTENSIONS.map(forms).concat(), vec![path]].concat()
        });
        candidates.filter(|path| path.is_file()).collect()
    });
    found.retain(|path| !is_known(path));
    found
}
