//! A server behind Streamable HTTP, in either era.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{RequestBuilder, redirect};
use sse_stream::Sse;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use url::Url;

use super::endpoint::{Hosted, HttpEndpoint, StartError};
use super::response::{Reader, connection_failure, events_of, is_event_stream};
use super::{Incoming, Ticket};
use crate::mcp::headers::{self, EVENT_STREAM, JSON};
use crate::net;
use crate::text::error_chain;

/// Some servers send a stream's headers only with its first event.
const STREAM_HEAD_START: Duration = Duration::from_millis(250);
const SIDE_REQUEST_LIMIT: Duration = Duration::from_secs(3);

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

/// A server that listens, and the means to send it requests.
pub struct Reached {
    pub url: Url,
    pub client: reqwest::Client,
    pub headers: HeaderMap,
    pub hosted: Option<Hosted>,
}

impl HttpEndpoint {
    pub async fn reach(&self, limit: Duration) -> Result<Reached, StartError> {
        let link = HttpLink::start(self, limit).await?;
        Ok(Reached {
            url: link.url,
            client: link.client,
            headers: link.standing_headers,
            hosted: link.hosted,
        })
    }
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
        let builder = net::client_for(&url).pool_max_idle_per_host(0);
        #[cfg(unix)]
        let builder = match &endpoint.unix_socket {
            Some(socket) => builder.unix_socket(socket.clone()),
            None => builder,
        };
        let client = builder.redirect(same_origin).build();
        let client = client.map_err(|error| StartError::Unusable(error_chain(&error)))?;
        let mut standing_headers = HeaderMap::new();
        for pair @ (name, _) in &endpoint.headers {
            let problem = format!("the header `{name}` has a character that HTTP forbids");
            let (name, value) = header(pair).ok_or(StartError::Unusable(problem))?;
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
        let mut headers = self.standing_headers.clone();
        if let Some(id) = self.session_id() {
            headers.append(headers::SESSION_ID, id.clone());
        }
        let request = self.client.request(method, self.url.clone());
        request.headers(headers)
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
            .headers(extra.iter().filter_map(header).collect())
            .body(body);
        let session_id = opens_session.then(|| Arc::clone(&self.session_id));
        let mut reader = Reader::new(self.outlet.clone());
        let resume = self.get_stream();
        while self.readers.try_join_next().is_some() {}
        self.readers.spawn(async move {
            let outcome = async {
                let response = net::send(request).await.map_err(connection_failure)?;
                if let Some(kept) = session_id
                    && let Some(given) = response.headers().get(headers::SESSION_ID)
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
            if let Ok(response) = net::send(request).await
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
        let Ok(response) = net::send(self.get_stream().timeout(SIDE_REQUEST_LIMIT)).await else {
            return false;
        };
        let first = pin!(events_of(response)).next().await;
        matches!(first, Some(Ok(Sse { event: Some(name), .. })) if name == "endpoint")
    }

    /// Asks the server to end the session, if there is one. Returns whether it agreed.
    pub async fn end_session(&mut self) -> bool {
        let request = self.request(Method::DELETE).timeout(SIDE_REQUEST_LIMIT);
        let agrees = |response: reqwest::Response| response.status().is_success();
        self.session_id().is_some() && net::send(request).await.is_ok_and(agrees)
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

fn header((name, value): &(String, String)) -> Option<(HeaderName, HeaderValue)> {
    Some((name.parse().ok()?, value.parse().ok()?))
}
