//! What a program printed, read for the cause of its end.

use crate::pattern::compiled;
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

/// A line without the box or the margin that was drawn around it.
pub fn unframed(line: &str) -> &str {
    line.trim_matches(|c: char| {
        c.is_whitespace() || c == '|' || ('\u{2500}'..='\u{259f}').contains(&c)
    })
}

/// The last line that names an error, passing over those that only wrap another.
pub fn exception(printed: &str) -> Option<&str> {
    let names_one = compiled!(r"(?i)error:|error \[|exception:|panic");
    let wraps = compiled!(
        r"ExceptionGroup|Error (?:executing|calling) tool \S+$|^npm (?:error|ERR!)|Warning:"
    );
    let lines = || {
        reports(printed)
            .map(unframed)
            .filter(|line| !wraps.is_match(line))
    };
    let typed = compiled!(r"^[\w.]*[a-z](?:Error|Exception)(?: \[\w+\])?(?::|$)|^panic:");
    lines().rfind(|line| typed.is_match(line) || names_one.is_match(line))
}

/// `: ` and the line of a dead program's output that most likely names the cause, if there is one.
pub fn cause(printed: &str) -> String {
    let printed = console::strip_ansi_codes(printed);
    let is_noise = compiled!(r"^[^\pL]*$|Warning:|^Node\.js v|^\(Use `node");
    let mut lines = printed
        .lines()
        .map(unframed)
        .filter(|line| !is_noise.is_match(line));
    let line = exception(&printed).or_else(|| lines.next_back());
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
        let warned = "no config\nRuntimeWarning: Enable tracemalloc to get the traceback";
        assert_eq!(cause(warned), ": no config");
        assert_eq!(
            cause("╭─ Error ─╮\n│ No such option │\n╰────╯"),
            ": No such option"
        );
        let group = "  | ExceptionGroup: unhandled errors\n    | KeyError: 'a'\n    +-----";
        assert_eq!(cause(group), ": KeyError: 'a'");
    }
}
