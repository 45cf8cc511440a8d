//! Whether a page of another site can reach the server through its user's browser.

use serde_json::json;

use super::{is_no_verdict, shown};
use crate::mcp::client::{Failure, Session};
use crate::outcome::Finding;
use crate::outcome::catalogue::wire::ORIGIN;

const FOREIGN_HOST: &str = "elsewhere.example";
const FOREIGN_ORIGIN: &str = "https://elsewhere.example";

pub async fn probe(session: &mut Session, method: &str) -> Result<Finding, Failure> {
    Ok(match from_elsewhere(session, method, None).await? {
        (_, Some(403)) => ORIGIN.pass("refuses a foreign Origin"),
        (false, status) => ORIGIN.warn(format!(
            "a request with a foreign Origin gets {}, not 403",
            shown(status)
        )),
        (true, _) => match way_in(session, method).await? {
            Some(way) => ORIGIN.warn(format!(
                "the server serves a request with Origin: {FOREIGN_ORIGIN}, so {way}; answer 403"
            )),
            None => ORIGIN
                .pass("keeps other sites out by Host, CORS and Content-Type, though not by Origin"),
        },
    })
}

/// The Go and Rust SDKs leave `Origin` alone, and close each of a page's three ways instead.
async fn way_in(session: &mut Session, method: &str) -> Result<Option<&'static str>, Failure> {
    // On a shared host, another `Host` would take the user's credentials to another site.
    let Some(link) = session.http().filter(|it| it.running_endpoint().is_local()) else {
        return Ok(Some("a web page may be able to reach it"));
    };
    if link.grants_preflight(FOREIGN_ORIGIN).await {
        return Ok(Some(
            "any web page may reach it, which its CORS headers allow",
        ));
    }
    for (header, way) in [
        (
            ("Host", FOREIGN_HOST),
            "any web page may reach it by DNS rebinding",
        ),
        (
            ("Content-Type", "text/plain"),
            "any web page may post to it as text/plain",
        ),
    ] {
        if from_elsewhere(session, method, Some(header)).await?.0 {
            return Ok(Some(way));
        }
    }
    Ok(None)
}

/// Whether a request with a foreign `Origin`, and perhaps one more header, is served; and its status.
async fn from_elsewhere(
    session: &mut Session,
    method: &str,
    header: Option<(&str, &str)>,
) -> Result<(bool, Option<u16>), Failure> {
    let headers = [("Origin", FOREIGN_ORIGIN)].into_iter().chain(header);
    let edits = Vec::from_iter(headers.map(|(name, value)| (name.into(), Some(value.into()))));
    let request = session.compose(method, json!({}));
    let (reply, status) = session.request_edited(&request, None, &edits).await;
    if status != Some(403) && is_no_verdict(&reply) {
        reply.clone()?;
    }
    Ok((reply.is_ok(), status))
}
