//! Where a run's progress and reports go, for every command that tests.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use console::Term;

use super::so_far::SoFar;
use super::{CommandResult, Outcome, is_interrupted, report_files, say};
use crate::outcome::{Event, Exit, Report, ShardPlan, Status, TargetReport};
use crate::report::{Destination, Overview, Progress, Terminal, github, html, json, junit};
use crate::runner::was_tested;
use crate::secrets::Redactor;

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

/// Dropped by an interruption, it writes the reports of what was found until then.
pub struct Output {
    sinks: Vec<Sink>,
    /// Where the report for people goes.
    stream: Term,
    terminal: Terminal,
    progress: Option<Progress>,
    so_far: RefCell<SoFar>,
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
            progress: Some(Progress::new(stream.clone(), terminal, live)),
            so_far: RefCell::default(),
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
        self.so_far.borrow_mut().hear(&event);
        if let Some(progress) = &self.progress {
            progress.event(event);
        }
    }

    /// Gives what an incomplete report needs: the run's secrets, and the shard that it is of.
    pub fn expect(&self, redactor: &Redactor, shard: Option<ShardPlan>) {
        let mut so_far = self.so_far.borrow_mut();
        (so_far.redactor, so_far.shard) = (redactor.clone(), shard);
    }

    pub fn wants_transcripts(&self) -> bool {
        self.wants_transcripts
    }

    pub fn finish(mut self, report: &Report) -> CommandResult {
        self.write(report)?;
        Ok(match report.exit(self.strict) {
            Exit::Passed => Outcome::Success,
            Exit::Failed => Outcome::Failure,
            Exit::NothingVerified => Outcome::NothingVerified,
        })
    }

    /// Writes every report. One that cannot be written does not cost the others.
    fn write(&mut self, report: &Report) -> Result<(), Error> {
        self.progress = None;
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
        for sink in self.sinks.drain(..) {
            if let Err(error) = sink.destination.write(&(sink.render)(report, &overview)) {
                report_files::remove(&sink.destination, sink.flag);
                written = written.and(Err(Error::Unwritable(sink.flag, sink.destination, error)));
            }
        }
        report_files::mark_fresh();
        // A reader that has gone, such as `head`, does not change the verdict.
        let _ = self.stream.write_all(text.as_bytes());
        written
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if is_interrupted()
            && let Some(report) = self.so_far.take().into_report()
            && let Err(error) = self.write(&report)
        {
            say(format_args!("error: {error}"));
        }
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
