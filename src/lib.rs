//! Builds MCP servers and clients and verifies that they work. The interface is the command line.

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
mod outcome;
mod pattern;
mod process;
mod report;
mod runner;
mod schema;
mod secrets;
mod serve;
mod snapshot;
#[cfg(test)]
mod testing;
mod text;
mod toolchain;
mod upstream;

pub use cli::run;
