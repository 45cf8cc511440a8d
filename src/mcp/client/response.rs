//! An HTTP response into messages, or into the reason that it holds none.

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt};
use http::StatusCode;
use http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use sse_stream::Sse;
use tokio::sync::mpsc;

use super::challenge::Challenge;
use super::sse::{self, Broken};
use super::{Denial, Incoming, Ticket};
use crate::mcp::framing::{self, Garbage, MESSAGE_LIMIT};
use crate::mcp::headers::{EVENT_STREAM, JSON};
use crate::net;
use crate::text::{error_chain, excerpt};

const SHORTEST_DELAY: Duration = Duration::from_millis(10);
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
    /// It wants other credentials, and they cannot be had.
    #[error("the server answered HTTP {status}")]
    Denied {
        status: StatusCode,
        why: Denial,
        evidence: String,
    },
    #[error("the server answered HTTP 429 Too Many Requests")]
    Throttled { evidence: String },
    #[error("the event stream ended without a reply")]
    Dropped,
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

pub fn media_type(response: &Response) -> String {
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
    has_replied: bool,
}

impl Reader {
    pub(super) fn new(outlet: mpsc::Sender<Incoming>) -> Self {
        Self {
            outlet,
            post: None,
            resume_from: None,
            resume_delay: RESUME_DELAY,
            has_replied: false,
        }
    }

    pub(super) async fn deliver(&self, incoming: Incoming) {
        let _ = self.outlet.send(incoming).await;
    }

    async fn deliver_parsed(&self, parsed: Result<Value, Garbage>) {
        self.deliver(Incoming::new(parsed, self.post)).await;
    }

    /// `resume` is the GET that takes up a stream again, in the era that has one.
    pub(super) async fn read(
        &mut self,
        mut response: Response,
        resume: Option<RequestBuilder>,
    ) -> Result<(), HttpFailure> {
        if is_event_stream(&response) && response.status() != StatusCode::ACCEPTED {
            return self.follow(response, resume).await;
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
        for name in [WWW_AUTHENTICATE, LOCATION, RETRY_AFTER] {
            if let Some(value) = response.headers().get(&name) {
                let value = String::from_utf8_lossy(value.as_bytes());
                evidence = format!("{name}: {value}\n{evidence}");
            }
        }
        let status = response.status();
        if status == StatusCode::TOO_MANY_REQUESTS {
            return Err(HttpFailure::Throttled { evidence });
        }
        let challenge = Challenge::of(response.headers());
        if challenge.lacks_scope {
            let why = Denial::for_scope(&challenge);
            return Err(HttpFailure::Denied {
                status,
                why,
                evidence,
            });
        }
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

    /// Reads until the stream ends, cleanly or not.
    async fn read_events(&mut self, response: Response) {
        let mut events = pin!(events_of(response));
        while let Some(event) = events.next().await {
            let event = match event {
                Ok(event) => event,
                Err(Broken::Connection(cause)) => return log::debug!("a stream broke: {cause}"),
                Err(Broken::Garbage(garbage)) => {
                    (self.has_replied, self.resume_from) = (true, None);
                    return self.deliver(Incoming::Garbage(garbage)).await;
                }
            };
            self.resume_delay = event.retry.map_or(self.resume_delay, Duration::from_millis);
            // Clients pass over events of other types, and empty ones that only carry an id.
            let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
            if let Some(data) = event.data.filter(|data| is_message && !data.is_empty()) {
                let parsed = framing::parse(data.as_bytes());
                self.has_replied |= !parsed.as_ref().is_ok_and(|it| it.get("method").is_some());
                self.deliver_parsed(parsed).await;
            }
            let last_id = event.id.or(self.resume_from.take());
            self.resume_from = last_id.filter(|id| !id.is_empty() && !self.has_replied);
        }
    }

    /// A legacy server may close or lose a connection, and have the client poll for the rest.
    pub(super) async fn follow(
        &mut self,
        response: Response,
        resume: Option<RequestBuilder>,
    ) -> Result<(), HttpFailure> {
        self.read_events(response).await;
        while let Some(last_event) = &self.resume_from
            && let Some(get) = resume.as_ref().and_then(RequestBuilder::try_clone)
        {
            tokio::time::sleep(self.resume_delay.max(SHORTEST_DELAY)).await;
            match net::send(get.header("last-event-id", last_event)).await {
                Ok(response) if is_event_stream(&response) => self.read_events(response).await,
                // A token that has expired since, or a rate limit, is no lost reply.
                Ok(response) if matches!(response.status().as_u16(), 401 | 429) => {
                    return self.read_refusal(&response, &[]).await;
                }
                _ => break,
            }
        }
        self.has_replied.then_some(()).ok_or(HttpFailure::Dropped)
    }
}
