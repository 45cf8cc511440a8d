//! Builds a target with its own language's tools, and says how to start it.

mod builder;
mod checkup;
pub mod entry_points;
mod error;
mod job;
mod languages;
mod launch;
pub mod manifest;
mod plan;
mod record;
mod scratch;
mod sources;
mod state;
mod tools;
mod uv;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use builder::Builder;
pub use checkup::{Checkup, check_languages, check_targets};
pub use error::BuildError;
pub use sources::is_tool_folder;
use sources::{Scan, Source};
pub use watch::Watcher;

use crate::config::Lang;
use crate::process::{CommandSpec, blocking};

/// The languages whose manifest is in `dir`.
pub fn detect(dir: &Path) -> Vec<Lang> {
    let present = |lang: &Lang| {
        let mut manifests = languages::of(Some(*lang)).manifests().iter();
        manifests.any(|name| dir.join(name).is_file())
    };
    Lang::ALL.into_iter().filter(present).collect()
}

/// Changes whenever a file in one of these folders does.
pub async fn digest_of(folders: impl IntoIterator<Item = PathBuf>) -> String {
    let sources: Vec<_> = folders.into_iter().map(Source::Listed).collect();
    blocking(move || Scan::of(&sources).digest()).await
}

/// Which versions of its dependencies a target is built on.
#[derive(Clone, Debug, PartialEq)]
pub enum Deps {
    /// Those of the lock file, where there is one.
    Locked,
    /// The newest that the manifest allows, in a scratch copy.
    Latest,
    /// This release of the official SDK, in a scratch copy.
    Sdk(String),
}

/// A target that is ready to start. Keep it while the command runs, since it owns any scratch copy.
#[derive(Clone, Debug)]
pub struct Built {
    /// `None` for a bare `url`.
    pub command: Option<CommandSpec>,
    /// Whether the build was skipped as unchanged; `None` with nothing to build.
    pub cached: Option<bool>,
    /// Changes whenever the inputs, the command or the toolchain do.
    pub fingerprint: String,
    /// The SDK as really installed, such as `mcp 2.4.0`.
    pub sdk: Option<String>,
    _scratch: Option<Arc<tempfile::TempDir>>,
}
