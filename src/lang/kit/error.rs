//! Why a target could not be built, read from what its tools printed.

use std::io;
use std::path::{Path, PathBuf};

use super::manifest::normalized;
use crate::pattern::compiled;
use crate::signs;
use crate::text::excerpt;

const MESSAGE_LIMIT: usize = 300;

#[derive(Clone, Debug, thiserror::Error)]
pub enum BuildError {
    /// A tool is absent or too old.
    #[error("{message}")]
    MissingToolchain { message: String, hint: String },
    /// There is no `run`, and the manifest does not name exactly one entry point.
    #[error("{message}")]
    NoEntry { message: String },
    /// A package registry is down, which is not the user's bug.
    #[error("{message}")]
    Unreachable { message: String, output: String },
    #[error("{message}")]
    Failed {
        message: String,
        output: String,
        place: Option<(PathBuf, usize)>,
    },
}

impl BuildError {
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed {
            message: message.into(),
            output: String::new(),
            place: None,
        }
    }

    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::failed(format!("{}: {error}", path.display()))
    }

    /// A tool's failure, named by its first error or else by `summary`. It ran in `dir`.
    pub fn from_output(summary: &str, output: String, dir: &Path) -> Self {
        let (message, place) = match compiler_error(&output, dir) {
            Some((message, place)) => (message, Some(place)),
            None => match first_complaint(&output) {
                Some(line) => (format!("{summary}: {line}"), None),
                None => (summary.to_owned(), None),
            },
        };
        Self::Failed {
            message: excerpt(&message, MESSAGE_LIMIT),
            output,
            place,
        }
    }

    /// For a step that downloads: the same failure, or the outage that it shows.
    pub fn or_outage(self) -> Self {
        let Self::Failed {
            message,
            output,
            place,
        } = &self
        else {
            return self;
        };
        // Go reports a failed download at the line that imports the module.
        let is_download = place.is_none() || message.contains("@v") && message.contains("://");
        // A warning tells of a retry, which may have worked.
        let mut lines = output.lines().filter(|line| !line.starts_with("warning"));
        match lines.rfind(|line| is_download && signs::shows_outage(line)) {
            Some(line) => Self::unreachable(line, output),
            None => self,
        }
    }

    /// The outage that `line` of `output` shows.
    pub fn unreachable(line: &str, output: &str) -> Self {
        let line = excerpt(line.trim(), MESSAGE_LIMIT);
        Self::Unreachable {
            message: format!("a package registry could not be reached: {line}"),
            output: output.to_owned(),
        }
    }

    /// The same failure, or a missing toolchain if a line of the output has one of `signs`.
    pub fn or_missing(self, signs: &[&str], hint: &str) -> Self {
        let (Self::Failed {
            output,
            place: None,
            ..
        }
        | Self::Unreachable { output, .. }) = &self
        else {
            return self;
        };
        let mut lines = output.lines();
        match lines.find(|line| signs.iter().any(|sign| line.contains(sign))) {
            Some(line) => Self::MissingToolchain {
                message: line.trim().trim_start_matches("error: ").to_owned(),
                hint: hint.to_owned(),
            },
            None => self,
        }
    }
}

/// The first error that names a line of a file that exists.
fn compiler_error(output: &str, dir: &Path) -> Option<(String, (PathBuf, usize))> {
    let rustc = compiled!(r"(?m)^(?<text>error.*)\n *--> (?<file>.+?):(?<line>[0-9]+)");
    let others = compiled!(
        r"(?m)^(?<file>[^\s:(][^:\n]*?)[:(](?<line>[0-9]+)(?:[:,][0-9]+)?\)?(?::| -) (?<text>.+)"
    );
    [rustc, others].into_iter().find_map(|form| {
        form.captures_iter(output).find_map(|found| {
            let (name, line, text) = (&found["file"], &found["line"], found["text"].trim());
            if text.starts_with("warning") || text.starts_with("note") {
                return None;
            }
            // In a workspace, paths start from its root.
            let mut files = dir.ancestors().map(|base| normalized(&base.join(name)));
            let file = files.find(|file| file.is_file())?;
            let message = format!("{}:{line}: {text}", name.trim_start_matches("./"));
            Some((message, (file, line.parse().ok()?)))
        })
    })
}

pub fn first_complaint(output: &str) -> Option<&str> {
    let lines = || output.lines().map(str::trim).filter(|line| line.len() > 1);
    let complaint = compiled!(r"(?i)^×|^[a-z. ]*error\b.*[a-z]|ERR_");
    let bare_code = |line: &str| {
        compiled!(r"^npm error +(?:code|path|command|node:|at |throw )").is_match(line)
    };
    lines()
        .find(|line| complaint.is_match(line) && !bare_code(line))
        .or_else(|| lines().next_back())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diagnose(output: &str) -> BuildError {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR"));
        BuildError::from_output("it failed", output.to_owned(), dir).or_outage()
    }

    #[test]
    fn each_compiler_s_first_error_is_placed() {
        for output in [
            "warning: unused\n --> src/main.rs:1:1\nerror[E0308]: bad\n  --> src/lib.rs:7:5\n",
            "> tsc\nsrc/lib.rs(7,5): error TS2322: bad\nsrc/main.rs(1,1): error TS1: later",
            "# example.com/x\n./src/lib.rs:7:5: bad connection refused",
            "src/main.rs:1:1: warning: unused\nsrc/lib.rs:7:5: error: bad",
        ] {
            let BuildError::Failed { message, place, .. } = diagnose(output) else {
                panic!("{output}");
            };
            assert!(message.starts_with("src/lib.rs:7: "), "{message}");
            assert!(message.contains("bad"), "{message}");
            assert_eq!(place.unwrap().1, 7);
        }
    }

    #[test]
    fn an_outage_is_told_from_a_missing_package() {
        for output in [
            "npm error code ECONNREFUSED",
            "  [6] Couldn't resolve host name",
            "go: x@v1: reading x.mod: 503 Service Unavailable",
            "  Caused by: dns error",
        ] {
            let error = diagnose(output);
            assert!(matches!(error, BuildError::Unreachable { .. }), "{output}");
        }
        let error = diagnose(
            "warning: spurious network error: Failed to connect\nerror: no matching package `x`",
        );
        assert!(matches!(error, BuildError::Failed { .. }));
        assert_eq!(
            diagnose("npm error code E404\nnpm error 404 Not Found").to_string(),
            "it failed: npm error 404 Not Found"
        );
    }

    #[test]
    fn npm_s_frame_around_a_script_s_error_is_passed_over() {
        let frame = "npm error path /a\nnpm error command failed\nnpm error   throw err;";
        let error = diagnose(&format!("{frame}\nnpm error Error: no setup.js"));
        assert!(error.to_string().ends_with("no setup.js"), "{error}");
    }

    #[test]
    fn a_status_that_cargo_got_is_an_outage_unless_the_request_was_at_fault() {
        for (status, is_outage) in [(503, true), (429, true), (404, false)] {
            for address in ["", " (127.0.0.1)"] {
                let output = format!(
                    "failed to get successful HTTP response from `http://r.test/a`{address}, got {status}"
                );
                let found = matches!(diagnose(&output), BuildError::Unreachable { .. });
                assert_eq!(found, is_outage, "{output}");
            }
        }
    }

    #[test]
    fn only_a_failed_download_at_a_line_of_source_is_an_outage() {
        let download = "src/lib.rs:7:5: x@v1.0.0: Get \"https://proxy.test/x\": dial tcp 127.0.0.1:1: i/o timeout";
        assert!(matches!(diagnose(download), BuildError::Unreachable { .. }));
        let slip = "src/lib.rs:7:5: cannot use \"https://x.test: connection refused\" as int";
        assert!(matches!(diagnose(slip), BuildError::Failed { .. }));
    }
}
