//! `check-client`: test one client against the mock, with no config.

use std::time::Duration;

use super::output::OutputArgs;
use super::{CommandResult, invocation, known_check};
use crate::checks::client::ClientRun;
use crate::config::{SERVER_PLACEHOLDERS, parse_timeout};
use crate::mock::Scenario;
use crate::process::CommandSpec;
use crate::runner::{Options, Standalone};
use crate::secrets::Redactor;

/// Test one client against the mock server, with no config
#[derive(clap::Args)]
#[command(after_help = "In the command, these stand for the mock server:
  {server}                  the path of an executable that starts it
  {server.py}, {server.js}  the path of a script that does
  {config}                  the path of a host's config that lists it in mcpServers
  {url}                     its Streamable HTTP address

Examples:
  mcp-smoke check-client -- python client.py {server.py}
  mcp-smoke check-client --deep -- node build/index.js --url {url}
  mcp-smoke check-client --scenario pagination --stdin quit -- ./client {server}")]
pub struct Args {
    /// Run every scenario but `silent`
    #[arg(long)]
    deep: bool,
    /// Run just these scenarios, or with --deep these too. Repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    scenario: Vec<Scenario>,
    /// A line to type to the client. Repeatable. Its stdin is then closed
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    stdin: Vec<String>,
    /// The limit on each whole run of the client
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_timeout)]
    timeout: Duration,
    /// Silence a check; the report says so. Repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = known_check)]
    ignore: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
    /// The client's command, with a placeholder for the server
    #[arg(required = true, last = true, value_name = "CMD")]
    command: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the command does not tell the client where the mock server is; add one of {}\nfor example: mcp-smoke check-client -- python client.py {{server}}", SERVER_PLACEHOLDERS.join(", "))]
struct NoPlaceholder;

fn has_placeholder(text: &str) -> bool {
    SERVER_PLACEHOLDERS.iter().any(|it| text.contains(it))
}

pub async fn run(args: Args) -> CommandResult {
    if !args.command.iter().any(|word| has_placeholder(word)) {
        return Err(NoPlaceholder.into());
    }
    let output = args.output.open()?;
    let scenarios = match (args.deep, args.scenario.as_slice()) {
        (true, named) => [&Scenario::deep(), named].concat(),
        (false, []) => vec![Scenario::Basic],
        (false, named) => named.to_vec(),
    };
    let stdin: String = args
        .stdin
        .iter()
        .map(|line| format!("{}\n", line.strip_suffix('\n').unwrap_or(line)))
        .collect();
    let redactor = Redactor::for_command(&args.command);
    let named = args.command.iter().filter(|word| !has_placeholder(word));
    let name = invocation::name_of(named, &redactor);
    let command = CommandSpec::new(args.command, "");
    let run = ClientRun {
        command: &command,
        stdin: &stdin,
        timeout: args.timeout,
    };
    output.expect(&redactor, None);
    let check = Standalone {
        name,
        rerun: invocation::whole(&redactor),
        options: Options {
            keep_transcripts: output.wants_transcripts(),
            ..Options::default()
        },
        ignore: &args.ignore,
        redactor: &redactor,
        on_event: &|event| output.event(event),
    };
    let report = check.client(&run, &scenarios).await;
    output.finish(&report)
}
