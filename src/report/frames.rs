//! Stack traces with the frames of dependencies folded, so that the author's own line stands out.

use std::borrow::Cow;

use crate::pattern::compiled;
use crate::text::count;

/// Python's have their source indented below them. Node's are one line each.
const FRAME: &str = r#"  File "[^\n]*\n(?:    [^\n]*\n)*| {4}at [^\n]*\n"#;

/// A trace that lies wholly in installed code, as a packaged server's does, is left as it is.
pub fn folded(text: &str) -> Cow<'_, str> {
    let is_installed = |frame: &str| {
        let place = frame.lines().next().unwrap_or_default();
        compiled!(
            r"/(?:site-packages|node_modules|lib/python[0-9.]+)/|\bnode:|<(?:frozen |anonymous>\))"
        )
        .is_match(place)
    };
    let frames = compiled!(FRAME);
    if frames.find_iter(text).all(|it| is_installed(it.as_str())) {
        return text.into();
    }
    compiled!(&format!("(?m)^(?:{FRAME})+")).replace_all(text, |trace: &regex::Captures| {
        let all = Vec::from_iter(frames.find_iter(&trace[0]).map(|it| it.as_str()));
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
    use super::folded;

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
}
