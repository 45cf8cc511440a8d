//! `{name}` in the texts of a step. Doubled braces, as in `{{name}}`, are literal ones.

use regex::{Captures, Regex};
use serde_json::Value;

use crate::pattern::compiled;

/// `text` with `value_of` each name in its place. Braces around anything but a name are plain text.
pub fn fill<E>(
    text: &str,
    mut value_of: impl FnMut(&str) -> Result<String, E>,
) -> Result<String, E> {
    let (mut filled, mut done) = (String::new(), 0);
    for found in braced_name().captures_iter(text) {
        if found.get(1).is_some() {
            continue;
        }
        let (pairs, name) = (found[2].len().min(found[4].len()), &found[3]);
        filled += &text[done..span(&found, 3).start - pairs];
        let inner = if pairs % 2 == 1 {
            value_of(name)?
        } else {
            name.to_owned()
        };
        filled += &["{".repeat(pairs / 2), inner, "}".repeat(pairs / 2)].concat();
        done = span(&found, 3).end + pairs;
    }
    Ok(filled + &text[done..])
}

/// The first group tells of a regex's escape, such as `\p{L}`, which is left as it is.
fn braced_name() -> &'static Regex {
    compiled!(r"(\\[pPxub])?(\{+)([A-Za-z_][A-Za-z0-9_-]*)(\}+)")
}

fn span(found: &Captures, group: usize) -> std::ops::Range<usize> {
    found.get(group).map_or(0..0, |it| it.range())
}

/// A value as it stands inside a longer text.
pub fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Fills every string and key. A string that is just `{name}` takes the value with its type.
pub fn fill_json<E>(
    value: &Value,
    value_of: &impl Fn(&str) -> Result<Value, E>,
) -> Result<Value, E> {
    let fill_text = |text: &str| fill(text, |name| value_of(name).map(|it| as_text(&it)));
    Ok(match value {
        Value::String(text) => match text.strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
            Some(name) if is_name(name) => value_of(name)?,
            _ => fill_text(text)?.into(),
        },
        Value::Array(items) => items
            .iter()
            .map(|it| fill_json(it, value_of))
            .collect::<Result<_, E>>()?,
        Value::Object(members) => {
            let filled = members
                .iter()
                .map(|(key, it)| Ok((fill_text(key)?, fill_json(it, value_of)?)));
            filled.collect::<Result<_, E>>()?
        }
        other => other.clone(),
    })
}

pub fn is_name(text: &str) -> bool {
    compiled!("^[A-Za-z_][A-Za-z0-9_-]*$").is_match(text)
}

/// The text that [`fill`] turns into `text`, but for `{tmp}`.
pub fn escaped(text: &str) -> String {
    let doubled = braced_name().replace_all(text, |found: &Captures| {
        let is_kept = found.get(1).is_some() || &found[3] == "tmp";
        let pairs = if is_kept {
            0
        } else {
            found[2].len().min(found[4].len())
        };
        ["{".repeat(pairs), found[0].to_owned(), "}".repeat(pairs)].concat()
    });
    doubled.into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_name_in_single_braces_is_filled() {
        let seven = |_: &str| Ok::<_, ()>(json!(7));
        for (text, expected) in [
            ("{id}", json!(7)),
            ("note://{id}/{id}", json!("note://7/7")),
            ("{{id}}", json!("{id}")),
            ("{{{id}}}", json!("{7}")),
            ("{{{{id}}}}", json!("{{id}}")),
            (r#"{"a":{"b":{id}}}"#, json!(r#"{"a":{"b":7}}"#)),
            (r"\d{2} \p{L} {} { id }", json!(r"\d{2} \p{L} {} { id }")),
        ] {
            assert_eq!(fill_json(&json!(text), &seven), Ok(expected));
            assert_eq!(fill_json(&json!(escaped(text)), &seven), Ok(json!(text)));
        }
    }
}
