//! Which of the phrases in an error or a log tell what went wrong, and which are only quoted.

use std::net::IpAddr;

use serde_json::Value;

use super::{headline, printed};
use crate::json::{entries, items};
use crate::pattern::compiled;
use crate::schema::names::among;
use crate::signs::{self, Kind, Match, Strength};

const SLIPS: [Kind; 2] = [Kind::Undefined, Kind::Slip];
const OUTAGES: [Kind; 2] = [Kind::Outage, Kind::RateLimit];
/// How many lines a runtime prints of one error, with its causes.
const LINES_OF_AN_ERROR: usize = 8;

/// A line that shows what went wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct Sign {
    pub kind: Kind,
    pub line: String,
    strength: Strength,
    /// The variable, module or host that the line names.
    named: Option<String>,
    is_unresolved: bool,
}

impl Sign {
    /// The sign that these phrases of one line make.
    fn of(line: &str, phrases: &[Match]) -> Option<Self> {
        let rows = phrases.iter().map(|phrase| phrase.row);
        let clearest = rows.clone().max_by_key(|row| row.strength)?;
        Some(Self {
            kind: clearest.kind,
            line: line.to_owned(),
            strength: clearest.strength,
            named: phrases
                .iter()
                .find_map(|phrase| phrase.named)
                .map(str::to_owned),
            is_unresolved: rows.into_iter().any(|row| row.id.starts_with("unresolved")),
        })
    }

    /// Whether a name could not be looked up, which no stand-in causes.
    pub fn is_unresolved(&self) -> bool {
        self.is_unresolved
    }

    /// What could not be reached, if that is no host name at all, such as `ss@127.0.0.1`.
    pub fn bad_address(&self) -> Option<&str> {
        let named = self
            .named
            .as_deref()
            .filter(|_| self.kind == Kind::Outage)?;
        let name = named
            .trim_start_matches(['(', '['])
            .trim_end_matches([':', '.', ';', ')', ']']);
        let is_host = name.parse::<IpAddr>().is_ok()
            || name
                .chars()
                .all(|c| c.is_alphanumeric() || "-._".contains(c))
                && !among("undefined null none", &name.to_lowercase());
        (!is_host).then_some(name)
    }
}

/// The sign of `kind` in an error or a log. A name that `arguments` supplied is no slip.
pub fn find(kind: Kind, text: &str, arguments: &Value) -> Option<Sign> {
    match SLIPS.contains(&kind) {
        true => find_slip(kind, text, arguments),
        false => clearest(&[kind], &printed::whole_reports(text)),
    }
}

/// A programming error of either kind.
pub fn slip(text: &str, arguments: &Value) -> Option<Sign> {
    (SLIPS.into_iter()).find_map(|kind| find_slip(kind, text, arguments))
}

/// An outage or a rate limit.
pub fn outage(text: &str) -> Option<Sign> {
    clearest(&OUTAGES, &printed::whole_reports(text))
}

/// The outage that ended a program: not one that it got over, and then died of something else.
pub fn fatal_outage(text: &str) -> Option<Sign> {
    let lines = printed::whole_reports(text);
    let at = (lines.iter()).rposition(|line| sign_in(&OUTAGES, line).is_some())?;
    let later = &lines[at + 1..];
    let is_chained = later.iter().any(|line| line.contains("above exception"));
    let is_exception = compiled!(r"^(?:[\w.]+(?:Error|Exception)\b|panic:|Exception in thread)");
    let is_last = is_chained || !later.iter().any(|line| is_exception.is_match(line));
    // The last such line may be a bare code, after one that names the host.
    clearest(&OUTAGES, &lines[at.saturating_sub(LINES_OF_AN_ERROR)..=at]).filter(|_| is_last)
}

/// The first of the lines that say most.
fn clearest(kinds: &[Kind], lines: &[String]) -> Option<Sign> {
    let signs = lines.iter().rev().filter_map(|line| sign_in(kinds, line));
    signs.max_by_key(|sign| (sign.strength, sign.named.is_some()))
}

fn sign_in(kinds: &[Kind], line: &str) -> Option<Sign> {
    let of_kinds =
        |kinds: &[Kind]| Vec::from_iter(kinds.iter().flat_map(|kind| signs::matches(*kind, line)));
    let mut phrases = of_kinds(kinds);
    if !phrases.is_empty() {
        // `name 'ConnectError' is not defined` shows no outage.
        // Nor does `Failed to connect: invalid dsn`, which goes on to name its cause.
        let mut others = of_kinds(&[Kind::Undefined, Kind::Slip, Kind::Misaddressed]);
        if kinds == [Kind::Credentials] {
            // No login helps with an `Unauthorized path`.
            others.extend(of_kinds(&[Kind::Denial]));
        }
        for other in others {
            phrases.retain(|phrase| {
                let is_clear = phrase.row.strength == Strength::Clear;
                is_clear && phrase.place.end <= other.place.start
                    || other.place.end <= phrase.place.start
            });
        }
    }
    Sign::of(line, &phrases)
}

fn find_slip(kind: Kind, text: &str, arguments: &Value) -> Option<Sign> {
    let lines = printed::whole_reports(text);
    // What Python prints above this line, the code had caught.
    let lines = lines
        .rsplit(|line| line.starts_with("During handling of the above exception"))
        .next()?;
    let supplied = texts_in(arguments);
    let is_supplied = |name: &str| {
        let mut words = supplied.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| word == name) || name.contains('/') && supplied.contains(name)
    };
    let is_excused = |phrase: &Match, line: &str| {
        let name = phrase.named.unwrap_or_default();
        // Servers say `GITHUB_TOKEN is not defined` of a variable that is not set.
        let is_unset_variable = phrase.row.id == "node_name"
            && name.len() > 3
            && !name.contains(char::is_lowercase)
            && !text.contains("ReferenceError");
        let is_optional = || {
            let is_a_remark = compiled!(r"(?i)^.{0,60}\b(?:warn(?:ing)?|info|debug)\b");
            among("python_module node_module jvm_class", phrase.row.id)
                && is_a_remark.is_match(line.get(..phrase.place.start).unwrap_or(line))
        };
        phrase.named.is_some_and(is_supplied) || is_unset_variable || is_optional()
    };
    let signs = lines.iter().filter_map(|line| {
        let mut phrases = signs::matches(kind, line);
        phrases.retain(|phrase| !is_excused(phrase, line));
        Sign::of(line, &phrases)
    });
    let last = signs.max_by_key(|sign| sign.strength)?;
    Some(Sign {
        line: headline(&last.line),
        ..last
    })
}

/// The strings in `value`, without its keys.
fn texts_in(value: &Value) -> String {
    let members = entries(value).map(|(_, member)| member);
    let inner = Vec::from_iter(members.chain(items(value)).map(texts_in));
    value
        .as_str()
        .map_or_else(|| inner.join(" "), str::to_owned)
}

/// Whether an SDK says that it caught the tool's result breaking `output_schema`.
pub fn output_validation_failed(text: &str, output_schema: &Value) -> bool {
    // Pydantic validates arguments and upstream data too, so the model must be the result's.
    let is_the_results = |model: &str| {
        output_schema["title"] == model
            || output_schema["$defs"].get(model).is_some()
            || !output_schema.is_null() && printed::unwrapped(text).contains("in convert_result")
    };
    printed::whole_reports(text).iter().any(|line| {
        signs::matches(Kind::InvalidOutput, line)
            .iter()
            .any(|phrase| phrase.named.is_none_or(is_the_results))
    })
}
