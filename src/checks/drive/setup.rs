//! One command of a `setup`.

use std::time::Duration;

use crate::checks::diagnose::printed;
use crate::checks::trace::SetupError;
use crate::process::{self, CommandSpec, describe_exit};
use crate::text::shell_line;

/// Runs `step`, which the config writes as `words`.
pub(super) async fn run_setup(
    step: &CommandSpec,
    words: &[String],
    limit: Duration,
) -> Result<(), SetupError> {
    let shown = shell_line(words);
    let done = tokio::time::timeout(limit, process::output(step)).await;
    let done = done.map_err(|_| format!("`{shown}` did not end in time"))?;
    let done = done.map_err(|error| error.to_string())?;
    if done.succeeded() {
        return Ok(());
    }
    let (exit, cause) = (describe_exit(done.status), printed::cause(&done.stderr));
    Err(SetupError {
        problem: format!("`{shown}` {exit}{cause}"),
        stdout: done.stdout,
        stderr: done.stderr,
    })
}
