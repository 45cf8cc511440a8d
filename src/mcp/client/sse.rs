//! Server-sent events, bounded in size.

use std::io;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use sse_stream::{Sse, SseByteStream};

use crate::mcp::framing::Garbage;
use crate::text::error_chain;

#[derive(Debug, PartialEq)]
pub enum Broken {
    Garbage(Garbage),
    Connection(String),
}

/// Counts the bytes of the current event, which the decoder would buffer without limit.
#[derive(Default)]
struct Gauge {
    in_event: usize,
    in_line: bool,
    after_return: bool,
}

impl Gauge {
    fn admits(&mut self, chunk: &[u8], limit: usize) -> bool {
        chunk.iter().all(|byte| {
            match byte {
                b'\n' if self.after_return => {}
                b'\n' | b'\r' if self.in_line => self.in_line = false,
                b'\n' | b'\r' => self.in_event = 0,
                _ => (self.in_event, self.in_line) = (self.in_event + 1, true),
            }
            self.after_return = *byte == b'\r';
            self.in_event <= limit
        })
    }
}

/// The events of a body. The stream ends after its first error.
pub fn events(
    body: impl Stream<Item = io::Result<Bytes>>,
    limit: usize,
) -> impl Stream<Item = Result<Sse, Broken>> {
    let mut gauge = Gauge::default();
    let bounded = body.map(move |chunk| match chunk {
        Ok(chunk) if !gauge.admits(&chunk, limit) => Err(io::ErrorKind::FileTooLarge.into()),
        other => other,
    });
    SseByteStream::new(bounded).map(|event| {
        event.map_err(|error| match error {
            sse_stream::Error::Body(cause) => match cause.downcast_ref::<io::Error>() {
                Some(cause) if cause.kind() == io::ErrorKind::FileTooLarge => {
                    Broken::Garbage(Garbage::TooLarge)
                }
                _ => Broken::Connection(error_chain(&*cause)),
            },
            other => Broken::Garbage(Garbage::NotUtf8 {
                text: other.to_string(),
            }),
        })
    })
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, split};

    fn decode(chunks: Vec<Vec<u8>>, limit: usize) -> Vec<Result<Option<String>, Broken>> {
        let body = stream::iter(chunks.into_iter().map(|chunk| Ok(Bytes::from(chunk))));
        let mut all = std::pin::pin!(
            events(body, limit)
                .map(|event| event.map(|event| event.data))
                .collect()
        );
        loop {
            if let Some(all) = all.as_mut().now_or_never() {
                return all;
            }
        }
    }

    #[test]
    fn the_limit_is_for_each_event() {
        let two = b"data: 1234\r\n\r\ndata: 5678\n\n".to_vec();
        assert_eq!(
            decode(vec![two], 10),
            [Ok(Some("1234".into())), Ok(Some("5678".into()))]
        );
        let long = b"data: 1\r\ndata: 2\r\n\r\n".to_vec();
        assert_eq!(
            decode(vec![long], 13),
            [Err(Broken::Garbage(Garbage::TooLarge))]
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn events_survive_any_split(
            texts in prop::collection::vec("\\PC{0,12}", 0..5),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            cuts in prop::collection::vec(any::<usize>(), 0..12),
        ) {
            let body: String = texts.iter().map(|text| format!(": hi{ending}data: {text}{ending}{ending}")).collect();
            let expected: Vec<_> = texts.into_iter().map(|text| Ok(Some(text))).collect();
            prop_assert_eq!(decode(split(body.as_bytes(), &cuts), 100), expected);
        }

        #[test]
        fn arbitrary_bytes_decode_alike_however_split(
            pieces in prop::collection::vec(prop_oneof![
                prop::collection::vec(any::<u8>(), 0..4),
                prop::sample::select(vec![b"data:".to_vec(), b"\n".to_vec(), b"\r".to_vec()]),
            ], 0..30),
            cuts in prop::collection::vec(any::<usize>(), 0..12),
        ) {
            let body = pieces.concat();
            prop_assert_eq!(decode(split(&body, &cuts), 1000), decode(vec![body], 1000));
        }
    }
}
