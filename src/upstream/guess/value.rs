//! The values of guessed replies. They are marked, so that a result shows whether it holds any.

use serde_json::{Value, json};

use crate::pattern::compiled;
use crate::schema::names::among;
use crate::text::words;

pub const MARK: &str = "smokeguess";
pub const NUMBER: u32 = 7391;
pub const MOMENT: &str = "2019-07-03T09:01:00Z";
/// Members that would make a reply an error, or one page of many. The preloads use it too.
pub const UNWANTED: &str = "^err|error|^fault|exception|warning|next|more$|cursor|continu|after$|\
    ^(is_?)?(deleted|removed|dead|truncated|disabled|missing|failed)$";

const URLS: &str = "url uri href link permalink website homepage";
const MOMENTS: &str = "at on date time datetime created updated modified published";
const NUMBERS: &str = "count size number num amount price score rating height width length \
    duration distance temperature speed year index rank points bytes seconds ms tokens";

/// Whether `text` holds a guessed word, or the guessed number in any usual format.
pub fn shows_mark(text: &str) -> bool {
    compiled!(r"(?i)smokeguess|(?:^|[^0-9a-f])7[,.]?391(?:[^0-9a-f]|$)").is_match(text)
}

pub fn is_unwanted(name: &str) -> bool {
    compiled!(&format!("(?i){UNWANTED}")).is_match(name)
}

pub fn text(name: &str) -> Value {
    format!("{MARK}-{name}").into()
}

/// What a member of this name most often holds.
pub fn named(name: &str) -> Value {
    let words = words(name);
    let [first, last] = [words.first(), words.last()].map(|word| word.map_or("", String::as_str));
    let is_plural =
        last.ends_with('s') && !["ss", "us", "is"].iter().any(|end| last.ends_with(end));
    match () {
        () if is_unwanted(name) => Value::Null,
        () if among("is has can", first) || among("ok success enabled active", last) => true.into(),
        () if among(URLS, last) => format!("https://{MARK}.example/item").into(),
        () if last == "email" => format!("{MARK}@example.com").into(),
        () if among(MOMENTS, last) => MOMENT.into(),
        () if among("timestamp utc epoch", last) => 1_562_144_460.into(),
        () if among("lat latitude lon lng longitude", last) => (f64::from(NUMBER) / 1000.0).into(),
        () if among("page pages total", last) || first == "total" => 1.into(),
        () if among(NUMBERS, last) => NUMBER.into(),
        () if is_plural => json!([text(name)]),
        () => text(name),
    }
}

pub fn item() -> Value {
    Value::from_iter(["id", "name"].map(|name| (name, named(name))))
}

/// The first guess: at once a thing, a page of things, and the answer to a login.
pub fn generic() -> Value {
    json!({
        "id": named("id"), "name": named("name"), "title": named("title"), "url": named("url"),
        "ok": true, "success": true, "status": "success",
        "data": [item()], "items": [item()], "results": [item()], "total": 1,
        "access_token": text("token"), "token_type": "Bearer", "expires_in": 3600,
    })
}

/// For a server that reads a web page.
pub fn page() -> Value {
    let text = format!("{MARK}-text is a paragraph that stands in for the text of this page.");
    format!(
        "<!DOCTYPE html>\n<html><head><title>{MARK}-title</title></head><body><main><article>\
         <h1>{MARK}-title</h1><p>{text}</p></article></main></body></html>\n"
    )
    .into()
}

/// `body` as the page after the last one.
pub fn emptied(body: &Value) -> Value {
    match body {
        Value::Array(_) => json!([]),
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| (name, emptied(member)))
            .collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_survives_formatting_and_is_not_met_by_chance() {
        for text in ["Smokeguess-Name", "7391.0 m", "$7,391.00", "at 7.391"] {
            assert!(shows_mark(text), "{text}");
        }
        for text in ["guessed", "1773918", "a7391f", "No results"] {
            assert!(!shows_mark(text), "{text}");
        }
    }
}
