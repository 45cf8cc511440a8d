//! A stand-in that answers from an API's OpenAPI description.
//!
//! The document stays plain JSON, and only the operation that a request names is interpreted. So a
//! large description costs little, and a bad operation spoils no other.

mod decode;
mod document;
mod lazy;
mod paging;
mod request;
mod response;
mod route;
mod translate;
mod value;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use document::{Document, server_urls};
pub use document::{SIZE_LIMIT, files_of};
use http::StatusCode;
use http::header::ACCEPT;
use request::Check;
use route::{Route, Router};
use url::Url;

use super::key::Key;
use super::locked;
use super::log::{Matching, Objection};
use super::relay::Outgoing;
use super::reply::Reply;

/// An operation, an `Accept` header, and whether the page is a later one.
type Asked = (String, String, bool);

pub struct Description {
    document: Document,
    successes: Mutex<HashMap<Asked, Result<Reply, String>>>,
}

impl Description {
    pub fn read(path: &Path) -> Result<Self, String> {
        let document = Document::read(path)?;
        Ok(Self {
            document,
            successes: Mutex::default(),
        })
    }

    /// Starts on work that the first request would otherwise wait for.
    pub(super) fn look_ahead(&self) {
        self.document.look_ahead();
    }

    /// Whether one of its `servers` is on the host of `url`.
    pub fn describes(&self, url: &Url) -> bool {
        let servers = server_urls(self.document.get("/servers"));
        servers
            .iter()
            .filter_map(|it| url.join(it).ok().filter(|_| it.contains("//")))
            .any(|it| it.host() == url.host())
    }

    fn route<'a>(&'a self, base: &'a Url, key: &Key) -> Result<Route<'a>, (StatusCode, String)> {
        let router = Router {
            document: &self.document,
            base: base.path(),
        };
        let mut routes = router.routes(&key.path);
        let with = |method: &str| {
            routes
                .iter()
                .position(|it| it.operation.method.eq_ignore_ascii_case(method))
        };
        if let Some(at) = with(&key.method).or(with("get").filter(|_| key.method == "HEAD")) {
            return Ok(routes.swap_remove(at));
        }
        let (status, nearest) = match routes.first() {
            Some(route) => (StatusCode::METHOD_NOT_ALLOWED, Some(route.operation.name())),
            None => (
                StatusCode::NOT_FOUND,
                router.nearest(&key.method, &key.path),
            ),
        };
        Err((status, nearest.unwrap_or_default()))
    }

    pub(super) fn operation(&self, base: &Url, key: &Key) -> Option<String> {
        Some(self.route(base, key).ok()?.operation.name())
    }

    pub(super) fn answer(&self, base: &Url, key: &Key, request: &Outgoing) -> (Reply, Matching) {
        let refuse = |status, operation, objection: Objection| {
            let reply = Reply::error(status, &format!("mcp-smoke stand-in: {objection}"));
            (
                reply,
                Matching {
                    operation,
                    objection: Some(objection),
                    ..Matching::default()
                },
            )
        };
        let route = match self.route(base, key) {
            Ok(route) => route,
            Err((status, nearest)) => {
                let nearest = Some(nearest).filter(|it| !it.is_empty());
                return refuse(status, None, Objection::NoOperation { nearest });
            }
        };
        let (document, name) = (&self.document, route.operation.name());
        let operation = Some(name.clone());
        let objection = match (Check {
            document,
            route: &route,
            request,
        })
        .objection()
        {
            Ok(Some(it @ Objection::NoCredential(_))) => {
                return refuse(StatusCode::UNAUTHORIZED, operation, it);
            }
            Ok(Some(it @ Objection::NotAllowed(_))) => {
                return refuse(StatusCode::BAD_REQUEST, operation, it);
            }
            Ok(other) => other,
            Err(why) => return refuse(StatusCode::NOT_FOUND, operation, Objection::Unusable(why)),
        };
        let accept = request
            .headers
            .get(ACCEPT)
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default();
        let is_later_page = paging::is_later_page(&key.query);
        let asked = (name, accept.to_owned(), is_later_page);
        let known = locked(&self.successes).get(&asked).cloned();
        let success = known.unwrap_or_else(|| {
            response::success(document, route.operation.definition, accept, is_later_page)
        });
        locked(&self.successes).insert(asked, success.clone());
        match success {
            Ok(reply) => (
                reply,
                Matching {
                    operation,
                    objection,
                    is_made_up: true,
                },
            ),
            Err(why) => refuse(StatusCode::NOT_FOUND, operation, Objection::Unusable(why)),
        }
    }
}
