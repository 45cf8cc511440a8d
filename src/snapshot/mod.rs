//! What a server showed, kept in a folder and compared by meaning.

mod capture;
pub mod drift;
mod files;
mod folder;
mod model;
mod recorder;
#[cfg(test)]
mod tests;

pub use folder::Folder;
pub use model::{Origin, SCRATCH, Sample, Snapshot};
pub use recorder::Recorder;

pub const TOOLS: &str = crate::mcp::lists::TOOLS.method;
