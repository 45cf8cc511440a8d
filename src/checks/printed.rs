//! What a program printed, read for the cause of its end.

use crate::text::excerpt;

const LONGEST_CAUSE: usize = 200;

/// The lines that report something, as opposed to the source code that a traceback quotes.
pub fn reports(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let is_quoted_source = |line: &str| {
        line.contains('│')
            || ["except ", "raise ", "if ", "at ", "File \""]
                .iter()
                .any(|start| line.starts_with(start))
    };
    text.lines()
        .map(str::trim)
        .filter(move |line| !line.is_empty() && !is_quoted_source(line))
}

/// `: ` and the line of a dead program's output that most likely names the cause, if there is one.
pub fn cause(printed: &str) -> String {
    let names_an_error = |line: &&str| {
        let line = line.to_lowercase();
        ["error:", "error [", "exception:", "panic"]
            .iter()
            .any(|sign| line.contains(sign))
    };
    let line = reports(printed)
        .rfind(names_an_error)
        .or_else(|| reports(printed).next_back());
    line.map_or_else(String::new, |line| {
        format!(": {}", excerpt(line, LONGEST_CAUSE))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_the_last_error_or_else_the_last_line() {
        let node = "Error: Cannot find module 'x'\n    at load\n\nNode.js v20";
        assert_eq!(cause(node), ": Error: Cannot find module 'x'");
        assert_eq!(cause("ERROR: a\nKeyError: b\nnote: c\n\n"), ": KeyError: b");
        assert_eq!(cause("ERROR: a\nbye"), ": ERROR: a");
        assert_eq!(cause("starting\nno config\n"), ": no config");
        assert_eq!(cause(" \n"), "");
    }
}
