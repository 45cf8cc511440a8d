//! Whether a page of another site can reach the server through its user's browser.

use serde_json::json;

use crate::checks::trace::probes::{FOREIGN_ORIGIN, ForeignOrigin, WayIn, is_no_verdict};
use crate::mcp::client::{Failure, HttpLink, Session};

const FOREIGN_HOST: &str = "elsewhere.example";

pub async fn probe(session: &mut Session, method: &str) -> Result<ForeignOrigin, Failure> {
    let (is_served, status) = from_elsewhere(session, method, &[]).await?;
    let way_in = match is_served {
        true => way_in(session, method).await?,
        false => is_open_to_rebinding(session, method)
            .await?
            .then_some(WayIn::Rebinding),
    };
    Ok(ForeignOrigin {
        is_served,
        status,
        way_in,
    })
}

/// The Go and Rust SDKs leave `Origin` alone, and close each of a page's three ways instead.
async fn way_in(session: &mut Session, method: &str) -> Result<Option<WayIn>, Failure> {
    let Some(link) = local_link(session) else {
        return Ok(Some(WayIn::Untried));
    };
    let as_a_form = [("Content-Type", "text/plain")];
    Ok(if link.grants_preflight(FOREIGN_ORIGIN).await {
        Some(WayIn::Cors)
    } else if is_open_to_rebinding(session, method).await? {
        Some(WayIn::Rebinding)
    } else if from_elsewhere(session, method, &as_a_form).await?.0 {
        Some(WayIn::PlainText)
    } else {
        None
    })
}

/// Only a local server is sent another `Host`. On a shared host, that would take the user's
/// credentials to another site.
fn local_link(session: &mut Session) -> Option<&mut HttpLink> {
    let link = session.http()?;
    link.running_endpoint().is_local().then_some(link)
}

/// A page whose name now leads to this machine sends that name as both `Origin` and `Host`.
async fn is_open_to_rebinding(session: &mut Session, method: &str) -> Result<bool, Failure> {
    let Some(url) = local_link(session).map(|link| link.url().clone()) else {
        return Ok(false);
    };
    let port = url.port().map(|port| format!(":{port}"));
    let host = format!("{FOREIGN_HOST}{}", port.unwrap_or_default());
    let origin = format!("{}://{host}", url.scheme());
    let headers = [("Origin", &*origin), ("Host", &*host)];
    Ok(from_elsewhere(session, method, &headers).await?.0)
}

/// Whether a request with a foreign `Origin`, and with `headers` laid over it, is served; and its status.
async fn from_elsewhere(
    session: &mut Session,
    method: &str,
    headers: &[(&str, &str)],
) -> Result<(bool, Option<u16>), Failure> {
    let headers = [("Origin", FOREIGN_ORIGIN)]
        .into_iter()
        .chain(headers.iter().copied());
    let edits = Vec::from_iter(headers.map(|(name, value)| (name.into(), Some(value.into()))));
    let request = session.compose(method, json!({}));
    let (reply, status) = session.request_edited(&request, None, &edits).await;
    if status != Some(403) && reply.as_ref().is_err_and(is_no_verdict) {
        reply.clone()?;
    }
    Ok((reply.is_ok(), status))
}
