//! Regular expressions as SDKs write them.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, Keyword, ValidationError, Validator};
use jsonschema_regex::is_valid_ecma_regex;
use regex_syntax::hir::{Hir, HirKind, Look};
use serde_json::{Value, json};

use super::json::quote;
use super::{SchemaError, dialect};

const MAX_LENGTH: usize = 20_000;
const CACHED: usize = 64;
/// Both in the units of [`cost`]. At worst, each byte of a text visits every state.
const COST_OF_COMPILING: usize = 500;
const COST_OF_A_STATE: usize = 16;
const MOST_STATES: usize = 500;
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

/// What matching costs, as a number of subschemas would. `None` for a pattern that may backtrack,
/// or whose automaton is large.
pub fn cost(source: &str) -> Option<usize> {
    fn states(pattern: &Hir) -> Option<usize> {
        let states = match pattern.kind() {
            HirKind::Literal(literal) => literal.0.len(),
            HirKind::Empty | HirKind::Class(_) | HirKind::Look(Look::Start | Look::End) => 1,
            HirKind::Look(_) => return None,
            HirKind::Repetition(repeated) => {
                let times = repeated.max.unwrap_or(repeated.min).max(1);
                states(&repeated.sub)?.saturating_mul(times as usize)
            }
            other => other.subs().iter().map(states).sum::<Option<_>>()?,
        };
        (states <= MOST_STATES).then_some(states)
    }
    // Another dialect's syntax, such as a possessive count, means something else to each parser.
    let is_portable = source.len() <= MOST_STATES && is_valid_ecma_regex(source);
    let mut ascii = regex_syntax::ParserBuilder::new();
    let parser = ascii.unicode(false).utf8(false).nest_limit(16);
    let parsed = is_portable.then(|| parser.build().parse(source))?.ok()?;
    Some(COST_OF_COMPILING + COST_OF_A_STATE * states(&parsed)?)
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

fn compiled(source: &str) -> Option<Arc<Validator>> {
    static CACHE: Mutex<BTreeMap<String, Option<Arc<Validator>>>> = Mutex::new(BTreeMap::new());
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = cache.get(source) {
        return known.clone();
    }
    let schema = json!({ "pattern": portable(source) });
    let built = dialect::options(Draft::Draft202012).build(&schema);
    if cache.len() == CACHED {
        cache.pop_first();
    }
    let built = built.ok().map(Arc::new);
    cache.insert(source.to_owned(), built.clone());
    built
}

thread_local! {
    /// A keyword can only accept or refuse, so one that cannot tell says why here.
    static FAILURE: Cell<Option<SchemaError>> = const { Cell::new(None) };
}

/// Why the validation that has just run has no verdict, if a pattern could not be matched.
pub fn take_failure() -> Option<SchemaError> {
    FAILURE.take()
}

/// Stands in for `pattern`, and is compiled when first needed.
pub struct LazyPattern(pub String);

impl LazyPattern {
    fn matches(&self, text: &Value) -> Result<bool, &'static str> {
        let regex = compiled(&self.0).ok_or("is too large or too intricate to compile")?;
        match regex.validate(text) {
            Ok(()) => Ok(true),
            Err(error) if matches!(error.kind(), ValidationErrorKind::Pattern { .. }) => Ok(false),
            Err(_) => Err(TOO_SLOW),
        }
    }
}

impl<'i> Keyword<'i> for LazyPattern {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        let expected = format!("a string that matches {}", quote(&self.0));
        Err(ValidationError::custom(expected))
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        !value.is_string()
            || self.matches(value).unwrap_or_else(|why| {
                let message = format!("the pattern {} {why}", quote(&self.0));
                FAILURE.set(Some(SchemaError::TooCostly(message)));
                false
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_pattern_that_cannot_backtrack_has_a_known_cost() {
        assert_eq!(
            cost(r"^[A-Z]{2}(-\d+|x)?$"),
            Some(COST_OF_COMPILING + 7 * COST_OF_A_STATE)
        );
        for unknown in [
            r"^(?=a)(a+)+b",
            r"(a+)+\1",
            r"(a+\b)+c",
            r"(a++)+b",
            r"\p{L}{9}",
            r"((a{99}){99}){99}",
            r"(\S*\s*){999}x",
            r"a{4000000000}",
        ] {
            assert_eq!(cost(unknown), None, "{unknown}");
        }
    }
}
