//! `mock`: be the server that a client is tried against.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{CommandResult, Outcome, print};
use crate::mock::http::Endpoint;
use crate::mock::journal::Journal;
use crate::mock::notes::Notes;
use crate::mock::replay::Replay;
use crate::mock::{Mock, Scenario, launchers, stdio};
use crate::net::ANY_LOOPBACK_PORT;
use crate::snapshot::Folder;

/// Be the mock server, on stdio or HTTP. Exits 1 if no tool was listed or called
#[derive(clap::Args)]
#[command(after_help = "Examples:
  my-client mcp-smoke mock
  my-client mcp-smoke mock --scenario pagination
  my-client mcp-smoke mock --replay snapshots/weather
  mcp-smoke mock --http 8080")]
pub struct Args {
    /// Serve Streamable HTTP and print its URL. ADDR is HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = ANY_LOOPBACK_PORT)]
    http: Option<String>,
    /// How to behave
    #[arg(long, value_name = "NAME", default_value_t, ignore_case = true)]
    scenario: Scenario,
    /// Serve the tools and results of this snapshot
    #[arg(long, value_name = "DIR")]
    replay: Option<PathBuf>,
    /// The folder in which to write down what happens, for the test that started the client
    #[arg(long, hide = true)]
    journal: Option<PathBuf>,
}

pub async fn run(args: Args) -> CommandResult {
    if args.http.is_none() && args.journal.is_none() && args.scenario.needs_http() {
        return Err(format!("the scenario `{}` needs --http", args.scenario).into());
    }
    let journal = args
        .journal
        .as_deref()
        .map(Journal::create_in)
        .transpose()?;
    let journal = journal.unwrap_or_default();
    let mock = Arc::new(match &args.replay {
        Some(dir) => {
            let snapshot = Folder::new(dir).read()?.ok_or_else(|| {
                let how = "write one with `record` or --update-snapshots";
                format!("there is no snapshot in {}; {how}", dir.display())
            })?;
            Mock::new(Replay::new(snapshot), args.scenario, journal)
        }
        None => Mock::new(Notes, args.scenario, journal),
    });
    match &args.http {
        Some(address) => {
            let endpoint = Endpoint::bind(with_host(address), mock.clone()).await;
            let endpoint =
                endpoint.map_err(|error| format!("cannot listen on {address}: {error}"))?;
            print(format!("{}\n", endpoint.url()))?;
            endpoint.exited.cancelled().await;
        }
        None => stdio::serve(&mock).await,
    }
    // The test that started the client removes the journal's folder when it is over.
    let is_wanted =
        || args.journal.as_ref().is_none_or(|it| it.exists()) && !launchers::ours_is_gone();
    while args.scenario == Scenario::OutlivesStdin && is_wanted() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    // A test judges all of a client's processes together; one of them may be only a probe.
    if mock.was_asked_for_tools() || args.journal.is_some() {
        return Ok(Outcome::Success);
    }
    let _ = writeln!(
        std::io::stderr(),
        "mcp-smoke mock: the client never called tools/list, or a tool"
    );
    Ok(Outcome::Failure)
}

fn with_host(address: &str) -> String {
    match address.strip_prefix(':').unwrap_or(address).parse::<u16>() {
        Ok(port) => format!("127.0.0.1:{port}"),
        Err(_) => address.to_owned(),
    }
}
