//! Imports the servers of a host's config, such as Claude Desktop's, Cursor's or VS Code's.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::proposal::{Candidate, Proposal, Target};
use super::redact::{Vault, variable_name};

use crate::json::{entries, items};
use crate::lang::kit::manifest::{normalized, relative, word};
use crate::pattern::compiled;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        path: PathBuf,
        cause: std::io::Error,
    },
    // The line is not shown, since it may hold a secret.
    #[error("{} is not JSON: {cause}", path.display())]
    Malformed { path: PathBuf, cause: String },
    #[error("{} has no servers under `mcpServers` or `servers`", .0.display())]
    NoServers(PathBuf),
}

const SERVER_LISTS: [&str; 4] = [
    "/mcpServers",
    "/servers",
    "/mcp/servers",
    "/context_servers",
];

/// `root` is the folder of the new `smoke.toml`, and stands for the host's workspace.
pub fn import(file: &Path, root: &Path) -> Result<Proposal, ImportError> {
    let path = file.to_owned();
    let text = match std::fs::read_to_string(file) {
        Ok(text) => text,
        Err(cause) => return Err(ImportError::Unreadable { path, cause }),
    };
    let text = text.trim_start_matches('\u{feff}');
    let config: Value = match jsonc_parser::parse_to_serde_value(text, &Default::default()) {
        Ok(config) => config,
        Err(error) => {
            return Err(ImportError::Malformed {
                path,
                cause: error.to_string(),
            });
        }
    };
    let lists = SERVER_LISTS
        .iter()
        .filter_map(|pointer| config.pointer(pointer));
    let servers: Vec<_> = lists.flat_map(entries).collect();
    if servers.is_empty() {
        return Err(ImportError::NoServers(path));
    }
    let mut proposal = Proposal::default();
    let mut vault = Vault::default();
    for (name, server) in servers {
        match target(name, server, root, &mut vault) {
            Ok(target) => proposal.candidates.push(Candidate {
                forms: vec![target],
                ..Candidate::default()
            }),
            Err(why) => proposal.notes.push((name.clone(), why)),
        }
    }
    proposal.name_apart(Default::default());
    let text = proposal.added_to(None).unwrap_or_default();
    vault
        .purposes
        .retain(|name, _| text.contains(&format!("${{{name}}}")));
    proposal.variables = vault.purposes;
    Ok(proposal)
}

fn target(name: &str, server: &Value, root: &Path, vault: &mut Vault) -> Result<Target, String> {
    if server["disabled"] == true || server["enabled"] == false {
        return Err("it is disabled".into());
    }
    if server["type"] == "sse" {
        return Err("it uses the deprecated HTTP+SSE transport".into());
    }
    let mut target = Target::new("server", name);
    let name = target.name.clone();
    let dir = server["cwd"]
        .as_str()
        .map(|cwd| normalized(&root.join(translate(cwd, "."))));
    let dir = dir.filter(|dir| dir != root);
    let workspace = if dir.is_some() {
        word(root)
    } else {
        ".".into()
    };
    let text = |value: &Value| match value {
        Value::String(text) => translate(text, &workspace),
        other => other.to_string(),
    };
    let pairs = |key| entries(&server[key]).filter(|(_, value)| !value.is_null());

    let url = ["url", "serverUrl", "httpUrl"]
        .iter()
        .find_map(|key| server.get(key));
    if let Some(command) = server["command"].as_str() {
        if let Some(dir) = dir {
            let inside = dir.starts_with(root);
            target.set(
                "dir",
                if inside {
                    relative(root, &dir)
                } else {
                    word(&dir)
                },
            );
        }
        if !matches!(server["args"], Value::Null | Value::Array(_)) {
            return Err("its `args` is not a list".into());
        }
        let arguments: Vec<_> = items(&server["args"]).map(text).collect();
        let command = translate(command, &workspace);
        // Some hosts take a whole command line.
        let is_line =
            arguments.is_empty() && !command.contains('\\') && !root.join(&command).exists();
        let words = shlex::split(&command)
            .filter(|_| is_line)
            .unwrap_or(vec![command]);
        target.set("build", Vec::<String>::new());
        target.set_run(vault.words(&name, &[words, arguments].concat()));
        let env = pairs("env")
            .map(|(key, value)| (key.clone(), vault.variable(&name, key, &text(value))));
        target.set_table("env", env.collect());
        if server.get("envFile").is_some() {
            target.comment(
                "The host also reads an envFile: export its variables, or add them to `env`.",
            );
        }
    } else if let Some(url) = url {
        target.set("url", vault.url(&name, &text(url)));
        let headers = pairs("headers")
            .map(|(key, value)| (key.clone(), vault.header(&name, key, &text(value))));
        target.set_table("headers", headers.collect());
    } else {
        return Err("it has neither a `command` nor a `url`".into());
    }
    target.comment("It may touch real data, so only its read-only tools are called.");
    target.set("call", "read-only");
    target.fault(root).map_or(Ok(target), Err)
}

/// A host's ways of naming variables into ours.
fn translate(text: &str, workspace: &str) -> String {
    let reference = compiled!(r"\$\{(?:([^{}]*)\})?");
    let translated = reference.replace_all(text, |found: &regex::Captures| {
        let inner = found.get(1).map_or("", |inner| inner.as_str());
        let plain = inner.strip_prefix("env:").unwrap_or(inner);
        match (inner, inner.strip_prefix("input:")) {
            ("workspaceFolder" | "workspaceRoot", _) => workspace.to_owned(),
            ("userHome", _) => "${HOME}".to_owned(),
            ("pathSeparator" | "/", _) => "/".to_owned(),
            (_, Some(id)) => format!("${{{}}}", variable_name(id)),
            _ if compiled!(r"^[A-Za-z_][A-Za-z0-9_]*(:-.*)?$").is_match(plain) => {
                format!("${{{plain}}}")
            }
            _ => format!("${}", &found[0]),
        }
    });
    match translated.strip_prefix("~/") {
        Some(rest) => format!("${{HOME}}/{rest}"),
        None => translated.into_owned(),
    }
}
