//! A stream drained in the background, of which only the head and the tail are kept.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::watch;
use tokio::task::JoinSet;

const KEPT_AT_EACH_END: usize = 16 << 10;
/// A descendant that left the process group can hold the pipe open for ever.
const SETTLE_LIMIT: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Kept {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
    ended: bool,
}

impl Kept {
    fn push(&mut self, bytes: &[u8], each_end: usize) {
        self.total += bytes.len();
        let (head, tail) = bytes.split_at(bytes.len().min(each_end - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(each_end));
    }

    fn since(&self, offset: usize) -> String {
        let tail_start = self.total - self.tail.len();
        let mut bytes = self.head.get(offset..).unwrap_or_default().to_vec();
        let omitted = tail_start.saturating_sub(offset.max(self.head.len()));
        if omitted > 0 {
            bytes.extend(format!("\n[{omitted} bytes left out]\n").bytes());
        }
        bytes.extend(self.tail.iter().skip(offset.saturating_sub(tail_start)));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[derive(Clone)]
pub struct Capture {
    kept: watch::Receiver<Kept>,
    _reader: Arc<JoinSet<()>>,
}

impl Capture {
    pub fn ends_of(stream: impl AsyncRead + Send + Unpin + 'static) -> Self {
        Self::drain(stream, KEPT_AT_EACH_END)
    }

    pub fn drain(mut stream: impl AsyncRead + Send + Unpin + 'static, each_end: usize) -> Self {
        let (writer, kept) = watch::channel(Kept::default());
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            let mut chunk = Vec::with_capacity(64 << 10);
            while let Ok(1..) = stream.read_buf(&mut chunk).await {
                writer.send_modify(|kept| kept.push(&chunk, each_end));
                chunk.clear();
            }
            writer.send_modify(|kept| kept.ended = true);
        });
        let _reader = Arc::new(reader);
        Self { kept, _reader }
    }

    /// A position for [`Capture::since`].
    pub fn mark(&self) -> usize {
        self.kept.borrow().total
    }

    pub fn since(&self, mark: usize) -> String {
        self.kept.borrow().since(mark)
    }

    pub fn text(&self) -> String {
        self.since(0)
    }

    /// Waits for the end of a stream whose writer has gone.
    pub async fn settle(&self) {
        let mut kept = self.kept.clone();
        let _ = tokio::time::timeout(SETTLE_LIMIT, kept.wait_for(|kept| kept.ended)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_both_ends_and_counts_the_middle() {
        let mut kept = Kept::default();
        kept.push(b"abcde", 3);
        assert_eq!(kept.since(0), "abcde");
        kept.push(b"fghij", 3);
        assert_eq!(kept.since(0), "abc\n[4 bytes left out]\nhij");
        assert_eq!(kept.since(5), "\n[2 bytes left out]\nhij");
        assert_eq!(kept.since(8), "ij");
        assert_eq!(kept.since(10), "");
    }
}
