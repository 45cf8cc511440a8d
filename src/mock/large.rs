//! The list of the `large-message` scenario, and how it is cut up on its way.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;

use super::scenario::Scenario;

/// Not 1 MiB, which is the most that the Python SDK accepts in one server-sent event.
const SIZE: usize = 1_000_000;
/// A message is cut inside each of these.
const CUT: &str = "🌊";
const CUTS_IN_A_DESCRIPTION: usize = 3;
const FILLER: &str = "潮";
/// Long enough for a reader to get each chunk by itself.
const PAUSE: Duration = Duration::from_millis(15);

/// A client sends it back, which shows whether it came through whole.
pub const CURSOR: &str = "after-🌊-page";
/// How a description starts for a client that decodes each chunk by itself.
pub const DAMAGED_DESCRIPTION: &str = "Padded: \u{FFFD}";

pub fn pad(tools: &mut [Value]) -> &[Value] {
    let stretch = SIZE.div_ceil(tools.len().max(1) * CUTS_IN_A_DESCRIPTION * FILLER.len());
    let padding = format!("{CUT}{}", FILLER.repeat(stretch)).repeat(CUTS_IN_A_DESCRIPTION);
    for tool in &mut *tools {
        tool["description"] = format!("Padded: {padding}").into();
    }
    tools
}

/// The bytes of `text`, as and when they are to be written.
pub fn chunks(scenario: Scenario, text: String) -> impl Stream<Item = Bytes> {
    let cuts = text.match_indices(CUT).map(|(at, _)| at + CUT.len() / 2);
    let cuts = cuts.filter(|_| scenario == Scenario::LargeMessage);
    let ends = Vec::from_iter(cuts.chain([text.len()]));
    let (text, mut start) = (Bytes::from(text), 0);
    stream::iter(ends).then(move |end| {
        let (is_first, chunk) = (start == 0, text.slice(start..end));
        start = end;
        async move {
            if !is_first {
                tokio::time::sleep(PAUSE).await;
            }
            chunk
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn no_chunk_of_the_megabyte_is_text_by_itself() {
        let mut tools = [json!({}), json!({})];
        pad(&mut tools);
        let text = json!(tools).to_string();
        let chunks = chunks(Scenario::LargeMessage, text.clone());
        let chunks: Vec<_> = chunks.collect().await;
        assert!(text.len() > SIZE && chunks.len() > 2);
        assert!(chunks.iter().all(|chunk| str::from_utf8(chunk).is_err()));
        assert_eq!(chunks.concat(), text.as_bytes());
    }
}
