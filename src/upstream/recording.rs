//! Relayed traffic, kept in memory until the run has ended well and then written as fixtures.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::CONTENT_ENCODING;
use serde_json::{Value, json};

use super::UpstreamError;
use super::fixture::{Fixture, FixtureFile, Fixtures, StoredRequest, StoredResponse, to_table};
use super::key::Key;
use super::relay::Relayed;
use super::reply::{BODY_LIMIT, Reply, has_type, is_outage};
use crate::files::draft_beside;
use crate::secrets::Redactor;

const TOTAL_LIMIT: usize = 256 << 20;
/// A fixture wraps the body in three levels, and must stay within the parser's 128.
const DEEPEST_JSON: usize = 120;
const LONGEST_NAME: usize = 80;

/// For each request, with its credentials masked, the responses in order.
pub type Recorded = BTreeMap<Key, Vec<StoredResponse>>;

#[derive(Default)]
pub struct Recording {
    /// Unmasked, since a secret may only be known for one later on.
    heard: Vec<Heard>,
    pass: usize,
    bytes: usize,
}

struct Heard {
    pass: usize,
    key: Key,
    answer: Answer,
}

enum Answer {
    Outage,
    Unrecordable(String),
    Kept(Reply),
}

pub struct Slot(usize);

impl Recording {
    pub fn next_pass(&mut self) {
        self.pass += 1;
    }

    /// A request that is never finished counts as an outage.
    pub fn begin(&mut self, key: Key) -> Slot {
        let (pass, answer) = (self.pass, Answer::Outage);
        self.heard.push(Heard { pass, key, answer });
        Slot(self.heard.len() - 1)
    }

    pub fn finish(&mut self, slot: Slot, relayed: &Relayed) {
        let past = |what, limit: usize| format!("{what} the limit of {} MiB", limit >> 20);
        self.heard[slot.0].answer = match relayed {
            Relayed::Streamed(..) => Answer::Unrecordable(past("is longer than", BODY_LIMIT)),
            Relayed::Whole(reply) if is_outage(reply.status) => Answer::Outage,
            Relayed::Whole(reply) if self.bytes + reply.body.len() > TOTAL_LIMIT => {
                Answer::Unrecordable(past("takes the recording past", TOTAL_LIMIT))
            }
            Relayed::Whole(reply) => match reply.headers.get(CONTENT_ENCODING) {
                // Credentials in it could not be found.
                Some(encoding) if encoding != "identity" && !reply.body.is_empty() => {
                    Answer::Unrecordable(format!("could not be decoded from {encoding:?}"))
                }
                _ => {
                    self.bytes += reply.body.len();
                    Answer::Kept(reply.clone())
                }
            },
        };
    }

    /// For each request, the first of the passes that made it most often.
    pub fn recorded(&self, mask: &Redactor) -> Result<Recorded, UpstreamError> {
        let mut passes = BTreeMap::<_, Vec<_>>::new();
        for Heard { pass, key, answer } in &self.heard {
            let key = key.masked(mask);
            let reply = match answer {
                Answer::Outage => None,
                Answer::Kept(reply) => Some(reply),
                Answer::Unrecordable(reason) => {
                    let (request, reason) = (key.to_string(), reason.clone());
                    return Err(UpstreamError::Unrecordable { request, reason });
                }
            };
            passes.entry((key, pass)).or_default().push(reply);
        }
        let mut recorded = Recorded::new();
        for ((key, _), replies) in passes {
            // A sequence that an outage cut short must not replace a whole one.
            let complete = replies.last().is_some_and(Option::is_some);
            let replies: Vec<_> = replies.into_iter().flatten().collect();
            if complete && replies.len() > recorded.get(&key).map_or(0, Vec::len) {
                recorded.insert(key, replies.iter().map(|it| store(it, mask)).collect());
            }
        }
        Ok(recorded)
    }
}

/// Only headers that carry data are kept: the rest change from run to run, or identify the caller.
fn is_kept(header: &str) -> bool {
    const WHOLE: &str = "allow content-disposition content-language content-location \
        content-range content-type link location www-authenticate";
    const PAGING: &str = "continuation count cursor more next offset page pages pagination total";
    const CHANGING: &str = "cache duration ms quota rate ratelimit request requests retry time";
    let has_word = |words: &str| {
        header
            .split('-')
            .any(|word| words.split(' ').any(|it| it == word))
    };
    WHOLE.split(' ').any(|whole| whole == header) || has_word(PAGING) && !has_word(CHANGING)
}

fn store(reply: &Reply, mask: &Redactor) -> StoredResponse {
    let headers = reply
        .headers
        .iter()
        .filter(|(name, _)| is_kept(name.as_str()));
    let headers = headers.map(|(name, value)| {
        (
            name.to_string(),
            mask.text(&String::from_utf8_lossy(value.as_bytes())),
        )
    });
    let mut stored = StoredResponse {
        status: Some(reply.status.as_u16()),
        headers: to_table(headers),
        ..StoredResponse::default()
    };
    let json = serde_json::from_slice::<Value>(&reply.body).ok();
    let masked = json.clone().map(|mut json| {
        mask.json(&mut json);
        json
    });
    match masked {
        Some(masked) if has_type(&reply.headers, "json") && is_exact(&masked, DEEPEST_JSON) => {
            stored.json = Some(masked);
        }
        Some(masked) if Some(&masked) != json.as_ref() => stored.text = Some(masked.to_string()),
        _ if reply.body.is_empty() => {}
        _ => match String::from_utf8(mask.bytes(&reply.body)) {
            Ok(text) => stored.text = Some(text),
            Err(binary) => stored.base64 = Some(BASE64_STANDARD.encode(binary.as_bytes())),
        },
    }
    stored
}

/// Whether a fixture gives this value back. An integer past 64 bits has lost digits.
fn is_exact(json: &Value, depth: usize) -> bool {
    match json {
        Value::Number(number) if number.is_f64() => {
            number.as_f64().is_some_and(|it| it.abs() < 9e18)
        }
        Value::Array(items) => depth > 0 && items.iter().all(|it| is_exact(it, depth - 1)),
        Value::Object(fields) => depth > 0 && fields.values().all(|it| is_exact(it, depth - 1)),
        _ => true,
    }
}

/// Writes every file beside its place before it moves any, so that a failure changes nothing.
pub fn save(folders: Vec<(&Path, Recorded)>) -> Result<Vec<PathBuf>, UpstreamError> {
    let mut paths = Vec::new();
    let mut staged = Vec::new();
    for (folder, recorded) in folders {
        // Read afresh, since another target may have recorded meanwhile.
        let existing = Fixtures::load(folder)?;
        for (key, mut responses) in recorded {
            let old = existing.get(&key);
            if old.is_some_and(|old| is_locked_out(old, &responses)) {
                continue;
            }
            let path = old.map_or_else(|| folder.join(file_name(&key)), |old| old.path.clone());
            paths.push(path.clone());
            if old.is_some_and(|old| replays(old, &responses)) {
                continue;
            }
            while matches!(&responses[..], [.., before, last] if before == last) {
                responses.pop();
            }
            let request = StoredRequest::of(&key);
            let text = format!("{:#}\n", json!(FixtureFile { request, responses }));
            let draft = draft_beside(&path, text.as_bytes());
            staged.push((
                draft.map_err(|error| UpstreamError::Write(path.clone(), error))?,
                path,
            ));
        }
    }
    for (draft, path) in staged {
        draft
            .persist(&path)
            .map_err(|failure| UpstreamError::Write(path, failure.error))?;
    }
    Ok(paths)
}

/// Recording without a key must not cost the fixtures that were recorded with one.
fn is_locked_out(old: &Fixture, responses: &[StoredResponse]) -> bool {
    responses
        .iter()
        .all(|it| matches!(it.status, Some(401 | 403)))
        && !old.reply(usize::MAX).status.is_client_error()
}

/// If so the file stays as it is, with the later responses that another target may need.
fn replays(old: &Fixture, responses: &[StoredResponse]) -> bool {
    let mut turns = responses.iter().enumerate();
    turns.all(|(turn, response)| response.reply().as_ref() == Ok(old.reply(turn)))
}

/// Readable, and distinct even where letter case is not.
fn file_name(key: &Key) -> String {
    let request = key.to_string();
    let words = request.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    name.truncate(LONGEST_NAME);
    let hash = blake3::hash(request.as_bytes()).to_hex();
    format!(
        "{}-{}.json",
        name.trim_end_matches('-').to_ascii_lowercase(),
        &hash[..10]
    )
}
