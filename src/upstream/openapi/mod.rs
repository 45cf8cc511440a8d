//! A stand-in that answers from an API's OpenAPI description.
//!
//! The document stays plain JSON, and only the operation that a request names is interpreted. So a
//! large description costs little, and a bad operation spoils no other.

mod decode;
mod document;
mod jobs;
mod lazy;
mod lean;
mod paging;
mod request;
mod response;
mod route;
mod swagger;
mod translate;
mod value;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use document::{Document, server_urls};
pub use document::{SIZE_LIMIT, files_of};
use http::StatusCode;
use http::header::ACCEPT;
use paging::Pages;
use request::Check;
use route::{Route, Router, fills};
use url::Url;

use super::fault::Lean;
use super::key::Key;
use super::locked;
use super::log::{Matching, Objection};
use super::relay::Outgoing;
use super::reply::{Reply, has_type};

/// An operation, an `Accept` header, and whether the page is a later one.
type Asked = (String, String, bool);

pub struct Description {
    document: Document,
    successes: Mutex<HashMap<Asked, Result<Reply, String>>>,
    pages: Mutex<Pages>,
}

impl Description {
    pub fn read(path: &Path) -> Result<Self, String> {
        let document = Document::read(path)?;
        Ok(Self {
            document,
            successes: Mutex::default(),
            pages: Mutex::default(),
        })
    }

    /// Starts on work that the first request would otherwise wait for.
    pub(super) fn look_ahead(&self) {
        self.document.look_ahead();
    }

    pub(super) fn rewind(&self) {
        *locked(&self.pages) = Pages::default();
    }

    /// Whether one of its `servers` is on the host of `url`.
    pub fn describes(&self, url: &Url) -> bool {
        let servers = server_urls(self.document.get("/servers"));
        let hosts = servers
            .iter()
            .filter_map(|server| server.split_once("//")?.1.split(['/', ':']).next());
        // A host that is all variables says nothing of whose API this is.
        let has_domain = |host: &&str| host.rsplit('.').take(2).all(|label| !label.contains('{'));
        let host = url.host_str().unwrap_or_default();
        hosts
            .filter(has_domain)
            .any(|template| fills(&template.to_lowercase(), host))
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

    pub(super) fn leaner(
        &self,
        base: &Url,
        key: &Key,
        reply: &Reply,
        lean: Lean,
    ) -> Option<(Reply, Vec<String>)> {
        lean::reply(
            &self.document,
            &self.route(base, key).ok()?.operation,
            reply,
            lean,
        )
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
        if let (response::REDIRECTED, [(operation, _)]) = (&*key.path, &key.query[..]) {
            let reply = Reply::new(StatusCode::OK, "application/json", "{}");
            return (reply, made_up(operation.clone(), None));
        }
        let route = match self.route(base, key) {
            Ok(route) => route,
            Err((status, nearest)) => {
                if let Some(route) = self.posted_get(base, key, request) {
                    let fault = format!("method: expected GET, got {}", key.method);
                    let objection = Some(Objection::NotAllowed(vec![fault]));
                    if let Ok(reply) = self.success(base, key, request, &route) {
                        return (reply, made_up(route.operation.name(), objection));
                    }
                }
                let nearest = Some(nearest).filter(|it| !it.is_empty());
                return refuse(status, None, Objection::NoOperation { nearest });
            }
        };
        let name = route.operation.name();
        let operation = Some(name.clone());
        let objection = match self.check(&route, request, false) {
            Ok(Some(objection @ Objection::NoCredential(_))) => {
                return refuse(StatusCode::UNAUTHORIZED, operation, objection);
            }
            Ok(Some(objection @ Objection::NotAllowed(_)))
                if !is_answered(&self.check(&route, request, true)) =>
            {
                return refuse(StatusCode::BAD_REQUEST, operation, objection);
            }
            Ok(other) => other,
            Err(why) => return refuse(StatusCode::NOT_FOUND, operation, Objection::Unusable(why)),
        };
        match self.success(base, key, request, &route) {
            Ok(reply) => (reply, made_up(name, objection)),
            Err(why) => refuse(StatusCode::NOT_FOUND, operation, Objection::Unusable(why)),
        }
    }

    fn check(&self, route: &Route, request: &Outgoing, is_lenient: bool) -> Checked {
        let check = Check {
            document: &self.document,
            route,
            request,
            is_lenient,
        };
        check.objection()
    }

    /// The GET operation whose parameters a POST carries. Some vendors' SDKs post every request.
    fn posted_get<'a>(&'a self, base: &'a Url, key: &Key, request: &Outgoing) -> Option<Route<'a>> {
        (key.method == "POST").then_some(())?;
        let as_get = Key {
            method: "GET".into(),
            ..key.clone()
        };
        let route = self.route(base, &as_get).ok()?;
        let checked = self.check(&route, request, true);
        // JSON with other fields is meant for an operation that the description lacks.
        let is_other = has_type(&request.headers, "json") && checked != Ok(None);
        (is_answered(&checked) && !is_other).then_some(route)
    }

    fn success(
        &self,
        base: &Url,
        key: &Key,
        request: &Outgoing,
        route: &Route,
    ) -> Result<Reply, String> {
        let accept = request
            .headers
            .get(ACCEPT)
            .and_then(|value| value.to_str().ok());
        let accept = accept.unwrap_or_default();
        let is_later_page = locked(&self.pages).is_later(key, &request.body);
        let asked = (route.operation.name(), accept.to_owned(), is_later_page);
        let known = locked(&self.successes).get(&asked).cloned();
        let success = known.unwrap_or_else(|| {
            response::success(
                &self.document,
                &route.operation,
                base,
                accept,
                is_later_page,
            )
        });
        locked(&self.successes).insert(asked, success.clone());
        success
    }
}

type Checked = Result<Option<Objection>, String>;

fn is_answered(checked: &Checked) -> bool {
    matches!(checked, Ok(None | Some(Objection::Undeclared(_))))
}

fn made_up(operation: String, objection: Option<Objection>) -> Matching {
    Matching {
        operation: Some(operation),
        objection,
        is_made_up: true,
        ..Matching::default()
    }
}
