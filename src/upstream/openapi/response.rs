//! The success that an operation describes.

use http::header::{CONTENT_TYPE, HeaderName, LOCATION};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::document::{Document, text_of};
use super::request::{essence, is_json};
use super::route::Operation;
use super::translate::{Direction, translate};
use super::{jobs, paging, value};
use crate::json::{entries, items};
use crate::schema::Schema;
use crate::upstream::reply::{Reply, strip_hop_headers};

/// The path to which a redirect leads. Its query is the name of the operation.
pub const REDIRECTED: &str = "/mcp-smoke-redirected";
const REDIRECTS: [u16; 5] = [301, 302, 303, 307, 308];

/// An error says why the description gives none. `base` is the upstream's URL.
pub fn success(
    document: &Document,
    operation: &Operation,
    base: &Url,
    accept: &str,
    is_later_page: bool,
) -> Result<Reply, String> {
    let ranked = entries(&operation.definition["responses"]).filter_map(|(code, response)| {
        // Beside any other success, `default` describes the errors.
        let (rank, status) = match code.to_uppercase().as_str() {
            "2XX" => (300, 200),
            "3XX" => (400, 302),
            "DEFAULT" => (401, 200),
            code => (code.parse().ok()?, code.parse().ok()?),
        };
        let is_success = (200..300).contains(&status) || REDIRECTS.contains(&status);
        is_success.then_some((rank, status, response))
    });
    let (_, status, response) = ranked
        .min_by_key(|(rank, ..)| *rank)
        .ok_or("it describes no success")?;
    let response = document.resolve(response)?;
    let mut reply = Reply {
        status: StatusCode::from_u16(status).map_err(|error| error.to_string())?,
        headers: headers(document, response)?,
        body: Default::default(),
    };
    if reply.status.is_redirection() {
        let mut target = base.clone();
        target.set_path(REDIRECTED);
        target
            .query_pairs_mut()
            .clear()
            .append_key_only(&operation.name());
        let location = target
            .as_str()
            .parse()
            .map_err(|_| "its URL is no header")?;
        reply.headers.insert(LOCATION, location);
        return Ok(reply);
    }
    let is_accepted = |kind: &str| accept.split(',').any(|it| essence(it) == essence(kind));
    let best = entries(&response["content"]).min_by_key(|(kind, _)| {
        (
            !is_accepted(kind),
            essence(kind) != "application/json",
            // Among the rest, the first is most likely what the service sends unasked.
            !is_json(kind) && !kind.starts_with("text/"),
        )
    });
    let Some((kind, media)) = best.filter(|_| status != 204) else {
        return Ok(reply);
    };
    let kind = if kind.contains('*') {
        "application/json"
    } else {
        kind
    };
    let schema = translate(document, &media["schema"], Direction::Response)?;
    let compiled = Schema::compile(&schema)
        .map_err(|error| format!("its reply cannot be checked: {error}"))?;
    let fits = |value: &Value| {
        compiled
            .violations(value)
            .is_ok_and(|found| found.is_empty())
    };
    let mut examples = examples(document, media);
    let body = if is_json(kind) {
        // Some descriptions give JSON as text.
        let parsed = examples.map(|it| {
            it.as_str()
                .and_then(|it| serde_json::from_str(it).ok())
                .filter(|it: &Value| it.is_object() || it.is_array())
                .unwrap_or_else(|| it.clone())
        });
        let built = || match media["schema"].as_object().is_none_or(|it| it.is_empty()) {
            true => Some(json!({})),
            false => value::full(&schema, fits),
        };
        let mut body = { parsed }
            .find(fits)
            .or_else(built)
            .ok_or("no value was found that fits its reply")?;
        let mut finished = body.clone();
        jobs::finish(&mut finished, "", &schema, &[&schema]);
        if finished != body && fits(&finished) {
            body = finished;
        }
        paging::end(&mut body, is_later_page, fits);
        body.to_string()
    } else {
        match examples
            .find(|it| it.is_string())
            .cloned()
            .or_else(|| value::full(&schema, fits))
        {
            Some(Value::String(text)) => text,
            _ => return Err(format!("its reply is {kind}, and has no example")),
        }
    };
    reply.headers.insert(
        CONTENT_TYPE,
        kind.parse()
            .map_err(|_| format!("{kind:?} is no media type"))?,
    );
    reply.body = body.into();
    Ok(reply)
}

fn examples<'a>(document: &'a Document, media: &'a Value) -> impl Iterator<Item = &'a Value> {
    let named =
        entries(&media["examples"]).filter_map(|(_, it)| document.resolve(it).ok()?.get("value"));
    let schemas = [Ok(&media["schema"]), document.resolve(&media["schema"])]
        .into_iter()
        .flatten();
    let of_schema =
        schemas.flat_map(|it| it.get("example").into_iter().chain(items(&it["examples"])));
    let all = media
        .get("example")
        .into_iter()
        .chain(named)
        .chain(of_schema);
    all.filter_map(|it| document.resolve(it).ok())
        .filter(|it| !it.is_null())
}

/// Those that a client may count on. A `Link` would lead to another page.
fn headers(document: &Document, response: &Value) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, header) in entries(&response["headers"]) {
        let (Ok(name), Ok(header)) = (HeaderName::try_from(name), document.resolve(header)) else {
            continue;
        };
        let is_ours = name == "link"
            || name.as_str().starts_with("content-")
            || name.as_str().contains("next");
        if name == "location" || header["required"] == true && !is_ours {
            let schema = translate(document, &header["schema"], Direction::Response)?;
            let value = examples(document, header)
                .next()
                .cloned()
                .or_else(|| value::full(&schema, |_| true));
            let text = value.as_ref().map(text_of);
            headers.extend(
                text.and_then(|it| it.parse::<http::HeaderValue>().ok())
                    .map(|value| (name, value)),
            );
        }
    }
    strip_hop_headers(&mut headers);
    Ok(headers)
}
