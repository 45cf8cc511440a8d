//! The success that an operation describes.

use http::header::{CONTENT_TYPE, HeaderName};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::document::Document;
use super::request::{essence, is_json};
use super::translate::{Direction, translate};
use super::{paging, value};
use crate::json::{entries, items};
use crate::schema::Schema;
use crate::upstream::reply::{Reply, strip_hop_headers};

/// An error says why the description gives none.
pub fn success(
    document: &Document,
    operation: &Value,
    accept: &str,
    is_later_page: bool,
) -> Result<Reply, String> {
    let ranked = entries(&operation["responses"]).filter_map(|(code, response)| {
        match code.to_uppercase().as_str() {
            "2XX" => Some((300, 200, response)),
            "DEFAULT" => Some((301, 200, response)),
            code => code
                .parse()
                .ok()
                .filter(|it| (200..300).contains(it))
                .map(|it| (it, it, response)),
        }
    });
    let (_, status, response) = ranked
        .min_by_key(|it| it.0)
        .ok_or("it describes no success")?;
    let response = document.resolve(response)?;
    let mut reply = Reply {
        status: StatusCode::from_u16(status).map_err(|error| error.to_string())?,
        headers: headers(document, response)?,
        body: Default::default(),
    };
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
            let text = value.map(|it| it.as_str().map_or(it.to_string(), str::to_owned));
            headers.extend(
                text.and_then(|it| it.parse::<http::HeaderValue>().ok())
                    .map(|value| (name, value)),
            );
        }
    }
    strip_hop_headers(&mut headers);
    Ok(headers)
}
