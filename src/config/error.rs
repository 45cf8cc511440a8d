//! Config errors, shown at their place in the file.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::text::printable;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(
        "there is no smoke.toml in {} or a folder above it; \
         write one with `mcp-smoke init`, or name one with --config",
        .0.display()
    )]
    NotFound(PathBuf),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("{}:{line}:{column}: {message}\n{excerpt}", path.display())]
    Invalid {
        path: PathBuf,
        line: usize,
        column: usize,
        message: String,
        excerpt: String,
    },
}

/// What is wrong, and at which bytes.
#[derive(Debug)]
pub(super) struct Problem {
    span: Range<usize>,
    message: String,
}

impl Problem {
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { span, message }
    }
}

/// Turns byte offsets into lines.
pub(super) struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

/// Characters of a long line that are shown on each side of the caret.
const CONTEXT: usize = 80;

impl<'a> Lines<'a> {
    pub fn of(text: &'a str) -> Self {
        let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let starts = std::iter::once(0).chain(breaks).collect();
        Self { text, starts }
    }

    /// From 1.
    pub fn number(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset)
    }

    pub fn line_at(&self, offset: usize) -> &'a str {
        let rest = &self.text[self.starts[self.number(offset) - 1]..];
        rest.lines().next().unwrap_or_default()
    }

    pub fn locate(&self, Problem { span, message }: Problem, path: &Path) -> ConfigError {
        let line = self.number(span.start);
        let start = self.starts[line - 1];
        let source = self.line_at(span.start);
        let characters_before = |offset| {
            let offsets = source.char_indices().map(|(at, _)| start + at);
            offsets.take_while(|at| *at < offset).count()
        };
        let (from, to) = (characters_before(span.start), characters_before(span.end));
        let visible: Vec<char> = printable(source).chars().collect();
        let part = |range: Range<usize>| String::from_iter(&visible[range]);
        let (left, right) = (
            from.saturating_sub(CONTEXT),
            visible.len().min(from + CONTEXT),
        );
        let indent = " ".repeat(console::measure_text_width(&part(left..from)));
        let width = console::measure_text_width(&part(from..to.clamp(from, right)));
        let carets = "^".repeat(width.max(1));
        let gutter = " ".repeat(line.to_string().len());
        let shown = part(left..right);
        ConfigError::Invalid {
            path: path.to_owned(),
            line,
            column: from + 1,
            message: printable(&message),
            excerpt: format!(" {line} | {shown}\n {gutter} | {indent}{carets}"),
        }
    }
}
