//! An issuer on loopback, which a server under test is told to trust.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, UNIX_EPOCH};
use std::{fmt, io};

use futures_util::future::LocalBoxFuture;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde_json::{Value, json};
use url::Url;

use super::discovery::discover;
use super::key::KEY;
use super::login::union;
use super::web::Web;
use crate::mcp::client::{Authorizer, Denial, Endpoint, Refusal};
use crate::mcp::headers::JSON;
use crate::net;
use crate::secrets::Redactor;

/// Stands for the issuer's URL, in a server's command and environment.
pub const ISSUER: &str = "{issuer}";
const HOUR: u64 = 3600;

/// The claims of each token that was really signed.
type Issued = Arc<Mutex<HashMap<String, Value>>>;

pub struct Issuer {
    url: String,
    issued: Issued,
    wanted: RefCell<Option<Wanted>>,
    limit: Duration,
    redactor: Redactor,
    server: net::Server,
}

/// What the server has asked for, and the token that meets it.
#[derive(Clone)]
struct Wanted {
    first_method: String,
    audience: String,
    scopes: Vec<String>,
    token: String,
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// It has a path because URL types add a slash to a bare origin, which then differs from `iss`.
fn url_at(address: impl fmt::Display) -> String {
    format!("http://{address}/issuer")
}

impl Issuer {
    /// Starts one if the server's command names it, and has it give the tokens for `endpoint`.
    pub async fn attach(
        endpoint: &mut Endpoint,
        limit: Duration,
        redactor: &Redactor,
    ) -> io::Result<Option<Rc<Self>>> {
        let http = match endpoint {
            Endpoint::Stdio(command) if command.mentions(ISSUER) => {
                return Err(io::Error::other(
                    "it is for a server with a `url`, and this one is on stdio",
                ));
            }
            Endpoint::Stdio(_) => return Ok(None),
            Endpoint::Http(http) => http,
        };
        let Some(command) = http.command.as_mut().filter(|it| it.mentions(ISSUER)) else {
            return Ok(None);
        };
        crate::process::blocking(|| LazyLock::force(&KEY)).await;
        let (issued, url) = (
            Issued::default(),
            Arc::new(std::sync::OnceLock::<String>::new()),
        );
        let shared = (issued.clone(), url.clone());
        let server = net::Server::bind(net::ANY_LOOPBACK_PORT, move |request| {
            serve(
                request,
                shared.1.get().cloned().unwrap_or_default(),
                shared.0.clone(),
            )
        });
        let server = server.await?;
        let url = url.get_or_init(|| url_at(server.address)).clone();
        *command = command.clone().filled(ISSUER, &url);
        let issuer = Rc::new(Self {
            url,
            issued,
            wanted: RefCell::default(),
            limit,
            redactor: redactor.clone(),
            server,
        });
        http.authorizer = Some(issuer.clone());
        Ok(Some(issuer))
    }

    pub fn port(&self) -> u16 {
        self.server.address.port()
    }

    /// The method of the first request for which the server wanted a token.
    pub fn first_guarded(&self) -> Option<String> {
        Some(self.wanted.borrow().as_ref()?.first_method.clone())
    }

    fn claims(&self, audience: &str, scopes: &[String], issued_at: u64) -> Value {
        json!({
            "iss": self.url, "aud": audience, "sub": "mcp-smoke-user", "client_id": "mcp-smoke",
            "scope": scopes.join(" "), "iat": issued_at, "exp": issued_at + HOUR,
            "jti": oauth2::CsrfToken::new_random().secret(),
        })
    }

    fn signed(&self, claims: Value) -> String {
        let text = KEY.unsigned("RS256", &claims);
        let token = format!("{text}.{}", KEY.signature(&text));
        self.redactor.learn([token.clone()]);
        self.issued
            .lock()
            .expect("no holder panics")
            .insert(token.clone(), claims);
        token
    }

    /// Each differs from a good token in one way, which its name says.
    pub fn bad_tokens(&self) -> Vec<(&'static str, String)> {
        let Some(Wanted {
            audience, scopes, ..
        }) = self.wanted.borrow().clone()
        else {
            return Vec::new();
        };
        let good = self.claims(&audience, &scopes, now());
        let forged = format!(
            "{}.{}",
            KEY.unsigned("RS256", &good),
            KEY.signature("another text")
        );
        let unsigned = format!("{}.", KEY.unsigned("none", &good));
        self.redactor.learn([forged.clone(), unsigned.clone()]);
        let elsewhere = self.claims("https://elsewhere.example/mcp", &scopes, now());
        vec![
            (
                "an expired token",
                self.signed(self.claims(&audience, &scopes, now() - 2 * HOUR)),
            ),
            ("a forged token", forged),
            ("an unsigned token", unsigned),
            ("a token for another audience", self.signed(elsewhere)),
        ]
    }

    async fn issue(&self, refusal: &Refusal<'_>) -> Result<(), Denial> {
        let (challenge, known) = (&refusal.challenge, self.wanted.borrow().clone());
        let (first_method, audience, scopes) = match known {
            None => {
                let found = discover(&Web::new(refusal, self.limit), challenge).await;
                (refusal.method.to_owned(), found.resource, found.scopes)
            }
            Some(known) => {
                let scopes = union(&known.scopes, &challenge.scopes);
                if scopes == known.scopes && challenge.lacks_scope {
                    return Err(Denial::for_scope(challenge));
                } else if scopes == known.scopes && refusal.is_token_new {
                    return Err(Denial::Fault(format!(
                        "it refuses a good token from {ISSUER}, for the audience {} and the scopes `{}`",
                        known.audience,
                        scopes.join(" ")
                    )));
                }
                (known.first_method, known.audience, scopes)
            }
        };
        let token = self.signed(self.claims(&audience, &scopes, now()));
        self.wanted.replace(Some(Wanted {
            first_method,
            audience,
            scopes,
            token,
        }));
        Ok(())
    }
}

/// Paths are matched loosely, since servers join them to the issuer in several ways.
async fn serve(request: net::Request, url: String, issued: Issued) -> io::Result<net::Response> {
    let path = request.uri().path().to_owned();
    let (status, document) = if path.contains("jwks") {
        (StatusCode::OK, json!({"keys": [KEY.public]}))
    } else if path.contains("/.well-known/") {
        (StatusCode::OK, metadata(&url))
    } else if path.ends_with("/introspect") {
        let body = Limited::new(request.into_body(), 1 << 16).collect().await;
        (
            StatusCode::OK,
            introspect(&body.map_err(io::Error::other)?.to_bytes(), &issued),
        )
    } else {
        let why = "this issuer gives tokens only to mcp-smoke itself";
        (
            StatusCode::BAD_REQUEST,
            json!({"error": "invalid_request", "error_description": why}),
        )
    };
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(JSON))]);
    Ok(net::response(
        status,
        headers,
        net::body(document.to_string()),
    ))
}

fn metadata(url: &str) -> Value {
    json!({
        "issuer": url,
        "jwks_uri": format!("{url}/.well-known/jwks.json"),
        "introspection_endpoint": format!("{url}/introspect"),
        "authorization_endpoint": format!("{url}/authorize"),
        "token_endpoint": format!("{url}/token"),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["RS256"],
    })
}

fn introspect(form: &[u8], issued: &Issued) -> Value {
    let token = url::form_urlencoded::parse(form).find(|(name, _)| name == "token");
    let claims = token.and_then(|(_, token)| {
        issued
            .lock()
            .expect("no holder panics")
            .get(&*token)
            .cloned()
    });
    let mut claims = claims
        .filter(|it| it["exp"].as_u64() > Some(now()))
        .unwrap_or_default();
    claims["active"] = claims.is_object().into();
    claims
}

impl Authorizer for Issuer {
    fn token(&self, _: &Url) -> Option<String> {
        Some(self.wanted.borrow().as_ref()?.token.clone())
    }

    fn answer<'a>(&'a self, refusal: &'a Refusal) -> LocalBoxFuture<'a, Result<(), Denial>> {
        Box::pin(self.issue(refusal))
    }
}

impl fmt::Debug for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.url)
    }
}
