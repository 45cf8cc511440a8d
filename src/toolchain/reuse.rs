//! Local packages that another target's build has made already, in this run or in an earlier one.
//!
//! A record covers all that the packages of its build read and write. So while it holds, other
//! builds can use those packages as they are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::record::Record;
use crate::lang::kit::{BuildError, Scan, Source, digest, file_name, manifest, state, word};

/// The file, beside the `folder` of any build, that names the last build to include `package`.
fn marker(folder: &Path, package: &Path) -> PathBuf {
    folder.with_file_name(format!("built-{}", digest(word(package))))
}

/// Offers the packages of the build in `folder` to later builds.
pub fn offer(folder: &Path, record: &Record) -> Result<(), BuildError> {
    let mut packages = record.made.packages.iter();
    packages.try_for_each(|package| state::write(&marker(folder, package), file_name(folder)))
}

/// The packages that the build in `folder`, which reads `sources`, need not make again.
pub fn current_packages(folder: &Path, sources: &[Source], toolchain: &str) -> BTreeSet<PathBuf> {
    let last_builder = |source: &Source| manifest::text(&marker(folder, source.path()));
    let mut others = BTreeSet::from_iter(sources.iter().map(last_builder));
    others.retain(|name| !name.is_empty() && name != file_name(folder));
    // Only the user knows which package reads a listed input.
    let listed = || (sources.iter()).filter(|source| matches!(source, Source::Listed(_)));
    let holds = |record: &Record| {
        record.is_intact(toolchain)
            && listed().all(|input| record.sources.contains(input))
            && record.changed(&Scan::of(&record.sources)).is_empty()
    };
    let records = others
        .iter()
        .map(|name| Record::read(&folder.with_file_name(name)));
    records
        .filter(holds)
        .flat_map(|record| record.made.packages)
        .collect()
}
