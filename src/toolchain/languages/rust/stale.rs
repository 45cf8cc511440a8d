//! Cargo goes by timestamps, so local packages are cleaned wherever those could mislead it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::{MANIFEST, cargo};
use crate::toolchain::BuildError;
use crate::toolchain::job::{Job, download};
use crate::toolchain::manifest::{self, file_name};
use crate::toolchain::sources::{changed_at, modified_at};

/// An editor writes a file and may then rename it, which takes less than this.
const SAVE_TIME: Duration = Duration::from_secs(1);

pub fn timestamps_tell_the_truth(job: &Job) -> bool {
    let looks_edited = |path: &PathBuf| {
        path.metadata().map_or(true, |file| {
            let modified = modified_at(&file);
            Some(modified) > job.previous.finished && modified + SAVE_TIME > changed_at(&file)
        })
    };
    job.changed
        .is_some_and(|changed| changed.iter().all(looks_edited))
}

pub async fn clean_local_packages(
    job: &Job<'_>,
    steps: &[Vec<String>],
    flags: &[&str],
) -> Result<(), BuildError> {
    let manifests = job
        .files(&["toml"])
        .filter(|file| file_name(file) == MANIFEST);
    let names: BTreeSet<_> = manifests
        .filter_map(|file| Some(manifest::toml(file)["package"]["name"].as_str()?.to_owned()))
        .collect();
    let mut words = flags.iter().copied().flat_map(|flag| flag.split('='));
    let mut place = Vec::new();
    while let Some(flag) = words.next() {
        match flag {
            "--release" | "-r" | "--locked" => place.push(flag),
            "--profile" | "--target" | "--target-dir" => {
                place.extend([flag].into_iter().chain(words.next()))
            }
            _ => {}
        }
    }
    // The user's own commands may build either profile.
    let places = if steps.is_empty() {
        vec![place]
    } else {
        vec![place, vec!["--release"]]
    };
    for place in places {
        // One at a time, since cargo refuses them all if one is not part of this workspace.
        for name in &names {
            let spec = cargo(job, &[&["clean", "--package", name], &place[..]].concat());
            if let Err(outage @ BuildError::Unreachable { .. }) = download(spec).await {
                return Err(outage);
            }
        }
    }
    Ok(())
}
