//! Observations into findings.

pub mod client;
mod hosts;
pub mod package;
pub mod parity;
pub mod printed;
pub mod server;
pub mod snapshot;
pub mod upstream;
