//! Sizes, paths and short descriptions of JSON values.

use serde_json::Value;

use super::SchemaError;
use crate::json::{entries, shortened};
use crate::text::excerpt;

pub const MAX_DEPTH: usize = 128;
/// Text of this many bytes weighs as much as one more value.
const BYTES_PER_VALUE: usize = 64;
const SHOWN: usize = 60;

pub fn json_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Tells a part of a document from its equals elsewhere.
pub fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

/// The items of an array, or the values of an object.
pub fn members(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|map| map.values());
    value.as_array().into_iter().flatten().chain(fields)
}

/// Roughly the number of values in `value`, or `None` if it is nested too deeply.
pub fn size(value: &Value) -> Option<usize> {
    fn within(value: &Value, levels: usize) -> Option<usize> {
        match value {
            Value::String(text) => Some(1 + text.len() / BYTES_PER_VALUE),
            Value::Array(_) | Value::Object(_) => {
                let levels = levels.checked_sub(1)?;
                let keys = entries(value).map(|(key, _)| key.len() / BYTES_PER_VALUE);
                members(value).try_fold(1 + keys.sum::<usize>(), |sum, member| {
                    Some(sum + within(member, levels)?)
                })
            }
            _ => Some(1),
        }
    }
    within(value, MAX_DEPTH)
}

pub fn measure(value: &Value, what: &str) -> Result<usize, SchemaError> {
    size(value).ok_or_else(|| {
        SchemaError::TooCostly(format!("{what} is nested more than {MAX_DEPTH} deep"))
    })
}

/// Compact JSON on one line, cut short.
pub fn show(value: &Value) -> String {
    shortened(value, SHOWN)
}

pub fn quote(text: &str) -> String {
    Value::from(excerpt(text, 2 * SHOWN)).to_string()
}

/// `.name`, or `["odd name"]`.
pub fn key_step(key: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '-');
    if !key.is_empty() && key.chars().all(plain) {
        format!(".{}", excerpt(key, SHOWN))
    } else {
        format!("[{}]", quote(key))
    }
}

/// A JSON pointer into `root`, as a path like `$.periods[0].name`.
pub fn pointer_path(root: &Value, pointer: &str) -> String {
    let mut path = "$".to_owned();
    let mut here = root;
    for token in pointer.split('/').skip(1) {
        let key = token.replace("~1", "/").replace("~0", "~");
        if let (true, Ok(index)) = (here.is_array(), key.parse::<usize>()) {
            path += &format!("[{index}]");
            here = &here[index];
        } else {
            path += &key_step(&key);
            here = &here[&key];
        }
    }
    path
}

/// Where `part`, which is borrowed from `root`, lies in it.
pub fn path_of(root: &Value, part: &Value) -> String {
    fn steps(here: &Value, part: &Value) -> Option<String> {
        match here {
            _ if std::ptr::eq(here, part) => Some(String::new()),
            Value::Array(items) => (items.iter().enumerate())
                .find_map(|(i, item)| steps(item, part).map(|rest| format!("[{i}]{rest}"))),
            Value::Object(map) => (map.iter())
                .find_map(|(key, field)| steps(field, part).map(|rest| key_step(key) + &rest)),
            _ => None,
        }
    }
    format!("${}", steps(root, part).unwrap_or_default())
}
