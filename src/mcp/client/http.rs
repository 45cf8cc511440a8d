//! A server behind Streamable HTTP, in either era.

use std::io;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use http::{Method, StatusCode};
use reqwest::{RequestBuilder, Response, redirect};
use sse_stream::Sse;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use url::Url;

use super::endpoint::{Hosted, HttpEndpoint, StartError};
use super::sse::{self, Broken};
use super::{Incoming, Ticket};
use crate::mcp::framing::{self, Garbage, MESSAGE_LIMIT};
use crate::mcp::headers;
use crate::net;
use crate::text::{error_chain, excerpt};

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";
/// Some servers send a stream's headers only with its first event.
const STREAM_HEAD_START: Duration = Duration::from_millis(250);
const RESUME_DELAY: Duration = Duration::from_millis(100);
const SIDE_REQUEST_LIMIT: Duration = Duration::from_secs(3);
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
        matches!(
            self,
            Self::Status {
                status: StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN,
                ..
            }
        )
    }
}

pub struct HttpLink {
    pub hosted: Option<Hosted>,
    /// Sent with every later request.
    pub standing_headers: HeaderMap,
    client: reqwest::Client,
    url: Url,
    session_id: Arc<OnceLock<HeaderValue>>,
    inbox: mpsc::Receiver<Incoming>,
    outlet: mpsc::Sender<Incoming>,
    readers: JoinSet<()>,
}

impl HttpLink {
    pub async fn start(endpoint: &HttpEndpoint, limit: Duration) -> Result<Self, StartError> {
        let (url, hosted) = endpoint.start(limit).await?;
        // Frameworks redirect `/mcp` to `/mcp/`. Credentials go to no other origin.
        let origin = url.origin();
        let same_origin = redirect::Policy::custom(move |hop| {
            let keeps_body = matches!(hop.status().as_u16(), 307 | 308);
            if keeps_body && hop.url().origin() == origin && hop.previous().len() < 5 {
                hop.follow()
            } else {
                hop.stop()
            }
        });
        // A reused connection that the server has just closed would look like its fault.
        let builder = net::client_for(&url)
            .redirect(same_origin)
            .pool_max_idle_per_host(0);
        #[cfg(unix)]
        let builder = match &endpoint.unix_socket {
            Some(socket) => builder.unix_socket(socket.clone()),
            None => builder,
        };
        let client = builder
            .build()
            .map_err(|error| StartError::Unusable(error_chain(&error)))?;
        let mut standing_headers = HeaderMap::new();
        for (name, value) in &endpoint.headers {
            let unusable = || {
                StartError::Unusable(format!(
                    "the header `{name}` has a character that HTTP forbids"
                ))
            };
            let (name, value) = header(name, value).ok_or_else(unusable)?;
            standing_headers.append(name, value);
        }
        let (outlet, inbox) = mpsc::channel(16);
        let (session_id, readers) = Default::default();
        Ok(Self {
            hosted,
            standing_headers,
            client,
            url,
            session_id,
            inbox,
            outlet,
            readers,
        })
    }

    pub fn session_id(&self) -> Option<&HeaderValue> {
        self.session_id.get()
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let request = self
            .client
            .request(method, self.url.clone())
            .headers(self.standing_headers.clone());
        match self.session_id() {
            Some(id) => request.header(headers::SESSION_ID, id),
            None => request,
        }
    }

    fn get_stream(&self) -> RequestBuilder {
        self.request(Method::GET).header(ACCEPT, EVENT_STREAM)
    }

    /// With `opens_session`, a session id in the response is kept for later requests.
    pub fn post(
        &mut self,
        ticket: Ticket,
        body: Vec<u8>,
        extra: &[(String, String)],
        opens_session: bool,
    ) {
        let request = self
            .request(Method::POST)
            .header(ACCEPT, format!("{JSON}, {EVENT_STREAM}"))
            .header(CONTENT_TYPE, JSON)
            .headers(
                extra
                    .iter()
                    .filter_map(|(name, value)| header(name, value))
                    .collect(),
            )
            .body(body);
        let session_id = opens_session.then(|| Arc::clone(&self.session_id));
        let mut reader = Reader::new(self.outlet.clone());
        let resume = self.get_stream();
        while self.readers.try_join_next().is_some() {}
        self.readers.spawn(async move {
            let outcome = async {
                let response = request.send().await.map_err(connection_failure)?;
                if let Some((kept, given)) =
                    session_id.zip(response.headers().get(headers::SESSION_ID))
                    && response.status().is_success()
                {
                    kept.get_or_init(|| given.clone());
                }
                reader.post = Some((ticket, response.status().as_u16()));
                reader.read(response).await?;
                reader.resume(resume).await
            }
            .await;
            reader.deliver(Incoming::Done { ticket, outcome }).await;
        });
    }

    /// Opens the legacy stream for messages that belong to no request. A server need not offer it.
    pub async fn listen(&mut self) {
        let (request, mut reader) = (self.get_stream(), Reader::new(self.outlet.clone()));
        let (opened, opening) = oneshot::channel();
        self.readers.spawn(async move {
            if let Ok(response) = request.send().await
                && is_event_stream(&response)
            {
                let _ = opened.send(());
                let _ = reader.read_events(response).await;
            }
        });
        let _ = tokio::time::timeout(STREAM_HEAD_START, opening).await;
    }

    /// Whether a GET opens the deprecated transport's stream, whose first event names an endpoint.
    pub async fn is_deprecated_sse(&self) -> bool {
        let Ok(response) = self.get_stream().timeout(SIDE_REQUEST_LIMIT).send().await else {
            return false;
        };
        let first = pin!(events_of(response)).next().await;
        matches!(first, Some(Ok(Sse { event: Some(name), .. })) if name == "endpoint")
    }

    /// Asks the server to end the session, if there is one. Returns whether it agreed.
    pub async fn end_session(&mut self) -> bool {
        if self.session_id().is_none() {
            return false;
        }
        let response = self
            .request(Method::DELETE)
            .timeout(SIDE_REQUEST_LIMIT)
            .send()
            .await;
        response.is_ok_and(|response| response.status().is_success())
    }

    /// Safe to cancel.
    pub(super) async fn receive(&mut self) -> Incoming {
        let exit = async {
            match &mut self.hosted {
                Some(hosted) => hosted.child.exit().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            Some(incoming) = self.inbox.recv() => incoming,
            status = exit => Incoming::Exited(Some(status)),
        }
    }

    pub(super) fn already_received(&mut self) -> Option<Incoming> {
        self.inbox.try_recv().ok()
    }
}

fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    Some((name.parse().ok()?, value.parse().ok()?))
}

fn connection_failure(error: reqwest::Error) -> HttpFailure {
    HttpFailure::Connection(error_chain(&error.without_url()))
}

fn media_type(response: &Response) -> String {
    let value = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let essence = value
        .unwrap_or_default()
        .split(';')
        .next()
        .unwrap_or_default();
    essence.trim().to_ascii_lowercase()
}

fn is_event_stream(response: &Response) -> bool {
    response.status().is_success() && media_type(response) == EVENT_STREAM
}

fn events_of(response: Response) -> impl Stream<Item = Result<Sse, Broken>> {
    sse::events(
        response.bytes_stream().map_err(io::Error::other),
        EVENT_LIMIT,
    )
}

/// Turns one response into messages.
struct Reader {
    outlet: mpsc::Sender<Incoming>,
    post: Option<(Ticket, u16)>,
    /// The id of the last event, while the stream has not brought its reply.
    resume_from: Option<String>,
    resume_delay: Duration,
}

impl Reader {
    fn new(outlet: mpsc::Sender<Incoming>) -> Self {
        Self {
            outlet,
            post: None,
            resume_from: None,
            resume_delay: RESUME_DELAY,
        }
    }

    async fn deliver(&self, incoming: Incoming) {
        let _ = self.outlet.send(incoming).await;
    }

    async fn deliver_parsed(&self, parsed: Result<serde_json::Value, Garbage>) {
        let post = self.post;
        self.deliver(
            parsed.map_or_else(Incoming::Garbage, |message| Incoming::Message {
                message,
                post,
            }),
        )
        .await;
    }

    async fn read(&mut self, mut response: Response) -> Result<(), HttpFailure> {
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
                evidence = format!(
                    "{name}: {}\n{evidence}",
                    String::from_utf8_lossy(value.as_bytes())
                );
            }
        }
        let failure = HttpFailure::Status {
            status: response.status(),
            evidence,
        };
        let is_rpc_error = |message: &serde_json::Value| {
            message["jsonrpc"] == "2.0" && message["error"].is_object()
        };
        if !failure.wants_credentials()
            && let Some(message) = framing::parse(body).ok().filter(is_rpc_error)
        {
            self.deliver_parsed(Ok(message)).await;
        }
        Err(failure)
    }

    async fn read_events(&mut self, response: Response) -> Result<(), HttpFailure> {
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
                replied |= parsed
                    .as_ref()
                    .map_or(true, |message| message.get("method").is_none());
                self.deliver_parsed(parsed).await;
            }
            self.resume_from = event.id.or(self.resume_from.take()).filter(|_| !replied);
        }
        Ok(())
    }

    /// A legacy server may close a stream early, and have the client poll for the rest.
    async fn resume(&mut self, get: RequestBuilder) -> Result<(), HttpFailure> {
        while let Some((last_event, get)) = self.resume_from.take().zip(get.try_clone()) {
            tokio::time::sleep(self.resume_delay).await;
            match get.header("last-event-id", &last_event).send().await {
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
