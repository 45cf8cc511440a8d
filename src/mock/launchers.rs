//! The files behind `{server}`, `{server.py}`, `{server.js}` and `{config}`, and their way into a command.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde_json::json;

use crate::config::{Quoting, scan_quoting};
use crate::process::CommandSpec;
use crate::text::shell_line;

pub const URL: &str = "{url}";
const CONFIG: &str = "{config}";
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

/// By the name that both the placeholder and the file have.
const LAUNCHERS: [(&str, &str); 3] = [
    ("server", include_str!("../../helpers/launchers/server.sh")),
    (
        "server.py",
        include_str!("../../helpers/launchers/server.py"),
    ),
    (
        "server.js",
        include_str!("../../helpers/launchers/server.js"),
    ),
];

/// Whether the client starts its server, rather than being given an address.
pub fn are_used_by(client: &CommandSpec) -> bool {
    client.mentions(CONFIG)
        || (LAUNCHERS.iter()).any(|(name, _)| client.mentions(&format!("{{{name}}}")))
}

/// Whether this process was started by `server.js`, which has since been killed.
pub fn ours_is_gone() -> bool {
    if let Ok(launcher) = std::env::var("MCP_SMOKE_LAUNCHER") {
        return launcher != std::os::unix::process::parent_id().to_string();
    }
    false
}

/// `client`, pointed at launchers in `folder` that run this program with `arguments`.
pub fn install(
    mut client: CommandSpec,
    folder: &Path,
    arguments: &[&str],
) -> io::Result<CommandSpec> {
    let program = std::env::current_exe()?;
    let program = program.to_string_lossy();
    let words = [&[&*program], arguments].concat();
    for (name, template) in LAUNCHERS {
        let text = match name {
            "server" => template.replace("mcp-smoke mock", &shell_line(&words)),
            _ => template.replace(r#"["mcp-smoke", "mock"]"#, &serde_json::to_string(&words)?),
        };
        let path = folder.join(name);
        write_private(&path, 0o700, &text)?;
        client = fill(client, &format!("{{{name}}}"), &path.to_string_lossy());
    }
    let entry = json!({"command": folder.join("server").to_string_lossy(), "args": [], "env": {}});
    let path = folder.join("config.json");
    write_private(
        &path,
        0o600,
        &json!({"mcpServers": {"mock": entry}}).to_string(),
    )?;
    Ok(fill(client, CONFIG, &path.to_string_lossy()))
}

pub(super) fn write_private(path: &Path, mode: u32, text: &str) -> io::Result<()> {
    let mut options = fs::File::options();
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    let mut file = options.write(true).create_new(true).open(path)?;
    file.write_all(text.as_bytes())
}

/// As [`CommandSpec::filled`], but in the script of `sh -c` the value stays one word.
pub fn fill(command: CommandSpec, placeholder: &str, value: &str) -> CommandSpec {
    let script = script_position(&command.argv)
        .map(|at| (at, fill_script(&command.argv[at], placeholder, value)));
    let mut command = command.filled(placeholder, value);
    if let Some((at, script)) = script {
        command.argv[at] = script;
    }
    command
}

fn script_position(argv: &[String]) -> Option<usize> {
    let is_shell = |word: &String| SHELLS.iter().any(|shell| Path::new(word).ends_with(shell));
    let is_command_flag =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let shell = argv.iter().position(is_shell)?;
    let flag = (shell + 1..argv.len()).find(|at| is_command_flag(&argv[*at]))?;
    (flag + 1..argv.len()).find(|at| !argv[*at].starts_with('-'))
}

fn fill_script(script: &str, placeholder: &str, value: &str) -> String {
    let word = shell_line(&[value]);
    let (mut filled, mut copied) = (String::new(), 0);
    for (at, _, quoting) in scan_quoting(script) {
        // `${url}` is the shell's own.
        if !script[at..].starts_with(placeholder) || script[..at].ends_with(['$', '\\']) {
            continue;
        }
        let quote = match quoting {
            _ if word == value => "",
            Quoting::Single => "'",
            Quoting::Double => "\"",
            Quoting::Bare | Quoting::Escaped => "",
        };
        filled.extend([&script[copied..at], quote, &word, quote]);
        copied = at + placeholder.len();
    }
    filled + &script[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_path_stays_one_word_however_a_script_quotes_it() {
        let script =
            r#"server=s; printf '[%s]' {server} "a {server}" 'b {server}' ${server} "$1" "$IN""#;
        let command = CommandSpec::new(["env", "sh", "-ec", script, "sh", "--x={server}"], "")
            .with_env("IN", "{server}");
        for path in ["/plain", r#"/it's a "$path" `x`\"#] {
            let output = crate::process::output(&fill(command.clone(), "{server}", path))
                .await
                .unwrap();
            assert_eq!(
                output.stdout,
                format!("[{path}][a {path}][b {path}][s][--x={path}][{path}]")
            );
        }
    }
}
