//! Observations into findings.

pub mod catalogue;
pub mod client;
pub mod parity;
pub mod server;
pub mod snapshot;
