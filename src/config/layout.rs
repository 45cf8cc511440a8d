//! Which key belongs in which table, for the parser and for editors alike.

use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Value, json};
use toml::de::{DeTable, DeValue};

use super::error::Problem;
use super::file::File;
use crate::text::{did_you_mean, nearest};

const COMMON: &[&str] = &[
    "name",
    "dir",
    "lang",
    "build",
    "run",
    "inputs",
    "env",
    "unset",
    "timeout",
    "ignore",
    "sdk_versions",
    "packaged",
    "sandbox",
];
const SERVER_ONLY: &[&str] = &[
    "url",
    "headers",
    "oauth",
    "unix_socket",
    "upstream",
    "expect_tools",
    "args",
    "call",
    "except",
    "hosts",
    "writable",
    "services",
    "ports",
    "seed",
    "setup",
    "test",
    "era",
    "snapshot",
    "parity",
];
const CLIENT_ONLY: &[&str] = &["stdin", "chat", "standalone", "contains"];
const UNSHAREABLE: &[&str] = &["name", "snapshot"];
const TOP_LEVEL: &[&str] = &[
    "exclude", "defaults", "upstream", "service", "server", "client",
];

/// What other tools' configs call our keys.
const FOREIGN_NAMES: [(&str, &str); 10] = [
    ("command", "run"),
    ("cmd", "run"),
    ("tests", "test"),
    ("tool", "call"),
    ("cwd", "dir"),
    ("path", "dir"),
    ("tools", "expect_tools"),
    ("arguments", "args"),
    ("mcpServers", "server"),
    ("mcp_servers", "server"),
];

fn keys_of(table: &str) -> Vec<&'static str> {
    match table {
        "server" => [COMMON, SERVER_ONLY].concat(),
        "client" => [COMMON, CLIENT_ONLY].concat(),
        _ => {
            let mut keys = [COMMON, SERVER_ONLY, CLIENT_ONLY].concat();
            keys.retain(|key| !UNSHAREABLE.contains(key));
            keys
        }
    }
}

pub(super) fn read(text: &str) -> Result<File, Problem> {
    let document = DeTable::parse(text).map_err(|error| syntax_problem(&error, text))?;
    for (key, value) in document.get_ref() {
        let name: &str = key.get_ref();
        let wrong = |message: String| Err(Problem::new(key.span(), message));
        match (name, value.get_ref()) {
            ("exclude", _) | ("upstream" | "service", DeValue::Table(_)) => {}
            ("services", DeValue::Table(_)) => return wrong(unknown_key(name, TOP_LEVEL)),
            ("upstream" | "service", _) => {
                return wrong(format!("write [{name}.NAME] for each {name}"));
            }
            ("defaults", DeValue::Table(table)) => check_keys(name, table)?,
            ("defaults", _) => return wrong("write [defaults], in single brackets".into()),
            ("server" | "client", DeValue::Array(items)) if items.iter().all(is_table) => {
                for table in items.iter().filter_map(|item| item.get_ref().as_table()) {
                    check_keys(name, table)?;
                }
            }
            ("server" | "client", _) => return wrong(double_brackets(name)),
            _ if keys_of("server").contains(&name) || CLIENT_ONLY.contains(&name) => {
                return wrong(format!(
                    "`{name}` belongs below a [[server]], [[client]] or [defaults] line"
                ));
            }
            _ => return wrong(unknown_key(name, TOP_LEVEL)),
        }
    }
    File::deserialize(toml::Deserializer::from(document))
        .map_err(|error| Problem::new(error.span().unwrap_or_default(), reword(error.message())))
}

fn is_table(value: &toml::Spanned<DeValue>) -> bool {
    value.get_ref().is_table()
}

fn double_brackets(name: &str) -> String {
    format!("write [[{name}]], in double brackets, above each {name}")
}

fn syntax_problem(error: &toml::de::Error, text: &str) -> Problem {
    let span = error.span().unwrap_or_default();
    let (before, rest) = text.split_at_checked(span.start).unwrap_or_default();
    let line = before.rsplit('\n').next().unwrap_or_default();
    let message = match text.get(span.clone()) {
        Some(name @ ("server" | "client")) if line.trim_start().starts_with('[') => {
            double_brackets(name)
        }
        _ if rest.starts_with(['“', '”', '‘', '’']) => "TOML needs straight quotes".into(),
        _ if rest.starts_with('\u{a0}') => "this is a no-break space; type a plain one".into(),
        _ if line.ends_with('\\') => {
            format!(
                "{}; a backslash is plain in 'single quotes'",
                error.message()
            )
        }
        _ => error.message().to_owned(),
    };
    Problem::new(span, message)
}

fn check_keys(table_name: &str, table: &DeTable) -> Result<(), Problem> {
    let allowed = keys_of(table_name);
    for (key, value) in table {
        let name: &str = key.get_ref();
        let message = match name {
            "args" if value.get_ref().is_array() => {
                "`args` holds arguments for tools, as in args.TOOL = { … }; \
                 a command's arguments go in `run`"
                    .into()
            }
            "test" if table_name != "client" && value.get_ref().is_table() => {
                format!("write [[{table_name}.test]], in double brackets, above each test")
            }
            _ if allowed.contains(&name) => continue,
            _ if table_name == "defaults" && UNSHAREABLE.contains(&name) => {
                format!("targets cannot share `{name}`; set it on each")
            }
            "exclude" => "`exclude` belongs at the top of the file, above every table".into(),
            "upstream" => "a client's upstream goes in its `chat` table".into(),
            _ if SERVER_ONLY.contains(&name) => format!("`{name}` is a key of servers only"),
            _ if CLIENT_ONLY.contains(&name) => format!("`{name}` is a key of clients only"),
            _ => unknown_key(name, &allowed),
        };
        return Err(Problem::new(key.span(), message));
    }
    Ok(())
}

fn unknown_key(key: &str, allowed: &[&str]) -> String {
    let foreign = FOREIGN_NAMES
        .into_iter()
        .find(|(theirs, ours)| *theirs == key && allowed.contains(ours));
    let meant = foreign.map(|(_, ours)| ours);
    match meant.or_else(|| nearest(key, allowed.iter().copied())) {
        Some(meant) => format!("unknown key `{key}`; did you mean `{meant}`?"),
        None => format!("unknown key `{key}`; the keys are {}", allowed.join(", ")),
    }
}

/// Serde's messages in TOML's terms, with a suggestion where it lists the alternatives.
fn reword(message: &str) -> String {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    match quoted.as_slice() {
        [key, allowed @ ..] if message.starts_with("unknown field") => unknown_key(key, allowed),
        [value, allowed @ ..] if message.starts_with("unknown variant") => format!(
            "`{value}` is not one of {}{}",
            allowed.join(", "),
            did_you_mean(value, allowed.iter().copied())
        ),
        [key] if message.starts_with("missing field") => format!("this table needs `{key}`"),
        _ => message
            .replace("invalid type: sequence", "found a list")
            .replace("invalid type: map", "found a table")
            .replace("invalid type:", "found")
            .replace("expected a sequence", "expected a list")
            .replace("expected a map", "expected a table"),
    }
}

/// The JSON Schema of `smoke.toml`, in draft 7, which TOML editors read.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value();
    drop_nulls(&mut schema);
    for (table, pointer) in [
        ("defaults", "/properties/defaults"),
        ("server", "/properties/server/items"),
        ("client", "/properties/client/items"),
    ] {
        let entry = schema.pointer_mut(pointer).expect("`File` has this table");
        let allowed = keys_of(table);
        if let Some(properties) = entry["properties"].as_object_mut() {
            properties.retain(|key, _| allowed.contains(&key.as_str()));
        }
        if allowed.contains(&"name") {
            entry["required"] = json!(["name"]);
        }
    }
    schema
}

/// An optional key is left out in TOML, which has no null for an editor to offer.
fn drop_nulls(schema: &mut Value) {
    match schema {
        Value::Array(items) => {
            items.retain(|item| item != "null" && item["type"] != "null");
            items.iter_mut().for_each(drop_nulls);
        }
        Value::Object(members) => members.values_mut().for_each(drop_nulls),
        _ => {}
    }
}
