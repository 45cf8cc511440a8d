//! An HTTP response into messages, or into the reason that it holds none.

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt};
use http::StatusCode;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use sse_stream::Sse;
use tokio::sync::mpsc;

use super::sse::{self, Broken};
use super::{Incoming, Ticket};
use crate::mcp::framing::{self, Garbage, MESSAGE_LIMIT};
use crate::mcp::headers::{EVENT_STREAM, JSON};
use crate::net;
use crate::text::{error_chain, excerpt};

const RESUME_DELAY: Duration = Duration::from_millis(100);
/// Field names and an id come on top of an event's message.
const EVENT_LIMIT: usize = MESSAGE_LIMIT + 4096;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum HttpFailure {
    #[error("the connection failed: {0}")]
    Connection(String),
    #[error("the server answered HTTP {status}")]
    Status {
        status: StatusCode,
        evidence: String,
    },
    #[error("the response has Content-Type `{0}`, not {JSON} or {EVENT_STREAM}")]
    ContentType(String),
    #[error("the HTTP response ended without a reply")]
    NoReply,
}

impl HttpFailure {
    pub fn wants_credentials(&self) -> bool {
        matches!(self, Self::Status { status, .. } if matches!(status.as_u16(), 401 | 403))
    }
}

pub fn connection_failure(error: reqwest::Error) -> HttpFailure {
    HttpFailure::Connection(error_chain(&error.without_url()))
}

fn media_type(response: &Response) -> String {
    let value = response.headers().get(CONTENT_TYPE);
    let value = value.and_then(|it| it.to_str().ok()).unwrap_or_default();
    let essence = value.split(';').next().unwrap_or_default();
    essence.trim().to_ascii_lowercase()
}

pub fn is_event_stream(response: &Response) -> bool {
    response.status().is_success() && media_type(response) == EVENT_STREAM
}

pub fn events_of(response: Response) -> impl Stream<Item = Result<Sse, Broken>> {
    let body = net::chunks_of(response).map_err(io::Error::other);
    sse::events(body, EVENT_LIMIT)
}

/// Turns one response into messages.
pub struct Reader {
    outlet: mpsc::Sender<Incoming>,
    pub post: Option<(Ticket, u16)>,
    /// The id of the last event, while the stream has not brought its reply.
    resume_from: Option<String>,
    resume_delay: Duration,
}

impl Reader {
    pub(super) fn new(outlet: mpsc::Sender<Incoming>) -> Self {
        Self {
            outlet,
            post: None,
            resume_from: None,
            resume_delay: RESUME_DELAY,
        }
    }

    pub(super) async fn deliver(&self, incoming: Incoming) {
        let _ = self.outlet.send(incoming).await;
    }

    async fn deliver_parsed(&self, parsed: Result<Value, Garbage>) {
        self.deliver(Incoming::new(parsed, self.post)).await;
    }

    pub(super) async fn read(&mut self, mut response: Response) -> Result<(), HttpFailure> {
        if is_event_stream(&response) {
            return self.read_events(response).await;
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(connection_failure)? {
            if body.len() + chunk.len() > MESSAGE_LIMIT {
                self.deliver(Incoming::Garbage(Garbage::TooLarge)).await;
                return Ok(());
            }
            body.extend_from_slice(&chunk);
        }
        if !response.status().is_success() {
            return self.read_refusal(&response, &body).await;
        }
        // Clients do not read the body of a 202, and frameworks fill it with "Accepted".
        if body.is_empty() || response.status() == StatusCode::ACCEPTED {
            return Ok(());
        }
        if media_type(&response) != JSON {
            return Err(HttpFailure::ContentType(media_type(&response)));
        }
        self.deliver_parsed(framing::parse(&body)).await;
        Ok(())
    }

    async fn read_refusal(&self, response: &Response, body: &[u8]) -> Result<(), HttpFailure> {
        let mut evidence = excerpt(&String::from_utf8_lossy(body), 500);
        for name in [WWW_AUTHENTICATE, http::header::LOCATION] {
            if let Some(value) = response.headers().get(&name) {
                let value = String::from_utf8_lossy(value.as_bytes());
                evidence = format!("{name}: {value}\n{evidence}");
            }
        }
        let status = response.status();
        let failure = HttpFailure::Status { status, evidence };
        if !failure.wants_credentials()
            && let Ok(message) = framing::parse(body)
            && message["jsonrpc"] == "2.0"
            && message["error"].is_object()
        {
            self.deliver_parsed(Ok(message)).await;
        }
        Err(failure)
    }

    pub(super) async fn read_events(&mut self, response: Response) -> Result<(), HttpFailure> {
        let mut events = pin!(events_of(response));
        let mut replied = false;
        while let Some(event) = events.next().await {
            let event = match event {
                Ok(event) => event,
                Err(Broken::Connection(cause)) => return Err(HttpFailure::Connection(cause)),
                Err(Broken::Garbage(garbage)) => {
                    self.deliver(Incoming::Garbage(garbage)).await;
                    break;
                }
            };
            self.resume_delay = event.retry.map_or(self.resume_delay, Duration::from_millis);
            // Clients pass over events of other types, and empty ones that only carry an id.
            let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
            if let Some(data) = event.data.filter(|data| is_message && !data.is_empty()) {
                let parsed = framing::parse(data.as_bytes());
                replied |= !parsed.as_ref().is_ok_and(|it| it.get("method").is_some());
                self.deliver_parsed(parsed).await;
            }
            self.resume_from = event.id.or(self.resume_from.take()).filter(|_| !replied);
        }
        Ok(())
    }

    /// A legacy server may close a stream early, and have the client poll for the rest.
    pub(super) async fn resume(&mut self, get: RequestBuilder) -> Result<(), HttpFailure> {
        while let Some((last_event, get)) = self.resume_from.take().zip(get.try_clone()) {
            tokio::time::sleep(self.resume_delay).await;
            match net::send(get.header("last-event-id", &last_event)).await {
                Ok(response) if is_event_stream(&response) => {
                    self.resume_from = Some(last_event);
                    self.read_events(response).await?;
                }
                _ => break,
            }
        }
        Ok(())
    }
}
