//! A client at one authorization server, and the tokens that it is granted.

use oauth2::basic::{BasicClient, BasicErrorResponse, BasicTokenResponse};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, PkceCodeChallenge, RedirectUrl, RefreshToken,
    RequestTokenError, Scope, TokenResponse, TokenUrl,
};
use serde_json::{Value, json};

use super::consent::Callback;
use super::discovery::Metadata;
use super::web::{Outage, Web};
use crate::config::OAuth;
use crate::mcp::client::Denial;
use crate::secrets::Redactor;
use crate::text::excerpt;

const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";
const IN_HEADER: &str = "client_secret_basic";
const IN_BODY: &str = "client_secret_post";

type Client =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;
type Granted = Result<BasicTokenResponse, RequestTokenError<Outage, BasicErrorResponse>>;

pub struct Grant {
    pub issuer: Metadata,
    resource: String,
    client: Client,
    callback: Callback,
    /// Whether the client may get tokens on its own behalf.
    is_machine: bool,
    refresh_token: Option<RefreshToken>,
    redactor: Redactor,
}

impl Grant {
    /// With the given client, or else one that is registered now for `scopes`.
    pub async fn new(
        web: &Web,
        issuer: Metadata,
        resource: String,
        scopes: &[String],
        given: &OAuth,
        redactor: &Redactor,
    ) -> Result<Self, Denial> {
        let callback = Callback::start().await?;
        let is_unusable = given.is_metadata_document()
            && !issuer.takes_documents()
            && issuer.registration.is_some();
        let details = match &given.client_id {
            Some(id) if !is_unusable => {
                json!({"client_id": id, "client_secret": given.client_secret})
            }
            _ => register(web, &issuer, &callback, scopes).await?,
        };
        let text = |key: &str| {
            details[key]
                .as_str()
                .filter(|it| !it.is_empty())
                .map(str::to_owned)
        };
        let id = text("client_id")
            .ok_or_else(|| Denial::Fault("its registration gives no `client_id`".into()))?;
        redactor.learn(text("client_secret"));
        let mut client = BasicClient::new(ClientId::new(id))
            .set_token_uri(TokenUrl::from_url(issuer.token.clone()));
        let method = text("token_endpoint_auth_method");
        let method = method
            .as_deref()
            .unwrap_or(offered_method(&issuer, &[IN_HEADER, IN_BODY, "none"]));
        if let Some(secret) = text("client_secret").filter(|_| method != "none") {
            let place = if method == IN_BODY {
                AuthType::RequestBody
            } else {
                AuthType::BasicAuth
            };
            client = client
                .set_client_secret(ClientSecret::new(secret))
                .set_auth_type(place);
        }
        Ok(Self {
            client: client.set_redirect_uri(RedirectUrl::from_url(callback.url.clone())),
            is_machine: given.client_secret.is_some()
                && issuer.lists("grant_types_supported", "client_credentials"),
            issuer,
            resource,
            callback,
            refresh_token: None,
            redactor: redactor.clone(),
        })
    }

    pub async fn authorize(&mut self, web: &Web, scopes: &[String]) -> Result<String, Denial> {
        let scopes = || scopes.iter().cloned().map(Scope::new);
        let (send, resource) = (
            |request| ask_for_tokens(web, request),
            self.resource.clone(),
        );
        if self.is_machine {
            let request = self
                .client
                .exchange_client_credentials()
                .add_scopes(scopes());
            let granted = request
                .add_extra_param("resource", &resource)
                .request_async(&send)
                .await;
            // The issuer offers that grant, but perhaps not to this client.
            let is_not_for_us = matches!(&granted, Err(RequestTokenError::ServerResponse(it)) if it.error().as_ref() == "unauthorized_client");
            if !is_not_for_us || self.issuer.authorization.is_none() {
                return self.keep(granted);
            }
            self.is_machine = false;
        }
        let Some(endpoint) = self.issuer.authorization.clone() else {
            return Err(Denial::Obstacle(NEEDS_A_CLIENT.into()));
        };
        let client = self
            .client
            .clone()
            .set_auth_uri(AuthUrl::from_url(endpoint));
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(scopes());
        let (url, state) = request
            .set_pkce_challenge(challenge)
            .add_extra_param("resource", &resource)
            .url();
        let code = self
            .callback
            .code(web, &self.issuer, &url, state.secret())
            .await?;
        self.redactor.learn([code.clone()]);
        let request = client
            .exchange_code(AuthorizationCode::new(code))
            .set_pkce_verifier(verifier);
        self.keep(
            request
                .add_extra_param("resource", &resource)
                .request_async(&send)
                .await,
        )
    }

    pub async fn refresh(&mut self, web: &Web) -> Option<String> {
        let (token, send) = (self.refresh_token.clone()?, |request| {
            ask_for_tokens(web, request)
        });
        let request = self
            .client
            .exchange_refresh_token(&token)
            .add_extra_param("resource", &self.resource);
        let granted = request.request_async(&send).await;
        self.keep(granted).ok()
    }

    fn keep(&mut self, granted: Granted) -> Result<String, Denial> {
        let tokens = granted.map_err(|error| {
            let answer = match error {
                RequestTokenError::Request(outage) => return outage.into(),
                RequestTokenError::ServerResponse(error) => format!("the error {error}"),
                // The body may hold a token, so it is not shown.
                RequestTokenError::Parse(error, _) => {
                    format!("a body that is not valid at `{}`", error.path())
                }
                RequestTokenError::Other(what) => format!("no token ({what})"),
            };
            Denial::Fault(format!(
                "the token endpoint answered with {}",
                excerpt(&answer, 200)
            ))
        })?;
        let access = tokens.access_token().secret().clone();
        self.refresh_token = tokens
            .refresh_token()
            .cloned()
            .or(self.refresh_token.take());
        let refresh = self.refresh_token.iter().map(|it| it.secret().clone());
        self.redactor.learn(refresh.chain([access.clone()]));
        Ok(access)
    }
}

/// The official SDKs take any success with a token, such as one whose `expires_in` is a string.
async fn ask_for_tokens(web: &Web, request: HttpRequest) -> Result<HttpResponse, Outage> {
    let response = web.send(request).await?;
    Ok(match serde_json::from_slice(response.body()) {
        Ok(Value::Object(mut fields))
            if response.status().is_success() && fields.contains_key("access_token") =>
        {
            fields.retain(|key, _| key.ends_with("_token") || key == "token_type");
            HttpResponse::new(Value::from(fields).to_string().into())
        }
        _ => response,
    })
}

const NEEDS_A_CLIENT: &str =
    "its login needs a client that it knows; give one with --oauth-client or `oauth`";

/// The first of `wanted` that the issuer offers. One that names none offers Basic.
fn offered_method(issuer: &Metadata, wanted: &[&'static str]) -> &'static str {
    wanted
        .iter()
        .find(|it| issuer.lists(AUTH_METHODS, it))
        .unwrap_or(&IN_HEADER)
}

async fn register(
    web: &Web,
    issuer: &Metadata,
    callback: &Callback,
    scopes: &[String],
) -> Result<Value, Denial> {
    let endpoint = issuer
        .registration
        .as_ref()
        .filter(|_| issuer.authorization.is_some());
    let advice = match issuer.takes_documents() {
        true => {
            "its login takes a client ID metadata document; host one, and give its URL with --oauth-client or `oauth`"
        }
        false => NEEDS_A_CLIENT,
    };
    let endpoint = endpoint.ok_or_else(|| Denial::Obstacle(advice.into()))?;
    let mut wish = json!({
        "client_name": "mcp-smoke",
        "application_type": "native",
        "redirect_uris": [callback.url.as_str()],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": offered_method(issuer, &["none", IN_HEADER, IN_BODY]),
    });
    // The Python SDK grants a client no scope but those that it has registered.
    if !scopes.is_empty() {
        wish["scope"] = scopes.join(" ").into();
    }
    let response = web.ask(endpoint, Some(&wish)).await?;
    let details = serde_json::from_slice(response.body()).unwrap_or(Value::Null);
    if response.status().is_success() {
        return Ok(details);
    }
    let said = ["error", "error_description"].map(|key| details[key].as_str().unwrap_or_default());
    let answer = excerpt(
        format!("HTTP {} {}", response.status(), said.join(" ")).trim(),
        200,
    );
    Err(if response.status().is_server_error() {
        Denial::Fault(format!("its registration answered {answer}"))
    } else {
        // Many admit only the clients that they know.
        Denial::Obstacle(format!("its registration answered {answer}, so {advice}"))
    })
}
