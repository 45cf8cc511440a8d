//! What unit tests share.

#[path = "../tests/support/kernel.rs"]
mod kernel;

pub use kernel::has_sandbox;
use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// `bytes` in pieces, cut at each of `cuts` modulo its length.
pub fn split(bytes: &[u8], cuts: &[usize]) -> Vec<Vec<u8>> {
    let mut edges: Vec<_> = cuts
        .iter()
        .map(|cut| cut % (bytes.len() + 1))
        .chain([0, bytes.len()])
        .collect();
    edges.sort_unstable();
    edges.dedup();
    edges
        .windows(2)
        .map(|edge| bytes[edge[0]..edge[1]].to_vec())
        .collect()
}
