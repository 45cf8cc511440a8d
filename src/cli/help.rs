//! The top-level help, whose commands are grouped by purpose, and the headings that flags share.

use clap::Command;

pub const CALLS: &str = "Which tools are called";
pub const SANDBOX: &str = "Sandbox";
pub const CHECKS: &str = "What is checked";
pub const HTTP: &str = "Servers over HTTP";
pub const BUILDS: &str = "Builds";
pub const TARGETS: &str = "Which targets run";

const GROUPS: [(&str, &[&str]); 5] = [
    ("Try one program", &["check", "check-client"]),
    ("Test a repository", &["init", "smoke", "list", "doctor"]),
    ("Read the results", &["explain", "report"]),
    ("Work with hosts and clients", &["serve", "mock", "record"]),
    ("Editors and shells", &["schema", "completions"]),
];

const EXAMPLES: &str = "\
Examples:
  mcp-smoke check --sandbox -- python server.py   call every tool of one server, confined
  mcp-smoke init --probe                          write smoke.toml, with a first test
  mcp-smoke smoke                                 build and test what it names
  mcp-smoke smoke --packaged                      test what users would install
  mcp-smoke help check                            the flags of a command";

pub fn grouped(command: Command) -> Command {
    let styles = command.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n\n");
    for (heading, names) in GROUPS {
        template += &format!("{header}{heading}:{header:#}\n");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            template += &format!("  {literal}{name:<12}{literal:#}  {about}\n");
        }
        template += "\n";
    }
    template += &format!("{header}Options:{header:#}\n{{options}}{{after-help}}");
    command.help_template(template).after_help(EXAMPLES)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_one_group_with_its_summary() {
        let command = crate::cli::Cli::command();
        let help = grouped(command.clone()).render_help().to_string();
        for it in command.get_subcommands().filter(|it| !it.is_hide_set()) {
            let line = format!("  {:<12}  {}\n", it.get_name(), it.get_about().unwrap());
            assert_eq!(help.matches(&line).count(), 1, "{line}in {help}");
        }
    }
}
