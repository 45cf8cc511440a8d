//! Values that a description, or an error message, spells out.

use serde_json::Value;

use super::witness;
use crate::pattern::compiled;

const MAX_EXAMPLES: usize = 4;
const QUOTES: [char; 3] = ['\'', '"', '`'];
/// These stand for the lack of a value.
const ABSENCES: [&str; 5] = ["none", "null", "empty", "etc", "undefined"];

/// What `text` offers as a default, an example or an option: `(e.g. CA, NY)`, `one of 'a b'`.
pub fn examples(text: &str) -> Vec<String> {
    let lower = text.to_ascii_lowercase();
    let cues = compiled!(
        r"(?-u)\b(e\.g|eg\.|examples?|such as|like |defaults?( is| to|:)|one of( the following)?|(options|values|choices|supported|allowed|valid|available|accepts)[a-z ]{0,20}:|(?<quoted>(must|can|should) be|either|expected) )"
    );
    let found = cues.captures_iter(&lower).flat_map(|cue| {
        let rest = text[cue.get_match().end()..].trim_start_matches(['.', ',', ':', ' ', '[']);
        // Without quotes, what follows `must be` is a rule rather than a value.
        let counts = cue.name("quoted").is_none() || rest.starts_with(QUOTES);
        listed(if counts { rest } else { "" })
    });
    found.take(MAX_EXAMPLES).collect()
}

/// A list that no word announces, like `(asc or desc)`. Only for a `choice` do two suffice.
pub fn options(text: &str, choice: bool) -> Vec<String> {
    let openings = text
        .match_indices([' ', '(', ':'])
        .map(|(at, mark)| (mark, &text[at + 1..]));
    let mut lists = openings.filter_map(|(mark, rest)| {
        let least = match mark {
            _ if choice && rest.starts_with(QUOTES) => 1,
            "(" | ":" if choice => 2,
            "(" => 3,
            _ => return None,
        };
        Some(listed(rest)).filter(|list| list.len() >= least)
    });
    lists.next().unwrap_or_default()
}

/// The values at the start of `text`.
fn listed(text: &str) -> Vec<String> {
    let text = text.trim_start();
    let values: Vec<_> = if let Some(mark) = text.chars().next().filter(|c| QUOTES.contains(c)) {
        text.split(mark).skip(1).step_by(2).collect()
    } else if let Some(bullet) = text.strip_prefix("- ").or(text.strip_prefix("* ")) {
        let first = bullet.split([':', ' ', '\n']).take(1);
        first
            .map(|it| it.trim_matches(QUOTES).trim_matches('*'))
            .collect()
    } else {
        let clause = text.split([')', ']', ';', '\n']).next().unwrap_or_default();
        let clause = clause.split(". ").next().unwrap_or_default();
        let parts = clause.split([',', '|']).flat_map(|part| part.split(" or "));
        // Several words are more likely prose than a value, but for `2025-03-23 12:30` or `1 day`.
        let is_value = |part: &&str| {
            part.matches(' ').count() <= usize::from(part.starts_with(|c: char| c.is_ascii_digit()))
        };
        parts
            .map(|part| part.trim().trim_end_matches('.'))
            .take_while(is_value)
            .collect()
    };
    let is_value = |it: &&str| !it.is_empty() && !ABSENCES.contains(&&*it.to_lowercase());
    let values = values.into_iter().filter(is_value).take(MAX_EXAMPLES);
    values.map(str::to_owned).collect()
}

/// The lists and objects that `text` gives as examples in JSON.
pub fn structures(text: &str) -> Vec<Value> {
    if !text.contains(['[', '{']) {
        return Vec::new();
    }
    let cues = compiled!(r"(?i-u)\b(e\.g|examples?|such as|like)[.,: `\n]+[\[{]");
    let parsed = cues.find_iter(text).filter_map(|cue| {
        let mut values = serde_json::Deserializer::from_str(&text[cue.end() - 1..]).into_iter();
        values.next()?.ok()
    });
    parsed.take(MAX_EXAMPLES).collect()
}

/// Noon on that day of January 2025, in a layout like `DD/MM/YYYY HH:mm` that `text` gives.
pub fn moment(text: &str, day: &str) -> Option<String> {
    let lower = text.to_ascii_lowercase().replace("'t'", "t");
    if !lower.contains("yyyy") && !lower.contains("hh:") {
        return None;
    }
    let layouts = compiled!(
        r"((dd|mm)[-/.]?){0,2}yyyy([-/.]?(mm|dd)){0,2}([ t]hh(:?mm)?(:?ss)?(\.s+)?z?)?|hh:mm(:ss)?"
    );
    let layout = layouts.find(&lower)?.as_str();
    let (date, time) = layout.split_at(layout.find("hh").unwrap_or(layout.len()));
    let date = date
        .replace("yyyy", "2025")
        .replace("mm", "01")
        .replace("dd", day);
    Some((date + &time.replace("hh", "12").replace(['m', 's'], "0")).to_uppercase())
}

/// A match of the anchored regular expression that `text` quotes.
pub fn matching(text: &str) -> Option<String> {
    let rest = &text[text.find('^')?..];
    let pattern = &rest[..=rest.lines().next()?.rfind('$')?];
    witness::matching(pattern, 1, usize::MAX, 1)
        .into_iter()
        .next()
}

/// What a docstring says of one parameter: `name: …`, `- name (str): …` or `:param name: …`.
pub fn entry<'a>(docstring: &'a str, name: &str) -> Option<&'a str> {
    docstring.lines().find_map(|line| {
        let line = line.trim_start_matches([' ', '\t', '-', '*', '`']);
        let rest = line.trim_start_matches(":param ").strip_prefix(name)?;
        let rest = rest.trim_start_matches(['*', '`', ' ']);
        let typed = rest.strip_prefix('(').and_then(|it| it.split_once(')'));
        Some(
            typed
                .map_or(rest, |(_, rest)| rest)
                .strip_prefix(':')?
                .trim(),
        )
    })
}
