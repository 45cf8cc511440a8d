//! The mock on Streamable HTTP, in both eras.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::{StreamExt, stream};
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited, StreamBody};
use hyper::body::Frame;
use serde_json::Value;
use tokio::net::ToSocketAddrs;
use tokio_util::sync::CancellationToken;

use super::journal::Event;
use super::{Mock, Reaction, Scenario, http_rules as rules, large};
use crate::mcp::definitions::Sender;
use crate::mcp::framing::{self, Garbage, MESSAGE_LIMIT};
use crate::mcp::headers::{EVENT_STREAM, JSON};
use crate::mcp::serving::Connection;
use crate::mcp::{Revision, RpcError, code, headers, meta};
use crate::net::{self, Request, Response};

const PATH: &str = "/mcp";

/// Stops on drop.
pub struct Endpoint {
    server: net::Server,
    site: Arc<Site>,
}

impl Endpoint {
    pub async fn bind(address: impl ToSocketAddrs, mock: Arc<Mock>) -> io::Result<Self> {
        let site = Arc::new(Site {
            mock,
            sessions: Mutex::default(),
            channels: AtomicU64::default(),
            exited: CancellationToken::new(),
        });
        let served = site.clone();
        let server =
            net::Server::bind(address, move |request| served.clone().answer(request)).await?;
        Ok(Self { server, site })
    }

    pub fn url(&self) -> String {
        format!("http://{}{PATH}", self.server.address)
    }

    /// Resolves when the scenario has ended the server.
    pub async fn exited(&self) {
        self.site.exited.cancelled().await;
    }
}

struct Session {
    channel: u64,
    connection: Connection,
    /// Ends its GET streams.
    ended: CancellationToken,
}

struct Site {
    mock: Arc<Mock>,
    sessions: Mutex<HashMap<String, Session>>,
    channels: AtomicU64,
    exited: CancellationToken,
}

impl Site {
    fn sessions(&self) -> MutexGuard<'_, HashMap<String, Session>> {
        self.sessions.lock().expect("no holder panics")
    }

    fn new_channel(&self) -> u64 {
        self.channels.fetch_add(1, Ordering::Relaxed)
    }

    async fn answer(self: Arc<Self>, request: Request) -> io::Result<Response> {
        let (head, body) = request.into_parts();
        if self.exited.is_cancelled() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        if let Some(breach) = rules::foreign_origin(&head.headers) {
            return Ok(self.refuse(
                StatusCode::FORBIDDEN,
                code::INVALID_REQUEST,
                &Value::Null,
                breach,
            ));
        }
        if head.uri.path() != PATH {
            return Ok(self.stray(StatusCode::NOT_FOUND, &head));
        }
        if head.method != Method::POST {
            return Ok(self.stream_or_end(&head));
        }
        let body = match Limited::new(body, MESSAGE_LIMIT).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                self.mock
                    .journal
                    .record_too_large(self.new_channel(), Sender::Client);
                let reply = RpcError::unreadable(&Garbage::TooLarge).reply_to(&Value::Null);
                return Ok(json(StatusCode::PAYLOAD_TOO_LARGE, &reply));
            }
            Err(error) => return Err(io::Error::other(error)),
        };
        match self.post(&head.headers, &body)? {
            Some(response) => Ok(response),
            None => std::future::pending().await,
        }
    }

    fn stray(&self, status: StatusCode, head: &http::request::Parts) -> Response {
        let request = format!("{} {}", head.method, head.uri.path());
        self.mock
            .journal
            .record(self.new_channel(), Event::HttpStray(request));
        let mut response = empty(status);
        if status == StatusCode::METHOD_NOT_ALLOWED {
            response
                .headers_mut()
                .insert(ALLOW, HeaderValue::from_static("POST"));
        }
        response
    }

    fn refuse(&self, status: StatusCode, code: i64, id: &Value, breach: String) -> Response {
        let reply = RpcError::new(code, format!("The client {breach}")).reply_to(id);
        self.mock
            .journal
            .record(self.new_channel(), Event::HttpBreach(breach));
        json(status, &reply)
    }

    /// GET and DELETE, which only a legacy session has.
    fn stream_or_end(&self, head: &http::request::Parts) -> Response {
        let id = rules::text(&head.headers, headers::SESSION_ID);
        let Some(id) = id.filter(|_| matches!(head.method, Method::GET | Method::DELETE)) else {
            return self.stray(StatusCode::METHOD_NOT_ALLOWED, head);
        };
        let mut sessions = self.sessions();
        let Some(session) = sessions.get(&id) else {
            return empty(StatusCode::NOT_FOUND);
        };
        if head.method == Method::GET {
            let pushed = self.mock.push().into_iter().collect();
            return self.events(session.channel, pushed, Some(session.ended.clone()));
        }
        session.ended.cancel();
        sessions.remove(&id);
        empty(StatusCode::OK)
    }

    /// `None` is silence.
    fn post(&self, sent: &HeaderMap, body: &[u8]) -> io::Result<Option<Response>> {
        let journal = &self.mock.journal;
        let message = match framing::parse(body) {
            Ok(message) => message,
            Err(garbage) => {
                journal.record_bytes(self.new_channel(), Sender::Client, body);
                let reply = RpcError::unreadable(&garbage).reply_to(&Value::Null);
                return Ok(Some(json(StatusCode::BAD_REQUEST, &reply)));
            }
        };
        let mut sessions = self.sessions();
        let session_id = match self.admit(sent, &message, &sessions) {
            Ok(session_id) => session_id,
            Err((status, code, breach)) => {
                return Ok(Some(self.refuse(status, code, &message["id"], breach)));
            }
        };
        let mut fresh = None;
        let session = match session_id.and_then(|id| sessions.get_mut(&id)) {
            Some(session) => session,
            None => fresh.insert(Session {
                channel: self.new_channel(),
                connection: self.mock.connect(),
                ended: self.exited.child_token(),
            }),
        };
        let (channel, agreed) = (session.channel, session.connection.handshake());
        journal.record_bytes(channel, Sender::Client, body);
        // Served all the same, so that the mock can be tried with a bare `curl`.
        if let Some(breach) = rules::media_types(sent) {
            journal.record(channel, Event::HttpBreach(breach));
        }
        if let Some(lapse) = agreed.and_then(|revision| rules::unversioned(sent, revision)) {
            journal.record(channel, Event::HttpLapse(lapse));
        }
        let mut response = match self.mock.react(&mut session.connection, &message) {
            Reaction::Send(messages) => self.reply(
                channel,
                messages,
                agreed.is_none() && message["method"] != "initialize",
            ),
            Reaction::Hold(messages) if messages.is_empty() => return Ok(None),
            Reaction::Hold(messages) => self.events(channel, messages, Some(session.ended.clone())),
            Reaction::Exit => {
                self.exited.cancel();
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
        };
        if let Some(session) = fresh.filter(|it| it.connection.handshake().is_some()) {
            let id = format!("{:016x}", RandomState::new().hash_one(channel));
            let value = HeaderValue::from_str(&id).expect("hex digits suit a header");
            response.headers_mut().insert(headers::SESSION_ID, value);
            sessions.insert(id, session);
        }
        Ok(Some(response))
    }

    /// The session that a message belongs to, if any, or why its headers are refused.
    fn admit(
        &self,
        sent: &HeaderMap,
        message: &Value,
        sessions: &HashMap<String, Session>,
    ) -> Result<Option<String>, (StatusCode, i64, String)> {
        let method = message["method"].as_str().unwrap_or("a reply");
        if method == "initialize" {
            return Ok(None);
        }
        let refusal = |status, breach| Err((status, code::INVALID_REQUEST, breach));
        let version_header = rules::text(sent, headers::PROTOCOL_VERSION);
        let claims_modern = message["params"]["_meta"]
            .get(meta::PROTOCOL_VERSION)
            .is_some()
            || version_header.as_deref() == Some(Revision::MODERN.as_str());
        match rules::text(sent, headers::SESSION_ID) {
            Some(id) if sessions.contains_key(&id) => Ok(Some(id)),
            _ if claims_modern
                && (self.mock.scenario.is_legacy() || message.get("id").is_none()) =>
            {
                Ok(None)
            }
            _ if claims_modern => {
                let tools = self.mock.offer.tools(Revision::MODERN);
                let called = tools.iter().find(|tool| {
                    method == "tools/call" && tool["name"] == message["params"]["name"]
                });
                match rules::unmirrored(sent, message, called.map(|tool| &tool["inputSchema"])) {
                    Some(breach) => Err((StatusCode::BAD_REQUEST, code::HEADER_MISMATCH, breach)),
                    None => Ok(None),
                }
            }
            Some(id) => refusal(
                StatusCode::NOT_FOUND,
                format!("sent `{method}` with the unknown or ended `Mcp-Session-Id` {id:?}"),
            ),
            None if sessions.is_empty() => Ok(None),
            None => refusal(
                StatusCode::BAD_REQUEST,
                format!(
                    "sent `{method}` without the `Mcp-Session-Id` header that came with the reply to `initialize`"
                ),
            ),
        }
    }

    /// Outside a session, the status repeats what an error says.
    fn reply(&self, channel: u64, messages: Vec<Value>, is_stateless: bool) -> Response {
        let reply = match messages.as_slice() {
            [] => return empty(StatusCode::ACCEPTED),
            [reply]
                if self.mock.scenario != Scenario::LargeMessage || reply.get("error").is_some() =>
            {
                reply
            }
            _ => return self.events(channel, messages, None),
        };
        let status = match reply["error"]["code"].as_i64() {
            Some(code::INVALID_REQUEST) => StatusCode::BAD_REQUEST,
            Some(code::METHOD_NOT_FOUND) if is_stateless => StatusCode::NOT_FOUND,
            Some(code::INVALID_PARAMS | code::UNSUPPORTED_VERSION) if is_stateless => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::OK,
        };
        self.mock
            .journal
            .record_bytes(channel, Sender::Server, reply.to_string().as_bytes());
        json(status, reply)
    }

    fn events(
        &self,
        channel: u64,
        messages: Vec<Value>,
        open_until: Option<CancellationToken>,
    ) -> Response {
        let mut text = String::from(": a comment, which clients pass over\n\n");
        for message in messages.iter().map(Value::to_string) {
            self.mock
                .journal
                .record_bytes(channel, Sender::Server, message.as_bytes());
            text += &format!("event: message\ndata: {message}\n\n");
        }
        let pieces = stream::iter(self.mock.pieces(text).into_iter().enumerate());
        let frames = pieces.then(|(index, piece)| async move {
            if index > 0 {
                tokio::time::sleep(large::PAUSE).await;
            }
            Ok(Frame::data(piece))
        });
        let staying_open = stream::iter(open_until).filter_map(|end| async move {
            end.cancelled().await;
            None
        });
        let mut response =
            Response::new(StreamBody::new(frames.chain(staying_open)).boxed_unsync());
        let fields = response.headers_mut();
        fields.insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
        fields.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        response
    }
}

fn empty(status: StatusCode) -> Response {
    net::response(status, HeaderMap::new(), net::body(""))
}

fn json(status: StatusCode, message: &Value) -> Response {
    let mut response = empty(status).map(|_| net::body(message.to_string()));
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}
