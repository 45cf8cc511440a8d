//! `record`: capture a snapshot from a real client's session.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use super::{CommandResult, Outcome};
use crate::mock::journal::Journal;
use crate::mock::tap::pass_through;
use crate::process::{self, Child, CommandSpec, Stderr};
use crate::secrets::Redactor;
use crate::snapshot::{Folder, Recorder};

/// How often a save that was put off is looked at again.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// Stand in a host's config in place of a server, and capture a snapshot of it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  my-client mcp-smoke record --snapshot snapshots/weather -- python weather.py
  mcp-smoke check --snapshot snapshots/weather -- ./weather-port
  my-client mcp-smoke mock --replay snapshots/weather")]
pub struct Args {
    /// The folder to save in. A snapshot that is already there is added to
    #[arg(long, value_name = "DIR")]
    snapshot: PathBuf,
    /// The command that starts the server, whose exit status becomes ours
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

pub async fn run(args: Args) -> CommandResult {
    let redactor = Redactor::for_command(&args.command);
    let recorder = RefCell::new(Recorder::new(Folder::new(&args.snapshot), redactor));
    let command = CommandSpec::new(args.command, "");
    let (mut server, stdin, stdout) = Child::spawn(&command, Stderr::Inherit)?;
    let unkept = Journal::default();
    let passing = pass_through(&mut server, (stdin, stdout), &unkept, |from, line| {
        recorder.borrow_mut().hear(from, line);
        None
    });
    let saving = async {
        loop {
            tokio::time::sleep(SAVE_INTERVAL).await;
            recorder.borrow_mut().save_if_due();
        }
    };
    let status = tokio::select! {
        status = passing => status,
        never = saving => never,
    };
    server.end().await;
    Ok(Outcome::Relayed(process::shell_status(status)))
}
