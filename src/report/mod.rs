//! The outcome of a run into each format.

mod destination;
mod evidence;
pub mod github;
mod grouping;
mod hosts;
pub mod html;
pub mod json;
pub mod junit;
mod markdown;
pub mod merge;
mod overview;
mod plain;
mod progress;
mod terminal;

pub use destination::Destination;
pub use overview::Overview;
pub use progress::Progress;
pub use terminal::Terminal;

#[cfg(test)]
mod sample {
    use super::Terminal;
    pub use crate::outcome::sample::*;

    pub const PIPE: Terminal = Terminal {
        colour: false,
        width: 120,
        verbose: false,
    };
}
