//! The `protected` scenario's authorization server, which lets anyone in with no user.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::request::Parts;
use http::{Method, StatusCode};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::headers::{self, PATH, empty, json, with_header};
use super::journal::{Event, Journal, Login};
use crate::net::Response;

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";

type Form = HashMap<String, String>;

pub struct Issuer {
    token: String,
    journal: Journal,
}

impl Issuer {
    pub fn new(journal: Journal) -> Self {
        let token = format!("synthetic-{:016x}", RandomState::new().hash_one(0));
        Self { token, journal }
    }

    /// `None` lets the request through to the mock.
    pub fn answer(&self, head: &Parts, body: &[u8]) -> Option<Response> {
        let origin = format!(
            "http://{}",
            headers::text(&head.headers, "Host").unwrap_or_default()
        );
        let resource = format!("{origin}{PATH}");
        let query = head.uri.query().unwrap_or_default();
        let form = |bytes: &[u8]| Form::from_iter(form_urlencoded::parse(bytes).into_owned());
        let outcome = match (&head.method, head.uri.path()) {
            (_, PATH) if query.contains(&self.token) => Err("put its token in the URL".into()),
            (_, PATH) => return self.challenge(head, &origin),
            (&Method::GET, path) if path.starts_with(RESOURCE_METADATA) => {
                let metadata = json!({"resource": resource, "authorization_servers": [origin]});
                Ok(json(StatusCode::OK, &metadata))
            }
            (&Method::GET, "/.well-known/oauth-authorization-server") => {
                self.journal.record(Event::Login(Login::Discovered));
                Ok(json(StatusCode::OK, &metadata(&origin)))
            }
            (&Method::POST, "/register") => register(body),
            (&Method::GET, "/authorize") => authorize(&form(query.as_bytes()), &origin, &resource),
            (&Method::POST, "/token") => self.grant(&form(body), &resource),
            _ => return None,
        };
        Some(outcome.unwrap_or_else(|fault: String| {
            let description = format!("The client {fault}");
            self.journal.record(Event::Login(Login::Refused(fault)));
            let error = json!({"error": "invalid_request", "error_description": description});
            json(StatusCode::BAD_REQUEST, &error)
        }))
    }

    fn challenge(&self, head: &Parts, origin: &str) -> Option<Response> {
        let sent = headers::text(&head.headers, "Authorization").unwrap_or_default();
        if sent.eq_ignore_ascii_case(&format!("Bearer {}", self.token)) {
            return None;
        }
        self.journal
            .record(Event::Login(match sent.contains(&self.token) {
                true => Login::Refused("sent its token without the `Bearer` scheme".into()),
                false => Login::Challenged,
            }));
        let challenge = format!("Bearer resource_metadata=\"{origin}{RESOURCE_METADATA}{PATH}\"");
        let response = empty(StatusCode::UNAUTHORIZED);
        Some(with_header(response, "www-authenticate", &challenge))
    }

    fn grant(&self, form: &Form, resource: &str) -> Result<Response, String> {
        names_resource(form, resource, "a token")?;
        if field(form, "grant_type") != "client_credentials" {
            let hash = digest(&SHA256, field(form, "code_verifier").as_bytes());
            if field(form, "code") != code_for(&BASE64_URL_SAFE_NO_PAD.encode(hash)) {
                return Err(
                    "asked for a token with a `code_verifier` that does not fit its `code`".into(),
                );
            }
        }
        self.journal.record(Event::Login(Login::Granted));
        let token = json!({"access_token": self.token, "token_type": "Bearer", "expires_in": 3600});
        Ok(json(StatusCode::OK, &token))
    }
}

fn metadata(origin: &str) -> Value {
    json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "client_credentials"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none", "client_secret_basic", "client_secret_post"],
        "authorization_response_iss_parameter_supported": true,
    })
}

fn register(body: &[u8]) -> Result<Response, String> {
    let client = serde_json::from_slice(body).ok().filter(Value::is_object);
    let mut client = client.ok_or("registered with a body that is not a JSON object")?;
    client["client_id"] = "synthetic-client".into();
    client["token_endpoint_auth_method"] = "none".into();
    Ok(json(StatusCode::CREATED, &client))
}

fn authorize(form: &Form, origin: &str, resource: &str) -> Result<Response, String> {
    names_resource(form, resource, "authorization")?;
    let challenge = field(form, "code_challenge");
    if challenge.is_empty() || field(form, "code_challenge_method") != "S256" {
        return Err(
            "asked for authorization without a PKCE `code_challenge` of the method S256".into(),
        );
    }
    let mut back = Url::parse(field(form, "redirect_uri"))
        .map_err(|_| "asked for authorization without a valid `redirect_uri`")?;
    back.query_pairs_mut()
        .append_pair("code", &code_for(challenge))
        .append_pair("iss", origin)
        .extend_pairs(form.get_key_value("state"));
    Ok(with_header(
        empty(StatusCode::FOUND),
        "location",
        back.as_str(),
    ))
}

/// The code depends on the challenge, so nothing needs to be remembered.
fn code_for(challenge: &str) -> String {
    blake3::hash(challenge.as_bytes()).to_hex()[..32].to_owned()
}

fn field<'a>(form: &'a Form, name: &str) -> &'a str {
    form.get(name).map_or("", String::as_str)
}

fn names_resource(form: &Form, resource: &str, wanted: &str) -> Result<(), String> {
    // The server's origin names it too, if less precisely.
    let named = field(form, "resource").trim_end_matches('/');
    match resource.strip_prefix(named) {
        Some("" | PATH) => Ok(()),
        _ => Err(format!(
            "asked for {wanted} without the server's URL as `resource`"
        )),
    }
}
