//! Observations into findings. docs/architecture.md gives the order of the folders for servers.

pub mod arguments;
pub mod client;
pub mod compare;
pub mod diagnose;
mod drive;
mod hosts;
mod judge;
pub mod package;
pub mod parity;
mod shape;
pub mod snapshot;
pub mod suite;
pub mod tool;
mod trace;
pub mod upstream;
mod vary;
