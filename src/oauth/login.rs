//! A server's own login, over all the sessions of one test. Tokens stay in memory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use tokio::sync::Mutex;
use url::Url;

use super::discovery::{Trouble, by_default, discover};
use super::grant::Grant;
use super::web::{Web, is_safe};
use crate::config::OAuth;
use crate::mcp::client::{Authorizer, Denial, HttpEndpoint, Refusal};
use crate::net;
use crate::secrets::Redactor;

/// In one test, since each may need a user.
const MOST_STEP_UPS: usize = 5;

pub struct Login {
    /// Without it the login is only looked for.
    wanted: Option<OAuth>,
    limit: Duration,
    redactor: Redactor,
    /// Both by endpoint, since each process of a server may have its own.
    tokens: RefCell<HashMap<Url, String>>,
    states: Mutex<HashMap<Url, State>>,
}

#[derive(Default)]
struct State {
    grant: Option<Grant>,
    scopes: Vec<String>,
    /// The scopes of each step-up that was tried.
    step_ups: Vec<Vec<String>>,
    /// Kept, so that a login that failed is not tried for every request.
    denial: Option<Denial>,
}

impl Login {
    /// `None` where the user's own headers are the credentials.
    pub fn of(
        endpoint: &HttpEndpoint,
        wanted: Option<&OAuth>,
        limit: Duration,
        redactor: &Redactor,
    ) -> Option<Rc<dyn Authorizer>> {
        let login = Self {
            wanted: wanted.cloned(),
            limit,
            redactor: redactor.clone(),
            tokens: RefCell::default(),
            states: Mutex::default(),
        };
        (wanted.is_some() || !endpoint.has_credentials()).then(|| Rc::new(login) as _)
    }

    async fn new_token(&self, refusal: &Refusal<'_>) -> Result<String, Denial> {
        let (web, mut states) = (Web::new(refusal, self.limit), self.states.lock().await);
        let state = states.entry(refusal.url.clone()).or_default();
        // The scopes of a 401 are as binding as those of a 403.
        let asks_for_more = union(&state.scopes, &refusal.challenge.scopes) != state.scopes;
        if (refusal.challenge.lacks_scope || asks_for_more) && state.grant.is_some() {
            return state.step_up(&web, refusal).await;
        }
        if let Some(denial) = &state.denial {
            return Err(denial.clone());
        }
        if refusal.is_token_new {
            // Not kept: the server may refuse it for this request alone.
            return Err(Denial::Fault(
                "it refuses the token that its own login has just issued".into(),
            ));
        }
        if let Some(grant) = &mut state.grant
            && let Some(token) = grant.refresh(&web).await
        {
            return Ok(token);
        }
        let outcome = self.log_in(&web, refusal, state).await;
        state.denial = outcome.as_ref().err().cloned();
        outcome
    }

    async fn log_in(
        &self,
        web: &Web,
        refusal: &Refusal<'_>,
        state: &mut State,
    ) -> Result<String, Denial> {
        let found = discover(web, &refusal.challenge).await;
        let Some(wanted) = &self.wanted else {
            let issuer = found.issuer?.issuer;
            return Err(Denial::Obstacle(format!(
                "clients can find its login at {issuer}; pass --oauth or set `oauth = true`, or give a token with --header"
            )));
        };
        if !is_safe(refusal.url, refusal.url) {
            return Err(Denial::Obstacle(
                "a token is sent only by https, or on loopback".into(),
            ));
        }
        let issuer = match found.issuer {
            // A secret that we were given goes to no endpoint that is a guess.
            Err(Trouble::Missing) if wanted.client_secret.is_none() => by_default(refusal.url)?,
            issuer => issuer?,
        };
        state.scopes = union(&state.scopes, &found.scopes);
        // A server may bind a session to the client that opened it.
        let mut grant = match state.grant.take() {
            Some(known) if known.issuer.issuer == issuer.issuer => known,
            _ => {
                let scopes = union(&state.scopes, &found.supported_scopes);
                Grant::new(web, issuer, found.resource, &scopes, wanted, &self.redactor).await?
            }
        };
        let token = grant.authorize(web, &state.scopes).await?;
        state.grant = Some(grant);
        Ok(token)
    }
}

impl State {
    async fn step_up(&mut self, web: &Web, refusal: &Refusal<'_>) -> Result<String, Denial> {
        let lacking = Denial::for_scope(&refusal.challenge);
        let scopes = union(&self.scopes, &refusal.challenge.scopes);
        let is_new = scopes != self.scopes && !self.step_ups.contains(&scopes);
        let Some(grant) = self
            .grant
            .as_mut()
            .filter(|_| is_new && self.step_ups.len() < MOST_STEP_UPS)
        else {
            return Err(lacking);
        };
        self.step_ups.push(scopes.clone());
        // An issuer may well keep a scope from this client.
        let token = grant.authorize(web, &scopes).await.map_err(|_| lacking)?;
        self.scopes = scopes;
        Ok(token)
    }
}

pub fn union(held: &[String], more: &[String]) -> Vec<String> {
    let new = more.iter().filter(|scope| !held.contains(scope));
    held.iter().chain(new).cloned().collect()
}

impl Authorizer for Login {
    fn gives_tokens(&self) -> bool {
        self.wanted.is_some()
    }

    fn token(&self, url: &Url) -> Option<String> {
        self.tokens.borrow().get(url).cloned()
    }

    /// A local issuer may be part of the server, and have forgotten its clients and tokens.
    fn note_new_process(&self, url: &Url) {
        if let Ok(mut states) = self.states.try_lock()
            && let Some(State {
                grant: Some(grant), ..
            }) = states.get(url)
            && net::is_loopback(&grant.issuer.token)
        {
            states.remove(url);
            self.tokens.borrow_mut().remove(url);
        }
    }

    fn answer<'a>(&'a self, refusal: &'a Refusal) -> LocalBoxFuture<'a, Result<(), Denial>> {
        Box::pin(async {
            let token = self.new_token(refusal).await?;
            self.tokens.borrow_mut().insert(refusal.url.clone(), token);
            Ok(())
        })
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Login")
    }
}
