//! What to ask of a server. Each request is chosen from the trace so far.

mod called;
mod calling;
mod clashes;
mod content;
mod exploring;
mod further;
mod hosts;
mod learning;
mod listing;
mod passes;
mod probes;
mod rerun;
mod steps;
mod variations;
mod witness;

pub use exploring::{Explored, Success, explore};
pub use passes::{launch, test, test_traced, test_warm};
pub use witness::witness;

pub use super::drive::{Comparing, Lapse, Process, ServerRun};
pub use super::judge::ServerResult;
pub use super::trace::{Case, Trace};
