//! A first `smoke.toml`, from a repository's sources or from a host's config.

mod code;
mod discover;
mod host;
mod openapi;
mod probe;
mod proposal;
mod redact;
mod settings;
mod tree;

pub use discover::discover;
pub use host::import;
pub use probe::probe;
pub use proposal::Proposal;
