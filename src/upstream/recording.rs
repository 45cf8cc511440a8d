//! Relayed traffic, kept in memory until the run has ended well and then written as fixtures.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::CONTENT_ENCODING;
use serde_json::{Value, json};

use super::UpstreamError;
use super::conditions::Content;
use super::fixture::{Fixture, FixtureFile, StoredRequest, StoredResponse, to_table};
use super::folder::Fixtures;
use super::key::Key;
use super::relay::Relayed;
use super::reply::{BODY_LIMIT, Reply, has_type, is_outage};
use crate::files::draft_beside;
use crate::secrets::Redactor;

const TOTAL_LIMIT: usize = 256 << 20;
/// A fixture wraps the body in three levels, and must stay within the parser's 128.
const DEEPEST_JSON: usize = 120;
const LONGEST_NAME: usize = 80;

/// A fixture to be.
struct Recorded {
    key: Key,
    conditions: Content,
    /// Of one of the requests that it is for.
    content: Content,
    responses: Vec<StoredResponse>,
}

#[derive(Debug, Default)]
pub struct Saved {
    /// The fixtures that hold the recording.
    pub files: Vec<PathBuf>,
    /// Those that were left as they were, each with the error status that came instead.
    pub kept: Vec<(PathBuf, u16)>,
}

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
    content: Content,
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
    pub fn begin(&mut self, key: Key, content: Content) -> Slot {
        let (pass, answer) = (self.pass, Answer::Outage);
        self.heard.push(Heard {
            pass,
            key,
            content,
            answer,
        });
        Slot(self.heard.len() - 1)
    }

    pub fn finish(&mut self, slot: Slot, relayed: &Relayed) {
        let past = |what, limit: usize| format!("{what} the limit of {} MiB", limit >> 20);
        self.heard[slot.0].answer = match relayed {
            Relayed::Streamed(..) => Answer::Unrecordable(past("is longer than", BODY_LIMIT)),
            Relayed::Whole(reply)
                if is_outage(reply.status, &reply.headers) || reply.status == 408 =>
            {
                Answer::Outage
            }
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
    fn recorded(
        &self,
        existing: &Fixtures,
        mask: &Redactor,
    ) -> Result<Vec<Recorded>, UpstreamError> {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for heard in &self.heard {
            let key = heard.key.masked(mask);
            if let Answer::Unrecordable(reason) = &heard.answer {
                let (request, reason) = (key.to_string(), reason.clone());
                return Err(UpstreamError::Unrecordable { request, reason });
            }
            by_key
                .entry(key)
                .or_default()
                .push((heard, heard.content.lasting(mask)));
        }
        let mut recorded = Vec::<Recorded>::new();
        for (key, all) in by_key {
            let others: Vec<_> = all.iter().map(|(_, lasting)| lasting).collect();
            let picky: Vec<_> = existing
                .of(&key)
                .filter(|it| !it.conditions.0.is_empty())
                .collect();
            let mut alike = Vec::<(Content, Vec<&Heard>)>::new();
            for (heard, lasting) in &all {
                let mut conditions = lasting.apart_from(&others);
                if lasting.is_graphql() || !picky.is_empty() {
                    conditions.0.extend(lasting.clone().body().0);
                }
                // What a fixture already asks may have been chosen by hand.
                if let Some(old) = answering(picky.iter().copied(), &heard.content) {
                    conditions = old.conditions.clone();
                }
                match alike.iter_mut().find(|(known, _)| *known == conditions) {
                    Some((_, list)) => list.push(heard),
                    None => alike.push((conditions, vec![heard])),
                }
            }
            for (conditions, list) in alike {
                // A sequence that an outage cut short must not replace a whole one.
                let whole = list
                    .chunk_by(|a, b| a.pass == b.pass)
                    .filter(|pass| pass.last().is_some_and(|it| it.reply().is_some()));
                let sequences =
                    whole.map(|pass| Vec::from_iter(pass.iter().filter_map(|it| it.reply())));
                if let Some(replies) = sequences.rev().max_by_key(Vec::len) {
                    let responses = replies.iter().map(|it| store(it, mask)).collect();
                    recorded.push(Recorded {
                        key: key.clone(),
                        conditions,
                        content: list[0].content.clone(),
                        responses,
                    });
                }
            }
        }
        Ok(recorded)
    }
}

impl Heard {
    fn reply(&self) -> Option<&Reply> {
        match &self.answer {
            Answer::Kept(reply) => Some(reply),
            Answer::Outage | Answer::Unrecordable(_) => None,
        }
    }
}

fn answering<'a>(
    fixtures: impl Iterator<Item = &'a Fixture>,
    content: &Content,
) -> Option<&'a Fixture> {
    let fitting = fixtures.filter(|it| it.conditions.differences(content).is_empty());
    fitting.max_by_key(|it| it.conditions.specificity())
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
pub fn save(folders: &[(&Path, &Recording)], mask: &Redactor) -> Result<Saved, UpstreamError> {
    let mut saved = Saved::default();
    let mut staged = Vec::new();
    for (folder, recording) in folders {
        // Read afresh, since another target may have recorded meanwhile.
        let existing = Fixtures::load(folder)?;
        for Recorded {
            key,
            conditions,
            content,
            mut responses,
        } in recording.recorded(&existing, mask)?
        {
            if let Some(old) = answering(existing.of(&key), &content)
                && let Some(status) = new_error(old, &responses)
            {
                saved.kept.push((old.path.clone(), status));
                continue;
            }
            let old = existing.of(&key).find(|it| it.conditions == conditions);
            let path = old.map_or_else(
                || folder.join(file_name(&key, &conditions)),
                |old| old.path.clone(),
            );
            saved.files.push(path.clone());
            if old.is_some_and(|old| replays(old, &responses)) {
                continue;
            }
            while matches!(&responses[..], [.., before, last] if before == last) {
                responses.pop();
            }
            let request = StoredRequest::of(&key, &conditions);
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
    Ok(saved)
}

/// An error where `old` has a success. It may be down to the key, the plan or the day.
fn new_error(old: &Fixture, responses: &[StoredResponse]) -> Option<u16> {
    let turns = 0..responses.len().max(old.replies.len());
    let mut replaced = turns.filter(|turn| old.reply(*turn).status.as_u16() < 400);
    let error = replaced.find_map(|turn| {
        responses
            .get(turn)
            .or(responses.last())?
            .status
            .filter(|it| *it >= 400)
    });
    error.filter(|_| !replays(old, responses))
}

/// If so the file stays as it is, with the later responses that another target may need.
fn replays(old: &Fixture, responses: &[StoredResponse]) -> bool {
    let mut turns = responses.iter().enumerate();
    turns.all(|(turn, response)| response.reply().as_ref() == Ok(old.reply(turn)))
}

/// Readable, and distinct even where letter case is not.
fn file_name(key: &Key, conditions: &Content) -> String {
    let request = key.to_string();
    let words = request.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    name.truncate(LONGEST_NAME);
    let asked = conditions
        .0
        .values()
        .map(Value::to_string)
        .collect::<String>();
    let hash = blake3::hash((request + &asked).as_bytes()).to_hex();
    format!(
        "{}-{}.json",
        name.trim_end_matches('-').to_ascii_lowercase(),
        &hash[..10]
    )
}
