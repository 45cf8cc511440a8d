//! Bytes into lines, and a line into JSON, within the limits.

use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::text::excerpt;

pub const MESSAGE_LIMIT: usize = 64 << 20;
pub const DEPTH_LIMIT: usize = 128;

/// Why some bytes are not a message. Reads on from "the server wrote …".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Garbage {
    #[error("a message larger than the limit of 64 MiB")]
    TooLarge,
    #[error("JSON nested deeper than the limit of {DEPTH_LIMIT}")]
    TooDeep,
    #[error("bytes that are not UTF-8")]
    NotUtf8 { text: String },
    #[error("text that is not JSON")]
    NotJson { text: String, reason: String },
}

pub struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    limit: usize,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(stream: R) -> Self {
        Self {
            reader: BufReader::with_capacity(64 << 10, stream),
            line: Vec::new(),
            limit: MESSAGE_LIMIT,
        }
    }

    /// The next line with its ending, if it has one, or `None` at the end of the stream.
    /// Safe to cancel. After [`Garbage::TooLarge`] the stream is out of step.
    pub async fn next(&mut self) -> Option<Result<Vec<u8>, Garbage>> {
        let room = self.limit + b"\r\n".len() - self.line.len();
        let mut bounded = (&mut self.reader).take(room as u64);
        bounded.read_until(b'\n', &mut self.line).await.ok()?;
        let line = std::mem::take(&mut self.line);
        let content = line.strip_suffix(b"\n").unwrap_or(&line);
        if content.strip_suffix(b"\r").unwrap_or(content).len() > self.limit {
            return Some(Err(Garbage::TooLarge));
        }
        (!line.is_empty()).then_some(Ok(line))
    }

    /// What has come of a line that has not ended.
    pub fn unfinished(&self) -> &[u8] {
        &self.line
    }
}

/// The start of some bytes, as evidence.
pub fn sample(bytes: &[u8]) -> String {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(2000)]);
    excerpt(start.trim_end_matches(['\r', '\n']), 500)
}

pub fn parse(bytes: &[u8]) -> Result<Value, Garbage> {
    let text = str::from_utf8(bytes).map_err(|_| Garbage::NotUtf8 {
        text: sample(bytes),
    })?;
    if is_too_deep(bytes) {
        return Err(Garbage::TooDeep);
    }
    let mut parser = serde_json::Deserializer::from_str(text);
    // The library's own limit is one short of ours.
    parser.disable_recursion_limit();
    Value::deserialize(&mut parser)
        .and_then(|value| parser.end().map(|()| value))
        .map_err(|error| Garbage::NotJson {
            text: sample(bytes),
            reason: error.to_string(),
        })
}

fn is_too_deep(json: &[u8]) -> bool {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string && depth == DEPTH_LIMIT => return true,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// A message as one line.
pub fn encode(message: &Value) -> Vec<u8> {
    format!("{message}\n").into_bytes()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;
    use tokio::io::AsyncWriteExt;

    use super::*;
    use crate::testing::{seeded, split};

    /// Feeds the chunks one by one, cancelling each read that has to wait.
    fn lines_of(chunks: Vec<Vec<u8>>, limit: usize) -> Vec<Result<Vec<u8>, Garbage>> {
        let (mut writer, reader) = tokio::io::duplex(1 << 16);
        let mut lines = Lines {
            limit,
            ..Lines::new(reader)
        };
        let mut found = Vec::new();
        for chunk in chunks {
            writer.write_all(&chunk).now_or_never().unwrap().unwrap();
            found.extend(std::iter::from_fn(|| lines.next().now_or_never().flatten()));
        }
        drop(writer);
        found.extend(std::iter::from_fn(|| lines.next().now_or_never().flatten()));
        found
    }

    #[test]
    fn the_limit_does_not_count_the_ending() {
        let first = |text: &str| lines_of(vec![text.into()], 3).remove(0);
        assert_eq!(first("abc\r\n"), Ok(b"abc\r\n".to_vec()));
        assert_eq!(first("abcd\n"), Err(Garbage::TooLarge));
        assert_eq!(first("abcdefgh"), Err(Garbage::TooLarge));
    }

    #[test]
    fn brackets_in_strings_are_not_depth() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse(nested(DEPTH_LIMIT).as_bytes()).is_ok());
        assert_eq!(
            parse(nested(DEPTH_LIMIT + 1).as_bytes()),
            Err(Garbage::TooDeep)
        );
        assert!(
            parse(
                format!(
                    r#"["\"{}", {}]"#,
                    "[".repeat(500),
                    vec!["[]"; 500].join(",")
                )
                .as_bytes()
            )
            .is_ok()
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_give_the_same_lines_however_split(
            bytes in prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(b"\n\r[\"\\".to_vec())], 0..80),
            cuts in prop::collection::vec(any::<usize>(), 0..12),
        ) {
            let expected: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').map(|line| Ok(line.to_vec())).collect();
            prop_assert_eq!(lines_of(split(&bytes, &cuts), 100), expected);
            prop_assert_eq!(parse(&bytes).ok(), serde_json::from_slice::<Value>(&bytes).ok());
        }
    }
}
