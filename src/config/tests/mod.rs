//! Whole files in, targets or messages out.

mod errors;
mod meaning;

use super::*;

/// A folder with a project in Python, one in Go, one in two languages, and one in none.
fn scratch() -> tempfile::TempDir {
    let root = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
    for file in [
        "py/pyproject.toml",
        "go/go.mod",
        "mixed/package.json",
        "mixed/pyproject.toml",
        "plain/notes.txt",
    ] {
        let path = root.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
    }
    root
}

fn read(text: &str) -> Result<Config, ConfigError> {
    let environment = |name: &str| match name {
        "TOKEN" => Some("t0ps3cret".into()),
        "PLACE" => Some("two words; $(x)".into()),
        "EMPTY" => Some(String::new()),
        _ => None,
    };
    parse(text, &scratch().path().join(FILE_NAME), &environment)
}
