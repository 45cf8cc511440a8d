//! All that is known of each language. A new one is a folder here and a line in [`LANGUAGES`].

mod go;
mod java;
pub mod kit;
mod python;
mod rust;
mod typescript;

use std::fmt;
use std::path::Path;

use kit::{Language, file_name};

use crate::text::did_you_mean;

const LANGUAGES: &[&dyn Language] = &[
    &python::Python,
    &typescript::TypeScript,
    &rust::Rust,
    &go::Go,
    &java::Java,
];

/// One of [`LANGUAGES`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lang(usize);

impl Lang {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..LANGUAGES.len()).map(Self)
    }

    pub fn as_str(self) -> &'static str {
        self.facts().names[0]
    }

    /// Every language's name, for a message.
    pub fn names() -> String {
        Vec::from_iter(Self::all().map(Self::as_str)).join(", ")
    }

    /// `Python, Rust or Go`.
    pub fn titles() -> String {
        let titles = Vec::from_iter(Self::all().map(|lang| lang.facts().title));
        let (others, last) = titles.split_at(titles.len() - 1);
        format!("{} or {}", others.join(", "), last[0])
    }

    /// One keystroke from a language of ours, so unlikely to be the name of another.
    pub fn is_slip(name: &str) -> bool {
        Self::all()
            .any(|lang| strsim::damerau_levenshtein(&name.to_lowercase(), lang.as_str()) <= 1)
    }

    /// The languages whose manifest is in `dir`.
    pub fn detect(dir: &Path) -> Vec<Self> {
        let is_here = |name: &&str| dir.join(name).is_file();
        Vec::from_iter(Self::all().filter(|lang| lang.facts().manifests.iter().any(is_here)))
    }

    /// The language of the program that `words` start, or of the first known one in their script.
    pub fn of_command(words: &[String]) -> Option<Self> {
        kit::programs(words).into_iter().find_map(|program| {
            let path = Path::new(program);
            let name = file_name(path).trim_end_matches(".exe");
            let name = name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
            let name = name.rsplit('.').next()?;
            let holds = |lang: &Self| path.iter().any(|part| part.to_str() == lang.facts().folder);
            let starts = |lang: &Self| lang.facts().starters.contains(&name);
            Self::all().find(starts).or_else(|| Self::all().find(holds))
        })
    }
}

impl std::ops::Deref for Lang {
    type Target = dyn Language;

    fn deref(&self) -> &'static Self::Target {
        LANGUAGES[self.0]
    }
}

impl fmt::Debug for Lang {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.facts().title)
    }
}

impl std::str::FromStr for Lang {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let found = Self::all().find(|lang| lang.facts().names.contains(&name.as_str()));
        found.ok_or_else(|| {
            let suggestion = did_you_mean(text, Self::all().map(Self::as_str));
            format!(
                "language `{text}` is not one of {}{suggestion}",
                Self::names()
            )
        })
    }
}
