//! Finds the table's phrases in a line.
//!
//! Compiling every pattern takes longer than testing a quick server. So a row is compiled only
//! once a line has one of its *cues*: pieces of text, of which each match must contain one.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use regex_syntax::hir::{Hir, HirKind};
use strum::EnumCount;

use super::table::ROWS;
use super::{Kind, Match};

/// The cues of one kind's rows.
struct Cues {
    searcher: AhoCorasick,
    /// For each cue, the position of its row.
    rows: Vec<usize>,
}

fn ascii() -> syntax::Config {
    syntax::Config::new().unicode(false).utf8(false)
}

/// Texts of which every match of `pattern` contains one. The empty text stands for no knowledge.
fn cues_of(pattern: &Hir) -> Vec<&[u8]> {
    match pattern.kind() {
        HirKind::Literal(literal) => vec![&literal.0],
        HirKind::Capture(group) => cues_of(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => cues_of(&repeated.sub),
        HirKind::Alternation(choices) => choices.iter().flat_map(cues_of).collect(),
        HirKind::Concat(parts) => {
            let rarity = |cues: &Vec<&[u8]>| {
                let shortest = cues.iter().map(|cue| cue.len()).min();
                (shortest, Reverse(cues.len()))
            };
            let rarest = parts.iter().map(cues_of).max_by_key(rarity);
            rarest.expect("a sequence has parts")
        }
        _ => vec![b""],
    }
}

fn cues(kind: Kind) -> &'static Cues {
    static ALL: [OnceLock<Cues>; Kind::COUNT] = [const { OnceLock::new() }; _];
    ALL[kind as usize].get_or_init(|| {
        let (mut texts, mut rows) = (Vec::new(), Vec::new());
        for (at, row) in ROWS.iter().enumerate().filter(|(_, row)| row.kind == kind) {
            let pattern = syntax::parse_with(row.pattern, &ascii()).expect("the pattern is valid");
            texts.extend(cues_of(&pattern).into_iter().map(<[u8]>::to_vec));
            rows.resize(texts.len(), at);
        }
        let searcher = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .prefilter(false)
            .build(texts);
        let searcher = searcher.expect("the cues are few");
        Cues { searcher, rows }
    })
}

fn expression(row: usize) -> &'static Regex {
    static ALL: [OnceLock<Regex>; ROWS.len()] = [const { OnceLock::new() }; _];
    ALL[row].get_or_init(|| {
        let quick_to_build = Regex::config().auto_prefilter(false).onepass(false);
        let built = Regex::builder()
            .configure(quick_to_build.utf8_empty(false))
            .syntax(ascii().case_insensitive(true))
            .build(ROWS[row].pattern);
        built.expect("the pattern is valid")
    })
}

/// The phrases of `kind` in a line, from left to right. Of two that overlap, the first counts.
pub fn matches(kind: Kind, line: &str) -> Vec<Match<'_>> {
    let cues = cues(kind);
    let cued = cues.searcher.find_overlapping_iter(line);
    let mut found = Vec::new();
    for row in BTreeSet::from_iter(cued.map(|cue| cues.rows[cue.pattern()])) {
        found.extend(expression(row).captures_iter(line).filter_map(|groups| {
            let mut places = groups.iter().flatten().map(|span| span.range());
            Some(Match {
                row: &ROWS[row],
                place: places.next()?,
                named: places.next().and_then(|named| line.get(named)),
            })
        }));
    }
    found.sort_by_key(|phrase| phrase.place.start);
    found.dedup_by(|phrase, earlier| phrase.place.start < earlier.place.end);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cues_in(pattern: &str) -> String {
        let pattern = syntax::parse_with(pattern, &ascii()).unwrap();
        String::from_utf8(cues_of(&pattern).join(&b'|')).unwrap()
    }

    #[test]
    fn a_cue_is_text_that_no_match_can_lack() {
        assert_eq!(cues_in(r"no (?:such )?host \w+"), "host ");
        assert_eq!(cues_in(r"\d (?:timeout|(slow)+)|down"), "timeout|slow|down");
        assert_eq!(cues_in(r"down|\d+"), "down|");
    }

    #[test]
    fn every_row_has_cues_that_most_lines_lack() {
        for row in ROWS {
            let cues = cues_in(row.pattern);
            assert!(cues.split('|').all(|cue| cue.len() > 2), "{cues}");
        }
    }

    #[test]
    fn phrases_come_in_order_and_in_any_letter_case() {
        let line = "BAD GATEWAY after getaddrinfo ENOTFOUND api.test: Fetch Failed";
        let found = matches(Kind::Outage, line);
        let found = Vec::from_iter(found.iter().map(|phrase| (phrase.row.id, phrase.named)));
        let unresolved = ("unresolved_node", Some("api.test:"));
        assert_eq!(
            found,
            [("unavailable", None), unresolved, ("no_connection", None)]
        );
    }
}
