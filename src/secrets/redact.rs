//! Masks secrets in the spellings in which programs echo them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::find::{is_name_character, is_ordinary};
use super::{Place, is_secret, secrets_in, secrets_of_command, secrets_of_dotenv, token_of};

pub const MASK: &str = "[redacted]";
/// A plain word, so that a link which holds it can still be followed.
pub const FIXTURE_MASK: &str = "REDACTED";
/// A shorter value, such as the `1` of a version header, is found in any text.
const SHORTEST_SECRET: usize = 4;
/// Of a secret that was cut or encoded; a shorter piece may be chance.
const SHORTEST_PIECE: usize = 6;
/// JSON in a string of JSON doubles its backslashes each time.
const MOST_BACKSLASHES: usize = 8;
const LEFT_OUT: &str = " bytes left out]";

/// The secrets of a run. Clones share them, so what one part learns, all mask.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Arc<Mutex<BTreeSet<String>>>,
    is_for_fixtures: bool,
}

impl Redactor {
    pub fn new(secrets: Vec<String>) -> Self {
        let redactor = Self::default();
        redactor.learn(secrets);
        redactor
    }

    /// Knows the secrets of `command`, and those that it finds in our environment and folder.
    pub fn for_command(command: &[String]) -> Self {
        let redactor = Self::new(secrets_in(crate::process::environment()));
        redactor.learn(secrets_of_dotenv(Path::new("")));
        redactor.learn(secrets_of_command(command, &|name| {
            std::env::var(name).ok()
        }));
        redactor
    }

    /// Shares the secrets, writes [`FIXTURE_MASK`], and masks JSON fields by their names too.
    pub fn for_fixtures(&self) -> Self {
        Self {
            is_for_fixtures: true,
            ..self.clone()
        }
    }

    pub fn learn(&self, secrets: impl IntoIterator<Item = String>) {
        for secret in secrets {
            let spellings = token_of(secret.trim()).into_iter().chain([secret.trim()]);
            let spellings =
                spellings.filter(|it| it.chars().count() >= SHORTEST_SECRET && !is_ordinary(it));
            self.known()
                .extend(spellings.flat_map(|it| base64_cores(it).chain([it.to_owned()])));
        }
    }

    /// Learns what an earlier run's redactor knows.
    pub fn absorb(&self, other: &Self) {
        let secrets = other.known().clone();
        self.known().extend(secrets);
    }

    fn known(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn knows_any_in(&self, text: &str) -> bool {
        self.known()
            .iter()
            .any(|secret| occurrences(text, secret).into_iter().next().is_some())
    }

    pub fn text(&self, text: &str) -> String {
        let mut found = secret_parameters(text);
        found.extend(
            self.known()
                .iter()
                .flat_map(|secret| occurrences(text, secret)),
        );
        found.sort_by_key(|range| range.start);
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for range in found {
            if range.start >= done {
                masked.push_str(&text[done..range.start]);
                masked.push_str(if self.is_for_fixtures {
                    FIXTURE_MASK
                } else {
                    MASK
                });
            }
            done = done.max(range.end);
        }
        masked + &text[done..]
    }

    /// Masks a body, which may be a form or no text at all.
    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut masked = Vec::new();
        for chunk in [b"?", bytes].concat().utf8_chunks() {
            masked.extend(
                self.text(chunk.valid())
                    .bytes()
                    .chain(chunk.invalid().iter().copied()),
            );
        }
        masked.strip_prefix(b"?").unwrap_or(&masked).to_vec()
    }

    /// Masks keys and strings. A number that is a secret becomes 0, so that the shape stays.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Number(number) if self.known().contains(&number.to_string()) => {
                *value = 0.into()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(members) => {
                for (key, mut member) in std::mem::take(members) {
                    let is_set = member.as_str().is_some_and(|text| !text.is_empty());
                    match self.is_for_fixtures && is_set && is_secret(&key, Place::Data) {
                        true => member = FIXTURE_MASK.into(),
                        false => self.json(&mut member),
                    }
                    members.insert(self.text(&key), member);
                }
            }
            _ => {}
        }
    }
}

/// The values of the credential parameters in links, such as the signature of a download.
fn secret_parameters(text: &str) -> Vec<Range<usize>> {
    let values = text.match_indices('=').filter_map(|(at, _)| {
        let before = text[..at].trim_end_matches(is_name_character);
        let is_parameter = before.ends_with(['?', '&']) || before.ends_with("&amp;");
        (is_parameter && is_secret(&text[before.len()..at], Place::Parameter)).then_some(())?;
        let mut rest =
            text[at + 1..].split(|next| !is_name_character(next) && !"~%+/=:".contains(next));
        let value = rest.next()?.trim_end_matches([':', '.']);
        (!["", FIXTURE_MASK].contains(&value)).then_some(at + 1..at + 1 + value.len())
    });
    values.collect()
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
    for (at, _) in text.match_indices([first, '\\', '%', '&']) {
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
            .or_else(|| html_escaped(rest, wanted))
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
    if matches!(
        (wanted, text.bytes().next()),
        (' ', Some(b'+')) | ('+', Some(b' '))
    ) {
        return Some(&text[1..]);
    }
    let mut buffer = [0; 4];
    let mut bytes = wanted.encode_utf8(&mut buffer).bytes();
    bytes.try_fold(text, |rest, byte| {
        // A link in a link is encoded twice.
        ["%25", "%"]
            .iter()
            .find_map(|mark| hex(rest.strip_prefix(mark)?, 2, byte.into()))
    })
}

/// What follows `wanted` at the start of `text`, if it is there as an HTML entity.
fn html_escaped(text: &str, wanted: char) -> Option<&str> {
    let entity = text.strip_prefix('&')?;
    let end = entity.bytes().take(10).position(|byte| byte == b';')?;
    let code = match &entity[..end] {
        "amp" => '&'.into(),
        "lt" => '<'.into(),
        "gt" => '>'.into(),
        "quot" => '"'.into(),
        number => match number.strip_prefix('#')?.split_at_checked(1)? {
            ("x" | "X", digits) => u32::from_str_radix(digits, 16).ok()?,
            _ => number[1..].parse().ok()?,
        },
    };
    (code == u32::from(wanted)).then_some(&entity[end + 1..])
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
    fn what_a_clone_learns_is_masked_by_all() {
        let redactor = Redactor::default();
        let fixtures = redactor.for_fixtures();
        fixtures.learn(["ab/c+d é&".into(), "true".into()]);
        for spelling in [
            "ab/c+d é&",
            "ab%2Fc%2bd+%C3%A9%26",
            r"ab\/c+d \u00e9&amp;",
            "ab%252Fc d&#32;&#xE9;&",
        ] {
            let text = format!("true <{spelling}>");
            assert_eq!(fixtures.text(&text), "true <REDACTED>");
            assert_eq!(redactor.text(&text), "true <[redacted]>");
        }
        assert_eq!(
            fixtures.bytes(b"token=a&b=\xffab%2Fc+d+%C3%A9%26"),
            b"token=REDACTED&b=\xffREDACTED"
        );
    }

    #[test]
    fn credentials_that_a_response_hands_out_are_masked() {
        let mut body =
            json!({"refresh_token": "r", "key": "A-1", "url": "/f?page=2&sig=abc%3D#top"});
        Redactor::default().for_fixtures().json(&mut body);
        assert_eq!(
            body,
            json!({"refresh_token": "REDACTED", "key": "A-1", "url": "/f?page=2&sig=REDACTED#top"})
        );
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
