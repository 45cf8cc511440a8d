//! `completions`: a script that completes commands and flags in a shell.

use clap::CommandFactory;

use super::{Cli, CommandResult, print};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(mcp-smoke completions bash)
  mcp-smoke completions zsh > ~/.zfunc/_mcp-smoke
  mcp-smoke completions fish > ~/.config/fish/completions/mcp-smoke.fish")]
pub struct Args {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub async fn run(args: Args) -> CommandResult {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "mcp-smoke", &mut script);
    print(String::from_utf8(script)?)
}
