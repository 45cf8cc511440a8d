//! A `smoke.toml`, from a repository's sources or from a host's config.

mod code;
mod covered;
mod discover;
mod editing;
mod host;
mod openapi;
mod probe;
mod proposal;
mod redact;
mod settings;
mod tree;
pub mod workflow;

pub use discover::discover;
pub use host::import;
pub use probe::{packaging_fault, probe, try_forms};
pub use proposal::Proposal;
