//! Where a text differs from the base's, leaving out the words in which the base's own runs differ.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::steady::DURATION;
use crate::pattern::compiled;
use crate::schema::names::among;
use crate::text::excerpt;

/// Changed lines with more tokens than this are not searched for what they share.
const MOST_TOKENS: usize = 3000;
/// Two sentences share these by chance, so they show no change of order.
const COMMON_WORDS: &str = "and for in is it of that the to";
const MOST_LINES_SHOWN: usize = 8;
/// In characters, on each side of a change in a long line.
const CONTEXT: usize = 60;

/// The tokens of the old text that the tokens of the new one replace.
type Hunk = (Range<usize>, Range<usize>);

pub struct TextChange {
    /// Reads on from the text's path, as in `had "3", and now has "4"`.
    pub what: String,
    pub shown: Vec<String>,
    pub is_of_order: bool,
    pub is_of_numbers: bool,
}

/// The base's text, with what its other runs showed to vary.
pub struct Unsteady<'a> {
    tokens: Vec<&'a str>,
    others: Vec<Vec<&'a str>>,
    varies: Vec<bool>,
    /// The positions before which another run had more.
    gaps: HashSet<usize>,
    /// Whether whole phrases vary, and not just single words.
    is_wide: bool,
    is_shuffled: bool,
}

/// With a further line break at the end, so that the last line is like the others.
fn tokens(text: &str) -> Vec<&str> {
    let token = compiled!(r"⟨duration⟩\w*|⟨[a-z]+⟩|\d+(?:[.:]\d+)+\w*|\w+(?:-\w+)*|[ \t]+|(?s:.)");
    token
        .find_iter(text)
        .map(|found| found.as_str())
        .chain(["\n"])
        .collect()
}

fn is_word(token: &str) -> bool {
    token.starts_with(char::is_alphanumeric)
}

fn is_number(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_digit())
}

fn has_space(tokens: &[&str]) -> bool {
    tokens.iter().any(|token| token.trim().is_empty())
}

fn word_counts<'a>(tokens: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for word in tokens.iter().filter(|token| is_word(token)) {
        *counts.entry(*word).or_default() += 1;
    }
    counts
}

fn changes<T: Ord + std::hash::Hash>(old: &[T], new: &[T]) -> Vec<Hunk> {
    let operations = capture_diff_slices(Algorithm::Myers, old, new);
    let changed = operations
        .iter()
        .filter(|operation| operation.tag() != DiffTag::Equal);
    changed
        .map(|operation| (operation.old_range(), operation.new_range()))
        .collect()
}

/// The lines, and the position at which each begins. The last position is the end.
fn lines<'t, 'a>(tokens: &'t [&'a str]) -> (Vec<&'t [&'a str]>, Vec<usize>) {
    let lines = Vec::from_iter(tokens.split_inclusive(|token| *token == "\n"));
    let mut starts = vec![0];
    lines
        .iter()
        .for_each(|line| starts.push(starts[starts.len() - 1] + line.len()));
    (lines, starts)
}

/// By lines first, so that a long text costs little.
fn hunks(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let ((old_lines, old_starts), (new_lines, new_starts)) = (lines(old), lines(new));
    let mut found = Vec::new();
    for (gone, come) in changes(&old_lines, &new_lines) {
        let parts = match gone.len() == come.len() {
            true => Vec::from_iter(
                gone.zip(come)
                    .map(|(from, to)| (from..from + 1, to..to + 1)),
            ),
            false => vec![(gone, come)],
        };
        for (gone, come) in parts {
            let (gone, come) = (
                old_starts[gone.start]..old_starts[gone.end],
                new_starts[come.start]..new_starts[come.end],
            );
            if gone.len().min(come.len()) > MOST_TOKENS {
                found.push((gone, come));
                continue;
            }
            let moved = |part: Range<usize>, whole: &Range<usize>| {
                whole.start + part.start..whole.start + part.end
            };
            let within = changes(&old[gone.clone()], &new[come.clone()]);
            found.extend(
                within
                    .into_iter()
                    .map(|(from, to)| (moved(from, &gone), moved(to, &come))),
            );
        }
    }
    found
}

impl<'a> Unsteady<'a> {
    /// `runs` is not empty.
    pub fn of(runs: &[&'a str]) -> Self {
        let first = tokens(runs[0]);
        let mut text = Self {
            varies: first
                .iter()
                .map(|token| token.starts_with(DURATION))
                .collect(),
            tokens: first,
            others: runs
                .iter()
                .filter(|run| **run != runs[0])
                .map(|run| tokens(run))
                .collect(),
            gaps: HashSet::new(),
            is_wide: false,
            is_shuffled: false,
        };
        for other in &text.others {
            let (mut gone_words, mut come_words) = (HashSet::<&str>::new(), HashSet::<&str>::new());
            for (gone, come) in hunks(&text.tokens, other) {
                text.is_wide |=
                    has_space(&text.tokens[gone.clone()]) || has_space(&other[come.clone()]);
                gone_words.extend(
                    text.tokens[gone.clone()]
                        .iter()
                        .filter(|token| is_word(token)),
                );
                come_words.extend(other[come].iter().filter(|token| is_word(token)));
                text.gaps.extend(gone.is_empty().then_some(gone.start));
                text.varies[gone].fill(true);
            }
            let mut moved = gone_words.intersection(&come_words);
            text.is_shuffled |= moved.any(|word| !among(COMMON_WORDS, word));
        }
        text.widen();
        text
    }

    /// Two random texts share a separator, or a common word, by chance.
    fn widen(&mut self) {
        for at in 1..self.tokens.len().saturating_sub(1) {
            self.varies[at] |=
                self.varies[at - 1] && self.varies[at + 1] && !is_word(self.tokens[at]);
        }
        let starts = lines(&self.tokens).1;
        let parts = starts.windows(2).map(|ends| ends[0]..ends[1]);
        for part in parts.chain(std::iter::once(0..self.tokens.len())) {
            let words = Vec::from_iter(part.clone().filter(|&at| is_word(self.tokens[at])));
            let varying = words.iter().filter(|&&at| self.varies[at]).count();
            if self.is_wide && varying * 2 > words.len() {
                self.varies[part].fill(true);
            }
        }
    }

    pub fn has_varying_number(&self) -> bool {
        let mut tokens = self.tokens.iter().zip(&self.varies);
        tokens.any(|(token, varies)| *varies && token.parse::<f64>().is_ok())
    }

    /// How many of its bytes are not compared.
    pub fn hidden(&self) -> usize {
        let tokens = self.tokens.iter().zip(&self.varies);
        tokens
            .filter(|(_, varies)| **varies)
            .map(|(token, _)| token.trim_end_matches('\n').len())
            .sum()
    }

    pub fn compare(&self, text: &str) -> Option<TextChange> {
        let new = tokens(text);
        let mut found = hunks(&self.tokens, &new);
        if self.is_shuffled {
            let (missing, further) = self.words_apart_from(&new);
            let has_any = |tokens: &[&str], words: &HashSet<&str>| {
                tokens.iter().any(|word| words.contains(word))
            };
            found.retain(|(gone, come)| {
                has_any(&self.tokens[gone.clone()], &missing)
                    || has_any(&new[come.clone()], &further)
            });
        } else {
            found.retain(|hunk| !self.excuses(hunk, &new));
        }
        let is_of_order = word_counts(&self.tokens) == word_counts(&new)
            && found
                .iter()
                .any(|(gone, _)| self.tokens[gone.clone()].iter().any(|token| is_word(token)));
        let (mut gone, mut come) = found.first()?.clone();
        // Changes that only a space parts are read as one.
        for (next_gone, next_come) in &found[1..] {
            if self.tokens[gone.end..next_gone.start]
                .iter()
                .any(|token| is_word(token) || *token == "\n")
            {
                break;
            }
            (gone.end, come.end) = (next_gone.end, next_come.end);
        }
        let quoted = |tokens: &[&str]| format!("{:?}", excerpt(&tokens.concat(), 60));
        let (old_words, new_words) = (
            quoted(&self.tokens[gone.clone()]),
            quoted(&new[come.clone()]),
        );
        let what = match (gone.is_empty(), come.is_empty()) {
            _ if is_of_order => "is in another order".into(),
            (true, _) => format!("gained {new_words}"),
            (_, true) => format!("lost {old_words}"),
            _ => format!("had {old_words}, and now has {new_words}"),
        };
        Some(TextChange {
            what,
            shown: shown(&self.tokens, &new, &found),
            is_of_order,
            is_of_numbers: found
                .iter()
                .all(|(gone, _)| matches!(self.tokens[gone.clone()], [only] if is_number(only))),
        })
    }

    /// Where the order varies, words can only be counted: those of every run that `new` lacks, and
    /// those that it has over and above the runs' own random ones.
    fn words_apart_from<'n>(&self, new: &[&'n str]) -> (HashSet<&'a str>, HashSet<&'n str>) {
        let runs = Vec::from_iter(
            self.others
                .iter()
                .chain([&self.tokens])
                .map(|run| word_counts(run)),
        );
        let (mut now, total) = (word_counts(new), |counts: &HashMap<&str, usize>| {
            counts.values().sum::<usize>()
        });
        let least = |word: &str| {
            runs.iter()
                .map(|run| run.get(word).copied().unwrap_or(0))
                .min()
                .unwrap_or(0)
        };
        let missing = runs[0]
            .keys()
            .filter(|word| now.get(**word).copied().unwrap_or(0) < least(word))
            .copied()
            .collect();
        let has_grown =
            runs.iter().all(|run| total(run) == total(&runs[0])) && total(&now) > total(&runs[0]);
        now.retain(|word, count| has_grown && *count > least(word));
        (missing, now.into_keys().collect())
    }

    fn excuses(&self, (gone, come): &Hunk, new: &[&str]) -> bool {
        let come = &new[come.clone()];
        if matches!(come, [only] if only.starts_with(DURATION))
            && !has_space(&self.tokens[gone.clone()])
        {
            return true;
        }
        let varies = |at: usize| self.varies.get(at) == Some(&true);
        let is_in_varying_part = match gone.is_empty() {
            true => {
                self.gaps.contains(&gone.start)
                    || varies(gone.start)
                    || gone.start > 0 && varies(gone.start - 1)
            }
            false => gone.clone().all(varies),
        };
        is_in_varying_part && (self.is_wide || !has_space(come))
    }
}

/// The changed lines of both texts. Of a long line, the part around its first change.
fn shown(old: &[&str], new: &[&str], found: &[Hunk]) -> Vec<String> {
    let is_prose = [old, new].iter().any(|tokens| lines(tokens).0.len() > 1);
    let marks = if is_prose {
        ["- ", "+ "]
    } else {
        ["before: ", "after:  "]
    };
    let (mut shown, mut done) = (Vec::new(), [0, 0]);
    for (gone, come) in found {
        let adds_or_drops_lines = |tokens: &[&str], part: &Range<usize>| {
            tokens[part.clone()].last() == Some(&"\n")
                && (part.start == 0 || tokens[part.start - 1] == "\n")
        };
        let is_by_lines = adds_or_drops_lines(old, gone) || adds_or_drops_lines(new, come);
        for (side, (tokens, part)) in [(old, gone), (new, come)].into_iter().enumerate() {
            if part.is_empty() && is_by_lines {
                continue;
            }
            let start = tokens[..part.start]
                .iter()
                .rposition(|token| *token == "\n")
                .map_or(0, |at| at + 1);
            let last = part.end.saturating_sub(1).max(part.start);
            let end = tokens
                .iter()
                .skip(last)
                .position(|token| *token == "\n")
                .map_or(tokens.len(), |at| last + at);
            if start < done[side] {
                continue;
            }
            done[side] = end + 1;
            let before = Vec::from_iter(tokens[start..part.start].concat().chars());
            let cut = before.len().saturating_sub(CONTEXT);
            let lead = if cut > 0 { "…" } else { "" };
            let text = format!(
                "{lead}{}{}",
                String::from_iter(&before[cut..]),
                tokens[part.start..end].concat()
            );
            shown.extend(
                text.split('\n')
                    .map(|line| format!("{}{}", marks[side], excerpt(line, 3 * CONTEXT))),
            );
        }
        if shown.len() > MOST_LINES_SHOWN {
            shown.truncate(MOST_LINES_SHOWN);
            shown.push("…".into());
            break;
        }
    }
    shown
}
