//! Takes out of a run's texts what only its place and time put there.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::pattern::compiled;
use crate::secrets::Redactor;

/// In bytes. The rest of a longer text is compared by its digest.
const LONGEST_TEXT: usize = 200_000;
/// Every time zone is a whole number of quarter hours from UTC.
const QUARTER_HOUR: u64 = 900;
const LONGEST_LOOK_BACK: u64 = 32 * 24 * 3600;
const DURATION_NAME: &str = r"(?i:elapsed|duration|took|latency|uptime|time_?taken|(?:execution|response|query|processing|search)[_ ]?time)\w*|\w+(?:_ms|Ms)";

/// Matches what stands for a value that is not compared, such as `⟨time⟩`.
pub fn hole() -> &'static Regex {
    compiled!(r"⟨[a-z]+⟩")
}

pub const TIME: &str = "⟨time⟩";
/// A short duration may be masked in one run and not in the next, so its mask matches any value.
pub const DURATION: &str = "⟨duration⟩";

/// Where and when one run took place.
#[derive(Clone)]
pub struct Circumstances {
    /// The checkouts of both sides.
    pub roots: Vec<String>,
    /// As this side's manifest gives it.
    pub version: Option<String>,
    pub period: RangeInclusive<SystemTime>,
    pub redactor: Redactor,
}

/// The circumstances of one request.
#[derive(Clone, Copy)]
pub struct Steady<'a> {
    pub run: &'a Circumstances,
    pub tmp: &'a str,
    /// `None` in a list, whose numbers are all meant.
    pub took: Option<Duration>,
}

impl Steady<'_> {
    pub fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Number(number) if self.took.is_some() && self.is_now(&number.to_string()) => {
                TIME.into()
            }
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(members) => (members.iter())
                .map(|(name, member)| {
                    let is_measured = member.as_f64().is_some_and(|number| {
                        compiled!(&format!("(?-u)^(?:\\w*{DURATION_NAME})$")).is_match(name)
                            && self.could_measure(name, number)
                    });
                    let member = if is_measured {
                        DURATION.into()
                    } else {
                        self.value(member)
                    };
                    (self.without_places(name), member)
                })
                .collect(),
            other => other.clone(),
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut text = self.without_places(text);
        if text.len() > LONGEST_TEXT {
            let end = (0..=LONGEST_TEXT)
                .rfind(|&at| text.is_char_boundary(at))
                .unwrap_or(0);
            let rest = digest(&text.split_off(end));
            text += &format!("\n{rest}");
        }
        if !text.contains(|next: char| next.is_ascii_digit()) {
            return text;
        }
        let ports = compiled!(r"(?-u)(127\.0\.0\.1|localhost)(:|%3A)[3-6]\d{4}\b");
        // A traceback's numbers move with any edit above them.
        let lines = compiled!(r#"(?-u)(\.py", line |\.(?:[cm]?[jt]s|go|rs|java):)\d+(?::\d+)?"#);
        replace(&mut text, ports, |found| {
            Some(format!("{}{}⟨port⟩", &found[1], &found[2]))
        });
        replace(&mut text, lines, |found| {
            Some(format!("{}⟨line⟩", &found[1]))
        });
        let clock = compiled!(r"(?-u)(\d{4}-\d\d-\d\d[T ])?\d\d?:(\d\d):(\d\d)([.,]\d+)?");
        replace(&mut text, clock, |found| self.reading(found));
        replace(
            &mut text,
            compiled!(r"(?-u)\b\d{10,19}(?:\.\d+)?\b"),
            |found| self.is_now(&found[0]).then(|| TIME.into()),
        );
        let with_unit =
            compiled!(r"(?-u)\b(\d+(?:\.\d+)?)( ?(?:ms|milliseconds?|(s|secs?|seconds?)))\b");
        replace(&mut text, with_unit, |found| {
            let scale = if found.get(3).is_some() { 1000.0 } else { 1.0 };
            self.could_measure("", found[1].parse::<f64>().ok()? * scale)
                .then(|| format!("⟨duration⟩{}", &found[2]))
        });
        let named = compiled!(&format!(
            r#"(?-u)((?:{DURATION_NAME})["']?[:=] *)(\d+(?:\.\d+)?(?:e-\d+)?)\b"#
        ));
        replace(&mut text, named, |found| {
            self.could_measure(&found[1], found[2].parse().ok()?)
                .then(|| format!("{}⟨duration⟩", &found[1]))
        });
        text
    }

    /// A time that was read from the clock, with how far it was then moved, as by a time zone.
    fn reading(&self, found: &Captures) -> Option<String> {
        // A time on the full minute is far more often data.
        let has_fraction = found
            .get(4)
            .is_some_and(|part| part.as_str().bytes().any(|digit| digit > b'0'));
        let second = found[2].parse::<u64>().ok()? * 60 + found[3].parse::<u64>().ok()?;
        let now = self
            .seconds()
            .find(|now| now % QUARTER_HOUR == second % QUARTER_HOUR);
        let now = now.filter(|_| second % 60 != 0 || has_fraction)?;
        let Some(time) = found[0]
            .get(..19)
            .and_then(|time| humantime::parse_rfc3339_weak(time).ok())
        else {
            return Some(format!(
                "{}⟨time⟩",
                found.get(1).map_or("", |date| date.as_str())
            ));
        };
        let time = time.duration_since(UNIX_EPOCH).ok()?.as_secs();
        let moved = humantime::format_duration(Duration::from_secs(time.abs_diff(now)));
        match time.cmp(&now) {
            Ordering::Equal => Some(TIME.into()),
            Ordering::Greater => Some(format!("(⟨time⟩ + {moved})")),
            // An old time is data that shares its second with the clock by chance.
            Ordering::Less => {
                (now - time < LONGEST_LOOK_BACK).then(|| format!("(⟨time⟩ - {moved})"))
            }
        }
    }

    fn without_places(&self, text: &str) -> String {
        let mut text = self.run.redactor.text(text);
        if !self.tmp.is_empty() {
            text = text.replace(self.tmp, "{tmp}");
        }
        for root in &self.run.roots {
            text = text
                .replace(root, "{root}")
                .replace(&root.replace(' ', "%20"), "{root}");
        }
        let ours =
            compiled!(r"(mcp-smoke-)[a-zA-Z0-9]{6}\b|((?:builds|packaged)/)[^/\n]*-[0-9a-f]{12}\b");
        ours.replace_all(&text, "$1$2⟨folder⟩").into_owned()
    }

    /// Of the run, since 1970, with one to spare on each side.
    fn seconds(&self) -> RangeInclusive<u64> {
        let second = |time: &SystemTime| {
            time.duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs()
        };
        second(self.run.period.start()).saturating_sub(1)..=second(self.run.period.end()) + 1
    }

    /// Whether a number of seconds, or of any thousandth of them, is a time during the run.
    fn is_now(&self, number: &str) -> bool {
        let whole = number.split('.').next().unwrap_or_default();
        let seconds = whole.get(..10).filter(|_| whole.len() % 3 == 1);
        seconds
            .and_then(|seconds| seconds.parse().ok())
            .is_some_and(|seconds| self.seconds().contains(&seconds))
    }

    /// A server cannot have measured more than the request took. A longer duration is data.
    fn could_measure(&self, name: &str, milliseconds: f64) -> bool {
        self.took.is_some_and(|took| {
            (0.0..=took.as_secs_f64() * 1000.0 + 1.0).contains(&milliseconds)
                || name.to_lowercase().contains("uptime")
        })
    }
}

/// Stands for content that is too long to keep or to show.
pub fn digest(content: &str) -> String {
    format!(
        "[{} bytes, digest {}]",
        content.len(),
        &blake3::hash(content.as_bytes()).to_hex()[..12]
    )
}

/// Replaces the matches for which `with` has a replacement.
fn replace(text: &mut String, pattern: &Regex, with: impl Fn(&Captures) -> Option<String>) {
    let kept = |found: &Captures| with(found).unwrap_or_else(|| found[0].to_owned());
    if let Cow::Owned(replaced) = pattern.replace_all(text, kept) {
        *text = replaced;
    }
}

/// `text` with the version `old` wherever it has the version `new`.
pub fn with_version(text: &str, old: &str, new: &str) -> String {
    let mut text = text.to_owned();
    let version = compiled!(r"(?-u)\d+(?:\.\d+)+(?:[-+.]?[a-zA-Z][\w.+-]*\w)?");
    replace(&mut text, version, |found| {
        (found[0] == *new.trim_start_matches('v')).then(|| old.trim_start_matches('v').to_owned())
    });
    text
}
