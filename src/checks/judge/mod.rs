//! Traces into findings. Nothing here uses a process, a clock, a socket or the runtime.

mod assertions;
pub mod call;
mod call_error;
mod content;
mod definitions;
mod excuse;
mod failure;
mod garbled;
pub mod guessed;
pub mod host_starts;
mod hosts;
mod leak;
pub mod lifecycle;
pub mod lists;
mod output;
pub mod probes;
mod remedy;
pub mod steps;
mod subset;
#[cfg(test)]
mod tests;
pub mod variations;
mod whole;
mod wire;

pub use assertions::Saved;
pub use whole::{ServerResult, judge};
