//! Flags into calls, outcomes into exit statuses.

mod check;
mod check_client;
mod completions;
mod depth;
mod doctor;
mod explain;
mod help;
mod init;
mod inputs;
mod invocation;
mod list;
mod mock;
mod output;
mod record;
mod report;
mod report_files;
mod schema;
mod selection;
mod serve;
mod smoke;
mod so_far;
mod tap;
mod trace;
mod watch;

use std::ffi::OsString;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::outcome::{Exit, catalogue};
use crate::process;
use crate::report::Destination;

/// How a command that could run ended. An `Err` beside it is bad usage or config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Success,
    Failure,
    NothingVerified,
    Interrupted,
    /// The status of the program that we stood in for.
    Relayed(u8),
}

const FILE_THREADS: usize = 16;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether the command is being dropped because of a signal.
fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

pub type CommandResult = Result<Outcome, Box<dyn std::error::Error>>;

/// Builds MCP servers and clients and verifies that they work.
#[derive(Parser)]
#[command(name = "mcp-smoke", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Smoke(smoke::Args),
    Check(check::Args),
    Serve(serve::Args),
    CheckClient(check_client::Args),
    Mock(mock::Args),
    Record(record::Args),
    #[command(hide = true)]
    Tap(tap::Args),
    /// Describe a check: what it means, its basis and how to fix it
    Explain(explain::Args),
    /// Merge the JSON reports of shards and render them
    Report(report::Args),
    /// Show the toolchains that the targets need, and whether they are installed
    Doctor(doctor::Args),
    Init(init::Args),
    /// List the targets of smoke.toml
    List(list::Args),
    /// Print the JSON Schema of smoke.toml, for editors
    Schema(schema::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    async fn run(self) -> CommandResult {
        match self {
            Self::Smoke(args) => smoke::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::CheckClient(args) => check_client::run(args).await,
            Self::Mock(args) => mock::run(args).await,
            Self::Tap(args) => tap::run(args).await,
            Self::Serve(args) => serve::run(args).await,
            Self::Explain(args) => explain::run(args).await,
            Self::Record(args) => record::run(args).await,
            Self::Report(args) => report::run(args).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Init(args) => init::run(args).await,
            Self::List(args) => list::run(args).await,
            Self::Schema(args) => schema::run(args).await,
            Self::Completions(args) => completions::run(args).await,
        }
    }
}

/// Ends a command whose whole result is `text`.
fn print(text: impl AsRef<str>) -> CommandResult {
    Destination::Stdout.write(text.as_ref())?;
    Ok(Outcome::Success)
}

/// Writes a line to stderr, which may be closed: by `head`, or by a hang-up.
fn say(line: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Parses the value of `--ignore`.
fn known_check(id: &str) -> Result<String, catalogue::UnknownCheck> {
    catalogue::look_up(id).map(|check| check.id.to_owned())
}

/// glibc reserves 64 MiB for each thread's own heap, which soon exceeds a `ulimit -v`.
fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this sets a parameter of the allocator, before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Runs the command line of this process.
pub fn run() -> ExitCode {
    if crate::schema::serve_as_worker() {
        return ExitCode::SUCCESS;
    }
    let matches = help::grouped(Cli::command()).try_get_matches();
    let command = matches
        .and_then(|it| Cli::from_arg_matches(&it))
        .inspect_err(|error| {
            // In `report --json smoke.json`, the file is most likely meant as the input.
            let runs = |word: OsString| {
                ["smoke", "check", "check-client"]
                    .iter()
                    .any(|it| word == *it)
            };
            if error.use_stderr() && std::env::args_os().nth(1).is_some_and(runs) {
                report_files::remove_stale();
            }
        });
    let command = command.unwrap_or_else(|error| error.exit()).command;
    share_one_heap();
    // SAFETY: no other thread exists yet.
    unsafe { process::prefer_users_python() };
    trace::start();
    process::adopt_orphans();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(FILE_THREADS)
        .build()
        .expect("the system can run an event loop");
    // Dropping a command's future ends its children and removes its scratch folders.
    let interruption = async {
        process::interrupted().await;
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
    };
    let work = async {
        tokio::select! {
            // Signals must be caught before the command's first step, which may start a child.
            biased;
            () = interruption => Ok(Outcome::Interrupted),
            result = command.run() => result,
        }
    };
    let result = panic::catch_unwind(AssertUnwindSafe(|| runtime.block_on(work)));
    // A blocked read of stdin must not hold up the exit.
    runtime.shutdown_background();
    process::end_orphans();
    report_files::remove_stale();
    ExitCode::from(
        match result.unwrap_or_else(|cause| panic::resume_unwind(cause)) {
            Ok(Outcome::Success) => 0,
            Ok(Outcome::Failure) => 1,
            Ok(Outcome::NothingVerified) => Exit::NothingVerified as u8,
            Ok(Outcome::Relayed(status)) => status,
            Ok(Outcome::Interrupted) => {
                say("interrupted");
                130
            }
            Err(error) => {
                say(format_args!("error: {error}"));
                2
            }
        },
    )
}
