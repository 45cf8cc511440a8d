//! The fixture format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue};
use http::{HeaderMap, Method, StatusCode};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::conditions::Content;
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
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    headers: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    form: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    json: Option<Value>,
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

pub fn from_table(table: &Map<String, Value>) -> Result<Vec<(String, String)>, String> {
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
    pub fn of(key: &Key, conditions: &Content) -> Self {
        let table = |part| {
            conditions
                .0
                .get(part)
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default()
        };
        Self {
            method: key.method.clone(),
            path: key.path.clone(),
            query: to_table(key.query.clone()),
            headers: table("headers"),
            form: table("form"),
            json: conditions.0.get("json").cloned(),
        }
    }

    fn key(&self) -> Result<Key, String> {
        let Self {
            method,
            path,
            query,
            ..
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
    pub key: Key,
    pub conditions: Content,
    /// Never empty.
    pub replies: Vec<Reply>,
    pub served: usize,
}

impl Fixture {
    pub fn parse(path: PathBuf, bytes: &[u8]) -> Result<Self, String> {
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
        let StoredRequest {
            json,
            form,
            headers,
            ..
        } = &file.request;
        let of_request = |reason| format!("request: {reason}");
        Ok(Self {
            path,
            replies: replies.collect::<Result<_, _>>()?,
            key: file.request.key().map_err(of_request)?,
            conditions: Content::written(json.as_ref(), form, headers).map_err(of_request)?,
            served: 0,
        })
    }

    /// Whether it is for this method, path and query.
    pub fn has_target(&self, request: &Key, masked: &Key) -> bool {
        [request, masked].contains(&&self.key)
            || self.key.has_wildcard() && self.key.covers(request)
    }

    /// The last reply repeats.
    pub fn reply(&self, turn: usize) -> &Reply {
        &self.replies[turn.min(self.replies.len() - 1)]
    }
}
