//! Where a run's progress and reports go, for every command that tests.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use console::Term;

use super::{CommandResult, Outcome, report_files};
use crate::outcome::{Event, Report, Status, TargetReport};
use crate::report::{Destination, Overview, Progress, Terminal, github, html, json, junit};
use crate::runner::was_tested;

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
    #[error("{0} would replace {1}, which is an input; give the report a file of its own")]
    Input(&'static str, Destination),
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
        let takes_stdout = sinks.iter().any(|it| it.destination == Destination::Stdout);
        let (stream, colour) = if takes_stdout {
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
        let is_kept = |it: &Sink| it.flag == "--json" && it.destination != Destination::Stdout;
        let wants_transcripts = self.verbose || self.html.is_some() || sinks.iter().any(is_kept);
        Ok(Output {
            sinks,
            progress: Progress::new(stream.clone(), terminal, live),
            stream,
            terminal,
            strict: self.strict,
            wants_transcripts,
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
            if matches!(&destination, Destination::File(it) if report_files::is_input(it, flag)) {
                return Err(Error::Input(flag, destination));
            }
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
        for sink in self.sinks {
            if let Err(error) = sink.destination.write(&(sink.render)(report, &overview)) {
                report_files::remove(&sink.destination, sink.flag);
                written = written.and(Err(Error::Unwritable(sink.flag, sink.destination, error)));
            }
        }
        report_files::mark_fresh();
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

/// The outcome of a whole run, which is no success if every target was skipped before its test.
pub fn unless_none_ran(outcome: Outcome, report: &Report) -> CommandResult {
    let ran = |target: &TargetReport| target.status != Status::Skip || was_tested(target);
    if outcome == Outcome::Success && !report.targets.iter().any(ran) {
        return Err("no target ran; the skips above say why".into());
    }
    Ok(outcome)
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
