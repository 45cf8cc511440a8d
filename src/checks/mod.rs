//! Observations into findings.

pub mod catalogue;
pub mod server;
