//! `tap`: what a client starts in a pair, in place of the real server.

use std::path::PathBuf;

use super::{CommandResult, Outcome};
use crate::checks::client::CallLimits;
use crate::mock::journal::Journal;
use crate::mock::tap;

#[derive(clap::Args)]
pub struct Args {
    /// The file that holds the server's command
    server: PathBuf,
    /// The folder in which to write down what passes
    #[arg(long)]
    journal: PathBuf,
    #[command(flatten)]
    limits: CallLimits,
}

pub async fn run(args: Args) -> CommandResult {
    let journal = Journal::create_in(&args.journal)?;
    let ended_well = tap::run(
        &tap::load_command(&args.server)?,
        &args.limits.gate(),
        &journal,
    )
    .await;
    Ok(if ended_well {
        Outcome::Success
    } else {
        Outcome::Failure
    })
}
