//! Workflow commands for GitHub Actions: folded logs and annotations.

use std::path::{Path, PathBuf};

pub use super::markdown::step_summary;
use super::{Overview, Terminal};
use crate::outcome::{Finding, Place, Status, TargetReport};
use crate::text::excerpt;

/// GitHub cuts an annotation at about this many characters.
const LONGEST_MESSAGE: usize = 4000;

/// A folded log of each target, then an annotation for each finding that did not pass.
pub fn commands(overview: &Overview, terminal: Terminal, workspace: &Path) -> String {
    let verbose = Terminal {
        verbose: true,
        ..terminal
    };
    let mut lines = Vec::new();
    for target in &overview.targets {
        let title = format!("{} {}", target.status.symbol(), target.name);
        lines.push(format!("::group::{}", data(&title)));
        lines.extend(verbose.target(target));
        lines.push("::endgroup::".to_owned());
    }
    // GitHub shows only the first ten of each level.
    for (_, target) in overview.worst_first() {
        let findings = Overview::for_nothing_verified(target).into_iter();
        let findings = findings.chain(target.problems().0);
        lines.extend(findings.map(|finding| annotation(overview, target, &finding, workspace)));
    }
    lines.join("\n") + "\n\n"
}

fn annotation(
    overview: &Overview,
    target: &TargetReport,
    finding: &Finding,
    workspace: &Path,
) -> String {
    let level = match overview.severity(finding) {
        Status::Fail => "error",
        Status::Warn => "warning",
        Status::Skip | Status::Pass => "notice",
    };
    let mut places = finding.place.iter().chain(&target.place);
    let place = places
        .find_map(|place| properties(place, workspace))
        .unwrap_or_default();
    let title = property(&format!("{}: {}", target.name, finding.id));
    let message = excerpt(
        &format!("{}\n{}", finding.headline(), finding.detail),
        LONGEST_MESSAGE,
    );
    format!(
        "::{level} {place}title={title}::{}",
        data(message.trim_end())
    )
}

/// `file=…,line=…,` for a place in the repository; GitHub can show no other.
fn properties(place: &Place, workspace: &Path) -> Option<String> {
    let file = resolved(place.file.as_ref())?;
    let parts = file.strip_prefix(resolved(workspace)?).ok()?.iter();
    let parts: Vec<_> = parts.map(|part| part.to_string_lossy()).collect();
    Some(format!(
        "file={},line={},",
        property(&parts.join("/")),
        place.line
    ))
}

/// The file need not exist: a job that only merges reports has no checkout.
fn resolved(path: &Path) -> Option<PathBuf> {
    dunce::canonicalize(path)
        .or_else(|_| std::path::absolute(path))
        .ok()
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
