//! Builds MCP servers and clients and verifies that they work. The interface is the command line.

// These panic on a closed stream; `cli::print` and `cli::say` do not.
#![cfg_attr(not(test), deny(clippy::print_stdout, clippy::print_stderr))]

mod checks;
mod cli;
mod config;
mod files;
mod init;
mod json;
mod lang;
mod mcp;
mod mock;
mod net;
mod oauth;
mod outcome;
mod pattern;
mod process;
mod report;
mod runner;
mod schema;
mod secrets;
mod serve;
mod signs;
mod snapshot;
#[cfg(test)]
mod testing;
mod text;
mod toolchain;
mod upstream;
mod yaml;

pub use cli::run;
