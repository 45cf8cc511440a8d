//! Saves a session as it goes, since hosts end their servers without notice.

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::capture::Capture;
use super::{Folder, Origin, Snapshot};
use crate::mcp::definitions::Sender;
use crate::mcp::framing;
use crate::secrets::{Redactor, secrets_of_arguments, secrets_of_result};

/// A save that takes longer holds up the session, so the next one waits for its turn.
const QUICK_SAVE: Duration = Duration::from_millis(100);
const REST_PER_SLOW_SAVE: u32 = 10;

pub struct Recorder {
    folder: Folder,
    redactor: Redactor,
    capture: Capture,
    unsaved: Vec<Snapshot>,
    next_save: Instant,
    last_complaint: String,
}

impl Recorder {
    pub fn new(folder: Folder, redactor: Redactor) -> Self {
        Self {
            folder,
            redactor,
            capture: Capture::default(),
            unsaved: Vec::new(),
            next_save: Instant::now(),
            last_complaint: String::new(),
        }
    }

    /// Call this before the line is passed on: whatever the client has seen is then saved.
    pub fn hear(&mut self, from: Sender, line: &[u8]) {
        let messages = match framing::parse(line) {
            Ok(Value::Array(batch)) => batch,
            other => Vec::from_iter(other),
        };
        for message in messages {
            if from == Sender::Client {
                self.redactor
                    .learn(secrets_of_arguments(&message["params"]["arguments"]));
                self.capture.client_sent(message);
                continue;
            }
            self.redactor.learn(secrets_of_result(&message["result"]));
            if let Some(seen) = self.capture.server_sent(message) {
                self.unsaved
                    .push(Snapshot::of(&seen, Origin::Record, &self.redactor));
            }
        }
        self.save_if_due();
    }

    pub fn save_if_due(&mut self) {
        if Instant::now() >= self.next_save {
            self.save();
        }
    }

    fn save(&mut self) {
        let mut parts = std::mem::take(&mut self.unsaved).into_iter();
        let Some(first) = parts.next() else { return };
        let started = Instant::now();
        let saved = self.folder.write(|old| {
            parts.fold(first.adding_to(old.cloned()), |all, part| {
                part.adding_to(Some(all))
            })
        });
        if started.elapsed() > QUICK_SAVE {
            self.next_save = Instant::now() + started.elapsed() * REST_PER_SLOW_SAVE;
        }
        if let Err(complaint) = saved.map_err(|error| error.to_string())
            && complaint != self.last_complaint
        {
            // The host's session matters more than the capture.
            let _ = writeln!(
                std::io::stderr(),
                "mcp-smoke record: not saved: {complaint}"
            );
            self.last_complaint = complaint;
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.save();
    }
}
