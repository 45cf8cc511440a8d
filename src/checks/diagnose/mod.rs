//! Text into signs of what went wrong.

mod headline;
pub mod printed;
mod sign;
#[cfg(test)]
mod tests;
pub mod unflagged;

pub use headline::headline;
pub use sign::{Sign, fatal_outage, find, outage, output_validation_failed, slip};

pub use crate::signs::Kind;
