//! Sits between a client and a real HTTP server, changing no message.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::Frame;
use serde_json::Value;
use url::{Position, Url};

use super::gate::Gate;
use super::headers;
use super::journal::{Event, Journal, Login};
use crate::mcp::client::{Reached, sse};
use crate::mcp::definitions::Sender::{Client, Server};
use crate::mcp::framing::{self, MESSAGE_LIMIT};
use crate::mcp::headers::{EVENT_STREAM, SESSION_ID};
use crate::mcp::{Revision, meta};
use crate::net::{self, Request, Response};

/// These belong to one connection, or would make the answer unreadable to us.
const NOT_PASSED_ON: [&str; 5] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
];

/// Stops on drop.
pub struct HttpTap {
    pub url: String,
    relay: Arc<Relay>,
    _server: net::Server,
}

struct Relay {
    http: reqwest::Client,
    target: Url,
    /// The server's `headers`, which a client cannot know.
    configured: HeaderMap,
    gate: Arc<Gate>,
    channels: Mutex<Channels>,
}

#[derive(Default)]
struct Channels {
    by_session: HashMap<String, Journal>,
    /// That of the latest `initialize`, for messages with no session id.
    handshake: Option<Journal>,
    newest: Journal,
}

impl HttpTap {
    pub async fn bind(server: &Reached, gate: Gate, journal: Journal) -> io::Result<Self> {
        let relay = Arc::new(Relay {
            http: server.client.clone(),
            configured: server.headers.clone(),
            target: server.url.clone(),
            gate: Arc::new(gate),
            channels: Mutex::new(Channels {
                newest: journal,
                ..Channels::default()
            }),
        });
        let shared = relay.clone();
        let answer = move |request| shared.clone().pass_on(request);
        let server = net::Server::bind(net::ANY_LOOPBACK_PORT, answer).await?;
        let url = format!(
            "http://{}{}",
            server.address,
            &relay.target[Position::BeforePath..]
        );
        Ok(Self {
            url,
            relay,
            _server: server,
        })
    }

    /// Adds to the newest conversation.
    pub fn record(&self, event: Event) {
        let channels = self.relay.channels.lock().expect("no panic");
        channels.newest.record(event);
    }
}

impl Relay {
    async fn pass_on(self: Arc<Self>, request: Request) -> io::Result<Response> {
        let (mut head, body) = request.into_parts();
        let body = Limited::new(body, MESSAGE_LIMIT).collect().await;
        let body = body.map_err(io::Error::other)?.to_bytes();
        let message = framing::parse(&body).unwrap_or_default();
        let journal = self.channel_of(&head.headers, &message);
        if head.method == "POST" && head.uri.path() == self.target.path() {
            journal.record_bytes(Client, &body);
            if let Some(fault) = self.header_fault(&head.headers, &message) {
                journal.record(Event::HeaderFault(fault));
            }
        } else {
            journal.record(Event::OtherRequest(format!(
                "{} {}",
                head.method,
                head.uri.path()
            )));
        }
        if let Some(reply) = self.gate.refusal(&body) {
            journal.record_bytes(Server, &reply);
            let json = HeaderValue::from_static("application/json");
            let fields = HeaderMap::from_iter([(CONTENT_TYPE, json)]);
            return Ok(net::response(StatusCode::OK, fields, net::body(reply)));
        }
        let mut url = self.target.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        strip(&mut head.headers);
        head.headers.extend(self.configured.clone());
        let request = self.http.request(head.method, url).headers(head.headers);
        let response = request.body(body).send().await.map_err(io::Error::other)?;
        if let Some(id) = headers::text(response.headers(), SESSION_ID)
            && message["method"] == "initialize"
        {
            let mut channels = self.channels.lock().expect("no panic");
            channels.by_session.insert(id, journal.clone());
        }
        answer(
            response,
            message.get("method").and(message.get("id")),
            self.gate.clone(),
            journal,
        )
        .await
    }

    fn channel_of(&self, sent: &HeaderMap, message: &Value) -> Journal {
        let mut channels = self.channels.lock().expect("no panic");
        let opens = message["method"] == "initialize";
        let known = match headers::text(sent, SESSION_ID) {
            _ if opens || is_modern(message) && message.get("id").is_some() => None,
            Some(id) => channels.by_session.get(&id),
            None => channels.handshake.as_ref(),
        };
        if let Some(known) = known {
            return known.clone();
        }
        if opens || message.get("id").is_some() {
            channels.newest = channels.newest.new_channel();
        }
        channels.newest.record(Event::OverHttp);
        if opens {
            channels.handshake = Some(channels.newest.clone());
        }
        channels.newest.clone()
    }

    /// So that a server which refuses these is not blamed for it.
    fn header_fault(&self, sent: &HeaderMap, message: &Value) -> Option<String> {
        let channels = self.channels.lock().expect("no panic");
        let fault = if is_modern(message) {
            message
                .get("id")
                .and(headers::not_mirrored(sent, message, &[]))
        } else {
            let needs_id = !channels.by_session.is_empty() && message["method"] != "initialize";
            (needs_id && !sent.contains_key(SESSION_ID)).then(|| headers::NO_SESSION.to_owned())
        };
        headers::wrong_media_type(sent).or(fault)
    }
}

fn is_modern(message: &Value) -> bool {
    message["params"]["_meta"][meta::PROTOCOL_VERSION] == Revision::MODERN.as_str()
}

fn strip(fields: &mut HeaderMap) {
    for name in NOT_PASSED_ON {
        fields.remove(name);
    }
}

/// The server's response for the client. `id` is that of the request that it answers.
async fn answer(
    response: reqwest::Response,
    id: Option<&Value>,
    gate: Arc<Gate>,
    journal: Journal,
) -> io::Result<Response> {
    let (status, mut fields) = (response.status(), response.headers().clone());
    strip(&mut fields);
    if status == StatusCode::UNAUTHORIZED {
        journal.record(Event::Login(Login::Challenged));
    }
    let content_type = headers::text(&fields, "Content-Type").unwrap_or_default();
    if status.is_success() && content_type.to_lowercase().starts_with(EVENT_STREAM) {
        let chunks = net::chunks_of(response).map(|chunk| chunk.map_err(io::Error::other));
        let frames = journaled(chunks, gate, journal).map(|chunk| chunk.map(Frame::data));
        return Ok(net::response(
            status,
            fields,
            StreamBody::new(frames).boxed_unsync(),
        ));
    }
    let body = Limited::new(reqwest::Body::from(response), MESSAGE_LIMIT)
        .collect()
        .await;
    let body = body.map_err(io::Error::other)?.to_bytes();
    gate.hear(&body);
    if let Some(id) = id {
        let is_reply = framing::parse(&body).is_ok_and(|it| it["id"] == *id);
        if is_reply || status == StatusCode::OK {
            journal.record_bytes(Server, &body);
        } else if status != StatusCode::ACCEPTED {
            journal.record(Event::HttpError(
                id.clone(),
                status.as_u16(),
                framing::sample(&body),
            ));
        }
    }
    Ok(net::response(status, fields, net::body(body)))
}

/// The same chunks. A message is written down before the chunk that ends it is passed on,
/// so that it precedes whatever the client does about it.
fn journaled(
    chunks: impl Stream<Item = io::Result<Bytes>>,
    gate: Arc<Gate>,
    journal: Journal,
) -> impl Stream<Item = io::Result<Bytes>> {
    let (feed, fed) = std::sync::mpsc::channel();
    let fed = stream::poll_fn(move |_| {
        fed.try_recv()
            .map_or(Poll::Pending, |it| Some(Ok(it)).into())
    });
    let mut events = Box::pin(sse::events(fed, MESSAGE_LIMIT));
    chunks.inspect(move |chunk| {
        let _ = feed.send(chunk.as_ref().cloned().unwrap_or_default());
        while let Some(Some(Ok(event))) = events.next().now_or_never() {
            let is_message = event.event.is_none_or(|name| name == "message");
            if let Some(data) = event.data.filter(|it| is_message && !it.is_empty()) {
                gate.hear(data.as_bytes());
                journal.record(Event::Text(Server, data));
            }
        }
    })
}
