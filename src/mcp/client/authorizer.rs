//! Whoever gets a token when a server asks for one.

use std::fmt::Debug;
use std::path::Path;

use futures_util::future::LocalBoxFuture;
use url::Url;

use super::Log;
use super::challenge::Challenge;

/// A 401, or a refusal for want of a scope.
pub struct Refusal<'a> {
    pub url: &'a Url,
    pub unix_socket: Option<&'a Path>,
    /// That of the request that was refused.
    pub method: &'a str,
    pub challenge: Challenge,
    /// Whether the token was got for this very request.
    pub is_token_new: bool,
    pub log: &'a Log,
}

/// Why there is no token that the server takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Denial {
    /// Something that the run lacks, such as a user or a scope, or an outage.
    Obstacle(String),
    /// The login went wrong, or its token was refused.
    Fault(String),
}

pub trait Authorizer: Debug {
    /// False where it only looks for the login.
    fn gives_tokens(&self) -> bool {
        true
    }

    fn token(&self, url: &Url) -> Option<String>;

    /// A server has been started at this URL, perhaps not for the first time.
    fn note_new_process(&self, _: &Url) {}

    /// After `Ok`, the request is worth sending again.
    fn answer<'a>(&'a self, refusal: &'a Refusal) -> LocalBoxFuture<'a, Result<(), Denial>>;
}

impl Denial {
    pub fn for_scope(challenge: &Challenge) -> Self {
        Self::Obstacle(match challenge.scopes.join(" ").as_str() {
            "" => "the token lacks a scope".to_owned(),
            scopes => format!("the token lacks the scope `{scopes}`"),
        })
    }
}
