//! Successes for the requests of a sandboxed server that no fixture or description answers.

pub mod value;

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::{fs, io};

use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::locked;
use super::reply::Reply;
use crate::files::scratch_folder;
use crate::process::CommandSpec;

/// A server that pages until a page is empty gets an empty one after this many.
const FULL_PAGES: usize = 5;
/// Beyond this many in one call, requests are refused, which ends most loops.
const MOST_REQUESTS: usize = 100;
const READS_FILE: &str = "reads.jsonl";
const MOST_READS: usize = 20_000;

/// The replies that one call gets. By default, each is the generic guess.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guesses {
    /// By route, such as `GET https://api.tides.test/stations/7`. A string is served as it stands.
    pub bodies: BTreeMap<String, Value>,
    /// Whether requests are refused instead.
    pub is_off: bool,
}

impl Guesses {
    /// Another process or another argument puts another id in a path, so a near route will do.
    pub fn body(&self, route: &str) -> Value {
        let near = self.bodies.iter().filter_map(|(known, body)| {
            let (ours, theirs) = (known.split('/'), route.split('/'));
            let is_alike = ours.clone().count() == theirs.clone().count()
                && ours.clone().take(3).eq(theirs.clone().take(3));
            let distance = ours.zip(theirs).filter(|(a, b)| a != b).count();
            is_alike.then_some((distance, body))
        });
        near.min_by_key(|(distance, _)| *distance)
            .map_or_else(value::generic, |(_, body)| body.clone())
    }
}

/// A request without its query.
pub fn route_of(request: &str) -> &str {
    request.split('?').next().unwrap_or(request)
}

/// How a server used a part of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Usage {
    Read,
    Object,
    List,
    Text,
    Number,
    Flag,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Read {
    pub route: String,
    /// The names of members, with `0` for any item of a list.
    pub path: Vec<String>,
    pub usage: Usage,
}

pub struct Guesser {
    state: Mutex<State>,
    /// Where the preloads of a watched process write what it reads.
    folder: TempDir,
}

#[derive(Default)]
struct State {
    guesses: Guesses,
    is_in_call: bool,
    is_watched: bool,
    times_asked: HashMap<String, usize>,
    /// The preloads know a route by its position here.
    watched_routes: Vec<String>,
}

impl Guesser {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            state: Mutex::default(),
            folder: scratch_folder()?,
        })
    }

    pub fn begin_call(&self, guesses: Guesses, is_watched: bool) {
        let mut state = locked(&self.state);
        (state.guesses, state.is_in_call, state.is_watched) = (guesses, true, is_watched);
        state.times_asked.clear();
    }

    /// For the requests that a server makes by itself, as at its start.
    pub fn between_calls(&self, is_off: bool) {
        let bodies = BTreeMap::new();
        self.begin_call(Guesses { bodies, is_off }, false);
        locked(&self.state).is_in_call = false;
    }

    pub(super) fn answers(&self, host: &str) -> bool {
        let state = locked(&self.state);
        !state.guesses.is_off
            && (state.is_in_call || !is_registry(host))
            && state.times_asked.values().sum::<usize>() < MOST_REQUESTS
    }

    pub(super) fn reply(&self, request: &str) -> Reply {
        let (mut state, route) = (locked(&self.state), route_of(request));
        let mut body = state.guesses.body(route);
        let times = state.times_asked.entry(route.to_owned()).or_default();
        *times += 1;
        if *times > FULL_PAGES {
            body = value::emptied(&body);
        }
        if let Value::String(text) = body {
            let kind = match text.starts_with('<') {
                true => "text/html; charset=utf-8",
                false => "text/plain; charset=utf-8",
            };
            return Reply::new(StatusCode::OK, kind, text);
        }
        let mut text = body.to_string();
        if state.is_watched && text.starts_with(['{', '[']) {
            let routes = &mut state.watched_routes;
            let position = routes.iter().position(|known| known == route);
            let position = position.unwrap_or_else(|| {
                routes.push(route.to_owned());
                routes.len() - 1
            });
            // White space names the route to the preloads, and changes nothing for any parser.
            text.insert_str(1, &format!("\t\t{}\t", " ".repeat(position)));
        }
        Reply::new(StatusCode::OK, "application/json", text)
    }

    /// Has the preloads of a sandboxed `command` note what it reads from guessed replies.
    pub fn watch(&self, command: &mut CommandSpec) {
        if let Some(sandbox) = &mut command.sandbox {
            sandbox.writable.push(self.folder.path().into());
        }
        let file = self.folder.path().join(READS_FILE);
        let settings = json!({"file": file.to_string_lossy(), "mark": value::MARK, "unwanted": value::UNWANTED});
        command
            .env
            .insert("MCP_SMOKE_READS".into(), Some(settings.to_string()));
    }

    /// What watched processes have read since the last time.
    pub fn take_reads(&self) -> Vec<Read> {
        let file = self.folder.path().join(READS_FILE);
        // The server can write to this folder, and a link or a pipe is not ours to read.
        let is_plain = file.symlink_metadata().is_ok_and(|found| found.is_file());
        let lines = is_plain.then(|| fs::read_to_string(&file).ok()).flatten();
        let _ = fs::remove_file(file);
        let state = locked(&self.state);
        let read = |line: &str| {
            let (route, path, usage): (usize, _, _) = serde_json::from_str(line).ok()?;
            let route = state.watched_routes.get(route)?.clone();
            Some(Read { route, path, usage })
        };
        let lines = lines.unwrap_or_default();
        lines.lines().take(MOST_READS).filter_map(read).collect()
    }
}

/// Between calls, a request to a package registry only looks for a newer release, as FastMCP does
/// at every start.
pub fn is_registry(host: &str) -> bool {
    ["pypi.org", "registry.npmjs.org"].contains(&host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_with_another_id_gets_the_same_body_after_a_round_trip() {
        let bodies = [
            ("GET https://a.test/notes/7", json!({"note": 1})),
            ("GET https://a.test/users/7", json!([2])),
        ];
        let guesses = Guesses {
            bodies: BTreeMap::from(bodies.map(|(route, body)| (route.to_owned(), body))),
            is_off: false,
        };
        let guesses: Guesses = serde_json::from_value(json!(guesses)).unwrap();
        assert_eq!(guesses.body("GET https://a.test/users/8"), json!([2]));
        for other in ["PUT https://a.test/users/7", "GET https://b.test/users/7"] {
            assert_eq!(guesses.body(other), value::generic());
        }
    }
}
