//! Walking over JSON of unknown shape, and showing it.

use serde_json::Value;

use crate::text::excerpt;

/// Each value that is no object and no list, with its JSON pointer.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    fn gather<'a>(pointer: String, value: &'a Value, found: &mut Vec<(String, &'a Value)>) {
        for (key, member) in entries(value) {
            gather(pointer_to(&pointer, key), member, found);
        }
        for (index, item) in items(value).enumerate() {
            gather(format!("{pointer}/{index}"), item, found);
        }
        if !value.is_object() && !value.is_array() {
            found.push((pointer, value));
        }
    }
    let mut found = Vec::new();
    gather(String::new(), value, &mut found);
    found
}

/// The JSON pointer to the member `key` of what `holder` points to.
pub fn pointer_to(holder: &str, key: &str) -> String {
    format!("{holder}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Puts `value` at `pointer`, or with `None` removes the member there. Its holder must exist.
pub fn set_at(root: &mut Value, pointer: &str, value: Option<Value>) {
    let (holder, key) = pointer.rsplit_once('/').unwrap_or_default();
    let key = key.replace("~1", "/").replace("~0", "~");
    match (root.pointer_mut(pointer), value) {
        (Some(place), Some(value)) => *place = value,
        (_, value) => {
            if let Some(Value::Object(members)) = root.pointer_mut(holder) {
                match value {
                    Some(value) => members.insert(key, value),
                    None => members.shift_remove(&key),
                };
            }
        }
    }
}

/// The items of an array, and none for anything else.
pub fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// The members of an object, and none for anything else.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// At most `limit` characters of `value` as JSON. A huge value costs no more than a small one.
pub fn shortened(value: &Value, limit: usize) -> String {
    // Writing stops when the buffer is full, and a character has at most four bytes.
    let mut buffer = vec![0; 4 * (limit + 1)];
    let _ = serde_json::to_writer(&mut buffer[..], value);
    excerpt(
        String::from_utf8_lossy(&buffer).trim_end_matches('\0'),
        limit,
    )
}

/// The name of a JSON type as a sentence has it: `an array`, `a string`, `null`.
pub fn with_article(type_name: &str) -> String {
    match type_name {
        "null" => type_name.to_owned(),
        "array" | "object" | "integer" => format!("an {type_name}"),
        _ => format!("a {type_name}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_value_is_cut_between_characters() {
        assert_eq!(shortened(&json!("🌊".repeat(100)), 3), "\"🌊🌊…");
        assert_eq!(shortened(&json!([1, 2]), 5), "[1,2]");
    }
}
