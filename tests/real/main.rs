//! Tests that build real SDKs. They share the machine, so they take turns.

#![allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "the helpers are shared with tests/cli"
)]

#[path = "../cli/bent.rs"]
mod bent;
mod examples;
mod published;
mod sdks;
#[path = "../cli/support.rs"]
mod support;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
