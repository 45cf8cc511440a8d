//! The way from an authorization request to its code: by redirects alone, or through a user.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, StatusCode};
use oauth2::HttpResponse;
use tokio::sync::mpsc;
use url::{Origin, Url};

use super::discovery::Metadata;
use super::web::{MOST_REDIRECTS, Outage, Web, asking, is_safe, plain, redirect_of};
use crate::mcp::client::Denial;
use crate::net;
use crate::process::user;
use crate::text::excerpt;

const USER_WAIT: Duration = Duration::from_secs(300);

type Query = HashMap<String, String>;

/// Where a browser comes back to.
pub struct Callback {
    pub url: Url,
    visits: mpsc::Receiver<Query>,
    _server: net::Server,
}

fn parsed(query: Option<&str>) -> Query {
    url::form_urlencoded::parse(query.unwrap_or_default().as_bytes())
        .into_owned()
        .collect()
}

/// An issuer may keep the request in a cookie while it redirects to itself.
#[derive(Default)]
struct Cookies(HashMap<Origin, BTreeMap<String, String>>);

impl Cookies {
    async fn visit(&mut self, web: &Web, url: &Url) -> Result<HttpResponse, Outage> {
        let kept = self.0.entry(url.origin()).or_default();
        let mut request = asking(url);
        if !kept.is_empty() {
            request = request.header(COOKIE, Vec::from_iter(kept.values().cloned()).join("; "));
        }
        let response = web.send(request.body(Vec::new())?).await?;
        let given = response.headers().get_all(SET_COOKIE).iter();
        kept.extend(given.filter_map(|value| {
            let pair = value.to_str().ok()?.split(';').next()?;
            Some((pair.split_once('=')?.0.to_owned(), pair.to_owned()))
        }));
        Ok(response)
    }
}

impl Callback {
    pub async fn start() -> Result<Self, Denial> {
        let (outlet, visits) = mpsc::channel(16);
        let server = net::Server::bind(net::ANY_LOOPBACK_PORT, move |request: net::Request| {
            let _ = outlet.try_send(parsed(request.uri().query()));
            let page = net::body("You can close this page and go back to mcp-smoke.\n");
            std::future::ready(Ok(net::response(StatusCode::OK, HeaderMap::new(), page)))
        });
        let server = server
            .await
            .map_err(|error| Denial::Obstacle(format!("no port is free for a login: {error}")))?;
        let url = format!("http://{}/callback", server.address);
        Ok(Self {
            url: url.parse().expect("an address makes a URL"),
            visits,
            _server: server,
        })
    }

    pub async fn code(
        &mut self,
        web: &Web,
        issuer: &Metadata,
        request: &Url,
        state: &str,
    ) -> Result<String, Denial> {
        let (mut url, mut cookies) = (request.clone(), Cookies::default());
        for _ in 0..MOST_REDIRECTS {
            let response = cookies.visit(web, &url).await?;
            match redirect_of(&url, &response) {
                Some(next) if plain(&next) == self.url.as_str() => {
                    return code_in(parsed(next.query()), issuer, state);
                }
                Some(next) if is_safe(&next, &web.server) => url = next,
                None if url == *request && response.status().is_server_error() => {
                    return Err(Denial::Fault(format!(
                        "its authorization endpoint answered HTTP {}",
                        response.status()
                    )));
                }
                None if url == *request && matches!(response.status().as_u16(), 400 | 404) => {
                    return Err(Denial::Obstacle(format!(
                        "{} answered HTTP {}; its client must allow the redirect URI http://127.0.0.1/callback on any port",
                        plain(&url),
                        response.status()
                    )));
                }
                _ => break,
            }
        }
        code_in(self.through_user(request, state).await?, issuer, state)
    }

    async fn through_user(&mut self, request: &Url, state: &str) -> Result<Query, Denial> {
        if !user::is_present() {
            let advice = "its login needs a user; run in a terminal outside CI, or give a client with --oauth-client, or a token with --header";
            return Err(Denial::Obstacle(advice.into()));
        }
        user::tell(&format!(
            "Waiting 5 minutes for your login. If no browser opens, go to:\n{request}\n"
        ));
        user::open_browser(request);
        let ours = async {
            loop {
                let query = self.visits.recv().await?;
                if query.get("state").is_some_and(|it| it == state) {
                    return Some(query);
                }
            }
        };
        let visit = tokio::time::timeout(USER_WAIT, ours).await.ok().flatten();
        visit.ok_or_else(|| Denial::Obstacle("nobody logged in within 5 minutes".into()))
    }
}

/// Nothing in a response counts until it is known to be the issuer's.
fn code_in(mut query: Query, issuer: &Metadata, state: &str) -> Result<String, Denial> {
    let fault = |what: &str| Denial::Fault(format!("the authorization response {what}"));
    let promises_iss = issuer.document["authorization_response_iss_parameter_supported"] == true;
    match query.get("iss") {
        Some(iss) if *iss != issuer.issuer => {
            return Err(fault("has an `iss` other than the metadata's issuer"));
        }
        None if promises_iss => return Err(fault("lacks the `iss` that the metadata promises")),
        _ => {}
    }
    if let Some(error) = query.get("error") {
        let said = format!(
            "{error} {}",
            query.get("error_description").map_or("", String::as_str)
        );
        let said = format!("is the error {}", excerpt(said.trim(), 200));
        return Err(match error.as_str() {
            // We asked for what the server told us to.
            "invalid_scope" | "invalid_target" => fault(&said),
            _ => Denial::Obstacle(format!("the authorization response {said}")),
        });
    }
    if query.get("state").is_none_or(|it| it != state) {
        return Err(fault("does not echo the request's `state`"));
    }
    query.remove("code").ok_or_else(|| fault("has no `code`"))
}
