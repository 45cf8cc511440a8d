//! What was said and what was odd, over all the sessions of one test.

use std::cell::RefCell;
use std::mem::discriminant;
use std::rc::Rc;

use serde_json::Value;

use super::Anomaly;
use crate::json::shortened;

const LINE_LIMIT: usize = 600;
const TRANSCRIPT_LIMIT: usize = 2000;
const ANOMALY_LIMIT: usize = 50;

/// As much of a value as a line of evidence holds.
pub fn brief(value: &Value) -> String {
    shortened(value, LINE_LIMIT)
}

#[derive(Default)]
struct Entries {
    lines: Vec<String>,
    left_out: usize,
    anomalies: Vec<Anomaly>,
}

#[derive(Clone, Default)]
pub struct Log(Rc<RefCell<Entries>>);

impl Log {
    pub fn note(&self, line: impl FnOnce() -> String) {
        let mut entries = self.0.borrow_mut();
        if entries.lines.len() < TRANSCRIPT_LIMIT {
            entries.lines.push(line());
        } else {
            entries.left_out += 1;
        }
    }

    pub fn flag(&self, anomaly: Anomaly) {
        let anomalies = &mut self.0.borrow_mut().anomalies;
        let is_alike = |seen: &&Anomaly| discriminant(*seen) == discriminant(&anomaly);
        // Bounded by kind, so that a flood of one cannot hide another.
        if anomalies.iter().filter(is_alike).count() < ANOMALY_LIMIT {
            anomalies.push(anomaly);
        }
    }

    pub fn take_anomalies(&self) -> Vec<Anomaly> {
        std::mem::take(&mut self.0.borrow_mut().anomalies)
    }

    pub fn take_transcript(&self) -> Vec<String> {
        let mut entries = self.0.borrow_mut();
        let mut lines = std::mem::take(&mut entries.lines);
        match std::mem::take(&mut entries.left_out) {
            0 => {}
            left_out => lines.push(format!("[{left_out} more lines left out]")),
        }
        lines
    }
}
