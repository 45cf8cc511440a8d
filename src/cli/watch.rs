//! `smoke --watch`: runs again what an edit bears on, and remembers the rest.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::PathBuf;

use super::selection::Selection;
use super::{CommandResult, say};
use crate::config::{Config, Target};
use crate::outcome::TargetReport;
use crate::runner::Job;
use crate::text::printable;
use crate::toolchain::Watcher;

/// The results that stand from one run to the next.
#[derive(Default)]
pub struct Standing {
    reports: Vec<TargetReport>,
    /// The names of the targets that have changed since.
    edited: BTreeSet<String>,
}

impl Standing {
    pub fn is_due(&self, job: &Job) -> bool {
        let is_edited = |target: &&Target| self.edited.contains(&target.name);
        self.reports.is_empty() || job.members().iter().any(is_edited)
    }

    /// The latest report of every job.
    pub fn with(&mut self, fresh: Vec<TargetReport>) -> Vec<TargetReport> {
        for report in fresh {
            match self.reports.iter_mut().find(|old| old.name == report.name) {
                Some(old) => *old = report,
                None => self.reports.push(report),
            }
        }
        self.reports.clone()
    }
}

/// `reports` are the files that `run` writes.
pub async fn watch(
    selection: &Selection,
    reports: &[Option<&PathBuf>],
    run: impl AsyncFn(&Config, &[&Target], &mut Standing) -> CommandResult,
) -> CommandResult {
    let mut config = selection.load()?;
    loop {
        let chosen = selection.targets(&config)?;
        let mut watcher = Watcher::new(&config, &chosen).await;
        let mut standing = Standing::default();
        run(&config, &chosen, &mut standing).await?;
        let streams = ["/dev/stdout", "/dev/stderr"].map(PathBuf::from);
        let ours = reports.iter().flatten().copied().chain(&streams);
        watcher.ours = ours.flat_map(dunce::canonicalize).collect();
        config = loop {
            say("watching for changes; Ctrl-C stops");
            let changes = watcher.changed().await;
            for file in &changes.echoes {
                let file = file.strip_prefix(&config.root).unwrap_or(file);
                say(format_args!(
                    "note: {} changes during every run, so only a save between runs counts for it",
                    printable(&file.to_string_lossy())
                ));
            }
            if changes.config_changed {
                // A half-typed config must not end the watch.
                match reload(selection) {
                    Ok(config) => break config,
                    Err(error) => say(format_args!("error: {error}")),
                }
            }
            if !changes.targets.is_empty() {
                standing.edited = changes.targets;
                run(&config, &chosen, &mut standing).await?;
            }
        };
    }
}

fn reload(selection: &Selection) -> Result<Config, Box<dyn Error>> {
    let config = selection.load()?;
    selection.targets(&config)?;
    Ok(config)
}
