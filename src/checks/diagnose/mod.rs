//! Text into signs of what went wrong.

pub mod error_text;
mod headline;
pub mod printed;
pub mod unflagged;

pub use headline::headline;
