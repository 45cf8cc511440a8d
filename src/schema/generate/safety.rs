//! Keeps arguments away from real hosts, and from files outside the scratch folder.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use url::{Host, Url};

use super::names::Slot;
use super::{Hints, Knowledge};

const REAL_HOST: &str = "its schema allows no example address, and a real host is never contacted";
const REAL_PATH: &str = "its schema allows no path in a scratch folder, and the tool may write";
const USERS_FILE: &str = "its schema allows no path but that of a file of yours";
const NETWORK_SCHEMES: [&str; 5] = ["http", "https", "ws", "wss", "ftp"];

/// Why `value` must not be sent, if it must not.
pub fn objection(
    value: &Value,
    slot: &Slot,
    hints: &Hints,
    knowledge: &dyn Knowledge,
) -> Option<&'static str> {
    let within = |part, slot: &Slot| objection(part, slot, hints, knowledge);
    let may_write = !hints.read_only && !knowledge.is_confined();
    match value {
        Value::Array(items) => items.iter().find_map(|item| within(item, slot)),
        Value::Object(map) => map
            .iter()
            .find_map(|(name, field)| within(field, &slot.property(name))),
        Value::String(text) if reaches_a_host(text, slot) => Some(REAL_HOST),
        Value::String(text) if may_write && leaves_scratch(text, slot, hints) => Some(REAL_PATH),
        Value::String(text) if knowledge.forbids(text, slot) => Some(USERS_FILE),
        _ => None,
    }
}

fn reaches_a_host(text: &str, slot: &Slot) -> bool {
    let urls = text
        .split_whitespace()
        .filter_map(|word| Url::parse(word).ok());
    let mut urls = urls.filter(Url::has_host).peekable();
    if urls.peek().is_some() {
        return urls.any(|url| {
            is_real(
                url.host_str().unwrap_or_default(),
                NETWORK_SCHEMES.contains(&url.scheme()),
            )
        });
    }
    if let Ok(address) = text.parse::<std::net::Ipv6Addr>() {
        return is_real(&format!("[{address}]"), true);
    }
    let after_user = text.rsplit('@').next().unwrap_or_default();
    let host = after_user.split([':', '/']).next().unwrap_or_default();
    (slot.names_a_host() || text.contains('@')) && is_real(host, false)
}

/// Whether `host` lies outside the names and ranges that are reserved for documentation.
/// A single word is taken for a host only where it is `certain` to be one.
fn is_real(host: &str, certain: bool) -> bool {
    match Host::parse(host) {
        Ok(Host::Domain(name)) => {
            let reserved = [
                "example.com",
                "example.org",
                "example.net",
                "example",
                "invalid",
            ];
            let within = |zone: &&str| format!(".{name}").ends_with(&format!(".{zone}"));
            (certain || name.contains('.') || name == "localhost") && !reserved.iter().any(within)
        }
        Ok(Host::Ipv4(address)) => !address.is_documentation(),
        Ok(Host::Ipv6(address)) => address.segments()[..2] != [0x2001, 0xdb8],
        Err(_) => false,
    }
}

fn leaves_scratch(text: &str, slot: &Slot, hints: &Hints) -> bool {
    let file = Url::parse(text).ok().filter(|url| url.scheme() == "file");
    let looks_like_path = file.is_some()
        || ["~/", "./", "../", "/"]
            .iter()
            .any(|start| text.starts_with(start))
            && !slot.points_into_a_document()
        || text.get(1..3) == Some(":\\");
    let path = file
        .and_then(|url| url.to_file_path().ok())
        .unwrap_or_else(|| PathBuf::from(text));
    (looks_like_path || slot.path_kind(hints).is_some()) && !lies_in(&path, hints.scratch)
}

fn lies_in(path: &Path, folder: &Path) -> bool {
    let inside = path.strip_prefix(folder);
    inside.is_ok_and(|rest| rest.components().all(|part| part != Component::ParentDir))
}
