//! What builds have in common in every language: the cache, turns, scratch copies and the watcher.

mod builder;
mod checkup;
mod launch;
mod plan;
mod record;
mod scratch;
mod watch;

pub use builder::{Builder, Built, digest_of};
pub use checkup::{Checkup, check_languages, check_targets};
pub use watch::Watcher;

pub use crate::lang::kit::{BuildError, Deps};
