//! A server behind Streamable HTTP, in either era.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::header::{
    ACCEPT, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue,
    ORIGIN, RETRY_AFTER,
};
use http::{Method, StatusCode};
use reqwest::{RequestBuilder, redirect};
use sse_stream::Sse;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use url::Url;

use super::endpoint::{Hosted, HttpEndpoint, StartError};
use super::response::{Reader, connection_failure, events_of, is_event_stream, media_type};
use super::{Challenge, Denial, HttpFailure, Incoming, Log, Refusal, Ticket};
use crate::mcp::Era;
use crate::mcp::headers::{self, EVENT_STREAM, JSON};
use crate::net;
use crate::text::error_chain;

/// Some servers send a stream's headers only with its first event.
const STREAM_HEAD_START: Duration = Duration::from_millis(250);
const SIDE_REQUEST_LIMIT: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(5);
const MOST_RETRIES: u8 = 3;

/// A header's name and the value that a probe gives it; `None` leaves it out.
pub type Edit = (String, Option<String>);

/// A message, kept until its response ends in case it is turned away.
pub(super) struct Post {
    pub body: Bytes,
    pub method: String,
    pub era: Era,
    /// They come last, and so override all other headers.
    pub edits: Vec<Edit>,
    pub tries: Tries,
}

#[derive(Default)]
pub(super) struct Tries {
    retries: u8,
    /// The token of the latest try.
    token: Option<String>,
    /// Whether it was refused, and has a newer token now.
    has_new_token: bool,
}

pub struct HttpLink {
    pub hosted: Option<Hosted>,
    /// Sent with every later request.
    pub standing_headers: HeaderMap,
    client: reqwest::Client,
    endpoint: HttpEndpoint,
    url: Url,
    posts: BTreeMap<Ticket, Post>,
    /// How much longer we would wait for rate limits.
    patience: Duration,
    get_answer: Arc<OnceLock<(u16, String)>>,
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
        let mut link = HttpLink::start(self, limit).await?;
        if self.authorizer.as_ref().is_some_and(|it| it.gives_tokens()) {
            link.knock(limit).await;
        }
        Ok(Reached {
            headers: link.headers(),
            url: link.url,
            client: link.client,
            hosted: link.hosted,
        })
    }
}

impl HttpLink {
    pub async fn start(endpoint: &HttpEndpoint, limit: Duration) -> Result<Self, StartError> {
        let (url, hosted) = endpoint.start(limit).await?;
        if let (Some(authorizer), Some(_)) = (&endpoint.authorizer, &hosted) {
            authorizer.note_new_process(&url);
        }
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
        let (session_id, readers, posts, get_answer) = Default::default();
        Ok(Self {
            hosted,
            standing_headers,
            client,
            endpoint: endpoint.clone(),
            url,
            posts,
            patience: limit,
            get_answer,
            session_id,
            inbox,
            outlet,
            readers,
        })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn session_id(&self) -> Option<&HeaderValue> {
        self.session_id.get()
    }

    /// The status and media type with which the GET of [`HttpLink::listen`] was answered.
    pub fn get_answer(&self) -> Option<(u16, String)> {
        self.get_answer.get().cloned()
    }

    /// Where a further client finds this very process.
    pub fn running_endpoint(&self) -> HttpEndpoint {
        HttpEndpoint {
            url: self.url.to_string(),
            command: None,
            ..self.endpoint.clone()
        }
    }

    fn token(&self) -> Option<String> {
        self.endpoint.authorizer.as_ref()?.token(&self.url)
    }

    fn headers(&self) -> HeaderMap {
        let mut headers = self.standing_headers.clone();
        if let Some(id) = self.session_id() {
            headers.append(headers::SESSION_ID, id.clone());
        }
        if let Some(value) = self
            .token()
            .and_then(|token| format!("Bearer {token}").parse().ok())
        {
            headers.insert(AUTHORIZATION, value);
        }
        headers
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone());
        request.headers(self.headers())
    }

    fn get_stream(&self) -> RequestBuilder {
        self.request(Method::GET).header(ACCEPT, EVENT_STREAM)
    }

    pub(super) fn post(&mut self, ticket: Ticket, mut post: Post) {
        post.tries.token = self.token();
        let mut sent = self.headers();
        sent.extend(header(&(
            ACCEPT.to_string(),
            format!("{JSON}, {EVENT_STREAM}"),
        )));
        sent.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        for (name, value) in &post.edits {
            sent.remove(name);
            sent.extend(
                value
                    .clone()
                    .and_then(|value| header(&(name.clone(), value))),
            );
        }
        let request = self
            .client
            .post(self.url.clone())
            .headers(sent)
            .body(post.body.clone());
        let session_id = (post.method == "initialize").then(|| Arc::clone(&self.session_id));
        let mut reader = Reader::new(self.outlet.clone());
        let mut resume = (post.era == Era::Legacy).then(|| self.get_stream());
        let is_new_to_session = post.tries.has_new_token && self.session_id().is_some();
        self.posts.insert(ticket, post);
        while self.readers.try_join_next().is_some() {}
        self.readers.spawn(async move {
            let mut head = None;
            let outcome = async {
                let response = net::send(request).await.map_err(connection_failure)?;
                if let Some(kept) = session_id
                    && let Some(given) = response.headers().get(headers::SESSION_ID)
                    && response.status().is_success()
                    && kept.set(given.clone()).is_ok()
                {
                    resume = resume
                        .take()
                        .map(|get| get.header(headers::SESSION_ID, given));
                }
                let status = response.status().as_u16();
                (reader.post, head) = (
                    Some((ticket, status)),
                    Some((status, response.headers().clone())),
                );
                // FastMCP binds a session to its token, if that names no user.
                if is_new_to_session && response.status() == StatusCode::NOT_FOUND {
                    return Err(HttpFailure::Denied {
                        status: response.status(),
                        why: Denial::Obstacle("its session did not outlast a new login".into()),
                        evidence: String::new(),
                    });
                }
                reader.read(response, resume).await
            }
            .await;
            reader
                .deliver(Incoming::Done {
                    ticket,
                    outcome,
                    head,
                })
                .await;
        });
    }

    /// Has the server ask for a token, by a request that opens no session.
    async fn knock(&mut self, limit: Duration) {
        let post = Post {
            body: r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#.into(),
            method: "tools/list".into(),
            era: Era::Modern,
            edits: Vec::new(),
            tries: Tries::default(),
        };
        self.post(Ticket::default(), post);
        while !self.posts.is_empty()
            && let Ok(Some(mut incoming)) = tokio::time::timeout(limit, self.inbox.recv()).await
        {
            self.retry(&mut incoming, &Log::default()).await;
        }
    }

    /// Posts a message again that was turned away for now. Returns whether it did.
    pub(super) async fn retry(&mut self, incoming: &mut Incoming, log: &Log) -> bool {
        let Incoming::Done {
            ticket,
            outcome,
            head,
        } = incoming
        else {
            return false;
        };
        let (Some(mut post), Err(failure), Some((status, headers))) =
            (self.posts.remove(ticket), outcome, head)
        else {
            return false;
        };
        let may_pass = match failure {
            // It was accepted and may have run; only the rest of its stream was refused.
            _ if *status < 300 => false,
            _ if post.tries.retries == MOST_RETRIES => false,
            HttpFailure::Throttled { .. } => self.wait_out(headers).await,
            HttpFailure::Status { status, evidence }
            | HttpFailure::Denied {
                status, evidence, ..
            } => {
                let answer = self
                    .authorize(&mut post, *status, Challenge::of(headers), log)
                    .await;
                if let Some(Err(why)) = answer.clone() {
                    *failure = HttpFailure::Denied {
                        status: *status,
                        why,
                        evidence: std::mem::take(evidence),
                    };
                }
                answer == Some(Ok(()))
            }
            _ => false,
        };
        if may_pass {
            post.tries.retries += 1;
            self.post(*ticket, post);
        }
        may_pass
    }

    /// `None` where a token is not the matter, or not ours to get.
    async fn authorize(
        &self,
        post: &mut Post,
        status: StatusCode,
        challenge: Challenge,
        log: &Log,
    ) -> Option<Result<(), Denial>> {
        let is_probe = post.edits.iter().any(|(name, _)| AUTHORIZATION == **name);
        let wants_token = status == StatusCode::UNAUTHORIZED || challenge.lacks_scope;
        let authorizer = self
            .endpoint
            .authorizer
            .as_ref()
            .filter(|_| wants_token && !is_probe)?;
        let is_token_new = std::mem::replace(&mut post.tries.has_new_token, true);
        // An overlapping request got a new token, which a second renewal might revoke.
        if self.token().is_some_and(|it| post.tries.token != Some(it)) {
            return Some(Ok(()));
        }
        let refusal = Refusal {
            url: &self.url,
            unix_socket: self.endpoint.unix_socket.as_deref(),
            method: &post.method,
            challenge,
            is_token_new,
            log,
        };
        Some(authorizer.answer(&refusal).await)
    }

    async fn wait_out(&mut self, headers: &HeaderMap) -> bool {
        let seconds = headers
            .get(RETRY_AFTER)
            .and_then(|it| it.to_str().ok()?.parse().ok());
        let longest = self.patience.min(LONGEST_RETRY_AFTER);
        let Some(wait) = seconds
            .map(Duration::from_secs)
            .filter(|wait| *wait <= longest)
        else {
            return false;
        };
        self.patience -= wait;
        tokio::time::sleep(wait).await;
        true
    }

    /// Opens the legacy stream for messages that belong to no request. A server need not offer it.
    pub async fn listen(&mut self) {
        let (request, mut reader) = (self.get_stream(), Reader::new(self.outlet.clone()));
        let (resume, answer) = (self.get_stream(), Arc::clone(&self.get_answer));
        let (opened, opening) = oneshot::channel();
        self.readers.spawn(async move {
            let Ok(response) = net::send(request).await else {
                return;
            };
            let _ = answer.set((response.status().as_u16(), media_type(&response)));
            if is_event_stream(&response) {
                let _ = opened.send(());
                let _ = reader.follow(response, Some(resume)).await;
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

    /// Whether the CORS preflight of a page at `origin` is granted.
    pub async fn grants_preflight(&self, origin: &str) -> bool {
        let request = self.client.request(Method::OPTIONS, self.url.clone());
        let request = request
            .header(ORIGIN, origin)
            .header(ACCESS_CONTROL_REQUEST_METHOD, "POST")
            .header(ACCESS_CONTROL_REQUEST_HEADERS, "content-type");
        let grants = |response: reqwest::Response| {
            let allowed = response.headers().get(ACCESS_CONTROL_ALLOW_ORIGIN);
            allowed.is_some_and(|it| it == "*" || it == origin)
        };
        net::send(request.timeout(SIDE_REQUEST_LIMIT))
            .await
            .is_ok_and(grants)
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
                Some(hosted) => hosted.daemon.child.exit().await,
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
