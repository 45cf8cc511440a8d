//! Observations into findings.

mod arguments;
pub mod client;
pub mod diagnose;
mod hosts;
pub mod package;
pub mod parity;
pub mod server;
pub mod snapshot;
pub mod tool;
pub mod upstream;
