//! Sources that no manifest or tsconfig.json names, but that the code imports.

use std::path::{Path, PathBuf};

use super::SCRIPT_KINDS;
use crate::pattern::compiled;
use crate::toolchain::job::Job;
use crate::toolchain::manifest::{self, normalized, word};
use crate::toolchain::sources::Source;

/// Files beyond the known sources that relative imports lead to.
pub fn from_outside(job: &Job) -> Vec<PathBuf> {
    let import = compiled!(r#"(?:from|import|require)\s*\(?\s*["'](\.\.?/[^"'\n]+)["']"#);
    let is_known = |path: &Path| {
        job.layout
            .sources
            .iter()
            .any(|source| matches!(source, Source::Tree(tree) if path.starts_with(tree)))
    };
    let mut found = manifest::reachable(job.dir(), |file| {
        if file == job.dir() {
            return job
                .files(&SCRIPT_KINDS)
                .filter(|file| is_known(file))
                .map(Path::to_path_buf)
                .collect();
        }
        let text = manifest::text(file);
        let named = import
            .captures_iter(&text)
            .map(|found| normalized(&file.with_file_name("").join(&found[1])));
        let candidates = named.filter(|path| !is_known(path)).flat_map(|path| {
            let forms = |kind| {
                [
                    path.with_extension(kind),
                    format!("{}.{kind}", word(&path)).into(),
                    path.join(format!("index.{kind}")),
                ]
            };
            [SCRIPT_KINDS.map(forms).concat(), vec![path]].concat()
        });
        candidates.filter(|path| path.is_file()).collect()
    });
    found.retain(|path| !is_known(path));
    found
}
