//! What a run found: findings, statuses, and the catalogue of checks.

pub mod catalogue;
mod coverage;
mod model;
#[cfg(test)]
pub mod sample;
mod shard;
mod verdict;

pub use coverage::{Coverage, ToolReport, ToolState, Varied};
pub use model::*;
pub use shard::{InvalidShard, Shard, ShardPlan};
pub use verdict::{Exit, has_failure};
