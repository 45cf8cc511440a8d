//! Languages by name, and by the program that a command starts.

use std::path::Path;
use std::str::FromStr;

use super::Lang;
use crate::text::did_you_mean;

impl FromStr for Lang {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "python" | "py" => Ok(Self::Python),
            "typescript" | "ts" | "javascript" | "js" | "node" => Ok(Self::TypeScript),
            "rust" | "rs" => Ok(Self::Rust),
            "go" | "golang" => Ok(Self::Go),
            _ => {
                let names = Self::ALL.map(Self::as_str);
                let suggestion = did_you_mean(text, names);
                Err(format!(
                    "language `{text}` is not one of {}{suggestion}",
                    names.join(", ")
                ))
            }
        }
    }
}

/// One keystroke from a language of ours, so unlikely to be the name of another.
pub(super) fn is_slip(name: &str) -> bool {
    let name = name.to_lowercase();
    Lang::ALL
        .iter()
        .any(|lang| strsim::damerau_levenshtein(&name, lang.as_str()) <= 1)
}

/// The language of the program that `words` start, or of the first known one in their script.
pub(super) fn of_command(words: &[String]) -> Option<Lang> {
    match words {
        [shell, flag, script, ..] if shell == "sh" && flag == "-c" => {
            script.split_whitespace().find_map(of_program)
        }
        _ => of_program(words.first()?),
    }
}

fn of_program(program: &str) -> Option<Lang> {
    let path = Path::new(program);
    let name = path.file_name()?.to_str()?.trim_end_matches(".exe");
    let name = name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    match name.rsplit('.').next()? {
        "python" | "py" | "uv" | "uvx" | "fastmcp" | "uvicorn" => Some(Lang::Python),
        "node" | "npm" | "npx" | "pnpm" | "yarn" | "tsx" | "bun" | "js" | "mjs" | "cjs" | "ts" => {
            Some(Lang::TypeScript)
        }
        "cargo" => Some(Lang::Rust),
        "go" => Some(Lang::Go),
        _ if path.iter().any(|part| part == "target") => Some(Lang::Rust),
        _ if path.iter().any(|part| part == ".venv") => Some(Lang::Python),
        _ => None,
    }
}
