//! One result model, redacted once, into each format.

mod destination;
pub mod github;
pub mod html;
pub mod json;
pub mod junit;
mod markdown;
pub mod merge;
mod model;
mod overview;
mod plain;
mod progress;
mod redact;
#[cfg(test)]
mod sample;
mod shard;
mod terminal;
mod verdict;

pub use destination::Destination;
pub use model::*;
pub use overview::Overview;
pub use progress::Progress;
pub use redact::{MASK, Redactor};
pub use shard::Shard;
pub use terminal::Terminal;
pub use verdict::has_failure;
