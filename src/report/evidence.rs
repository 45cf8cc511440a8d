//! A finding's evidence, cut down so that the cause and the author's own line stand out.

use std::borrow::Cow;

use crate::pattern::compiled;
use crate::text::count;

/// At the start and at the end of long evidence.
const KEPT_LINES: usize = 12;
const LONGEST_LINE: usize = 500;
/// Python's frames have their source indented below them. Node's are one line each.
const FRAME: &str = r#"  File "[^\n]*\n(?:    [^\n]*\n)*| {4}at [^\n]*\n"#;

pub fn shortened(detail: &str) -> String {
    let detail = folded(detail);
    let cut = |line: &str| match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    };
    let lines = Vec::from_iter(detail.lines().map(cut));
    if lines.len() <= 3 * KEPT_LINES {
        return lines.join("\n");
    }
    let gap = format!(
        "… {} more lines; -v shows them",
        lines.len() - 2 * KEPT_LINES
    );
    [
        &lines[..KEPT_LINES],
        &[gap],
        &lines[lines.len() - KEPT_LINES..],
    ]
    .concat()
    .join("\n")
}

fn frames(text: &str) -> impl Iterator<Item = &str> {
    compiled!(FRAME).find_iter(text).map(|frame| frame.as_str())
}

/// Counts the frames of dependencies. A trace that lies wholly in installed code, as a packaged
/// server's does, is left as it is.
fn folded(text: &str) -> Cow<'_, str> {
    let is_installed = |frame: &str| {
        let place = frame.lines().next().unwrap_or_default();
        compiled!(
            r"/(?:site-packages|node_modules|lib/python[0-9.]+)/|\bnode:|<(?:frozen |anonymous>\))"
        )
        .is_match(place)
    };
    // Frames are indented, and text without any need not wait for their expression to compile.
    if !text.contains("  ") || frames(text).all(is_installed) {
        return text.into();
    }
    compiled!(&format!("(?m)^(?:{FRAME})+")).replace_all(text, |trace: &regex::Captures| {
        let all = Vec::from_iter(frames(&trace[0]));
        let runs = all.chunk_by(|a, b| is_installed(a) == is_installed(b));
        runs.map(|run| match is_installed(run[0]) {
            true => format!("  … {} in dependencies\n", count(run.len(), "frame")),
            false => run.concat(),
        })
        .collect::<String>()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const THEIRS: &str = "  File \"/v/lib/python3.11/site-packages/mcp/a.py\", line 1, in run\n    call()\n    ^^^^^^\n";
    const OURS: &str = "  File \"/app/weather.py\", line 9, in get\n    return lat\n";

    #[test]
    fn frames_of_dependencies_fold_around_the_authors_own() {
        assert_eq!(
            folded(&format!(
                "Traceback:\n{THEIRS}{THEIRS}{OURS}NameError: lat\n"
            )),
            format!("Traceback:\n  … 2 frames in dependencies\n{OURS}NameError: lat\n")
        );
        let own = "TypeError: x\n    at get (/app/index.js:3:1)\n";
        let rest =
            "    at /app/node_modules/sdk/a.js:1:1\n    at run (node:internal/process:9:1)\n";
        assert_eq!(
            folded(&format!("{own}{rest}done")),
            format!("{own}  … 2 frames in dependencies\ndone")
        );
    }

    #[test]
    fn other_text_and_the_trace_of_an_installed_server_stay_whole() {
        for text in [
            &format!("Traceback:\n{THEIRS}NameError: lat"),
            OURS,
            "met\n    at noon\nin node_modules/a/",
        ] {
            assert_eq!(folded(text), text);
        }
    }

    #[test]
    fn only_long_evidence_loses_its_middle() {
        let lines = |count| Vec::from_iter((1..=count).map(|it: u32| it.to_string())).join("\n");
        assert_eq!(shortened(&lines(36)), lines(36));
        let short = shortened(&lines(200));
        assert!(
            short.contains("\n12\n… 176 more lines; -v shows them\n189\n"),
            "{short}"
        );
        assert_eq!(short.lines().count(), 25);
        assert_eq!(shortened(&"é".repeat(600)), "é".repeat(500) + "…");
    }
}
