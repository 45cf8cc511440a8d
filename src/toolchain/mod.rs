//! What builds have in common in every language: the cache, turns, scratch copies and the watcher.

mod baseline;
mod build;
mod builder;
mod checkout;
mod checkup;
mod inputs;
mod kept;
mod launch;
mod mentions;
mod packaged;
mod plan;
mod record;
mod reuse;
mod scratch;
mod turns;
mod watch;

pub use baseline::Baseline;
pub use builder::{Builder, Built};
pub use checkout::{Checkout, version_of};
pub use checkup::{Checkup, check_languages, check_targets};
pub use inputs::digest_of;
pub use packaged::Shipping;
pub use watch::Watcher;

pub use crate::lang::kit::{BuildError, Deps};
