//! The fixture format, and a folder of fixtures that answers requests.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue};
use http::{HeaderMap, Method, StatusCode};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::UpstreamError;
use super::key::Key;
use super::reply::{Reply, strip_hop_headers};

#[derive(Deserialize, Serialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with `request` and `responses`"
)]
pub struct FixtureFile {
    pub request: StoredRequest,
    pub responses: Vec<StoredResponse>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "an object with `method` and `path`")]
pub struct StoredRequest {
    method: String,
    path: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    query: Map<String, Value>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a response object")]
pub struct StoredResponse {
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub headers: Map<String, Value>,
    #[serde(
        default,
        deserialize_with = "null_too",
        skip_serializing_if = "Option::is_none"
    )]
    pub json: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
}

fn null_too<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// Names with their values, a repeated name with a list.
pub fn to_table(pairs: impl IntoIterator<Item = (String, String)>) -> Map<String, Value> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in pairs {
        grouped.entry(name).or_default().push(value);
    }
    let entries = grouped.into_iter().map(|(name, values)| match &values[..] {
        [only] => (name, Value::from(only.as_str())),
        _ => (name, values.into()),
    });
    entries.collect()
}

fn from_table(table: &Map<String, Value>) -> Result<Vec<(String, String)>, String> {
    let mut pairs = Vec::new();
    for (name, values) in table {
        for value in values
            .as_array()
            .map_or(std::slice::from_ref(values), |it| it)
        {
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Number(_) | Value::Bool(_) => value.to_string(),
                _ => return Err(format!("`{name}` must be a string or a list of strings")),
            };
            pairs.push((name.clone(), text));
        }
    }
    Ok(pairs)
}

impl StoredRequest {
    pub fn of(key: &Key) -> Self {
        Self {
            method: key.method.clone(),
            path: key.path.clone(),
            query: to_table(key.query.clone()),
        }
    }

    fn key(&self) -> Result<Key, String> {
        let Self {
            method,
            path,
            query,
        } = self;
        if Method::from_bytes(method.as_bytes()).is_err() {
            return Err(format!("{method:?} is not an HTTP method"));
        }
        if !path.starts_with('/') {
            return Err(format!("the path {path:?} must start with `/`"));
        }
        if path.contains('?') {
            return Err(format!(
                "the path {path:?} holds a query, which belongs in `query`"
            ));
        }
        if path.trim_end() != path {
            return Err(format!(
                "the path {path:?} ends in a space; remove it, or write %20"
            ));
        }
        Ok(Key::new(method, path, from_table(query)?))
    }
}

impl StoredResponse {
    pub fn reply(&self) -> Result<Reply, String> {
        let code = self.status.unwrap_or(200);
        let status = StatusCode::from_u16(code).ok();
        let status = status
            .filter(|_| (200..600).contains(&code))
            .ok_or_else(|| format!("the status {code} is not between 200 and 599"))?;
        let mut headers = HeaderMap::new();
        for (name, value) in from_table(&self.headers)? {
            let header = HeaderName::try_from(&name).ok().zip(value.parse().ok());
            header
                .and_then(|(name, value)| headers.try_append(name, value).ok())
                .ok_or_else(|| format!("the header {name:?}: {value:?} is not valid in HTTP"))?;
        }
        // Headers pasted from a real response describe bytes other than those that we send.
        strip_hop_headers(&mut headers);
        headers.remove(CONTENT_LENGTH);
        if self.base64.is_none() {
            headers.remove(CONTENT_ENCODING);
        }
        let (content_type, body) = match (&self.json, &self.text, &self.base64) {
            (None, None, None) => (None, Vec::new()),
            (Some(json), None, None) => (Some("application/json"), json.to_string().into()),
            (None, Some(text), None) => (Some("text/plain; charset=utf-8"), text.clone().into()),
            (None, None, Some(encoded)) => {
                let bytes = BASE64_STANDARD.decode(encoded);
                (
                    None,
                    bytes.map_err(|error| format!("`base64` is not base64: {error}"))?,
                )
            }
            _ => return Err("give only one of `json`, `text` and `base64`".into()),
        };
        if let Some(content_type) = content_type {
            let default = HeaderValue::from_static(content_type);
            headers.entry(CONTENT_TYPE).or_insert(default);
        }
        Ok(Reply {
            status,
            headers,
            body: body.into(),
        })
    }
}

pub struct Fixture {
    pub path: PathBuf,
    /// Never empty.
    replies: Vec<Reply>,
    served: usize,
}

impl Fixture {
    fn parse(path: PathBuf, bytes: &[u8]) -> Result<(Key, Self), String> {
        let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it as UTF-8")?;
        let file: FixtureFile = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| error.to_string())?;
        if file.responses.is_empty() {
            return Err("`responses` is empty".into());
        }
        let replies = file.responses.iter().enumerate().map(|(index, response)| {
            let reply = response.reply();
            reply.map_err(|reason| format!("responses[{index}]: {reason}"))
        });
        let fixture = Self {
            path,
            replies: replies.collect::<Result<_, _>>()?,
            served: 0,
        };
        let key = file.request.key();
        Ok((key.map_err(|reason| format!("request: {reason}"))?, fixture))
    }

    /// The last reply repeats.
    pub fn reply(&self, turn: usize) -> &Reply {
        &self.replies[turn.min(self.replies.len() - 1)]
    }
}

#[derive(Default)]
pub struct Fixtures(BTreeMap<Key, Fixture>);

/// Every body that the fixtures in `folder` can answer with.
pub fn response_bodies(folder: &Path) -> Vec<bytes::Bytes> {
    let fixtures = Fixtures::load(folder).unwrap_or_default().0.into_values();
    let replies = fixtures.flat_map(|fixture| fixture.replies);
    replies.map(|reply| reply.body).collect()
}

impl Fixtures {
    /// A folder that does not exist yet has none.
    pub fn load(folder: &Path) -> Result<Self, UpstreamError> {
        let listing = std::fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = match listing {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            listing => listing.map_err(|error| UpstreamError::Read(folder.into(), error))?,
        };
        paths.retain(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            !name.starts_with('.') && name.to_ascii_lowercase().ends_with(".json")
        });
        paths.sort();
        let mut fixtures = BTreeMap::new();
        for path in paths {
            let bytes =
                std::fs::read(&path).map_err(|error| UpstreamError::Read(path.clone(), error))?;
            let (key, fixture) = Fixture::parse(path.clone(), &bytes).map_err(|reason| {
                let path = path.clone();
                UpstreamError::InvalidFixture { path, reason }
            })?;
            if let Some(first) = fixtures.insert(key.clone(), fixture) {
                return Err(UpstreamError::DuplicateFixture {
                    first: first.path,
                    second: path,
                    request: key.to_string(),
                });
            }
        }
        Ok(Self(fixtures))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: &Key) -> Option<&Fixture> {
        self.0.get(key)
    }

    /// The next reply to a request. A fixture that spells it out wins over one with masks.
    pub fn answer(&mut self, request: &Key, masked: &Key) -> Option<Reply> {
        let exact = [request, masked]
            .into_iter()
            .find(|key| self.0.contains_key(key));
        let fixture = match exact {
            Some(key) => self.0.get_mut(key)?,
            None => {
                let mut all = self.0.iter_mut();
                all.find(|(key, _)| key.has_wildcard() && key.covers(request))?
                    .1
            }
        };
        fixture.served += 1;
        Some(fixture.reply(fixture.served - 1).clone())
    }

    pub fn rewind(&mut self) {
        for fixture in self.0.values_mut() {
            fixture.served = 0;
        }
    }
}
