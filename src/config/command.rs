//! Commands as they are written into words to start.

use super::values::{Build, Command};
use super::variables::{Expander, is_variable_name};

/// What tells a client where the mock server is.
pub const SERVER_PLACEHOLDERS: [&str; 5] = [
    "{server}",
    "{server.py}",
    "{server.js}",
    "{config}",
    "{url}",
];

/// A fresh folder for each process of a server.
pub const TMP: &str = "{tmp}";

pub(super) fn run_words(command: &Command, expander: &mut Expander) -> Result<Vec<String>, String> {
    let words = match command {
        Command::Line(line) if needs_shell(line) => {
            // The shell expands variables itself, so that their values are never read as code.
            expander.note_script(line);
            return through_shell(line);
        }
        Command::Line(line) => split(line)?,
        Command::Words(words) => words.clone(),
    };
    let expanded: Result<_, _> = words.iter().map(|word| expander.expand(word)).collect();
    with_program(expanded?)
}

pub(super) fn build_steps(build: &Build) -> Result<Vec<Vec<String>>, String> {
    match build {
        Build::One(Command::Line(line)) if needs_shell(line) || line.contains("${") => {
            Ok(vec![through_shell(line)?])
        }
        Build::One(Command::Line(line)) => Ok(vec![with_program(split(line)?)?]),
        Build::One(Command::Words(words)) => {
            if words
                .first()
                .is_some_and(|first| first.contains(' ') && !first.contains('/'))
            {
                let advice = "a list holds the words of one command; \
                              join several commands with && in one string";
                return Err(advice.into());
            }
            Ok(vec![with_program(words.clone())?])
        }
        Build::Several(steps) => steps.iter().cloned().map(with_program).collect(),
    }
}

fn with_program(words: Vec<String>) -> Result<Vec<String>, String> {
    match words.first() {
        Some(program) if !program.is_empty() => Ok(words),
        _ => Err("the command is empty".into()),
    }
}

fn split(line: &str) -> Result<Vec<String>, String> {
    shlex::split(line).ok_or_else(|| "the command has a quote that is never closed".into())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    Bare,
    Single,
    Double,
    Escaped,
}

/// Each character of `line`, with its offset and how a shell would see it quoted.
pub fn scan(line: &str) -> impl Iterator<Item = (usize, char, Quoting)> {
    let (mut quoting, mut escaped) = (Quoting::Bare, false);
    line.char_indices().map(move |(at, character)| {
        if std::mem::take(&mut escaped) {
            return (at, character, Quoting::Escaped);
        }
        match (quoting, character) {
            (Quoting::Bare | Quoting::Double, '\\') => escaped = true,
            (Quoting::Bare, '\'') => quoting = Quoting::Single,
            (Quoting::Bare, '"') => quoting = Quoting::Double,
            (Quoting::Single, '\'') | (Quoting::Double, '"') => quoting = Quoting::Bare,
            _ => {}
        }
        (at, character, quoting)
    })
}

fn needs_shell(line: &str) -> bool {
    let line = line.trim();
    let assigns = line
        .split_once('=')
        .is_some_and(|(name, _)| is_variable_name(name));
    assigns
        || scan(line).any(|(at, character, quoting)| match (quoting, character) {
            (Quoting::Bare, '&' | '|' | ';' | '<' | '>' | '\n') => true,
            (Quoting::Bare | Quoting::Double, '$') => line[at + 1..]
                .starts_with(|next: char| next.is_ascii_alphabetic() || next == '_' || next == '('),
            _ => false,
        })
}

/// Placeholders become parameters of the script, since the paths that fill them may hold spaces.
fn through_shell(line: &str) -> Result<Vec<String>, String> {
    split(line)?;
    let line = line.trim();
    // Otherwise only the last line could fail.
    let mut script = String::from(if line.contains('\n') { "set -e\n" } else { "" });
    let mut parameters = Vec::new();
    let mut copied = 0;
    for (at, _, quoting) in scan(line) {
        let found = SERVER_PLACEHOLDERS
            .iter()
            .chain([&TMP])
            .find(|name| line[at..].starts_with(**name));
        let Some(placeholder) = found.filter(|_| !line[..at].ends_with(['$', '\\'])) else {
            continue;
        };
        parameters.push((*placeholder).to_owned());
        let quotes = match quoting {
            Quoting::Double => ["", ""],
            Quoting::Single => ["'\"", "\"'"],
            Quoting::Bare | Quoting::Escaped => ["\"", "\""],
        };
        script += &line[copied..at];
        script += &quotes.join(&format!("${{{}}}", parameters.len()));
        copied = at + placeholder.len();
    }
    script += &line[copied..];
    let mut words = vec!["sh".into(), "-c".into(), script];
    if !parameters.is_empty() {
        words.push("sh".into());
        words.append(&mut parameters);
    }
    Ok(words)
}
