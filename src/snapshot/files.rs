//! A snapshot as named JSON documents.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Origin, Sample, Snapshot};
use crate::mcp::Revision;
use crate::mcp::lists::{LISTS, List};
use crate::text::words;

pub const FORMAT: u64 = 1;
pub const VERSION: &str = "VERSION";
const OPENING: &str = "opening.json";
const NOTIFICATIONS: &str = "notifications.json";
const RESULT: &str = "result.";
const LONGEST_NAME: usize = 64;

/// The `VERSION` file. Its list of files says which ones are ours to replace or remove.
#[derive(Serialize, Deserialize)]
pub struct Version {
    format: u64,
    server: Option<String>,
    version: Option<String>,
    revision: String,
    written_by: Origin,
    pub files: Vec<String>,
}

pub fn encode(snapshot: &Snapshot) -> BTreeMap<String, Value> {
    let mut files = BTreeMap::from([(OPENING.to_owned(), snapshot.opening.clone())]);
    for list in &LISTS {
        if let Some(items) = snapshot.lists.get(list.method) {
            files.insert(list_file(list), json!(items));
        }
    }
    if !snapshot.notifications.is_empty() {
        files.insert(NOTIFICATIONS.to_owned(), json!(snapshot.notifications));
    }
    for (tool, mut samples) in snapshot.samples_by_tool() {
        samples.sort_by_cached_key(|sample| sample.arguments.to_string());
        for (earlier, sample) in samples.into_iter().enumerate() {
            let document = json!({
                "tool": tool,
                "revision": sample.revision.as_str(),
                "arguments": sample.arguments,
                "result": sample.result,
            });
            files.insert(result_file(tool, earlier), document);
        }
    }
    let server = |field| snapshot.opening["serverInfo"][field].as_str();
    let version = Version {
        format: FORMAT,
        server: server("name").map(str::to_owned),
        version: server("version").map(str::to_owned),
        revision: snapshot.revision.to_string(),
        written_by: snapshot.origin,
        files: files.keys().cloned().collect(),
    };
    files.insert(VERSION.to_owned(), json!(version));
    files
}

fn list_file(list: &List) -> String {
    format!("{}.json", words(list.field).join("-"))
}

fn is_plain(letter: char) -> bool {
    matches!(letter, 'a'..='z' | '0'..='9' | '_' | '-')
}

/// Readable, and distinct even where letter case is not.
fn result_file(tool: &str, earlier: usize) -> String {
    let lower = tool.to_ascii_lowercase();
    let letters = lower.chars().map(|it| if is_plain(it) { it } else { '_' });
    let mut name: String = letters.take(LONGEST_NAME).collect();
    if name != tool {
        name = format!("{name}.{}", &blake3::hash(tool.as_bytes()).to_hex()[..16]);
    }
    match earlier {
        0 => format!("{RESULT}{name}.json"),
        _ => format!("{RESULT}{name}.{}.json", earlier + 1),
    }
}

fn revision(text: &str) -> Result<Revision, String> {
    Revision::parse(text).ok_or_else(|| format!("`{text}` is not a known revision"))
}

impl Version {
    /// Gives a snapshot with nothing in it yet.
    pub fn decode(document: Value) -> Result<(Self, Snapshot), String> {
        let version: Self = serde_json::from_value(document).map_err(|it| it.to_string())?;
        if version.format != FORMAT {
            return Err(format!("there is no format {}", version.format));
        }
        if let Some(name) = version.files.iter().find(|name| !is_ours(name)) {
            return Err(format!("`{name}` is not the name of a snapshot file"));
        }
        if !version.files.iter().any(|name| name == OPENING) {
            return Err(format!("`files` lacks {OPENING}"));
        }
        let snapshot = Snapshot {
            origin: version.written_by,
            revision: revision(&version.revision)?,
            opening: Value::Null,
            lists: BTreeMap::new(),
            samples: Vec::new(),
            notifications: BTreeMap::new(),
        };
        Ok((version, snapshot))
    }
}

fn is_ours(name: &str) -> bool {
    let result = (name.strip_prefix(RESULT)).and_then(|rest| rest.strip_suffix(".json"));
    [OPENING, NOTIFICATIONS].contains(&name)
        || LISTS.iter().any(|list| list_file(list) == name)
        || result.is_some_and(|stem| stem.chars().all(|it| it == '.' || is_plain(it)))
}

/// Adds the file called `name` to `snapshot`.
pub fn decode(name: &str, document: Value, snapshot: &mut Snapshot) -> Result<(), String> {
    let list = LISTS.iter().find(|list| list_file(list) == name);
    match (list, document) {
        (Some(list), Value::Array(items)) => {
            if let Some(at) = items.iter().position(|item| !item[list.key].is_string()) {
                return Err(format!("item {} has no `{}`", at + 1, list.key));
            }
            snapshot.lists.insert(list.method.to_owned(), items);
        }
        (Some(_), _) => return Err("expected an array".to_owned()),
        (None, Value::Object(fields)) if name == OPENING => snapshot.opening = fields.into(),
        (None, Value::Object(fields)) if name == NOTIFICATIONS => {
            snapshot.notifications = fields.into_iter().collect();
        }
        (None, mut call @ Value::Object(_)) => {
            let (arguments, result) = (call["arguments"].take(), call["result"].take());
            let (Some(tool), Some(spoken), true) = (
                call["tool"].as_str(),
                call["revision"].as_str(),
                arguments.is_object() && result.is_object(),
            ) else {
                return Err("expected `tool`, `revision`, `arguments` and `result`".to_owned());
            };
            snapshot.samples.push(Sample {
                tool: tool.to_owned(),
                revision: revision(spoken)?,
                arguments,
                result,
            });
        }
        (None, _) => return Err("expected an object".to_owned()),
    }
    Ok(())
}
