//! Strings that a pattern is likely to match. The caller validates them.

use jsonschema_regex::to_rust_regex;
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::schema::pattern::portable;

const MAX_BYTES: usize = 400_000;
const LEGIBLE: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ1234567890_-.@!/: ";
/// Lookaheads mostly ask for one character of each of these kinds.
const MIXED: &str = "aA1!";

/// About `count` strings for `pattern`, of `least` to `most` characters where that can be done.
pub fn matching(pattern: &str, least: usize, most: usize, count: usize) -> Vec<String> {
    let plain = without_lookarounds(&portable(pattern));
    let parsed = to_rust_regex(&plain)
        .ok()
        .and_then(|rust| regex_syntax::parse(&rust).ok());
    let Some(hir) = parsed else {
        return jsonschema_regex::pattern_witness(pattern)
            .into_iter()
            .collect();
    };
    let write = |variant, spare, mixed| {
        let mut writer = Writer {
            text: String::new(),
            variant,
            spare,
            mixed,
            fuel: MAX_BYTES,
        };
        writer.write(&hir);
        writer.text
    };
    let (mut texts, mut bytes) = (Vec::new(), 0);
    for variant in 0..count {
        let shortest = write(variant, 0, false).chars().count();
        let spare = |length: usize| length.max(least).min(most).saturating_sub(shortest);
        let fitted = write(variant, spare(1), false);
        // Where the pattern is not anchored, anything may come before or after.
        let padding = "x".repeat(least.saturating_sub(fitted.chars().count()));
        let padded = [format!("{fitted}{padding}"), format!("{padding}{fitted}")];
        bytes += shortest + least + 1;
        texts.extend(padded.into_iter().chain([write(variant, spare(8), true)]));
        if bytes > MAX_BYTES {
            break;
        }
    }
    texts.dedup();
    texts
}

fn without_lookarounds(pattern: &str) -> String {
    let mut plain = String::new();
    let (mut skipping, mut escaped, mut in_class) = (0_usize, false, false);
    for (at, c) in pattern.char_indices() {
        let structural = !escaped && !in_class;
        let looks = || {
            ["(?=", "(?!", "(?<=", "(?<!"]
                .iter()
                .any(|s| pattern[at..].starts_with(s))
        };
        if structural && c == '(' && (skipping > 0 || looks()) {
            skipping += 1;
        }
        if skipping == 0 {
            plain.push(c);
        }
        if structural && c == ')' {
            skipping = skipping.saturating_sub(1);
        }
        if !escaped {
            in_class = c == '[' || (in_class && c != ']');
        }
        escaped = !escaped && c == '\\';
    }
    plain
}

struct Writer {
    text: String,
    /// Read as digits, one for each choice, so that each variant is a different string.
    variant: usize,
    /// Characters that optional repetitions should still add.
    spare: usize,
    mixed: bool,
    fuel: usize,
}

impl Writer {
    fn choose(&mut self, options: usize) -> usize {
        let choice = self.variant % options;
        self.variant /= options;
        choice
    }

    fn write(&mut self, hir: &Hir) {
        if self.fuel == 0 {
            return;
        }
        self.fuel -= 1;
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
            HirKind::Literal(literal) => {
                self.fuel = self.fuel.saturating_sub(literal.0.len());
                self.text += &String::from_utf8_lossy(&literal.0);
            }
            HirKind::Class(Class::Unicode(class)) => {
                let ranges = class.ranges();
                let holds = |c: &char| ranges.iter().any(|r| (r.start()..=r.end()).contains(c));
                let wish = MIXED
                    .chars()
                    .nth(self.text.len() % MIXED.len())
                    .filter(|_| self.mixed);
                let mut options = wish.into_iter().chain(LEGIBLE.chars()).filter(holds);
                let next = match self.variant {
                    0 => options.next(),
                    _ => {
                        let options: Vec<_> = options.collect();
                        options.get(self.choose(options.len().max(1))).copied()
                    }
                };
                self.text
                    .extend(next.or(ranges.first().map(|range| range.start())));
            }
            HirKind::Capture(group) => self.write(&group.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.write(part)),
            HirKind::Alternation(branches) => {
                let choice = self.choose(branches.len());
                self.write(&branches[choice]);
            }
            HirKind::Repetition(repeat) => {
                for round in 0..repeat.max.unwrap_or(u32::MAX) {
                    let optional = round >= repeat.min;
                    if self.fuel == 0 || (optional && self.spare == 0) {
                        break;
                    }
                    let (length, spare) = (self.text.len(), self.spare);
                    if optional {
                        self.spare = 0;
                    }
                    self.write(&repeat.sub);
                    if optional {
                        self.spare = spare.saturating_sub(self.text[length..].chars().count());
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn only_real_lookarounds_are_dropped() {
        for (pattern, plain) in [
            ("a(?=(b)c)(d)(?<!e)f", "a(d)f"),
            (r"(?!\))a(?![)])b", "ab"),
            (r"\(?=a[b(?=]c", r"\(?=a[b(?=]c"),
            (r"\[(?=a)\\(?=b)[\](?=](?=c)", r"\[\\[\](?=]"),
        ] {
            assert_eq!(without_lookarounds(pattern), plain);
        }
    }

    #[test]
    fn variants_cover_every_combination_of_choices() {
        let texts = BTreeSet::from_iter(matching("^(one|two)-[a-c]$", 0, 9, 6));
        assert_eq!(
            Vec::from_iter(texts),
            ["one-a", "one-b", "one-c", "two-a", "two-b", "two-c"]
        );
    }

    #[test]
    fn a_pattern_for_a_huge_string_is_given_up() {
        for pattern in ["([ab]{1000}){1000}", "(abcdefghij){1000000}"] {
            let texts = matching(pattern, 0, usize::MAX, 3);
            assert!(texts.iter().all(|text| text.len() < MAX_BYTES), "{pattern}");
        }
    }

    #[test]
    fn long_strings_come_in_few_variants() {
        let variants = |least| {
            let texts = matching("[a-z]", least, usize::MAX, 20);
            let firsts = texts.iter().filter_map(|text| text.chars().next());
            firsts
                .filter(|first| *first != 'x')
                .collect::<BTreeSet<_>>()
                .len()
        };
        assert_eq!(variants(10), 20);
        assert_eq!(variants(MAX_BYTES / 4), 4);
    }
}
