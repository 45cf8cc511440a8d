//! Our own regular expressions, which cost nothing until they are needed.

use regex::Regex;

pub fn build(source: &str) -> Regex {
    // A Unicode word boundary would put the search on its slowest engine.
    Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
}

/// A regular expression that is compiled when it is first used.
macro_rules! compiled {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| crate::pattern::build($source));
        &*COMPILED
    }};
}
pub(crate) use compiled;
