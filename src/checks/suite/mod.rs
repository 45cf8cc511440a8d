//! What to ask of a server. Each request is chosen from the trace so far.

mod called;
mod calling;
mod content;
mod exploring;
mod hosts;
mod learning;
mod listing;
mod passes;
mod probes;
mod rerun;
mod steps;

pub use exploring::{Explored, Success, explore};
pub use passes::{launch, test, test_warm};

pub use super::drive::{Lapse, Process, ServerRun};
pub use super::judge::ServerResult;
