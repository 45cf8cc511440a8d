//! `schema`: the JSON Schema of `smoke.toml`, for editors.

use super::{CommandResult, print};
use crate::config;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcp-smoke schema > smoke.schema.json

Then start smoke.toml with this line:
  #:schema ./smoke.schema.json")]
pub struct Args {}

pub async fn run(_: Args) -> CommandResult {
    print(format!("{:#}\n", config::json_schema()))
}
