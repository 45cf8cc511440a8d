//! What a mock or a tap saw, written down at once so that being killed loses nothing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::Piece;
use crate::mcp::definitions::Sender;
use crate::mcp::framing::{Garbage, MESSAGE_LIMIT, sample};

pub const EVENT_LIMIT: usize = 20_000;
const SIZE_LIMIT: usize = 2 * MESSAGE_LIMIT;
/// The one channel of a stdio process. Over HTTP each session, or lone request, has its own.
pub const STDIO: u64 = 0;

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// A line or an HTTP body, which need not be JSON.
    Text {
        from: Sender,
        text: String,
    },
    Unreadable {
        from: Sender,
        problem: String,
        sample: String,
    },
    /// A line without its newline, so far.
    Unfinished {
        from: Sender,
        sample: String,
    },
    /// The client had stopped reading when the server's last message was written.
    Undelivered,
    ClientClosed,
    FloodBegan,
    FloodEnded,
    /// A rule of HTTP whose breach servers refuse.
    HttpBreach(String),
    /// One whose breach they tolerate.
    HttpLapse(String),
    /// An HTTP request that is no part of the transport.
    HttpStray(String),
    ServerStderr(String),
    /// How a real server ended, or why it did not start.
    ServerEnded {
        how: String,
        cleanly: bool,
    },
    /// Nothing more was written down.
    Full,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    channel: u64,
    /// Since the journal was opened.
    pub millis: u64,
    pub event: Event,
}

struct Writer {
    file: File,
    opened: Instant,
    events: usize,
    bytes: usize,
    is_full: bool,
}

/// The default one keeps nothing.
#[derive(Default)]
pub struct Journal(Option<Mutex<Writer>>);

impl Journal {
    /// A new file in `folder`, which stays locked for as long as it may grow.
    pub fn create_in(folder: &Path) -> io::Result<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let file = File::create_new(folder.join(format!(
            "{:024}-{}",
            now.as_nanos(),
            std::process::id()
        )))?;
        file.lock()?;
        Ok(Self(Some(Mutex::new(Writer {
            file,
            opened: Instant::now(),
            events: 0,
            bytes: 0,
            is_full: false,
        }))))
    }

    pub fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    pub fn record(&self, channel: u64, event: Event) {
        let Some(writer) = &self.0 else { return };
        let mut writer = writer.lock().expect("no holder panics");
        if writer.is_full {
            return;
        }
        writer.is_full = writer.events == EVENT_LIMIT || writer.bytes > SIZE_LIMIT;
        let entry = Entry {
            channel,
            millis: writer.opened.elapsed().as_millis() as u64,
            event: if writer.is_full { Event::Full } else { event },
        };
        let mut line = serde_json::to_vec(&entry).expect("an entry is plain data");
        line.push(b'\n');
        writer.events += 1;
        writer.bytes += line.len();
        // What is missing from a journal can only fail a client, never pass it.
        let _ = writer.file.write_all(&line);
    }

    pub fn record_bytes(&self, channel: u64, from: Sender, bytes: &[u8]) {
        let event = match str::from_utf8(bytes) {
            Ok(text) => Event::Text {
                from,
                text: text.to_owned(),
            },
            Err(_) => Event::Unreadable {
                from,
                problem: "bytes that are not UTF-8".to_owned(),
                sample: sample(bytes),
            },
        };
        self.record(channel, event);
    }

    pub fn record_piece(&self, from: Sender, piece: &Piece) {
        match piece {
            Piece::Line(line) if line.ends_with(b"\n") => self.record_bytes(STDIO, from, line),
            Piece::Line(start) | Piece::Stalled(start) => self.record(
                STDIO,
                Event::Unfinished {
                    from,
                    sample: sample(start),
                },
            ),
            Piece::TooLarge => self.record_too_large(STDIO, from),
        }
    }

    pub fn record_too_large(&self, channel: u64, from: Sender) {
        let (problem, sample) = (Garbage::TooLarge.to_string(), String::new());
        self.record(
            channel,
            Event::Unreadable {
                from,
                problem,
                sample,
            },
        );
    }
}

/// In the order in which they were opened.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.sort();
    files
}

pub fn any_is_open(folder: &Path) -> bool {
    let mut files = files_in(folder).into_iter().flat_map(File::open);
    files.any(|file| file.try_lock_shared().is_err())
}

/// The entries of each channel of each journal in `folder`, a journal at a time.
pub fn channels_in(folder: &Path) -> impl Iterator<Item = Vec<Entry>> {
    files_in(folder)
        .into_iter()
        .flat_map(File::open)
        .flat_map(|file| {
            let mut channels = BTreeMap::<_, Vec<_>>::new();
            // The last line is cut short if its writer was killed.
            let lines = BufReader::new(file).lines().map_while(Result::ok);
            for entry in lines.flat_map(|line| serde_json::from_str::<Entry>(&line)) {
                channels.entry(entry.channel).or_default().push(entry);
            }
            if channels.is_empty() {
                channels.insert(STDIO, Vec::new());
            }
            channels.into_values()
        })
}
