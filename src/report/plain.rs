//! Text from subjects, made unable to steer a terminal, a reader's eye or a CI runner.

use crate::outcome::{Place, TargetReport};

/// Control characters, those that reorder text or break lines, and those that XML forbids.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// One line, in which what could act is spelled out: it may be the very fault.
pub fn line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    // GitHub obeys `::` after leading blanks, and `##[` anywhere in a line.
    if shown.trim_start().starts_with("::") {
        shown = shown.replacen("::", "\\::", 1);
    }
    shown.replace("##[", "##\\[")
}

/// What a program printed, without its colours.
pub fn block(text: &str) -> String {
    let text = console::strip_ansi_codes(text).replace('\t', "    ");
    let lines: Vec<_> = text.lines().map(line).collect();
    lines.join("\n")
}

/// A copy that any format can show.
pub fn target(target: &TargetReport) -> TargetReport {
    fn file(place: &mut Option<Place>) -> Option<&mut String> {
        place.as_mut().map(|place| &mut place.file)
    }
    let mut target = target.clone();
    for finding in &mut target.checks {
        finding.detail = block(&finding.detail);
        [
            &mut finding.id,
            &mut finding.subject,
            &mut finding.message,
            &mut finding.rerun,
        ]
        .into_iter()
        .chain(file(&mut finding.place))
        .for_each(|text| *text = line(text));
    }
    target.rerun = block(&target.rerun);
    let pair = target.pair.iter_mut();
    pair.flat_map(|pair| [&mut pair.client, &mut pair.server])
        .chain([&mut target.name])
        .chain(target.tools.iter_mut().flat_map(|it| {
            [&mut it.name, &mut it.reason]
                .into_iter()
                .chain(&mut it.operations)
        }))
        .chain(&mut target.lang)
        .chain(&mut target.protocol)
        .chain(&mut target.sdk)
        .chain(&mut target.ignored)
        .chain(&mut target.transcript)
        .chain(file(&mut target.place))
        .for_each(|text| *text = line(text));
    target
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_spells_out_what_could_act() {
        assert_eq!(line("a\x1b[2J\n\u{202e}é"), r"a\u{1b}[2J\n\u{202e}é");
        assert_eq!(
            line("  ::error::x ###[y] std::io"),
            r"  \::error::x ###\[y] std::io"
        );
    }

    #[test]
    fn a_block_keeps_lines_and_loses_colours() {
        assert_eq!(
            block("\x1b[31mred\x1b[0m\r\n\tb\r::x\n:\x1b[0m:y"),
            "red\n    b\\r::x\n\\::y"
        );
    }
}
