//! One result model, redacted once, into each format.

mod model;

pub use model::*;
