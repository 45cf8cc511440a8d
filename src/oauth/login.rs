//! A server's own login, over all the sessions of one test. Tokens stay in memory.

use std::cell::RefCell;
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
use crate::secrets::Redactor;

/// In one test, since each may need a user.
const MOST_STEP_UPS: usize = 5;

pub struct Login {
    /// Without it the login is only looked for.
    wanted: Option<OAuth>,
    limit: Duration,
    redactor: Redactor,
    /// With the endpoint that it is for: a server that is started anew may have another.
    token: RefCell<Option<(Url, String)>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    url: Option<Url>,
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
            token: RefCell::default(),
            state: Mutex::default(),
        };
        (wanted.is_some() || !endpoint.has_credentials()).then(|| Rc::new(login) as _)
    }

    async fn new_token(&self, refusal: &Refusal<'_>) -> Result<String, Denial> {
        let (web, state) = (Web::new(refusal, self.limit), &mut *self.state.lock().await);
        if state.url.replace(refusal.url.clone()).as_ref() != Some(refusal.url) {
            *state = State {
                url: state.url.take(),
                ..State::default()
            };
        }
        if refusal.challenge.lacks_scope && state.grant.is_some() {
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
        let mut grant = Grant::new(web, issuer, found.resource, wanted, &self.redactor).await?;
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
        let (_, token) = self
            .token
            .borrow()
            .clone()
            .filter(|(owner, _)| owner == url)?;
        Some(token)
    }

    fn answer<'a>(&'a self, refusal: &'a Refusal) -> LocalBoxFuture<'a, Result<(), Denial>> {
        Box::pin(async {
            let token = self.new_token(refusal).await?;
            self.token.replace(Some((refusal.url.clone(), token)));
            Ok(())
        })
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Login")
    }
}
