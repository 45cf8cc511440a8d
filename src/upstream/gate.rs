//! Keeps a process from the real services for the rest of its life.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// More turns of the runtime than it takes to accept a connection and read its request.
const DRAINING_TURNS: usize = 16;

#[derive(Default)]
pub struct Gate(Arc<AtomicBool>);

/// Holds the gate shut. Drop it after the process has ended.
pub struct CutOff {
    _gate: Arc<AtomicBool>,
}

impl Gate {
    pub fn is_shut(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn shut(&self) -> CutOff {
        self.0.store(true, Ordering::Relaxed);
        CutOff {
            _gate: self.0.clone(),
        }
    }

    pub async fn reopen(&self) {
        if !self.is_shut() || Arc::strong_count(&self.0) > 1 {
            return;
        }
        // What a process sent as it died still waits in our sockets, and must meet the shut gate.
        for _ in 0..DRAINING_TURNS {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.0.store(false, Ordering::Relaxed);
    }
}
