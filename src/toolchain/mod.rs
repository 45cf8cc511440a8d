//! Builds a target with its own language's tools, and says how to start it.

use std::path::Path;

use crate::config::Lang;

/// The languages whose manifest is in `dir`.
pub fn detect(dir: &Path) -> Vec<Lang> {
    let manifests = |lang: &Lang| match lang {
        Lang::Python => &["pyproject.toml", "requirements.txt", "setup.py"][..],
        Lang::TypeScript => &["package.json"],
        Lang::Rust => &["Cargo.toml"],
        Lang::Go => &["go.mod"],
    };
    Lang::ALL
        .into_iter()
        .filter(|lang| manifests(lang).iter().any(|name| dir.join(name).is_file()))
        .collect()
}
