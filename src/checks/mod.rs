//! Observations into findings.

pub mod catalogue;
