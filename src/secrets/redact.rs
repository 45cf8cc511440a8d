//! Masks secrets in the spellings in which programs echo them.

use std::ops::Range;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::token_of;

pub const MASK: &str = "[redacted]";
/// A shorter value, such as the `1` of a version header, is found in any text.
const SHORTEST_SECRET: usize = 4;
/// Of a secret that was cut or encoded; a shorter piece may be chance.
const SHORTEST_PIECE: usize = 6;
/// JSON in a string of JSON doubles its backslashes each time.
const MOST_BACKSLASHES: usize = 8;
const LEFT_OUT: &str = " bytes left out]";

#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Arc<[String]>,
}

impl Redactor {
    pub fn new(secrets: Vec<String>) -> Self {
        let mut secrets: Vec<String> = secrets
            .iter()
            .flat_map(|secret| token_of(secret.trim()).into_iter().chain([secret.trim()]))
            .filter(|secret| secret.chars().count() >= SHORTEST_SECRET)
            .flat_map(|secret| base64_cores(secret).chain([secret.to_owned()]))
            .collect();
        secrets.sort();
        secrets.dedup();
        Self {
            secrets: secrets.into(),
        }
    }

    pub fn text(&self, text: &str) -> String {
        let found = self
            .secrets
            .iter()
            .flat_map(|secret| occurrences(text, secret));
        let mut found: Vec<_> = found.collect();
        found.sort_by_key(|range| range.start);
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for range in found {
            if range.start >= done {
                masked.push_str(&text[done..range.start]);
                masked.push_str(MASK);
            }
            done = done.max(range.end);
        }
        masked + &text[done..]
    }

    /// Masks keys and strings. A number that is a secret becomes 0, so that the shape stays.
    pub fn json(&self, value: &mut Value) {
        if self.secrets.is_empty() {
            return;
        }
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Number(number) if self.secrets.contains(&number.to_string()) => {
                *value = 0.into()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(members) => {
                for (key, mut member) in std::mem::take(members) {
                    self.json(&mut member);
                    members.insert(self.text(&key), member);
                }
            }
            _ => {}
        }
    }
}

/// The base64 digits that depend on `secret` alone, for each offset at which it may lie in a
/// longer value such as `user:secret`.
fn base64_cores(secret: &str) -> impl Iterator<Item = String> {
    let cores = (0..3).flat_map(move |offset| {
        let shifted = [&[0; 2][..offset], secret.as_bytes()].concat();
        let digits = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
        [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD]
            .map(|alphabet| alphabet.encode(&shifted)[digits.clone()].to_owned())
    });
    cores.filter(|core| core.len() >= SHORTEST_PIECE)
}

/// Where `text` has `secret`, or the piece of it on either side of a cut.
fn occurrences(text: &str, secret: &str) -> Vec<Range<usize>> {
    let literal = text.match_indices(secret);
    let mut found: Vec<_> = literal.map(|(at, _)| at..at + secret.len()).collect();
    let first = secret.chars().next().unwrap_or_default();
    for (at, _) in text.match_indices([first, '\\', '%']) {
        let (matched, length) = common_start(&text[at..], secret);
        if matched == secret.len() || matched >= SHORTEST_PIECE && is_cut(&text[at + length..]) {
            found.push(at..at + length);
        }
    }
    for (at, cut) in text.match_indices('…').chain(text.match_indices(LEFT_OUT)) {
        let rest = text[at + cut.len()..].trim_start_matches(['\n', '\u{fffd}']);
        let start = text.len() - rest.len();
        let endings = secret.char_indices().map(|(from, _)| &secret[from..]);
        found.extend(
            endings
                .filter(|it| it.len() >= SHORTEST_PIECE)
                .find_map(|ending| {
                    let (matched, length) = common_start(rest, ending);
                    (matched == ending.len()).then_some(start..start + length)
                }),
        );
    }
    found
}

/// Whether `rest` starts with the mark of a cut, perhaps after half an escape or character.
fn is_cut(rest: &str) -> bool {
    let rest = match rest.strip_prefix(['%', '\\', '\u{fffd}']) {
        Some(half) => half.trim_start_matches(|c: char| c == 'u' || c.is_ascii_hexdigit()),
        None => rest,
    };
    let counted = rest.trim_start_matches('\n').strip_prefix('[');
    rest.starts_with('…')
        || counted.is_some_and(|it| {
            it.trim_start_matches(char::is_numeric)
                .starts_with(LEFT_OUT)
        })
}

/// How many bytes of `secret` the start of `text` spells, and in how many bytes of its own.
/// Encoders differ in which characters they escape, so each character may be spelled either way.
fn common_start(text: &str, secret: &str) -> (usize, usize) {
    let mut rest = text;
    for (at, wanted) in secret.char_indices() {
        let after = percent_encoded(rest, wanted)
            .or_else(|| json_escaped(rest, wanted))
            .or_else(|| rest.strip_prefix(wanted));
        match after {
            Some(after) => rest = after,
            None => return (at, text.len() - rest.len()),
        }
    }
    (secret.len(), text.len() - rest.len())
}

/// What follows `wanted` at the start of `text`, if it is there as a URL spells it.
fn percent_encoded(text: &str, wanted: char) -> Option<&str> {
    if wanted == ' ' && text.starts_with('+') {
        return Some(&text[1..]);
    }
    let mut buffer = [0; 4];
    let mut bytes = wanted.encode_utf8(&mut buffer).bytes();
    bytes.try_fold(text, |rest, byte| {
        hex(rest.strip_prefix('%')?, 2, byte.into())
    })
}

/// What follows `wanted` at the start of `text`, if it is there as a JSON escape.
fn json_escaped(text: &str, wanted: char) -> Option<&str> {
    if wanted == '\\' {
        return text.strip_prefix("\\\\");
    }
    let letter = match wanted {
        '\n' => 'n',
        '\r' => 'r',
        '\t' => 't',
        other => other,
    };
    let escape = after_backslashes(text)?;
    let mut buffer = [0; 2];
    let mut units = wanted.encode_utf16(&mut buffer).iter();
    units
        .try_fold(text, |rest, unit| {
            hex(after_backslashes(rest)?.strip_prefix('u')?, 4, *unit)
        })
        .or_else(|| escape.strip_prefix(letter))
}

fn after_backslashes(text: &str) -> Option<&str> {
    let run = text
        .bytes()
        .take(MOST_BACKSLASHES)
        .take_while(|&byte| byte == b'\\')
        .count();
    (run > 0).then(|| &text[run..])
}

fn hex(text: &str, digits: usize, wanted: u16) -> Option<&str> {
    let (number, rest) = text.split_at_checked(digits)?;
    (u16::from_str_radix(number, 16) == Ok(wanted)).then_some(rest)
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn hiding(secret: &str) -> Redactor {
        Redactor::new(vec![secret.to_owned()])
    }

    #[test]
    fn masks_each_spelling() {
        let redactor = hiding("p/é \"😀&key");
        for spelled in [
            "p/é \"😀&key",
            r#"p\/\u00e9 \"\ud83d\ude00\u0026key"#,
            r#"p/é \\\"😀&key"#,
            "p/%C3%A9%20%22%F0%9F%98%80%26key",
            "p%2f%c3%a9+%22%f0%9f%98%80%26key",
        ] {
            assert_eq!(redactor.text(&format!("<{spelled}>")), "<[redacted]>");
        }
    }

    #[test]
    fn masks_base64_at_any_offset() {
        let secret = "tok>>>???en-0123456789";
        for alphabet in [BASE64_STANDARD, BASE64_URL_SAFE] {
            for user in ["", ":", "u:"] {
                let masked = hiding(secret).text(&alphabet.encode(format!("{user}{secret}")));
                assert!(masked.replace(MASK, "").len() <= 6, "{masked}");
            }
        }
    }

    #[test]
    fn masks_pieces_only_beside_a_cut() {
        let redactor = hiding("sk-0123456789/abcdef");
        for (text, masked) in [
            ("a sk-012345… b", "a [redacted]… b"),
            ("sk-0123456789%2…", "[redacted]%2…"),
            (
                "sk-01234\n[9 bytes left out]\n9/abcdef!",
                "[redacted]\n[9 bytes left out]\n[redacted]!",
            ),
            ("sk-… sk-012345 abcdef", "sk-… sk-012345 abcdef"),
        ] {
            assert_eq!(redactor.text(text), masked);
        }
    }

    #[test]
    fn masks_a_bare_token_and_overlapping_secrets() {
        assert_eq!(
            hiding("Bearer abcd1234").text("got abcd1234"),
            "got [redacted]"
        );
        let both = Redactor::new(vec!["abcdef".into(), "defghi".into()]);
        assert_eq!(both.text("abcdefghi."), "[redacted].");
    }

    #[test]
    fn leaves_text_alone_for_trivial_values() {
        let redactor = Redactor::new(vec![String::new(), "1".into(), "     ".into()]);
        assert_eq!(redactor.text("1 tool     "), "1 tool     ");
    }

    #[test]
    fn masks_json_without_changing_its_shape() {
        let mut value = json!({"987654": ["x987654", 987654, 5, null]});
        hiding("987654").json(&mut value);
        assert_eq!(value, json!({"[redacted]": ["x[redacted]", 0, 5, null]}));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

        #[test]
        fn any_secret_is_masked_in_any_text(secret in "S[ -~é\n]{4,16}E", around in "[ -DF-RT-~…é]{0,12}") {
            let quoted = json!(secret).to_string();
            let encoded = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
            for spelled in [&secret, &quoted[1..quoted.len() - 1], &encoded] {
                let masked = hiding(&secret).text(&format!("{around}{spelled}{around}"));
                prop_assert!(!masked.contains(['S', 'E']), "{masked}");
            }
        }
    }
}
