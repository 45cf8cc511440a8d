//! The mock on Streamable HTTP, in both eras.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::{StreamExt, stream};
use http::{HeaderMap, Method, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited, StreamBody};
use hyper::body::Frame;
use serde_json::Value;
use tokio::net::ToSocketAddrs;
use tokio_util::sync::CancellationToken;

use super::headers::{self, PATH, empty, json, with_header};
use super::journal::Event;
use super::login::Issuer;
use super::scenario::Scenario;
use super::server::{Mock, Reaction, SESSION_EXPIRED, Session};
use super::{events, large};
use crate::mcp::definitions::Sender::{Client, Server};
use crate::mcp::framing::{self, Garbage, MESSAGE_LIMIT};
use crate::mcp::headers::{EVENT_STREAM, PROTOCOL_VERSION, SESSION_ID};
use crate::mcp::{Revision, RpcError, code, meta};
use crate::net::{self, Request, Response};

/// Stops on drop.
pub struct Endpoint {
    server: net::Server,
    /// Cancelled when the scenario has ended the server.
    pub exited: CancellationToken,
}

impl Endpoint {
    pub async fn bind(address: impl ToSocketAddrs, mock: Arc<Mock>) -> io::Result<Self> {
        let exited = CancellationToken::new();
        let is_protected = mock.scenario == Scenario::Protected;
        let handler = Arc::new(Handler {
            issuer: is_protected.then(|| Issuer::new(mock.journal.clone())),
            must_expire: AtomicBool::new(mock.scenario == Scenario::SessionExpired),
            mock,
            sessions: Mutex::default(),
            exited: exited.clone(),
        });
        let server = net::Server::bind(address, move |it| handler.clone().answer(it)).await?;
        Ok(Self { server, exited })
    }

    pub fn url(&self) -> String {
        format!("http://{}{PATH}", self.server.address)
    }
}

struct Handler {
    mock: Arc<Mock>,
    issuer: Option<Issuer>,
    /// An expired session stays here, so that its use is told apart from an invented id.
    sessions: Mutex<HashMap<String, Arc<Session>>>,
    must_expire: AtomicBool,
    exited: CancellationToken,
}

/// A status, an error code, and what the client did to deserve them.
type Refusal = (StatusCode, i64, String);

impl Handler {
    fn sessions(&self) -> MutexGuard<'_, HashMap<String, Arc<Session>>> {
        self.sessions.lock().expect("no panic")
    }

    async fn answer(self: Arc<Self>, request: Request) -> io::Result<Response> {
        let (head, body) = request.into_parts();
        if self.exited.is_cancelled() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        if let Some(fault) = headers::foreign_origin(&head.headers) {
            let refusal = (StatusCode::FORBIDDEN, code::INVALID_REQUEST, fault);
            return Ok(self.refuse(refusal, &Value::Null));
        }
        let body = match Limited::new(body, MESSAGE_LIMIT).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                let problem =
                    Event::Unreadable(Client, Garbage::TooLarge.to_string(), String::new());
                self.mock.journal.new_channel().record(problem);
                return Ok(unreadable(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    &Garbage::TooLarge,
                ));
            }
            Err(error) => return Err(io::Error::other(error)),
        };
        if let Some(response) = self.issuer.as_ref().and_then(|it| it.answer(&head, &body)) {
            return Ok(response);
        }
        if head.uri.path() != PATH || head.method != Method::POST {
            return Ok(self.other_than_post(&head));
        }
        match framing::parse(&body) {
            Ok(message) => self.post(&head.headers, &body, &message).await,
            Err(garbage) => {
                self.mock.journal.new_channel().record_bytes(Client, &body);
                Ok(unreadable(StatusCode::BAD_REQUEST, &garbage))
            }
        }
    }

    fn refuse(&self, (status, code, fault): Refusal, id: &Value) -> Response {
        let reply = RpcError::new(code, format!("The client {fault}")).reply_to(id);
        (self.mock.journal.new_channel()).record(Event::HeaderFault(fault));
        json(status, &reply)
    }

    /// Only a legacy session has GET and DELETE.
    fn other_than_post(&self, head: &http::request::Parts) -> Response {
        let (method, path) = (&head.method, head.uri.path());
        let id = headers::text(&head.headers, SESSION_ID);
        let Some(id) =
            id.filter(|_| path == PATH && matches!(*method, Method::GET | Method::DELETE))
        else {
            let request = Event::OtherRequest(format!("{method} {path}"));
            self.mock.journal.new_channel().record(request);
            return match path {
                PATH => with_header(empty(StatusCode::METHOD_NOT_ALLOWED), "allow", "POST"),
                _ => empty(StatusCode::NOT_FOUND),
            };
        };
        let session = self.sessions().get(&id).cloned();
        let Some(session) = session.filter(|it| !it.ended.is_cancelled()) else {
            return empty(StatusCode::NOT_FOUND);
        };
        if method == Method::GET {
            return self.events(&session, self.mock.unprompted(), true);
        }
        session.ended.cancel();
        self.sessions().remove(&id);
        empty(StatusCode::OK)
    }

    async fn post(&self, sent: &HeaderMap, body: &[u8], message: &Value) -> io::Result<Response> {
        let session = match self.session_of(sent, message) {
            Ok(known) => known.unwrap_or_else(|| Arc::new(self.mock.new_session())),
            Err(refusal) => return Ok(self.refuse(refusal, &message["id"])),
        };
        let (journal, agreed) = (&session.journal, session.handshake());
        journal.record_bytes(Client, body);
        // Served all the same, so that the mock can be tried with a bare `curl`.
        if let Some(fault) = headers::wrong_media_type(sent) {
            journal.record(Event::HeaderFault(fault));
        }
        if let Some(fault) = agreed.and_then(|revision| headers::wrong_version(sent, revision)) {
            journal.record(Event::HeaderWarning(fault));
        }
        if agreed.is_some()
            && message["method"] == "tools/list"
            && self.must_expire.swap(false, Ordering::Relaxed)
        {
            session.ended.cancel();
        }
        if session.ended.is_cancelled() {
            let reply =
                RpcError::new(SESSION_EXPIRED, "Session not found").reply_to(&message["id"]);
            if message.get("method").and(message.get("id")).is_some() {
                journal.record(Event::Text(Server, reply.to_string()));
            }
            return Ok(json(StatusCode::NOT_FOUND, &reply));
        }
        let is_stateless = agreed.is_none() && message["method"] != "initialize";
        let response = match self.mock.react(&session, message).await {
            Reaction::Send(messages) => self.reply(&session, messages, is_stateless),
            Reaction::Hold(messages) if messages.is_empty() => std::future::pending().await,
            Reaction::Hold(messages) => self.events(&session, messages, true),
            Reaction::Exit => {
                self.exited.cancel();
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
        };
        if session.handshake() == agreed {
            return Ok(response);
        }
        let id = format!("{:016x}", RandomState::new().hash_one(0));
        self.sessions().insert(id.clone(), session);
        Ok(with_header(response, SESSION_ID, &id))
    }

    /// The session that a message belongs to, if any, or why its headers are refused.
    fn session_of(
        &self,
        sent: &HeaderMap,
        message: &Value,
    ) -> Result<Option<Arc<Session>>, Refusal> {
        let method = message["method"].as_str().unwrap_or("a reply");
        let is_modern = !message["params"]["_meta"][meta::PROTOCOL_VERSION].is_null()
            || headers::text(sent, PROTOCOL_VERSION).as_deref() == Some(Revision::MODERN.as_str());
        let sessions = self.sessions();
        let (status, fault) = match headers::text(sent, SESSION_ID) {
            Some(id)
                if method == "initialize"
                    && sessions.get(&id).is_some_and(|it| it.ended.is_cancelled()) =>
            {
                (
                    StatusCode::NOT_FOUND,
                    "sent `initialize` with the `Mcp-Session-Id` of its expired session".into(),
                )
            }
            _ if method == "initialize" => return Ok(None),
            Some(id) if sessions.contains_key(&id) => return Ok(sessions.get(&id).cloned()),
            _ if is_modern && !self.mock.scenario.is_legacy() && message.get("id").is_some() => {
                let tools = self.mock.source.tools(Revision::MODERN);
                let refusal = |fault| Err((StatusCode::BAD_REQUEST, code::HEADER_MISMATCH, fault));
                return headers::not_mirrored(sent, message, &tools).map_or(Ok(None), refusal);
            }
            id if is_modern || id.is_none() && sessions.is_empty() => return Ok(None),
            Some(id) => (
                StatusCode::NOT_FOUND,
                format!("sent `{method}` with the unknown or ended `Mcp-Session-Id` {id:?}"),
            ),
            None => (StatusCode::BAD_REQUEST, headers::NO_SESSION.to_owned()),
        };
        Err((status, code::INVALID_REQUEST, fault))
    }

    /// Outside a session, the status repeats what an error says.
    fn reply(&self, session: &Arc<Session>, messages: Vec<Value>, is_stateless: bool) -> Response {
        let streams = matches!(
            self.mock.scenario,
            Scenario::LargeMessage | Scenario::EventStreams
        );
        let reply = match messages.as_slice() {
            [] => return empty(StatusCode::ACCEPTED),
            [reply] if !streams || reply.get("error").is_some() => reply,
            _ => return self.events(session, messages, false),
        };
        let status = match (reply["error"]["code"].as_i64(), is_stateless) {
            (Some(code::INVALID_REQUEST), _)
            | (Some(code::INVALID_PARAMS | code::UNSUPPORTED_VERSION), true) => {
                StatusCode::BAD_REQUEST
            }
            (Some(code::METHOD_NOT_FOUND), true) => StatusCode::NOT_FOUND,
            _ => StatusCode::OK,
        };
        (session.journal).record(Event::Text(Server, reply.to_string()));
        json(status, reply)
    }

    fn events(&self, session: &Arc<Session>, messages: Vec<Value>, stays_open: bool) -> Response {
        let scenario = self.mock.scenario;
        let is_varied = scenario == Scenario::EventStreams;
        let opening = events::opening(is_varied, session.handshake());
        let unsent = (session.clone(), messages.into_iter(), Value::Null);
        let texts = stream::unfold(unsent, move |(session, mut rest, previous)| async move {
            session.await_answer(&previous).await;
            let Some(message) = rest.next() else {
                if stays_open {
                    session.ended.cancelled().await;
                }
                return None;
            };
            session
                .journal
                .record(Event::Text(Server, message.to_string()));
            Some((events::event(is_varied, &message), (session, rest, message)))
        });
        let texts = stream::iter([opening]).chain(texts);
        let chunks = texts.flat_map(move |text| large::chunks(scenario, text));
        let body = StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk)))).boxed_unsync();
        let response = with_header(Response::new(body), "cache-control", "no-cache");
        let charset = if is_varied { "; charset=utf-8" } else { "" };
        with_header(
            response,
            "content-type",
            &format!("{EVENT_STREAM}{charset}"),
        )
    }
}

fn unreadable(status: StatusCode, garbage: &Garbage) -> Response {
    json(
        status,
        &RpcError::unreadable(garbage).reply_to(&Value::Null),
    )
}
