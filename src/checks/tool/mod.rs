//! A tool's definition, what it does, and whether it may be called.

pub mod definition;
pub mod output;
pub mod policy;
pub mod verbs;
