//! Source text that is searched once for each pattern, however many programs share it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;

use regex::Regex;

use crate::lang::Lang;
use crate::lang::kit::{Signs, manifest};

pub struct Source {
    /// Without its comment lines.
    pub text: String,
    searches: RefCell<HashMap<*const Regex, Vec<Range<usize>>>>,
}

impl Source {
    pub fn read(file: &Path, lang: Lang) -> Self {
        let text = manifest::text(file).replace("\r\n", "\n");
        Self {
            text: lang.signs().not_code.replace_all(&text, "").into_owned(),
            searches: RefCell::default(),
        }
    }

    /// Where each match has its first group, or else where it is.
    pub fn find(&self, pattern: &'static Regex) -> Vec<Range<usize>> {
        let search = || {
            let found = pattern.captures_iter(&self.text);
            let parts = found.filter_map(|found| found.get(1).or(found.get(0)));
            parts.map(|part| part.range()).collect()
        };
        self.searches
            .borrow_mut()
            .entry(pattern)
            .or_insert_with(search)
            .clone()
    }

    /// The line that holds `offset`, with up to so many lines before and after it.
    pub fn lines_around(&self, offset: usize, before: usize, after: usize) -> &str {
        let start = self.text[..offset].rmatch_indices('\n').nth(before);
        let end = self.text[offset..].match_indices('\n').nth(after);
        &self.text
            [start.map_or(0, |(at, _)| at + 1)..end.map_or(self.text.len(), |(at, _)| offset + at)]
    }
}

/// All the code that one program uses.
pub struct Code<'a> {
    pub sources: Vec<&'a Source>,
    pub signs: Signs,
    pub lang: Lang,
}

impl<'a> Code<'a> {
    pub fn has(&self, sign: &'static Regex) -> bool {
        self.sources
            .iter()
            .any(|source| !source.find(sign).is_empty())
    }

    /// The first group of each match.
    pub fn all(&self, pattern: &'static Regex) -> BTreeSet<&'a str> {
        let found = self.sources.iter().flat_map(|source| {
            source
                .find(pattern)
                .into_iter()
                .map(|place| &source.text[place])
        });
        found.collect()
    }

    pub fn is_http_only(&self) -> bool {
        self.has(self.signs.http) && !self.has(self.signs.stdio)
    }
}
