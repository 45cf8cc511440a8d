//! A success with as little in it as its description allows.

use http::StatusCode;
use serde_json::Value;

use super::decode::of_property;
use super::document::Document;
use super::request::is_json;
use super::route::Operation;
use super::translate::{Direction, parts, translate, types};
use crate::json::{entries, items, pointer_to, set_at};
use crate::schema;
use crate::upstream::fault::{Lean, Leeway};
use crate::upstream::reply::Reply;

/// The edited `reply` with each edit in words, if the description leaves such leeway.
pub fn reply(
    document: &Document,
    operation: &Operation,
    reply: &Reply,
    lean: Lean,
) -> Option<(Reply, Vec<String>)> {
    let (responses, mut edited) = (&operation.definition["responses"], reply.clone());
    let mut body: Value = serde_json::from_slice(&reply.body).ok()?;
    reply.status.is_success().then_some(())?;
    if lean.leeway == Leeway::NoContent {
        responses.get("204")?;
        edited.headers.remove(http::header::CONTENT_TYPE);
        (edited.status, edited.body) = (StatusCode::NO_CONTENT, Default::default());
        return Some((edited, vec!["the status is 204".into()]));
    }
    let codes = [reply.status.as_str(), "2XX", "2xx", "default"];
    let response = codes.into_iter().find_map(|code| responses.get(code))?;
    let content = &document.resolve(response).ok()?["content"];
    let (_, media) = entries(content).find(|(kind, _)| is_json(kind) || kind.contains('*'))?;
    let root = translate(document, &media["schema"], Direction::Response).ok()?;
    let mut places = Vec::new();
    find(&root, &[&root], (&body, ""), false, lean, &mut places);
    let (value, words) = match lean.leeway {
        Leeway::Null => (Some(Value::Null), "is null"),
        Leeway::Absent => (None, "is absent"),
        _ => (Some(Value::Array(Vec::new())), "is empty"),
    };
    let mut edits = Vec::new();
    for pointer in places.iter().take(lean.to).skip(lean.from) {
        set_at(&mut body, pointer, value.clone());
        edits.push(format!("${} {words}", pointer.replace('/', ".")));
    }
    edited.body = body.to_string().into();
    let fits = schema::violations(&root, &body).is_ok_and(|found| found.is_empty());
    (fits && !edits.is_empty()).then_some((edited, edits))
}

/// Adds the pointers at and below `value` that have the leeway. None of them holds another.
fn find(
    root: &Value,
    schemas: &[&Value],
    (value, pointer): (&Value, &str),
    is_optional: bool,
    lean: Lean,
    places: &mut Vec<String>,
) {
    let parts = parts(root, schemas, |all| all);
    let has_leeway = match lean.leeway {
        Leeway::Null => {
            !value.is_null()
                && parts
                    .iter()
                    .any(|part| types(part).any(|name| name == "null"))
        }
        Leeway::Absent => is_optional,
        _ => {
            value.get(0).is_some()
                && parts
                    .iter()
                    .all(|part| part["minItems"].as_u64().unwrap_or(0) == 0)
        }
    };
    let known = places.len();
    if !has_leeway || lean.is_innermost {
        let required = Vec::from_iter(parts.iter().flat_map(|part| items(&part["required"])));
        for (name, member) in entries(value) {
            // A schema with no `required` at all has most likely not been told what is always there.
            let is_optional = parts.iter().any(|part| part.get("required").is_some())
                && required.iter().all(|it| *it != name.as_str());
            let place = (member, &*pointer_to(pointer, name));
            find(
                root,
                &of_property(&parts, name),
                place,
                is_optional,
                lean,
                places,
            );
        }
        let of_items = Vec::from_iter(parts.iter().filter_map(|part| part.get("items")));
        for (index, item) in items(value).enumerate() {
            find(
                root,
                &of_items,
                (item, &format!("{pointer}/{index}")),
                false,
                lean,
                places,
            );
        }
    }
    if has_leeway && places.len() == known {
        places.push(pointer.to_owned());
    }
}
