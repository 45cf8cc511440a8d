//! Observations into findings.

pub mod catalogue;
pub mod parity;
pub mod server;
pub mod snapshot;
