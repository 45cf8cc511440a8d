//! Regular expressions as SDKs write them, matched within a limit on time.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, Validator};
use jsonschema_regex::is_valid_ecma_regex;
use serde_json::{Value, json};

use super::json::quote;
use super::{SchemaError, dialect};

const MAX_LENGTH: usize = 20_000;
const CACHED: usize = 64;
/// One match on a longer text could outlast the limit, so it runs where it can be left behind.
const SHORT_TEXT: usize = 1024;
// Ordinary work earns the time that it needs, so only runaway patterns drain the clock.
const TIME_PER_COMPILATION: Duration = Duration::from_millis(20);
const TIME_PER_MATCH: Duration = Duration::from_micros(50);
const TIME_PER_BYTE: Duration = Duration::from_micros(1);
const TOO_SLOW: &str = "takes too long to match; it probably backtracks exponentially";

const POSIX_CLASSES: [(&str, &str); 14] = [
    ("[:alnum:]", "0-9A-Za-z"),
    ("[:alpha:]", "A-Za-z"),
    ("[:ascii:]", r"\x00-\x7F"),
    ("[:blank:]", r"\t "),
    ("[:cntrl:]", r"\x00-\x1F\x7F"),
    ("[:digit:]", "0-9"),
    ("[:graph:]", "!-~"),
    ("[:lower:]", "a-z"),
    ("[:print:]", " -~"),
    ("[:punct:]", r"!-/:-@\[-`{-~"),
    ("[:space:]", r"\t-\r "),
    ("[:upper:]", "A-Z"),
    ("[:word:]", r"\w"),
    ("[:xdigit:]", "0-9A-Fa-f"),
];
const OUTSIDE_CLASSES: [(&str, &str); 8] = [
    (r"\A", "^"),
    (r"\Z", "$"),
    (r"\z", "$"),
    ("(?P<", "(?<"),
    // The engine has no atomic groups, so they may backtrack.
    ("(?>", "(?:"),
    ("(?a)", ""),
    ("(?u)", ""),
    ("]", r"\]"),
];

/// Refuses what is a regular expression in no SDK's language.
pub fn check(source: &str, path: impl Fn() -> String) -> Result<(), SchemaError> {
    if source.len() > MAX_LENGTH {
        let message = format!("{}: the pattern is longer than {MAX_LENGTH} bytes", path());
        return Err(SchemaError::TooCostly(message));
    }
    let ported = portable(source);
    if is_valid_ecma_regex(&ported)
        || regex_syntax::ast::parse::Parser::new()
            .parse(&ported)
            .is_ok()
        || compiled(source).is_some()
    {
        return Ok(());
    }
    let message = format!("{}: {} is not a regular expression", path(), quote(source));
    Err(SchemaError::Invalid(message))
}

/// Rewrites what only Python, Go or JavaScript without its `u` flag understands.
pub fn portable(source: &str) -> Cow<'_, str> {
    if is_valid_ecma_regex(source) {
        return source.into();
    }
    let (mut ported, mut rest, mut in_class) = (String::new(), source, false);
    while !rest.is_empty() {
        let token = first_token(rest);
        let rewritten = if in_class {
            port_in_class(rest, token)
        } else {
            port(rest, token)
        };
        let (text, after) = rewritten.unwrap_or_else(|| {
            in_class = token == "[" || (in_class && token != "]");
            (token.to_owned(), &rest[token.len()..])
        });
        ported += &text;
        rest = after;
    }
    ported.into()
}

/// One character or one escape, with the braces of `\p{L}` or `\x{41}`.
fn first_token(text: &str) -> &str {
    let braced = [r"\p{", r"\P{", r"\x{", r"\u{"]
        .iter()
        .any(|start| text.starts_with(start));
    let end = if braced {
        text.find('}').map(|close| close + 1)
    } else {
        let length = if text.starts_with('\\') { 2 } else { 1 };
        text.char_indices().nth(length).map(|(end, _)| end)
    };
    &text[..end.unwrap_or(text.len())]
}

fn replace_start<'a>(table: &[(&str, &str)], text: &'a str) -> Option<(String, &'a str)> {
    table
        .iter()
        .find_map(|(from, to)| Some(((*to).to_owned(), text.strip_prefix(from)?)))
}

fn port_in_class<'a>(text: &'a str, token: &str) -> Option<(String, &'a str)> {
    let is_set = |text: &str| {
        [r"\w", r"\d", r"\s"]
            .iter()
            .any(|set| text.starts_with(set))
    };
    let after = &text[token.len()..];
    // A hyphen beside a set cannot form a range, so it stands for itself.
    if let Some(after) = after.strip_prefix('-').filter(|_| is_set(token)) {
        return Some((format!(r"{token}\-"), after));
    }
    if token == "-" && is_set(after) {
        return Some((r"\-".to_owned(), after));
    }
    replace_start(&POSIX_CLASSES, text)
}

fn port<'a>(text: &'a str, token: &str) -> Option<(String, &'a str)> {
    let between = |open: &str, close: &str| text.strip_prefix(open)?.split_once(close);
    if let Some(quoted) = text.strip_prefix(r"\Q") {
        let (literal, after) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
        return Some((regex_syntax::escape(literal), after));
    }
    if let Some((name, after)) = between("(?P=", ")") {
        return Some((format!(r"\k<{name}>"), after));
    }
    if let Some((_, after)) = between("(?#", ")") {
        return Some((String::new(), after));
    }
    let is_count = |count: &str| {
        count.bytes().any(|b| b.is_ascii_digit())
            && count.bytes().all(|b| b.is_ascii_digit() || b == b',')
    };
    if let Some((count, after)) = between("{", "}").filter(|(count, _)| is_count(count)) {
        let least = if count.starts_with(',') { "0" } else { "" };
        return Some((format!("{{{least}{count}}}"), after));
    }
    if matches!(token, "{" | "}") {
        return Some((format!(r"\{token}"), &text[1..]));
    }
    replace_start(&OUTSIDE_CLASSES, text)
}

static CACHE: Mutex<BTreeMap<String, Option<Arc<Validator>>>> = Mutex::new(BTreeMap::new());

fn cached(source: &str) -> Option<Option<Arc<Validator>>> {
    CACHE
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .get(source)
        .cloned()
}

fn compiled(source: &str) -> Option<Arc<Validator>> {
    cached(source).unwrap_or_else(|| {
        let schema = json!({ "pattern": portable(source) });
        let built = dialect::options(Draft::Draft202012)
            .build(&schema)
            .ok()
            .map(Arc::new);
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if cache.len() == CACHED {
            cache.pop_first();
        }
        cache.insert(source.to_owned(), built.clone());
        built
    })
}

/// Whether `text` matches. The time that it takes comes off `clock`.
pub fn matches(source: &str, text: &str, clock: &mut Duration) -> Result<bool, &'static str> {
    let start = Instant::now();
    let earned = TIME_PER_BYTE.saturating_mul(u32::try_from(text.len()).unwrap_or(u32::MAX));
    *clock += TIME_PER_MATCH + earned;
    let regex = cached(source).unwrap_or_else(|| {
        *clock += TIME_PER_COMPILATION;
        compiled(source)
    });
    let regex = regex.ok_or("is too large or too intricate to compile")?;
    let value = Value::from(text);
    let decide = move || match regex.validate(&value) {
        Ok(()) => Some(true),
        Err(error) => matches!(error.kind(), ValidationErrorKind::Pattern { .. }).then_some(false),
    };
    let verdict = if text.len() <= SHORT_TEXT {
        decide()
    } else {
        let (sender, receiver) = mpsc::channel();
        // If no thread starts, the sender is dropped and the wait ends at once.
        let _ = std::thread::Builder::new().spawn(move || sender.send(decide()));
        receiver.recv_timeout(*clock).ok().flatten()
    };
    *clock = clock.checked_sub(start.elapsed()).ok_or(TOO_SLOW)?;
    verdict.ok_or(TOO_SLOW)
}
