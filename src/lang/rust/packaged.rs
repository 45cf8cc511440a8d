//! `cargo package`, and then `cargo install` of what that made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::workspace::{MANIFEST, cargo};
use crate::json::items;
use crate::lang::kit::manifest::{self, folder, strings};
use crate::lang::kit::packaged::{Packed, Shipped, listing, product, unpack};
use crate::lang::kit::{BuildError, Job, children, download, state, word};
use crate::process::blocking;

/// The release profile as code can tell it, without the time that optimizing takes.
const QUICK_RELEASE: [(&str, &str); 2] = [
    ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
    ("CARGO_PROFILE_RELEASE_LTO", "off"),
];

const LARGEST_TARGET_FOLDER: u64 = 4 << 30;

pub async fn pack(job: &Job<'_>) -> Result<Packed, BuildError> {
    let options = Vec::from_iter(job.options.iter().flat_map(|it| it.splitn(2, '=')));
    let values = |flags: &[&str]| {
        let pairs = options.windows(2).filter(|pair| flags.contains(&pair[0]));
        Vec::from_iter(pairs.map(|pair| pair[1]))
    };
    let (named, bins) = (values(&["-p", "--package"]), values(&["--bin"]));
    let home = values(&["--manifest-path"])
        .pop()
        .map(|file| job.dir.join(file));
    let home = home.map_or_else(
        || manifest::holder(job.dir, MANIFEST),
        |it| Some(folder(&it).into()),
    );
    let home = home.unwrap_or_else(|| job.dir.to_owned());
    let mut members = packages(job, &home).await?;
    members.retain(|package| {
        let targets = items(&package["targets"]).filter(|it| strings(&it["kind"]) == ["bin"]);
        let mut names = targets.flat_map(|it| strings(&it["name"]));
        names.any(|name| bins.is_empty() || bins.contains(&name))
            && (named.is_empty() || named.contains(&name_of(package)))
    });
    let own = match (members.iter().find(|it| is_in(it, &home)), &members[..]) {
        _ if options.contains(&"--example") => {
            return Ok(Err("an example is not installed".into()));
        }
        (Some(own), _) | (None, [own]) => own,
        (None, []) => return Ok(Err("the crate has no binary".into())),
        (None, _) => {
            return Ok(Err(
                "several crates have binaries, and `run` names none with `-p`".into(),
            ));
        }
    };
    if is_private(own) {
        return Ok(Err(format!(
            "{MANIFEST} says `publish = false`, or has no version"
        )));
    }
    if let Some(name) = unversioned_dependency(own) {
        return Ok(Err(format!(
            "it needs `{name}` by a path or from git with no `version`, so it is not for crates.io"
        )));
    }
    let contents = packed(job, own).await?;
    let mut shipped = Shipped {
        name: name_of(own).to_owned(),
        version: own["version"].as_str().map(str::to_owned),
        files: listing(&contents),
        contents,
        ..Shipped::default()
    };
    let staging = job.staging()?;
    let target = state::cache_folder().join("cargo");
    let mut spec = cargo(job, &["install", "--no-track"]);
    let mut add = |flag: &str, value: &str| spec.argv.extend([flag, value].map(str::to_owned));
    add("--path", &word(&shipped.contents));
    add("--root", &word(staging.path()));
    add("--target-dir", &word(&target));
    bins.iter().for_each(|name| add("--bin", name));
    values(&["-F", "--features"])
        .iter()
        .for_each(|it| add("--features", it));
    for sibling in siblings(job, own).await?.values() {
        let (name, path) = (
            name_of(sibling),
            Value::from(word(&packed(job, sibling).await?)),
        );
        add("--config", &format!("patch.crates-io.{name}.path={path}"));
        shipped
            .private_siblings
            .extend(is_private(sibling).then(|| name.to_owned()));
    }
    let switches = options
        .iter()
        .filter(|it| ["--all-features", "--no-default-features"].contains(it));
    spec.argv.extend(switches.map(|it| it.to_string()));
    spec.env
        .extend(QUICK_RELEASE.map(|(name, value)| (name.into(), Some(value.into()))));
    // Crates that share a target folder can overwrite each other's binaries.
    let _turn = state::lock(&target.with_extension("lock")).await?;
    blocking(move || empty_if_larger(&target, LARGEST_TARGET_FOLDER)).await;
    download(spec).await?;
    job.adopt(&children(&staging.path().join("bin")), &mut shipped.made)?;
    shipped.made.default = own["default_run"].as_str().map(str::to_owned);
    Ok(Ok(shipped))
}

/// Cargo removes nothing from a target folder by itself.
fn empty_if_larger(folder: &Path, limit: u64) {
    let sizes = listing(folder)
        .into_iter()
        .flat_map(|name| folder.join(name).metadata());
    if sizes.map(|file| file.len()).sum::<u64>() > limit && folder.join(".rustc_info.json").exists()
    {
        let _ = std::fs::remove_dir_all(folder);
    }
}

fn name_of(package: &Value) -> &str {
    package["name"].as_str().unwrap_or_default()
}

fn manifest_of(package: &Value) -> &str {
    package["manifest_path"].as_str().unwrap_or_default()
}

fn is_in(package: &Value, dir: &Path) -> bool {
    let real = |dir: &Path| dunce::canonicalize(dir).ok();
    real(folder(manifest_of(package).as_ref())) == real(dir)
}

fn is_private(package: &Value) -> bool {
    package["publish"].as_array().is_some_and(Vec::is_empty)
}

/// A program that ships only as a binary seldom says `publish = false`, but often has one of these.
fn unversioned_dependency(package: &Value) -> Option<&str> {
    let mut needed = items(&package["dependencies"]).filter(|needed| needed["kind"] != "dev");
    let is_unversioned = |needed: &&Value| {
        let source = needed["source"].as_str();
        needed["req"] == "*" && source.is_none_or(|source| source.starts_with("git+"))
    };
    needed.find(is_unversioned).map(name_of)
}

/// The members of the workspace that `dir` is in.
async fn packages(job: &Job<'_>, dir: &Path) -> Result<Vec<Value>, BuildError> {
    let file = word(&dir.join(MANIFEST));
    let words = [
        "metadata",
        "--no-deps",
        "--format-version=1",
        "--manifest-path",
        &file,
    ];
    let metadata: Value =
        serde_json::from_str(&download(cargo(job, &words)).await?).unwrap_or_default();
    Ok(items(&metadata["packages"]).cloned().collect())
}

/// The local crates that `own` is built from, by folder.
async fn siblings(job: &Job<'_>, own: &Value) -> Result<BTreeMap<PathBuf, Value>, BuildError> {
    let (mut found, mut left) = (BTreeMap::new(), vec![own.clone()]);
    while let Some(package) = left.pop() {
        let needed = items(&package["dependencies"]).filter(|it| it["kind"] != "dev");
        let folders =
            Vec::from_iter(needed.filter_map(|it| it["path"].as_str().map(PathBuf::from)));
        for dir in folders {
            if !found.contains_key(&dir)
                && let Some(sibling) = packages(job, &dir)
                    .await?
                    .into_iter()
                    .find(|it| is_in(it, &dir))
            {
                left.push(sibling.clone());
                found.insert(dir, sibling);
            }
        }
    }
    Ok(found)
}

/// Packs a crate, and returns the folder that it is unpacked in.
async fn packed(job: &Job<'_>, package: &Value) -> Result<PathBuf, BuildError> {
    let staging = job.staging()?;
    // `cargo install` ignores the lock file, and making one needs siblings to be published.
    let mut words = vec![
        "package",
        "--no-verify",
        "--allow-dirty",
        "--exclude-lockfile",
    ];
    let target = word(staging.path());
    words.extend([
        "--manifest-path",
        manifest_of(package),
        "--package",
        name_of(package),
    ]);
    words.extend(["--target-dir", &target]);
    download(cargo(job, &words)).await?;
    let contents = job.folder.join("crates").join(name_of(package));
    unpack(
        &product(&staging.path().join("package"), ".crate")?,
        &contents,
    )
    .await?;
    // No workspace above the cache may claim it.
    let file = contents.join(MANIFEST);
    state::write(&file, manifest::text(&file) + "\n[workspace]\n")?;
    Ok(contents)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_shared_target_folder_is_emptied_past_its_limit() {
        let cache = tempfile::tempdir().unwrap();
        let file = cache.path().join("cargo/.rustc_info.json");
        crate::files::replace(&file, b"{}").unwrap();
        for (limit, stays) in [(2, true), (1, false)] {
            super::empty_if_larger(file.parent().unwrap(), limit);
            assert_eq!(file.exists(), stays);
        }
    }
}
