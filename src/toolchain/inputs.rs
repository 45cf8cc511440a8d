//! All the files that a target's verdict rests on, as they are at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use super::mentions::read_at_run_time;
use super::plan::Recipe;
use super::record::Record;
use crate::config::Target;
use crate::lang::kit::sources::{File, changed_at};
use crate::lang::kit::{Lookups, Scan, Source, digest, state};
use crate::process::blocking;

/// Changes whenever a file does that a running `target` may have read. `root` is the config's folder.
pub async fn digest_of(target: &Target, root: &std::path::Path) -> String {
    let look = Look::at(vec![target.clone()], root.to_owned()).await;
    digest(String::from_iter(look.scans.values().map(Scan::digest)))
}

pub struct Look {
    time: SystemTime,
    pub scans: BTreeMap<Source, Scan>,
    /// For each target.
    pub sources: Vec<Vec<Source>>,
    /// The files that builds wrote.
    pub products: BTreeSet<String>,
}

impl Look {
    pub async fn at(targets: Vec<Target>, root: PathBuf) -> Self {
        blocking(move || {
            let (lookups, state) = (Lookups::default(), state::project_folder(&root));
            let mut look = Self {
                time: SystemTime::now(),
                scans: BTreeMap::new(),
                sources: Vec::new(),
                products: BTreeSet::new(),
            };
            for target in &targets {
                let recipe = Recipe::of(target);
                let layout = recipe.layout(&lookups);
                let record = Record::read(&recipe.folder(&state));
                let mut sources = record.made.sources(&layout);
                sources.extend(layout.settings.into_iter().map(Source::File));
                sources.extend(read_at_run_time(target, &root));
                for source in &sources {
                    let scan = look.scans.entry(source.clone());
                    scan.or_insert_with(|| Scan::of([source]));
                }
                look.sources.push(sources);
                look.products.extend(record.products.into_keys());
            }
            look
        })
        .await
    }

    /// The files that were edited, added or deleted since an earlier look, each with its source.
    pub fn edits<'a>(&'a self, earlier: &'a Self) -> Vec<(&'a Source, &'a File)> {
        let mut edits = Vec::new();
        for (source, now) in &self.scans {
            let before = earlier.scans.get(source).map(|scan| &scan.files);
            let edited = now.files.iter().filter(|(name, file)| match before {
                Some(before) => before.get(*name).is_none_or(|it| it.digest != file.digest),
                // A build has told us of this source since.
                None => changed_at(&file.metadata) > earlier.time,
            });
            let before = before.into_iter().flatten();
            let deleted = before.filter(|(name, _)| !now.files.contains_key(*name));
            edits.extend(edited.chain(deleted).map(|(_, file)| (source, file)));
        }
        edits.retain(|(_, file)| !(file.ignored && file.is_log()));
        edits
    }
}
