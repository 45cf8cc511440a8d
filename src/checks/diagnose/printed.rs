//! What a program printed, read for the cause of its end.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json::{entries, items};
use crate::pattern::compiled;
use crate::text::excerpt;

const LONGEST_CAUSE: usize = 200;

/// The [`reports`] as they were before a logger coloured, wrapped or encoded them.
pub fn whole_reports(text: &str) -> Vec<String> {
    let text = unwrapped(&console::strip_ansi_codes(text));
    let record = |text: &str| serde_json::from_str(text).ok().filter(Value::is_object);
    let decoded =
        |line: &str| record(line).map_or_else(|| line.to_owned(), |record| logged(&record));
    let text = match record(&text) {
        Some(record) => logged(&record),
        None => Vec::from_iter(text.lines().map(decoded)).join("\n"),
    };
    reports(&text).map(str::to_owned).collect()
}

/// The texts and numbers of a JSON logger's record, each on lines of its own.
fn logged(record: &Value) -> String {
    fn gather(key: &str, value: &Value, lines: &mut Vec<String>) {
        match value {
            Value::String(text) => lines.push(text.clone()),
            Value::Number(number) => lines.push(format!("{key}: {number}")),
            _ => {}
        }
        entries(value).for_each(|(key, member)| gather(key, member, lines));
        items(value).for_each(|item| gather(key, item, lines));
    }
    let mut lines = Vec::new();
    gather("", record, &mut lines);
    // Pino numbers its levels, and an error has 50.
    let level = match &record["level"] {
        Value::String(level) if level != "error" => format!("{level}: "),
        level if level.as_u64().is_some_and(|level| level < 50) => "info: ".to_owned(),
        _ => String::new(),
    };
    level.clone() + &lines.join(&format!("\n{level}"))
}

/// The lines that report something, as opposed to the source code that a traceback quotes.
pub fn reports(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let is_quoted_source = |line: &str| {
        line.contains('│')
            || ["except ", "raise ", "if ", "at ", "File \""]
                .iter()
                .any(|start| line.starts_with(start))
    };
    // Python indents the source under its frame.
    let mut frame = usize::MAX;
    let is_outside_frames = |line: &&str| {
        let indent = line.len() - line.trim_start().len();
        let is_outside = indent <= frame;
        if line[indent..].starts_with("File \"") {
            frame = indent;
        } else if is_outside {
            frame = usize::MAX;
        }
        is_outside
    };
    Vec::from_iter(text.lines().filter(is_outside_frames))
        .into_iter()
        .map(str::trim)
        .filter(move |line| !line.is_empty() && !is_quoted_source(line))
        // The JVM echoes the options that we gave it.
        .filter(|line| !(line.contains("Picked up ") && line.contains("_OPTIONS")))
}

/// Rejoins the lines that Rich, the logger of Python's SDKs, wrapped into its column for messages.
pub fn unwrapped(printed: &str) -> String {
    // The column follows the time and the level, or the time alone.
    const AFTER_LEVEL: usize = 29;
    const AFTER_TIME: usize = 20;
    if !printed.contains(&" ".repeat(AFTER_TIME)) {
        return printed.to_owned();
    }
    let record = compiled!(
        r"^(?:(?:\[[ -~]{17}\]| {19}) ([A-Z][A-Z ]{8})|\[[ -~]{17}\] ())(.*?)(?: \S+\.py:\d+ *)?$"
    );
    let (mut lines, mut margin, mut width, mut before) = (Vec::<String>::new(), 0, 0, "");
    let length = |text: &str| text.chars().count();
    let is_indented = |line: &str, margin| {
        line.get(..margin)
            .is_some_and(|start: &str| start.trim().is_empty())
    };
    let is_in_column = |line: &&str| length(line) == 80 && is_indented(line, AFTER_TIME);
    for (at, line) in printed.lines().enumerate() {
        let found = record.captures(line).map(|found| found.extract().1);
        // A long record has lost its first line, which gives the width.
        if width == 0 && found.is_none() && is_in_column(&line) {
            let rest = printed
                .lines()
                .skip(at)
                .take_while(|line| is_in_column(line) && !record.is_match(line));
            let has_level = rest.clone().all(|line| is_indented(line, AFTER_LEVEL));
            margin = if has_level { AFTER_LEVEL } else { AFTER_TIME };
            let widest = rest.map(|line| length(line.trim_end())).max();
            width = widest.unwrap_or_default().saturating_sub(margin).max(1);
        }
        let is_piece = width > 0 && found.is_none() && is_indented(line, margin);
        let (Some(piece), Some(last)) = (line.get(margin..).filter(|_| is_piece), lines.last_mut())
        else {
            let [level, message] = found.unwrap_or_default();
            margin = AFTER_TIME + level.len();
            (width, before) = (length(message), message.trim_end());
            lines.push(found.map_or_else(|| line.into(), |_| format!("{level}{before}")));
            continue;
        };
        let piece = piece.trim_end();
        let word = piece.split(' ').next().unwrap_or_default();
        let opens = piece.starts_with("Traceback (")
            || last.starts_with(' ')
                && compiled!(r"^(?:[\w.]+:|\w+\.[\w.]+$|[A-Z]\w+$)").is_match(piece);
        if !word.is_empty() && length(before) == width && !before.contains([' ', '^']) {
            *last += piece;
        } else if !word.is_empty()
            && !before.is_empty()
            && !opens
            && length(before) + 1 + length(word) > width
        {
            *last += &format!(" {piece}");
        } else {
            lines.push(piece.into());
        }
        before = piece;
    }
    lines.join("\n")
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
        r"ExceptionGroup|Error (?:executing|calling) tool \S+$|^npm (?:error|ERR!)|Warning:|^The above exception"
    );
    let lines = || {
        reports(printed)
            .map(unframed)
            .filter(|line| !wraps.is_match(line))
    };
    let typed = compiled!(r"^[\w.]*[a-z](?:Error|Exception)(?: \[\w+\])?(?::|$)|^panic:");
    // A launcher adds an error of its own when the program that it started panics.
    let panic = lines().find(|line| line.starts_with("panic: "));
    panic.or_else(|| lines().rfind(|line| typed.is_match(line) || names_one.is_match(line)))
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

/// The variables that a program complains of.
pub fn missing_variables(printed: &str) -> BTreeSet<&str> {
    let complaint = compiled!(
        r"(?i)\b(?:missing|required?|requires|not (?:set|defined|found|provided)|must be|set|provide|unset|needs?|KeyError)\b"
    );
    let variable = compiled!(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b");
    let lines = printed.lines().filter(|line| complaint.is_match(line));
    let names = lines.flat_map(|line| variable.find_iter(line).map(|it| it.as_str()));
    names
        .filter(|it| !it.starts_with("ERR_") && !it.ends_with("_NOT_FOUND"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_under_a_frame_is_no_report() {
        let traceback =
            "  File \"a.py\", line 1\n    getaddrinfo(host)\n    ^^^\nOSError: no\n    more";
        assert_eq!(whole_reports(traceback), ["OSError: no", "more"]);
    }

    #[test]
    fn the_echo_of_our_options_is_no_report() {
        let printed =
            "Picked up JAVA_TOOL_OPTIONS: -Da\nNOTE: Picked up JDK_JAVA_OPTIONS: -Db\nNo key";
        assert_eq!(whole_reports(printed), ["No key"]);
    }

    #[test]
    fn a_wrapped_log_is_rejoined() {
        let mut printed = format!(
            "plain\n[12/26/26 09:41:15] ERROR    {:37} server.py:544\n",
            "Tool 'get_forecast' raised an"
        );
        for piece in [
            "unexpected exception",
            "Traceback (most recent call last):",
            "  File \"weather.py\", line 9, in get",
            "    raise ValueError(\"no station near",
            "that city, nor near any other one\")",
            "ValueError: no station near that",
            "city, nor near any other one",
            "",
            "The above exception was the direct",
            "cause of the following exception:",
            "mcp.server.mcpserver.exceptions.Unexp",
            "ectedToolError: Error executing tool",
            "get_forecast",
        ] {
            printed += &format!("{:29}{piece:51}\n", "");
        }
        let whole = unwrapped(&printed);
        assert!(whole.starts_with(
            "plain\nERROR    Tool 'get_forecast' raised an unexpected exception\nTraceback"
        ));
        assert!(whole.ends_with(".UnexpectedToolError: Error executing tool get_forecast"));
        assert_eq!(
            exception(&whole),
            Some("ValueError: no station near that city, nor near any other one")
        );
        let headless = unwrapped(printed.split_once("server.py:544").unwrap().1);
        assert_eq!(exception(&headless), exception(&whole));
        let indented = format!("a\n{:40}b", "");
        assert_eq!(unwrapped(&indented), indented);
    }

    #[test]
    fn a_log_without_levels_is_rejoined() {
        let mut printed = format!("[12/26/26 09:41:15] {:60}\n", "Error calling tool 'a'");
        for piece in [
            "TypeError: Station.__init__() got an unexpected keyword",
            "argument 'city'",
        ] {
            printed += &format!("{:20}{piece:60}\n", "");
        }
        let whole = "TypeError: Station.__init__() got an unexpected keyword argument 'city'";
        assert_eq!(whole_reports(&printed), ["Error calling tool 'a'", whole]);
    }

    #[test]
    fn the_cause_is_the_last_error_or_else_the_last_line() {
        let node = "Error: Cannot find module 'x'\n    at load\n\nNode.js v20";
        assert_eq!(cause(node), ": Error: Cannot find module 'x'");
        assert_eq!(cause("ERROR: a\nKeyError: b\nnote: c\n\n"), ": KeyError: b");
        assert_eq!(cause("ERROR: a\nbye"), ": ERROR: a");
        assert_eq!(cause("starting\nno config\n"), ": no config");
        assert_eq!(cause(" \n"), "");
        assert_eq!(
            cause("panic: nil map\nError: Command failed"),
            ": panic: nil map"
        );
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
