//! Cargo goes by timestamps, so local packages are cleaned wherever those could mislead it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::workspace::{cargo, manifests};
use crate::lang::kit::sources::{changed_at, modified_at};
use crate::lang::kit::{BuildError, Job, download, manifest};

/// An editor writes a file and may then rename it, which takes less than this.
const SAVE_TIME: Duration = Duration::from_secs(1);

pub fn timestamps_tell_the_truth(job: &Job) -> bool {
    let looks_edited = |path: &PathBuf| {
        path.metadata().map_or(true, |file| {
            let modified = modified_at(&file);
            Some(modified) > job.last_built && modified + SAVE_TIME > changed_at(&file)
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
    let name = |file| Some(manifest::toml(file)["package"]["name"].as_str()?.to_owned());
    let names: BTreeSet<_> = manifests(job).filter_map(name).collect();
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
    let mut places = vec![place];
    places.extend((!steps.is_empty()).then(|| vec!["--release"]));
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
