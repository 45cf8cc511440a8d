//! Starts, restarts, sends and waits, and writes down what happened. It gives no verdicts.

pub mod attempt;
pub mod consent;
mod driver;
mod launch;
mod relocation;
mod run;
mod services;
mod setup;
mod tmp;
mod waiting;

pub use driver::{Driver, wait_for_exit};
pub use launch::{Launch, Process, start};
pub use run::{Comparing, Lapse, ServerRun};
