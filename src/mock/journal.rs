//! What a mock or a tap saw, written down at once so that being killed loses nothing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::AsyncRead;

use crate::mcp::definitions::Sender;
use crate::mcp::framing::{Garbage, Lines, MESSAGE_LIMIT, sample};

pub const EVENT_LIMIT: usize = 20_000;
const SIZE_LIMIT: usize = 2 * MESSAGE_LIMIT;
/// After this long, a line that has begun is noted as unfinished.
const STALL: Duration = Duration::from_millis(200);

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// A line or an HTTP body, which need not be JSON.
    Text(Sender, String),
    /// What is wrong with some bytes, and how they start.
    Unreadable(Sender, String, String),
    /// The start of a line that has no newline so far.
    Unfinished(Sender, String),
    /// The client had stopped reading when the server's last message was written.
    Undelivered,
    ClientClosed,
    FloodBegan,
    FloodEnded,
    /// A mistake in the headers that servers refuse.
    HeaderFault(String),
    /// One that they tolerate.
    HeaderWarning(String),
    /// An HTTP request that is no part of the transport.
    OtherRequest(String),
    /// The id of a request, and the status and body that it got in place of a reply.
    HttpError(Value, u16, String),
    /// The channel is a tap's, and no stdio stream.
    OverHttp,
    Login(Login),
    ServerStderr(String),
    /// How a real server ended or why it did not start, and whether that was a success.
    ServerEnded(String, bool),
    /// Nothing more was written down.
    Full,
}

/// The steps of a login, by how much they tell.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Login {
    /// The client got a 401.
    Challenged,
    Discovered,
    Granted,
    /// What the client did wrong.
    Refused(String),
}

struct Writer {
    file: File,
    opened: Instant,
    channels: u64,
    events: usize,
    bytes: usize,
}

/// Writes to one channel of a file: that of a stdio stream, an HTTP session or a lone request.
/// The default one keeps nothing.
#[derive(Clone, Default)]
pub struct Journal(Option<(u64, Arc<Mutex<Writer>>)>);

impl Journal {
    /// A new file in `folder`, which stays locked for as long as it may grow.
    pub fn create_in(folder: &Path) -> io::Result<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let name = format!("{:024}-{}", now.as_nanos(), std::process::id());
        let writer = Writer {
            file: File::create_new(folder.join(name))?,
            opened: Instant::now(),
            channels: 0,
            events: 0,
            bytes: 0,
        };
        writer.file.lock()?;
        Ok(Self(Some((0, Arc::new(Mutex::new(writer))))))
    }

    pub fn new_channel(&self) -> Self {
        Self(self.0.as_ref().map(|(_, shared)| {
            let mut writer = shared.lock().expect("no panic");
            writer.channels += 1;
            (writer.channels, shared.clone())
        }))
    }

    pub fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    pub fn record(&self, mut event: Event) {
        let Some((channel, writer)) = &self.0 else {
            return;
        };
        let mut writer = writer.lock().expect("no panic");
        if writer.events > EVENT_LIMIT {
            return;
        } else if writer.events == EVENT_LIMIT || writer.bytes > SIZE_LIMIT {
            (event, writer.events) = (Event::Full, EVENT_LIMIT);
        }
        let entry = (channel, writer.opened.elapsed(), event);
        let line = serde_json::to_string(&entry).expect("an entry is plain data") + "\n";
        writer.events += 1;
        writer.bytes += line.len();
        // What is missing from a journal can only fail a client, never pass it.
        let _ = writer.file.write_all(line.as_bytes());
    }

    pub fn record_bytes(&self, from: Sender, bytes: &[u8]) {
        self.record(match str::from_utf8(bytes) {
            Ok(text) => Event::Text(from, text.to_owned()),
            Err(_) => Event::Unreadable(from, "bytes that are not UTF-8".into(), sample(bytes)),
        });
    }

    /// As [`Lines::next`], with the line written down, even one that never ends.
    pub async fn read_line(
        &self,
        from: Sender,
        lines: &mut Lines<impl AsyncRead + Unpin>,
    ) -> Option<Result<Vec<u8>, Garbage>> {
        let mut has_stalled = false;
        let line = loop {
            if let Ok(line) = tokio::time::timeout(STALL, lines.next()).await {
                break line?;
            }
            if !lines.unfinished().is_empty() && !std::mem::replace(&mut has_stalled, true) {
                self.record(Event::Unfinished(from, sample(lines.unfinished())));
            }
        };
        match &line {
            Ok(line) if line.ends_with(b"\n") => self.record_bytes(from, line),
            Ok(start) => self.record(Event::Unfinished(from, sample(start))),
            Err(error) => self.record(Event::Unreadable(from, error.to_string(), String::new())),
        }
        Some(line)
    }
}

/// In the order in which they were created.
fn files_in(folder: &Path) -> impl Iterator<Item = File> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter().flat_map(File::open)
}

pub fn any_is_open(folder: &Path) -> bool {
    files_in(folder).any(|file| file.try_lock_shared().is_err())
}

/// The events of each channel in `folder`, each with its time since the journal was opened.
pub fn channels_in(folder: &Path) -> impl Iterator<Item = Vec<(Duration, Event)>> {
    files_in(folder).flat_map(|file| {
        let mut channels = BTreeMap::<u64, Vec<_>>::new();
        // The last line is cut short if its writer was killed.
        let lines = BufReader::new(file).lines().map_while(Result::ok);
        for (channel, at, event) in lines.flat_map(|line| serde_json::from_str(&line)) {
            channels.entry(channel).or_default().push((at, event));
        }
        let unused = channels.is_empty().then(Vec::new);
        channels.into_values().chain(unused)
    })
}
