//! The [`Language`] trait, and what its implementations work with.

mod attic;
mod error;
mod job;
mod language;
pub mod manifest;
mod memo;
pub mod packaged;
mod run;
pub mod sources;
pub mod state;
pub mod tools;

pub use attic::Attic;
pub use error::BuildError;
pub use job::{Deps, Job, Layout, Made};
pub use language::{Facts, Language, Packages, Program, Project, Record, Signs, Work};
pub use manifest::{Lookups, children, extension, file_name, folder, holder, normalized, word};
pub use memo::Memo;
pub use run::{after, attempt, command, compile, download, failure, split_flags, words};
pub use run::{first_on_path, programs, tracked_files};
pub use sources::{Scan, Source, digest};
pub use tools::Need;
