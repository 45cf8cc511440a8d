//! `smoke.toml` into validated targets.

mod model;

pub use model::*;
