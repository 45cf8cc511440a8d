//! The list of the `large-message` scenario, and how it is cut up on its way.

use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;

/// Not 1 MiB, which is the most that the Python SDK accepts in one server-sent event.
const SIZE: usize = 1_000_000;
/// A message is cut inside each of these.
const CUT: &str = "🌊";
const CUTS_IN_A_DESCRIPTION: usize = 3;
const FILLER: &str = "潮";
/// Long enough for a reader to get each piece by itself.
pub const PAUSE: Duration = Duration::from_millis(15);

/// A client sends it back, which shows whether it came through whole.
pub const CURSOR: &str = "after-🌊-page";
/// How a description starts for a client that decodes each piece by itself.
pub const DAMAGED_DESCRIPTION: &str = "Padded: \u{FFFD}";

pub fn pad(tools: &mut [Value]) {
    let stretch = SIZE.div_ceil(tools.len().max(1) * CUTS_IN_A_DESCRIPTION * FILLER.len());
    let padding = format!("{CUT}{}", FILLER.repeat(stretch)).repeat(CUTS_IN_A_DESCRIPTION);
    for tool in tools {
        tool["description"] = format!("Padded: {padding}").into();
    }
}

pub fn pieces(text: String) -> Vec<Bytes> {
    let cuts: Vec<_> = text
        .match_indices(CUT)
        .map(|(at, _)| at + CUT.len() / 2)
        .collect();
    let mut rest = Bytes::from(text);
    let mut pieces: Vec<_> = cuts
        .into_iter()
        .rev()
        .map(|at| rest.split_off(at))
        .collect();
    pieces.push(rest);
    pieces.reverse();
    pieces
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_piece_of_the_megabyte_is_text_by_itself() {
        let mut tools = [json!({}), json!({})];
        pad(&mut tools);
        let text = json!(tools).to_string();
        let pieces = pieces(text.clone());
        assert!(text.len() > SIZE && pieces.len() > 2);
        assert!(pieces.iter().all(|piece| str::from_utf8(piece).is_err()));
        assert_eq!(pieces.concat(), text.as_bytes());
    }
}
