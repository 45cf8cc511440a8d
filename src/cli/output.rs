//! Where a run's progress and reports go, for every command that tests.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use console::Term;
use tempfile::NamedTempFile;

use super::{CommandResult, Outcome};
use crate::report::{Event, Overview, Progress, Report, Terminal, github, html, json, junit};

/// Of a pipe or a CI log.
const ASSUMED_WIDTH: usize = 120;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct OutputArgs {
    /// Write the JSON report to FILE; `-` is stdout
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub json: Option<PathBuf>,
    /// Write JUnit XML to FILE; `-` is stdout
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub junit: Option<PathBuf>,
    /// Write a self-contained page to FILE; `-` is stdout
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub html: Option<PathBuf>,
    /// Fail on warnings and skips too, but for the outage of a declared upstream
    #[arg(long, help_heading = "Output")]
    pub strict: bool,
    /// Show passing checks and transcripts
    #[arg(short, long, help_heading = "Output")]
    pub verbose: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} and {1} cannot both write to {2}; give each a file of its own")]
    Shared(&'static str, &'static str, Destination),
    #[error("{0} cannot write to {1}: {2}")]
    Unwritable(&'static str, Destination, io::Error),
}

type Render = fn(&Report, &Overview) -> String;

struct Sink {
    flag: &'static str,
    destination: Destination,
    render: Render,
}

pub struct Output {
    sinks: Vec<Sink>,
    /// Where the report for people goes.
    stream: Term,
    terminal: Terminal,
    progress: Progress,
    strict: bool,
    wants_transcripts: bool,
}

impl OutputArgs {
    /// Call this before the run, so that a bad destination does not waste it.
    pub fn open(&self) -> Result<Output, Error> {
        let sinks = self.sinks()?;
        let (stream, colour) = if sinks
            .iter()
            .any(|sink| sink.destination == Destination::Stdout)
        {
            (Term::stderr(), console::colors_enabled_stderr())
        } else {
            (Term::stdout(), console::colors_enabled())
        };
        let terminal = Terminal {
            colour: colour && !is_set("NO_COLOR"),
            width: stream
                .size_checked()
                .map_or(ASSUMED_WIDTH, |(_, width)| width.into()),
            verbose: self.verbose,
        };
        let live = stream.is_term() && !console::is_dumb() && !is_set("CI");
        // A report in a file may be merged into a page later.
        let json_is_kept = self
            .json
            .as_deref()
            .is_some_and(|path| Destination::new(path) != Destination::Stdout);
        Ok(Output {
            sinks,
            progress: Progress::new(stream.clone(), terminal, live),
            stream,
            terminal,
            strict: self.strict,
            wants_transcripts: self.verbose || self.html.is_some() || json_is_kept,
        })
    }

    fn sinks(&self) -> Result<Vec<Sink>, Error> {
        let formats: [(_, _, Render); 3] = [
            ("--json", &self.json, |report, _| json::render(report)),
            ("--junit", &self.junit, |_, overview| {
                junit::render(overview)
            }),
            ("--html", &self.html, |_, overview| html::render(overview)),
        ];
        let mut sinks: Vec<Sink> = Vec::new();
        for (flag, path, render) in formats {
            let Some(path) = path else { continue };
            let destination = Destination::new(path);
            let destination = destination
                .prepared()
                .map_err(|error| Error::Unwritable(flag, destination, error))?;
            if let Some(other) = sinks.iter().find(|sink| sink.destination == destination) {
                return Err(Error::Shared(other.flag, flag, destination));
            }
            sinks.push(Sink {
                flag,
                destination,
                render,
            });
        }
        Ok(sinks)
    }
}

impl Output {
    pub fn event(&self, event: Event) {
        self.progress.event(event);
    }

    pub fn wants_transcripts(&self) -> bool {
        self.wants_transcripts
    }

    /// Writes every report. One that cannot be written does not cost the others.
    pub fn finish(mut self, report: &Report) -> CommandResult {
        drop(self.progress);
        let overview = Overview::new(report, self.strict);
        let mut text = String::new();
        if env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
            let workspace = env::var_os("GITHUB_WORKSPACE").unwrap_or_else(|| ".".into());
            text = github::commands(&overview, self.terminal, workspace.as_ref());
            if let Err(error) = append_step_summary(&overview) {
                text += &format!("warning: cannot write to GITHUB_STEP_SUMMARY: {error}\n");
            }
        }
        text += &self.terminal.render(&overview);
        let mut written = Ok(());
        for Sink {
            flag,
            destination,
            render,
        } in self.sinks
        {
            let result = destination.write(&render(report, &overview));
            written =
                written.and(result.map_err(|error| Error::Unwritable(flag, destination, error)));
        }
        // A reader that has gone, such as `head`, does not change the verdict.
        let _ = self.stream.write_all(text.as_bytes());
        written?;
        Ok(if report.failed(self.strict) {
            Outcome::Failure
        } else {
            Outcome::Success
        })
    }
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn append_step_summary(overview: &Overview) -> io::Result<()> {
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY") else {
        return Ok(());
    };
    let mut file = fs::File::options().create(true).append(true).open(path)?;
    file.write_all(github::step_summary(overview).as_bytes())
}

/// Writes to stdout. A reader that has gone is no error.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Stdout,
    /// A device or a named pipe, which must not be replaced.
    Special(PathBuf),
    File(PathBuf),
}

impl std::fmt::Display for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stdout => f.write_str("stdout"),
            Self::Special(path) | Self::File(path) => path.display().fmt(f),
        }
    }
}

impl Destination {
    fn new(path: &Path) -> Self {
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            Self::Stdout
        } else if path
            .metadata()
            .is_ok_and(|it| !it.is_file() && !it.is_dir())
        {
            Self::Special(path.to_owned())
        } else {
            Self::File(path.to_owned())
        }
    }

    /// The same place with links followed, once it has proved writable.
    fn prepared(&self) -> io::Result<Self> {
        let Self::File(path) = self else {
            return Ok(self.clone());
        };
        let names_a_folder =
            path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        let Some(name) = path.file_name().filter(|_| !names_a_folder) else {
            return Err(io::Error::other("it is a folder; name a file"));
        };
        let path = dunce::canonicalize(path).or_else(|_| {
            let draft = draft_beside(&std::path::absolute(path)?)?;
            dunce::canonicalize(draft.path()).map(|draft| draft.with_file_name(name))
        })?;
        draft_beside(&path)?;
        Ok(Self::File(path))
    }

    fn write(&self, text: &str) -> io::Result<()> {
        match self {
            Self::Stdout => print(text),
            Self::Special(path) => fs::write(path, text),
            Self::File(path) => {
                let mut draft = draft_beside(path)?;
                draft.write_all(text.as_bytes())?;
                draft.persist(path)?;
                Ok(())
            }
        }
    }
}

/// A file to rename over the absolute `path`, with the permissions of any new file.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))
}
