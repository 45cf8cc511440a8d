//! Local packages that another target's build has compiled, in this run or in an earlier one.
//!
//! A record covers all that the packages of its build read and write. So while the record of the
//! build that compiled a package holds, other builds can use that package as it is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::record::Record;
use crate::lang::kit::{BuildError, Scan, Source, digest, file_name, manifest, state, word};

/// The file, beside the `folder` of any build, that names the last build to compile `package`.
fn marker(folder: &Path, package: &Path) -> PathBuf {
    folder.with_file_name(format!("compiled-{}", digest(word(package))))
}

/// Offers what the build in `folder` has compiled to later builds.
pub fn offer(folder: &Path, record: &Record) -> Result<(), BuildError> {
    let mut packages = record.made.compiled.iter();
    packages.try_for_each(|package| state::write(&marker(folder, package), file_name(folder)))
}

/// The records of the other builds that last compiled one of `sources`.
pub fn compilers(folder: &Path, sources: &[Source]) -> Vec<Record> {
    let compiler = |source: &Source| manifest::text(&marker(folder, source.path()));
    let mut names = BTreeSet::from_iter(sources.iter().map(compiler));
    names.retain(|name| !name.is_empty() && name != file_name(folder));
    Vec::from_iter((names.iter()).map(|name| Record::read(&folder.with_file_name(name))))
}

/// The packages of `compilers` that are up to date. A package may read any of `suspects`, so there
/// are none unless those builds have watched them all.
pub fn current_packages(
    mut compilers: Vec<Record>,
    toolchain: &str,
    suspects: &[PathBuf],
) -> BTreeSet<PathBuf> {
    compilers.retain(|record| {
        record.is_intact(toolchain) && record.changed(&Scan::of(&record.sources)).is_empty()
    });
    let is_watched = |path: &PathBuf| compilers.iter().any(|record| record.watches(path));
    if !suspects.iter().all(is_watched) {
        return BTreeSet::new();
    }
    (compilers.into_iter())
        .flat_map(|record| record.made.compiled)
        .collect()
}
