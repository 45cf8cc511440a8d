//! `check`: tests one server, with no config.

use std::path::PathBuf;

use serde_json::Value;

use super::depth::Depth;
use super::output::OutputArgs;
use super::{CommandResult, help, invocation, known_check};
use crate::config::{self, Server};
use crate::net;
use crate::process::CommandSpec;
use crate::runner::Standalone;
use crate::secrets::{Redactor, secrets_of_arguments, secrets_of_header, secrets_of_url};

const EXAMPLES: &str = r#"Examples:
  mcp-smoke check --sandbox -- python server.py
  mcp-smoke check --sandbox --env 'STORE={tmp}/notes.json' -- node dist/index.js
  mcp-smoke check --deep --args 'get_alerts={"state":"CA"}' -- node build/index.js
  mcp-smoke check --url https://example.com/mcp --header 'Authorization: Bearer ${TOKEN}'
  mcp-smoke check --url https://example.com/mcp --oauth
  mcp-smoke check --url 'http://127.0.0.1:{port}/mcp' -- ./server --port '{port}'"#;

/// Test one server, with no config
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The command that starts the server
    #[arg(last = true, value_name = "CMD", required_unless_present_any = ["url", "unix_socket"])]
    command: Vec<String>,
    /// A variable for the server; {tmp} is a fresh folder, here and in CMD. Repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Arguments for a tool that you vouch for. Repeatable
    #[arg(long, value_name = "TOOL=JSON", value_parser = tool_arguments, help_heading = help::CALLS)]
    args: Vec<(String, Value)>,
    /// A file or folder that the server may change in the sandbox. Repeatable
    #[arg(long, value_name = "PATH", help_heading = help::SANDBOX)]
    writable: Vec<PathBuf>,
    /// A loopback port that the server may reach from the sandbox; its data must be disposable. Repeatable
    #[arg(long = "port", value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..), help_heading = help::SANDBOX)]
    ports: Vec<u16>,
    /// A tool that must not be called, and why. Repeatable
    #[arg(long, value_name = "TOOL[=REASON]", help_heading = help::CALLS)]
    except: Vec<String>,
    /// Compare with the snapshot in this folder
    #[arg(long, value_name = "DIR", required_if_eq("update_snapshots", "true"), help_heading = help::CHECKS)]
    snapshot: Option<PathBuf>,
    /// Silence a check. Repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = known_check, help_heading = help::CHECKS)]
    ignore: Vec<String>,
    #[command(flatten)]
    depth: Depth,
    /// Its Streamable HTTP endpoint. With a command, {port} in both is a free port
    #[arg(long, help_heading = help::HTTP)]
    url: Option<String>,
    /// An HTTP header; ${NAME} comes from the environment. Repeatable
    #[arg(long = "header", value_name = "NAME: VALUE", help_heading = help::HTTP)]
    headers: Vec<String>,
    /// Log in when the server asks for a token
    #[arg(long, requires = "url", help_heading = help::HTTP)]
    oauth: bool,
    /// Log in as this client; ${NAME} comes from the environment
    #[arg(long, value_name = "ID[:SECRET]", requires = "url", help_heading = help::HTTP)]
    oauth_client: Option<String>,
    /// Reach HTTP through this socket [default URL: http://localhost/mcp]
    #[arg(long, value_name = "PATH", help_heading = help::HTTP)]
    unix_socket: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

fn tool_arguments(text: &str) -> Result<(String, Value), String> {
    let (tool, json) = text
        .split_once('=')
        .ok_or("expected TOOL=JSON, such as 'get_alerts={\"state\":\"CA\"}'")?;
    match serde_json::from_str(json) {
        Ok(arguments @ Value::Object(_)) => Ok((tool.trim().to_owned(), arguments)),
        Ok(_) => Err("the arguments must be a JSON object".into()),
        Err(error) => Err(format!(
            "the arguments are not JSON ({error}); put the whole value in single quotes"
        )),
    }
}

impl Args {
    fn url(&self) -> Result<Option<String>, String> {
        let Some(url) = self
            .url
            .as_deref()
            .or(self.unix_socket.as_ref().map(|_| "http://localhost/mcp"))
        else {
            return if self.headers.is_empty() {
                Ok(None)
            } else {
                Err("--header needs --url".into())
            };
        };
        if url.contains(net::PORT) && self.command.is_empty() {
            return Err("{port} in --url needs a command after -- that starts the server".into());
        }
        match net::parse_unfilled(url) {
            Ok(parsed) if ["http", "https"].contains(&parsed.scheme()) => Ok(Some(url.to_owned())),
            _ => Err(
                "--url must be a whole http or https address, such as http://127.0.0.1:8000/mcp"
                    .into(),
            ),
        }
    }

    fn command(&self) -> Result<Option<CommandSpec>, &'static str> {
        let mut command = CommandSpec::new(&self.command, "");
        for text in &self.env {
            // Not by clap, whose error would repeat a secret.
            let named = text.split_once('=').filter(|(name, _)| !name.is_empty());
            let (name, value) = named.ok_or("--env is written NAME=VALUE")?;
            command = command.with_env(name, value);
        }
        match (self.command.is_empty(), self.env.is_empty()) {
            (true, false) => Err("--env needs a command after -- that starts the server"),
            (is_remote, _) => Ok((!is_remote).then_some(command)),
        }
    }

    /// The URL, or the command without its folders.
    fn name(&self, redactor: &Redactor) -> String {
        match &self.unix_socket {
            _ if !self.command.is_empty() => invocation::name_of(&self.command, redactor),
            Some(socket) => socket.display().to_string(),
            None => redactor.text(self.url.as_deref().unwrap_or_default()),
        }
    }
}

pub async fn run(args: Args) -> CommandResult {
    let server = Server {
        url: args.url()?,
        has_command: !args.command.is_empty(),
        // Not by clap, whose error would repeat the value.
        headers: args
            .headers
            .iter()
            .map(|header| config::parse_header(header))
            .collect::<Result<_, _>>()?,
        oauth: match &args.oauth_client {
            Some(text) => Some(config::OAuth::from_flag(text)?),
            None => args.oauth.then(Default::default),
        },
        unix_socket: args.unix_socket.clone(),
        args: args.args.iter().cloned().collect(),
        except: args
            .except
            .iter()
            .map(|text| {
                let (tool, reason) = text.split_once('=').unwrap_or((text, "by --except"));
                (tool.trim().to_owned(), reason.to_owned())
            })
            .collect(),
        writable: args.writable.clone(),
        ports: args.ports.clone(),
        snapshot: args.snapshot.clone(),
        ..Server::default()
    };
    let redactor = Redactor::for_command(&[&args.env[..], &args.command].concat());
    redactor.learn(
        server
            .headers
            .iter()
            .flat_map(|(_, value)| secrets_of_header(value)),
    );
    redactor.learn(
        server
            .oauth
            .iter()
            .filter_map(|it| it.client_secret.clone()),
    );
    redactor.learn(server.url.iter().flat_map(|url| secrets_of_url(url)));
    redactor.learn(server.args.values().flat_map(secrets_of_arguments));
    let command = args.command()?;
    let output = args.output.open()?;
    output.expect(&redactor, None);
    let check = Standalone {
        name: args.name(&redactor),
        rerun: invocation::whole(&redactor),
        options: args.depth.options(output.wants_transcripts()),
        ignore: &args.ignore,
        redactor: &redactor,
        on_event: &|event| output.event(event),
    };
    let report = check.server(&server, command.as_ref()).await;
    output.finish(&report)
}
