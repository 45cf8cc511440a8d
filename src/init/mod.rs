//! A first `smoke.toml`, from a repository's sources or from a host's config.

mod code;
mod discover;
mod host;
mod languages;
mod proposal;
mod redact;
mod settings;
mod tree;

pub use discover::discover;
pub use host::import;
pub use proposal::Proposal;

use regex::Regex;

fn pattern(source: &str) -> Regex {
    // A Unicode word boundary would put the search on its slowest engine.
    Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
}

/// A regular expression that is compiled when it is first used.
macro_rules! compiled {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| crate::init::pattern($source));
        &*COMPILED
    }};
}
use compiled;
